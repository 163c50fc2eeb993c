import json
import tarfile
from pathlib import Path
from typing import NamedTuple

import pytest
import torch
from hypothesis import settings

from stc_geometric.cli import main
from stc_geometric.datasets import write_synthetic_actions
from stc_geometric.training import Settings, train

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")

SHARED_DATA = Path(__file__).parents[2] / "shared" / "data"


@pytest.fixture(scope="session", autouse=True)
def _state_folder(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))
        yield


@pytest.fixture(autouse=True)
def _seed():
    torch.manual_seed(0)


@pytest.fixture(scope="session")
def shared_data():
    if not SHARED_DATA.is_dir():
        pytest.skip("needs the real sample files in ../shared/data, which are not part of the project")
    return SHARED_DATA


@pytest.fixture(scope="session")
def unpacked(shared_data, tmp_path_factory):
    """unpacked("sbu") is a folder with the contents of that real dataset's archive."""
    folders = {}

    def unpack(name):
        if name not in folders:
            folders[name] = tmp_path_factory.mktemp(name)
            with tarfile.open(shared_data / f"{name}.tar.xz") as archive:
                archive.extractall(folders[name], filter="data")
        return folders[name]

    return unpack


@pytest.fixture(scope="session")
def actions(tmp_path_factory):
    """A folder of synthetic 3D actions with train/ and test/. Tests must not change it."""
    return write_synthetic_actions(tmp_path_factory.mktemp("actions"), clips_per_class=(8, 3))


@pytest.fixture(scope="session")
def run(actions, tmp_path_factory):
    """A small finished run on ``actions``. Tests must not change it."""
    folder = tmp_path_factory.mktemp("run")
    train(Settings("folder", actions, folder, epochs=4, width=8, frames=12, learning_rate=0.01))
    return folder


@pytest.fixture
def stc(capsys):
    """Runs the program in this process. Returns its status, stdout and stderr."""

    def call(*arguments):
        capsys.readouterr()
        try:
            status = main([str(argument) for argument in arguments])
        except SystemExit as stop:
            status = stop.code
        return Result(status, *capsys.readouterr())

    return call


class Result(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)

    @property
    def json_lines(self):
        return [json.loads(line) for line in self.out.splitlines()]
