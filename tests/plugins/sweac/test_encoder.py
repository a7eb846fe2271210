import numpy as np
import pytest
import torch
from sklearn.metrics import adjusted_rand_score
from tests.fixtures.shapes import noisy_shapes

from clust import Context, InputError, Pipeline
from clust.nn.augment import as_images
from clust.nn.seeding import seeded, torch_generator
from clust.nn.training import Recipe, Step, train
from clust_plugins.sweac.encoder import Sweac
from clust_plugins.sweac.head_walk import train_on_walks
from clust_plugins.sweac.network import Backbone, cluster_head
from clust_plugins.sweac.objective import Swapping

X, Y = noisy_shapes(96)
TINY = {"width": 8, "blocks": 1, "groups": 2, "n_prototypes": 32, "head_width": 64}
TINY |= {"batch_size": 32, "epochs": 2}
ROWS = torch.arange(8)


def objective(n_steps=100, pixels=X[..., None], **options):
    parts = torch.from_numpy(pixels), Sweac(**TINY | options), n_steps
    channels = pixels.shape[3]
    return seeded(
        lambda: Swapping(Backbone(16, channels, 8, 1, 2), cluster_head(64, 64, 3), *parts)
    )


def step(index=50, epoch=0):
    return Step(epoch, index, torch_generator(0))


def reached(swapping, loss):
    swapping.zero_grad()
    loss.backward()
    return {name.split(".")[0] for name, p in swapping.named_parameters() if p.grad is not None}


def test_each_loss_reaches_only_its_own_parts():
    swapping, joined = objective(), objective(detach_head=False)
    swap, clustering = swapping.terms(ROWS, step())
    assert reached(swapping, swap) == {"backbone", "projector", "prototypes"}
    assert reached(swapping, clustering) == {"head"}
    assert reached(joined, joined.terms(ROWS, step())[1]) == {"backbone", "head"}


@pytest.mark.parametrize(("n_steps", "moves"), [(20, False), (10, True)])
def test_prototypes_have_unit_length_and_stand_still_in_the_warm_up(n_steps, moves):
    swapping = objective(n_steps)
    start = torch.nn.functional.normalize(swapping.prototypes.detach())
    recipe = Recipe(epochs=1, batch_size=8, learning_rate=0.01, weight_decay=0.1)
    train(swapping, 16, recipe, Context(), name="sweac", identity=[])
    swapping.loss(ROWS, step())
    torch.testing.assert_close(swapping.prototypes.norm(dim=1), torch.ones(32))
    assert torch.allclose(swapping.prototypes, start, atol=1e-6) != moves


def test_the_papers_schedule():
    swapping = objective(97_500, epochs=500)
    moments = (0, 0), (249, 1), (499, 2), (9999, 149), (9999, 150), (9999, 300), (9999, 400)
    factors = [swapping.rate_factor(step(*moment)) for moment in moments]
    assert factors == pytest.approx([0.002, 0.5, 1, 1, 0.4, 0.16, 0.064])


def test_the_papers_views_and_colour_statistics():
    pixels = np.random.default_rng(0).integers((50, 150, 250), size=(4, 32, 32, 3), dtype=np.uint8)
    swapping, images = objective(pixels=pixels), as_images(torch.from_numpy(pixels))
    views = swapping.views(images, torch_generator(0))
    assert [view.shape for view in views] == [(4, 3, 28, 28)] * 2 + [(4, 3, 18, 18)] * 4
    assert not torch.equal(views[0], views[1])
    deviation, mean = torch.std_mean(images, dim=(0, 2, 3), correction=0)
    torch.testing.assert_close(swapping.backbone.mean.flatten(), mean)
    torch.testing.assert_close(swapping.backbone.deviation.flatten(), deviation)


def test_the_head_waits_for_a_batch_of_its_own_items():
    swapping = objective(head_items=40)
    mixed = torch.arange(36, 44)
    trained = [swapping.terms(rows, step())[1].requires_grad for rows in (ROWS + 50, mixed, mixed)]
    assert trained == [False, False, True]


def test_batch_statistics_end_as_those_of_whole_images():
    swapping = objective()
    swapping.loss(ROWS, step())
    swapping.eval().settle(torch_generator(0))
    backbone, (first, norm) = swapping.backbone, swapping.backbone.layers[:2]
    maps = first((as_images(swapping.pixels) - backbone.mean) / backbone.deviation)
    torch.testing.assert_close(norm.running_mean, maps.mean(dim=(0, 2, 3)))


@pytest.mark.parametrize(
    ("assigner", "ear"), [("head", True), ("kmeans", False), ("spectral", False)]
)
def test_a_tiny_model_trains_for_every_assigner(assigner, ear):
    options = {"sweac": TINY | {"ear": ear, "epochs": 6, "small_views": 2}}
    model = Pipeline(preset="sweac-small", assigner=assigner, n_clusters=3, threads=1)
    options["sweac"]["side"] = 16
    model.set_params(options=options).fit(X, Y)
    losses = model.run_.model.plan.encoder.component.losses_
    assert losses[-1] < losses[0]
    assert (model.labels_.shape, model.n_clusters_) == ((96,), 3)


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        ({}, {"n_prototypes": 2}, "3 clusters of 2 prototypes"),
        ({}, {"batch_size": 1}, "at least 2"),
        ({}, {"groups": 5}, "must divide"),
        ({}, {"large_views": 1, "small_views": 0}, "two views"),
        ({}, {"head_items": 9, "detach_head": False}, "needs sweac.detach_head"),
        ({"refiner": "layout", "assigner": "head"}, {}, "trains none"),
    ],
)
def test_what_cannot_work_is_refused(arguments, options, message):
    with pytest.raises(InputError, match=message):
        Pipeline(preset="sweac", n_clusters=3, options={"sweac": options}, **arguments).fit(X)


def test_the_small_presets_head_learns_from_the_vectors_that_it_will_be_given(monkeypatch):
    given = []

    def spy(head, features, *rest):
        given.append(features)
        train_on_walks(head, features, *rest)

    monkeypatch.setattr("clust_plugins.sweac.encoder.train_on_walks", spy)
    options = {"sweac": {"epochs": 1, "side": 16, "head_width": 16}}
    model = Pipeline(preset="sweac-small", n_clusters=3, options=options).fit(X).run_.model
    np.testing.assert_allclose(given[0], model.encoded.values[model.rows.of_item], atol=1e-4)


def test_walks_let_the_head_join_prototypes_that_no_view_confuses():
    angles, ring = np.tile(np.arange(120) * np.pi / 60, 2), np.repeat([0, 1], 120)
    points = np.column_stack([np.cos(angles), np.sin(angles), 0.4 * ring, np.full(240, 3)])
    features, own_prototype = torch.tensor(points).float(), torch.arange(240) // 6

    def agreement(steps):
        head = seeded(lambda: cluster_head(4, 32, 2))
        train_on_walks(head, features, own_prototype, steps, Context(requested_clusters=2))
        return adjusted_rand_score(ring, head(features).argmax(dim=1))

    assert agreement(0) < 0.5 < 0.99 < agreement(200)
