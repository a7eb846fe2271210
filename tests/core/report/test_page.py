"""report.html in a real browser."""

import re
import shlex

import numpy as np
import pytest
from tests.fixtures.results import MARKUP, ODD_NAMES, blobs

from clust import Pipeline
from clust.escaping import printable
from clust.server.finding import folded

expect = pytest.importorskip("playwright.sync_api", reason="needs playwright").expect


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def drawing(page):
    frame = "new Promise(requestAnimationFrame).then(() => byId('canvas').toDataURL())"
    return page.evaluate(frame)


def test_pictures_and_odd_names_are_shown(visit, photos):
    page = visit(photos)
    assert page.inner_text("h1") == "2 clusters in 31 images"
    assert page.locator(".card").count() == 2
    assert page.evaluate("[...document.images].every((image) => image.naturalWidth === 96)")
    assert "a/copy.png" in page.inner_text("#duplicates")
    assert "a/<b>broken.jpg" in page.inner_text("#skipped")
    assert page.locator("#labels td").all_inner_texts() == ["16", "", "", "15"]
    shown = set()
    for key, cluster in (("b", 0), ("]", 1)):
        press(page, key)
        expect(page.locator("#list-title")).to_have_text(f"Cluster {cluster}")
        shown |= set(
            page.eval_on_selector_all("#grid img", "all => all.map((i) => i.alt.slice(2))")
        )
    assert shown >= set(map(printable, ODD_NAMES))


def test_a_photo_opens_large_and_esc_and_back_take_one_step(visit, photos):
    page = visit(photos)
    press(page, "b")
    page.locator("#grid .cell").first.click()
    expect(page.locator("#viewer-place")).to_have_text("1 of 16")
    assert page.locator("#stage img").bounding_box()["width"] > 500
    press(page, "ArrowRight", "ArrowRight", "ArrowLeft")
    expect(page.locator("#viewer-place")).to_have_text("2 of 16")
    title, nearest = page.inner_text("#viewer-title"), page.locator(".nearest .tile")
    assert nearest.count() == 12
    nearest.first.click()
    expect(page.locator("#viewer-title")).not_to_have_text(title)
    press(page, "Escape")
    expect(page.locator("#viewer-title")).to_have_text(title)
    press(page, "Escape")
    expect(page.locator("#viewer")).to_be_hidden()
    expect(page.locator("#grid")).to_be_focused()
    page.evaluate("history.back()")
    expect(page.locator("#browser")).to_be_hidden()
    assert page.locator("h1").is_visible()


def test_a_found_photo_stays_in_view(visit, photos):
    page = visit(photos)
    for text, name in (("cafe\u0301", "café"), ("gen\u00e8ve", "Gene"), ("GENEVE", "Gene")):
        page.fill("#find", text)
        expect(page.locator("#selection strong")).to_contain_text(name)
        assert page.inner_text("#found .muted") == "1 found"
    is_in_sight = "map.painter.inSight(...map.projection().map((to) => to(map.selected)), 0)"
    page.focus("#canvas")
    press(page, *"+" * 10)
    assert page.evaluate(is_in_sight)
    neighbour = page.locator("#selection .tiles .tile").last
    name = neighbour.get_attribute("title")
    neighbour.click()
    assert page.text_content("#selection strong") == name
    assert page.evaluate(is_in_sight)


def test_commands_paste_and_scores_are_explained(visit, photos):
    page = visit(photos)
    commands = list(map(shlex.split, page.locator(".command code").all_inner_texts()))
    assert ["clust", "view", str(photos)] in commands
    assert {words[2] for words in commands} == {str(photos)}
    assert "0 by chance" in page.inner_text("#scores tr:has(th:text-is('ari'))")


def test_cells_stay_text_and_the_words_are_plain(visit, table):
    page = visit(table)
    assert "The groups are clear" in page.inner_text("#summary")
    assert "100% of its rows meet this" in page.inner_text("#card-1 .rule")
    assert "stability\u00a01.00" in page.inner_text("#card-1")
    assert MARKUP in page.inner_text("#clusters")
    assert page.locator("b").count() == 0
    assert "town is oslo: 100% against 28%" in page.inner_text("#card-1").lower()


def test_every_row_can_be_found_and_read(visit, table):
    page = visit(table)
    page.locator("#card-1 .browse").press("Enter")
    expect(page.locator("#list-lead")).to_contain_text("500 rows")
    press(page, "End")
    assert re.search(r"person-\d+.*Oslo", page.inner_text("#grid .cursor"), re.S)
    page.fill("#browser-find", "zoe")
    expect(page.locator("#list-lead")).to_have_text("1 found")
    press(page, "Enter", "Enter")
    expect(page.locator("#viewer-title")).to_have_text("row 1799")
    expect(page.locator("#stage")).to_contain_text("Rome")


