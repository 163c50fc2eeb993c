"""What a column's name says about it, and the columns that options name."""

import re
from collections.abc import Sequence
from functools import lru_cache

from stc_geometric.errors import InputError

# Best first. MediaPipe's presence says only whether a joint lies within the picture.
SCORES = (
    "visibility",
    "vis",
    "v",
    "visible",
    "score",
    "confidence",
    "conf",
    "likelihood",
    "c",
    "prob",
    "presence",
)
OPTIONAL = "?"  # ends a choice that holds only for the files that it fits, as a model's does

_FIELD = "|".join(("x", "y", "z", *SCORES))
_JOINT_COLUMNS = [
    re.compile(
        rf"(?P<joint>.+?)(?:[ _.:/-]+|(?<=\d)|(?=\()|(?-i:(?<=[a-z])(?=[A-Z])))\(?(?P<field>{_FIELD})\)?",
        re.I,
    ),
    re.compile(rf"(?P<field>{_FIELD})(?:[ _.:-]+|(?=\d))(?P<joint>.+)", re.I),
    re.compile(rf"(?P<joint>.+?[ _.-])(?P<field>{_FIELD})[ _.-]?(?P<number>\d+)", re.I),
]
_UNIT = re.compile(r"[ _]*[(\[](px|pixels?|m|cm|mm)[)\]]$|_(px|coord(inate)?s?)$", re.I)
_NOT_JOINTS = re.compile(r"(b|bounding)?[ _]?box.*|image|frame|video", re.I)
_POSITION = re.compile(r"[ _.:-]+pos(ition)?$|^pos(ition)?[ _.:-]+|(?-i:Pos(ition)?$)", re.I)
# Vectors that scripts save beside each joint's position
_DERIVED = re.compile(
    r"(?<![a-z])(rot(ation)?|ori(entation)?|quat(ernion)?|vel(ocity)?|acc(el(eration)?)?|angle|world|gyro)(?![a-z])"
)

_NUMBER = "(id|idx|index|no|nr|num|number|count)?"
_NAMED = "(name|label|id|idx|index|no|nr|num|number|type)?"
ROLES = {
    role: [re.compile(pattern) for pattern in patterns]  # best first
    for role, patterns in {
        "frame": ["frames?", f"frames?{_NUMBER}|fnum|framename|(num|no|n)frame"],
        "time": [
            "(frame|video|elapsed|relative)?(time(stamp)?|ts)(in)?(s|secs?|seconds?|ms(ec)?|milli(second)?s|us(ec)?|ns)?|t",
            "seconds?|secs?|ms|milli(second)?s|elapsed|datetime",
        ],
        "image": ["(image|img|picture|photo|file)(file)?(name|path|id)?|path"],
        "person": [
            f"(person|people|track(er|ing)?|individual|body|skeleton|player|animal|instance|human){_NAMED}",
            f"(pose|hand|user|object|detection){_NAMED}|handedness|id",
        ],
        "clip": [
            f"(video|vid|clip|sequence|seq|sample|take|trial|recording|file|source|session)(file|path)?{_NAMED}",
            f"(subject|participant|signer|actor){_NAMED}",
        ],
        "label": [
            "labels?|class(name|label)?|labelname",
            f"(action|activity|gesture|exercise|sign|category|target|behaviou?r|posture|movement|letter|word){_NAMED}",
            f"(label|class|pose){_NAMED}|y",
        ],
        "joint": [
            f"(landmark|lm|keypoint|kp|joint|point|bodypart|marker|node)s?{_NAMED}",
            f"part{_NAMED}",
            "id|name|index|idx",
        ],
        "part": ["(landmark|lm)?(type|part|group|source)|bodypart"],
    }.items()
}


@lru_cache(maxsize=8192)
def squeezed(name: str) -> str:
    """One spelling for ``Frame No.`` and ``frame_no``."""
    return re.sub(r"[\W_]+", "", name.casefold())


