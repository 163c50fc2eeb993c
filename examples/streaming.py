"""Prints when each person's actions start and end, a frame at a time. A pose file stands in for the camera.

python examples/streaming.py RUN FILE
"""

import sys

from stc_geometric import Recognizer
from stc_geometric.inference import Stream

recognizer = Recognizer.load(sys.argv[1])
recording = recognizer.read(sys.argv[2])
stream = Stream(recognizer, fps=recording.facts.fps)


def show(events) -> None:
    for event in events:
        print(f"{event.seconds:.2f} s: person {event.person} {event.event}s {event.label}")


for frame in range(recording.num_frames):
    stream.push(recording.x[:, frame], recording.score[:, frame])
    show(stream.events())
show(stream.finish())
