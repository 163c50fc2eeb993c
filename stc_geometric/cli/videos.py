"""Commands on videos."""

import importlib
import shutil
import sys
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from stc_geometric.cli.arguments import Overwrite, PathArguments
from stc_geometric.errors import InputError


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
