"""Naming a file that no format reads, with what to do about it."""

from stc_geometric.errors import InputError
from stc_geometric.io.source import Source

SUFFIXES = (
    ".c3d",
    ".fbx",
    ".pt",
    ".pth",
    ".xef",
    ".feather",
    ".gz",
)  # may hold poses, so a search names them
_KINDS = {
    (b"\xff\xfe", b"\xfe\xff"): "UTF-16 text. Save it as UTF-8 (in Excel, as CSV UTF-8)",
    (b"\x1f\x8b", b"BZh", b"\xfd7zXZ", b"7z\xbc\xaf", b"Rar!"): "compressed. Unpack it first",
    (b"ARROW1",): "a Feather table. Save it with to_parquet",
    (b"Kaydara FBX",): "an FBX animation. Export it as BVH",
    (b"\x02\x50", b"\x01\x50"): "C3D motion capture. Export its markers as TRC",
    (b"SQLite format",): "a database. Export its table of poses as CSV",
}


def refusal(source: Source) -> InputError:
    head = source.head
    if not head.strip():
        return InputError("it is empty. Export it again or remove it.")
    kind = next((kind for starts, kind in _KINDS.items() if head.startswith(starts)), None)
    if head.startswith(b"PK"):
        torch = b"data.pkl" in head
        kind = "a torch file. Save its tensor with numpy.save" if torch else "a zip archive. Unpack it first"
    if source.is_text:
        kind = f"text, and not the {source.suffix} file that its name promises. Save or download it again"
    return InputError(
        f"it is {kind}."
        if kind
        else "it is binary or UTF-16, and in no known format. Save it as UTF-8 CSV or JSON."
    )
