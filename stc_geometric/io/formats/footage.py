"""Videos and images, through a pose estimator, and the pose files that ``stc poses`` writes."""

from dataclasses import replace

from stc_geometric.io.formats.format import Format
from stc_geometric.io.video import pose_file, reader

POSES = Format(
    "stc poses",
    [pose_file.SUFFIX],
    lambda source: pose_file.is_pose_file(source.head),
    lambda source, _: pose_file.read_pose_file(source.path if source.on_disk else source.open()),
    settle=reader.settle_videos,
)
# Videos beside pose files are their sources, and images beside either are plots or frames.
VIDEO = Format(
    "videos",
    reader.SUFFIXES,
    lambda source: source.suffix in reader.SUFFIXES and source.on_disk,
    lambda source, request: reader.read_video(source.path, request.reading, request.skeleton),
    settle=reader.settle_videos,
    rank=1,
)
IMAGE = replace(
    VIDEO,
    name="images",
    suffixes=reader.IMAGE_SUFFIXES,
    recognise=lambda source: source.suffix in reader.IMAGE_SUFFIXES and source.on_disk,
    rank=3,
)
