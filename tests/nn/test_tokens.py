import numpy as np
import pytest
import torch
from tests.fixtures.tiny_weights import write_bert

from clust import Context, InputError
from clust.nn.transformer import Checkpoint, Runtime, TokenNetwork, choose_runtime, read_bert
from clust.threads import limit_threads

RNG = np.random.default_rng(0)
SEQUENCES = [RNG.integers(0, 100, length).tolist() for length in (5, 64, 1, 17, 5, 33, 2)]


@pytest.fixture(scope="module")
def bert(tmp_path_factory):
    return Checkpoint.at(write_bert(tmp_path_factory.mktemp("bert")))


@pytest.mark.parametrize(
    ("runtime", "error"),
    [
        (choose_runtime(Context(), "float32"), 1e-5),
        (choose_runtime(Context(), "fast"), 0.08),
        (Runtime("torch", "cpu", "float32"), 1e-5),
        (Runtime("torch", "cpu", "float16"), 0.02),
    ],
    ids=str,
)
def test_sequences_of_any_lengths_get_the_means_of_transformers(bert, runtime, error):
    theirs = pytest.importorskip("transformers").AutoModel.from_pretrained(bert.folder)
    means = [theirs(torch.tensor([one])).last_hidden_state.mean(1).detach() for one in SEQUENCES]
    counts = []
    ours = TokenNetwork(read_bert(bert), runtime)(SEQUENCES, counts.append)
    np.testing.assert_allclose(ours, np.vstack(means), atol=error)
    assert sum(counts) == len(SEQUENCES)


@pytest.mark.parametrize("precision", ["fast", "float32"])
def test_neither_threads_nor_other_sequences_change_a_bit(bert, precision):
    network = TokenNetwork(read_bert(bert), choose_runtime(Context(), precision))
    with limit_threads(3):
        together = network(SEQUENCES * 4)
    with limit_threads(1):
        apart = [network([one]) for one in SEQUENCES]
    np.testing.assert_array_equal(together, np.vstack(apart * 4))


def test_what_the_model_cannot_read_is_refused(bert):
    network = TokenNetwork(read_bert(bert), choose_runtime(Context(), "fast"))
    assert network([]).shape == (0, 48)
    for tokens, message in ([], "1 to 64"), ([1] * 65, "1 to 64"), ([100], "tokenizer"):
        with pytest.raises(InputError, match=message):
            network([tokens])
