"""``clust view`` without a browser."""

import io
import json
import queue
import shutil
import signal
import subprocess
import sys
from http.client import HTTPConnection
from urllib.parse import urlsplit

import numpy as np
import pytest
from PIL import Image
from tests.fixtures.results import BY_PIXELS, clust, picture, read_rows, write_pictures

from clust import ClustWarning, Encoder, InputError, Pipeline, load, view
from clust.inputs.images.files import ImageFiles
from clust.server.finding import closest_in_meaning


def ask(url, path="", body=None, **headers):
    """The status and the content. A path that starts with a slash goes without the token."""
    address = urlsplit(url)
    if body is not None:
        headers.setdefault("Origin", f"http://{address.netloc}")
    connection = HTTPConnection(address.netloc)
    connection.request(
        "GET" if body is None else "POST",
        path if path.startswith("/") else address.path + path,
        json.dumps(body).encode() if isinstance(body, dict) else body,
        {key.replace("_", "-"): value for key, value in headers.items() if value},
    )
    answer = connection.getresponse()
    content = answer.read()
    connection.close()
    is_json = answer.getheader("content-type") == "application/json"
    return answer.status, json.loads(content) if is_json else content


RENAME = {"version": 0, "action": "rename", "cluster": 0, "name": "red"}


@pytest.fixture
def run(photos, tmp_path):
    return shutil.copytree(photos, tmp_path / "run")


def test_only_the_users_own_page_gets_through(run):
    with view(run, browser=False) as served:
        url, address = served.url, urlsplit(served.url)
        assert ask(url)[0] == ask(url, Host=f"localhost:{address.port}")[0] == 200
        [listener] = served._server.servers[0].sockets
        assert listener.getsockname() == ("127.0.0.1", address.port)
        for path in ("/", "/items/0/small.jpg", address.path[:-2] + "/", "/%C3%A9/"):
            assert ask(url, path)[0] == 403
        for host in ("example.test", "127.0.0.1.example.test", "localhost:1@example.test"):
            assert ask(url, Host=host)[0] == 403
        assert ask(url, "items/0", Origin="http://example.test")[0] == 403
        for origin in (None, "null", "http://example.test", "http://127.0.0.1:1"):
            assert ask(url, "edit", RENAME, Origin=origin)[0] == 403
        assert ask(url, "edit", b"", Content_Length="99000000")[0] == 413
        assert ask(url, "edit")[0] == 405
        for path in ("model.json", "../labels.csv", "items/31", "items/-1", "items/0/..%2fx.jpg"):
            assert ask(url, path)[0] == 404
    assert not load(run).names_


def test_the_browser_gets_an_address_that_works_once(run, monkeypatch):
    opened = queue.Queue()
    monkeypatch.setattr("webbrowser.open", opened.put)
    with view(run) as served:
        assert (ticket := opened.get(timeout=60)) not in served.url
        assert [ask(ticket)[0] for _ in range(2)] == [307, 403]
        monkeypatch.setattr("clust.server.guard._TICKET_SECONDS", 0)
        served.open()
        assert ask(opened.get(timeout=60))[0] == 403


def test_a_bad_request_gets_its_cause_and_changes_nothing(run):
    move = {"version": 0, "action": "move", "to": 1}
    with view(run, browser=False) as served:
        for body, cause in (
            (b"[", b"not a JSON object"),
            (RENAME | {"name": "\ud800"}, b"in Unicode"),
            (RENAME | {"cluster": 7}, b"no cluster 7"),
            (RENAME | {"name": "x" * 201}, b"at most 200"),
            (RENAME | {"action": "burn"}, b"burn"),
            (move, b"lacks 'items'"),
            (move | {"items": ["0"]}, b"not understood"),
            (move | {"items": [31]}, b"from 0 to 30"),
            (move | {"items": [10**30]}, b"from 0 to 30"),
        ):
            status, text = ask(served.url, "edit", body)
            assert (status, cause in text) == (400, True), text
        assert b"siglip or text" in ask(served.url, "meaning", {"text": "red"})[1]
        with pytest.raises(InputError, match="Cannot use port"):
            view(run, port=urlsplit(served.url).port)
    assert not load(run).run_.log.done


