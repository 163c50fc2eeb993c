"""NTU RGB+D's classes and evaluation protocols."""

import re
from collections.abc import Sequence
from pathlib import Path

from stc_geometric.datasets.processing import Entry

NAME = r"S(\d{3})C(\d{3})P(\d{3})R\d{3}A(\d{3})"  # setup, camera, performer, replication, action
CLIPS = {  # training and test clips, without the missing samples
    (60, "xsub"): (40_091, 16_487),
    (60, "xview"): (37_646, 18_932),
    (120, "xsub"): (63_026, 50_919),
    (120, "xset"): (54_468, 59_477),
}
_NAME = re.compile(NAME, re.IGNORECASE)
_FILE_NAME_HINTS = {"xsub": {"xsub", "cs", "csub"}, "xview": {"xview", "cv"}, "xset": {"xset", "cset"}}
_TRAINING_PERFORMERS = {1, 2, 4, 5, 8, 9, *range(13, 20), 25, 27, 28, 31, 34, 35, 38, 45, 46, 47, 49, 50}
_TRAINING_PERFORMERS |= {*range(52, 60), 70, 74, 78, *range(80, 87), 89, *range(91, 96), 97, 98, 100, 103}
CLASSES = tuple(
    re.split(
        r",\s+",
        """drink water, eat meal, brush teeth, brush hair, drop, pick up, throw, sit down, stand up, clap,
        read, write, tear up paper, wear jacket, take off jacket, wear shoe, take off shoe, wear glasses,
        take off glasses, put on hat, take off hat, cheer up, wave hand, kick something, reach into pocket,
        hop, jump up, phone call, play with phone, type on keyboard, point to something, selfie, check time,
        rub hands, nod/bow, shake head, wipe face, salute, palms together, cross hands in front,
        sneeze/cough, stagger, fall, touch head, touch chest, touch back, touch neck, nausea, use fan,
        punch/slap, kick person, push, pat on back, point at person, hug, give something, touch pocket,
        handshake, walk towards, walk apart,
        put on headphone, take off headphone, shoot at basket, bounce ball, tennis bat swing, juggle balls,
        hush, flick hair, thumb up, thumb down, OK sign, victory sign, staple book, count money, cut nails,
        cut paper, snap fingers, open bottle, sniff, squat down, toss coin, fold paper, ball up paper,
        magic cube, cream on face, cream on hand, put on bag, take off bag, put into bag, take out of bag,
        open box, move heavy objects, shake fist, throw up cap, hands up, cross arms, arm circles,
        arm swings, run on the spot, butt kicks, cross toe touch, side kick, yawn, stretch, blow nose,
        hit with something, wield knife, knock over, grab stuff, shoot with gun, step on foot, high-five,
        cheers and drink, carry together, take photo, follow, whisper, exchange things, support somebody,
        rock-paper-scissors""",
    )
)


def protocols_of(num_classes: int) -> list[str]:
    """The protocols of NTU60 or NTU120."""
    return [protocol for classes, protocol in CLIPS if classes == num_classes]


def splits_of(name: str) -> list[str]:
    """The split of a clip in every protocol, in PYSKL's words: ``xsub_train``, ``xview_val`` and so on."""
    if not (match := _NAME.match(name)):
        return []
    setup, camera, performer, _ = map(int, match.groups())
    trained = {"xsub": performer in _TRAINING_PERFORMERS, "xview": camera != 1, "xset": setup % 2 == 0}
    return [f"{protocol}_{'train' if train else 'val'}" for protocol, train in trained.items()]


def possible_protocols(path: Path, entries: Sequence[Entry]) -> list[str]:
    """The protocols that a file with one ``train`` and one ``val`` split may follow.

    The clips' names tell best, then the splits' sizes, then the name of the file or its folder.
    """
    by_names = set(_FILE_NAME_HINTS)
    for entry in entries:
        splits = splits_of(entry.sample_id)
        by_names = {protocol for protocol in by_names if f"{protocol}_{entry.part}" in splits}
    sizes = tuple(sum(entry.part == part for entry in entries) for part in ("train", "val"))
    by_sizes = [protocol for (_, protocol), official in CLIPS.items() if sizes == official]
    words = set(re.findall("[a-z]+", (path.parent.name if path.suffix == ".npy" else path.stem).lower()))
    by_path = [protocol for protocol, hints in _FILE_NAME_HINTS.items() if words & hints]
    return sorted(by_names or by_sizes or by_path or _FILE_NAME_HINTS)
