"""The sizes past which a clip is refused. docs/formats.md states them."""

from stc_geometric.errors import InputError

MAX_FILE_BYTES = 2**31
MAX_FRAMES = 5_000_000
MAX_PEOPLE = 256
MAX_JOINTS = 2_000
MAX_VALUES = 2**29  # people x frames x joints x channels
MAX_MAGNITUDE = 1e12  # its square is still finite in float32
# A few poses with far-apart frame numbers must not cost the memory of a long recording.
ALWAYS_ALLOWED_VALUES = 2**24
MAX_SLOTS_PER_POSE = 1_000


def check(count: int, limit: int, what: str) -> None:
    """Refuses ``count`` of something when it is above ``limit``."""
    if count > limit:
        raise InputError(
            f"it has {count:,} {what}, above the limit of {limit:,}. "
            "The file is damaged, or must be split into shorter clips."
        )


def check_shape(people: int, frames: int, joints: int, channels: int, poses: int | None = None) -> None:
    """Refuses a clip before it is allocated. ``poses`` is how many the file really holds."""
    values = max(people, 1) * frames * joints * channels
    check(frames, MAX_FRAMES, "frames")
    check(people, MAX_PEOPLE, "people")
    check(joints, MAX_JOINTS, "joints")
    check(values, MAX_VALUES, "coordinates")
    if poses is not None and values > ALWAYS_ALLOWED_VALUES and people * frames > MAX_SLOTS_PER_POSE * poses:
        raise InputError(
            f"its frame numbers span {frames:,} frames, but it holds only {poses:,} poses. "
            "Number the frames consecutively, not by time."
        )
