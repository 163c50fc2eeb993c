import datetime
from itertools import product

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stc_geometric.errors import InputError
from stc_geometric.facts import Facts
from stc_geometric.inference.timeline import Span, write_timeline
from stc_geometric.io.spans import is_spans_file, read_labels, to_frames

# A wave from 1 s to 2.5 s and a bow from 4 s to 9 s, in a recording of 300 frames at 30 fps.
SPANS = ((30, 75, "wave"), (120, 270, "bow"))


@pytest.fixture
def saved(tmp_path):
    def save(text, name="a.spans.csv"):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return tmp_path / name

    return save


@pytest.fixture
def spans(saved):
    def read(text, fps=30, frames=300, name="a.spans.csv", **facts):
        (labels,) = read_labels(saved(text, name))
        return to_frames(labels, frames, Facts(fps=fps, **facts))

    return read


@pytest.mark.parametrize(
    "text",
    [
        "start,end,label\n30,75,wave\n120,270,bow\n",
        "start,end,label\n120.0,270.0,bow\n30.0,75.0,wave",
        "start,end,label\n1,2.5,wave\n4,9,bow\n",
        "start,end,label\n0:01,0:02.5,wave\n00:00:04,00:00:09.000,bow\n",
        "\ufeffSession 3;;\r\n\r\nStart;End;Label\r\n1;2,5; wave \r\n;;\r\n4;9;bow\r\n",
        ",,\n,Label,StartFrame,EndFrame\n,wave,30,75\n,bow,120,270\n",
        "first_frame,last_frame,action\n30,74,wave\n120,269,bow\n",
        "Start (ms)\tEnd (ms)\tClass\tnote\n1000\t2500\twave\tok\n4000\t9000\tbow\n",
        "onset,duration,gesture\n1,1.5,wave\n4,5,bow\n",
        "start,end,start_seconds,end_seconds,label\n0,0,1,2.5,wave\n0,0,4,9,bow\n",
        "1.000000\t2.500000\twave\n4.000000\t9.000000\tbow\n",
        "wave,30,75\nbow,120,270\n",
    ],
)
def test_spans_as_people_write_them(spans, text):
    assert spans(text) == SPANS


@given(st.lists(st.tuples(st.integers(1, 9), st.sampled_from([None, "a, b", "=1+1", "-x", "'tis", 'é"']))))
def test_a_timeline_reads_back(tmp_path_factory, runs):
    path, written, end = tmp_path_factory.getbasetemp() / "back.spans.csv", [], 0
    for length, label in runs:
        written.append(Span(end, end := end + length, label, label and 0.5))
    write_timeline(written, path)
    expected = tuple((span.start, span.end, span.label) for span in written if span.label)
    assert to_frames(read_labels(path)[0], 10_000, Facts(fps=30)) == expected


@pytest.mark.parametrize("text", ["", "\n", "start,end,label\n", "start,end,label\n0,5,\n"])
def test_an_empty_file_is_all_background(spans, text):
    assert spans(text, fps=None) == ()


def test_whole_numbers_are_frames_only_if_they_cannot_be_seconds(spans):
    assert spans("start,end,label\n2,12,wave") == ((2, 12, "wave"),)
    assert spans("start,end,label\n2,90,wave", fps=None) == ((2, 90, "wave"),)
    for fps, end in ((30, 9), (None, 40)):
        with pytest.raises(InputError, match=r"a\.spans\.csv: .*both as frames and as seconds.*start_frame"):
            spans(f"start,end,label\n2,{end},wave", fps=fps)
    assert spans("start_frame,end_frame,label\n2,9,wave") == ((2, 9, "wave"),)
    assert spans("start_seconds,end_seconds,label\n2,9,wave") == ((60, 270, "wave"),)


