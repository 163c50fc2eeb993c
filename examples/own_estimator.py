"""An estimator of your own: it finds three coloured markers on an arm. Made-up videos stand in for real ones.

    python examples/own_estimator.py FOLDER

On the command line it is ``--estimator own_estimator:Markers``.
"""

import sys
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from stc_geometric import Recognizer, Skeleton
from stc_geometric.io.video import Estimator
from stc_geometric.reading import Reading
from stc_geometric.training import Settings, train


class Markers(Estimator):
    name = "markers"
    skeleton = Skeleton(["shoulder", "elbow", "wrist"], [(0, 1), (1, 2)])

    def __call__(self, picture: np.ndarray, seconds: float) -> list[np.ndarray]:
        pose = np.zeros((3, 3))  # x, y and a score, which stays 0 for a hidden marker
        for joint in range(3):  # red, green and blue
            rows, columns = np.nonzero(picture[..., joint] > 160)
            if len(rows):
                pose[joint] = columns.mean(), rows.mean(), 1
        return [pose]


def film(path: Path, action: str, random: np.random.Generator) -> None:
    """Writes a second of an arm that bends at the elbow, or swings from the shoulder."""
    pictures, shoulder, rest = [], complex(*random.uniform(55, 65, 2)), random.uniform(1, 2)
    for angle in random.uniform(0.8, 1.5) * np.sin(np.linspace(0, np.pi, 20)):
        elbow = shoulder + 22 * np.exp(1j * (rest - angle * (action == "swing")))
        wrist = elbow + 22 * np.exp(1j * (rest - angle))
        pictures.append(Image.new("RGB", (120, 120)))
        for at, colour in zip((shoulder, elbow, wrist), ("red", "lime", "blue"), strict=True):
            ImageDraw.Draw(pictures[-1]).ellipse([at.real - 4, at.imag - 4, at.real + 4, at.imag + 4], colour)
    path.parent.mkdir(parents=True, exist_ok=True)
    pictures[0].save(path, save_all=True, append_images=pictures[1:], duration=50)


if __name__ == "__main__":
    folder, random = Path(sys.argv[1]), np.random.default_rng(0)
    for action in ("bend", "swing"):
        film(folder / f"new_{action}.gif", action, random)
        for take in range(10):
            film(folder / "videos" / action / f"{action}{take}.gif", action, random)

    reading = Reading(estimator="markers")
    train(
        Settings("folder", folder / "videos", folder / "run", reading=reading, epochs=8, width=8, frames=12)
    )

    recognizer = Recognizer.load(folder / "run")  # the model file holds the name "markers", and no code
    for video in sorted(folder.glob("new_*.gif")):
        print(f"{video.name}: {recognizer.predict(video).label}")
