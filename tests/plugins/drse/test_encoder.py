from typing import ClassVar

import numpy as np
import pytest
import torch
from sklearn.metrics import adjusted_rand_score
from tests.fixtures.results import said
from tests.fixtures.shapes import noisy_shapes

import clust_plugins.standard
from clust import Context, Descriptor, InputError, Pipeline, Refiner, hookimpl
from clust.api.registry import Registry
from clust.engine.config import Config
from clust.inputs.images.in_memory import ImageArray
from clust.nn.augment import as_images
from clust.nn.seeding import seeded, torch_generator
from clust.nn.training import Step
from clust.threads import limit_threads
from clust_plugins.drse.encoder import Drse
from clust_plugins.drse.network import Autoencoder
from clust_plugins.drse.objectives import Clustering, Reconstruction
from clust_plugins.drse.refresh import PseudoLabels, renumbered
from clust_plugins.drse.student import fitted_centers, probabilities

X, Y = noisy_shapes(60)


class Spy(Refiner):
    """The leading principal components, turned and scaled."""

    calls: ClassVar[list] = []
    columns: int = 2
    angle: float = 0.0

    def fit_transform(self, features, context):
        self.calls.append(("cold", features.values))
        return self._output(features)

    def refit(self, features, previous, context):
        self.calls.append(("warm", features.values))
        return self._output(features)

    def _output(self, features):
        rows = features.space.vectors[:, : self.columns].copy()
        turned = (rows[:, 0] + 1j * rows[:, 1]) * np.exp((1 + 1j) * self.angle)
        rows[:, 0], rows[:, 1] = turned.real, turned.imag
        return rows


class SpyPlugin:
    @hookimpl
    def clust_refiners(self):
        return [Descriptor("spy", "", "clust_plugins.drse:Spy")]


@pytest.fixture
def fit(monkeypatch):
    monkeypatch.setattr("clust_plugins.drse.Spy", Spy, raising=False)
    registry = Registry()
    registry.add("standard", clust_plugins.standard)
    registry.add("spy", SpyPlugin())

    def fit(spy=(), **options):
        options.setdefault("pretrain_epochs", 0)
        Spy.calls.clear()
        context = Context(requested_clusters=3, registry=registry, settings={"spy": dict(spy)})
        usual = {"refresh": "stages", "refiner": "spy", "epochs": 2, "batch_size": 32}
        encoder = Drse(**usual | options)
        with limit_threads(1):
            encoder.fit_transform(ImageArray(X), context)
        return encoder, context

    return fit


def starts():
    return [start for start, _ in Spy.calls]


def test_the_refiner_sees_all_rows_once_an_epoch_and_never_in_pretraining(fit):
    encoder, _ = fit(pretrain_epochs=2, epochs=3, latent_dim=5)
    assert starts() == ["cold", "warm", "warm", "warm"]
    assert {(type(rows), rows.shape) for _, rows in Spy.calls} == {(np.ndarray, (60, 5))}
    assert len(encoder.losses_) == 5


def test_refreshes_can_be_rarer_or_cold(fit):
    fit(epochs=4, refresh_every=3, warm_start=False)
    assert starts() == ["cold"] * 3


def test_centres_are_latent_means_whatever_the_refiners_width(fit):
    encoder, _ = fit({"columns": 3}, latent_dim=5)
    latent = Spy.calls[-1][1]
    means = [latent[encoder.pseudo_labels_ == label].mean(axis=0) for label in range(3)]
    np.testing.assert_allclose(encoder.centers_, means, atol=1e-5)


def test_turning_and_scaling_the_refiners_output_changes_nothing(fit):
    plain, turned = (fit({"angle": angle}, pretrain_epochs=3)[0] for angle in (0, 1))
    assert adjusted_rand_score(plain.pseudo_labels_, turned.pseudo_labels_) == 1


def test_training_stops_once_the_labels_stand(fit):
    assert len(fit(pretrain_epochs=1, epochs=30, tol=0.001)[0].losses_) < 11


def test_training_does_not_stop_while_the_losses_are_brought_in(fit):
    encoder, context = fit(epochs=12, tol=0.5)
    assert len(encoder.losses_) == 12
    assert any("tol has no effect" in text for _, text in context.journal.messages)


