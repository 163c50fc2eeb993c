"""Runs the Python snippets of the README and the manual, and the docstrings' examples."""

import doctest
import importlib
import pkgutil
import re
import shlex
from functools import wraps
from pathlib import Path

import pytest
import torch
import tyro

import stc_geometric
from stc_geometric.cli import COMMANDS

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.name
)
def test_snippets_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": __name__}
    for number, code in enumerate(blocks(page, "python"), 1):
        exec(compile(code, f"{page.name}, snippet {number}", "exec"), namespace)


def test_documented_commands_parse():
    """They name real datasets and take hours, so only their arguments are checked."""
    text = "\n".join(block for page in PAGES for block in blocks(page, "bash")).replace("\\\n", " ")
    lines = re.findall(r"(?:^stc|-m stc_geometric) (.*)", text, re.M)
    assert len(lines) > 20
    for line in lines:
        name, *arguments = shlex.split(line, comments=True)
        assert tyro.cli(wraps(COMMANDS[name])(lambda *_, **__: "parsed"), args=arguments) == "parsed"


def test_docstring_examples(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    modules = pkgutil.walk_packages(stc_geometric.__path__, "stc_geometric.")
    results = [doctest.testmod(importlib.import_module(m.name), extraglobs={"torch": torch}) for m in modules]
    assert sum(result.attempted for result in results) > 50
    assert not any(result.failed for result in results)
