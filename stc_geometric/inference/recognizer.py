"""From a pose file or an array to a label."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor

from stc_geometric import io, ops
from stc_geometric.data import Clips, SkeletonData
from stc_geometric.errors import InputError
from stc_geometric.facts import Facts
from stc_geometric.files import PathLike
from stc_geometric.inference.decoding import BACKGROUND, decode
from stc_geometric.inference.devices import float32, resolve_device
from stc_geometric.inference.fitting import ClipFile, ClipSource, fit, from_array, name_of, tracks
from stc_geometric.inference.frames import rate_between, recording_logits, without_strange
from stc_geometric.inference.members import Member, judge
from stc_geometric.inference.model_file import ModelFile
from stc_geometric.progress import logger
from stc_geometric.reading import Reading
from stc_geometric.skeleton import Skeleton
from stc_geometric.transforms import SelectPeople
from stc_geometric.transforms.peers import with_pictures

BATCH_SIZE = 32
BATCH_FRAMES = 50_000  # people x frames in a padded batch, so that one long clip does not inflate the others


def operators_for(clips: int, recognizer: Recognizer | None = None) -> AbstractContextManager[None]:
    """Keeps a small job on the plain operators, where it ends before the kernels would have compiled."""
    if recognizer is None:
        return ops.kernels_for(clips * 64, 25)
    file = recognizer.file
    one = Clips.of(torch.rand(1, 1, 1, file.skeleton.num_joints, file.channels, generator=torch.Generator()))
    frames = sum(steps.apply(one).score[0, ..., 0].numel() for _, steps in file.members)
    width = file.members[0].model.config.get("width", 64)
    return ops.kernels_for(clips * frames, file.skeleton.num_joints, width)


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
        label: The class name, or ``None`` for a clip that is like no class.
        probability: That of the most probable class.
        probabilities: The probability of every class, ``[classes]``, in the order of ``classes``.
        classes: All class names.
        novelty: How unlike the training clips of that class the clip is. Above 1, it has no label.
    """

    label: str | None
    probability: float
    probabilities: Tensor
    classes: Sequence[str]
    novelty: float = 0.0

    def top(self, count: int = 5) -> dict[str, float]:
        """The most probable classes and their probabilities, best first."""
        order = self.probabilities.argsort(descending=True, stable=True)[:count].tolist()
        return {self.classes[index]: float(self.probabilities[index]) for index in order}


