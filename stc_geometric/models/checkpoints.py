"""Reading the ST-GCN weights of st-gcn, PYSKL and MMAction2."""

import pickletools
import re
import zipfile
from collections import OrderedDict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

import torch
from torch import Tensor

from stc_geometric.errors import InputError
from stc_geometric.skeleton import Skeleton

# Our names for the parts of a unit, and the peers'.
_PARTS = {
    "st-gcn": {
        "conv": "st_gcn_networks.{}.gcn.conv",
        "norm": "st_gcn_networks.{}.tcn.0",
        "temporal": "st_gcn_networks.{}.tcn.2",
        "temporal_norm": "st_gcn_networks.{}.tcn.3",
        "shortcut": "st_gcn_networks.{}.residual.0",
        "shortcut.norm": "st_gcn_networks.{}.residual.1",
        "adjacency": "A",
        "importance": "edge_importance.{}",
    },
    "backbone": {
        "conv": "gcn.{}.gcn.conv",
        "norm": "gcn.{}.gcn.bn",
        "temporal": "gcn.{}.tcn.conv",
        "temporal_norm": "gcn.{}.tcn.bn",
        "shortcut": "gcn.{}.residual.conv",
        "shortcut.norm": "gcn.{}.residual.bn",
        "adjacency": "gcn.{}.gcn.A",
        "importance": "gcn.{}.gcn.PA",
    },
}
_HEADS = {"st-gcn": "fcn", "pyskl": "cls_head.fc_cls", "mmaction2": "cls_head.fc"}
_LAYOUTS = {25: "ntu25", 18: "openpose18", 17: "coco17"}
_PARTITIONS = {1: "uniform", 2: "distance", 3: "spatial"}


class _Inert:
    """Stands in for every class and function that a checkpoint's metadata names."""

    def __init__(self, *arguments: Any) -> None: ...

    def __setstate__(self, state: Any) -> None: ...


class _InertDict:
    def __new__(cls, *arguments: Any) -> Any:
        return OrderedDict()  # it takes both items and attributes


def _named_globals(file: IO[bytes]) -> Iterator[str]:
    with suppress(ValueError):  # torch's older format is several pickles, and then raw data
        for _ in range(4):
            for opcode, name, _ in pickletools.genops(file):
                if opcode.name == "GLOBAL":
                    yield str(name).replace(" ", ".").replace("__builtin__", "builtins")


def load_tensors(path: Path) -> dict[str, Tensor]:
    """The weights in a checkpoint. Nothing that it names, other than tensors and containers, is imported."""
    with path.open("rb") as file:
        try:
            if file.read(2) == b"PK":
                with zipfile.ZipFile(file) as archive:
                    member = next(name for name in archive.namelist() if name.endswith("data.pkl"))
                    names = set(_named_globals(archive.open(member)))
            else:
                file.seek(0)
                names = set(_named_globals(file))
            file.seek(0)
            stand_ins: list[Any] = [
                (_InertDict if name.lower().endswith("dict") else _Inert, name) for name in names
            ]
            with torch.serialization.safe_globals(stand_ins):
                content = torch.load(file, map_location="cpu", weights_only=True)
        except Exception as error:  # torch.load raises nearly every type for a damaged file
            raise InputError(
                "it is cut short, is no PyTorch checkpoint, or cannot be loaded without running code. "
                "Download it again, or save the model's state_dict()."
            ) from error
    if isinstance(content, dict):
        content = content.get("state_dict", content)
    if not isinstance(content, dict):
        raise InputError("it holds no state dict. Save the model's state_dict(), not the model.")
    return {
        re.sub(r"^(module\.)?(backbone\.)?", "", key): value
        for key, value in content.items()
        if isinstance(key, str) and isinstance(value, Tensor) and not key.endswith("num_batches_tracked")
    }


def translate(
    source: dict[str, Tensor], skeleton: Skeleton | None
) -> tuple[Skeleton, dict[str, Any], dict[str, Tensor]]:
    """Returns the skeleton, the arguments and the state dict of the equivalent ``STGCN``."""
    peer = next((name for name, head in _HEADS.items() if f"{head}.weight" in source), None)
    if peer is None:
        raise InputError("it has no classifier of st-gcn, PYSKL or MMAction2 1.x. Use one of their ST-GCNs.")
    parts, unused = _PARTS.get(peer, _PARTS["backbone"]), set(source)

    def take(key: str) -> Tensor:
        if key not in source:
            raise InputError(f"it lacks {key!r}, so it is no plain ST-GCN. ST-GCN++ and others do not load.")
        unused.discard(key)
        return source[key]

    def norm(ours: str, theirs: str) -> dict[str, Tensor]:
        fields = ("weight", "bias", "running_mean", "running_var")
        return {f"{ours}.{field}": take(f"{theirs}.{field}") for field in fields}

    taps, joints, _ = take(parts["adjacency"].format(0)).shape
    first = take(parts["conv"].format(0) + ".weight")
    units = 10 if parts["conv"].format(9) + ".weight" in source else 9
    has_importance = parts["importance"].format(0) in source
    state = norm("input_norm", "data_bn")
    state["head.weight"], state["head.bias"] = (
        take(f"{_HEADS[peer]}.weight").flatten(1),
        take(f"{_HEADS[peer]}.bias"),
    )
    for index in range(units):
        name = {part: pattern.format(index) for part, pattern in parts.items()}
        unit = {
            "adjacency": take(name["adjacency"]).mT,  # theirs is [k, source, target]
            "conv.lin.weight": take(name["conv"] + ".weight").flatten(1),
            "tap_bias": take(name["conv"] + ".bias").view(taps, -1),
            "temporal_weight": take(name["temporal"] + ".weight").squeeze(3).permute(2, 0, 1),
            "temporal_bias": take(name["temporal"] + ".bias"),
            **norm("norm", name["norm"]),
            **norm("temporal_norm", name["temporal_norm"]),
        }
        if has_importance:
            unit["importance"] = take(name["importance"]).mT
        if units - index in (6, 3):
            unit["shortcut.weight"] = take(name["shortcut"] + ".weight").flatten(1)
            unit["shortcut.bias"] = take(name["shortcut"] + ".bias")
            unit |= norm("shortcut.norm", name["shortcut.norm"])
        state |= {f"units.{index}.{key}": value for key, value in unit.items()}
    if unused:
        raise InputError(f"it also holds {min(unused)!r}, so it is no plain ST-GCN. Only that network loads.")
    if taps not in _PARTITIONS:
        raise InputError(f"expected a graph of 1 to 3 subsets, received {taps}.")
    if skeleton is None and joints not in _LAYOUTS:
        raise InputError(
            f"no layout of these libraries has its {joints} joints. Name the skeleton (--skeleton)."
        )
    skeleton = skeleton or Skeleton.named(_LAYOUTS[joints])
    if skeleton.num_joints != joints:
        raise InputError(
            f"expected weights for the {skeleton.num_joints} joints of {skeleton}, received {joints}."
        )
    config = {
        "num_classes": len(state["head.bias"]),
        "in_channels": first.size(1),
        "partition": _PARTITIONS[taps],
        "width": first.size(0) // taps,
        "units": units,
        "edge_importance": has_importance,
        "peer": peer,
    }
    return skeleton, config, state
