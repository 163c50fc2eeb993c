"""A tool's JSON for each frame, as a script joined it into one file."""

import re
from collections.abc import Callable, Iterator
from typing import Any

from stc_geometric.io import clock
from stc_geometric.io.documents import LIST, OBJECT
from stc_geometric.io.tables import columns
from stc_geometric.io.tables.walker import is_nested


def numbered_frames(document: Any, is_frame: Callable[[Any], Any]) -> Iterator[tuple[Any, Any]]:
    """A tool's frames and their numbers, however a script joined them: listed, keyed, numbered or wrapped."""
    if isinstance(document, OBJECT) and not is_frame(document) and not is_frame([document]):
        if all(re.search(r"\d", name) for name in document):
            number = clock.number_keys(list(document))
            yield from ((number[name], frame) for name, frame in document.items())
        elif inner := [value for value in document.values() if is_nested(value) and len(value)]:
            yield from numbered_frames(
                max(inner, key=lambda v: (any(map(is_nested, _first(v))), len(v))), is_frame
            )
        return
    first = next((entry for entry in document if entry), None) if isinstance(document, LIST) else None
    key = next(filter(columns.is_frame_name, first), None) if isinstance(first, dict) else None
    if key and not is_nested(first[key]):  # type: ignore[index]
        yield from ((clock.frame_number(entry[key]), entry) for entry in document if entry)
    elif isinstance(document, OBJECT) or (first and is_frame(document)):
        yield 0, document
    else:
        yield from enumerate(document)


def _first(value: Any) -> list[Any]:
    return [next(iter(value.values() if isinstance(value, OBJECT) else value))]
