import numpy as np
import pytest
import torch
from torch import nn

from clust import Context, InputError
from clust.nn import training
from clust.nn.seeding import dropout, seeded
from clust.nn.state import from_arrays, in_batches, to_arrays
from clust.nn.training import Objective, Recipe, train

X = np.random.default_rng(0).normal(size=(50, 4)).astype(np.float32)
RECIPE = Recipe(epochs=6, batch_size=16, learning_rate=0.05, weight_decay=0.01)


class Regression(Objective):
    def __init__(self, stop_at=None):
        super().__init__()
        self.layers = nn.Sequential(nn.Linear(4, 8), nn.BatchNorm1d(8), nn.Linear(8, 1))
        self.unused = nn.Parameter(torch.ones(1))
        self.stop_at, self.batches = stop_at, []

    def loss(self, rows, step):
        if step.index == self.stop_at:
            raise KeyboardInterrupt
        self.batches.append(rows)
        x = torch.from_numpy(X)[rows]
        return (self.layers(dropout(x, 0.1, step.generator))[:, 0] - x.sum(1)).square().mean()


def fit(context=None, recipe=RECIPE, data=X, **options):
    objective = seeded(lambda: Regression(**options))
    losses = train(objective, len(X), recipe, context or Context(), name="fit", identity=[data])
    return objective, losses


@pytest.fixture
def stopped(tmp_path, monkeypatch):
    monkeypatch.setattr(training, "SAVE_SECONDS", 0)
    with pytest.raises(KeyboardInterrupt):
        fit(Context(workspace=tmp_path / "work"), stop_at=14)
    return tmp_path / "work"


def test_learns_without_touching_the_global_generator():
    before = torch.get_rng_state()
    objective, losses = fit(recipe=Recipe(epochs=20, batch_size=25, learning_rate=0.05))
    seeded(lambda: [nn.TransformerEncoderLayer(8, 2), nn.init.orthogonal_(torch.randn(3, 3))])
    assert torch.equal(torch.get_rng_state(), before)
    assert losses[-1] < losses[0] / 3
    assert objective.unused.item() == 1
    assert not objective.training


@pytest.mark.parametrize("chosen", ["tf32", "ieee"])
def test_cudnn_is_exact_while_training_only(monkeypatch, request, chosen):
    cudnn, seen = torch.backends.cudnn, set()
    request.addfinalizer(lambda: setattr(cudnn.conv, "fp32_precision", "tf32"))
    cudnn.conv.fp32_precision = chosen

    def settings():
        return cudnn.deterministic, cudnn.conv.fp32_precision

    monkeypatch.setattr(Regression, "start_epoch", lambda *_: seen.add(settings()))
    fit()
    assert seen == {(True, "ieee")}
    assert settings() == (False, chosen)


def test_the_seed_decides_the_result():
    np.testing.assert_array_equal(fit()[1], fit()[1])
    assert not np.array_equal(fit()[1], fit(Context(seed=1))[1])


@pytest.mark.parametrize(
    ("size", "drop_last", "sizes"),
    [(20, False, [20, 20, 10]), (20, True, [20, 20]), (64, True, [50])],
)
def test_an_epoch_takes_each_item_at_most_once(size, drop_last, sizes):
    recipe = Recipe(epochs=1, batch_size=size, learning_rate=0.1, drop_last=drop_last)
    batches = fit(recipe=recipe)[0].batches
    assert [len(rows) for rows in batches] == sizes
    assert len(torch.cat(batches).unique()) == sum(sizes)


def test_steps_are_those_of_torchs_adam():
    class Bowl(Objective):
        def __init__(self):
            super().__init__()
            self.point = nn.Parameter(torch.tensor([1.0, -2.0]))

        def loss(self, rows, step):
            return self.point.pow(4).sum()

    ours, theirs = Bowl(), Bowl()
    train(ours, 1, RECIPE, Context(), name="bowl", identity=[])
    optimizer = torch.optim.Adam(theirs.parameters(), lr=0.05, weight_decay=0.01)
    for _ in range(RECIPE.epochs):
        optimizer.zero_grad()
        theirs.loss(None, None).backward()
        optimizer.step()
    torch.testing.assert_close(ours.point, theirs.point)


def test_a_stopped_training_resumes_to_the_same_bits(stopped):
    whole, losses = fit()
    resumed, resumed_losses = fit(Context(workspace=stopped))
    assert len(resumed.batches) == 12
    np.testing.assert_array_equal(resumed_losses, losses)
    np.testing.assert_equal(to_arrays(resumed), to_arrays(whole))


def test_a_checkpoint_of_another_training_is_ignored(stopped):
    assert len(fit(Context(workspace=stopped), data=X + 1)[0].batches) == 24
    assert len(fit(Context(workspace=stopped, seed=1))[0].batches) == 24


def test_a_damaged_checkpoint_is_ignored(stopped):
    (path,) = stopped.iterdir()
    path.write_bytes(path.read_bytes()[:-20])
    assert len(fit(Context(workspace=stopped))[0].batches) == 24


def test_divergence_names_the_option():
    with pytest.raises(InputError, match=r"fit\.learning_rate"):
        fit(recipe=Recipe(epochs=3, batch_size=16, learning_rate=1e30))


def test_arrays_restore_a_network():
    layers, x = fit()[0].layers, torch.from_numpy(X)
    restored = from_arrays(seeded(Regression, 5).layers, to_arrays(layers))
    torch.testing.assert_close(in_batches(restored, x, 7), layers(x))
