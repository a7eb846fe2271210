import pytest
import torch
from torch.nn import functional

from clust.nn.attention import AttentionGraph
from clust.nn.seeding import seeded
from clust_plugins.gatbat import network
from clust_plugins.gatbat.network import Layer, LayerV2, Network

NODES, HEADS, WIDTH = 20, 3, 4


@pytest.fixture
def neighbors():
    return seeded(lambda: torch.rand(NODES, NODES)).fill_diagonal_(2).argsort(dim=1)[:, :5]


@pytest.fixture
def state():
    return seeded(lambda: torch.randn(NODES, HEADS * WIDTH), 1)


def random_layer(kind, neighbors):
    layer = kind(HEADS, WIDTH, AttentionGraph(neighbors) if kind is Layer else neighbors)
    seeded(lambda: [torch.nn.init.normal_(p, std=0.4) for p in layer.parameters()], 2)
    return layer


def masked_mean(logits, values, neighbors):
    """The dense form: logits (N, N, H) over values (N, H, D)."""
    is_edge = torch.zeros(NODES, NODES, dtype=torch.bool).scatter(1, neighbors, True)
    weights = logits.masked_fill(~is_edge[..., None], -torch.inf).softmax(dim=1)
    return torch.einsum("ijh,jhd->ihd", weights, values).flatten(1)


def test_a_layer_matches_the_dense_masked_form(neighbors, state):
    layer = random_layer(Layer, neighbors)
    values = (state @ layer.mixer).view(NODES, HEADS, WIDTH)
    source, target = ((values * scorer).sum(dim=2) for scorer in layer.scorer)
    logits = functional.leaky_relu(target[:, None] + source, 0.2)
    torch.testing.assert_close(layer(state), masked_mean(logits, values, neighbors))


def test_a_v2_layer_matches_the_dense_masked_form(neighbors, state):
    layer = random_layer(LayerV2, neighbors)
    right, left = ((state @ mixer).view(NODES, HEADS, WIDTH) for mixer in layer.mixers)
    logits = (functional.leaky_relu(left[:, None] + right, 0.2) * layer.scorer).sum(dim=3)
    torch.testing.assert_close(layer(state), masked_mean(logits, right, neighbors))


def test_v2_in_chunks_has_the_same_output_and_gradients(neighbors, state, monkeypatch):
    layer = random_layer(LayerV2, neighbors)

    def results():
        output = layer(state)
        return output, *torch.autograd.grad(output.square().sum(), list(layer.parameters()))

    whole = results()
    monkeypatch.setattr(network, "_EDGE_VALUES_AT_ONCE", 400)
    torch.testing.assert_close(results(), whole, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("kind", [Layer, LayerV2])
def test_attention_sums_to_one_for_each_node_and_head(kind, neighbors, state):
    layer = kind(HEADS, WIDTH, AttentionGraph(neighbors) if kind is Layer else neighbors)
    state[:, ::WIDTH] = 1
    torch.testing.assert_close(layer(state)[:, ::WIDTH], torch.ones(NODES, HEADS))


@pytest.mark.parametrize("v2", [False, True])
def test_permuting_the_nodes_permutes_the_output(v2, neighbors, state):
    order = seeded(lambda: torch.randperm(NODES))

    def output(rows, graph):
        return seeded(lambda: Network(rows.shape[1], 16, 4, 2, graph, v2))(rows)

    permuted = output(state[order], order.argsort()[neighbors[order]])
    torch.testing.assert_close(permuted, output(state, neighbors)[order])


def test_the_width_is_rounded_up_to_the_heads_and_rows_have_unit_length(neighbors, state):
    output = Network(state.shape[1], 23, 3, 2, neighbors)(state)
    assert output.shape == (NODES, 24)
    torch.testing.assert_close(output.norm(dim=1), torch.ones(NODES))
