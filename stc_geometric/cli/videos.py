"""Commands on videos."""

import importlib
import shutil
import sys
import time
from collections.abc import Sequence
from contextlib import closing
from dataclasses import asdict
from pathlib import Path
from typing import Any

import tyro

from stc_geometric.cli.arguments import (
    Overwrite,
    OwnModel,
    PathArgument,
    PathArguments,
    ReadingOptions,
    Reject,
)
from stc_geometric.cli.output import print_json
from stc_geometric.errors import InputError
from stc_geometric.reading import Reading

# `stc watch` leaves most of the time to the estimator: so many seconds pass between runs of the model,
# and within those limits enough for it to take only this share.
SHORTEST_PAUSE, LONGEST_PAUSE, MODEL_SHARE = 0.15, 0.5, 0.15


def poses(videos: PathArguments, out: Path, estimator: str = "body", overwrite: Overwrite = False) -> None:
    """Write a pose file for each video. A bad video is reported and does not stop the others.

    Args:
        videos: Videos, images, or folders to search for them.
        out: The folder for the pose files. It takes the subfolders of the folders searched.
        estimator: What to find: body, hands, both, or package.module:Class for an estimator of your own.
    """
    from stc_geometric.files import guard_output
    from stc_geometric.io.video.estimator import choose
    from stc_geometric.io.video.extraction import extract_all
    from stc_geometric.io.video.folders import destinations
    from stc_geometric.progress import console

    kind = choose(estimator)
    targets, failures = destinations(videos, out), 0
    with closing(extract_all(list(targets), kind)) as results:
        for (video, target), result in zip(targets.items(), results, strict=True):
            try:
                if isinstance(result, InputError):
                    raise result
                with guard_output(target, overwrite):
                    result.save(target)
                if (labels := video.with_suffix(".spans.csv")).is_file():
                    copy = target.with_suffix(".spans.csv")
                    if not (copy.exists() and copy.samefile(labels)):
                        with guard_output(copy, overwrite):
                            shutil.copyfile(labels, copy)
            except InputError as error:
                failures += 1
                console.print(f"error: {error}")
    print(f"Wrote the poses of {len(targets) - failures:,} of {len(targets):,} files to {out}")
    if failures:
        raise SystemExit(1)


def watch(
    run: PathArgument,
    source: tyro.conf.Positional[str],
    window: int | None = None,
    device: str = "auto",
    reject: Reject = True,
    model: OwnModel = (),
    reading: ReadingOptions = Reading(),
) -> None:
    """Follow a camera or a video, and print a JSON line as each action starts and ends.

    Args:
        run: A run folder or model file.
        source: A camera's number, from 0, or a video, which is played at its own speed.
        window: Frames that a model of clips sees at once. Defaults to as long as the median training clip lasts.
        device: auto, cpu, cuda or cuda:N.
    """
    import torch

    from stc_geometric.inference import Recognizer, Stream
    from stc_geometric.io.video.estimator import choose
    from stc_geometric.io.video.feed import Feed
    from stc_geometric.progress import logger

    def show(events: Sequence[Any]) -> None:
        for event in events:
            print_json(asdict(event))
            sys.stdout.flush()

    recognizer = Recognizer.load(run, device, model, reading, reject)
    kind = choose(recognizer.reading.estimator, recognizer.skeleton)
    feed = Feed(int(source) if source.isdecimal() else Path(source), kind)
    stream = Stream(recognizer, window, fps=feed.fps)
    threads, seen, cost = torch.get_num_threads(), False, 0.0
    torch.set_num_threads(1)  # idle workers spin, on the cores that decode and estimate
    try:
        with closing(iter(feed)) as frames:
            for seconds, frame in frames:
                pause = min(max(cost / MODEL_SHARE, SHORTEST_PAUSE), LONGEST_PAUSE)
                stream.every, start = max(round(pause * stream.fps), 1), time.perf_counter()
                stream.push(frame, seconds=seconds)
                cost = max(0.98 * cost, time.perf_counter() - start)  # of the slowest recent step
                seen |= frame.num_people > 0
                show(stream.events())
    finally:
        torch.set_num_threads(threads)
        show(stream.finish())
        if feed.arrived:
            nobody = "" if seen else " Nobody was found in them."
            logger.info(f"Dropped {feed.dropped:,} of {feed.arrived:,} pictures.{nobody}")


def import_estimators(arguments: Sequence[str]) -> list[str]:
    """Imports any ``--estimator package.module:Class`` of a command line, and puts its name in its place.

    Only here is an estimator imported, so that a name in a file never runs code.
    """
    words = [part for a in arguments for part in (a.split("=", 1) if a.startswith("--estimator=") else [a])]
    return [
        _imported(word) if before == "--estimator" and ":" in word else word
        for before, word in zip(["", *words], words, strict=False)
    ]


def _imported(text: str) -> str:
    from stc_geometric.io.video import Estimator

    module, _, name = text.partition(":")
    if "" not in sys.path:
        sys.path.append("")
    try:
        kind = getattr(importlib.import_module(module), name)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(f"--estimator {text}: it cannot be imported ({error}).") from None
    if not (isinstance(kind, type) and issubclass(kind, Estimator) and "name" in vars(kind)):
        raise InputError(f"--estimator {text}: expected a subclass of Estimator with a name of its own.")
    return kind.name
