"""Reading the checkpoints of st-gcn, PYSKL, MMAction2 and CTR-GCN. Each model's file names its own tensors."""

import pickletools
import re
import zipfile
from collections import OrderedDict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

import torch
from torch import Tensor

from stc_geometric.errors import InputError
from stc_geometric.files import PathLike
from stc_geometric.io.source import blame
from stc_geometric.models.configs import MAX_BYTES, Config, lookup, parse_python, read_config
from stc_geometric.skeleton import Skeleton

State = dict[str, Tensor]

_HEADS = {"st-gcn": "fcn", "pyskl": "cls_head.fc_cls", "mmaction2": "cls_head.fc", "ctr-gcn": "fc"}
_LAYOUTS = {25: "ntu25", 21: "hand21", 20: "ucla20", 18: "openpose18", 17: "coco17"}
_NORM = ("weight", "bias", "running_mean", "running_var")
# Options of a backbone that show in its tensors, or that matter only in training.
_EVIDENT = {
    *("graph_cfg", "in_channels", "base_channels", "ch_ratio", "num_person", "data_bn_type", "num_stages"),
    *(
        "inflate_stages",
        "down_stages",
        "gcn_adaptive",
        "kernel_size",
        "tcn_dropout",
        "pretrained",
        "init_cfg",
    ),
}


