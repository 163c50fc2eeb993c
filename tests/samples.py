"""Generated data and settings that several test folders share."""

import numpy as np

from tests.io.writers import person, write_movenet, write_ntu

# One quick epoch of a very small network.
TINY = ("--width", 4, "--frames", 8, "--epochs", 1, "--batch-size", 64)


def raising_hand(side, seed, frames=20):
    """A coco17 clip in pixels, with scores, in which one wrist goes up."""
    rng = np.random.default_rng(seed)
    x = person(frames, 17, 2, seed=0, motion=0.01) + rng.normal(0, 0.01, (frames, 17, 2))
    x[:, 9 if side == "left" else 10, 1] -= np.linspace(0, 1, frames)
    x = x * rng.uniform(50, 300) + rng.uniform(400, 900, 2)
    return x.astype(np.float32), rng.uniform(0.4, 1, (frames, 17)).astype(np.float32)


def write_hands(folder, counts=(10, 10), seed=0):
    for side, count in zip(("left", "right"), counts, strict=True):
        for index in range(count):
            clip = raising_hand(side, [seed, side == "left", index], frames=15 + index % 9)
            write_movenet(folder / f"{side} hand" / f"{index}.json", *clip)
    return folder


def write_ntu_dataset(folder, clip=lambda seed: person(20, seed=seed)):
    """Three actions by a training and a test subject, with the list of missing samples so that none is fetched."""
    for subject in (1, 3):
        for action in (1, 2, 50):
            write_ntu(
                folder / f"S001C001P{subject:03}R001A{action:03}.skeleton", clip(100 * subject + action)
            )
    (folder / "NTU_RGBD_samples_with_missing_skeletons.txt").write_text("missing\n\n\nS001C002P005R002A008\n")
    return folder


def write_recordings(folder, count=5, seed=0):
    """coco17 recordings of 240 frames, each with a spans file, in which one hand or the other is raised six times."""
    folder.mkdir(parents=True, exist_ok=True)
    sides = np.array([0, *[1, -1] * 8])[:, None]
    heights = np.array([0, -2, -2, 0, 0, 25, 25, 55, 55, 80, 80, 90, 90, 130, 130, 170, 170])[:, None]
    for index in range(count):
        rng = np.random.default_rng([seed, index])
        body = np.hstack([sides * rng.uniform(15, 30, (17, 1)), heights]) + rng.uniform(300, 600, 2)
        x, rows = body + rng.normal(0, 1, (240, 17, 2)), ["start,end,label"]
        for slot, side in enumerate(rng.permutation(6) % 2):
            start = 40 * slot + rng.integers(3, 12)
            stop = start + rng.integers(14, 26)
            x[start:stop, 9 + side, 1] -= 120
            rows.append(f"{start},{stop},{('left', 'right')[side]} hand")
        np.save(folder / f"{'abcdefghij'[index]}.npy", x.astype(np.float32))
        (folder / f"{'abcdefghij'[index]}.spans.csv").write_text("\n".join(rows))
    return folder
