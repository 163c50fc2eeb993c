"""Kinds of argument that several commands take."""

import argparse
from collections.abc import Callable, Sequence
from dataclasses import MISSING, field, fields, make_dataclass
from functools import wraps
from inspect import signature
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
Overwrite = Annotated[Flag, tyro.conf.arg(help="Replace an output file that stc did not write.")]

_Switch = Annotated[bool | None, tyro.conf.DisallowNone]
_CONFIG_HELP = (
    "A TOML file of these options, or a run whose settings to repeat. Options given here override it."
)
# How fields of Settings are typed on a command line, where that differs from Python.
_SPELLED: dict[str, Any] = {
    "dataset": tyro.conf.Positional[DatasetName],
    **dict.fromkeys(("model", "skeleton"), str | None),
    **dict.fromkeys(("mirror", "align", "balance"), _Switch),
    **dict.fromkeys(("resume", "compile", "tensorboard"), Flag),
    "recipe": str,
    "reading": ReadingOptions,
}


def with_settings(command: Callable[..., None], arguments: Sequence[str]) -> Callable[..., None]:
    """Gives a command that takes ``settings`` an option for each of their fields, with ``--config``'s as defaults."""
    parameters = dict(signature(command).parameters)
    if "settings" not in parameters:
        return command
    parser = argparse.ArgumentParser(prog="stc", add_help=False, allow_abbrev=False)
    parser.add_argument("--config"), parser.add_argument("--model")
    early = parser.parse_known_args(arguments)[0]
    configured = {}
    if early.config is not None:
        configured = training.read_config(early.config, **({"model": early.model} if early.model else {}))
    kinds = get_type_hints(Settings) | _SPELLED
    options: list[Any] = []
    for setting in fields(Settings):
        if setting.name not in ("model_arguments", *TRANSFORM_FIELDS):
            default = setting.default if setting.default_factory is MISSING else setting.default_factory()
            default = configured.get(setting.name, default)
            kind = kinds[setting.name]
            if setting.name in ("recipe", "skeleton") and not isinstance(default, str | None):
                default = f"(that of {early.config})"  # an object, which no option can spell
            options.append((setting.name, kind, field(default=default)))
    options.append(("config", Annotated[Path | None, tyro.conf.arg(help=_CONFIG_HELP)], field(default=None)))
    parsed = make_dataclass("Options", options, kw_only=True, namespace={"__doc__": Settings.__doc__})

    @wraps(command)
    def run(settings: Any, **others: Any) -> None:
        given = {
            k: v for k, v in vars(settings).items() if k != "config" and v != f"(that of {early.config})"
        }
        command(Settings(**configured | given), **others)

    flat = Annotated[parsed, tyro.conf.arg(name="")]  # type: ignore[valid-type]
    run.__annotations__ = command.__annotations__ | {"settings": flat}
    del run.__wrapped__
    parameters["settings"] = parameters["settings"].replace(annotation=flat)
    run.__signature__ = signature(command).replace(parameters=list(parameters.values()))  # type: ignore[attr-defined]
    return run
