"""MiniRocket with ridge regression, on the clips and the test preprocessing of finished runs. It needs sktime.

python -m benchmarks.minirocket RUN [RUN ...]
"""

import sys
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from sklearn.linear_model import RidgeClassifierCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sktime.transformations.panel.rocket import MiniRocketMultivariate

from benchmarks.runs import find_runs, splits_of
from benchmarks.timing import print_table
from stc_geometric import Recognizer
from stc_geometric.files import read_json


def rows(runs: list[Path]) -> Iterator[list[object]]:
    for run in runs:
        splits, preprocessing = splits_of(run), Recognizer.load(run).file.members[0].preprocessing
        train, test = (
            preprocessing.apply(part.padded(range(len(part)))).x.movedim(2, -1).flatten(1, 3).numpy()
            for part in (splits.train, splits.test)
        )
        start = time.process_time()
        rocket = MiniRocketMultivariate(random_state=read_json(run / "settings.json")["settings"]["seed"])
        ridge = make_pipeline(StandardScaler(with_mean=False), RidgeClassifierCV(np.logspace(-3, 3, 10)))
        ridge.fit(rocket.fit_transform(train), splits.train.labels)
        scores = (
            ridge.score(rocket.transform(test), splits.test.labels),
            read_json(run / "metrics.json")["top1"],
        )
        yield [run, *(f"{100 * score:.1f}" for score in scores), f"{time.process_time() - start:.0f}"]


if __name__ == "__main__":
    if not (found := find_runs(sys.argv[1:])):
        sys.exit(__doc__)
    print_table(["Run", "MiniRocket", "The run", "MiniRocket's CPU seconds"], rows(found))
