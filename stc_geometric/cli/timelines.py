"""Commands on long recordings."""

from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path

from stc_geometric.cli.arguments import Flag, Overwrite, PathArgument
from stc_geometric.cli.output import print_json, print_table
from stc_geometric.errors import InputError
from stc_geometric.files import guard_output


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
    overwrite: Overwrite = False,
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
    with ExitStack() as guards:
        for path in out:
            guards.enter_context(guard_output(path, overwrite))
        spans = inference.timeline(
            inference.Recognizer.load(run, device), file, window, stride, person, skeleton
        )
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
