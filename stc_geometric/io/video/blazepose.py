"""The built-in estimators. Each follows what it has found, and now and then searches for more."""

from abc import abstractmethod
from collections.abc import Iterable
from typing import Any, ClassVar

import numpy as np

from stc_geometric.io.video import detectors, landmarks
from stc_geometric.io.video.detectors import Detection
from stc_geometric.io.video.estimator import Estimator
from stc_geometric.io.video.landmarks import Body, Hand
from stc_geometric.io.video.networks import Crop, Network

SAME = 0.08  # poses whose joints are typically nearer than this share of a crop are one


class _Following(Estimator):
    """Keeps a track for each pose in sight.

    Attributes:
        most: How many to follow at once. Each costs a pass of the landmark network for each picture.
        interval: Seconds between searches while something is being followed.
    """

    version = "1"  # raise it with any change to what the built-in estimators compute
    parallel = True
    most: ClassVar[int] = 6
    interval: ClassVar[float]
    detector: ClassVar[detectors.Detector]
    networks: ClassVar[tuple[Network, ...]]

    def __init__(self) -> None:
        for network in (self.detector.network, *self.networks):
            network.load()  # now, rather than when somebody first appears in a live feed
        self.tracks: list[Any] = []
        self._due, self._searches = 0.0, 0

    @abstractmethod
    def start(self, detection: Detection) -> Body | Hand:
        """A track that has yet to see its first picture."""

    @abstractmethod
    def explains(self, track: Any, detection: Detection) -> bool:
        """Whether a detection is of something that is being followed."""

    def __call__(self, picture: np.ndarray, seconds: float) -> np.ndarray:
        before, self.tracks = self.tracks, []
        for track in before:
            if track.follow(picture, seconds):
                self._add(track)
        lost = len(self.tracks) < max(len(before), 1)
        if len(self.tracks) < self.most and (lost or seconds >= self._due):
            for view in self._views(picture, lost, seconds):
                self._search(picture, seconds, view)
        # A doubtful track is the best guess only while there is no other.
        self.tracks = [track for track in self.tracks if track.clarity >= 1] or self.tracks[:1]
        return np.array([track.pose for track in self.tracks])

    def _search(self, picture: np.ndarray, seconds: float, view: Crop) -> None:
        for detection in self.detector(picture, view):
            if len(self.tracks) >= self.most or any(self.explains(old, detection) for old in self.tracks):
                continue
            track = self.start(detection)
            if not track.follow(picture, seconds):
                continue
            first = not self.tracks and abs(view.side) == max(picture.shape[:2])
            # Any other must be clear, and on a second look still be there and be somebody else.
            if first or (track.clarity >= 1 and track.follow(picture, seconds)):
                self._add(track)

    def _add(self, track: Body | Hand) -> None:
        twin = next((old for old in self.tracks if _same(track, old)), None)
        if twin:
            twin.clarity = max(twin.clarity, track.clarity)
        else:
            self.tracks.append(track)

    def _views(self, picture: np.ndarray, lost: bool, seconds: float) -> Iterable[Crop]:
        """The whole picture, and in turn the squares at its ends, in which small people are larger."""
        height, width = picture.shape[:2]
        middle, short = complex(width, height) / 2, min(width, height)
        end = middle - short * (0.5 + 0.5j)
        whole = Crop(middle, max(width, height))
        views = [whole, Crop(middle - end, short), Crop(middle + end, short)] if end else [whole]
        if seconds < self._due:
            return [whole]
        self._due, self._searches = seconds + self.interval, self._searches + 1
        if self._searches == 1:
            return views
        return dict.fromkeys([whole] * lost + [views[self._searches % len(views)]])


def _same(first: Body | Hand, second: Body | Hand) -> bool:
    weight = np.minimum(first.pose[:, 3], second.pose[:, 3]) + 1e-6
    distance = np.average(np.hypot(*(first.pose - second.pose)[:, :2].T), weights=weight)
    return bool(distance < SAME * max(abs(first.crop.side), abs(second.crop.side)))


class Bodies(_Following):
    """The 33 joints of each body, by BlazePose. The scores are the joints' visibility."""

    name = "body"
    skeleton = "mediapipe33"
    interval = 0.3
    detector = detectors.BODY
    networks: ClassVar[tuple[Network, ...]] = (landmarks.BODY,)

    def start(self, detection: Detection) -> Body:
        return Body(Body.around(*detection.points[:2]))

    def explains(self, track: Body, detection: Detection) -> bool:
        return (
            abs(complex(*track.pose[0, :2]) - detection.center) < 0.75 * detection.size
        )  # its box is a face


class Hands(_Following):
    """The 21 joints of each hand, by MediaPipe Hands. Each hand has a slot, as a person would."""

    name = "hands"
    skeleton = "hand21"
    interval = 0.06
    detector = detectors.PALM
    networks = (landmarks.HAND,)

    def start(self, detection: Detection) -> Hand:
        up = detection.points[2] - detection.points[0]
        return Hand(Hand.around(detection.center, up, detection.size, 2.6, 0.5))

    def explains(self, track: Hand, detection: Detection) -> bool:
        return abs(complex(*track.pose[[0, 9], :2].mean(0)) - detection.center) < 0.5 * detection.size


class BodiesWithHands(Bodies):
    """Each body's 33 joints, then the 21 of its left hand and of its right, which are sought at its wrists."""

    name = "both"
    skeleton = "holistic75"
    networks = (landmarks.BODY, landmarks.HAND)

    def __init__(self) -> None:
        super().__init__()
        self._hands: dict[tuple[Body, int], Hand | None] = {}

    def __call__(self, picture: np.ndarray, seconds: float) -> np.ndarray:
        super().__call__(picture, seconds)
        poses = np.zeros((len(self.tracks), 75, 4))
        before, self._hands = self._hands, {}
        for pose, body in zip(poses, self.tracks, strict=True):
            pose[:33] = body.pose
            hands = [_hand(body, side, before.get((body, side)), picture, seconds) for side in (0, 1)]
            if hands[0] and hands[1] and _same(hands[0], hands[1]):  # one hides the other
                hands[int(np.hypot(*(body.pose[15:17, :2] - hands[0].pose[0, :2]).T).argmax())] = None
            for side, hand in enumerate(hands):
                self._hands[body, side] = hand
                if hand:  # a hand's depth is counted from its wrist
                    pose[33 + 21 * side :][:21] = hand.pose + np.array([0, 0, body.pose[15 + side, 2], 0])
        return poses


def _hand(body: Body, side: int, hand: Hand | None, picture: np.ndarray, seconds: float) -> Hand | None:
    """A body's left (0) or right hand: where it was, if that is still at the wrist, or else found anew."""
    wrist, pinky, index = body.pose[[15 + side, 17 + side, 19 + side], :2] @ (1, 1j)
    if body.pose[15 + side, 3] < 0.1:
        return None
    knuckles = (2 * index + pinky) / 3
    size = max(2 * abs(knuckles - wrist), abs(body.crop.side) / 25)
    if hand and hand.follow(picture, seconds) and abs(complex(*hand.pose[0, :2]) - wrist) < size:
        return hand
    hand = Hand(Hand.around(knuckles, knuckles - wrist, size, 2, 0.1))
    # The body places a hand only roughly, so the first pass serves to aim the second.
    return hand if hand.follow(picture, seconds) and hand.follow(picture, seconds) else None
