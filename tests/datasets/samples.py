"""Small datasets in the real layouts."""

import io
import os
import zipfile
import zlib

import numpy as np
from scipy.ndimage import gaussian_filter1d

from tests.io.writers import person, write_ucla


def distinct(name, joints=20, channels=3):
    """[T, V, C] of 3 to 9 frames, the same for the same name."""
    seed = zlib.crc32(os.fsencode(str(name)))
    return person(3 + seed % 7, joints, channels, seed)


def write_clips(root, *names):
    """A distinct clip for each path below root."""
    for name in names:
        write_ucla(root / name, distinct(name))
    return root


def write_classes(root, prefix="", **counts):
    return write_clips(root, *(f"{prefix}{name}/{i}.json" for name, n in counts.items() for i in range(n)))


def write_all_sqe(root):
    """Northwestern-UCLA with 8 training and 4 test clips."""
    names = [f"a{a:02}_s{s:02}_e00_v{v:02}" for a in (1, 12) for s in (1, 2) for v in (1, 2, 3)]
    return write_clips(root, *(f"all_sqe/{name}.json" for name in names))


def zipped(folder, extra=()):
    """The bytes of an archive of the files below folder, and of further (name, content) pairs."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for path in sorted(folder.rglob("*")):
            archive.write(path, path.relative_to(folder))
        for name, content in extra:
            archive.writestr(name, content)
    return buffer.getvalue()


def video(name, frames=60, joints=17):
    """[T, V, 2] in pixels: a body of its own that drifts smoothly, with an estimator's jitter."""
    rng = np.random.default_rng(zlib.crc32(str(name).encode()))
    pose = rng.uniform([200, 100], [350, 500], (joints, 2)) + rng.uniform(0, 300, 2)
    drift = gaussian_filter1d(rng.normal(0, 40, (frames, joints, 2)), 4, axis=0)
    return pose + drift + rng.normal(0, 0.5, drift.shape)


def write_arrays(root, clips):
    for name, x in clips.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        np.save(root / name, x)
    return root