def test_a_picture_comes_at_full_size_and_only_while_it_is_the_runs_own(tmp_path):
    folder, run = write_pictures(tmp_path / "in", ["1.png", "2.png", "3.png"]), tmp_path / "run"
    picture(8, (3000, 2000)).save(folder / "0.jpg")
    assert clust("pipeline", folder, *BY_PIXELS, "--out", run) == 0
    with view(run, browser=False) as served:
        for size, side in (("small", 256), ("large", 2048), ("full", 3000)):
            assert Image.open(io.BytesIO(ask(served.url, f"items/0/{size}.jpg")[1])).width == side
        assert sorted(ask(served.url, "items/2")[1]["nearest"]) == [0, 1, 3]
        assert ask(served.url, "items/1/large.jpg")[0] == 200
        picture(9).save(tmp_path / "private.png")
        (folder / "1.png").unlink()
        (folder / "1.png").symlink_to(tmp_path / "private.png")
        assert ask(served.url, "items/1/large.jpg")[0] == 404
    moved = folder.rename(tmp_path / "moved")
    with pytest.warns(ClustWarning, match="names only"), view(run, browser=False) as served:
        assert ask(served.url, "items/0/small.jpg")[0] == 404
    with view(run, input=moved, browser=False) as served:
        assert ask(served.url, "items/0/small.jpg")[0] == 200


def test_the_server_finds_in_whole_cells(table):
    with view(table, browser=False) as served:
        assert ask(served.url, "find", {"text": "rome ZOE"})[1] == {"items": [1799]}
        assert ["who", "Zo\u00eb"] in ask(served.url, "items/1799")[1]["cells"]


class Colours(Encoder):
    accepts = (ImageFiles.kind,)

    def transform(self, items, context):
        return np.array([*items.read(lambda image: np.asarray(image).mean(axis=(0, 1)))], "f4")

    def encode_phrases(self, phrases, context):
        return np.eye(3)[[["red", "green", "blue"].index(phrase) for phrase in phrases]]


@pytest.mark.filterwarnings("error::clust.ClustWarning")
@pytest.mark.parametrize("encoder", [Colours(), ["pixels", Colours()]], ids=["alone", "a view"])
def test_a_phrase_finds_by_meaning(encoder, tmp_path):
    folder = write_pictures(tmp_path, [f"{at}.png" for at in range(8)])
    model = Pipeline(encoder=encoder, n_clusters=2).fit(folder).run_.model
    assert set(closest_in_meaning(model, "red", None)[:4]) == {0, 2, 4, 6}
    assert set(closest_in_meaning(model, "blue", None)[:4]) == {1, 3, 5, 7}


def test_closing_brings_the_runs_files_up_to_date(run):
    with view(run, browser=False) as served:
        ask(served.url, "edit", {"version": 0, "action": "merge", "clusters": [1, 0]})
    assert {row["cluster"] for row in read_rows(run / "labels.csv")} == {"1"}
    assert "Merged cluster 0 into cluster 1" in (run / "report.html").read_text()


@pytest.mark.slow
@pytest.mark.parametrize(("ending", "status"), [(signal.SIGTERM, 0), (signal.SIGKILL, -9)])
def test_the_command_loses_no_edit_however_it_ends(run, ending, status):
    command = [sys.executable, "-m", "clust", "view", run, "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert ask(server.stdout.readline().strip(), "edit", RENAME)[0] == 200
        finally:
            server.send_signal(ending)
    assert (server.returncode, load(run).names_) == (status, {0: "red"})


@pytest.mark.slow
def test_a_script_that_never_closes_it_still_leaves_the_report_up_to_date(run):
    script = f"""
import clust.threads
clust.threads.thread_count = lambda: 2
print(clust.view({str(run)!r}, browser=False).url, flush=True)
input()
"""
    pipes = dict.fromkeys(("stdin", "stdout"), subprocess.PIPE)
    with subprocess.Popen([sys.executable, "-c", script], text=True, **pipes) as server:
        assert ask(server.stdout.readline().strip(), "edit", RENAME)[0] == 200
        server.communicate("\n")
    assert "Named cluster 0 red" in (run / "report.html").read_text()