def test_a_spreadsheet_with_a_sheet_of_notes(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Labelled on Monday"])
    sheet = book.create_sheet()
    sheet.append(["start", "end", "label"])
    sheet.append([1, 2.5, "wave"])
    sheet.append([datetime.time(second=4), datetime.time(second=9), "bow"])
    book.save(path := tmp_path / "a.xlsx")
    assert is_spans_file(path)
    assert [to_frames(labels, 300, Facts(fps=30)) for labels in read_labels(path)] == [SPANS]


def test_times_need_a_frame_rate(spans):
    with pytest.raises(InputError, match="--fps"):
        spans("start,end,label\n1,2.5,wave", fps=None)


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ("0,50,a\n50,99,a", [(0, 50, "a"), (50, 99, "a")]),
        ("0,50,a\n20,30,a\n40,99,a", [(0, 99, "a")]),
        ("0,51,a\n50,99,b", [(0, 50, "a"), (50, 99, "b")]),
        ("0,9,a\n10,19,b\n20,99,a", [(0, 10, "a"), (10, 20, "b"), (20, 100, "a")]),
        ("0,9,a\n10,19,b\n19,99,a", [(0, 9, "a"), (10, 19, "b"), (19, 99, "a")]),
        ("9.5,11,a", [(285, 300, "a")]),
    ],
)
def test_neighbours_and_ends(spans, rows, expected):
    assert list(spans(f"start,end,label\n{rows}")) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("start,end,label\n0,99,sit\n20,30,eat", "'sit' .*line 2.* overlaps 'eat' .*line 3.*--keep-labels"),
        ("start,end,label\n1000,2500,a", "past the end of the recording, which has 300 frames or 10.0 s"),
        ("start,end,label\n1.5,30,a", "past the end"),
        ("start,end,label\n50,40,a", "ends before it starts"),
        ("start,end,label\n-5,40,a", "starts before the recording"),
        ("start,end,label\n5,,a", "line 2, found ''"),
        ("start,end,label\n5,1e999,a", "line 2, found '1e999'"),
        ("start,end,label\n1,5,2,5,a", "more cells than the header"),
        (
            "start;end;label\n2;4;a\n1.100;1.200;b",
            "'1.100' on line 3 may separate either decimals or thousands",
        ),
        ("start_frame,end_frame,label\n1.5,40,a", "whole frames on line 2"),
        ("start_frame,end_frame,label\n0:01,0:02,a", "clock time"),
        ("start_frame,end_seconds,label\n1,4,a", "different units"),
        ("start,end,label\n00:00:01:05,00:00:02:00,a", "timecode"),
        ("start,end,kind,side\n0,50,a,b", "is called label"),
        ('start,end,label\n0,50,"a\n50,60,b\n', "quotation mark"),
        ("start,end,label\n0,50,café".encode("cp1252"), "UTF-8"),
        ("start,end,label\n0,50,a".encode("utf-16"), "UTF-8"),
        ("file,start,end,label\na,0,50,x\n,60,70,y", "line 3 names no recording"),
        ("wave\nbow", "start,end,label"),
    ],
)
def test_bad_spans_are_named(spans, text, message):
    with pytest.raises(InputError, match=rf"a\.spans\.csv: .*{message}"):
        spans(text)


def test_spans_follow_a_recording_that_starts_late_and_skips_frames(spans):
    """It holds frames 30, 33, ... of a video at 30 fps."""
    facts = {"fps": 10, "frames": 90, "numbering": (30, 3)}
    expected = ((0, 15, "wave"), (30, 80, "bow"))
    assert spans("start,end,label\n0.5,2.5,wave\n4,9,bow", **facts) == expected
    assert spans("start,end,label\n30,75,wave\n120,270,bow", **facts) == expected
    assert spans("start,end,label,probability\n0,15,wave,1\n30,80,bow,1", **facts) == expected
    assert spans("start_index,end_index,label\n0,15,wave\n30,80,bow", **facts) == expected
    assert spans("start_frame,end_frame,label\n30,75,wave", **facts) == expected[:1]
    with pytest.raises(InputError, match="numbered 30, 33"):
        spans("start,end,label\n30,75,wave", **facts)


OLD_BORIS = """Observation id,first,,,,,,,
,,,,,,,,
Media file(s),,,,,,,,
Player #1,D:/videos/a.mp4,,,,,,,
Time offset (s),100,,,,,,,
independent variables,,,,,,,,
variable,value,,,,,,,
Time,Media file path,Total length,FPS,Subject,Behavior,Behavioral category,Comment,Status
101.000,D:/videos/a.mp4,10.000,30.0,,wave,,,START
102.000,D:/videos/a.mp4,10.000,30.0,,blink,,,POINT
102.500,D:/videos/a.mp4,10.000,30.0,,wave,,,STOP
104.000,D:/videos/a.mp4,10.000,30.0,Ann,bow,,,START
105.000,D:/videos/a.mp4,10.000,30.0,Bo,bow,,,START
106.000,D:/videos/a.mp4,10.000,30.0,Ann,bow,,,STOP
109.000,D:/videos/a.mp4,10.000,30.0,Bo,bow,,,STOP
"""
TABULAR = (
    "Observation id\tSource\tTime offset (s)\tMedia duration (s)\tFPS\tSubject\tBehavior\tModifier #1\t"
    "Behavior type\tTime\tMedia file name\tImage index\n"
) + "".join(
    f"first\tplayer #1:v/a.mp4\t0.0\t10.000\t30.000\t\t{label}\tleft\t{status}\t{time}\tv/a.mp4\tNA\n"
    for label, status, time in (
        ("wave", "START", 1),
        ("wave", "STOP", 2.5),
        ("bow", "START", 4),
        ("bow", "STOP", 9),
    )
)
AGGREGATED = (
    "Observation id,Source,Time offset (s),Media duration (s),FPS (frame/s),Subject,Behavior,Behavior type,"
    "Start (s),Stop (s),Duration (s),Media file name,Image index start,Comment start\n"
    "first,player #1:a.mp4,0.0,10.000,30.000,No focal subject,wave,STATE,1.000,2.500,1.500,a.mp4,30,\n"
    "first,player #1:a.mp4,0.0,10.000,30.000,No focal subject,blink,POINT,2.000,2.000,NA,a.mp4,60,\n"
    "first,player #1:a.mp4,0.0,10.000,30.000,No focal subject,bow,STATE,4.000,9.000,5.000,a.mp4,120,\n"
)