@lru_cache(maxsize=8192)
def rank(name: str, role: str) -> int | None:
    """How well a name fits a role, where 0 is best."""
    return next((rank for rank, pattern in enumerate(ROLES[role]) if pattern.fullmatch(squeezed(name))), None)


def is_frame_name(name: str) -> bool:
    return rank(name, "frame") is not None


def named_for(role: str, names: Sequence[str], among: Sequence[int]) -> list[int]:
    """The columns whose names fit a role, best first."""
    ranks = {column: found for column in among if (found := rank(names[column], role)) is not None}
    return sorted(ranks, key=ranks.__getitem__)


def fields_among(present: Sequence[str] | set[str]) -> tuple[str, ...]:
    """x, y, any z and the best score."""
    return ("x", "y", *({"z"} & set(present)), *[field for field in SCORES if field in present][:1])


@lru_cache(maxsize=64)
def joint_columns(header: tuple[str, ...]) -> dict[str, dict[str, int]]:
    """The column of each field of each joint, where a header names two or more joints. Else nothing."""
    joints: dict[str, dict[str, int]] = {}
    twice = {}
    for column, cell in enumerate(header):
        cell = _UNIT.sub("", cell) if len(cell) < 100 else ""
        match = next((match for pattern in _JOINT_COLUMNS if (match := pattern.fullmatch(cell))), None)
        if match and not _NOT_JOINTS.fullmatch(match["joint"]):
            joint = _POSITION.sub("", match["joint"] + match.groupdict().get("number", "")) or match["joint"]
            if joints.setdefault(joint, {}).setdefault(match["field"].lower(), column) != column:
                twice[joint] = cell
    joints = {joint: fields for joint, fields in joints.items() if fields.keys() & {"x", "y"}}
    positions = {
        joint: fields
        for joint, fields in joints.items()
        if not _DERIVED.search(re.sub(r"(?<=[a-z])(?=[A-Z])", "_", joint).lower())
    }
    joints = positions if len(positions) > 1 else joints
    if sum(fields.keys() >= {"x", "y"} for fields in joints.values()) < 2:
        return {}
    if repeated := twice.keys() & joints:
        raise InputError(f"the column {twice[min(repeated)]!r} is there twice. Remove one.")
    return joints


def field_columns(header: Sequence[str]) -> dict[str, int]:
    """The columns of a table with a row per joint that hold x, y and the rest. Nothing for another table."""
    names = [
        re.sub(
            "^(pos(ition)?|landmark|keypoint|joint|norm(ali[sz]ed)?|coord)|(pos|coord(inate)?|px|norm)$",
            "",
            squeezed(n),
        )
        for n in header
    ]
    found = {field: names.index(field) for field in ("x", "y", "z", *SCORES) if field in names}
    return found if names.count("x") == names.count("y") == 1 else {}


def choice(option: str | None) -> tuple[str | None, bool]:
    """An option's value, and whether a file that it does not fit is an error."""
    return (None, False) if option is None else (option.removesuffix(OPTIONAL), not option.endswith(OPTIONAL))


def stated(option: str | None, flag: str, names: Sequence[str], among: Sequence[int]) -> list[int] | None:
    """The columns that an option names, which are none for "none". ``None`` where it leaves the choice open."""
    value, binding = choice(option)
    if value is None:
        return None
    if value.lower() == "none":
        return []
    found = []
    for name in [value] if value in names else value.split("+"):
        matches = [c for c in among if names[c] == name] or [
            c for c in among if squeezed(names[c]) == squeezed(name)
        ]
        if binding and re.fullmatch(r"-?\d+", name) and abs(int(name) + 0.5) < len(names):
            numbered = int(name) % len(names)
            matches = [c for c in among if names[c] == name] or [numbered] * (numbered in among)
        if not matches and binding:
            offered = ", ".join(names[column] or str(column) for column in among[:12]) or "none"
            raise InputError(
                f"it has no column {name!r} for {flag}. Its columns beside the joints are: {offered}."
            )
        found += matches[:1]
    return found or None
