"""The run folder."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from stc_geometric.datasets import Footprint
from stc_geometric.errors import InputError, MissingDataError, check_format_version
from stc_geometric.files import PathLike, read_json, remove_partial_files, write_json
from stc_geometric.inference.model_file import FILE_NAME, ModelFile, OwnModels
from stc_geometric.progress import logger
from stc_geometric.reports import (
    PICTURES,
    REPORT,
    FrameScores,
    Metrics,
    Scores,
    load_scores,
    write_pictures,
    write_report,
)

FORMAT_VERSION = 2


class Run:
    """Names the files of a run. ``metrics.json`` is written last, and marks a finished one."""

    def __init__(self, folder: PathLike) -> None:
        self.folder = Path(folder)
        self.model = self.folder / FILE_NAME
        self.checkpoint = self.folder / "checkpoint.safetensors"
        self.metrics = self.folder / "metrics.json"
        self.scores = self.folder / "scores.npz"
        self.history = self.folder / "history.json"
        self.split = self.folder / "split.json"
        self.settings = self.folder / "settings.json"
        self.tensorboard = self.folder / "tensorboard"

    @staticmethod
    def holding(model: PathLike) -> Run | None:
        """The run that a folder is, or that a model file is part of."""
        path = Path(model)
        run = Run(path if path.is_dir() else path.parent)
        return run if run.settings.exists() and (path.is_dir() or path == run.model) else None

    @property
    def has_results(self) -> bool:
        """Whether the folder holds work that starting afresh would destroy."""
        return any(path.exists() for path in (self.model, self.checkpoint, self.metrics, self.scores))

    def is_finished(self) -> bool:
        """Whether the run has been tested, and its model and scores are still whole."""
        if not self.metrics.exists():
            return False
        try:
            ModelFile.load_unbuilt(self.model), load_scores(self.scores), read_json(self.metrics)
        except InputError, FileNotFoundError:
            how = "from its checkpoint" if self.checkpoint.exists() else "by training again"
            logger.warning(
                f"{self.folder}: its model or its scores are lost or damaged. Rebuilding them {how}."
            )
            return False
        return True

    @contextmanager
    def claim(self, resume: bool = False, remedy: str = "Choose another --out.") -> Iterator[None]:
        """Keeps other jobs out of the folder. Refuses one that holds results, unless they are to be resumed."""
        if self.folder.exists() and not self.folder.is_dir():
            raise InputError(f"{self.folder}: it is a file, but a run is a folder. Choose another --out.")
        self.folder.mkdir(parents=True, exist_ok=True)
        try:
            lock = FileLock(self.folder / ".lock", blocking=False).acquire()
        except Timeout:
            raise InputError(f"{self.folder}: another job is writing to it. Choose another --out.") from None
        with lock:
            if self.settings.exists():
                self.read_record()  # somebody else's settings.json is not ours to replace
            elif foreign := [path for path in self._files() if path.exists()]:
                raise InputError(
                    f"{foreign[0]}: a run would replace this file, which is no part of one. Choose another --out."
                )
            if self.has_results and not resume:
                raise InputError(
                    f"{self.folder}: it already holds a run, which is never overwritten. {remedy}"
                )
            remove_partial_files(self.folder)
            yield

    def _files(self) -> list[Path]:
        written = [self.model, self.checkpoint, self.metrics, self.scores, self.history, self.split]
        return written + [self.folder / name for name in (*PICTURES, REPORT)]

    def write_record(self, record: dict[str, Any]) -> None:
        """Writes ``settings.json``."""
        write_json(self.settings, {**record, "format_version": FORMAT_VERSION})

    def read_record(self) -> dict[str, Any]:
        """Reads ``settings.json``."""
        if not self.settings.is_file():
            raise MissingDataError(f"{self.folder}: not a run folder, as it has no settings.json.")
        record = read_json(self.settings)
        version = record.get("format_version") if isinstance(record, dict) else None
        check_format_version(self.settings, version, FORMAT_VERSION)
        return _migrated(record) if version == 1 and "recipe" in record else record

    def read_split(self) -> dict[str, dict[str, str]]:
        """The content hash of each clip, by split and clip id. It is empty for a model that was trained elsewhere."""
        split = read_json(self.split) if self.split.is_file() else {}
        if not isinstance(split, dict) or not all(isinstance(clips, dict) for clips in split.values()):
            raise InputError(f"{self.split}: not a record of a run's clips. Copy it again.")
        return split

    def finish(
        self, scores: Scores | FrameScores, history: Sequence[dict[str, float]] = (), **shown: Any
    ) -> Metrics:
        """Writes the scores, the pictures, the report and lastly the metrics. ``shown`` is for the report."""
        scores.save(self.scores)
        if history:
            write_json(self.history, history)
        write_pictures(self.folder, scores, history)
        write_report(self.folder / REPORT, self.folder.resolve().name, scores, history=history, **shown)
        metrics = scores.metrics()
        write_json(self.metrics, metrics)
        return metrics


def _migrated(record: dict[str, Any]) -> dict[str, Any]:
    """Version 1 recorded defaults as if they had been chosen, even where ``init`` overruled them."""
    settings = record["settings"]
    unset = {name: None for name, default in (("sigma", 0), ("knn", "dense")) if settings[name] == default}
    chosen = settings | unset | {"model": "stgcn" if "partition" in record["network"] else "stcnet"}
    if settings["init"] and settings["stream"] == "joint":
        del chosen["stream"]
    return record | {"settings": chosen, "stream": settings["stream"]}


def load_model(path: PathLike, model: OwnModels = None, unbuilt: bool = False) -> ModelFile:
    """Loads a model file. One of version 1 learns from its run folder what it was trained on."""
    file = ModelFile.load_unbuilt(path) if unbuilt else ModelFile.load(path, model)
    if file.trained or (run := Run.holding(path)) is None:
        return file
    trained = Footprint.of_hashes(run.read_split().get("train", {}).values())
    init = run.read_record().get("settings", {}).get("init")
    if (
        init
        and Path(init).exists()
        and Path(init).resolve() not in (run.folder.resolve(), run.model.resolve())
    ):
        trained |= load_model(init, unbuilt=True).trained
    return replace(file, trained=trained)
