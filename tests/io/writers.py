"""Writes generated poses in the real file formats. Arrays are [M, T, V, C]; an all-zero pose is absent."""

import json
from pathlib import Path

import numpy as np

FIRST_BODY_ID = 72057594037931101


def person(frames, joints=25, channels=3, seed=0, at=0.0, motion=0.05):
    """[T, V, C]: an upright body in metres, about 0.4 wide and 1.6 tall, that sways around x = at."""
    rng = np.random.default_rng(seed)
    pose = np.stack(
        [
            rng.uniform(-0.2, 0.2, joints) + at,
            rng.permutation(np.linspace(-0.8, 0.8, joints)),
            rng.uniform(2.9, 3.1, joints),
        ],
        axis=-1,
    )
    sway = np.sin(np.arange(frames)[:, None, None] / 5 + rng.uniform(0, 6, (joints, 3)))
    return (pose + motion * sway)[..., :channels].astype(np.float32)


def ghost(frames, seed=0, at=1.5):
    """[T, 25, 3]: furniture that the Kinect took for a body, wider than tall and nearly still."""
    return (person(frames, seed=seed, motion=0.002)[..., [1, 0, 2]] + [at, 0, 0]).astype(np.float32)


def noisy_ntu_clip(frames=40, seed=0):
    """[4, T, 25, 3]: two actors, a ghost, a third person for five frames, and three empty frames."""
    x = np.stack(
        [
            person(frames, seed=seed, at=-0.5, motion=0.15),
            person(frames, seed=seed + 1, at=0.5),
            ghost(frames, seed + 2),
            person(frames, seed=seed + 3, at=-1.5),
        ]
    )
    x[3, :3] = x[3, 8:] = 0
    x[:, [0, frames // 2, -1]] = 0
    return x


def write_text(path, text):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode())
    return path


def write_json(path, document):
    return write_text(path, json.dumps(document))


def _people(x):
    x = np.asarray(x)
    return x[None] if x.ndim == 3 else x


def ntu_text(x, newline="\r\n"):
    """A .skeleton file of x [M, T, 25, 3] or [T, 25, 3], with all 12 values per joint."""
    x = _people(x)
    lines = [str(x.shape[1])]
    for frame in x.swapaxes(0, 1):
        bodies = [(slot, pose) for slot, pose in enumerate(frame) if pose.any()]
        lines.append(str(len(bodies)))
        for slot, pose in bodies:
            lines += [f"{FIRST_BODY_ID + slot} 0 1 1 1 1 0 0.02764709 0.05745083 2", "25"]
            lines += [
                f"{a:.7g} {b:.7g} {c:.7g} {256 + 97 * a:.7g} {212 - 97 * b:.7g} {960 + 281 * a:.7g} "
                f"{540 - 281 * b:.7g} -0.2246169 0.05406668 0.9692238 -0.08477615 2"
                for a, b, c in pose.tolist()
            ]
    return newline.join(lines) + newline


def write_ntu(path, x):
    return write_text(path, ntu_text(x))


def write_ucla(path, x, label=1):
    """x is [T, 20, 3]; labels count from 1."""
    return write_json(
        path, {"file_name": Path(path).stem, "skeletons": np.asarray(x).tolist(), "label": label}
    )


def write_sbu(path, x, first_frame=55):
    """x is [2, T, 15, 3]."""
    rows = np.asarray(x).swapaxes(0, 1).reshape(-1, 90).tolist()
    lines = [",".join([str(first_frame + t), *(f"{v:.7g}" for v in row)]) for t, row in enumerate(rows)]
    return write_text(path, "\n".join(lines) + "\n")


def detections(x, score=None, shuffle=False):
    """Per frame, the (slot, pose, score) of the people present, as lists."""
    x = _people(x)
    score = 0.9 * x.any(-1) if score is None else np.reshape(score, x.shape[:3])
    rng = np.random.default_rng(0)
    for t in range(x.shape[1]):
        slots = rng.permutation(len(x)).tolist() if shuffle else range(len(x))
        yield [(m, x[m, t].tolist(), score[m, t].tolist()) for m in slots if x[m, t].any()]


def write_kinetics(path, x, score=None, label="waving", label_index=0):
    """x is [M, T, 18, 2] in 0..1, score [M, T, 18]."""
    data = [
        {"frame_index": t, "skeleton": [{"pose": np.ravel(p).tolist(), "score": s} for _, p, s in people]}
        for t, people in enumerate(detections(x, score), start=1)
    ]
    return write_json(path, {"data": data, "label": label, "label_index": label_index})


def write_movenet(path, x, score=None):
    """x is [T, 17, 2], score [T, 17]."""
    frames = [
        [{"x": a, "y": b, "score": c} for _, pose, s in people for (a, b), c in zip(pose, s, strict=True)]
        for people in detections(x, score)
    ]
    return write_json(path, [{"keypoints": joints} for joints in frames])


def flat(pose, score):
    """x, y, score, x, y, score, ..."""
    return np.column_stack([pose, score]).ravel().tolist()


def write_openpose(folder, x, score=None, video="video", key="pose_keypoints_2d", shuffle=True):
    """x is [M, T, 18 or 25, 2]."""
    for t, people in enumerate(detections(x, score, shuffle)):
        people = [{"person_id": [-1], key: flat(pose, s), "pose_keypoints_3d": []} for _, pose, s in people]
        write_json(Path(folder) / f"{video}_{t:012d}_keypoints.json", {"version": 1.3, "people": people})
    return Path(folder)


def write_alphapose(path, x, score=None, tracked=False):
    entries = [
        {"image_id": f"{t}.jpg", "keypoints": flat(pose, s), "score": 2.9, "idx": m + 1 if tracked else [0.0]}
        for t, people in enumerate(detections(x, score, shuffle=True))
        for m, pose, s in people
    ]
    return write_json(path, sorted(entries, key=lambda entry: entry["image_id"]))


def mmpose_frames(x, score=None):
    return [
        {"frame_id": t, "instances": [{"keypoints": pose, "keypoint_scores": s} for _, pose, s in people]}
        for t, people in enumerate(detections(x, score, shuffle=True))
    ]


def write_yolo(folder, x, score=None, video="video", confidence=False, tracked=False):
    for t, people in enumerate(detections(x, score, shuffle=True), start=1):
        rows = [
            [0, 0.5, 0.5, 0.2, 0.6, *flat(pose, s), *[0.87] * confidence, *[m + 1] * tracked]
            for m, pose, s in people
        ]
        if rows:
            text = "".join(" ".join(f"{value:.7g}" for value in row) + "\n" for row in rows)
            write_text(Path(folder) / f"{video}_{t}.txt", text)
    return Path(folder)


def yolo_frames(x, score=None):
    def detection(pose, s):
        keypoints = {"x": [a for a, _ in pose], "y": [b for _, b in pose], "visible": s}
        box = {"x1": 0, "y1": 0, "x2": 9, "y2": 9}
        return {"name": "person", "class": 0, "confidence": 0.9, "box": box, "keypoints": keypoints}

    return [[detection(pose, s) for _, pose, s in people] for people in detections(x, score, shuffle=True)]


def write_rows(path, rows):
    return write_text(path, "".join(",".join(map(str, row)) + "\n" for row in rows))


def write_wide_csv(path, x, score=None, column=lambda joint, field: f"L{joint}_{field}"):
    """x is [T, V, C]. A frame with nobody in it gets no row."""
    fields = [*"xyz"[: x.shape[-1]], "visibility"]
    header = ["frame", *(column(joint, field) for joint in range(x.shape[1]) for field in fields)]
    rows = [[t, *flat(pose, s)] for t, people in enumerate(detections(x, score)) for _, pose, s in people]
    return write_rows(path, [header, *rows])


def write_long_csv(path, x):
    """x is [T, V, 2]."""
    poses = [(t, pose) for t, people in enumerate(detections(x)) for _, pose, _ in people]
    rows = [[t, joint, *point] for t, pose in poses for joint, point in enumerate(pose)]
    return write_rows(path, [["Frame", "LandmarkID", "X", "Y"], *rows])


def write_deeplabcut(path, x, parts, animals=None):
    """x is [M, T, V, 2]; without animals, M is 1. A missing part has empty cells and likelihood 0."""
    x = _people(x)
    columns = [
        (a, part, field) for a in animals or [""] for part in parts for field in ("x", "y", "likelihood")
    ]
    levels = zip(("individuals", "bodyparts", "coords"), zip(*columns, strict=True), strict=True)
    header = [[name, *cells] for name, cells in levels][0 if animals else 1 :]
    rows = [
        [
            t,
            *(
                v
                for point in frame.reshape(-1, 2).tolist()
                for v in ([*point, 0.9] if any(point) else ["", "", 0])
            ),
        ]
        for t, frame in enumerate(x.swapaxes(0, 1))
    ]
    return write_rows(path, [["scorer", *["DLC_resnet50"] * len(columns)], *header, *rows])
