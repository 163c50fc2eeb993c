"""Labelling a live feed, a frame at a time."""

import math
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Literal

import torch
from numpy.typing import ArrayLike
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from stc_geometric.data import Clips, SkeletonData
from stc_geometric.errors import InputError
from stc_geometric.facts import Facts
from stc_geometric.inference.cuts import REACH, find_cuts
from stc_geometric.inference.decoding import BACKGROUND, LiveDecoder, clip_costs, clip_evidence
from stc_geometric.inference.fitting import as_float_tensor
from stc_geometric.inference.frames import rate_between, take_frames
from stc_geometric.inference.members import without_markers
from stc_geometric.inference.recognizer import Prediction, Recognizer
from stc_geometric.io.linking import Linker

USUAL_FPS = 30.0  # of a feed whose rate neither the caller nor the model knows
LOOK_AHEAD = 8  # a model of recordings judges the frames that lie this part of its window in the past
MOST_EVENTS = 10_000  # that wait to be fetched


@dataclass(frozen=True)
class Event:
    """The start or the end of an action.

    Args:
        event: Which of the two.
        label: The class name.
        person: Who does it, numbered from 0 as they appear. ``None`` for a model that takes several people together.
        seconds: When it happened, from the first frame. It is known somewhat later.
        probability: That of the label, when the action was recognised.
    """

    event: Literal["start", "end"]
    label: str
    person: int | None
    seconds: float
    probability: float


class _Subject:
    """A person, or everybody for a model of several people. It counts frames as its stream does."""

    def __init__(self, window: int, costs: list[float], now: int) -> None:
        self.frames: deque[Clips] = deque(maxlen=window)
        self.latest: deque[tuple[int, Clips]] = deque(maxlen=2 * REACH + 2)  # poses as they came, and when
        self.decoder = LiveDecoder(costs)
        self.first = self.shot = self.judged = self.last_seen = self.last_run = now
        self.prediction: Prediction | None = None
        self.action: Event | None = None
        self.ahead = torch.zeros(0, len(costs))  # the evidence so far for the frames from `judged` on

    def clip(self, facts: Facts) -> SkeletonData:
        return SkeletonData(*_stacked(self.frames), facts=facts)

    def drop_last_shot(self, pose: Clips, now: int) -> None:
        """Notes a pose. If it shows that a cut came just before, forgets the frames of the earlier shot."""
        self.latest.append((now, pose))
        if len(self.latest) == self.latest.maxlen and REACH + 1 in find_cuts(
            _stacked(p for _, p in self.latest)
        ):
            self.shot = self.latest[REACH][0]
            while len(self.frames) > now - self.shot:
                self.frames.popleft()


def _stacked(frames: Iterable[Clips]) -> Clips:
    return Clips(*(pad_sequence(list(parts)) for parts in zip(*frames, strict=True)))


