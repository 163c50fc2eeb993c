"""Settings as plain values: in a user's TOML file, and in a run's ``settings.json``."""

import difflib
import tomllib
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

from stc_geometric import transforms as T
from stc_geometric.errors import InputError, MissingDataError
from stc_geometric.files import PathLike
from stc_geometric.models.own import family_of
from stc_geometric.reading import Reading
from stc_geometric.recipes import Recipe
from stc_geometric.skeleton import Skeleton
from stc_geometric.training.run import Run
from stc_geometric.training.settings import TRANSFORM_FIELDS, Settings

_PATHS = ("data", "out", "init", "skeleton")


def read_config(path: PathLike, **overrides: Any) -> dict[str, Any]:
    """Reads arguments for :class:`Settings`.

    Args:
        path: A TOML file whose keys are the options of ``stc train``, and whose paths start from its folder. Or a
            run folder or its ``settings.json``, which gives that run's choices without its ``out``.
        overrides: Values that replace the file's. A model of your own must be among them: no file causes an import.
    """
    path = Path(path).expanduser()
    values = _run_choices(path) if path.is_dir() or path.suffix.lower() == ".json" else _toml(path)
    try:
        arguments = _arguments({key: value for key, value in values.items() if key not in overrides})
        required: dict[str, Any] = {"dataset": "folder", "data": path, "out": path}
        checked = Settings(**required | arguments)
        return {key: getattr(checked, key) for key in arguments} | overrides
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise InputError(f"{path}: a recipe or transform in it is unknown or incomplete ({error}).") from None


def _run_choices(path: Path) -> dict[str, Any]:
    run = Run(path if path.is_dir() else path.parent)
    run.settings = run.settings if path.is_dir() else path
    record = run.read_record()
    if "recipe" not in record:
        raise InputError(f"{path}: it was imported or joined, so it has no training settings.")
    return {key: value for key, value in record["settings"].items() if key not in ("out", "resume")}


def _toml(path: Path) -> dict[str, Any]:
    try:
        values = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except FileNotFoundError:
        raise MissingDataError(f"{path}: no such file.") from None
    except ValueError as error:
        raise InputError(f"{path}: not valid UTF-8 TOML ({error}).") from None
    if isinstance(
        values.get("recipe"), dict
    ):  # [recipe] overrides fields of the recipe that its `name` gives
        table = values.pop("recipe")
        values |= {"recipe": table.pop("name", "fast"), **table}
    values = {key.lower().replace("-", "_"): value for key, value in values.items()}
    return values | {key: str(path.parent / Path(values[key]).expanduser()) for key in _path_keys(values)}


def _path_keys(values: dict[str, Any]) -> list[str]:
    keys = [key for key in _PATHS if isinstance(values.get(key), str | Path)]
    return [key for key in keys if key != "skeleton" or str(values[key]).lower().endswith(".json")]


def _arguments(values: dict[str, Any]) -> dict[str, Any]:
    known, read = ([field.name for field in fields(kind)] for kind in (Settings, Reading))
    for key in values.keys() - {*known, *read}:
        close = difflib.get_close_matches(key, known + read, 1)
        remedy = f"Did you mean {close[0]!r}?" if close else "`stc train --help` lists them."
        raise InputError(f"{key!r} is not a setting. {remedy}")
    if ":" in str(values.get("model")):
        raise InputError(
            f"its model is {values['model']!r:.200}, and a file never imports code. Give --model yourself."
        )
    arguments = {key: value for key, value in values.items() if key in known}
    reading = values.get("reading", {}) | {key: value for key, value in values.items() if key in read}
    arguments["reading"] = Reading.from_dict(reading)
    if isinstance(values.get("recipe"), dict):
        arguments["recipe"] = Recipe(**values["recipe"])
    if isinstance(values.get("skeleton"), dict):
        arguments["skeleton"] = Skeleton.from_dict(values["skeleton"])
    for key in TRANSFORM_FIELDS:
        if values.get(key):
            arguments[key] = T.Pipeline.from_list(values[key]).steps
    return arguments


def plain_settings(settings: Settings) -> dict[str, Any]:
    """The settings as JSON values, with absolute paths."""
    values = {field.name: getattr(settings, field.name) for field in fields(settings)}
    values |= {key: str(Path(values[key]).expanduser().resolve()) for key in _path_keys(values)}
    values |= {key: values[key] and plain_steps(values[key]) for key in TRANSFORM_FIELDS}
    values |= {"reading": settings.reading.to_dict(), "model_arguments": dict(settings.model_arguments)}
    if settings.model is not None:
        values["model"] = family_of(settings.model).name
    if isinstance(settings.recipe, Recipe):
        values["recipe"] = asdict(settings.recipe)
    if isinstance(settings.skeleton, Skeleton):
        values["skeleton"] = settings.skeleton.to_dict()
    return values


def plain_steps(steps: Any) -> list[dict[str, Any]]:
    """Transforms as JSON values. One of the user's own is only described."""

    def plain(step: T.ClipTransform) -> dict[str, Any]:
        if not isinstance(step, T.ClipTransform):
            raise InputError(f"expected transforms derived from ClipTransform, received {step!r:.80}.")
        try:
            return T.Pipeline([step]).to_list()[0]
        except InputError:
            return {"name": type(step).__qualname__, "own": repr(step)}

    return [plain(step) for step in steps]
