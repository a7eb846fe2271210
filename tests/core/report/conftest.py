import shutil

import numpy as np
import pandas as pd
import pytest
from tests.fixtures.results import BY_PIXELS, MARKUP, ODD_NAMES, blobs, clust, write_pictures

from clust import Pipeline

#: The names that each may have on the PATH.
PROGRAMS = {"chromium": ("chromium", "chromium-browser"), "firefox": ("firefox-esr", "firefox")}


@pytest.fixture(
    scope="module", params=["chromium", pytest.param("firefox", marks=pytest.mark.slow)]
)
def browser(request):
    api = pytest.importorskip("playwright.sync_api", reason="needs playwright")
    if not (program := next(filter(None, map(shutil.which, PROGRAMS[request.param])), None)):
        pytest.skip(f"needs {request.param} on the PATH")
    with api.sync_playwright() as playwright:
        api.expect.set_options(timeout=30_000)
        if request.param == "firefox":
            launched = playwright.firefox.launch(executable_path=program, channel="moz-firefox")
        else:
            flags = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]
            launched = playwright.chromium.launch(executable_path=program, args=flags)
        yield launched
        launched.close()


@pytest.fixture(scope="module")
def tab(browser):
    return browser.new_page()


@pytest.fixture
def visit(tab):
    """Opens an address or a run's file. An error or any other request fails the test."""
    faults, allowed = [], ["data:", "about:"]
    listeners = {
        "pageerror": lambda error: faults.append(error),
        "console": lambda message: message.type == "error" and faults.append(message.text),
        "request": lambda asked: asked.url.startswith(tuple(allowed)) or faults.append(asked.url),
    }
    for event, listener in listeners.items():
        tab.on(event, listener)

    def open_page(place, width=1280):
        allowed.append(place if isinstance(place, str) else (place / "report.html").as_uri())
        tab.set_viewport_size({"width": width, "height": 720})
        tab.goto(allowed[-1])
        return tab

    yield open_page
    tab.goto("about:blank")
    for event, listener in listeners.items():
        tab.remove_listener(event, listener)
    assert not faults


@pytest.fixture(scope="session")
def photos(tmp_path_factory):
    """A run on 31 pictures of two colours, with odd names, a copy and a broken file."""
    base = tmp_path_factory.mktemp("photos")
    names = [*ODD_NAMES, "Gene\u0300ve.png", *map("{}.png".format, range(20))]
    folder = write_pictures(base / "in", [f"{'ab'[at % 2]}/{n}" for at, n in enumerate(names)])
    shutil.copy(folder / "a/2.png", folder / "a/copy.png")
    (folder / "a/<b>broken.jpg").write_text("text")
    flags = "--labels", "folders", "--no-cache"
    assert clust("pipeline", folder, *BY_PIXELS, *flags, "--out", base / "it's a run") == 0
    return base / "it's a run"


@pytest.fixture(scope="session")
def table(tmp_path_factory):
    """A run on 1,800 rows, whose clusters are rows 0-599, 600-1099, 1100-1499 and the rest."""
    base = tmp_path_factory.mktemp("table")
    points, truth = blobs([600, 500, 400, 300], width=4)
    frame = pd.DataFrame(points.round(3), columns=[MARKUP, "b", "c", "a_long_name" * 6])
    frame["town"] = np.array([MARKUP, "Oslo", "Rome", "Rome"])[truth]
    frame["who"] = [*(f"person-{row}" for row in range(1799)), "Zo\u00eb"]
    frame.to_csv(base / "people.csv", index=False)
    Pipeline().fit(base / "people.csv", truth).save(base / "run")
    return base / "run"
