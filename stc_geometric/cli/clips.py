"""Commands on pose files."""

import sys

from stc_geometric.cli.arguments import Flag, PathArgument, PathArguments
from stc_geometric.cli.output import print_json
from stc_geometric.errors import InputError


def predict(
    run: PathArgument,
    files: PathArguments,
    skeleton: str | None = None,
    per_person: Flag = False,
    device: str = "auto",
    json: Flag = False,
) -> None:
    """Name the action in each clip. A bad file is reported and does not stop the others.

    Args:
        run: A run folder or model file.
        files: Pose files, or folders to search for them.
        skeleton: The files' layout, where it is not the model's and they do not say.
        per_person: Label each person separately.
        device: auto, cpu, cuda or cuda:N.
        json: Print a JSON line per result.
    """
    from stc_geometric.inference import Recognizer, predict_files

    failures = 0
    for path, person, result in predict_files(Recognizer.load(run, device), files, skeleton, per_person):
        if isinstance(result, InputError):
            failures += 1
            print(f"error: {result}", file=sys.stderr)
        elif json:
            who = {} if person is None else {"person": person}
            print_json({"file": str(path), **who, "label": result.label, "probability": result.probability})
        else:
            print(
                f"{path}{'' if person is None else f', person {person}'}: {result.label} ({result.probability:.1%})"
            )
    if failures:
        raise SystemExit(1)


def inspect(file: PathArgument, skeleton: str | None = None, json: Flag = False) -> None:
    """Show a pose file's format, layout and size.

    Args:
        file: A pose file, or a folder of OpenPose or YOLO frames.
        skeleton: The layout to read it in: a name or a JSON file.
        json: Print JSON.
    """
    from stc_geometric import io

    facts = io.inspect(file, skeleton)
    if json:
        print_json(facts)
    else:
        print("\n".join(f"{key}: {'unknown' if value is None else value}" for key, value in facts.items()))
