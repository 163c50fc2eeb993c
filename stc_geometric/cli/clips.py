"""Commands on pose files."""

import sys
from typing import Any

from stc_geometric.cli.arguments import Flag, OwnModel, PathArgument, PathArguments, ReadingOptions, Reject
from stc_geometric.cli.output import NONE, print_json
from stc_geometric.errors import InputError
from stc_geometric.reading import Reading


def predict(
    run: PathArgument,
    files: PathArguments,
    skeleton: str | None = None,
    per_person: Flag = False,
    device: str = "auto",
    model: OwnModel = (),
    reading: ReadingOptions = Reading(),
    reject: Reject = True,
    json: Flag = False,
    probabilities: Flag = False,
) -> None:
    """Name the action in each clip of each file. A bad file is reported and does not stop the others.

    Args:
        run: A run folder or model file.
        files: Pose files, videos, or folders to search for them.
        skeleton: The files' layout, where it is not the model's and they do not say.
        per_person: Label each person separately.
        device: auto, cpu, cuda or cuda:N.
        json: Print a JSON line per result.
        probabilities: Also give the probability of every class.
    """
    from stc_geometric.inference import Recognizer, predict_files

    failures = 0
    for found in predict_files(
        Recognizer.load(run, device, model, reading, reject), files, skeleton, per_person
    ):
        path, person, result = found
        if isinstance(result, InputError):
            failures += 1
            print(f"error: {result}", file=sys.stderr)
        elif json:
            which = {
                key: value for key, value in (("clip", found.clip), ("person", person)) if value is not None
            }
            every = {"probabilities": result.top(len(result.classes))} if probabilities else {}
            print_json(
                {
                    "file": str(path),
                    **which,
                    "label": result.label,
                    "probability": result.probability,
                    **every,
                }
            )
        else:
            name = ", ".join(
                filter(None, (str(path), found.clip, None if person is None else f"person {person}"))
            )
            print(f"{name}: {result.label} ({result.probability:.1%})" if result.label else f"{name}: {NONE}")
            for label, share in result.top(len(result.classes) * probabilities).items():
                print(f"  {label}: {share:.1%}")
    if failures:
        raise SystemExit(1)


def inspect(
    file: PathArgument, skeleton: str | None = None, reading: ReadingOptions = Reading(), json: Flag = False
) -> None:
    """Show a pose file's format, layout and size, and how a table or array is mapped to clips.

    Args:
        file: A pose file, a folder with a file for each frame, or a video.
        skeleton: The layout to read it in: a name or a JSON file.
        json: Print JSON.
    """
    from stc_geometric import io

    facts = io.inspect(file, skeleton, reading)
    if json:
        print_json(facts)
    else:
        print("\n".join(f"{key}: {_shown(key, value)}" for key, value in facts.items()))


def _shown(key: str, value: Any) -> str:
    if key == "mapping":
        return Reading.from_dict(value).mapping_options()
    if isinstance(value, dict):
        value = [f"{label} ({count})" for label, count in value.items()]
    if isinstance(value, list):
        return ", ".join(value[:20]) + (f" and {len(value) - 20} more" if len(value) > 20 else "")
    return "unknown" if value is None else str(value)
