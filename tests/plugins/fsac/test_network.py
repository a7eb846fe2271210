import pytest
import torch
from torch.nn import functional

from clust.nn.seeding import seeded, torch_generator
from clust_plugins.fsac.network import Network, Tokenizer, weighted_centers

ROWS = seeded(lambda: torch.randn(6, 1, 13), 1)


def network(ablation="none"):
    made = seeded(lambda: Network((1, 13), 32, 100, 0.35, ablation))
    if made.scheduler:
        seeded(lambda: torch.nn.init.normal_(made.scheduler.centers))
    return made


@pytest.mark.parametrize(
    ("shape", "tokens"), [((1, 1), 1), ((1, 4), 4), ((1, 13), 4), ((1, 30), 8), ((3, 15, 28), 28)]
)
def test_token_counts(shape, tokens):
    assert Tokenizer(shape)(torch.zeros(2, *shape)).shape == (2, tokens, 64)


def test_the_linear_map_equals_the_sum_over_centres():
    tokens, centers = seeded(lambda: (torch.randn(5, 4, 64), torch.randn(100, 64)))
    cosines = functional.cosine_similarity(tokens[:, :, None], centers, dim=3)
    expected = (cosines[..., None] * centers).mean(dim=2)
    torch.testing.assert_close(weighted_centers(tokens, centers), expected, atol=1e-5, rtol=0)


def test_a_worked_example_and_a_zero_token():
    found = weighted_centers(torch.tensor([[3.0, 4], [0, 0]]), torch.tensor([[1.0, 0], [0, 2]]))
    torch.testing.assert_close(found, torch.tensor([[0.3, 0.8], [0, 0]]))


def test_scheduling_with_a_zeroed_last_layer_is_the_identity():
    made = network()
    for parameter in made.scheduler.mlp.last.parameters():
        torch.nn.init.zeros_(parameter)
    tokens = made.tokenizer(ROWS)
    assert torch.equal(made.scheduler(tokens), tokens)


def test_the_order_of_centres_and_tokens_does_not_matter():
    made = network()
    before = made(ROWS)
    made.scheduler.centers.data = made.scheduler.centers.data.flip(0)
    torch.testing.assert_close(made.embed(made.tokenizer(ROWS).flip(1)), before)


def test_dropout_acts_only_when_given_a_generator():
    made = network()
    assert torch.equal(made(ROWS), made(ROWS))
    assert not torch.equal(made(ROWS, torch_generator(0)), made(ROWS))


@pytest.mark.parametrize(
    ("ablation", "parts"),
    [
        ("none", {"centers", "high", "low"}),
        ("no_scheduling", {"high", "low"}),
        ("no_aggregation", {"centers"}),
        ("no_mean_branch", {"centers", "high"}),
        ("cnn_only", set()),
    ],
)
def test_one_backward_pass_reaches_every_part_that_an_ablation_keeps(ablation, parts):
    made = network(ablation)
    made.decoder(made(ROWS)).square().sum().backward()
    assert all(parameter.grad.any() for parameter in made.parameters())
    names = {word for name, _ in made.named_parameters() for word in name.split(".")}
    assert names & {"centers", "high", "low"} == parts
