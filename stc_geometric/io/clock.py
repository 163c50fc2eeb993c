"""Frame numbers, images' names and times, as consecutive frames with gaps only where frames are missing."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from stc_geometric.errors import InputError
from stc_geometric.io.documents import numbers
from stc_geometric.io.source import natural_key, notify

# A second in each unit. The Kinect counts in ticks.
UNITS = {"s": 1.0, "ms": 1e3, "us": 1e6, "ticks": 1e7, "ns": 1e9}
_CLOCK = re.compile(r"(?:(\d+):)?(\d+):(\d\d?(?:[.,]\d+)?)")


def split_number(stem: str) -> tuple[str, int | None]:
    """``"walk_2_017"`` is frame 17 of the video ``"walk_2"``."""
    video = stem.rstrip("0123456789")
    return (stem, None) if video == stem else (video.rstrip("_-. "), int(stem[len(video) :]))


def image_number(name: Any) -> tuple[str, int | None]:
    """As :func:`split_number`, for a name that may have a suffix."""
    return split_number(re.sub(r"\.[A-Za-z]\w{1,3}$", "", str(name)))


def frame_number(label: Any) -> float:
    """The number in ``17``, ``"17,0"`` or ``"frame_017.jpg"``."""
    try:
        return float(label.replace(",", ".") if isinstance(label, str) else label)
    except TypeError, ValueError:
        if (number := image_number(label)[1]) is None:
            raise InputError(f"expected a frame number, found {label!r:.40}.") from None
        return number


def sequence_numbers(names: Iterable[Any]) -> dict[Any, int] | None:
    """The numbers of images that form one sequence."""
    found = {name: image_number(name) for name in dict.fromkeys(names)}
    numbered = {name: number for name, (_, number) in found.items() if number is not None}
    whole = len({video for video, _ in found.values()}) == 1 and len(set(numbered.values())) == len(found)
    return numbered if whole else None


def number_images(names: Iterable[Any]) -> dict[Any, int]:
    """Frame numbers of images: their own if they form one sequence, else their places in natural order."""
    distinct = list(dict.fromkeys(names))
    if numbered := sequence_numbers(distinct):
        return numbered
    ordered = sorted(distinct, key=natural_key)
    if len(ordered) > 1:
        notify(
            f"The images {ordered[0]} to {ordered[-1]} are not numbered as one sequence. "
            "They are read as consecutive frames in the order of their names."
        )
    return {name: place for place, name in enumerate(ordered)}


def number_keys(keys: Sequence[str]) -> dict[str, int]:
    """Frame numbers of an object's keys, which are times if they have decimals and else like images' names."""
    if any("." in key for key in keys) and all(re.fullmatch(r"\d+\.?\d*", key) for key in keys):
        return dict(zip(keys, count_times(np.array(keys, float)).tolist(), strict=True))
    return number_images(keys)


def frame_numbers(values: Sequence[Any] | np.ndarray) -> np.ndarray:
    """Checks that frame numbers are whole."""
    if isinstance(values, np.ndarray) and values.dtype == np.int64 and values.ndim == 1:
        return values
    found = numbers(values, "frame numbers", -1)
    if (wrong := ~(np.abs(found) < 2**53) | (found != np.round(found))).any():
        raise InputError(f"expected whole frame numbers, found {found[wrong][0]:g}.")
    return found.astype(np.int64)


def count_frames(listed: np.ndarray) -> tuple[np.ndarray, float]:
    """Frame numbers as frames from 0, and their step, which is above 1 where a script kept every n-th frame.

    Example:
        >>> count_frames(np.array([10, 15, 20, 25, 35]))
        (array([0, 1, 2, 3, 5]), 5.0)
    """
    if (listed[1:] - listed[:-1] == 1).any():
        return listed - listed.min(), 1.0
    distinct = np.unique(listed)
    steps = np.diff(distinct)
    if len(steps) > 2 and (least := steps.min()) > 1:
        usual = steps[steps <= least + (least > 2)]  # 33 and 34 are one step, rounded
        if 2 * len(usual) > len(steps):
            return _counted(listed, distinct, np.round(steps / usual.mean())), float(usual.mean())
    return listed - distinct[0], 1.0


def count_times(times: np.ndarray) -> np.ndarray:
    """Times in any unit as frames from 0. A live camera's are uneven, so only a long wait is a gap there."""
    distinct = np.unique(times)
    if len(distinct) < 2:
        return np.zeros(len(times), np.int64)
    steps = np.diff(distinct) / usual_step(distinct)
    return _counted(times, distinct, np.where(steps > (1.7 if is_even(distinct) else 4), np.round(steps), 1))


def usual_step(distinct: np.ndarray) -> float:
    return float(np.quantile(np.diff(distinct), 0.5, method="lower"))


def is_even(distinct: np.ndarray) -> bool:
    """Whether sorted times are nearly all whole steps apart."""
    steps = np.diff(distinct) / usual_step(distinct)
    return bool((np.abs(steps - np.maximum(np.round(steps), 1)) < 0.2).mean() > 0.95)


def _counted(values: np.ndarray, distinct: np.ndarray, steps: np.ndarray) -> np.ndarray:
    return np.r_[0, np.cumsum(np.minimum(steps, 2**31))].astype(np.int64)[np.searchsorted(distinct, values)]


def likely_unit(times: np.ndarray) -> str:
    """The unit in which these times have a camera's rate."""
    steps = np.abs(np.diff(times))
    step = float(np.quantile(steps[steps > 0], 0.5, method="lower")) if (steps > 0).any() else 0
    if 1e9 < np.nanmax(times) < 4e9 and step < 2:  # since 1970
        return "s"
    if step == 1 and (times == np.round(times)).all():
        return "frames"
    return next(
        (unit for unit, most in (("s", 2), ("ms", 2e3), ("us", 1.5e5), ("ticks", 3e6)) if step < most), "ns"
    )


def seconds(texts: Sequence[str]) -> np.ndarray | None:
    """Clock times such as ``00:01:02.5``, or dates with times. ``None`` for any other text."""
    clocks = [_CLOCK.fullmatch(text) for text in texts]
    if all(clocks):
        return np.array(
            [3600 * int(c[1] or 0) + 60 * int(c[2]) + float(c[3].replace(",", ".")) for c in clocks if c]
        )
    if not all(":" in text for text in texts):
        return None
    import pandas as pd

    try:
        times = (
            pd.to_timedelta(texts) if "day" in texts[0] else pd.to_datetime(texts, format="mixed", utc=True)
        )
    except ValueError:
        return None
    return np.asarray((times - times[0]).total_seconds())
