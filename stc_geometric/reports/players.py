"""The report's playable skeletons, each with its counterpart and what drove the answer."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from stc_geometric.reports.attribution import Attribution, attribute
from stc_geometric.reports.counterparts import nearest
from stc_geometric.reports.frames import FrameScores
from stc_geometric.reports.mistakes import Case, Excerpt, loader, rows_in
from stc_geometric.reports.scenes import View, scene
from stc_geometric.reports.scores import Scores

NAMED_DRIVERS = 4
LEAST_EFFECT = 1e-3  # in logits
LEAST_SHARE = 0.15  # of the strongest effect, for a part to be named
USUAL_FPS = 15  # plays clips whose frame rate is unknown


@dataclass
class Player:
    """A case as the page shows it. ``drivers`` and ``periods`` have effects as shares of the strongest."""

    case: Case
    scene: dict[str, Any] | None = None
    counterpart: Excerpt | None = None
    drivers: list[tuple[str, float]] = field(default_factory=list)
    periods: list[tuple[range, float]] = field(default_factory=list)
    travel: bool = False  # whether the way that whole bodies move outweighs all joints


def players(
    cases: Sequence[Case], scores: Scores | FrameScores, dataset: Any, recognizer: Any
) -> list[Player]:
    """Without a dataset there is nothing to play, and without a recognizer nothing to explain."""
    if dataset is None or not cases:
        return [Player(case) for case in cases]
    load, rows, skeleton = loader(scores, dataset), rows_in(dataset, scores), dataset.skeleton
    facts, clips = dataset.clip_facts, [load(case.excerpt) for case in cases]
    shown = []
    for case, clip in zip(cases, clips, strict=True):
        known, player, figures, attribution = facts[rows[case.excerpt.row]], Player(case), [clip], None
        view = View.of(known, skeleton, clips)
        if case.candidates:
            best, pair = nearest(clip, [load(other) for other in case.candidates], skeleton, view.up)
            player.counterpart, figures = case.candidates[best], [pair.clip, pair.other]
            if recognizer is not None:
                attribution = attribute(partial(case.preference, recognizer, known), pair)
        player.scene = scene(figures, view) | {"fps": known.fps or USUAL_FPS, "first": 0}
        if (window := case.excerpt.window) and (stretch := case.stretch):
            player.scene |= {"first": window.start, "poster": stretch[len(stretch) // 2] - window.start}
        if attribution is not None:
            _explain(player, attribution, skeleton.joints)
        shown.append(player)
    return shown


def _explain(player: Player, found: Attribution, joints: Sequence[str]) -> None:
    assert player.scene is not None
    shares = _shares(found.of_parts)
    player.travel = found.of_travel > max(found.of_parts.clip(min=0).sum(), LEAST_EFFECT)
    heat = np.append(shares, 0)[found.parts]
    player.scene["heat"] = heat[player.scene["people"]].round(2).flatten().tolist()
    several = (found.parts >= 0).any(1).sum() > 1
    for part in np.argsort(-shares, kind="stable")[:NAMED_DRIVERS]:
        people, members = (found.parts == part).nonzero()
        name = f"person {people[0]}: " * bool(several) + joints[members[0]]
        name += f" and {len(members) - 1} near it" * (len(members) > 1)
        if shares[part] >= LEAST_SHARE:
            player.drivers.append((name, float(shares[part])))
    bounds = (found.bounds + player.scene["first"]).tolist()
    if len(found.of_periods) > 1:
        player.scene["poster"] = int(found.bounds[found.of_periods.argmax() :][:2].sum() // 2)
        player.periods = list(
            zip(map(range, bounds, bounds[1:], strict=False), _shares(found.of_periods).tolist(), strict=True)
        )


def _shares(effects: np.ndarray) -> np.ndarray:
    return np.where(effects > LEAST_EFFECT, effects, 0) / max(effects.max(initial=0), LEAST_EFFECT)
