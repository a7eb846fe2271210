import hashlib
import os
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

REVISION = Dinov2().hub_model.revision


@pytest.fixture
def check_with_hub(tmp_path):
    """Checks the encoder in a new process, against a hub that first answers with `faults`.

    Returns the output and the paths that were asked for.
    """
    served, requests, waiting = write_dinov2(tmp_path / "weights"), [], []

    class Hub(BaseHTTPRequestHandler):
        def do_HEAD(self):
            file = served / self.path.rpartition("/")[2]
            if "dinov2" not in self.path or not file.is_file():
                return self.send_error(404)
            requests.append(self.path)
            status = waiting.pop() if waiting else 401 if "Authorization" in self.headers else 200
            content = file.read_bytes() if status == 200 else b""
            self.send_response(status)
            self.send_header("Retry-After", "0")
            self.send_header("X-Repo-Commit", REVISION)
            self.send_header("ETag", hashlib.sha256(content).hexdigest())
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            return self.wfile.write(content * (self.command == "GET"))

        do_GET = do_HEAD

    def check(options="", faults=(), **variables):
        code = f"""
import clust
try:
    (encoder := clust.Context().build("encoder", "dinov2", {options})).check(clust.Context())
    print(encoder.weights_mark_, end="")
except clust.InputError as error:
    print(error)
"""
        waiting[:], requests[:] = faults, []
        hub = {
            "HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}",
            "HF_HOME": str(tmp_path),
            "HF_HUB_CACHE": str(tmp_path),
            "HF_TOKEN": "",
        }
        command, environment = [sys.executable, "-c", code], os.environ | hub | variables
        return subprocess.check_output(command, env=environment, text=True), [*requests]

    with HTTPServer(("127.0.0.1", 0), Hub) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield check
        server.shutdown()


def test_one_revision_is_fetched_once_despite_a_busy_hub_and_a_stale_token(
    check_with_hub, tmp_path
):
    mark, requests = check_with_hub(f"weights={str(tmp_path / 'weights')!r}")
    assert (len(mark), requests) == (16, [])
    output, requests = check_with_hub(faults=[429, 503], HF_TOKEN="hf_stale")
    assert output == mark
    assert all(f"/resolve/{REVISION}/" in path for path in requests)
    assert check_with_hub() == (mark, [])


@pytest.mark.parametrize(("status", "tries"), [(503, 5), (403, 1)])
def test_a_hub_that_keeps_failing_says_what_to_fetch(check_with_hub, status, tries):
    message, requests = check_with_hub("size='giant'", faults=[status] * 99)
    assert "hf download facebook/dinov2-giant" in message
    assert "--set dinov2.weights=" in message
    assert len(requests) == tries


def test_a_fitted_encoder_refuses_weights_that_differ_anywhere(tmp_path):
    (encoder := Dinov2(weights=write_dinov2(tmp_path, width=192))).check(Context())
    tensors = load_file(path := tmp_path / "model.safetensors")
    tail = path.read_bytes()[-(1 << 20) :]
    tensors["embeddings.cls_token"] += 1
    save_file(tensors, path, metadata={"format": "pt"})
    assert path.read_bytes()[-(1 << 20) :] == tail
    with pytest.raises(InputError, match="not those that the model was fitted with"):
        encoder.check(Context())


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


@pytest.mark.parametrize(("swiglu", "half"), [(False, "half"), (True, "bfloat16")])
def test_a_classifier_saved_by_transformers_in_16_bits_is_read(tmp_path, photos, swiglu, half):
    transformers = pytest.importorskip("transformers")
    plain = write_dinov2(tmp_path / "plain", swiglu=swiglu)
    classifier = transformers.Dinov2ForImageClassification.from_pretrained(plain)
    getattr(classifier, half)().save_pretrained(tmp_path / "saved")
    before, after = (
        Dinov2(weights=str(folder), precision="float32").transform(photos, Context())
        for folder in (plain, tmp_path / "saved")
    )
    assert after == pytest.approx(before, abs=0.05)