@pytest.mark.parametrize(
    "variant",
    [
        {"augment": False},
        {"refiner": "none", "center_weight": 0},
        {"assigner": "tree", "center_rate": 0},
    ],
    ids=str,
)
def test_each_variant_trains(fit, variant):
    losses = fit(epochs=1, **variant)[0].losses_
    assert 0 < losses[0] != fit(epochs=1)[0].losses_[0]


def test_the_tsne_variant_gives_pseudo_labels():
    options = {"drse": {"refiner": "tsne", "epochs": 0}, "tsne": {"max_iter": 250}}
    assert Pipeline(preset="drse", n_clusters=3, options=options).fit(X).n_clusters_ == 3


def test_an_assigner_that_finds_its_own_k_is_held_to_ours(fit):
    encoder, _ = fit(assigner="hdbscan", refiner="layout")
    assert set(encoder.pseudo_labels_) == {0, 1, 2}


def test_chains_build_no_stage_so_that_settings_for_one_count_as_unused():
    context = Context(requested_clusters=3)
    encoder = Drse(pretrain_epochs=0, epochs=1)
    encoder.check(context)
    encoder.fit_transform(ImageArray(X), context)
    assert not context.journal.built


def test_a_collapse_is_reported(fit):
    assert not said(fit()[1], "warning")
    flat = np.zeros((20, 64), np.uint8)
    flat[:, -1] = 255
    flat[np.arange(20), np.arange(20)] = 1
    context = Context(requested_clusters=3)
    Drse(pretrain_epochs=0, epochs=1).fit_transform(ImageArray(flat.reshape(20, 8, 8)), context)
    assert "collapsed" in said(context, "warning")[0]


def test_the_loss_is_the_sum_of_the_papers_three():
    options = Drse(augment=False, precision="float32", center_weight=0.3, target="sharpened")
    pixels, rows = torch.from_numpy(X[..., None]), torch.arange(20)
    network = seeded(lambda: Autoencoder(16, 16, 1, 3))
    objective = Clustering(network, pixels, options, Context(requested_clusters=3))
    clean, step = objective.refresh(0), Step(0, 0, torch_generator(0))
    centers, labels, images = (
        objective.centers,
        objective.pseudo.labels[rows],
        as_images(pixels[rows]),
    )
    q = 1 / (1 + torch.cdist(clean, centers) ** 2)
    q = q / q.sum(dim=1, keepdim=True)
    p = q**2 / q.sum(dim=0)
    p = p / p.sum(dim=1, keepdim=True)
    rebuilding = (network.decode(clean[rows]) - images).square().mean()
    pull = 0.5 * (clean[rows] - centers[labels]).square().sum() / 20
    expected = rebuilding + (p * (p / q).log())[rows].sum() / 20 + 0.3 * pull
    torch.testing.assert_close(
        Reconstruction(network, pixels, options).loss(rows, step), rebuilding
    )
    torch.testing.assert_close(objective.loss(rows, step), expected)
    assert not torch.equal(objective.centers, centers)


def test_the_head_learns_the_pseudo_labels_unless_told_otherwise():
    parts = seeded(lambda: Autoencoder(16, 16, 1, 3)), torch.from_numpy(X[..., None])
    objective = Clustering(*parts, Drse(), Context(requested_clusters=3))
    objective.refresh(0)
    assert torch.equal(objective.target, torch.eye(3)[objective.pseudo.labels])


@pytest.mark.parametrize(("preset", "schedule"), [("drse", (0, 300)), ("drse+", (200, 50))])
def test_the_presets_are_the_papers_recipe(preset, schedule):
    options = Drse(**Config.preset(preset, Context().registry).options["drse"])
    assert (options.pretrain_epochs, options.epochs) == schedule
    assert (options.refresh, options.assigner, options.refresh_every) == ("stages", "kmeans", 1)
    assert (options.batch_size, options.cooldown) == (256, 0)
    assert min(options.head_weight, options.center_weight) > 0


@pytest.mark.parametrize(("cooldown", "factors"), [(0, [1, 1, 1, 1]), (0.5, [1, 1, 1, 0.5])])
def test_the_step_falls_over_the_cooldown(cooldown, factors):
    network, pixels = seeded(lambda: Autoencoder(16, 16, 1, 3)), torch.from_numpy(X[..., None])
    objective = Reconstruction(network, pixels, Drse(pretrain_epochs=4, cooldown=cooldown))
    assert [objective.rate_factor(Step(epoch, 0, None)) for epoch in range(4)] == factors


