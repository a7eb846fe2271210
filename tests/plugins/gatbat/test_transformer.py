import numpy as np
import pytest
from sklearn.datasets import make_blobs

from clust import Context, Features, InputError
from clust_plugins.gatbat.transformer import Autoencoder, Transformer


@pytest.mark.parametrize(("inputs", "tokens"), [(1, 1), (4, 4), (13, 7), (40, 8), (256, 8)])
def test_a_vector_becomes_at_most_eight_tokens(inputs, tokens):
    assert Autoencoder(inputs, 8, 1, 2).positions.shape == (tokens, 8)


def test_it_learns_to_reconstruct_and_embeds_new_rows_alike():
    points = make_blobs(64, 13, centers=3, random_state=0)[0]
    transformer = Transformer(width=32, epochs=25, batch_size=32, learning_rate=0.005)
    embedded = transformer.fit_transform(Features(points), Context())
    assert embedded.shape == (64, 32)
    assert transformer.losses_[-1] < 0.3 * transformer.losses_[0]
    restored = transformer.replace().restore(transformer.learned())
    again = restored.transform(Features(points[:5]), Context())
    np.testing.assert_allclose(again, embedded[:5], atol=1e-4)


def test_heads_must_divide_the_width():
    with pytest.raises(InputError, match=r"multiple of transformer\.heads"):
        Transformer(heads=3).check(Context())