@pytest.mark.parametrize("text", [OLD_BORIS, TABULAR, AGGREGATED])
def test_boris(spans, saved, text):
    assert is_spans_file(saved(text, "export.tsv"))
    assert spans(text) == spans(text, fps=None) == SPANS
    with pytest.raises(InputError, match="--fps"):  # not every frame of the video that BORIS describes
        spans(text, fps=None, frames=150)


def test_boris_observations_and_playlists(saved):
    row = "second,player #1:b.mp4;c.mp4|player #2:d.mp4,0.0,10.000;20.000|30.000,30.000;30.000|25.000,,{},x,NA,\n"
    text = AGGREGATED + row.format("bow,STATE,8,12,4") + row.format("wave,STATE,15,16,1")
    found = {labels.names[0]: to_frames(labels, 600, Facts(fps=30)) for labels in read_labels(saved(text))}
    assert found == {
        "a.mp4": SPANS,
        "b.mp4": ((240, 300, "bow"),),
        "c.mp4": ((0, 60, "bow"), (150, 180, "wave")),
    }


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (OLD_BORIS.replace("Bo,bow,,,STOP", "Bo,bow,,,START"), "'bow' on line 15 .*unpaired"),
        (TABULAR.rsplit("first", 1)[0], "'bow' on line 4 .*unpaired"),
        (OLD_BORIS.replace("Time offset", "Player #1,b.mp4\nTime offset"), "several media files"),
        (OLD_BORIS.replace("Bo,bow", "Bo,jump"), "of 'Ann'.* overlaps 'jump' of 'Bo'.*--keep-labels 'Bo'"),
    ],
)
def test_boris_faults(spans, text, message):
    with pytest.raises(InputError, match=message):
        spans(text)


FORMATS = {
    "hh:mm:ss.ms": lambda seconds: f"00:00:{seconds:06.3f}",
    "ss.msec": lambda seconds: str(float(seconds)),
    "msec": lambda seconds: str(round(seconds * 1000)),
    "PAL": lambda seconds: f"00:00:{int(seconds):02}:{int(seconds % 1 * 25):02}",
}
CHOICES = [["hh:mm:ss.ms"], ["ss.msec"], ["msec"], ["hh:mm:ss.ms", "ss.msec"], ["msec", "PAL"], list(FORMATS)]


def times(start, end, formats, duration):
    return [FORMATS[name](time) for time in (start, end, end - start)[: 2 + duration] for name in formats]


@pytest.mark.parametrize("formats", CHOICES)
def test_elan_rows(spans, formats):
    for before, duration, labels in product(
        (["act"], ["act", ""], ["act", "Ann"], ["act", "7"]), (True, False), (("wave", "bow"), ("1", "2"))
    ):
        rows = zip(((1, 2.5), (4, 9)), labels, strict=True)
        text = "".join(
            "\t".join([*before, *times(*at, formats, duration), label]) + "\n" for at, label in rows
        )
        assert spans(text) == ((30, 75, labels[0]), (120, 270, labels[1])), text


@pytest.mark.parametrize("formats", CHOICES)
@pytest.mark.parametrize(
    "words", [("Begin Time", "End Time", "Duration"), ("Anfangszeit", "Endzeit", "Dauer")]
)
def test_elan_columns(spans, saved, formats, words):
    rows = [
        ['"#file:///v/a.mp4 -- offset: 0"'],
        [*(f"{word} - {name}" for word in words for name in formats), "arms", "trunk"],
        [*times(1, 2.5, formats, True), "wave", ""],
        [*times(4, 9, formats, True), "", "bow"],
    ]
    text = "\n".join(map("\t".join, rows))
    assert spans(text) == SPANS
    assert is_spans_file(saved(text, "a.txt"))
    with pytest.raises(InputError, match=r"offset.*\.eaf"):
        spans(text.replace("offset: 0", "offset: 500"))


