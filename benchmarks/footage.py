"""How a run's model does on what is not cut into its classes: strange clips, and its test clips joined end to end.

Run: python -m benchmarks.footage RUN... [--others DIR]
"""

import argparse
import random
from collections import Counter
from itertools import groupby
from pathlib import Path

import numpy as np
import torch

from benchmarks.runs import held_out_clips
from benchmarks.timing import print_table
from stc_geometric import Recognizer, SkeletonData
from stc_geometric.inference import Stream, predict_files, timeline, totals

JOINED = 40  # clips


def frozen(clip: SkeletonData) -> SkeletonData:
    """The middle pose, with an estimator's jitter of a hundredth of its size."""
    x = clip.x[:, clip.num_frames // 2, None].expand_as(clip.x)
    return SkeletonData(x + 0.01 * x.std(2).mean() * torch.randn_like(x) * (x != 0))


def follow(recognizer: Recognizer, x: torch.Tensor, truth: list[str]) -> tuple[int, list[int]]:
    """A stream's number of spans, and for each right one, the frames from the action's start until it was told."""
    stream, starts, delays = Stream(recognizer, every=4), 0, []
    for frame in range(x.size(1)):
        stream.push(x[:, frame])
        for event in stream.events():
            starts += event.event == "start"
            if event.event == "start" and event.label == truth[frame]:
                delays.append(len(list(next(groupby(reversed(truth[: frame + 1])))[1])))
    return starts, delays


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", type=Path, nargs="+", help="runs that were trained on clips")
    parser.add_argument("--others", type=Path, help="clips of actions that the models do not know")
    args = parser.parse_args()
    torch.manual_seed(0)
    novelty: dict[str, list[float]] = {}
    counts, delays = Counter(), []
    for run in args.runs:
        recognizer = Recognizer.load(run)
        clips = [(recognizer.read(clip), recognizer.classes[clip.y]) for clip in held_out_clips(run)]
        kinds = {
            "held-out clips": [clip for clip, _ in clips],
            "uniform noise": [SkeletonData(torch.rand_like(clip.x)) for clip, _ in clips[:50]],
            "frozen poses": [frozen(clip) for clip, _ in clips],
        }
        found = {kind: recognizer.predict_prepared(group) for kind, group in kinds.items()}
        if args.others:
            found["other actions"] = [result for _, _, result in predict_files(recognizer, [args.others])]
        for kind, predictions in found.items():
            novelty.setdefault(kind, []).extend(p.novelty for p in predictions if hasattr(p, "novelty"))

        chosen = random.Random(0).sample(clips, min(JOINED, len(clips)))
        x = torch.cat([clip.x[:1] for clip, _ in chosen], 1)
        truth = [label for clip, label in chosen for _ in range(clip.num_frames)]
        spans = timeline(recognizer, x)
        labels = [span.label for span in spans for _ in range(span.start, span.end)]
        starts, told = follow(recognizer, x, truth)
        delays += told
        counts["clips joined"] += len(chosen)
        counts["repetitions counted"] += sum(total.repetitions for total in totals(spans).values())
        counts["true spans"] += len(list(groupby(truth)))
        counts["timeline's spans"] += sum(span.label is not None for span in spans)
        counts["stream's spans"] += starts
        counts["frames"] += len(truth)
        counts["frames right in the timeline"] += sum(a == b for a, b in zip(labels, truth, strict=True))

    real = np.array(novelty["held-out clips"])
    print_table(
        ["Clips", "Number", "With no label", "Area under the ROC curve"],
        (
            [
                kind,
                len(values),
                f"{np.mean(np.array(values) > 1):.1%}",
                f"{(np.c_[values] > real).mean():.2f}",
            ]
            for kind, values in novelty.items()
        ),
    )
    print_table(
        ["Joined", "Number"], [*counts.items(), ["stream's median delay in frames", np.median(delays)]]
    )


if __name__ == "__main__":
    main()
