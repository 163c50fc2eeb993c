"""Learning what the training clips are like, so that a model can answer "none of these"."""

import torch

from stc_geometric.inference import Recognizer
from stc_geometric.inference.novelty import FOLDS, Novelty, describe
from stc_geometric.inference.recognizer import BATCH_SIZE
from stc_geometric.training.preprocessing import Pipelines
from stc_geometric.training.sampling import Examples

CLIPS = 600  # that are looked at, or
CLIPS_PER_CLASS = 20  # this many of each class, if that is more


@torch.no_grad()
def calibrate(recognizer: Recognizer, examples: Examples, pipelines: Pipelines) -> Novelty | None:
    """Looks at some clips of each class, as they are and augmented. Too few clips give no calibration."""
    labels, model = examples.labels, recognizer.members[0].model
    each = max(CLIPS // len(labels.unique()), CLIPS_PER_CLASS)
    of_class = [(labels == label).nonzero().flatten() for label in labels.unique()]
    rows = torch.cat([own[torch.linspace(0, len(own) - 1, min(each, len(own))).long()] for own in of_class])
    if len(rows) < 2 * FOLDS:
        return None
    views = []
    with torch.random.fork_rng([]):
        torch.manual_seed(0)
        for numbers in torch.arange(len(rows)).split(BATCH_SIZE):
            clips = examples.draw(rows[numbers])[0].to(recognizer.device)
            for steps in pipelines:
                x = steps.apply(clips).x
                parts = [
                    part.cpu() for part in describe(x[..., : recognizer.file.channels], model.classify(x)[0])
                ]
                shown = x.flatten(1).any(1).cpu()
                views.append([part[shown] for part in (*parts, labels[rows[numbers]], numbers)])
    poses, features, motion, labels, numbers = map(torch.cat, zip(*views, strict=True))
    return Novelty.fit(poses, features, motion, labels, numbers, len(recognizer.classes))
