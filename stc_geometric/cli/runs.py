"""Commands that make, test or convert runs."""

import statistics
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Literal

from stc_geometric import training
from stc_geometric.cli.arguments import (
    DatasetName,
    Flag,
    Overwrite,
    OwnModel,
    PathArgument,
    PathArguments,
    ReadingOptions,
    Reject,
)
from stc_geometric.cli.output import NONE, print_json, print_metrics, print_runs, print_table
from stc_geometric.files import guard_output
from stc_geometric.reading import Reading
from stc_geometric.training.settings import Settings


def _classes(run: Path) -> int:
    from stc_geometric.reports import load_scores

    return len(load_scores(run / "scores.npz").classes)


def demo(out: Path = Path("runs/demo"), epochs: int = 8, resume: Flag = False, device: str = "auto") -> None:
    """Train on synthetic actions and label held-out clips. Nothing is downloaded.

    Args:
        out: The run folder to write. The generated clips go into its `data` folder.
        epochs: Passes over the training clips.
        resume: Continue an interrupted demo, or show a finished one again.
        device: auto, cpu, cuda or cuda:N.
    """
    from stc_geometric.inference.recognizer import Recognizer, operators_for

    settings = Settings(
        "demo", out / "data", out, epochs=epochs, width=16, frames=16, resume=resume, device=device
    )
    if metrics := training.train(settings):
        print("These clips are synthetic, so the scores say nothing about real people.")
        recognizer = Recognizer.load(out)
        print_metrics(metrics, len(recognizer.classes))
        clips = [min(folder.glob("*.json")) for folder in sorted((out / "data" / "test").iterdir())]
        with operators_for(len(clips)):
            rows = [(clip, recognizer.predict(clip)) for clip in clips]
        print_table(
            ["held-out clip", "true action", "predicted", "probability"],
            (
                [clip, clip.parent.name, found.label or NONE, f"{found.probability:.0%}"]
                for clip, found in rows
            ),
        )


def train(settings: Settings, json: Flag = False) -> None:
    """Train a model, test it and save the run.

    Args:
        json: Print the metrics as JSON.
    """
    if metrics := training.train(settings):
        print_metrics(metrics, _classes(settings.out), json)


def train_ensemble(settings: Settings, members: Literal[2, 4, 6] = 6, json: Flag = False) -> None:
    """Train the paper's ensemble inside --out, skipping finished members.

    Args:
        members: Joint and bone models for sigma 0; 0 and 1; or 0, 1 and 2.
        json: Print the metrics as JSON, by run.
    """
    if results := training.train_ensemble(settings, members):
        print_runs(results, _classes(settings.out / next(iter(results))), json)


def cross_validate(settings: Settings, json: Flag = False) -> None:
    """Train and test on every fold of SBU or a folder, skipping finished folds.

    Args:
        json: Print the metrics as JSON, by run.
    """
    if results := training.cross_validate(settings):
        print_runs(results, _classes(settings.out / next(iter(results))), json)
        if not json:
            key, name = (
                ("top1", "top-1") if "top1" in results["fold1"] else ("frame_accuracy", "frame accuracy")
            )
            scores = [metrics[key] for metrics in results.values()]
            print(
                f"mean {name}: {statistics.mean(scores):.1%}, standard deviation {statistics.stdev(scores):.1%}"
            )


def evaluate(
    run: PathArgument,
    data: Path | None = None,
    dataset: DatasetName | None = None,
    device: str = "auto",
    json: Flag = False,
    report: Path | None = None,
    overwrite: Overwrite = False,
    model: OwnModel = (),
    reading: ReadingOptions = Reading(),
) -> None:
    """Test a run's model on its own test clips or on others.

    Args:
        run: A run folder or model file.
        data: Where the dataset is now, or another folder of labelled clips. Training clips in a folder are left out.
        dataset: The kind of --data. Defaults to the run's, or else `folder`.
        device: auto, cpu, cuda or cuda:N.
        json: Print the metrics as JSON.
        report: An HTML file to write the scores and the worst mistakes to.
    """
    with guard_output(report, overwrite) if report else nullcontext():
        scores = training.evaluate(run, data, dataset, device, model, reading, report)
    print_metrics(scores.metrics(), len(scores.classes), json)


def ensemble(runs: PathArguments, out: Path | None = None, json: Flag = False) -> None:
    """Average the test logits of finished runs, joined by clip id.

    Args:
        runs: Run folders with the same classes and test clips.
        out: Save the ensemble here, as a run that predicts like any other.
        json: Print the metrics as JSON.
    """
    print_metrics(training.ensemble(runs, out), _classes(runs[0]), json)


def export(
    run: PathArgument, out: Path, model: OwnModel = (), reject: Reject = True, overwrite: Overwrite = False
) -> None:
    """Write an ONNX model that maps raw keypoints to probabilities.

    Args:
        run: A run folder or model file.
        out: The .onnx file to write.
    """
    from stc_geometric.inference import ModelFile, export_onnx

    with guard_output(out, overwrite):
        file = ModelFile.load(run, model)
        export_onnx(file if reject else replace(file, novelty=None), out)
    print(out)


def size(json: Flag = False) -> None:
    """Print parameters and multiply-adds beside Tables 3 and 4 of the STC-Net paper.

    Args:
        json: Print a JSON line per row.
    """
    from stc_geometric.models.size import METHOD, size_table

    rows = size_table()
    if json:
        for row in rows:
            print_json(row._asdict())
        return
    print_table(
        ["model", "parameters", "paper", "multiply-adds", "paper's FLOPs"],
        (
            [
                r.name,
                f"{r.parameters / 1e6:.2f} M",
                f"{r.paper_parameters / 1e6:.2f} M",
                f"{r.multiply_adds / 1e9:.2f} G",
                f"{r.paper_flops / 1e9:.2f} G",
            ]
            for r in rows
        ),
    )
    print(METHOD)
