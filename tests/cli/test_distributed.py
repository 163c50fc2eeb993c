"""torchrun with two CPU processes on loopback."""

import json
import os
import signal
import socket
import subprocess
import sys
import time

import numpy as np
import pytest

from tests.io.writers import person


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """A third of the clips have two people, so the processes' shares differ."""
    folder = tmp_path_factory.mktemp("people")
    for index in range(18):
        people = [person(10, 15, seed=index + 50 * slot, at=slot) for slot in range(1 + (index % 3 == 0))]
        (folder / f"class{index % 2}").mkdir(exist_ok=True)
        np.save(folder / f"class{index % 2}" / f"{index}.npy", np.stack(people))
    return folder


def torchrun(data, out, nodes):
    """Starts two processes in all, as one node or as two."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    launcher = f"--nnodes {nodes} --nproc-per-node {2 // nodes} --master-addr 127.0.0.1 --master-port {port}"
    options = "--skeleton sbu15 --width 4 --frames 8 --epochs 6 --batch-size 51 --device cpu --resume --json"
    program = ["-m", "stc_geometric", "train", "folder", "--data", data, "--out", out, *options.split()]
    return [
        subprocess.Popen(
            [
                sys.executable,
                "-m",
                "torch.distributed.run",
                *launcher.split(),
                "--node-rank",
                str(node),
                *program,
            ],
            env=os.environ | {"OMP_NUM_THREADS": "1", "GLOO_SOCKET_IFNAME": socket.if_indextoname(1)},
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )
        for node in range(nodes)
    ]


def finish(processes):
    outputs = [process.communicate(timeout=600) for process in processes]
    assert [process.returncode for process in processes] == [0] * len(processes), outputs
    return "".join(out for out, _ in outputs), "".join(err for _, err in outputs)


def test_two_nodes_equal_one_node_that_was_stopped_and_resumed(stc, data, tmp_path):
    out, err = finish(torchrun(data, tmp_path / "nodes", nodes=2))
    metrics = json.loads(out)  # printed once
    assert err.count("Epoch 1/6") == 1
    assert metrics["num_clips"] == len(json.loads((tmp_path / "nodes" / "split.json").read_text())["test"])
    assert stc("evaluate", tmp_path / "nodes", "--json").json == metrics

    (launcher,) = torchrun(data, tmp_path / "run", nodes=1)
    while launcher.poll() is None and not (tmp_path / "run" / "history.json").exists():
        time.sleep(0.01)
    launcher.send_signal(signal.SIGTERM)
    assert "Add --resume" in launcher.communicate(timeout=600)[1]
    assert "Resuming" in finish(torchrun(data, tmp_path / "run", nodes=1))[1]
    models = [(tmp_path / name / "model.safetensors").read_bytes() for name in ("run", "nodes")]
    assert models[0] == models[1]
