"""Sphinx settings. `make docs` builds the manual, with warnings as errors."""

import contextlib
import io
from typing import ClassVar

from docutils import nodes
from sphinx.util.docutils import SphinxDirective

from stc_geometric.cli import COMMANDS, main

project = "stc_geometric"
copyright = "2027, The stc_geometric developers"
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon", "sphinx.ext.mathjax"]
exclude_patterns = ["_build"]
myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 3
html_theme = "furo"
html_title = project
autodoc_member_order = "bysource"
autodoc_typehints = "description"
autodoc_typehints_description_target = "documented_params"
autodoc_inherit_docstrings = False
napoleon_custom_sections = ["Shapes"]


class CommandHelp(SphinxDirective):
    """A section per command, with what its --help prints."""

    option_spec: ClassVar[dict] = {}

    def run(self) -> list[nodes.Node]:
        sections = []
        for name in COMMANDS:
            with contextlib.redirect_stdout(io.StringIO()) as text, contextlib.suppress(SystemExit):
                main([name, "--help"])
            body = nodes.literal_block(text=text.getvalue(), language="text")
            sections.append(nodes.section("", nodes.title(text=f"stc {name}"), body, ids=[f"stc-{name}"]))
        return sections


def setup(app) -> None:
    app.add_directive("command-help", CommandHelp)
