"""Commands on long recordings."""

from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path

from stc_geometric.cli.arguments import Flag, Overwrite, OwnModel, PathArgument, ReadingOptions, Reject
from stc_geometric.cli.output import NONE, print_json, print_table
from stc_geometric.errors import InputError
from stc_geometric.files import guard_output
from stc_geometric.reading import Reading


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
    totals: Flag = False,
    reject: Reject = True,
    overwrite: Overwrite = False,
    model: OwnModel = (),
    reading: ReadingOptions = Reading(),
) -> None:
    """Split a long recording into labelled spans.

    Args:
        run: A run folder or model file.
        file: The recording.
        out: Files to write: any of .json, .csv, a picture (.png, .svg, .pdf) and, of a video, a labelled one (.mp4).
        window: Frames that a model of clips sees at once. Defaults to the median length of the training clips.
        stride: Frames between windows. Defaults to a quarter of the window.
        person: Follow only this person, numbered as by `stc predict --per-person`.
        skeleton: The file's layout, where it is not the model's and the file does not say.
        device: auto, cpu, cuda or cuda:N.
        json: Print a JSON line per span.
        totals: Print only the count and the total time of each class.
    """
    from stc_geometric import inference, io, plots
    from stc_geometric.io.video.drawing import OUTPUT_SUFFIXES, check_labelled, write_labelled
    from stc_geometric.plots.figures import STILL_SUFFIXES

    with ExitStack() as guards:
        for path in out:
            if path.suffix.lower() in OUTPUT_SUFFIXES:
                check_labelled(file, path)
            elif (
                path.suffix.lower() not in (".json", ".csv", *STILL_SUFFIXES)
                or path.resolve() == file.resolve()
            ):
                raise InputError(
                    f"{path}: expected a .json, .csv, picture or video file other than the recording itself."
                )
            guards.enter_context(guard_output(path, overwrite))
        recognizer = inference.Recognizer.load(run, device, model, reading, reject)
        spans = inference.timeline(recognizer, file, window, stride, person, skeleton)
        for path in out:
            if path.suffix.lower() in OUTPUT_SUFFIXES:
                write_labelled(
                    file, io.read(file, skeleton or recognizer.skeleton, recognizer.reading), spans, path
                )
            elif path.suffix.lower() in STILL_SUFFIXES:
                plots.save(plots.plot_timeline(spans), path)
            else:
                inference.write_timeline(spans, path)
    sums = inference.totals(spans)
    if json:
        for row in (
            [{"label": k, **asdict(v)} for k, v in sums.items()] if totals else [s.to_dict() for s in spans]
        ):
            print_json(row)
        return
    if not totals:
        print_table(
            ["start", "end", "seconds", "label", "probability", "repetitions"],
            (
                [
                    s.start,
                    s.end,
                    f"{s.start_seconds:.1f} to {s.end_seconds:.1f}" if s.end_seconds else "",
                    s.label or NONE,
                    f"{s.probability:.0%}" if s.probability else "",
                    s.repetitions or "",
                ]
                for s in spans
            ),
        )
        print()
    print_table(
        ["label", "spans", "repetitions", "frames", "seconds"],
        (
            [k, t.spans, t.repetitions, t.frames, f"{t.seconds:.1f}" if t.seconds else ""]
            for k, t in sums.items()
        ),
    )
