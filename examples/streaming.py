"""Labels a feed a frame at a time. A pose file stands in for the camera.

python examples/streaming.py RUN FILE
"""

import sys

from stc_geometric import Recognizer
from stc_geometric.inference import Stream

recognizer = Recognizer.load(sys.argv[1])
recording = recognizer.read(sys.argv[2])
stream = Stream(recognizer)

shown = ""
for frame in range(recording.num_frames):
    prediction = stream.push(recording.x[:, frame], recording.score[:, frame])
    label = prediction.label if prediction else "(nobody)"
    if label != shown:
        print(f"frame {frame}: {label}")
        shown = label
