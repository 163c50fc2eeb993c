"""Runs an exported model with onnxruntime and NumPy alone.

python examples/onnx_inference.py MODEL.onnx KEYPOINTS.npy [SCORES.npy]

The keypoints are one clip in the model's layout, [M, T, V, C], in any units. The scores are [M, T, V].
"""

import json
import sys

import numpy as np
import onnxruntime

session = onnxruntime.InferenceSession(sys.argv[1])
classes = json.loads(session.get_modelmeta().custom_metadata_map["classes"])

keypoints = np.load(sys.argv[2]).astype(np.float32)
inputs = {"keypoints": keypoints[None]}
if "scores" in [item.name for item in session.get_inputs()]:
    scores = np.load(sys.argv[3]) if len(sys.argv) > 3 else keypoints.any(-1)
    inputs["scores"] = scores[None].astype(np.float32)

(probabilities,) = session.run(["probabilities"], inputs)[0]
if np.isnan(probabilities).any():
    sys.exit("nobody is in this clip, or it is like none of the classes")
print(f"{classes[probabilities.argmax()]} ({probabilities.max():.1%})")