class Recognizer:
    """A trained model or ensemble with its preprocessing. It computes in float32.

    Args:
        file: The model. :meth:`load` reads one.
        device: Where to compute: ``"cpu"``, ``"cuda"``, ``"cuda:N"`` or ``"auto"``.
        reading: How to read files, where that differs from how the training files were read.
        reject: Whether "none of these" is an answer. Without it, every clip gets its most probable class.

    Example:
        .. code-block:: python

            prediction = Recognizer.load("runs/pushups").predict("clip.json")
            print(prediction.label, prediction.probability)
    """

    def __init__(
        self,
        file: ModelFile,
        device: torch.device | str = "cpu",
        reading: Reading | None = None,
        reject: bool = True,
    ) -> None:
        self.file = file if reject else replace(file, novelty=None)
        self.device = resolve_device(device)
        self.reading = (reading or Reading()).over(file.reading)
        self._labelled_by_folder = file.reading.label_column == "none" and not (
            reading and reading.label_column
        )
        self.members = [Member(model.for_inference().to(self.device), steps) for model, steps in file.members]

    @staticmethod
    def load(
        run: PathLike,
        device: torch.device | str = "cpu",
        model: Any = None,
        reading: Reading | None = None,
        reject: bool = True,
    ) -> Recognizer:
        """Loads a run folder's ``model.safetensors``, or such a file by itself.

        ``model`` is the class of a network of your own, since a file never names code to import.
        """
        return Recognizer(ModelFile.load(run, model=model), device, reading, reject)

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
            InputError: If the clip cannot be read, does not fit the model, shows nobody or is several clips.
        """
        return self.predict_prepared([self.prepare(clip, skeleton)])[0]

    def predict_people(
        self, clip: ClipSource, skeleton: Skeleton | PathLike | None = None
    ) -> dict[int, Prediction]:
        """Labels each person of a clip alone. The keys are the slots of the M axis."""
        people = self.people(clip, skeleton)
        return dict(zip(people, self.predict_prepared(list(people.values())), strict=True))

    def embed(self, clip: ClipSource, skeleton: Skeleton | PathLike | None = None) -> Tensor:
        """What the classifier sees of one clip, ``[features]``. An ensemble's are its members', end to end."""
        data = self.prepare(clip, skeleton)
        inputs = self._inputs(Clips.pad([data]), [data.facts])
        with float32(self.device):
            parts = [model.forward_features(x) for (model, _), x in zip(self.members, inputs, strict=True)]
        return torch.cat(parts, 1)[0].cpu()

    def people(
        self, clip: ClipSource, skeleton: Skeleton | PathLike | None = None
    ) -> dict[int, SkeletonData]:
        """Reads each person who appears in a clip, by slot, as a clip of their own."""
        return tracks(self._read_action(clip, skeleton))

    def read(self, clip: ClipSource, skeleton: Skeleton | PathLike | None = None) -> SkeletonData:
        """Returns the whole clip or recording in the model's layout, always with a ``score``."""
        if isinstance(clip, ClipFile):
            return self._fit(io.read(clip, skeleton or self.skeleton, self.reading), skeleton, clip)
        return self._fit(clip, skeleton, clip)

    def read_clips(self, path: PathLike, skeleton: Skeleton | PathLike | None = None) -> list[SkeletonData]:
        """Each clip of a file, as the file has it.

        Training on class folders passes over any labels in the files. Here they part a file if they differ.
        """
        layout = skeleton or self.skeleton
        if self._labelled_by_folder:
            with suppress(InputError):  # the reading below names what is wrong, unless only the labels were
                clips = io.read_clips(path, layout, replace(self.reading, label_column=None))
                if len({span[2] for clip in clips for span in clip.facts.spans or ()}) != 1:
                    return clips
        return io.read_clips(path, layout, self.reading)

    def _fit(self, clip: Any, skeleton: Skeleton | PathLike | None, source: ClipSource) -> SkeletonData:
        layout = Skeleton.resolve(skeleton or self.skeleton)
        try:
            data = clip if isinstance(clip, SkeletonData) else from_array(clip, layout, self.file.channels)
            return fit(data, layout, self.file)
        except InputError as error:
            raise InputError(f"{name_of(source)}: {error}") from None

    def _read_action(self, clip: ClipSource, skeleton: Skeleton | PathLike | None) -> SkeletonData:
        """Reads what must be one clip, with somebody in it."""
        parts = self.read_clips(clip, skeleton) if isinstance(clip, ClipFile) else [clip]
        if len(parts) > 1:
            raise InputError(
                f"{name_of(clip)}: it holds {len(parts):,} clips, not one. stc predict labels each of them, "
                "and read_clips returns them. --label-column none passes over its labels."
            )
        data = self._fit(parts[0], skeleton, clip)
        if len(spans := data.facts.spans or ()) > 1:
            raise InputError(
                f"{name_of(clip)}: its labels mark {len(spans):,} actions, not one. Use a timeline, "
                "or the clips that stc_geometric.io.read_clips returns."
            )
        if not data.x.any():
            raise InputError(f"{name_of(clip)}: nobody is in it, so it has no action.")
        return data

    def prepare(self, clip: ClipSource, skeleton: Skeleton | PathLike | None = None) -> SkeletonData:
        """Reads a clip as a dataset would. Refuses one with nobody in it, and logs any tracks left out."""
        whole = self._read_action(clip, skeleton)
        data = io.actors(whole)
        data.facts = whole.facts
        score = self._as_trained(Clips.of(data.x, data.score)).score
        present = int(score.flatten(1).any(1).sum())
        for step in self.file.members[0].preprocessing.steps:
            if type(step) is SelectPeople and present > step.people:
                kept = step.kept(score[None])[0].nonzero().flatten().tolist()
                logger.warning(
                    f"{name_of(clip)}: {present} people, but the model takes {step.people}; using the most visible "
                    f"(slot {', '.join(map(str, kept))}). --per-person labels each of them."
                )
        return data

    def predict_prepared(self, clips: Sequence[SkeletonData]) -> list[Prediction]:
        """Labels clips that :meth:`prepare` or :meth:`read` returned, in batches."""
        if self.file.framing:
            return [self._main_action(clip) for clip in clips]
        predictions: list[Prediction] = []
        for rows in batches((clip.num_people, clip.num_frames) for clip in clips):
            batch = clips[rows.start : rows.stop]
            logits, strange = self._judge(Clips.pad(batch), [clip.facts for clip in batch])
            novelty = strange.expand_as(logits)[torch.arange(len(batch)), logits.argmax(1)]
            predictions += map(self.prediction, logits.softmax(1), novelty.tolist(), strict=False)
        return predictions

    def prediction(self, probabilities: Tensor, novelty: float = 0.0) -> Prediction:
        """What these probabilities of the classes say."""
        best = int(probabilities.argmax())
        label = self.file.classes[best] if novelty <= 1 else None
        return Prediction(label, float(probabilities[best]), probabilities, self.classes, novelty)

    def _main_action(self, clip: SkeletonData) -> Prediction:
        """What a model of recordings finds for the longest time."""
        labels, probabilities = self.label_frames(clip)
        if not len(actions := labels[labels != BACKGROUND]):
            return replace(self.prediction(probabilities[:, :-1].mean(0)), label=None)
        return self.prediction(probabilities[labels == actions.mode().values, :-1].mean(0))

    def label_frames(self, recording: SkeletonData) -> tuple[Tensor, Tensor]:
        """Each frame's class index, or -1, and its probabilities with background last, by a model of recordings.

        Args:
            recording: What :meth:`read` returned.
        """

        def read(start: int, stop: int) -> Clips:
            assert recording.score is not None
            return Clips(recording.x[None, :, start:stop], recording.score[None, :, start:stop])

        return self.label_pieces(read, recording.num_frames, recording.facts.fps)

    def label_pieces(
        self, read: Callable[[int, int], Clips], frames: int, fps: float | None
    ) -> tuple[Tensor, Tensor]:
        """:meth:`label_frames` for a recording that ``read`` gives from a start to a stop, as a batch of one."""
        if (framing := self.file.framing) is None:
            raise InputError("this model labels clips, not frames. timeline() takes either kind.")
        rate = rate_between(fps or self.reading.fps, self.file.facts.fps)
        logits = recording_logits(self.window_logits, read, frames, framing.window, rate)
        return decode(logits, framing.span_costs(rate)), logits.softmax(1)

    def window_logits(self, windows: Clips) -> Tensor:
        """:meth:`logits` of a model of recordings, with background where a window is like no class."""
        return without_strange(*self._judge(windows, None))

    def window(self, fps: float | None = None) -> int:
        """The frames that the median training clip lasts, at ``fps`` if that and the training clips' are known."""
        fps, trained = fps or self.reading.fps, self.file.facts.fps
        return (
            max(round(self.file.clip_frames * fps / trained), 1) if fps and trained else self.file.clip_frames
        )

    def logits(self, clips: Clips, facts: Sequence[Facts] | None = None) -> Tensor:
        """The logits ``[N, classes]`` of raw clips in the model's layout, on the CPU. ``facts`` has each clip's."""
        return self._judge(clips, facts, reject=False)[0]

    def _as_trained(self, clips: Clips) -> Clips:
        """To a model that was trained without confidences, a joint is only seen or missing."""
        return clips if self.file.has_scores else clips._replace(score=clips.score.sign())

    def _inputs(self, clips: Clips, facts: Sequence[Facts] | None) -> list[Tensor]:
        """Each network's own preprocessing of raw clips."""
        stated = self.reading.fps, self.reading.image_size
        known = [each.completed(*stated) for each in facts or [Facts()] * len(clips.x)]
        clips = self._as_trained(clips.to(self.device))
        with float32(self.device):
            return [steps.apply(with_pictures(steps, clips, known)).x for _, steps in self.members]

    def _judge(
        self, clips: Clips, facts: Sequence[Facts] | None, reject: bool = True
    ) -> tuple[Tensor, Tensor]:
        inputs, novelty = self._inputs(clips, facts), self.file.novelty if reject else None
        with float32(self.device):
            logits, strange = judge(self.members, novelty, inputs, self.file.channels)
        if not logits.isfinite().all():
            raise InputError("the model's output is not finite: a clip's coordinates are absurdly large.")
        return logits.cpu(), strange.cpu()
