"""Northwestern-UCLA's clips, as the JSON files of ``all_sqe``."""

import re

import numpy as np

from stc_geometric.io.documents import numbers
from stc_geometric.io.formats.format import Format, Request
from stc_geometric.io.recording import Recording, assemble
from stc_geometric.io.source import Source
from stc_geometric.skeleton import Skeleton

_START = re.compile(rb'\s*\{[^\[{]*"skeletons"\s*:\s*\[\s*(\]|\[(\s*\[[^\[\]]*\]\s*,?){20}\s*\])')


def _read(source: Source, _: Request) -> Recording:
    x = numbers(source.json()["skeletons"], "skeletons", -1, 20, 3)
    return assemble("ucla", x, None, Skeleton.named("ucla20"), np.arange(len(x))).knowing(units="world", up=1)


FORMAT = Format("Northwestern-UCLA", [".json"], lambda source: _START.match(source.head), _read)
