"""Joins the template, the style, the scripts and the run's data into one file."""

import base64
import hashlib
import json
from importlib import resources
from pathlib import Path
from string import Template

from clust.io.run import Run
from clust.report.content import page_content
from clust.threads import limit_threads

#: In the order in which they use each other.
_SCRIPTS = ("common.js", "items.js", "map.js", "charts.js", "sections.js")


def build_report(run: Run) -> str:
    """The page's text. Without `run.items` it looks for the input, and else shows names only."""
    with limit_threads(run.model.plan.config.threads):
        content = page_content(run)
    script = "\n".join(['"use strict";', *map(_asset, _SCRIPTS)])
    data = json.dumps(content, separators=(",", ":"), ensure_ascii=False, allow_nan=False)
    return Template(_asset("page.html")).substitute(
        style=_asset("page.css"),
        script=script,
        # The page's policy lets this one script run, and nothing load.
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        # Without "<", no name can end the element that holds it.
        data=data.replace("<", "\\u003c"),
    )


def shows_items(page: Path) -> bool:
    """Whether this page was built with its input at hand."""
    return b'"lacksInput":false' in page.read_bytes()


def _asset(name: str) -> str:
    return (resources.files("clust.report") / name).read_text(encoding="utf-8")
