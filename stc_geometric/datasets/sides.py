"""Putting each of a folder's clips on a side, so that a test score is one that new videos would get."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from stc_geometric.datasets.folder_layout import listed
from stc_geometric.datasets.holdout import assign_folds, beyond_gap, hold_out, hold_out_block
from stc_geometric.datasets.kinship import COPIES, SHARED_FRAMES, Kinship, components, same
from stc_geometric.datasets.labelling import USUAL_FPS
from stc_geometric.datasets.store import Store
from stc_geometric.errors import InputError
from stc_geometric.progress import logger

_STRAYS = 0.03  # of a class: so few clips outside its one take make no test set
_MIN_BLOCKED_FILES = 10  # fewer files of one take are a short video, and stay whole
_NAMED = (*COPIES, "named as one video")


@dataclass(frozen=True)
class Choice:
    """The settings of a split, as :class:`SkeletonFolder` describes them."""

    test_fraction: float
    fold: int | None
    folds: int
    group: str | None
    seed: int

    def __post_init__(self) -> None:
        if not 0 < self.test_fraction < 1:
            raise InputError(f"the test fraction must lie between 0 and 1, received {self.test_fraction}.")
        if self.fold is not None and not (self.folds >= 2 and 1 <= self.fold <= self.folds):
            raise InputError(
                f"expected 2 or more folds and a fold from 1 to {self.folds}, received fold {self.fold}."
            )
        try:
            re.compile(self.group or "")
        except re.error as error:
            raise InputError(f"the group {self.group!r} is not a regular expression ({error}).") from None


def stated_groups(root: Path, store: Store, pattern: str | None) -> np.ndarray | None:
    """What ``pattern`` matches in each id, if there is one."""
    if pattern is None:
        return None
    matches = {name: re.search(pattern, name) for name in store.sample_ids}
    if unmatched := [name for name, match in matches.items() if not match]:
        raise InputError(
            f"{root}: the group '{pattern}' must match every path, but does not match {listed(unmatched)}."
        )
    return np.array([next(filter(None, match.groups()), match[0]) for match in matches.values() if match])


def links_of(kinship: Kinship, stated: np.ndarray | None) -> dict[str, np.ndarray]:
    """The links that a split keeps. Stated groups replace what names and continuity suggest."""
    if stated is None:
        return kinship.links
    return {kind: kinship.links[kind] for kind in SHARED_FRAMES} | {"of one stated group": same(stated)}


class Sides:
    """``of`` has each clip's split, or "" if it is left out. ``grouping`` says how clips were kept together."""

    noun = "clip"  # what messages call one

    def __init__(self, root: Path, store: Store, choice: Choice) -> None:
        assert store.kinship is not None  # a folder's clips are traced
        self._root, self._store, self._choice, self._kin = root, store, choice, store.kinship
        self._ids, self._labels = np.array(store.sample_ids), store.labels
        self._stated = stated_groups(root, store, choice.group)
        self._links = links_of(self._kin, self._stated)
        self._groups = components(len(store), *self._links.values())
        self.grouping = self._describe()
        held_out = not {"val", "test"} & set(store.parts)
        self.of = self._chosen() if held_out else self._given()
        self._check(held_out)

    def _describe(self) -> str:
        count, kinds, pairs = len(self._ids), [], np.zeros((0, 2), int)
        left = count
        for kind, links in self._links.items():
            pairs = np.concatenate([pairs, links])
            if joined := left - 1 - int(components(count, pairs).max()):
                kinds.append(f"{joined:,} {kind}")
                left -= joined
        if not kinds:
            return f"By their names and content, no two {self.noun}s are copies or parts of one video."
        example = self._ids[self._groups == np.bincount(self._groups).argmax()]
        return (
            f"The {count:,} {self.noun}s form {left:,} group{'s' * (left > 1)}, each kept on one side. "
            f"Those that joined others: {', '.join(kinds)}. The largest group is {listed(example, 3)}."
        )

    def _names(self, labels: object) -> str:
        return listed(self._store.classes[label] for label in np.unique(np.asarray(labels)))

    def _chosen(self) -> np.ndarray:
        choice, hashes = self._choice, np.array(self._store.content_hashes)
        blocked, test = self._single_takes(), np.zeros(len(hashes), bool)
        if (~blocked).any():
            groups = self._groups[~blocked].tolist()
            grouped = bool(self._groups.max() + 1 < len(set(hashes)))
            clips = (self._labels[~blocked], hashes[~blocked].tolist(), groups if grouped else None)
            if choice.fold is None:
                test[~blocked] = hold_out(
                    *clips, choice.test_fraction, choice.seed, grouped and self._stated is None
                )
            else:
                test[~blocked] = assign_folds(*clips, choice.folds, choice.seed) == choice.fold
        if not blocked.any():
            return np.where(test, "test", "train")

        share = choice.test_fraction if choice.fold is None else 1 / choice.folds
        blocks = round(1 / share)
        place = (-1 - choice.seed if choice.fold is None else choice.fold - 1) % blocks / max(blocks - 1, 1)
        by_content, by_name = self._kin.groups(*_NAMED, "continuing"), self._kin.groups(*_NAMED)
        for label in np.unique(self._labels[blocked]):
            own = self._labels == label
            shuffled = np.bincount(by_content[own]).max() <= share * own.sum()  # or else one long chain
            test[own] = hold_out_block((by_content if shuffled else by_name)[own], share, place)
        sides = np.where(test, "test", "train")
        self._leave_gap(sides, (sides == "train") & blocked, test, "A contiguous block is held out")
        sides[blocked & ~np.isin(self._labels, self._labels[sides == "train"])] = (
            "train"  # all of it overlaps
        )
        return sides

    def _single_takes(self) -> np.ndarray:
        """Marks the classes that cannot be tested on another take, but can on another part of their only one."""
        found, named = np.zeros(len(self._ids), bool), self._kin.groups(*_NAMED)
        in_tables = self._ids != np.array(self._kin.files)
        for label in np.unique(self._labels) if self._stated is None else ():
            own = self._labels == label
            strays = own.sum() - np.bincount(self._groups[own]).max()
            if strays <= _STRAYS * own.sum() and (in_tables[own].any() or own.sum() >= _MIN_BLOCKED_FILES):
                found[own] = np.bincount(named[own]).max() + strays < own.sum()
        return found

    def _leave_gap(self, sides: np.ndarray, near: np.ndarray, later: np.ndarray, how: str) -> None:
        """Of ``near``, which share a take with ``later``, leaves out the neighbours of those."""
        store, before = self._store, near.sum()
        rates = [facts.fps for facts in store.facts if facts.fps]
        second = round(float(np.median(rates or USUAL_FPS)))
        later = self._kin.overlapping(later)
        kept, files = near & ~later, components(len(near), same(self._kin.files), same(self._groups.tolist()))
        for label in np.unique(self._labels[near]):
            own = self._labels == label
            gap = max(min(second, store.frames[own].sum() // 20), 1)
            kept[own] = beyond_gap(kept & own, later, store.frames, files, gap)[own]
        sides[near & ~kept] = ""
        self.grouping = self.grouping.replace(", each kept on one side", "") + (
            f" These classes have only one take, so their score is higher than a new recording's: "
            f"{self._names(self._labels[near])}. {how}, and {before - kept.sum():,} clips beside it are left out as "
            "a gap."
        )

    def _given(self) -> np.ndarray:
        if self._choice.fold is not None:
            raise InputError(
                f"{self._root}: it has its own split, so a fold cannot be chosen. "
                f"To cross-validate on the training {self.noun}s, give their folder."
            )
        sides = np.array(self._store.parts, "U5")
        if "test" not in sides:
            sides[sides == "val"] = "test"
        if self._stated is not None and (
            shared := sorted(set(self._stated[sides == "train"]) & set(self._stated[sides != "train"]))
        ):
            raise InputError(
                f"{self._root}: these groups have {self.noun}s both in train/ and outside it: {listed(shared)}. "
                "Move each to one side, or give no group."
            )
        groups = self._groups if self._stated is None else self._kin.groups(*SHARED_FRAMES)
        for side, names in (("train", ["val", "test"]), ("val", ["test"])):
            own, later = sides == side, np.isin(sides, names)
            related = own & np.isin(groups, groups[later])
            if not related.any():
                continue
            sides[related] = ""
            lost = related & ~np.isin(self._labels, self._labels[sides == side])
            if side == "train" and lost.any():
                self._rescue(sides, lost, later)
            if (dropped := own & (sides == "")).any():
                logger.warning(
                    f"Leaving out {dropped.sum()} {side} {self.noun}s that are copies of "
                    f"{' or '.join(name for name in names if name in sides)} {self.noun}s or share a video with them: "
                    f"{listed(self._ids[dropped])}."
                )
        return sides

    def _rescue(self, sides: np.ndarray, lost: np.ndarray, later: np.ndarray) -> None:
        """Keeps a class whose only take the user has cut in two, unless the sides are mixed throughout."""
        named = self._kin.groups(*_NAMED)
        near = lost & ~np.isin(named, named[later])
        near &= (
            np.bincount(self._labels[near], minlength=len(self._store.classes))[self._labels]
            >= _MIN_BLOCKED_FILES
        )
        for pairs in (self._kin.links["continuing"], self._kin.links["continuing"][:, ::-1]):
            near[pairs[later[pairs[:, 1]], 0]] = False
        if near.any():
            sides[near] = "train"
            self._leave_gap(sides, near, later, "The given split is used")
        if empty := set(self._labels[lost]) - set(self._labels[sides == "train"]):
            raise InputError(
                f"{self._root}: every training clip of {self._names(list(empty))} is a copy of a test clip or shares "
                f"a video with one, such as {self._ids[lost][0]}. Move each video to one side, or put all clips "
                "into one folder for each class to have whole videos held out."
            )

    def _check(self, held_out: bool) -> None:
        trained, tested = (set(self._labels[self.of == side].tolist()) for side in ("train", "test"))
        if not trained:
            raise InputError(
                f"{self._root}: it has no clips to train on, apart from any copies of test clips."
            )
        if not tested:
            raise InputError(
                f"{self._root}: no clip can be held out for testing, as a class needs two distinct "
                f"{'videos' if self._stated is None else 'groups'}. {self.grouping} Add some, or say with --group "
                "which clips belong together."
            )
        if unseen := set(self._labels.tolist()) - trained:
            problem = f"{self._root}: these classes have no training clips: {self._names(list(unseen))}."
            if not held_out:
                raise InputError(f"{problem} Add some, and spell each class alike in all splits.")
            logger.warning(f"{problem} All of theirs fall in this fold.")
        if untested := trained - tested:
            logger.warning(
                f"These classes have no test clips, so no score covers them: {self._names(list(untested))}. "
                "A class needs clips of several videos."
            )
