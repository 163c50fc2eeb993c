"""From a pose file or an array to a label."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from stc_geometric import ops
from stc_geometric.data import Clips, SkeletonData
from stc_geometric.errors import InputError
from stc_geometric.files import PathLike
from stc_geometric.inference.devices import resolve_device
from stc_geometric.inference.members import Member, mean_logits
from stc_geometric.inference.model_file import ModelFile
from stc_geometric.io import convert, read
from stc_geometric.io.arrays import MAX_SCORE
from stc_geometric.io.ntu import select_actors
from stc_geometric.progress import logger
from stc_geometric.skeleton import Skeleton
from stc_geometric.transforms import SelectPeople

ClipSource = SkeletonData | Tensor | np.ndarray | PathLike

FEW_CLIPS = 100
BATCH_SIZE = 32
BATCH_FRAMES = (
    50_000  # people x frames in a padded batch, so that one long clip does not inflate its neighbours
)


def operators_for(clips: int) -> AbstractContextManager[None]:
    """Keeps a job of few clips on the plain operators, where it ends before the kernels would have compiled."""
    return ops.kernels(False) if clips <= FEW_CLIPS else nullcontext()


def batches(sizes: Iterable[tuple[int, int]]) -> Iterator[range]:
    """Splits clips of ``(people, frames)`` into runs that are small when padded to one size."""
    start = stop = most_people = most_frames = 0
    for people, frames in sizes:
        most_people, most_frames = max(most_people, people), max(most_frames, frames)
        count = stop - start + 1
        if count > BATCH_SIZE or (count > 1 and count * most_people * most_frames > BATCH_FRAMES):
            yield range(start, stop)
            start, most_people, most_frames = stop, people, frames
        stop += 1
    if stop > start:
        yield range(start, stop)


@dataclass(frozen=True)
class Prediction:
    """A clip's most probable class.

    Args:
        label: The class name.
        probability: Its probability.
        probabilities: The probability of every class, ``[classes]``, in the order of ``classes``.
        classes: All class names.
    """

    label: str
    probability: float
    probabilities: Tensor
    classes: Sequence[str]

    def top(self, count: int = 5) -> dict[str, float]:
        """The most probable classes and their probabilities, best first."""
        order = self.probabilities.argsort(descending=True, stable=True)[:count].tolist()
        return {self.classes[index]: float(self.probabilities[index]) for index in order}


class Recognizer:
    """A trained model or ensemble with its preprocessing. It computes in float32.

    Args:
        file: The model. :meth:`load` reads one.
        device: Where to compute: ``"cpu"``, ``"cuda"``, ``"cuda:N"`` or ``"auto"``.

    Example:
        .. code-block:: python

            prediction = Recognizer.load("runs/pushups").predict("clip.json")
            print(prediction.label, prediction.probability)
    """

    def __init__(self, file: ModelFile, device: torch.device | str = "cpu") -> None:
        self.file = file
        self.device = resolve_device(device)
        self._members = [
            Member(model.for_inference().to(self.device), steps) for model, steps in file.members
        ]

    @staticmethod
    def load(run: PathLike, device: torch.device | str = "cpu") -> Recognizer:
        """Loads a run folder's ``model.safetensors``, or such a file by itself."""
        return Recognizer(ModelFile.load(run), device)

    @property
    def classes(self) -> list[str]:
        """The class names, in the order of the probabilities."""
        return list(self.file.classes)

    @property
    def skeleton(self) -> Skeleton:
        """The layout that the model was trained on."""
        return self.file.skeleton

    def predict(self, clip: ClipSource, skeleton: Skeleton | PathLike | None = None) -> Prediction:
        """Labels one clip.

        Args:
            clip: A pose file, a :class:`~stc_geometric.SkeletonData`, or raw keypoints as ``[T, V, C]`` or
                ``[M, T, V, C]``, which may have confidences as one more channel.
            skeleton: The clip's layout, where it is not the model's and the clip does not say.

        Raises:
            InputError: If the clip cannot be read, does not fit the model or shows nobody.
        """
        return self.predict_prepared([self.prepare(clip, skeleton)])[0]

    def predict_people(
        self, clip: ClipSource, skeleton: Skeleton | PathLike | None = None
    ) -> dict[int, Prediction]:
        """Labels each person of a clip alone. The keys are the slots of the M axis."""
        tracks = self.people(clip, skeleton)
        return dict(zip(tracks, self.predict_prepared(list(tracks.values())), strict=True))

    def people(
        self, clip: ClipSource, skeleton: Skeleton | PathLike | None = None
    ) -> dict[int, SkeletonData]:
        """Reads each person who appears in a clip, by slot, as a clip of their own."""
        data = self._read_somebody(clip, skeleton)
        x, score = Clips.of(data.x, data.score)
        slots = score.flatten(1).any(1).nonzero().flatten().tolist()
        return {
            slot: SkeletonData(x[slot, None], score[slot, None], skeleton=self.skeleton) for slot in slots
        }

    def _read_somebody(self, clip: ClipSource, skeleton: Skeleton | PathLike | None) -> SkeletonData:
        data = self.read(clip, skeleton)
        if not data.x.any():
            raise InputError(f"{_name(clip)}: nobody is in it, so it has no action.")
        return data

    def read(self, clip: ClipSource, skeleton: Skeleton | PathLike | None = None) -> SkeletonData:
        """Returns the whole clip in the model's layout, always with a ``score``."""
        if isinstance(clip, Tensor | np.ndarray):
            data = self._from_array(clip)
        elif isinstance(clip, SkeletonData):
            data = clip
        else:
            data = read(clip, skeleton or self.skeleton)
        try:
            return self._fit(data, Skeleton.resolve(skeleton or self.skeleton))
        except InputError as error:
            raise InputError(f"{_name(clip)}: {error}") from None

    def _from_array(self, array: Tensor | np.ndarray) -> SkeletonData:
        x = as_float_tensor(array)
        x = x[None] if x.dim() == 3 else x
        if x.dim() == 4 and x.size(3) == self.file.channels + 1:
            score = x[..., -1].nan_to_num()
            if ((score >= 0) & (score <= MAX_SCORE)).all():
                return SkeletonData(x[..., :-1], score)
        return SkeletonData(x)

    def _fit(self, data: SkeletonData, assumed: Skeleton) -> SkeletonData:
        layout = data.skeleton or assumed
        expected = [layout.num_joints, self.file.channels]
        if list(data.x.shape[2:]) != expected:
            remedy = (
                f"The model was trained on {expected[1]}D poses: give it those, or train one on clips like this."
                if list(data.x.shape[2:3]) == expected[:1]
                else "Check the order of the axes, or name the clip's layout with --skeleton."
            )
            raise InputError(
                f"expected [M, T, V, C] with {expected[0]} joints and {expected[1]} coordinates, "
                f"received {list(data.x.shape)}. {remedy}"
            )
        x, score = Clips.of(
            as_float_tensor(data.x), None if data.score is None else as_float_tensor(data.score)
        )
        fitted = SkeletonData(x=x, score=score, skeleton=layout, format=getattr(data, "format", None))
        return fitted if layout == self.skeleton else convert(fitted, self.skeleton)

    def prepare(self, clip: ClipSource, skeleton: Skeleton | PathLike | None = None) -> SkeletonData:
        """Reads a clip as a dataset would. Refuses one with nobody in it, and logs any tracks left out."""
        data = self._read_somebody(clip, skeleton)
        if getattr(data, "format", None) == "ntu":
            data = select_actors(SkeletonData(data.x, skeleton=data.skeleton))
        score = self._as_trained(Clips.of(data.x, data.score)).score
        present = int(score.flatten(1).any(1).sum())
        for step in self.file.members[0].preprocessing.steps:
            if isinstance(step, SelectPeople) and present > step.people:
                kept = step.kept(score[None])[0].nonzero().flatten().tolist()
                logger.warning(
                    f"{_name(clip)}: {present} people, but the model takes {step.people}; using the most visible "
                    f"(slot {', '.join(map(str, kept))}). --per-person labels each of them."
                )
        return data

    def predict_prepared(self, clips: Sequence[SkeletonData]) -> list[Prediction]:
        """Labels clips that :meth:`prepare` or :meth:`read` returned, in batches."""
        predictions, classes = [], self.classes
        for rows in batches((clip.num_people, clip.num_frames) for clip in clips):
            for row in self.logits(Clips.pad(clips[rows.start : rows.stop])).softmax(1):
                best = int(row.argmax())
                predictions.append(Prediction(classes[best], float(row[best]), row, classes))
        return predictions

    def _as_trained(self, clips: Clips) -> Clips:
        """To a model that was trained without confidences, a joint is only seen or missing."""
        return clips if self.file.has_scores else clips._replace(score=clips.score.sign())

    @torch.no_grad()
    def logits(self, clips: Clips) -> Tensor:
        """The logits ``[N, classes]`` of raw clips in the model's layout, on the CPU."""
        logits = mean_logits(self._members, self._as_trained(clips.to(self.device))).cpu()
        if not logits.isfinite().all():
            raise InputError("the model's output is not finite: a clip's coordinates are absurdly large.")
        return logits


def as_float_tensor(values: ArrayLike) -> Tensor:
    """A tensor, array or nested list as a float32 tensor on the CPU."""
    if isinstance(values, Tensor):
        return values.detach().float().cpu()
    return torch.from_numpy(np.array(values, np.float32))


def _name(clip: ClipSource) -> str:
    return "the clip" if isinstance(clip, SkeletonData | Tensor | np.ndarray) else str(Path(clip))
