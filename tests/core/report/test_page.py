"""The page in a real browser."""

import shutil

import numpy as np
import pandas as pd
import pytest
from tests.fixtures.results import BY_PIXELS, ODD_NAMES, blobs, clust, write_pictures

from clust import Pipeline
from clust.escaping import printable

MARKUP = "</script><b>bold</b>"


@pytest.fixture(scope="module")
def browser():
    api = pytest.importorskip("playwright.sync_api", reason="needs playwright")
    if not (program := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("needs chromium on the PATH")
    flags = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]
    with api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=flags)


@pytest.fixture
def visit(browser):
    """Opens a run's page. Any error, or any request for another file, fails the test."""
    page, faults = browser.new_page(), []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda message: faults.append(message.text))
    page.on("request", lambda r: r.url.endswith("/report.html") or faults.append(r.url))

    def open_run(folder):
        page.goto((folder / "report.html").as_uri())
        return page

    yield open_run
    page.close()
    assert not faults


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    base = tmp_path_factory.mktemp("photos")
    names = [
        f"{'ab'[at % 2]}/{name}"
        for at, name in enumerate([*ODD_NAMES, *map("{}.png".format, range(21))])
    ]
    folder = write_pictures(base / "in", names)
    shutil.copy(folder / "a/1.png", folder / "a/copy.png")
    (folder / "a/<b>broken.jpg").write_text("text")
    flags = "--labels", "folders", "--no-cache"
    assert clust("pipeline", folder, *BY_PIXELS, *flags, "--out", base / "run") == 0
    return base / "run"


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    points, truth = blobs([60, 50, 40, 30], width=4)
    frame = pd.DataFrame(points, columns=[MARKUP, "b", "c", "a_long_name" * 6])
    frame["town"] = np.array([MARKUP, "Oslo", "Rome", "Rome"])[truth]
    Pipeline().fit(frame, truth).save(run := tmp_path_factory.mktemp("table") / "run")
    return run


def test_pictures_and_odd_names_are_shown(visit, photos):
    page = visit(photos)
    assert page.inner_text("h1") == "2 clusters in 31 images"
    assert page.locator(".card").count() == 2
    assert page.evaluate("[...document.images].every((image) => image.naturalWidth === 96)")
    assert "a/copy.png" in page.inner_text("#duplicates")
    assert "a/<b>broken.jpg" in page.inner_text("#skipped")
    assert page.locator("#labels td").all_inner_texts() == ["16", "", "", "15"]
    shown = set()
    for cluster in range(2):
        page.get_by_label(f"Browse: cluster {cluster}").click()
        shown |= set(
            page.eval_on_selector_all("dialog img", "all => all.map((i) => i.alt.slice(2))")
        )
        page.keyboard.press("Escape")
    assert shown >= set(map(printable, ODD_NAMES))


def test_cells_stay_text_and_the_search_is_charted(visit, table):
    page = visit(table)
    assert MARKUP in page.inner_text("#clusters")
    assert MARKUP in page.inner_text("#outliers")
    assert page.locator("b").count() == 0
    assert page.locator("#search svg").count() == 2
    assert page.locator("#search .chosen").text_content().startswith("4 clusters")
    page.locator("#levels button").first.click()
    count = int(page.locator("#levels h3").first.inner_text().split()[0])
    assert page.locator("#legend .entry").count() == count


def drawing(page):
    frame = "new Promise(requestAnimationFrame).then(() => byId('canvas').toDataURL())"
    return page.evaluate(frame)


def test_the_keyboard_drives_the_map_and_the_lists(visit, table):
    page = visit(table)
    page.focus("#zoom-reset")
    page.keyboard.press("Tab")
    views = [drawing(page)]
    for key in ("+", "ArrowLeft", "0"):
        page.keyboard.press(key)
        views.append(drawing(page))
    assert len(set(views)) == 3
    assert views[0] == views[-1]
    page.keyboard.press("n")
    assert page.inner_text("#selection strong") == "row 0"
    page.fill("#find", "17")
    assert page.inner_text("#selection").startswith("1 found\n\nrow 17")
    page.get_by_label("Browse: cluster 1").press("Enter")
    assert page.locator("dialog tbody tr").count() == 50
    page.locator("dialog tbody button").first.press("Enter")
    assert "Oslo".lower() in page.inner_text("dialog").lower()
    page.keyboard.press("Enter")
    assert page.locator("dialog tbody tr").count() == 50


def test_a_click_selects_the_item_under_it(visit, table):
    page = visit(table)
    page.evaluate("map.zoom = 30; map.centre = [items.x[70], items.y[70]]")
    page.click("#canvas")
    assert page.inner_text("#selection strong") == "row 70"


@pytest.mark.parametrize("run", ["photos", "table"])
def test_a_narrow_dark_window(visit, run, request):
    page = visit(request.getfixturevalue(run))
    page.set_viewport_size({"width": 340, "height": 700})
    page.emulate_media(color_scheme="dark")
    page.wait_for_selector("html[data-theme=dark]")
    assert page.evaluate("document.documentElement.scrollWidth") <= 340
    background = "getComputedStyle(document.body).backgroundColor"
    dark = page.evaluate(background)
    page.click("#theme")
    assert page.evaluate(background) != dark


def test_one_item_has_a_page(visit, tmp_path):
    Pipeline().fit(np.ones((1, 3))).save(tmp_path / "run")
    page = visit(tmp_path / "run")
    assert page.inner_text("h1") == "1 cluster in 1 vector"
    assert drawing(page)
    assert page.locator("#details").is_visible()
