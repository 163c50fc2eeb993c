"""MediaPipe's usual read-and-process loop: the peer of benchmarks/video.py and the oracle of the tests.

It runs in an environment of its own, made from requirements-mediapipe.txt:

    python benchmarks/mediapipe_loop.py body|hands OUT.npz VIDEO...

OUT holds ``[T, 2, V, 3]`` for each video, in order: x and y in pixels, and the visibility. NaN is nobody.
"""

import sys

import cv2
import mediapipe
import numpy as np


def landmarks(path: str, hands: bool) -> np.ndarray:
    capture, frames = cv2.VideoCapture(path), []
    with mediapipe.solutions.hands.Hands() if hands else mediapipe.solutions.pose.Pose() as solution:
        while (picture := capture.read()[1]) is not None:
            result = solution.process(cv2.cvtColor(picture, cv2.COLOR_BGR2RGB))
            height, width = picture.shape[:2]
            frames.append(np.full((2, 21 if hands else 33, 3), np.nan))
            found = (result.multi_hand_landmarks or []) if hands else [result.pose_landmarks]
            for slot, pose in enumerate(filter(None, found[:2])):
                frames[-1][slot] = [(p.x * width, p.y * height, p.visibility) for p in pose.landmark]
    return np.array(frames)


if __name__ == "__main__":
    kind, out, *videos = sys.argv[1:]
    np.savez(out, *(landmarks(video, kind == "hands") for video in videos))
