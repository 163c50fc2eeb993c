"""Results as text or JSON, on stdout."""

import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

Metrics = Mapping[str, float]

NONE = "(none)"  # in place of a label
FRAME_METRICS = {
    "frame_accuracy": "frame accuracy",
    **{f"f1_{n}": f"F1 at {n}%" for n in (10, 25, 50)},
    "edit": "edit score",
}


def print_json(value: Any) -> None:
    """Prints one line of JSON."""
    print(json.dumps(value))


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Prints a table whose cells are plain text, never markup."""
    from rich import box
    from rich.console import Console
    from rich.table import Table

    table = Table(*header, box=box.SIMPLE_HEAD, show_edge=False)
    for row in rows:
        table.add_row(*map(str, row))
    Console(markup=False, emoji=False, highlight=False, width=200).print(table)


def print_metrics(metrics: Metrics, classes: int, as_json: bool = False) -> None:
    """Prints one run's metrics."""
    if as_json:
        print_json(metrics)
        return
    if "frame_accuracy" in metrics:
        count = metrics["num_recordings"]
        print(f"{count:,} recording{'s' * (count > 1)}, {metrics['num_frames']:,} frames")
        print("\n".join(f"{name}: {metrics[key]:.1%}" for key, name in FRAME_METRICS.items()))
        return
    print(f"top-1: {metrics['top1']:.1%} on {metrics['num_clips']:,} clips")
    if (fresh := metrics["num_clips_without_duplicates"]) < metrics["num_clips"]:
        print(
            f"top-1 without duplicates of training clips: {_percent(metrics.get('top1_without_duplicates'))} "
            f"on {fresh:,} clips"
        )
    if classes > 5:
        print(f"top-5: {metrics['top5']:.1%}")
    print(f"mean class accuracy: {metrics['mean_class_accuracy']:.1%}")


def print_runs(results: Mapping[str, Metrics], classes: int, as_json: bool = False) -> None:
    """Prints a row per run."""
    if as_json:
        print_json(results)
        return
    columns = {"top1": "top-1", "top1_without_duplicates": "without duplicates"}
    columns |= {"top5": "top-5"} if classes > 5 else {}
    columns |= {"mean_class_accuracy": "mean class"}
    items = "clips"
    if any("frame_accuracy" in metrics for metrics in results.values()):
        items, columns = "recordings", FRAME_METRICS
    print_table(
        ["run", items, *columns.values()],
        (
            [name, m[f"num_{items}"], *(_percent(m.get(key)) for key in columns)]
            for name, m in results.items()
        ),
    )


def _percent(value: float | None) -> str:
    return "-" if value is None else f"{value:.1%}"
