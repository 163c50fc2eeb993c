"""A user's own ``Module`` behind the interface of our networks, and finding any model's family."""

import os
import pkgutil
import sys
from collections.abc import Callable, Iterator
from functools import partial, update_wrapper
from typing import Any, Self

from torch import Tensor
from torch.nn import Linear, Module
from torch_geometric.nn import Linear as GraphLinear

from stc_geometric.errors import InputError
from stc_geometric.models import FAMILIES
from stc_geometric.models.base import SkeletonClassifier
from stc_geometric.models.family import Family
from stc_geometric.models.frames import FrameNetwork
from stc_geometric.nn.modules import inference_copy
from stc_geometric.skeleton import Skeleton

ModelChoice = str | Callable[..., Module]


class OwnNetwork(Module):
    """Holds ``module``, any network from ``[N, M, T, V, C]`` to logits, with what rebuilds it."""

    def __init__(self, name: str, make: Callable[..., Module], skeleton: Skeleton, **config: Any) -> None:
        super().__init__()
        self.name, self.skeleton, self.config = name, skeleton, config
        others = {key: value for key, value in config.items() if key not in ("num_classes", "in_channels")}
        try:
            self.module = make(skeleton, config["num_classes"], config["in_channels"], **others)
        except TypeError as error:
            if error.__traceback__ and error.__traceback__.tb_next:  # a fault inside the user's code
                raise
            expected = ", ".join(["skeleton", "num_classes", "in_channels", *others])
            raise InputError(f"{name} must take ({expected}): {error}.") from None
        if not isinstance(self.module, Module):
            raise InputError(f"{name} must give a torch.nn.Module, not {type(self.module).__name__}.")

    def forward(self, x: Tensor, present: Tensor | None = None) -> Tensor:
        """Returns the logits, ``[N, num_classes]``."""
        logits = self.module(x)
        expected = (x.size(0), self.config["num_classes"])
        if not isinstance(logits, Tensor) or logits.shape != expected:
            found = list(logits.shape) if isinstance(logits, Tensor) else type(logits).__name__
            raise InputError(f"{self.name} must return logits as {list(expected)}, but returned {found}.")
        return logits

    def classify(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """Features and logits. The features are what the last linear layer received, or else the logits."""
        inputs: list[Tensor] = []
        layers = [layer for layer in self.modules() if isinstance(layer, Linear | GraphLinear)]
        hooks = [layer.register_forward_pre_hook(lambda _, args: inputs.extend(args[:1])) for layer in layers]
        try:
            logits = self(x)
        finally:
            for hook in hooks:
                hook.remove()
        pooled = inputs and inputs[-1].dim() == 2 and inputs[-1].size(0) == x.size(0)
        return inputs[-1] if pooled else logits, logits

    def forward_features(self, x: Tensor, present: Tensor | None = None) -> Tensor:
        """The module's own ``forward_features``, if it has one, or the features of :meth:`classify`."""
        own = getattr(self.module, "forward_features", None)
        return own(x) if own else self.classify(x)[0]

    def joint_tensors(self) -> Iterator[Tensor]:
        """As for :class:`SkeletonClassifier`."""
        if isinstance(self.module, SkeletonClassifier):
            yield from self.module.joint_tensors()

    def for_inference(self) -> Self:
        """A frozen copy in evaluation mode."""
        return inference_copy(self)


def family_of(model: ModelChoice) -> Family:
    """The family of one of our networks, given its name or class; or of a user's, given it or ``module:Class``."""
    for family in FAMILIES.values():
        if model is family.network or (isinstance(model, str) and model.lower() == family.name):
            return family
    make = _imported(model) if isinstance(model, str) else model
    if isinstance(make, Module) or not callable(make):
        raise InputError(
            f"expected the model's class, which is called to build it, received {type(make).__name__}."
        )
    named = make.func if isinstance(make, partial) else make
    name = f"{named.__module__}:{getattr(named, '__qualname__', type(named).__name__)}"
    return Family(name, update_wrapper(partial(OwnNetwork, name, make), make, (), ()))  # with its signature


def name_of(network: Module) -> str:
    """The name of a built network's family."""
    if isinstance(network, FrameNetwork):
        return name_of(network.network)
    if isinstance(network, OwnNetwork):
        return network.name
    for family in FAMILIES.values():
        if type(network) is family.network:
            return family.name
    raise InputError(
        f"{type(network).__name__} is not one of our networks. Build it with family_of({type(network).__name__}).build."
    )


def _imported(name: str) -> Any:
    if ":" not in name:
        raise InputError(
            f"unknown model {name!r}. Use one of: {', '.join(FAMILIES)}; or package.module:Class."
        )
    sys.path.append(here := os.getcwd())  # noqa: PTH109 (a console script does not look there)
    try:
        return pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(f"the model {name} cannot be imported ({error}).") from None
    finally:
        sys.path.remove(here)
