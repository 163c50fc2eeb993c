"""Finished runs, and the clips that they were made from."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from stc_geometric import SkeletonData
from stc_geometric.datasets import Splits, load_splits
from stc_geometric.files import read_json
from stc_geometric.reading import Reading

_OPTIONS = ("skeleton", "fold", "folds", "test_fraction", "group", "split_seed")


def find_runs(folders: Iterable[str]) -> list[Path]:
    """Each folder is a run, or holds runs as `stc cross-validate` writes them."""
    return [path.parent for folder in folders for path in sorted(Path(folder).glob("**/split.json"))]


def splits_of(run: Path) -> Splits:
    """The clips that a run's settings name."""
    settings = read_json(run / "settings.json")["settings"]
    given = {key: value for key, value in (settings.get("reading") or {}).items() if value is not None}
    options = {name: settings[name] for name in _OPTIONS}
    return load_splits(settings["dataset"], settings["data"], reading=Reading.from_dict(given), **options)


def held_out_clips(run: Path) -> Iterator[SkeletonData]:
    """The clips that a run was tested on."""
    clips, tested = splits_of(run).test.with_split(None), read_json(run / "split.json")["test"]
    return (clips[row] for row, name in enumerate(clips.sample_ids) if name in tested)
