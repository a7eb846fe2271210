"""Editing in a real browser, through the server."""

import shutil

import numpy as np
import pytest
from tests.fixtures.results import MARKUP, blobs, clust

from clust import Pipeline, load, view

expect = pytest.importorskip("playwright.sync_api", reason="needs playwright").expect


@pytest.fixture
def serve(visit, tab, tmp_path):
    """Opens the first cluster of a run's copy, which is `tmp_path / "run"`."""
    views = []

    def open_copy(run, width=1280):
        views.append(view(shutil.copytree(run, tmp_path / "run"), browser=False))
        page = visit(views[-1].url, width)
        page.keyboard.press("b")
        page.locator("#grid .cursor").wait_for()
        return page

    yield open_copy
    tab.goto("about:blank")
    for served in views:
        served.close()


def keys(page, *pressed, text=None, then=None):
    """Presses keys, answers the prompt with `text`, and waits for the page to say `then`."""
    for key in pressed:
        page.keyboard.press(key)
    if text is not None:
        page.locator("#prompt-text").fill(text)
        page.keyboard.press("Enter")
    if then:
        expect(page.locator("#toast")).to_contain_text(then)


def sizes(folder):
    return load(folder).run_.clusters.sizes.tolist()


def test_every_edit_by_keyboard_is_saved_at_once(serve, photos, tmp_path):
    page, run = serve(photos), tmp_path / "run"
    keys(page, "r", text=MARKUP, then="Named cluster 0")
    expect(page.locator("#list-title")).to_contain_text(MARKUP)
    keys(page, "Shift+ArrowRight", "Shift+ArrowRight", "m", text="odd", then="Moved 3 items")
    assert (load(run).names_, sizes(run)) == ({0: MARKUP, 2: "odd"}, [13, 15, 3])
    keys(page, "Enter", ".", then="Moved 1 item to cluster 2")
    expect(page.locator("#viewer-place")).to_contain_text("of 12")
    keys(page, "Escape")
    expect(page.locator("#grid")).to_be_focused()
    keys(page, "s", then="Split cluster 0")
    assert len(sizes(run)) == 4
    keys(page, "u", then="Undone: Split")
    keys(page, "j", text="odd", then="Merged cluster 0")
    expect(page.locator("#list-title")).to_contain_text("odd")
    assert sizes(run) == [15, 16]
    keys(page, "u", then="Undone: Merged")
    assert sizes(run) == [12, 15, 4]
    keys(page, "y", then="Redone: Merged")
    assert sizes(run) == [15, 16]


@pytest.mark.slow
def test_every_edit_by_mouse_at_380_pixels(serve, photos, tmp_path):
    page, run = serve(photos, width=380), tmp_path / "run"
    page.locator("#grid .check").first.click()
    page.locator("#grid .cell").nth(1).click()
    page.click("#selection-bar .primary")
    page.click("#prompt-choices .entry:has-text('Cluster 1')")
    keys(page, then="Moved 2 items to cluster 1")
    page.click("#list-actions :text('Rename')")
    keys(page, text="red", then="Named")
    page.click("#list-actions :text('Split')")
    keys(page, then="Split cluster 0")
    page.click("#list-actions :text('Merge')")
    page.click("#prompt-choices .entry:has-text('Cluster 1')")
    keys(page, then="Merged")
    page.click("#undo")
    keys(page, then="Undone: Merged")
    assert (load(run).names_, sizes(run)[1], len(sizes(run))) == ({0: "red"}, 17, 3)
    assert page.eval_on_selector("#browser", "(layer) => layer.scrollWidth") <= 380


@pytest.mark.slow
def test_items_and_clusters_can_be_dragged(serve, photos, tmp_path, browser):
    if browser.browser_type.name == "firefox":
        pytest.skip("a drag that Playwright starts in Firefox never drops")
    page = serve(photos)
    first, second = (page.locator(f"#sidebar .entry:has-text('Cluster {at}')") for at in (0, 1))
    page.locator("#grid .cell").first.drag_to(second)
    keys(page, then="Moved 1 item to cluster 1")
    second.drag_to(first)
    keys(page, then="Merged cluster 1 into cluster 0")
    assert sizes(tmp_path / "run") == [31]


def test_a_move_teaches_only_after_its_preview(serve, tmp_path):
    points, truth = blobs([30, 20, 30])
    model = Pipeline(n_clusters=3).fit(points)
    model.edit(merge=[model.labels_[0], model.labels_[30]])
    model.save(tmp_path / "mixed")
    page, run = serve(tmp_path / "mixed"), tmp_path / "run"
    page.evaluate("go({cluster: grouping.cluster[30]})")
    page.evaluate("browser.loading.then(() => browser.grid.select([30, 31, 32]))")
    keys(page, "m", text="own", then="Moved 3 items")
    keys(page, "t")
    expect(page.locator("#list-title")).to_have_text("These would follow to own")
    assert sorted(sizes(run)) == [3, 30, 47]
    keys(page, "m", then="17")
    labels = load(run).labels_
    assert np.array_equal(labels == labels[30], truth == 1)


def test_an_edit_from_elsewhere_is_shown_and_not_overrun(serve, photos, tmp_path):
    page, run = serve(photos), tmp_path / "run"
    assert clust("edit", run, "--rename", "1=blue") == 0
    keys(page, "s", then="edited elsewhere")
    expect(page.locator("#sidebar")).to_contain_text("blue")
    assert sizes(run) == [16, 15]
