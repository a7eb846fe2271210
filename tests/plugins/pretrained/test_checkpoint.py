import os
import shutil
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from safetensors.numpy import load_file, save_file
from tests.fixtures.tiny_weights import write_dinov2

from clust import Context, InputError
from clust_plugins.pretrained.dinov2 import Dinov2
from clust_plugins.pretrained.resnet50 import Resnet50


@pytest.fixture
def check_with_dead_hub(tmp_path):
    """Checks the encoder in a new process; returns its output and the requests that it made."""
    requests = []

    class Down(BaseHTTPRequestHandler):
        def do_HEAD(self):
            requests.append(self.path)
            self.send_error(503)

        do_GET = do_HEAD

    def check(options=""):
        code = f"""
import clust
try:
    clust.Context().build("encoder", "dinov2", {options}).check(clust.Context())
except clust.InputError as error:
    print(error)
"""
        hub = {
            "HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}",
            "HF_HOME": str(tmp_path),
            "HF_HUB_CACHE": str(tmp_path),
        }
        command = [sys.executable, "-c", code]
        return subprocess.check_output(command, env=os.environ | hub, text=True), requests

    with HTTPServer(("127.0.0.1", 0), Down) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield check
        server.shutdown()


def test_a_filled_cache_or_a_folder_makes_no_connection(check_with_dead_hub, tmp_path):
    folder = write_dinov2(tmp_path / "weights")
    assert check_with_dead_hub(f"weights={str(folder)!r}") == ("", [])
    home = tmp_path / "models--facebook--dinov2-small"
    shutil.copytree(folder, home / "snapshots" / "abc")
    (home / "refs").mkdir()
    (home / "refs" / "main").write_text("abc")
    assert check_with_dead_hub() == ("", [])


def test_an_empty_cache_fails_at_once_and_says_what_to_fetch(check_with_dead_hub):
    message, requests = check_with_dead_hub("size='giant'")
    assert "hf download facebook/dinov2-giant" in message
    assert "--set dinov2.weights=" in message
    assert sum("dinov2" in path for path in requests) <= 1


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("model.safetensors", None, "has no model.safetensors.*hf download"),
        ("model.safetensors", "cut short", "Cannot read .*model.safetensors"),
        ("config.json", "{", "Cannot read .*config.json"),
        ("config.json", "{}", "lacks 'model_type'"),
    ],
)
def test_a_faulty_folder_is_refused(tmp_path, name, content, message):
    (write_dinov2(tmp_path) / name).unlink()
    if content:
        (tmp_path / name).write_text(content)
    with pytest.raises(InputError, match=message):
        Dinov2(weights=str(tmp_path)).check(Context())


def test_another_kind_of_model_is_refused(tmp_path):
    with pytest.raises(InputError, match="'dinov2', not 'resnet'"):
        Resnet50(weights=str(write_dinov2(tmp_path))).check(Context())


def test_a_missing_tensor_is_named(tmp_path, photos):
    tensors = load_file(path := write_dinov2(tmp_path) / "model.safetensors")
    save_file({name: t for name, t in tensors.items() if name != "layernorm.bias"}, path)
    with pytest.raises(InputError, match=r"layernorm\.bias"):
        Dinov2(weights=str(tmp_path)).transform(photos, Context())


@pytest.mark.parametrize("swiglu", [False, True])
def test_a_classifier_saved_by_transformers_in_float16_is_read(tmp_path, photos, swiglu):
    transformers = pytest.importorskip("transformers")
    plain = write_dinov2(tmp_path / "plain", swiglu=swiglu)
    classifier = transformers.Dinov2ForImageClassification.from_pretrained(plain)
    classifier.half().save_pretrained(tmp_path / "saved")
    before, after = (
        Dinov2(weights=str(folder), precision="float32").transform(photos, Context())
        for folder in (plain, tmp_path / "saved")
    )
    assert after == pytest.approx(before, abs=0.01)
