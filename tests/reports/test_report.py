import json
import os
import re
import shutil
import subprocess
from dataclasses import replace
from html.parser import HTMLParser
from types import SimpleNamespace
from xml.etree.ElementTree import TreeBuilder

import numpy as np
import pytest
import torch
from sklearn.metrics import confusion_matrix, precision_recall_fscore_support

from stc_geometric.data import Clips, SkeletonData
from stc_geometric.datasets import SkeletonFolder
from stc_geometric.facts import Facts
from stc_geometric.inference import Recognizer
from stc_geometric.reports import FrameScores, Scores, write_report
from stc_geometric.skeleton import Skeleton

NAMES = [
    "</script><script>alert(1)</script>",
    "<img src=x onerror=alert(1)>",
    "</title>&amp; {{ 7 * 7 }} \"'",
]
COCO = Skeleton.named("coco17")
WRIST = COCO.joints.index("left_wrist")


class Page(HTMLParser):
    """A report as an ElementTree."""

    def __init__(self, text):
        super().__init__()
        self.builder, self.source = TreeBuilder(), text
        self.feed(text)
        self.root = self.builder.close()

    def handle_starttag(self, tag, attributes):
        self.builder.start(tag, dict(attributes))
        if tag in ("meta", "link", "input", "br"):
            self.builder.end(tag)

    def handle_endtag(self, tag):
        assert self.builder.end(tag).tag == tag

    def handle_data(self, data):
        self.builder.data(data)

    def texts(self, path):
        return [" ".join("".join(node.itertext()).split()) for node in self.root.iterfind(f".//{path}")]

    def rows(self, path):
        return [
            ["".join(cell.itertext()) for cell in row] for row in self.root.iterfind(f".//{path}/tbody/tr")
        ]

    @property
    def scenes(self):
        return [json.loads(text) for text in self.texts("article/script")]


@pytest.fixture
def report(tmp_path):
    def write(scores, *arguments, title="run", **options):
        write_report(tmp_path / "report.html", title, scores, *arguments, **options)
        return Page((tmp_path / "report.html").read_text(encoding="utf-8"))

    return write


def clip_scores(labels, logits, classes=None, ids=None):
    logits, hashes = np.array(logits, np.float32), np.arange(len(labels)).astype(str)
    classes = np.array(classes or [f"class {k}" for k in range(logits.shape[1])])
    return Scores(
        np.array(ids or hashes), np.array(labels), logits, classes, hashes, np.zeros(len(labels), bool)
    )


def frame_scores(labels, predicted, lengths, classes=("wave",), fps=np.nan, ids=None):
    ids, fps = np.array(ids or np.arange(len(lengths)).astype(str)), np.full(len(lengths), fps)
    return FrameScores(
        ids, np.array(lengths), labels, predicted, np.ones(len(labels)), np.array(classes), ids, fps
    )


def dataset_of(clips, skeleton=COCO, facts=None, ids=None, groups=None):
    def padded(rows):
        return Clips.pad([SkeletonData(clips[row]) for row in rows])

    return SimpleNamespace(
        sample_ids=ids or [str(row) for row in range(len(clips))],
        skeleton=skeleton,
        clip_facts=[facts or Facts(units="pixels", up=1)] * len(clips),
        padded=padded,
        window=lambda row, start, stop: Clips.of(clips[row][None, :, start:stop]),
        groups=lambda: np.arange(len(clips)) if groups is None else groups,
    )


def standing(frames=16, people=1):
    """In a picture: the joints go down in their order, from the nose to the ankles."""
    pose = torch.stack([100 + 20 * (torch.arange(17) % 2), 50 + 10 * torch.arange(17)], -1).float()
    return (
        pose
        + torch.randn(people, frames, 17, 2)
        + torch.arange(people).view(-1, 1, 1, 1) * torch.tensor([90, 0])
    )


def reach(clips):
    """How far the last person's left wrist is out to the side, in each frame."""
    return (clips.x[:, -1, :, WRIST, 0] - clips.x[:, -1, :, 0, 0]) / 10 - 5


