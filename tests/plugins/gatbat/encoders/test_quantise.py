import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from clust_plugins.gatbat.encoders.quantise import quantise


@given(st.integers(2, 200), st.booleans(), st.booleans(), st.integers(0, 99))
def test_the_product_is_kept_and_no_pair_can_overflow(inputs, balance, rotate, seed):
    rng = np.random.default_rng(seed)
    weight = rng.normal(rng.normal(), 1, (20, inputs)).astype(np.float32)
    weight[0], weight[:, 0] = 0, 0
    input_scale, rotation, codes, output_scale = quantise(weight, balance=balance, rotate=rotate)
    x = np.diag(input_scale)
    if rotation is not None:
        x = (x.reshape(-1, len(rotation)) @ rotation).reshape(x.shape)
    error = x @ codes * output_scale - weight.T
    assert np.linalg.norm(error) < 0.03 * np.linalg.norm(weight)
    pairs = codes[:-1:2].astype(int) + codes[1::2]
    assert 255 * np.abs(pairs).max() < 2**15
