"""Cross-validates a logistic regression on simple pose statistics, on the folds of `stc cross-validate folder`.

python examples/pose_statistics_baseline.py DIR    (needs scikit-learn)

The features are each coordinate's mean, standard deviation, minimum and maximum over the clip, after the same
centring and scaling that the network gets.
"""

import sys

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from stc_geometric import transforms as T
from stc_geometric.datasets import SkeletonDataset, load_splits

normalise = T.Pipeline([T.SelectPeople(1), T.Center(), T.ScaleToBody()])


def statistics(dataset: SkeletonDataset) -> np.ndarray:
    paths = [normalise(clip).x[0].flatten(1).numpy() for clip in dataset]
    return np.array([np.concatenate([x.mean(0), x.std(0), x.min(0), x.max(0)]) for x in paths])


scores = []
for fold in range(1, 6):
    splits = load_splits("folder", sys.argv[1], fold=fold)
    model = make_pipeline(StandardScaler(), LogisticRegression(max_iter=5000))
    model.fit(statistics(splits.train), splits.train.labels)
    scores.append(model.score(statistics(splits.test), splits.test.labels))
    print(f"fold {fold}: {scores[-1]:.1%}")
print(f"mean top-1: {np.mean(scores):.1%}, standard deviation {np.std(scores, ddof=1):.1%}")
