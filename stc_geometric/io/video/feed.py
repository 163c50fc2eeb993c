"""Poses from a camera, or from a video played at its own speed. What comes too fast is dropped."""

import threading
import time
from collections import deque
from collections.abc import Generator
from contextlib import closing
from pathlib import Path

import numpy as np
import torch

from stc_geometric.data import SkeletonData
from stc_geometric.facts import Facts
from stc_geometric.io.source import blame
from stc_geometric.io.video.decoding import Video, camera
from stc_geometric.io.video.estimator import Checked, Estimator

BACKLOG = 5  # pictures that may wait, so that one slow step drops none
Pictures = Generator[tuple[float, np.ndarray]]


class Feed:
    """Yields the seconds since the start and a one-frame clip of unordered people, for each picture there is time for.

    Args:
        source: A camera's number or a video.
        estimator: The class that finds the poses.

    Attributes:
        fps: A video's frame rate. ``None`` for a camera.
        arrived: How many pictures the source has given.
        dropped: How many of them there was no time for.
    """

    def __init__(self, source: int | Path, estimator: type[Estimator]) -> None:
        self.source, self.estimator, self.arrived, self.dropped = source, estimator, 0, 0
        self.fps: float | None = None
        if isinstance(source, Path):
            with blame(source):
                self._video = Video(source)
            self.fps = self._video.fps

    def __iter__(self) -> Generator[tuple[float, SkeletonData]]:
        estimate = Checked(self.estimator)
        skeleton = estimate.skeleton

        def clip(seconds: float, picture: np.ndarray) -> tuple[float, SkeletonData]:
            values = torch.from_numpy(estimate(picture, seconds))[:, None]
            facts = Facts(self.fps, (picture.shape[1], picture.shape[0]), "pixels", up=1)
            return seconds, SkeletonData(values[..., :-1], values[..., -1], skeleton=skeleton, facts=facts)

        pictures = self._pictures()
        first = next(pictures, None)
        if first is not None:  # it loads everything, so a video's clock starts after it
            self.arrived += 1
            yield clip(*first)
            with closing(self._latest(pictures)) as latest:
                yield from (clip(*item) for item in latest)

    def _pictures(self) -> Pictures:
        if isinstance(self.source, int):
            start = None
            for picture in camera(self.source):
                start = start or time.monotonic()
                yield time.monotonic() - start, picture
        else:
            with blame(self.source):
                yield from ((number / (self.fps or 1), picture) for number, picture in self._video.pictures())

    def _latest(self, pictures: Pictures) -> Pictures:
        """Reads on another thread, which lets the oldest waiting picture go when too many wait."""
        waiting: deque[tuple[float, np.ndarray]] = deque(maxlen=BACKLOG)
        changed, stop, start = threading.Condition(), threading.Event(), time.monotonic()
        ended: list[Exception | None] = []

        def read() -> None:
            failure = None
            try:
                for seconds, picture in pictures:
                    if stop.wait(start + seconds - time.monotonic() if self.fps else 0):
                        break
                    with changed:
                        self.arrived += 1
                        self.dropped += len(waiting) == BACKLOG
                        waiting.append((seconds, picture))
                        changed.notify()
            except Exception as error:
                failure = error
            pictures.close()
            with changed:
                ended.append(failure)
                changed.notify()

        reader = threading.Thread(target=read, daemon=True)
        reader.start()
        try:
            while True:
                with changed:
                    changed.wait_for(lambda: waiting or ended)
                    if not waiting:
                        break
                    item = waiting.popleft()
                yield item
        finally:
            stop.set()
            reader.join(1)  # a camera that has stalled must not keep the program from ending
        if ended[0]:
            raise ended[0]
