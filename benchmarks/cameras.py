"""How a model's score changes with the camera and the estimator. The test clips change, and the model does not.

python -m benchmarks.cameras RUN [RUN ...]

A RUN is a run folder, or a folder of them such as `stc cross-validate` writes. Their test clips are pooled.
"""

import sys
from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor

from benchmarks.runs import find_runs, held_out_clips
from stc_geometric import Recognizer, Skeleton, SkeletonData
from stc_geometric.data import Clips

# From x [M, T, V, C], score [M, T, V] and the layout, to another x and score.
Change = Callable[[Tensor, Tensor, Skeleton], tuple[Tensor, Tensor | None]]


def stretch(width: float, height: float) -> Change:
    return lambda x, score, _: (x * torch.tensor([width, height, width])[: x.size(-1)], score)


def threshold(x: Tensor, score: Tensor, _: Skeleton) -> tuple[Tensor, Tensor]:
    return x, score * (score >= score[score > 0].quantile(0.1))


def speed(x: Tensor, score: Tensor, frames: int) -> tuple[Tensor, Tensor]:
    def resized(values: Tensor) -> Tensor:
        return F.interpolate(values.flatten(2).mT, frames, mode="linear").mT.unflatten(2, values.shape[2:])

    whole = resized((score > 0).float()) > 0.999
    return resized(x) * whole[..., None], resized(score) * whole


def glitch(whole_frame: bool, value: float | None) -> Change:
    """Sets a joint or a frame to ``value``, or else moves it by one body size."""

    def change(x: Tensor, score: Tensor, _: Skeleton) -> tuple[Tensor, Tensor]:
        x, frame, joint = x.clone(), int(torch.randint(x.size(1), ())), int(torch.randint(x.size(2), ()))
        place = (0, frame) if whole_frame else (0, frame, joint)
        size = (x[0, frame] - x[0, frame].mean(0)).square().sum(1).mean().sqrt()
        x[place] = x[place] + size * F.normalize(torch.randn(x.size(-1)), dim=0) if value is None else value
        return x, score

    return change


def mark(value: float) -> Change:
    """Loses the least certain tenth of the joints, and writes ``value`` for them, without confidences."""

    def change(x: Tensor, score: Tensor, skeleton: Skeleton) -> tuple[Tensor, None]:
        kept = threshold(x, score * (1 + 1e-3 * torch.rand_like(score)), skeleton)[1] > 0
        return torch.where(kept[..., None], x, value), None

    return change


def mirror(x: Tensor, score: Tensor, skeleton: Skeleton) -> tuple[Tensor, Tensor]:
    twins = {a: b for pair in skeleton.mirror for a, b in (pair, pair[::-1])}
    order = [twins.get(joint, joint) for joint in range(skeleton.num_joints)]
    x = x[:, :, order]
    x[..., 0] = 1.1 * x[..., 0].max() - x[..., 0]
    return x, score[:, :, order]


def repeat_unevenly(x: Tensor, score: Tensor, _: Skeleton) -> tuple[Tensor, Tensor]:
    parts = [
        speed(x, score, max(round(x.size(1) * pace), 1)) for pace in (0.9 + 0.2 * torch.rand(5)).tolist()
    ]
    x, score = (torch.cat(part, 1) for part in zip(*parts, strict=True))
    return x + 0.01 * x[score > 0].std(0) * torch.randn_like(x), score


PICTURE_CHANGES: dict[str, Change] = {
    "fractions of a 16:9 picture": stretch(1 / 1920, 1 / 1080),
    "fractions of a 9:16 picture": stretch(1 / 1080, 1 / 1920),
    "3.16 times as wide": stretch(3.16, 1),
    "3.16 times as tall": stretch(1, 3.16),
}
CHANGES: dict[str, Change] = {
    "units 1,000 times as small": stretch(1000, 1000),
    "without confidences": lambda x, score, _: (x, None),
    "random confidences": lambda x, score, _: (x, (score > 0) * (1 - torch.rand_like(score))),
    "the least certain tenth of joints missing": threshold,
    "a tenth of joints missing as -1": mark(-1),
    "a tenth of joints missing as 9999": mark(9999),
    "half the frame rate": lambda x, score, _: (x[:, ::2], score[:, ::2]),
    "double the frame rate": lambda x, score, _: speed(x, score, 2 * x.size(1)),
    "five times as slow": lambda x, score, _: speed(x, score, 5 * x.size(1)),
    "a joint at 5000 in one frame": glitch(False, 5000),
    "a joint off by a body size in one frame": glitch(False, None),
    "a frame off by a body size": glitch(True, None),
    "a frame of -1": glitch(True, -1),
    "mirrored": mirror,
    "repeated five times": lambda x, score, _: (x.repeat(1, 5, 1, 1), score.repeat(1, 5, 1)),
    "repeated five times, unevenly and with noise": repeat_unevenly,
}


def answers(recognizer: Recognizer, clips: list[SkeletonData]) -> dict[str, Tensor]:
    """The class that each clip gets, for each change that applies to the model."""
    skeleton = recognizer.skeleton
    in_picture = clips[0].facts.units != "world"
    changes = {"unchanged": stretch(1, 1)} | (PICTURE_CHANGES if in_picture else {}) | CHANGES
    found = {}
    for name, change in changes.items():
        torch.manual_seed(0)
        changed = [recognizer.read(SkeletonData(*change(*Clips.of(c.x, c.score), skeleton))) for c in clips]
        found[name] = torch.stack([p.probabilities.argmax() for p in recognizer.predict_prepared(changed)])
    return found


def main(folders: list[str]) -> None:
    if not (runs := find_runs(folders)):
        sys.exit(__doc__)
    labels, results = [], []
    for run in runs:
        clips = list(held_out_clips(run))
        labels += [int(clip.y) for clip in clips]
        results.append(answers(Recognizer.load(run), clips))
    found = {name: torch.cat([result[name] for result in results]) for name in results[0]}
    top1 = {
        name: 100 * float((given == torch.tensor(labels)).float().mean()) for name, given in found.items()
    }
    print(f"| {len(labels)} test clips | Top-1 | Change | Other label |\n|---|---|---|---|")
    for name, given in found.items():
        flips = int((given != found["unchanged"]).sum())
        print(f"| {name} | {top1[name]:.1f} | {top1[name] - top1['unchanged']:+.1f} | {flips} |")


if __name__ == "__main__":
    main(sys.argv[1:])