class Checkpoint:
    """Another library's weights, with its config if there is one. No code in either file runs.

    Args:
        path: The ``.pt`` or ``.pth`` file.
        config: The config file. By default, the one in the checkpoint's metadata, if any.

    Attributes:
        peer: ``"st-gcn"``, ``"pyskl"``, ``"mmaction2"`` or ``"ctr-gcn"``.
        unused: The tensors that have not been taken yet.
    """

    def __init__(self, path: PathLike, config: PathLike | None = None) -> None:
        self.path = Path(path)
        self.config: Config | None = None if config is None else read_config(Path(config))
        with blame(path):
            content = _load(self.path)
            state = content.get("state_dict", content) if isinstance(content, dict) else None
            if not isinstance(state, dict):
                raise InputError("it holds no state dict. Save the model's state_dict(), not the model.")
            self.tensors = {
                re.sub(r"^(module\.|_orig_mod\.)*(backbone\.)?", "", key): value
                for key, value in state.items()
                if isinstance(key, str)
                and isinstance(value, Tensor)
                and not key.endswith("num_batches_tracked")
            }
            peers = [name for name, head in _HEADS.items() if f"{head}.weight" in self.tensors]
            if not peers:
                raise InputError("it has no classifier of st-gcn, PYSKL, MMAction2 1.x or CTR-GCN.")
            self.peer, self.unused = peers[0], set(self.tensors)
            if config is None and isinstance(meta := content.get("meta"), dict):
                text = meta.get("cfg", meta.get("config"))
                if isinstance(text, str) and 0 < len(text) <= MAX_BYTES:
                    with suppress(InputError):  # a config that held objects is not Python when printed
                        self.config = parse_python(text)
            network = lookup(self.config, "model")
            self.backbone: Config = (network.get("backbone") if isinstance(network, dict) else None) or {}

    def __contains__(self, key: str) -> bool:
        return key in self.tensors

    def take(self, key: str) -> Tensor:
        """One tensor, in float32."""
        if key not in self.tensors:
            raise InputError(f"it lacks {key!r}, so it is a variant of the network that does not load here.")
        self.unused.discard(key)
        return self.tensors[key].detach().float()

    def joined(self, names: Sequence[str], field: str) -> Tensor:
        """One field of several layers, joined along their output channels."""
        return torch.cat([self.take(f"{name}.{field}") for name in names])

    def linear(self, ours: str, *theirs: str) -> State:
        """Pointwise convolutions as one weight and bias, whose names follow the prefix ``ours``."""
        return {
            f"{ours}weight": self.joined(theirs, "weight").flatten(1),
            f"{ours}bias": self.joined(theirs, "bias"),
        }

    def norm(self, ours: str, *theirs: str) -> State:
        """Batch norms as one."""
        return {f"{ours}.{field}": self.joined(theirs, field) for field in _NORM}

    def shortcut(self, ours: str, conv: str, norm: str) -> State:
        """A pointwise convolution with its norm, or nothing where the residual is the identity."""
        if f"{conv}.weight" not in self:
            return {}
        return self.linear(f"{ours}.", conv) | self.norm(f"{ours}.norm", norm)

    def temporal(self, theirs: str) -> Tensor:
        """The weight of a convolution over frames, as ``[K, out, in]``."""
        return self.take(f"{theirs}.weight").squeeze(3).permute(2, 0, 1)

    def branches(self, ours: str, theirs: str, dilations: int, identity: str) -> State:
        """All of a ``TemporalBranches`` but its last norm. ``identity`` is that branch's convolution."""
        names = [f"{theirs}.branches.{index}" for index in range(dilations + 1)]
        convs = [f"{name}.3.conv" for name in names[:-1]]
        return {
            **self.linear(f"{ours}.entry.", *(f"{name}.0" for name in names)),
            **self.norm(f"{ours}.entry.norm", *(f"{name}.1" for name in names)),
            **self.linear(f"{ours}.identity_", identity),
            **{f"{ours}.weights.{index}": self.temporal(conv) for index, conv in enumerate(convs)},
            f"{ours}.bias": self.joined(convs, "bias"),
        }

    def graph(self, theirs: str) -> tuple[Tensor, Tensor | None]:
        """The adjacency ``[K, target, source]`` of a unit of PYSKL or MMAction2, and its edges' importance."""
        adjacency = self.take(f"{theirs}.A").mT
        learned = self.take(f"{theirs}.PA").mT if f"{theirs}.PA" in self else None
        if learned is not None and self.backbone.get("gcn_adaptive") == "offset":
            return adjacency + learned, None
        return adjacency, learned

    def head(self) -> State:
        """The classifier."""
        return self.linear("head.", _HEADS[self.peer])

    def blocks(self, pattern: str, probe: str, first: int = 0) -> list[str]:
        """The prefixes of the numbered blocks that hold the tensor ``probe``."""
        names: list[str] = []
        while f"{pattern.format(first + len(names))}.{probe}" in self:
            names.append(pattern.format(first + len(names)))
        return names

    def stages(self, blocks: Sequence[State]) -> list[list[int]]:
        """The channels and the stride of each translated block.

        Strides leave no trace in the weights. Without a config, a block halves the frames if its residual is a
        convolution, as in every published network.
        """
        halving = [number for number, block in enumerate(blocks, 1) if "shortcut.weight" in block]
        if "type" in self.backbone or "down_stages" in self.backbone:
            halving = self.backbone.get("down_stages", (5, 8))
        return [
            [len(block["norm.weight"]), 2 if number > 1 and number in halving else 1]
            for number, block in enumerate(blocks, 1)
        ]

    def expect(self, options: Mapping[str, Any]) -> None:
        """Refuses a config whose backbone has other options than these, since most leave no trace in the weights."""
        for name, value in self.backbone.items():
            if name not in _EVIDENT and (name not in options or _listed(value) != _listed(options[name])):
                raise InputError(
                    f"the config gives the backbone {name}={value!r:.80}, which does not fit these weights or "
                    "is a variant that does not load here."
                )

    def layout(self, joints: int, skeleton: Skeleton | PathLike | None) -> Skeleton:
        """The skeleton that is asked for, or else the one of these libraries that has as many joints."""
        if skeleton is None and (
            joints not in _LAYOUTS or isinstance(lookup(self.backbone, "graph_cfg", "layout"), dict)
        ):
            raise InputError(
                f"its {joints} joints are no layout of these libraries. Name the skeleton (--skeleton)."
            )
        layout = Skeleton.resolve(_LAYOUTS[joints] if skeleton is None else skeleton)
        if layout.num_joints != joints:
            raise InputError(
                f"expected weights for the {layout.num_joints} joints of {layout}, received {joints}."
            )
        return layout


def _listed(value: Any, depth: int = 2) -> Any:
    return (
        [_listed(item, depth - 1) for item in value] if depth and isinstance(value, list | tuple) else value
    )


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


def _load(path: Path) -> Any:
    """What a checkpoint holds. Nothing that it names, other than tensors and containers, is imported."""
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
                return torch.load(file, map_location="cpu", weights_only=True)
        except Exception as error:  # torch.load raises nearly every type for a damaged file
            raise InputError(
                "it is cut short, is no PyTorch checkpoint, or cannot be loaded without running code. "
                "Download it again, or save the model's state_dict()."
            ) from error
