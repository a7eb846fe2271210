import pickle
import subprocess
import sys
from functools import cache, partial
from unittest import mock

import numpy as np
import pytest
from PIL import Image
from tests.fixtures.tiny_weights import skip_unless_served, write_dinov2, write_siglip

from clust import Context
from clust.inputs.images.files import ImageFiles
from clust.kernels import dispatch, integer_level
from clust.nn.transformer import Runtime
from clust.threads import limit_threads
from clust_plugins.pretrained import batches, pretrained
from clust_plugins.pretrained.dinov2 import Dinov2
from clust_plugins.pretrained.resnet50 import Resnet50
from clust_plugins.pretrained.siglip import Siglip

TINY = {
    "gelu": (Dinov2, write_dinov2),
    "swiglu": (Dinov2, partial(write_dinov2, swiglu=True)),
    "registers": (Dinov2, partial(write_dinov2, registers=4)),
    "tiny siglip": (Siglip, write_siglip),
}
REAL = {"dinov2": Dinov2, "resnet50": Resnet50, "siglip": Siglip}


@pytest.fixture(params=["best", "avx2", "plain"])
def library(request, monkeypatch):
    """What the machine has. A plain one lacks the C++ extension."""
    if request.param == "plain":
        monkeypatch.setattr(dispatch, "_lacking", lambda need: "no compiler")
    if request.param != "avx2" or integer_level() != "avx512":
        yield
        return
    from clust.kernels import _cpu

    _cpu.set_level("avx2")
    yield
    _cpu.set_level("avx512")


@pytest.fixture(
    scope="module",
    params=[*TINY, "dinov2", "resnet50", pytest.param("siglip", marks=pytest.mark.slow)],
)
def model(request, tmp_path_factory):
    if request.param in TINY:
        kind, write = TINY[request.param]
        return kind(weights=str(write(tmp_path_factory.mktemp("tiny"))))
    encoder = REAL[request.param]()
    if not encoder.hub_model.in_cache():
        skip_unless_served(encoder.hub_model.repository)
    encoder.check(Context())
    return encoder


@cache
def by_transformers(encoder, images):
    transformers = pytest.importorskip("transformers")
    network = transformers.AutoModel.from_pretrained(encoder.find_weights(Context()).folder)
    if isinstance(encoder, Siglip):
        prepare, network = transformers.SiglipImageProcessor(), network.vision_model
    else:
        prepare = transformers.BitImageProcessor(
            size={"shortest_edge": 256},
            image_mean=[0.485, 0.456, 0.406],
            image_std=[0.229, 0.224, 0.225],
        )
    pixels = prepare(list(images.read(lambda picture: picture)), return_tensors="pt")
    return network(**pixels).pooler_output.flatten(1).detach().numpy()


def cosines(a, b):
    return (a * b).sum(axis=1) / np.linalg.norm(a, axis=1) / np.linalg.norm(b, axis=1)


@pytest.mark.parametrize("library", ["best", "plain"], indirect=True)
@pytest.mark.usefixtures("library")
def test_float32_equals_transformers(model, photos):
    ours = model.replace(precision="float32").transform(photos, Context())
    np.testing.assert_allclose(ours, by_transformers(model, photos), atol=1e-3)
    assert model.output_width(photos) == ours.shape[1]


@pytest.mark.usefixtures("library")
def test_the_default_is_close_to_transformers(model, photos):
    assert cosines(model.transform(photos, Context()), by_transformers(model, photos)).min() > 0.99


def on_torch(encoder, images, arithmetic):
    """What a GPU runs, with the CPU standing in for it."""
    source = encoder.find_weights(Context())
    preparation = encoder.preparation(source)
    network = encoder.network(source, preparation, Runtime("torch", "cpu", arithmetic))
    crops = images.read(lambda picture: preparation.squares(picture, "auto", exact=True))
    with mock.patch.object(batches, "BATCH", min(2, len(images))):
        return np.concatenate([*batches.run_in_batches(network.start, crops)])


def test_the_float32_network_of_the_gpu_equals_transformers(model, photos):
    ours = on_torch(model, photos.take(np.arange(3)), "float32")
    np.testing.assert_allclose(ours, by_transformers(model, photos)[:3], atol=1e-3)


def test_the_float16_network_of_the_gpu_is_close(model, photos):
    torch = pytest.importorskip("torch")
    if torch.cuda.is_available():
        ours = model.transform(photos, Context(device="cuda"))
    else:
        ours = on_torch(model, photos.take(np.array([0])), "float16")
    assert cosines(ours, by_transformers(model, photos)[: len(ours)]).min() > 0.999


@pytest.mark.usefixtures("library")
def test_neither_threads_nor_other_pictures_change_a_bit(model, photos):
    with limit_threads(3):
        together = model.transform(photos.take(np.arange(3)), Context())
    with limit_threads(1):
        pretrained._load.cache_clear()
        apart = model.transform(photos.take(np.array([2])), Context())
    np.testing.assert_array_equal(apart, together[2:])


