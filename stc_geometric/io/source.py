"""Getting at a file's content, and making every fault in it name the file."""

import codecs
import io
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

import orjson

from stc_geometric.errors import InputError, MissingDataError
from stc_geometric.io import limits
from stc_geometric.progress import logger

HEAD_BYTES = 8192


@contextmanager
def blame(name: object) -> Iterator[None]:
    """Turns what goes wrong while taking a file apart into an InputError that starts with its name.

    Readers index parsed JSON as its format prescribes. A file of another structure ends up here.
    """
    try:
        yield
    except InputError as error:
        if getattr(error, "blamed", False):
            raise
        raise _named(type(error), name, str(error)) from None
    except FileNotFoundError:
        raise _named(MissingDataError, name, "no such file or folder.") from None
    except OSError as error:
        raise _named(InputError, name, f"it cannot be read ({error.strerror}).") from None
    except MemoryError:
        raise _named(InputError, name, "it does not fit in memory. Split it into shorter clips.") from None
    except (LookupError, TypeError, ValueError, AttributeError, OverflowError, RecursionError) as error:
        cause = f"an entry lacks the field {error}" if isinstance(error, KeyError) else str(error)
        message = f"its structure is damaged ({cause:.200}). Export it again."
        raise _named(InputError, name, message) from error


def _named(kind: type[InputError], name: object, message: str) -> InputError:
    error = kind(f"{name}: {message}")
    error.__dict__["blamed"] = True
    return error


@lru_cache(maxsize=256)
def notify(message: str) -> None:
    """Warns once, however many files of a dataset give the same cause."""
    logger.warning(message)


def head(path: Path) -> bytes:
    """The first bytes of a file, without a byte-order mark."""
    if path.exists() and not path.is_file():
        raise InputError("it is not a regular file.")
    with path.open("rb") as file:
        return file.read(HEAD_BYTES).removeprefix(codecs.BOM_UTF8)


def content(path: Path) -> bytes:
    """A whole text file, without a byte-order mark. Anything else is refused before it is loaded."""
    limits.check(path.stat().st_size, limits.MAX_FILE_BYTES, "bytes")
    if b"\0" in head(path):
        raise InputError(
            "it is not UTF-8 text but binary or UTF-16. "
            "Save it as UTF-8 CSV or JSON; run a pose estimator on videos and images first."
        )
    return path.read_bytes().removeprefix(codecs.BOM_UTF8)


def parse_json(text: bytes) -> Any:
    """Parses JSON or JSON Lines, with the NaN that Python's own ``json`` writes for a missing value."""
    try:
        return orjson.loads(text)
    except orjson.JSONDecodeError as error:
        cause = str(error)
    text = text.replace(b"NaN", b"null")
    with suppress(orjson.JSONDecodeError):
        return orjson.loads(text)
    with suppress(orjson.JSONDecodeError):
        if lines := [orjson.loads(line) for line in io.BytesIO(text) if line.strip()]:
            return lines
    raise InputError(f"it is cut short or is not valid JSON ({cause}). Export it again.")


def natural_key(name: object) -> list[Any]:
    """Sorts ``clip2`` before ``clip10``."""
    parts = re.split(r"([0-9]+)", str(name).casefold())
    return [[int(part) if index % 2 else part for index, part in enumerate(parts)], str(name)]


def split_number(stem: str) -> tuple[str, int | None]:
    """``"walk_2_017"`` is frame 17 of the video ``"walk_2"``."""
    video = stem.rstrip("0123456789")
    return (stem, None) if video == stem else (video.rstrip("_-. "), int(stem[len(video) :]))


def frame_number(label: Any) -> float:
    """The number in ``17``, ``"17,0"`` or ``"frame_017.jpg"``."""
    try:
        return float(label.replace(",", ".") if isinstance(label, str) else label)
    except (TypeError, ValueError):
        if (number := _image_number(label)[1]) is None:
            raise InputError(f"expected a frame number, found {label!r:.40}.") from None
        return number


def number_images(names: Iterable[Any]) -> dict[Any, int]:
    """Frame numbers of images: their own if they form one sequence, else their places in natural order."""
    found = {name: _image_number(name) for name in dict.fromkeys(names)}
    numbered = {name: number for name, (_, number) in found.items() if number is not None}
    if len({video for video, _ in found.values()}) == 1 and len(set(numbered.values())) == len(found):
        return numbered
    ordered = sorted(found, key=natural_key)
    if len(ordered) > 1:
        notify(
            f"The images {ordered[0]} to {ordered[-1]} are not numbered as one sequence. "
            "They are read as consecutive frames in the order of their names."
        )
    return {name: place for place, name in enumerate(ordered)}


def _image_number(name: Any) -> tuple[str, int | None]:
    return split_number(re.sub(r"\.[A-Za-z]\w{1,3}$", "", str(name)))
