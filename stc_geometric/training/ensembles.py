"""Joining finished runs."""

from collections.abc import Sequence
from pathlib import Path

from stc_geometric.errors import InputError, MissingDataError
from stc_geometric.files import PathLike, write_json
from stc_geometric.reports import Metrics, Scores
from stc_geometric.training.run import Run, load_model


def ensemble(runs: Sequence[PathLike], out: PathLike | None = None, resume: bool = False) -> Metrics:
    """Averages the runs' test logits with equal weights, joined by clip id.

    Args:
        runs: Finished runs with the same classes and test clips. A saved ensemble counts as its members.
        out: A folder in which to save the ensemble as a run of its own.
        resume: Whether ``out`` may already hold this ensemble.
    """
    members = [Run(run) for run in runs]
    folders = [str(member.folder.resolve()) for member in members]
    if not members or len(set(folders)) < len(folders):
        raise InputError("an ensemble needs one or more runs, each named once.")
    records = [member.read_record() for member in members]
    for member, record in zip(members, records, strict=True):
        if record.get("framing"):
            raise InputError(f"{member.folder}: it labels frames, and only models of clips form an ensemble.")
        if not member.metrics.exists():
            raise MissingDataError(
                f"{member.folder}: it has no test scores. Finish it with `stc train --resume`."
            )
    sizes = [record.get("size", 1) for record in records]
    counted = [member for member, size in zip(members, sizes, strict=True) for _ in range(size)]
    scores = Scores.mean([Scores.load(member.scores) for member in counted], [str(m.folder) for m in counted])
    if out is None:
        return scores.metrics()

    first, *others = (load_model(member.folder, unbuilt=True) for member in members)
    joined, run = first.joined(others), Run(out)
    record = {"settings": records[0]["settings"], "members": folders, "size": sum(sizes)}
    # An interrupted save of this same ensemble may be completed.
    same = run.settings.exists() and [Path(f).name for f in run.read_record().get("members", [])] == [
        Path(f).name for f in folders
    ]
    with run.claim(resume=same and (resume or not run.metrics.exists())):
        run.write_record(record)
        splits = [member.read_split() for member in members]
        trained = {name: digest for split in splits for name, digest in split.get("train", {}).items()}
        write_json(run.split, splits[0] | {"train": trained})
        joined.save(run.model)
        return run.finish(scores)
