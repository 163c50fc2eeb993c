"""Timelines and streams, against Recognizer.predict on the same frames."""

from itertools import pairwise

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from stc_geometric import InputError, Recognizer
from stc_geometric.inference import Span, Stream, timeline, write_timeline
from stc_geometric.inference.recognizer import BATCH_FRAMES, batches
from stc_geometric.io import read


@pytest.fixture(scope="module")
def recognizer(run):
    return Recognizer.load(run)


@pytest.fixture(scope="module")
def clips(actions):
    return [read(min((actions / "test" / name).iterdir())).x[0] for name in ("squat", "wave", "jump")]


def test_scenes_between_gaps_get_their_own_labels(recognizer, clips):
    gap = torch.zeros(200, 20, 3)
    recording = torch.cat([part for clip in clips for part in (gap, clip)])
    spans = timeline(recognizer, recording, window=200, stride=200)
    assert [span.label for span in spans] == [
        x for clip in clips for x in (None, recognizer.predict(clip).label)
    ]
    assert [span.end - span.start for span in spans[1::2]] == [len(clip) for clip in clips]


@given(
    seen=st.lists(st.booleans(), min_size=1, max_size=40), stride=st.integers(1, 4), extra=st.integers(0, 9)
)
def test_spans_tile_the_recording_and_label_every_seen_frame(recognizer, seen, stride, extra):
    recognizer = Recognizer(recognizer.file, reject=False)
    x = torch.randn(len(seen), 20, 3) * torch.tensor(seen)[:, None, None]
    spans = timeline(recognizer, x, window=stride + extra, stride=stride)
    assert (spans[0].start, spans[-1].end) == (0, len(seen))
    assert all(a.end == b.start and a.label != b.label for a, b in pairwise(spans))
    assert all((span.label is not None) == any(seen[span.start : span.end]) for span in spans)


def test_a_class_name_stays_text_in_a_spreadsheet(tmp_path):
    write_timeline([Span(0, 5, "=1+1", 0.5)], tmp_path / "spans.csv")
    assert (tmp_path / "spans.csv").read_text().splitlines()[1] == "0,5,'=1+1,0.5"


def test_a_stream_labels_its_latest_window(recognizer, clips):
    stream, x = Stream(recognizer, window=10), clips[0][:15]
    for frame, pose in enumerate(x):
        found = stream.push(pose.numpy())
        expected = recognizer.predict(x[max(frame - 9, 0) : frame + 1])
        torch.testing.assert_close(found.probabilities, expected.probabilities)
    assert stream.push(None) is stream.push(torch.full((20, 3), torch.nan)) is None
    assert stream.push(x[:2], torch.ones(2, 20)).probabilities.sum() == pytest.approx(1)
    with pytest.raises(InputError, match=r"received \[17, 2\]"):
        stream.push(torch.ones(17, 2))


def test_a_stream_can_skip_frames_and_copies_what_it_is_given(recognizer, clips):
    stream, reused = Stream(recognizer, every=3), torch.empty(20, 3).numpy()
    found = []
    for pose in clips[1][:4]:
        reused[:] = pose.numpy()
        found.append(stream.push(reused))
    assert found[0] is found[2]
    torch.testing.assert_close(found[3].probabilities, recognizer.predict(clips[1][:4]).probabilities)


def test_one_long_clip_does_not_pad_a_whole_batch():
    sizes = [(1, 50)] * 40 + [(2, BATCH_FRAMES)] + [(1, 50)] * 3
    assert list(batches(sizes)) == [range(32), range(32, 40), range(40, 41), range(41, 44)]
