"""Labelling a live feed, a frame at a time."""

from collections import deque

import torch
from numpy.typing import ArrayLike
from torch.nn.utils.rnn import pad_sequence

from stc_geometric.data import Clips, SkeletonData
from stc_geometric.errors import InputError
from stc_geometric.inference.fitting import as_float_tensor
from stc_geometric.inference.members import without_markers
from stc_geometric.inference.recognizer import Prediction, Recognizer


class Stream:
    """Keeps the latest frames and labels them as :meth:`Recognizer.predict` would.

    Args:
        recognizer: The model.
        window: How many frames to keep. Defaults to the median length of the training clips.
        every: Runs the model on every n-th frame, and repeats its answer in between.
        fps: The feed's frames a second. With it, the default window lasts as long as the training clips did.

    Example:
        .. code-block:: python

            stream = Stream(Recognizer.load("runs/pushups"))
            for keypoints, score in camera:
                prediction = stream.push(keypoints, score)
    """

    def __init__(
        self, recognizer: Recognizer, window: int | None = None, every: int = 1, fps: float | None = None
    ) -> None:
        if fps is not None and not 0 < fps < float("inf"):
            raise InputError(f"fps must be above 0, received {fps}.")
        window = recognizer.window(fps) if window is None else window
        if window < 1 or every < 1:
            raise InputError(f"window and every must be at least 1, received {window} and {every}.")
        self.recognizer = recognizer
        self.every = every
        self._frames: deque[Clips] = deque(maxlen=window)
        # The first prediction loads the kernels. Have that pause now, not while frames arrive.
        shape = (1, 1, 2, recognizer.skeleton.num_joints, recognizer.file.channels)
        recognizer.logits(Clips.of(torch.ones(shape)))
        self.reset()

    def reset(self) -> None:
        """Forgets all frames, as at a cut in the video."""
        self._frames.clear()
        self._current: Prediction | None = None
        self._age = 0

    def push(self, keypoints: ArrayLike | None, score: ArrayLike | None = None) -> Prediction | None:
        """Adds a frame and returns the current label, or ``None`` if the frame shows nobody.

        Args:
            keypoints: ``[V, C]``, or ``[M, V, C]`` with each person always in the same slot, in the model's layout
                and in any units. ``None`` is an empty frame.
            score: Confidences, ``[V]`` or ``[M, V]``.
        """
        frame = without_markers(self.recognizer.file.members, self._frame(keypoints, score))
        self._frames.append(frame)
        self._age += 1
        if not frame.score.any():
            self._current = None
        elif self._current is None or self._age >= self.every:
            x, scores = (pad_sequence(list(parts)) for parts in zip(*self._frames, strict=True))
            self._current = self.recognizer.predict_prepared([SkeletonData(x=x, score=scores)])[0]
            self._age = 0
        return self._current

    def _frame(self, keypoints: ArrayLike | None, score: ArrayLike | None) -> Clips:
        shape = (self.recognizer.skeleton.num_joints, self.recognizer.file.channels)
        x = as_float_tensor([] if keypoints is None else keypoints)
        if not x.numel():
            return Clips.of(torch.zeros(1, *shape))
        if x.dim() in (2, 3) and x.size(-2) == shape[0] and x.size(-1) > shape[1]:  # with a depth or a score
            fitted = self.recognizer.read(x.unsqueeze(-3))
            x = fitted.x.reshape(*x.shape[:-1], -1)
            score = (
                fitted.score.reshape(x.shape[:-1]) if score is None and fitted.score is not None else score
            )
        if x.dim() not in (2, 3) or x.shape[-2:] != shape:
            raise InputError(
                f"expected a frame as {list(shape)}, or one per person, received {list(x.shape)}."
            )
        scores = None if score is None else as_float_tensor(score)
        if scores is not None and scores.shape != x.shape[:-1]:
            raise InputError(f"expected score as {list(x.shape[:-1])}, received {list(scores.shape)}.")
        return Clips.of(x.reshape(-1, *shape), None if scores is None else scores.reshape(-1, shape[0]))
