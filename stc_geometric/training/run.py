"""The run folder."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from stc_geometric import plots
from stc_geometric.errors import InputError, MissingDataError, check_format_version
from stc_geometric.files import PathLike, read_json, remove_partial_files, write_json
from stc_geometric.inference.model_file import FILE_NAME
from stc_geometric.training.scores import Metrics, Scores

FORMAT_VERSION = 1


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

    @property
    def has_results(self) -> bool:
        """Whether the folder holds work that starting afresh would destroy."""
        return any(path.exists() for path in (self.model, self.checkpoint, self.metrics, self.scores))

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
            if self.has_results and not resume:
                raise InputError(
                    f"{self.folder}: it already holds a run, which is never overwritten. {remedy}"
                )
            if self.settings.exists():
                self.read_record()  # somebody else's settings.json is not ours to replace
            remove_partial_files(self.folder)
            yield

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
        return record

    def read_split(self) -> dict[str, dict[str, str]]:
        """The content hash of each clip, by split and clip id. It is empty for a model that was trained elsewhere."""
        split = read_json(self.split) if self.split.is_file() else {}
        if not isinstance(split, dict) or not all(isinstance(clips, dict) for clips in split.values()):
            raise InputError(f"{self.split}: not a record of a run's clips. Copy it again.")
        return split

    def finish(self, scores: Scores, history: Sequence[dict[str, float]] = ()) -> Metrics:
        """Writes the scores, the plots and lastly the metrics."""
        scores.save(self.scores)
        plots.save(
            plots.confusion_matrix(scores.confusion(), scores.classes.tolist()), self.folder / "confusion.png"
        )
        if history:
            write_json(self.history, history)
            plots.save(plots.learning_curves(history), self.folder / "learning_curves.png")
        metrics = scores.metrics()
        write_json(self.metrics, metrics)
        return metrics