def test_another_level_has_one_number_and_colour(visit, table):
    page = visit(table)
    page.fill("#find", "row 1799")
    page.select_option("#colour", index=1)
    group = page.evaluate("items.levels[0][1799]")
    legend, panel = page.locator(f"#legend [data-group='{group}']"), page.locator("#selection dd")
    assert legend.locator(".title").inner_text() == panel.first.inner_text()
    colours = [part.locator(".dot").get_attribute("style") for part in (legend, panel)]
    assert colours[0] == colours[1]


def test_the_hierarchy_can_be_walked(visit, table):
    page = visit(table)
    press(page, "b")
    title, links = page.locator("#list-title"), page.locator("[aria-label=Hierarchy] button")
    expect(title).to_contain_text("#0")
    sizes = [600]
    while sizes[-1] < 1800:
        sizes.append(int(links.first.locator(".muted").inner_text().replace(",", "")))
        assert sizes[-1] > sizes[-2]
        links.first.click()
        expect(page.locator("#list-lead")).to_contain_text(f"{sizes[-1]:,} rows")
    parts = links.locator(".muted").all_inner_texts()
    assert sorted(parts) == ["300", "400", "500", "600"]
    links.filter(has_text="600").click()
    expect(title).to_contain_text("#0")
    parts = list(map(int, links.locator(".muted").all_inner_texts()[1:]))
    assert (len(parts), sum(parts)) == (4, 600)
    links.nth(1).click()
    expect(title).to_contain_text("Part of town")
    expect(page.locator("#list-lead")).to_have_text(f"{parts[0]} rows")


def test_the_keyboard_and_the_mouse_drive_the_map(visit, table):
    page = visit(table)
    page.focus("#zoom-reset")
    press(page, "Tab")
    views = [drawing(page)]
    for key in ("+", "ArrowLeft", "0"):
        press(page, key)
        views.append(drawing(page))
    assert len(set(views)) == 3
    assert views[0] == views[-1]
    press(page, "n")
    assert page.inner_text("#selection strong") == "row 0"
    page.evaluate("map.zoom = 400; map.centre = [items.x[70], items.y[70]]")
    page.click("#canvas")
    assert page.inner_text("#selection strong") == "row 70"


def test_many_clusters_show_their_make_up_and_are_few_keys_away(visit, tmp_path):
    points, truth = blobs([4] * 60, width=8)
    labels = np.where(np.arange(240) % 4, truth, truth + 60)
    Pipeline(n_clusters=60, optimizer="none").fit(points, labels).save(tmp_path / "run")
    page = visit(tmp_path / "run")
    rows = page.locator(".make-up").all_inner_texts()
    assert len(rows) == 60
    assert sum(int(count) for row in rows for count in re.findall(r"\((\d+)\)", row)) == 240
    press(page, "Tab", "Enter", *["Tab"] * 6)
    expect(page.locator("#card-5 .browse")).to_be_focused()


@pytest.mark.parametrize("run", ["photos", "table"])
def test_all_fits_a_window_of_380_pixels(visit, run, request):
    page = visit(request.getfixturevalue(run), width=380)
    assert page.evaluate("document.documentElement.scrollWidth") <= 380
    background = "getComputedStyle(document.body).backgroundColor"
    light = page.evaluate(background)
    page.click("#theme")
    assert page.evaluate(background) != light
    for key, layer, shown in (("b", "#browser", ".cursor"), ("Enter", "#viewer", ".nearest h4")):
        press(page, key)
        page.locator(f"{layer} {shown}").wait_for()
        assert page.eval_on_selector(layer, "(layer) => layer.scrollWidth") <= 380


def test_one_item_has_a_page(visit, tmp_path):
    Pipeline().fit(np.ones((1, 3))).save(tmp_path / "run")
    page = visit(tmp_path / "run")
    assert page.inner_text("h1") == "1 cluster in 1 vector"
    press(page, "b")
    page.locator("#grid .cursor").click()
    expect(page.locator("#viewer-place")).to_have_text("1 of 1")


def test_page_and_server_find_letters_as_people_type_them(visit, photos):
    text = "Søren Łukasz Đặng œuvre Straße O\u2019Brien"
    assert visit(photos).evaluate("(text) => folded(text)", text) == folded(text)
    assert folded(text) == "SOREN LUKASZ DANG OEUVRE STRASSE O'BRIEN"