def test_without_pretraining_the_pixels_give_the_first_labels(shared_data):
    coil, encoder = (
        np.load(shared_data / "images" / "coil20.npz"),
        Drse(pretrain_epochs=0, epochs=0),
    )
    encoder.fit_transform(ImageArray(coil["x"]), Context(requested_clusters=20))
    assert adjusted_rand_score(coil["y"], encoder.pseudo_labels_) > 0.95


def test_without_pretraining_the_first_labels_outlast_the_first_epochs():
    options = Drse(**Config.preset("drse", Context().registry).options["drse"])
    pseudo = PseudoLabels(torch.from_numpy(X[..., None]), 3, options, Context(requested_clusters=3))
    noise = np.random.default_rng(0).normal(size=(len(X), 3)).astype("f4")
    first = pseudo.renew(noise, 0)
    np.testing.assert_array_equal(pseudo.renew(noise, 29), first)
    assert pseudo.changed == 1
    pseudo.renew(noise, 30)
    assert pseudo.changed < 1


@pytest.mark.parametrize(("epoch", "share"), [(4, 1 / 16), (9, 1)])
def test_without_pretraining_the_clustering_losses_come_in_slowly(epoch, share):
    parts = seeded(lambda: Autoencoder(16, 16, 1, 3)), torch.from_numpy(X[..., None])
    options = Drse(epochs=10, augment=False, precision="float32", center_rate=0)
    objective = Clustering(*parts, options, Context(requested_clusters=3))
    objective.refresh(0)
    rows, step = torch.arange(20), Step(epoch, 0, torch_generator(0))
    rebuilding, full = objective.rebuild(rows, step)[1], objective.loss(rows, step)
    objective.options = options.replace(pretrain_epochs=0)
    torch.testing.assert_close(
        objective.loss(rows, step), torch.lerp(rebuilding, full, float(share))
    )


@pytest.mark.slow
def test_the_defaults_come_within_reach_of_the_paper_on_coil20(shared_data):
    coil = np.load(shared_data / "images" / "coil20.npz")
    scores = Pipeline(encoder="drse", n_clusters=20, threads=1).fit(coil["x"], coil["y"]).scores_
    assert scores["acc"] > 0.973 - 0.03
    assert scores["nmi"] > 0.971 - 0.03


def test_fitted_centres_part_long_clusters_that_their_means_cut_across():
    rng, labels = np.random.default_rng(0), np.arange(400) % 2
    vectors = np.float32(rng.normal(size=(400, 2)) * [3, 0.2] + np.outer(labels, [2, 2]) + 50)
    means = np.stack([vectors[labels == label].mean(axis=0) for label in (0, 1)])
    before, after = (
        np.mean(probabilities(centers, 1, vectors).argmax(axis=1) == labels)
        for centers in (means, fitted_centers(vectors, labels, means, 200, Context()))
    )
    assert before < 0.8 < 0.99 < after


def test_labels_keep_their_numbers_between_refreshes():
    found = renumbered(np.array([2, 2, 0, 0, 1, 0]), np.array([0, 0, 1, 1, 2, 2]), 3)
    assert found.tolist() == [0, 0, 1, 1, 2, 1]


def test_it_learns_three_shapes():
    options = {
        "drse": {"pretrain_epochs": 3, "epochs": 8, "batch_size": 32, "precision": "float32"}
    }
    model = Pipeline(encoder="drse", n_clusters=3, options=options, threads=1)
    model.fit(*noisy_shapes(300))
    network = model.run_.model.plan.encoder.component.trained_network()
    images = as_images(torch.from_numpy(X[..., None]))
    assert (network.decode(network(images)) - images).square().mean() < images.var()
    assert model.scores_["acc"] > 0.9
    new, classes = noisy_shapes(60, seed=1)
    assert adjusted_rand_score(classes, model.predict(new)) > 0.9


@pytest.mark.parametrize(
    ("count", "options", "message"),
    [
        (10, {}, "more images than its 10 neighbours"),
        (60, {"refresh": "stages", "refiner": "umapp"}, "mean 'umap'"),
        (60, {"refiner": "tsne"}, "need --set drse.refresh=stages"),
    ],
)
def test_what_cannot_work_is_refused(count, options, message):
    with pytest.raises(InputError, match=message):
        Pipeline(encoder="drse", n_clusters=3, options={"drse": options}).fit(X[:count])
