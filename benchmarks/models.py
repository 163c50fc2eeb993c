"""Our models beside MMAction2's, at equal thread count: python -m benchmarks.models"""

import argparse
import multiprocessing
import resource
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import onnxruntime
import psutil
import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn import Module

from benchmarks.peer import Peer, ReleasedCTRGCN
from benchmarks.timing import parse, print_table
from stc_geometric import ops
from stc_geometric.inference.onnx_graph import to_onnx
from stc_geometric.models import CTRGCN, STGCN, SkeletonClassifier, STCNet, STGCNPlusPlus, present_slots

CLASSES = 60
NETWORKS: dict[str, Callable[[], Module]] = {
    "STCNet": lambda: STCNet("ntu25", CLASSES),
    "ST-GCN++": lambda: Peer(True, CLASSES),
    "STGCNPlusPlus": lambda: STGCNPlusPlus("ntu25", CLASSES),
    "CTRGCN": lambda: CTRGCN("ntu25", CLASSES),
    "STGCN": lambda: STGCN("ntu25", CLASSES),
    "ST-GCN": lambda: Peer(False, CLASSES),
    "STCNet, coco17": lambda: STCNet("coco17", CLASSES),
    "ST-GCN++, coco17": lambda: Peer(True, CLASSES, "coco"),
}


def clips(batch: int, frames: int = 64, joints: int = 25, mixed: bool = False, people: int = 2) -> Tensor:
    """With ``mixed``, four clips in five have one person, as in NTU RGB+D."""
    x = torch.randn(batch, people, frames, joints, 3)
    if mixed:
        x[torch.arange(batch) % 5 != 4, 1] = 0
    return x


def training(
    model: Module, x: Tensor, device: str = "cpu", bfloat16: bool = False, compiled: bool = False
) -> Callable[[], None]:
    """One step of SGD, from a batch on the host."""
    ours, network = isinstance(model, SkeletonClassifier), model.to(device).train()
    optimizer = torch.optim.SGD(network.parameters(), lr=1e-3, momentum=0.9)
    labels = torch.randint(CLASSES, (len(x),), device=device)
    forward = torch.compile(network) if compiled else network
    x = x if device == "cpu" else x.pin_memory()

    def step() -> None:
        optimizer.zero_grad()
        with torch.autocast(device, torch.bfloat16, enabled=bfloat16):
            batch = x.to(device, non_blocking=True)
            logits = forward(batch, _present(x)) if ours else forward(batch)
        F.cross_entropy(logits.float(), labels).backward()
        optimizer.step()
        _wait(device)

    return step


def inference(model: Module, x: Tensor, device: str = "cpu") -> Callable[[], None]:
    model = (model.for_inference() if isinstance(model, SkeletonClassifier) else model.eval()).to(device)
    x = x.to(device)

    @torch.inference_mode()
    def step() -> None:
        model(x)
        _wait(device)

    return step


