"""What a pose estimator is, and the table of those that this process knows."""

import inspect
import traceback
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike

from stc_geometric.errors import InputError, MissingExtraError
from stc_geometric.io.conversion import joint_sources
from stc_geometric.skeleton import Skeleton

ESTIMATORS: dict[str, type[Estimator]] = {}


class EstimatorError(InputError):
    """An estimator cannot run at all, whatever the video."""


class Estimator(ABC):
    """Finds poses in the pictures of one video. Defining a subclass with a ``name`` makes that name usable.

    Each video gets an instance of its own, made without arguments, which sees the pictures in order.

    Attributes:
        name: What ``Reading(estimator=...)`` and model files call it.
        skeleton: The layout of its joints, or a built-in layout's name.
        version: Cached poses are used until this or the class's source changes.
        parallel: Whether instances may run on several threads at once.
    """

    name: ClassVar[str]
    skeleton: ClassVar[Skeleton | str]
    version: ClassVar[str] = "1"
    parallel: ClassVar[bool] = False

    def __init_subclass__(cls) -> None:
        if "name" in vars(cls):
            ESTIMATORS[cls.name] = cls

    @abstractmethod
    def __call__(self, picture: np.ndarray, seconds: float) -> ArrayLike:
        """The poses in an upright RGB ``picture [H, W, 3]`` of bytes, taken ``seconds`` into the video.

        Returns:
            ``[P, V, 3]`` as x, y and a score, or ``[P, V, 4]`` as x, y, z and a score, with x and y in pixels.
            The P poses may come in any order, or be an empty list. A missing joint has score 0.
        """


def choose(name: str | None, wanted: Skeleton | None = None) -> type[Estimator]:
    """The estimator of that name, or else the first built-in one that finds the ``wanted`` joints."""
    if name is None:
        for kind in (ESTIMATORS["body"], ESTIMATORS["hands"], ESTIMATORS["both"]):
            with suppress(InputError):
                if wanted is None or joint_sources(Skeleton.resolve(kind.skeleton), wanted):
                    return kind
        return ESTIMATORS["body"]  # conversion will say what it lacks
    if name not in ESTIMATORS:
        raise EstimatorError(
            f"the estimator {name!r} is not one of {', '.join(ESTIMATORS)}. For one of your own, pass "
            "--estimator package.module:Class, or in Python import the module that defines it."
        )
    return ESTIMATORS[name]


def settings(kind: type[Estimator]) -> str:
    """What an estimator's poses depend on, besides the video."""
    return f"{kind.name}\0{kind.version}\0{Skeleton.resolve(kind.skeleton).to_dict()}\0{_source(kind)}"


@cache
def _source(kind: type) -> str:
    with suppress(OSError, TypeError):  # a class typed at a prompt has none
        return inspect.getsource(kind)
    return ""


class Checked:
    """An instance of an estimator, whose poses come as float32 with zeros for missing joints."""

    def __init__(self, kind: type[Estimator]) -> None:
        self.name, self.skeleton = kind.name, Skeleton.resolve(kind.skeleton)
        with self._its_fault():
            self._estimator = kind()

    def __call__(self, picture: np.ndarray, seconds: float) -> np.ndarray:
        with self._its_fault():
            found, joints = np.array(self._estimator(picture, seconds), np.float32), self.skeleton.num_joints
        if not found.size:
            return np.zeros((0, joints, 3), np.float32)
        if found.shape[1:] not in ((joints, 3), (joints, 4)):
            raise EstimatorError(
                f"the estimator {self.name!r} must return [P, {joints}, 3] or [P, {joints}, 4] "
                f"(poses, joints, coordinates and a score), but returned {list(found.shape)}."
            )
        found[~(np.isfinite(found).all(-1) & (found[..., -1] > 0))] = 0
        return found[found.any((1, 2))]

    @contextmanager
    def _its_fault(self) -> Iterator[None]:
        """Keeps a fault in a user's code from being reported as one of the video."""
        try:
            yield
        except InputError, MissingExtraError, MemoryError:
            raise
        except Exception as error:
            place = traceback.extract_tb(error.__traceback__)[-1]
            raise EstimatorError(
                f"the estimator {self.name!r} failed at {place.filename}, line {place.lineno}: "
                f"{type(error).__name__}: {error}"
            ) from error
