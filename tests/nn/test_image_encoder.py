"""What `drse` and `sweac` promise alike."""

from contextlib import nullcontext

import numpy as np
import pytest
import torch
from PIL import Image
from tests.fixtures.shapes import noisy_shapes

import clust
from clust import Context, InputError, Pipeline
from clust.api.messages import Journal
from clust.api.progress import Progress
from clust.inputs.images.in_memory import ImageArray
from clust.nn import training
from clust.threads import limit_threads

X = noisy_shapes(48)[0]
TINY = {
    "drse": {"pretrain_epochs": 2, "epochs": 3, "batch_size": 32},
    "sweac": {"epochs": 3, "batch_size": 24, "width": 4, "blocks": 1, "groups": 2}
    | {"n_prototypes": 16, "head_width": 16, "small_views": 1, "learning_rate": 0.01},
}

pytestmark = pytest.mark.filterwarnings("ignore::clust.ClustWarning")


@pytest.fixture(autouse=True)
def one_thread():
    with limit_threads(1):
        yield


@pytest.fixture(params=TINY)
def name(request):
    return request.param


def pipeline(name, n_clusters=3, options=(), **arguments):
    options = {name: TINY[name] | dict(options)}
    return Pipeline(encoder=name, n_clusters=n_clusters, options=options, **arguments)


def embed(name, pixels=X, **shared):
    context = Context(requested_clusters=3, **shared)
    encoder = context.build("encoder", name, **TINY[name])
    return encoder, encoder.fit_transform(ImageArray(pixels), context)


def test_the_seed_decides_and_global_generators_are_left_alone(name):
    before = torch.get_rng_state()
    first, again, other = (embed(name, seed=seed)[1] for seed in (0, 0, 1))
    assert torch.equal(torch.get_rng_state(), before)
    np.testing.assert_array_equal(first, again)
    assert not np.allclose(first, other)


def test_a_saved_model_predicts_alike_in_any_batch(name, tmp_path):
    model, new = pipeline(name).fit(X), noisy_shapes(70, seed=1)[0]
    model.save(tmp_path / "run")
    loaded = clust.load(tmp_path / "run")
    np.testing.assert_array_equal(loaded.predict(X), model.labels_)
    np.testing.assert_array_equal(loaded.predict(new), model.predict(new))
    np.testing.assert_array_equal(loaded.predict(new[-1:]), model.predict(new)[-1:])


def test_equal_pictures_get_equal_vectors(name):
    vectors = embed(name, np.concatenate([X, X[:19]]))[1]
    np.testing.assert_array_equal(vectors[48:], vectors[:19])


class Stopping(Progress):
    def __init__(self, steps):
        self.left = steps

    def task(self, description, total=None):
        return nullcontext(self.advance)

    def advance(self, steps):
        self.left -= steps
        if self.left < 0:
            raise KeyboardInterrupt


@pytest.mark.parametrize(("name", "steps"), [("drse", 2), ("drse", 8), ("sweac", 4)])
def test_a_stopped_training_resumes_to_the_same_vectors(name, steps, tmp_path, monkeypatch):
    monkeypatch.setattr(training, "SAVE_SECONDS", 0)
    with pytest.raises(KeyboardInterrupt):
        embed(name, workspace=tmp_path, progress=Stopping(steps))
    journal = Journal()
    resumed = embed(name, workspace=tmp_path, journal=journal)[1]
    assert any("checkpoint" in text for _, text in journal.messages)
    np.testing.assert_array_equal(resumed, embed(name)[1])


def test_a_folder_of_colour_pictures_of_several_sizes(name, tmp_path):
    for at, pixels in enumerate(X[:14]):
        picture = Image.fromarray(np.stack([pixels, pixels // 2, 255 - pixels], axis=2))
        picture.resize((20 + 15 * at, 40)).save(tmp_path / f"{at:02}.png")
    (tmp_path / "broken.png").write_bytes(b"no picture")
    model = pipeline(name).fit(tmp_path)
    assert model.run_.model.plan.encoder.component.shape_ == [32, 32, 3]
    assert [item for item, _ in model.skipped_] == ["broken.png"]
    np.testing.assert_array_equal(model.predict(tmp_path), model.labels_)
    assert model.predict(X[:5]).shape == (5,)


def test_grey_pictures_train_one_channel_and_keep_their_size(name):
    encoder, vectors = embed(name, X[:, :, :11])
    assert encoder.shape_ == [16, 11, 1]
    coloured = ImageArray(np.stack([X, X // 2, X // 3], axis=3))
    assert encoder.transform(coloured, Context()).shape == vectors.shape


@pytest.mark.parametrize(
    ("data", "n_clusters", "message"),
    [
        (X.reshape(48, -1), 3, "takes images, not an array of vectors. Use --encoder none"),
        (X[:, :7, :7], 3, "at least 8 x 8 pixels, not 7 x 7. Use --encoder pixels"),
        (np.where(X > 250, np.nan, X), 3, "NaN"),
        (X, None, "Give -k K"),
        (X, 1, "at least 2 clusters"),
        (X, 49, "49 clusters of 48"),
        (X[[0, 1] * 10], 3, "3 clusters of 2 distinct images"),
    ],
)
def test_what_cannot_work_is_refused(name, data, n_clusters, message):
    with pytest.raises(InputError, match=message):
        pipeline(name, n_clusters).fit(data)