def exported(model: Module, x: Tensor, _: str = "cpu") -> Callable[[], object]:
    """Inference in ONNX Runtime, exported for this shape but any number of clips."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    options.add_session_config_entry("session.force_spinning_stop", "1")  # or it slows what is timed next
    graph = to_onnx(model.eval(), {"x": x[:1]}, ["clips"], "logits").SerializeToString()
    return partial(onnxruntime.InferenceSession(graph, options).run, None, {"x": x.numpy()})


def has_bfloat16(device: str) -> bool:
    if device == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.ops.mkldnn._is_mkldnn_bf16_supported()


def _present(x: Tensor) -> Tensor:
    present = present_slots(x)
    torch._dynamo.maybe_mark_dynamic(present, 0)  # as in real training, where their number varies
    return present


def _wait(device: str) -> None:
    if device == "cuda":
        torch.cuda.synchronize()


def peak_memory(name: str, batch: int, device: str) -> float:
    """The megabytes that two training steps add to a fresh process."""
    step = training(NETWORKS[name](), clips(batch, mixed=True), device)
    before = psutil.Process().memory_info().rss
    step()
    step()
    if device == "cuda":
        return torch.cuda.max_memory_allocated() / 1e6
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return (peak - before) / 1e6


def against_peers(device: str, measure: Callable[..., dict[str, float]], only: str) -> Iterator[list[str]]:
    batch = 64 if device == "cuda" else 16
    stc, stgcn, coco = ("STCNet", "ST-GCN++"), ("STGCN", "ST-GCN"), ("STCNet, coco17", "ST-GCN++, coco17")
    both, mixed = clips(batch), clips(batch, mixed=True)
    cases = [
        (f"training, batch {batch}, two people", stc, training, training, both),
        (f"training, batch {batch}, NTU's mix", stc, training, training, mixed),
        (f"inference, batch {batch}", stc, inference, inference, both),
        ("inference, one clip", stc, inference, inference, clips(1)),
        ("inference, one clip of 300 frames", stc, inference, inference, clips(1, 300)),
        ("training, batch 7 of 17 joints", coco, training, training, clips(7, joints=17)),
        (f"training, batch {batch}, two people", stgcn, training, training, both),
        (f"inference, batch {batch}", stgcn, inference, inference, both),
    ]
    for pair in (
        ("STGCNPlusPlus", "ST-GCN++"),
        ("CTRGCN", "CTR-GCN" if "CTR-GCN" in NETWORKS else "ST-GCN++"),
    ):
        cases += [
            (f"training, batch {batch}, two people", pair, training, training, both),
            (f"training, batch {batch}, NTU's mix", pair, training, training, mixed),
            (f"inference, batch {batch}", pair, inference, inference, both),
            ("inference, one clip", pair, inference, inference, clips(1)),
        ]
    if has_bfloat16(device):
        half = partial(training, bfloat16=True)
        cases += [
            ("training, two people; the peer in bfloat16", stc, training, half, both),
            ("training, two people; both in bfloat16", stc, half, half, both),
        ]
    if device == "cpu":
        for size, x in ((f"batch {batch}", both), ("one clip", clips(1))):
            cases += [
                (f"inference, {size}; the peer in ONNX Runtime", stc, inference, exported, x),
                (f"inference, {size}; both in ONNX Runtime", stc, exported, exported, x),
            ]
    else:
        tuned = partial(training, bfloat16=True, compiled=True)
        cases += [
            ("training, NTU's mix; ours in bfloat16 and compiled", stc, tuned, training, mixed),
            ("training, NTU's mix; both in bfloat16 and compiled", stc, tuned, tuned, mixed),
        ]
    for case, (ours, peer), our_step, peer_step, x in cases:
        if only in (title := f"{ours} / {peer}: {case}"):
            steps = {
                ours: our_step(NETWORKS[ours](), x, device),
                peer: peer_step(NETWORKS[peer](), x, device),
            }
            times = measure(steps)
            yield [
                title,
                f"{times[ours] * 1e3:.1f}",
                f"{times[peer] * 1e3:.1f}",
                f"{times[peer] / times[ours]:.2f}x",
            ]


def against_plain(measure: Callable[..., dict[str, float]], only: str) -> Iterator[list[str]]:
    for width, frames in ((16, 24), (32, 32), (64, 32)):
        if only in (title := f"width {width}, {frames} frames"):
            model, x = STCNet("ucla20", CLASSES, width=width), clips(16, frames, 20, people=1)
            steps = {
                "fused": ops.kernels(True)(training(model, x)),
                "plain": ops.kernels(False)(training(model, x)),
            }
            if has_bfloat16("cpu"):
                steps["bfloat16"] = training(model, x, bfloat16=True)
            times = measure(steps)
            yield [title, *(f"{value * 1e3:.1f} ({value / times['fused']:.1f}x)" for value in times.values())]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--only", default="", help="runs the rows whose title contains this")
    parser.add_argument(
        "--ctrgcn", type=Path, help="a clone of CTR-GCN; without it, ours runs beside ST-GCN++"
    )
    options, measure = parse(parser, seconds=3.0)
    if options.ctrgcn:
        NETWORKS["CTR-GCN"] = partial(ReleasedCTRGCN, options.ctrgcn, CLASSES)
    if options.device == "cuda" and not torch.cuda.is_available():
        parser.error("torch finds no CUDA device")
    hardware = (
        torch.cuda.get_device_name()
        if options.device == "cuda"
        else f"CPU, {torch.get_num_threads()} threads"
    )
    print(f"torch {torch.__version__}, {hardware}; float32 clips of 2 x 64 x 25 unless stated\n")

    if options.only in (
        title := "peak training memory, NTU's mix"
    ):  # first: a child inherits its parent's peak
        batch, context = 64 if options.device == "cuda" else 16, multiprocessing.get_context("spawn")
        with ProcessPoolExecutor(1, context, max_tasks_per_child=1) as pool:
            ours, peer = (
                pool.submit(peak_memory, name, batch, options.device).result()
                for name in ("STCNet", "ST-GCN++")
            )
        print_table(
            ["", "STCNet, MB", "ST-GCN++, MB", "Share"],
            [[title, f"{ours:.0f}", f"{peer:.0f}", f"{ours / peer:.2f}"]],
        )
    print_table(
        ["Ours / peer", "Ours, ms", "Peer, ms", "Speed-up"],
        against_peers(options.device, measure, options.only),
    )
    if options.device == "cpu":
        header = ["Training on 16 x 1 x T x 20", "Kernels, ms", "Plain, ms"]
        header += ["Plain in bfloat16, ms"] * has_bfloat16("cpu")
        print_table(header, against_plain(measure, options.only))


if __name__ == "__main__":
    main()
