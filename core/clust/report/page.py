"""Joins the template, the styles, the scripts and the run's data into one file."""

import base64
import hashlib
import json
from importlib import resources
from pathlib import Path
from string import Template
from typing import Any

from clust.io.run import Run
from clust.report.content import page_content
from clust.threads import limit_threads

_STYLES = ("base", "page", "layers")
#: They share one scope, and each may use those before it as it loads.
_SCRIPTS = (
    *("dom", "words", "state", "source", "find", "routes", "tiles", "lists", "hierarchy"),
    *("grid", "browser", "viewer", "prompt", "editing", "colourings", "painter", "map"),
    *("cards", "levels", "labels", "charts", "sections", "main"),
)


def build_report(run: Run) -> str:
    """The page's text. Without `run.items` it looks for the input, and else shows names only."""
    with limit_threads(run.model.plan.config.threads):
        return render(page_content(run))


def render(content: dict[str, Any]) -> str:
    script = "\n".join(['"use strict";', *(_asset(f"scripts/{name}.js") for name in _SCRIPTS)])
    data = json.dumps(content, separators=(",", ":"), ensure_ascii=False, allow_nan=False)
    is_served = "server" in content
    return Template(_asset("page.html")).substitute(
        style="".join(_asset(f"styles/{name}.css") for name in _STYLES),
        script=script,
        # The page's policy lets this one script run, and nothing load but from its own server.
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        pictures="'self' data:" if is_served else "data:",
        connect="'self'" if is_served else "'none'",
        # Without "<", no name can end the element that holds it.
        data=data.replace("<", "\\u003c"),
    )


def shows_items(page: Path) -> bool:
    """Whether this page was built with its input at hand."""
    return b'"lacksInput":false' in page.read_bytes()


def _asset(name: str) -> str:
    return (resources.files("clust.report") / name).read_text(encoding="utf-8")
