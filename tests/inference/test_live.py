"""Spans, counts and events, on clips that are joined end to end."""

from itertools import groupby

import numpy as np
import pytest
import torch

from stc_geometric import InputError, Recognizer, SkeletonData
from stc_geometric.data import Clips
from stc_geometric.facts import Facts
from stc_geometric.inference import Stream, timeline, totals
from stc_geometric.inference.cuts import find_cuts
from stc_geometric.inference.repetitions import count_repetitions
from stc_geometric.io import find_clips, read

ORDER = ["squat", "wave", "jump", "bow"]


@pytest.fixture(scope="module")
def recognizer(run):
    return Recognizer.load(run)


@pytest.fixture(scope="module")
def clips(actions):
    return [max((read(path).x[0] for path in find_clips(actions / "test" / name)), key=len) for name in ORDER]


def starts(events, person=0):
    return [event.label for event in events if event.event == "start" and event.person == person]


def test_a_timeline_has_a_span_for_each_clip_with_times_and_totals(recognizer, clips):
    x = torch.cat([*clips, torch.rand(80, 20, 3), clips[0]])
    spans = timeline(recognizer, SkeletonData(x[None], facts=Facts(fps=20)))
    assert [span.label for span in spans] == [*ORDER, None, "squat"]
    assert [span.end for span in spans[:3]] == np.cumsum([len(clip) for clip in clips[:3]]).tolist()
    assert spans[1].start_seconds == len(clips[0]) / 20
    squats = totals(spans)["squat"]
    assert (squats.spans, squats.repetitions, squats.seconds) == (2, 2, pytest.approx(squats.frames / 20))


def test_a_stream_waits_and_then_tells_each_action_once(recognizer, clips):
    stream, x = Stream(recognizer, every=3, fps=20), torch.cat(clips[:3])
    labels = [stream.push(pose).label for pose in x]
    assert [label for label, _ in groupby(labels)] == [None, *ORDER[:3]]
    assert labels[stream.window // 2 - 2] is None
    events = stream.finish()
    assert [(event.event, event.label) for event in events] == [
        (e, n) for n in ORDER[:3] for e in ("start", "end")
    ]
    borders = np.cumsum([0, *map(len, clips[:3])]) / 20
    assert [event.seconds for event in events] == pytest.approx(borders.repeat(2)[1:-1], abs=0.6)


def test_people_are_linked_in_whatever_order_they_come(recognizer, clips):
    stream, frames = Stream(recognizer, every=3), min(len(clips[0]), len(clips[1]))
    for frame in range(frames):
        both = torch.stack([clips[0][frame], clips[1][frame] + torch.tensor([9.0, 0, 0])])
        stream.push(both.flip(0) if frame % 2 else both)
    for _ in range(30):
        assert stream.push(None) is None
    events = stream.events()
    assert (starts(events, 0), starts(events, 1)) == (["squat"], ["wave"])
    assert [event.seconds for event in events if event.event == "end"] == [round(frames / 30, 3)] * 2


@pytest.mark.parametrize("rate", [0.5, 2])
def test_a_feed_may_have_any_rate(recognizer, clips, rate):
    stream, x = Stream(recognizer, every=3, fps=30), torch.cat(clips[:2])
    for frame in np.arange(0, len(x), 1 / rate):
        stream.push(SkeletonData(x[None, int(frame), None], skeleton="ucla20"), seconds=100 + frame / 30)
    events = stream.finish()
    assert starts(events) == ORDER[:2]
    assert events[-1].seconds == pytest.approx(len(x) / 30, abs=0.1)
    with pytest.raises(InputError, match="backwards"):
        stream.push(x[0], seconds=3)


def test_a_cut_is_found_and_a_glitch_is_none(clips):
    x = torch.cat([clips[0], clips[1] + 1])
    x[9] += 5
    assert find_cuts(Clips.of(x[None])).tolist() == [len(clips[0])]


def test_joined_push_ups_are_counted(unpacked):
    """Model-labelled: a clip has one repetition if its shoulders, smoothed, sink and rise once."""
    from scipy.ndimage import gaussian_filter1d

    single = []
    for path in find_clips(unpacked("pushups-movenet"))[:60]:
        x = read(path).x
        height = gaussian_filter1d(x[0, :, 5:7, 1].mean(1).numpy(), 3)
        low = height > (height.min() + height.max()) / 2
        if [down for down, _ in groupby(low)] == [False, True, False] and x.all():
            single.append(x)
    assert len(single) > 15
    assert count_repetitions(Clips.of(torch.cat(single, 1)[None])) == pytest.approx(len(single), rel=0.1)
    assert np.median([count_repetitions(Clips.of(x.repeat(1, 7, 1, 1)[None])) for x in single]) == 7