def test_elan_tiers_as_labels_and_several_files(spans, saved):
    assert spans("wave\t\t1000\t2500\t1500\t\nbow\t\t4000\t9000\t5000\t\n") == SPANS
    assert (
        spans("00:00:01.000\t1.0\t00:00:02.500\t2.5\twave\n00:00:04.000\t4.0\t00:00:09.000\t9.0\tbow")
        == SPANS
    )
    for text in (
        "act\t\t1.0\t2.5\twave\ta.eaf\nact\t\t4.0\t9.0\tbow\tb.eaf\n",
        '\n"#a.eaf"\nact\t\t1.0\t2.5\twave\n\n"#b.eaf"\nact\t\t4.0\t9.0\tbow\n',
    ):
        path = saved(text, "all.txt")
        assert is_spans_file(path)
        found = {labels.names: to_frames(labels, 300, Facts(fps=30)) for labels in read_labels(path)}
        assert found == {("a.eaf",): SPANS[:1], ("b.eaf",): SPANS[1:]}


EAF = """<?xml version="1.0" encoding="UTF-8"?>
<ANNOTATION_DOCUMENT FORMAT="3.0" VERSION="3.0">
<HEADER TIME_UNITS="milliseconds"><MEDIA_DESCRIPTOR MEDIA_URL="file:///v/a.mp4" TIME_ORIGIN="500"/></HEADER>
<TIME_ORDER>
<TIME_SLOT TIME_SLOT_ID="ts1" TIME_VALUE="500"/><TIME_SLOT TIME_SLOT_ID="ts2" TIME_VALUE="2000"/>
<TIME_SLOT TIME_SLOT_ID="ts3" TIME_VALUE="3500"/><TIME_SLOT TIME_SLOT_ID="ts4" TIME_VALUE="8500"/>
</TIME_ORDER>
<TIER TIER_ID="act">
<ANNOTATION><ALIGNABLE_ANNOTATION ANNOTATION_ID="a1" TIME_SLOT_REF1="ts1" TIME_SLOT_REF2="ts2">
<ANNOTATION_VALUE>wave</ANNOTATION_VALUE></ALIGNABLE_ANNOTATION></ANNOTATION>
<ANNOTATION><ALIGNABLE_ANNOTATION ANNOTATION_ID="a2" TIME_SLOT_REF1="ts3" TIME_SLOT_REF2="ts4">
<ANNOTATION_VALUE/></ALIGNABLE_ANNOTATION></ANNOTATION>
</TIER>
<TIER TIER_ID="kind" PARENT_REF="act">
<ANNOTATION><REF_ANNOTATION ANNOTATION_ID="a3" ANNOTATION_REF="a2">
<ANNOTATION_VALUE>bow</ANNOTATION_VALUE></REF_ANNOTATION></ANNOTATION>
</TIER>
</ANNOTATION_DOCUMENT>"""


def test_eaf(spans):
    assert spans(EAF, name="a.eaf") == SPANS
    unaligned_background = (
        EAF.replace(' TIME_VALUE="2000"', "")
        .replace(">wave<", "><")
        .replace("<ANNOTATION_VALUE/>", "<ANNOTATION_VALUE>bow</ANNOTATION_VALUE>")
    )
    assert spans(unaligned_background, name="a.eaf") == SPANS[1:]
    for text, message in (
        (EAF[:-30], "cut short"),
        (EAF.replace("?>", '?><!DOCTYPE a [<!ENTITY b "c">]>'), "DOCTYPE"),
        (EAF.replace(' TIME_VALUE="2000"', ""), "no times of its own"),
    ):
        with pytest.raises(InputError, match=message):
            spans(text, name="a.eaf")


@pytest.mark.parametrize(
    "text",
    [
        "frame,label,nose_x,nose_y\n0,start,0.1,0.2\n",
        "start,end,label,x0,y0\n0,1,a,0.1,0.2\n",
        "img1.jpg,nose,0.3,0.5,0.9\nimg1.jpg,eye,0.3,0.6,0.9\n",
        "wave," + ",".join(["0.5"] * 34),
    ],
)
def test_pose_tables_are_no_spans(saved, text):
    assert not is_spans_file(saved(text, "a.csv"))