WAVE_SPOTTER = SimpleNamespace(
    logits=lambda clips, _=None: reach(clips).amax(1, True) * torch.tensor([1, -1])
)
FRAME_SPOTTER = SimpleNamespace(
    logits=lambda clips, _=None: reach(clips)[..., None] * torch.tensor([1, -1]),
    file=SimpleNamespace(framing=SimpleNamespace(window=32), facts=Facts(fps=5)),
)


def test_the_numbers_agree_with_scikit_learn(report):
    random = np.random.default_rng(0)
    scores = clip_scores(random.integers(0, 4, 80), random.normal(size=(80, 5)))
    page, answers = report(scores), scores.logits.argmax(1)
    expected = precision_recall_fscore_support(scores.labels, answers, average=None, zero_division=np.nan)
    for name, clips, _, *shares in page.rows("table[@class='sortable']"):
        *values, support = (column[int(name[-1])] for column in expected)
        assert [int(clips), *shares] == [support, *("–" if np.isnan(v) else f"{v:.1%}" for v in values)]
    matrix = [[int(cell or 0) for cell in row[1:]] for row in page.rows("table[@class='matrix']")]
    assert matrix == confusion_matrix(scores.labels, answers).tolist()
    listed = [int(row[0]) for row in page.rows("table[@class='listed']")]
    assert sorted(listed) == np.flatnonzero(answers != scores.labels).tolist()
    assert not page.scenes and "cannot be played" in page.source


