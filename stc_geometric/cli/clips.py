"""Commands on pose files."""

import sys
from dataclasses import asdict
from pathlib import Path
from typing import Literal

import tyro

from stc_geometric.cli.arguments import Flag, PathArgument, PathArguments
from stc_geometric.cli.output import print_json, print_table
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


def timeline(
    run: PathArgument,
    file: PathArgument,
    out: tuple[Path, ...] = (),
    window: int | None = None,
    stride: int | None = None,
    person: int | None = None,
    skeleton: str | None = None,
    device: str = "auto",
    json: Flag = False,
) -> None:
    """Split a long recording into labelled spans.

    Args:
        run: A run folder or model file.
        file: The recording.
        out: Files to write: any of .json, .csv and a picture (.png, .svg, .pdf).
        window: Frames that the model sees at once. Defaults to the median length of the training clips.
        stride: Frames between windows. Defaults to a quarter of the window.
        person: Follow only this person, numbered as by `stc predict --per-person`.
        skeleton: The file's layout, where it is not the model's and the file does not say.
        device: auto, cpu, cuda or cuda:N.
        json: Print a JSON line per span.
    """
    from stc_geometric import inference, plots
    from stc_geometric.plots.figures import STILL_SUFFIXES

    for path in out:
        if path.suffix.lower() not in (".json", ".csv", *STILL_SUFFIXES) or path.resolve() == file.resolve():
            raise InputError(
                f"{path}: expected a .json, .csv or picture file other than the recording itself."
            )
    spans = inference.timeline(inference.Recognizer.load(run, device), file, window, stride, person, skeleton)
    for path in out:
        if path.suffix.lower() in STILL_SUFFIXES:
            plots.save(plots.plot_timeline(spans), path)
        else:
            inference.write_timeline(spans, path)
    if json:
        for span in spans:
            print_json(asdict(span))
        return
    print_table(
        ["start", "end", "label", "probability"],
        (
            [s.start, s.end, s.label or "(nobody)", f"{s.probability:.0%}" if s.probability else ""]
            for s in spans
        ),
    )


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


def plot(
    run: PathArgument, file: PathArgument, out: Path, block: Literal[3, 6, 9] = 3, skeleton: str | None = None
) -> None:
    """Draw a clip with the curves that the model follows.

    Args:
        run: A run folder or model file.
        file: The clip.
        out: A still (.png, .svg, .pdf, .jpg) or an animation (.gif).
        block: The block whose curves to draw.
        skeleton: The file's layout, where it is not the model's and the file does not say.
    """
    from stc_geometric import Recognizer, plots

    draw = plots.animate_curves if out.suffix.lower() == ".gif" else plots.plot_curves
    plots.save(draw(Recognizer.load(run), file, block, skeleton), out)
    print(out)


def plot_kernels(
    skeleton: tyro.conf.Positional[str],
    out: Path,
    joint: str | None = None,
    dilations: tuple[int, ...] = (1, 2, 3, 4),
    kernel_size: int = 3,
) -> None:
    """Draw the joints that each dilated kernel gathers from.

    Args:
        skeleton: A layout's name or a JSON file.
        out: The picture (.png, .svg, .pdf, .jpg).
        joint: The name of the receiving joint. Defaults to the left elbow.
        dilations: One panel each.
        kernel_size: The odd number of taps.
    """
    from stc_geometric import plots

    plots.save(plots.plot_kernels(skeleton, joint, dilations, kernel_size), out)
    print(out)