class Stream:
    """Follows each person of a feed, and tells when their actions start and end.

    Args:
        recognizer: The model, of clips or of recordings.
        window: How many frames a clip model sees. Defaults to as long as the median training clip lasts.
        every: Runs the model on every n-th frame, and repeats its answer in between.
        fps: The feed's frames a second. Defaults to that of the training clips, or else 30.

    Example:
        .. code-block:: python

            stream = Stream(Recognizer.load("runs/pushups"))
            for seconds, keypoints, score in camera:
                stream.push(keypoints, score, seconds)
                for event in stream.events():
                    print(event)
    """

    def __init__(
        self, recognizer: Recognizer, window: int | None = None, every: int = 1, fps: float | None = None
    ) -> None:
        file = recognizer.file
        if fps is not None and not 0 < fps < math.inf:
            raise InputError(f"fps must be above 0, received {fps}.")
        if file.framing and window is not None:
            raise InputError("a model that was trained on recordings has its own window. Give none.")
        self.recognizer, self.every = recognizer, every
        self.fps = fps or recognizer.reading.fps or file.facts.fps or USUAL_FPS
        self.window = recognizer.window(self.fps) if window is None else window
        if self.window < 1 or every < 1:
            raise InputError(f"window and every must be at least 1, received {self.window} and {every}.")
        self._rate = rate_between(self.fps, file.facts.fps)
        self._costs = (
            file.framing.span_costs(self._rate)
            if file.framing
            else [cost / 2 for cost in clip_costs(len(file.classes), self.window)]  # a live change pays two
        )
        # The first prediction loads the kernels. Have that pause now, not while frames arrive.
        blank = Clips.of(torch.ones(1, 1, 2, file.skeleton.num_joints, file.channels))
        self._together = file.members[0].preprocessing.apply(blank).x.size(1) > 1
        recognizer.logits(blank, [Facts(image_size=(1, 1), units="pixels")])
        self.reset()

    def reset(self) -> None:
        """Forgets all frames, people and events, and counts time from 0 again."""
        self._subjects: dict[int | None, _Subject] = {}
        self._events: deque[Event] = deque(maxlen=MOST_EVENTS)
        self._linker, self._facts = Linker(), Facts()
        self._slots: dict[int, int] = {}
        self._now = 0  # the frames so far
        self._origin: float | None = None

    def push(
        self,
        keypoints: ArrayLike | SkeletonData | None,
        score: ArrayLike | None = None,
        seconds: float | None = None,
    ) -> Prediction | None:
        """Adds a frame. Returns the prediction for its most visible person, or ``None`` if it shows nobody.

        The label is the action under way. It is ``None`` if there is none, and until enough has been seen. The
        probabilities are those of the latest window alone.

        Args:
            keypoints: ``[V, C]``, or ``[M, V, C]`` with people in any order, in the model's layout and in any units; or
                a clip of one frame, in any layout. ``None`` is an empty frame.
            score: Confidences, ``[V]`` or ``[M, V]``.
            seconds: When the frame was taken. With it, frames may come at any rate, and some may be dropped.
        """
        frame = self._frame(keypoints, score)
        steps = self._steps(seconds)
        shown = self._by_subject(frame)
        self._now += steps
        for who, pose in shown.items():
            if who not in self._subjects and steps:
                self._subjects[who] = _Subject(self.window, self._costs, self._now - 1)
            if who in self._subjects:
                self._add(who, pose, steps)
        for who in self._subjects.keys() - shown.keys():
            self._add(who, None, steps)
        present = {who: self._subjects[who] for who in shown if who in self._subjects}
        due = {
            w: s for w, s in present.items() if s.prediction is None or self._now - s.last_run >= self.every
        }
        if due:
            (self._judge_frames if self.recognizer.file.framing else self._judge_windows)(due)
        if not present:
            return None
        return max(
            present.values(),
            key=lambda s: sum(float(f.score.sum()) for f in s.frames) if len(present) > 1 else 0,
        ).prediction

    def events(self) -> list[Event]:
        """The events since the last call, in the order in which they became known."""
        return [self._events.popleft() for _ in range(len(self._events))]

    def finish(self) -> list[Event]:
        """Ends the actions that are under way, and returns :meth:`events`."""
        for who in list(self._subjects):
            self._leave(who)
        return self.events()

    def _steps(self, seconds: float | None) -> int:
        """By how many frames the clock advances: 0 for a frame that comes early, and more after dropped ones."""
        if seconds is None:
            return 1
        if self._origin is None:
            self._origin = seconds - self._now / self.fps
        steps = round((seconds - self._origin) * self.fps) + 1 - self._now if math.isfinite(seconds) else -1
        if steps < 0:
            raise InputError(
                f"seconds must not run backwards, received {seconds}. After a cut, call reset()."
            )
        return steps

    def _by_subject(self, frame: Clips) -> dict[int | None, Clips]:
        x, score = (part[frame.score.any(1)] for part in frame)
        people = self._linker.link(x.numpy(), score.numpy(), self._now)
        if not self._together or not people:
            return {who: Clips(x[row, None], score[row, None]) for row, who in enumerate(people)}
        # A newcomer takes the slot of somebody who is not there.
        self._slots = {
            who: slot
            for who, slot in self._slots.items()
            if who in people or set(people) <= self._slots.keys()
        }
        for who in people:
            self._slots.setdefault(who, min(set(range(len(self._slots) + 1)) - set(self._slots.values())))
        slots = torch.tensor([self._slots[who] for who in people])
        size = int(slots.max()) + 1
        return {
            None: Clips(
                *(part.new_zeros(size, *part.shape[1:]).index_copy(0, slots, part) for part in (x, score))
            )
        }

    def _add(self, who: int | None, pose: Clips | None, steps: int) -> None:
        """A pose stands for the frames that were dropped before it, too. A long absence ends its subject."""
        subject = self._subjects[who]
        if subject.frames and self._now - subject.last_seen > max(self.window // 4, self.fps / 2) + 1:
            self._leave(who)
            if pose is None:
                return
            subject = self._subjects[who] = _Subject(self.window, self._costs, self._now - 1)
        if pose is None:
            pose = Clips(*(torch.zeros_like(part) for part in subject.frames[-1]))
        else:
            subject.last_seen = self._now
        subject.frames.extend([pose] * min(steps, self._now - subject.first))
        if steps and subject.last_seen == self._now and not self.recognizer.file.framing:
            subject.drop_last_shot(pose, self._now)

    def _leave(self, who: int | None) -> None:
        subject = self._subjects.pop(who)
        self._weigh(who, subject, subject.ahead[: max(subject.last_seen - subject.judged, 0)])
        self._change(who, subject, subject.last_seen, BACKGROUND)

    def _judge_windows(self, due: dict[int | None, _Subject]) -> None:
        predictions = self.recognizer.predict_prepared(
            [subject.clip(self._facts) for subject in due.values()]
        )
        for (who, subject), found in zip(due.items(), predictions, strict=True):
            subject.prediction, subject.last_run = found, self._now
            # A window speaks for the frames up to its middle; the first, once it is half full, for all of its own.
            until = self._now - (len(subject.frames) - 1) // 2
            if subject.judged < subject.shot:
                self._weigh(who, subject, subject.ahead[: subject.shot - subject.judged], subject.shot)
                subject.ahead = subject.ahead[:0]
            if 2 * len(subject.frames) >= self.window and until > subject.judged:
                row = clip_evidence(found.probabilities[None], torch.tensor([found.novelty]))
                row *= len(subject.frames) / self.window  # a part of an action is easily mistaken
                subject.ahead = row.expand(self._now - until, -1)
                self._weigh(who, subject, row.expand(min(until - subject.judged, self.window), -1), until)
            subject.prediction = self._steady(subject, found)

    def _judge_frames(self, due: dict[int | None, _Subject]) -> None:
        size, recognizer = self.recognizer.file.clip_frames, self.recognizer
        ago = ((size - 1 - torch.arange(size)) * self._rate).round().long()
        windows = [
            take_frames(Clips.pad([s.clip(self._facts)]), len(s.frames) - 1 - ago) for s in due.values()
        ]
        logits = recognizer.window_logits(Clips.pad([SkeletonData(x[0], score[0]) for x, score in windows]))
        for (who, subject), rows in zip(due.items(), logits, strict=True):
            waiting = min(self._now - subject.judged, self.window)
            rows = rows[(size - 1 - (torch.arange(waiting).flip(0) / self._rate).round().long()).clamp(min=0)]
            ripe = max(waiting - self.window // LOOK_AHEAD, 0)
            found = recognizer.prediction(rows[max(ripe - 1, 0)].softmax(0)[:-1])
            subject.prediction, subject.last_run, subject.ahead = found, self._now, rows[ripe:]
            self._weigh(who, subject, rows[:ripe], self._now - waiting + ripe)
            subject.prediction = self._steady(subject, found)

    def _weigh(self, who: int | None, subject: _Subject, evidence: Tensor, until: int | None = None) -> None:
        """Takes the evidence of the frames before ``until``; by default, of those that come next."""
        subject.judged = subject.judged + len(evidence) if until is None else until
        for frame, row in enumerate(evidence.numpy(), subject.judged - len(evidence)):
            if (since := subject.decoder.push(row, frame)) is not None:
                self._change(who, subject, since, subject.decoder.label)

    def _change(self, who: int | None, subject: _Subject, frame: int, label: int) -> None:
        seconds = round(frame / self.fps, 3)
        if subject.action is not None:
            self._events.append(replace(subject.action, event="end", seconds=seconds))
        subject.action = None
        if label != BACKGROUND and subject.prediction is not None:
            probability = float(subject.prediction.probabilities[label])
            subject.action = Event("start", self.recognizer.file.classes[label], who, seconds, probability)
            self._events.append(subject.action)

    def _steady(self, subject: _Subject, found: Prediction) -> Prediction:
        if subject.action is None:
            return replace(found, label=None)
        probability = float(found.probabilities[subject.decoder.label])
        return replace(found, label=subject.action.label, probability=probability)

    def _frame(self, keypoints: ArrayLike | SkeletonData | None, score: ArrayLike | None) -> Clips:
        """The frame as ``x [M, V, C]`` and ``score [M, V]``."""
        shape = (self.recognizer.skeleton.num_joints, self.recognizer.file.channels)
        if isinstance(keypoints, SkeletonData):
            if keypoints.num_frames != 1:
                raise InputError(f"expected a clip of one frame, received {keypoints.num_frames}.")
            self._facts, fitted = (
                keypoints.facts,
                self.recognizer.read(keypoints) if keypoints.x.any() else None,
            )
            keypoints, score = (fitted.x[:, 0], fitted.score[:, 0]) if fitted else (None, None)  # type: ignore[index]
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
        frame = Clips.of(x.reshape(-1, *shape), None if scores is None else scores.reshape(-1, shape[0]))
        return without_markers(self.recognizer.file.members, frame)
