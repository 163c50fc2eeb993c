"""From a folder per class to a trained and exported recogniser, in Python.

python examples/own_data.py DIR RUN [--skeleton coco17]
"""

import argparse
from pathlib import Path

from stc_geometric import Recognizer
from stc_geometric.inference import export_onnx
from stc_geometric.io import find_clips
from stc_geometric.training import Settings, train

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("data", type=Path)
parser.add_argument("run", type=Path)
parser.add_argument("--skeleton")
parser.add_argument("--epochs", type=int)
args = parser.parse_args()

metrics = train(
    Settings("folder", args.data, args.run, skeleton=args.skeleton, epochs=args.epochs, resume=True)
)
print(f"top-1: {metrics['top1']:.1%} on {metrics['num_clips']} held-out clips")

recognizer = Recognizer.load(args.run)
clip = find_clips(args.data)[0]
print(clip.name, recognizer.predict(clip).top(3))

export_onnx(recognizer.file, args.run / "model.onnx")
