"""The order of a ``.skeleton`` file's lines, written so that it runs both as plain Python and compiled."""

from typing import Any

import numpy as np

from stc_geometric.io.limits import MAX_PEOPLE

JOINTS = 25
FRAMES, BODIES, JOINT_COUNT, END, CROWD = range(1, 6)
EXPECTED = {
    FRAMES: "the frame count",
    BODIES: "a body count",
    JOINT_COUNT: "25 joints",
    END: "the end of the file",
}


def walk(text: bytes, starts: Any, places: np.ndarray) -> tuple[int, int, int, int]:
    """Fills a row of ``places`` for each pose: its frame, its body's slot and the line of its first joint.

    ``text`` ends in a line feed. Returns any fault, the line that it is on, and the numbers of frames and poses.
    """
    lines = len(starts) - 1

    def whole(line: int) -> int:
        value, at = -1, starts[min(line, lines)]
        while line < lines and 48 <= text[at] <= 57:
            value, at = min(max(value, 0) * 10 + text[at] - 48, 2**40), at + 1
        while line < lines and text[at] != 10:
            value, at = value if text[at] <= 32 else -1, at + 1
        return value

    frames, line, poses = whole(0), 1, 0
    if frames < 0:
        return FRAMES, 0, 0, 0
    ids, last_seen = [-1], [-1]  # each slot's body and frame, after an entry that tells the lists' type
    for frame in range(frames):
        bodies = whole(line)
        if not 0 <= bodies <= MAX_PEOPLE or len(ids) > MAX_PEOPLE + 1:
            return BODIES if bodies < 0 else CROWD, line, frames, poses
        line += 1
        for _ in range(bodies):
            if line + 2 + JOINTS > lines:
                return JOINT_COUNT, lines, frames, poses
            if whole(line + 1) != JOINTS:
                return JOINT_COUNT, line + 1, frames, poses
            body, at, slot = 0, starts[line], 1
            while text[at] > 32:
                body, at = (body * 31 + text[at]) % 2**57, at + 1
            while slot < len(ids) and (ids[slot] != body or last_seen[slot] == frame):
                slot += 1
            if slot == len(ids):
                ids.append(body)
                last_seen.append(frame)
            last_seen[slot] = frame
            places[poses, 0], places[poses, 1], places[poses, 2] = frame, slot - 1, line + 2
            line, poses = line + 2 + JOINTS, poses + 1
    return END if line < lines else 0, line, frames, poses
