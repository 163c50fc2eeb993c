"""Kinds of argument that several commands take."""

import argparse
from collections.abc import Callable, Sequence
from dataclasses import MISSING, field, fields, make_dataclass
from inspect import Signature, signature
from pathlib import Path
from typing import Annotated, Any, Literal, get_type_hints

import tyro

from stc_geometric import training
from stc_geometric.datasets import DATASETS
from stc_geometric.reading import Reading
from stc_geometric.training.settings import TRANSFORM_FIELDS, Settings

Flag = tyro.conf.FlagCreatePairsOff[bool]
PathArgument = tyro.conf.Positional[Path]
PathArguments = tyro.conf.Positional[list[Path]]
ReadingOptions = Annotated[Reading, tyro.conf.arg(name="")]
DatasetName: Any = Literal[tuple(DATASETS)]
OwnModel = Annotated[
    tuple[str, ...],
    tyro.conf.UseAppendAction,
    tyro.conf.arg(
        metavar="CLASS", help="The package.module:Class of a run that was trained with your own model."
    ),
]
Reject = Annotated[bool, tyro.conf.arg(help="Give no label to what is like no class.")]
Overwrite = Annotated[Flag, tyro.conf.arg(help="Replace an output file that stc did not write.")]

_Switch = Annotated[bool | None, tyro.conf.DisallowNone]
_UNSPELLED = "that of --config"  # stands for a Recipe or a Skeleton, which no option can spell
_CONFIG_HELP = (
    "A TOML file of these options, or a run whose settings to repeat. Options given here override it."
)
# How fields of Settings are typed on a command line, where that differs from Python.
_SPELLED: dict[str, Any] = {
    "dataset": tyro.conf.Positional[DatasetName],  # type: ignore[misc]
    **dict.fromkeys(("model", "skeleton"), str | None),
    **dict.fromkeys(("mirror", "align", "balance"), _Switch),
    **dict.fromkeys(("resume", "compile", "tensorboard"), Flag),
    "recipe": str,
    "reading": ReadingOptions,
}


def configured(command: Callable[..., None], arguments: Sequence[str]) -> Callable[..., None]:
    """A command of :func:`with_settings`, with the defaults of the ``--config`` among its arguments."""
    parser = argparse.ArgumentParser(prog="stc", add_help=False, allow_abbrev=False)
    parser.add_argument("--config", nargs="?")
    parser.add_argument("--model", nargs="?")
    early = parser.parse_known_args(arguments)[0]
    if early.config is None or not hasattr(command, "plain"):
        return command
    overrides = {"model": early.model} if early.model else {}
    return with_settings(command.plain, **training.read_config(early.config, **overrides))


def with_settings(command: Callable[..., None], /, **defaults: Any) -> Callable[..., None]:
    """Gives a command that takes ``settings`` an option for each of their fields."""
    kinds = get_type_hints(Settings) | _SPELLED
    options: list[Any] = []
    for setting in fields(Settings):
        if setting.name not in ("model_arguments", *TRANSFORM_FIELDS):
            default = setting.default if setting.default_factory is MISSING else setting.default_factory()
            default = defaults.get(setting.name, default)
            if setting.name in ("recipe", "skeleton") and not isinstance(default, str | None):
                default = _UNSPELLED
            options.append((setting.name, kinds[setting.name], field(default=default)))
    options.append(("config", Annotated[Path | None, tyro.conf.arg(help=_CONFIG_HELP)], field(default=None)))
    parsed = make_dataclass("Options", options, kw_only=True, namespace={"__doc__": Settings.__doc__})

    def run(settings: Any, **others: Any) -> None:
        given = {
            name: value for name, value in vars(settings).items() if name != "config" and value != _UNSPELLED
        }
        command(Settings(**defaults | given), **others)

    annotations = command.__annotations__ | {"settings": Annotated[parsed, tyro.conf.arg(name="")]}
    parameters = [p.replace(annotation=annotations[p.name]) for p in signature(command).parameters.values()]
    run.__doc__, run.__annotations__ = command.__doc__, annotations
    vars(run).update(plain=command, __signature__=Signature(parameters))
    return run
