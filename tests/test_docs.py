"""Runs each page's commands and Python snippets in order, as a reader would."""

import re
import shlex
import shutil
from pathlib import Path

import pytest
from sklearn.datasets import load_iris, load_wine
from tests.fixtures.results import clust

from clust.api.registry import installed
from clust.inputs.images.sample import write_sample

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/*.md"))]
FENCE = re.compile(r"^(<!-- not run -->\n)?```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def snippets(page):
    for skipped, language, code in FENCE.findall(page.read_text()):
        if language == "python" and not skipped:
            yield language, code
        elif language in ("console", "bash", "sh") and not skipped:
            for line in code.replace("\\\n", " ").splitlines():
                words = shlex.split(line.removeprefix("$ "), comments=True)
                if words and words[0].endswith("clust") and words[1] != "bench":
                    yield language, words[1:]


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    return tmp_path_factory.mktemp("embeddings")


@pytest.mark.slow
@pytest.mark.parametrize("page", [p for p in PAGES if any(snippets(p))], ids=lambda page: page.name)
def test_snippets_run(page, cache, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CLUST_CACHE_DIR", str(cache))
    # The default's second view of pictures would add a large download, and minutes.
    default = installed().presets["default"].read_text().replace(', "siglip"]', "]")
    (tmp_path / "default.toml").write_text(default)
    monkeypatch.setitem(installed().presets, "default", tmp_path / "default.toml")
    write_sample("photos")
    shutil.copy(ROOT / "tests/fixtures/messages.csv", ".")
    iris, wine = load_iris(as_frame=True).frame, load_wine(as_frame=True).frame
    iris.rename(columns={"target": "species"}).to_csv("iris.csv", index=False)
    wine.to_csv("wine.csv", index=False, header=False)
    names = {"__name__": "__main__"}
    for language, code in snippets(page):
        if language == "python":
            exec(code, names)
        else:
            assert clust(*code) == 0, code


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
