"""All that the library knows about one kind of network."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from stc_geometric.errors import InputError
from stc_geometric.recipes import Recipe
from stc_geometric.skeleton import Skeleton

Arguments = dict[str, Any]

LIMITS = {"joints": 1000, "in_channels": 64, "num_classes": 100_000}


class Task(NamedTuple):
    """What a family may ask about the training set.

    Args:
        dataset: Its name, as for ``stc train``.
        people: The person slots of a clip.
        longest: The frames of its longest clip.
        radii: Measures each joint's mean distance from the centre of gravity.
    """

    dataset: str
    people: int
    longest: int
    radii: Callable[[], list[float]]


@dataclass(frozen=True)
class Family:
    """A network with its variants, recipes, limits and importer.

    Args:
        name: What ``--model`` and model files call it.
        network: Builds it from a skeleton and keyword arguments.
        variants: Named sets of arguments.
        recipes: The published ways to train it, by name. Every family also has ``fast``.
        limits: The largest value of each argument. A model file is checked against them before anything is built.
        portable: Arguments that replace a model file's own, giving the same function without any extra.
        measure: The arguments that follow from the training set, given the others.
    """

    name: str
    network: Callable[..., Any]
    variants: Mapping[str, Arguments] = field(default_factory=dict)
    recipes: Mapping[str, Callable[[Task], Recipe]] = field(default_factory=dict)
    limits: Mapping[str, int] = field(default_factory=dict)
    portable: Arguments = field(default_factory=dict)
    measure: Callable[[Arguments, Task], Arguments] = lambda arguments, task: {}

    @property
    def importer(self) -> Any:
        """What reads other libraries' weights of the network, if it declares an ``Importer``."""
        return getattr(self.network, "importer", None)

    def variant(self, name: str) -> Arguments:
        """The arguments of a variant, whose name may be in any letter case."""
        for known, arguments in self.variants.items():
            if known.lower() == name.lower():
                return arguments
        remedy = f"Use one of: {', '.join(self.variants)}." if self.variants else "Leave out --variant."
        raise InputError(f"{self.name} has no variant {name!r}. {remedy}")

    def takes(self, argument: str) -> bool:
        """Whether the network has an argument of that name."""
        return argument in inspect.signature(self.network).parameters

    def build(self, skeleton: Skeleton, arguments: Arguments) -> Any:
        """Builds a network of a size that a model file may hold."""
        sizes = {**arguments, "joints": skeleton.num_joints}
        for key, limit in {**LIMITS, **self.limits}.items():
            if (value := sizes.get(key) or 0) > limit:
                raise InputError(f"{key} is {value:,}, above the limit of {limit:,}.")
        return self.network(skeleton, **arguments)