def test_clips_of_one_video_count_once(report):
    scores = clip_scores([0] * 30 + [1] * 10, [[1, 0]] * 40)
    clips = [standing(2)] * 40
    assert "59.8% to 85.8%" in report(scores, None, dataset_of(clips)).texts("dd")
    assert "30.1% to 95.4%" in report(scores, None, dataset_of(clips, groups=np.arange(40) // 10)).texts("dd")


@pytest.mark.parametrize("people", [1, 2])
def test_the_joint_and_frames_that_decide_are_marked(report, people):
    clips = [standing(16, people) * (1 + row / 9) + 30 * row for row in range(6)]
    for clip in clips[:3]:
        clip[-1, 10:12, WRIST, 0] += 90
    dataset = dataset_of(clips)
    page = report(
        clip_scores([0, 0, 1, 1, 1, 1], WAVE_SPOTTER.logits(dataset.padded(range(6))).numpy()),
        WAVE_SPOTTER,
        dataset,
    )
    assert page.texts("article/ul/li") == ["person 1: " * (people - 1) + "left_wrist"]
    assert page.texts("article/p") == ["Driven most by frames 10 to 11."]
    assert np.argmax(page.scenes[0]["heat"]) == 17 * (people - 1) + WRIST


def test_travel_is_told_from_pose(report):
    walks = [standing() + torch.tensor([side, 0]) * torch.arange(16).view(-1, 1, 1) for side in (20, 20, -20)]
    way = SimpleNamespace(
        logits=lambda c, _=None: (c.x[:, 0, -1] - c.x[:, 0, 0]).mean(1)[:, :1] * torch.tensor([1, -1])
    )
    dataset = dataset_of(walks)
    page = report(clip_scores([0, 1, 1], way.logits(dataset.padded(range(3))).numpy()), way, dataset)
    assert "Where the whole body goes mattered more than its pose." in page.texts("article/p")


def test_a_trained_network_is_driven_by_the_limbs_that_differ(report, run, actions):
    recognizer, dataset = Recognizer.load(run), SkeletonFolder(actions, "test")
    scores = Scores.of(recognizer, dataset)
    kick, wave = dataset.classes.index("kick"), dataset.classes.index("wave")
    labels = scores.logits.argmax(1)
    labels[np.flatnonzero((labels == kick) & (scores.labels == kick))[0]] = wave
    history = json.loads((run / "history.json").read_text())
    page = report(
        replace(scores, labels=labels),
        recognizer,
        dataset.copy(list(range(18))[::-1]),
        history,
        title=str(run),
    )
    assert re.fullmatch("right_(knee|ankle|foot|elbow|wrist|hand)", page.texts("article/ul/li")[0])
    assert page.texts("section[@id='learning']//figcaption") == ["loss", "Accuracy training"]
    assert str(run.parent) not in page.source and str(actions) not in page.source


@pytest.mark.parametrize(
    ("facts", "axes"),
    [
        (Facts(), [[1, 0], [0, 1]]),
        (Facts(units="fractions", image_size=(200, 100), up=1), [[0.5, 0, 0], [0, 1, 9]]),
        (Facts(units="world", up=1), [[1, 0, 0], [0, -1, 0]]),
        (Facts(units="world", up=1), [[1, 0, 0], [0, 1, 0]]),
        (Facts(units="world", up=2), [[0, 1, 0], [0, 0, -1]]),
        (Facts(units="world"), [[0, 0, 1], [-1, 0, 0]]),
    ],
)
def test_people_stand_upright_and_keep_their_shape(report, facts, axes):
    clips = [standing(1) @ torch.tensor(axes).float()]
    (scene,) = report(clip_scores([0], [[0, 1]]), None, dataset_of(clips, facts=facts)).scenes
    pose = np.reshape(scene["figures"], (17, -1))
    assert (pose[0, 1], pose[16, 1]) == (500, -500)
    assert np.linalg.norm((pose[1::2].mean(0) - pose[::2].mean(0))[::2]) == pytest.approx(
        1000 * 20 / 160, rel=0.1
    )


def test_a_glitch_does_not_shrink_the_picture_and_a_missing_joint_is_left_out(report):
    clip = standing()
    clip[0, 3, 5], clip[0, :, 6] = 9999, 0
    (scene,) = report(clip_scores([0], [[0, 1]]), None, dataset_of([clip])).scenes
    pose = np.reshape(scene["figures"][0][0], (17, 2))
    assert pose[0, 1] - pose[16, 1] > 900 and pose[6].tolist() == [None, None]


def test_clips_of_any_shape_are_explained(report):
    clips = [standing(1), standing(40, 3), torch.zeros(1, 5, 17, 2), standing(3, 2), torch.zeros(0, 0, 17, 2)]
    for logits in ([[0, 1], [1, 0], [0, 1], [1, 0], [1, 0]], [[1, 0], [0, 1], [1, 0], [1, 0], [0, 1]]):
        page = report(clip_scores([0] * 5, logits), WAVE_SPOTTER, dataset_of(clips))
        assert [len(scene["figures"]) for scene in page.scenes] == [2, 2]
        assert not re.search(r"\bnan\b", " ".join(page.texts("main")), re.I)


def test_without_mistakes_the_closest_calls_are_shown(report):
    page = report(clip_scores([0, 1, 1], [[5, 0], [0, 1], [0, 9]]), None, dataset_of([standing()] * 3))
    assert "Closest calls" in page.texts("h2") and page.texts("h3")[0] == "class 1 ahead of class 0 at 73%"


def test_recordings_show_timelines_and_the_worst_stretch(report):
    recordings = [standing(200), standing(100)]
    recordings[0][0, 20:50, WRIST, 0] += 90
    recordings[1][0, 60:70, WRIST, 0] += 90
    labels, predicted = np.full((2, 300), -1, np.int8)
    labels[20:50] = predicted[20:50] = predicted[260:270] = 0
    page = report(frame_scores(labels, predicted, [200, 100], fps=10), FRAME_SPOTTER, dataset_of(recordings))
    assert page.texts("dd[@class='value']") == ["96.7%", "66.7%", "66.7%", "66.7%", "50.0%"]
    assert page.texts("path/title") == ["wave, 0:06.0 to 0:07.0", *["wave, 0:02.0 to 0:05.0"] * 2]
    assert page.texts("h3") == ["background taken for wave at 100%"]
    assert page.texts("article/ul/li") == ["left_wrist"]
    assert page.scenes[0]["length"] == 63  # one window, at twice the model's frame rate
    assert 60 <= page.scenes[0]["first"] + page.scenes[0]["poster"] < 70
    assert "no mistake" in report(frame_scores(labels, labels, [200, 100])).source


def test_a_class_that_is_never_found_is_compared_with_another_of_its_spans(report):
    labels = np.repeat([-1, 0, -1, 0, -1], [100, 30, 200, 20, 100])
    page = report(frame_scores(labels, np.full(450, -1), [450]), None, dataset_of([standing(450)]))
    assert page.texts("article//figcaption")[:2] == [
        "0, frame 100 to frame 130",
        "Counterpart, wave: 0, frame 292 to frame 388",
    ]


def test_the_page_stays_small(report):
    random = np.random.default_rng(0)
    scores = clip_scores(random.integers(0, 400, 5000), random.normal(size=(5000, 400)))
    assert (
        len(report(scores, history=[{"epoch": n + 1, "loss": 1 / (n + 1)} for n in range(5000)]).source) < 5e5
    )
    labels, predicted = random.integers(-1, 3, (2, 50_000))
    assert len(report(frame_scores(labels, predicted, [5000] * 10, list("abc"))).source) < 1.2e6
    crowd = dataset_of([torch.rand(6, 100, 543, 2) for _ in range(2)], Skeleton.named("holistic543"))
    assert len(report(clip_scores([0, 0], [[0, 1], [1, 0]]), None, crowd).source) < 2.5e5


def odd_names(report, kind):
    skeleton = Skeleton([f"{NAMES[joint % 3]}{joint}" for joint in range(17)], COCO.edges)
    clips = [standing(100) for _ in NAMES]
    clips[1][0, :, WRIST, 0] += 90
    if kind == "clips":
        scores = clip_scores([1, 1, 1], [[0, 1], [1, 0], [0, 1]], NAMES[:2], NAMES)
    else:
        scores = frame_scores(np.full(300, -1), np.repeat([-1, 0, -1], 100), [100] * 3, NAMES[2:], ids=NAMES)
    history = [{"epoch": 1, NAMES[0]: 0.5, "loss": float("nan")}]
    model = WAVE_SPOTTER if kind == "clips" else FRAME_SPOTTER
    return report(scores, model, dataset_of(clips, skeleton, ids=NAMES), history, NAMES, title=NAMES[2])


@pytest.mark.parametrize("kind", ["clips", "recordings"])
def test_names_stay_text_and_nothing_is_fetched(report, kind):
    page = odd_names(report, kind)
    assert page.texts("h1") == NAMES[2:] and page.texts("p[@class='note']") == NAMES
    assert page.texts("article/ul/li") == [f"{NAMES[0]}{WRIST}"] and NAMES[1] in page.texts("bdi")
    assert len(page.texts("script")) == 3 and not page.texts("img")
    links = [node.get(key) for node in page.root.iter() for key in ("src", "href") if node.get(key)]
    assert all(link.startswith(("#", "data:")) for link in links)
    assert not re.search(r"https?:|url\(|@import", page.source)


def test_absolute_paths_lose_their_folders(report):
    page = report(
        clip_scores([0] * 3, [[0, 1]] * 3, ids=["/home/ann/a.npy", r"C:\Users\ann\b.npy", "x/\udce9.npy"])
    )
    assert [row[0] for row in page.rows("table[@class='listed']")] == ["a.npy", "b.npy", r"x/\udce9.npy"]


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_the_player_draws_in_a_browser(report, tmp_path):
    probe = """<script>{
        const canvas = document.querySelector("canvas"), slider = document.querySelector("input");
        slider.value = 7; slider.oninput();
        const pixels = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height).data;
        document.title = `${pixels.includes(213)}, ${document.querySelector("output").value}`;
    }</script>"""
    path = tmp_path / "probed.html"
    path.write_text(odd_names(report, "clips").source + probe, encoding="utf-8")
    flags = "headless dump-dom no-first-run disable-gpu disable-quic disable-sync"
    flags += " disable-background-networking disable-component-update"
    as_root = ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    command = [
        "chromium",
        *(f"--{flag}" for flag in flags.split()),
        f"--user-data-dir={tmp_path / 'profile'}",
    ]
    shown = subprocess.run([*command, *as_root, path.as_uri()], capture_output=True, timeout=120, check=True)
    assert b"<title>true, frame 7</title>" in shown.stdout