def test_odd_pictures_are_encoded_and_broken_ones_passed_over(tiny_dinov2, tmp_path):
    shapes = [("L", (1, 1)), ("RGBA", (32, 32)), ("RGB", (320, 736)), ("P", (4000, 30))]
    for mode, size in shapes:
        Image.new(mode, size).save(tmp_path / f"{mode}.png")
    (tmp_path / "empty.png").touch()
    images = ImageFiles(tmp_path, ["empty.png", *(f"{mode}.png" for mode, _ in shapes)])
    encoder = Dinov2(weights=str(tiny_dinov2))
    vectors = encoder.transform(images.reporting_to(unreadable := {}), Context())
    assert (vectors.shape, vectors.dtype, [*unreadable]) == ((4, 48), np.float32, [0])
    assert np.isfinite(vectors).all()
    assert len(encoder.transform(images.take(np.array([0])), Context())) == 0


def test_the_cache_key_follows_weights_precision_and_device(tmp_path):
    encoder = Dinov2(weights=str(write_dinov2(tmp_path / "a")))
    key = encoder.cache_key(Context())
    assert key == Dinov2(weights=str(write_dinov2(tmp_path / "b"))).cache_key(Context())
    assert key != encoder.replace(precision="float32").cache_key(Context())
    assert key != encoder.replace(framing="crop").cache_key(Context())
    (write_dinov2(tmp_path / "b") / "preprocessor_config.json").write_text('{"resample": 2}')
    assert key != Dinov2(weights=str(tmp_path / "b")).cache_key(Context())
    assert key != encoder.cache_key(Context(device="cuda"))
    write_dinov2(tmp_path / "a", seed=1)
    assert key != encoder.cache_key(Context())


def test_a_run_needs_no_torch_and_a_cached_run_no_model(tiny_dinov2, photos):
    code = f"""
import sys
from clust import Context
from clust.io.cache import encode_cached
from clust.io.cache_store import cache_folder
from clust.inputs.reading import read_input
from clust_plugins.pretrained.pretrained import _load
encoder = Context().build("encoder", "dinov2", weights={str(tiny_dinov2)!r})
encoder.check(Context())
encode_cached(encoder, read_input({str(photos.root)!r}).items, Context(), cache_folder())
print("torch" in sys.modules, _load.cache_info().misses)
"""
    runs = [subprocess.check_output([sys.executable, "-c", code], text=True) for _ in range(2)]
    assert runs == ["False 1\n", "False 0\n"]


def test_the_model_is_loaded_once_and_is_no_part_of_a_pickle(tiny_dinov2, photos):
    pretrained._load.cache_clear()
    encoder = Dinov2(weights=str(tiny_dinov2))
    for one in (encoder, encoder, pickle.loads(pickle.dumps(encoder))):
        one.transform(photos, Context())
    assert pretrained._load.cache_info().misses == 1
    assert len(pickle.dumps(encoder)) < 1000


@pytest.mark.parametrize(
    "model", ["tiny siglip", pytest.param("siglip", marks=pytest.mark.slow)], indirect=True
)
def test_phrases_land_where_transformers_puts_them(model):
    transformers, torch = pytest.importorskip("transformers"), pytest.importorskip("torch")
    folder, phrases = model.find_weights(Context()).folder, ["A photo of a cat", "dog " * 99, ""]
    tokenizer = transformers.PreTrainedTokenizerFast(
        tokenizer_file=str(folder / "tokenizer.json"), pad_token="</s>"
    )
    theirs = transformers.AutoModel.from_pretrained(folder).requires_grad_(False)
    length = theirs.config.text_config.max_position_embeddings
    tokens = tokenizer(
        [*map(str.lower, phrases)], padding="max_length", truncation=True, max_length=length
    )
    out = theirs(torch.tensor(tokens["input_ids"]), torch.zeros(1, 3, 224, 224))
    exact = model.replace(precision="float32").encode_phrases(phrases, Context())
    np.testing.assert_allclose(exact, out.text_embeds, atol=1e-5)
    assert cosines(model.encode_phrases(phrases, Context()), exact).min() > 0.995
    odds = model.match_odds(exact @ out.image_embeds.numpy().T, Context())
    np.testing.assert_allclose(odds, out.logits_per_text, atol=0.01)


@pytest.mark.parametrize("library", ["plain"], indirect=True)
@pytest.mark.usefixtures("library")
def test_a_run_on_the_references_says_so(tiny_dinov2, photos):
    Dinov2(weights=tiny_dinov2).transform(photos, context := Context())
    (message,) = context.journal.messages
    assert "reference kernels" in message.text
    assert "no compiler" in message.text


def test_embedding_imports_nothing_of_the_fit(tiny_dinov2, photos, tmp_path):
    code = "import atexit, sys; atexit.register(lambda: print(*sys.modules)); import clust.cli"
    arguments = ["embed", photos.root, "--out", tmp_path / "x.npy", "--encoder", "dinov2"]
    arguments += ["--device", "cpu", "--set", f"dinov2.weights={tiny_dinov2}"]
    loaded = set(
        subprocess.check_output(
            [sys.executable, "-c", f"{code}; clust.cli.main()", *arguments], text=True
        ).split()
    )
    assert "clust.nn.transformer.cpu" in loaded
    assert not loaded & {"torch", "scipy", "numba", "pandas", "clust.engine.model"}
