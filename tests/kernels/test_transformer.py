import numpy as np
import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st
from scipy.special import erf, softmax

from clust import InputError
from clust.kernels import FrozenLinear, PixelLinear, integer_level, self_attention

# Left to choose, each level gives its integer kernels, and the baseline the reference.
pytestmark = pytest.mark.usefixtures("cpu_level")
examples = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
flags, seeds = st.booleans(), st.integers(0, 99)


@examples
@given(st.integers(1, 20), st.integers(8, 140), st.integers(1, 140), flags, flags, flags, seeds)
def test_a_linear_map_is_close_in_every_row(rows, inputs, outputs, norm, gelu, add, seed):
    rng = np.random.default_rng(seed)
    weight, bias = rng.normal(0, inputs**-0.5, (outputs, inputs)), rng.normal(size=outputs)
    x = rng.normal(1, 1, (rows, inputs)) * 10 ** rng.uniform(-2, 3, (rows, 1))
    residual = rng.normal(size=(rows, outputs)) * add
    linear = FrozenLinear(weight, bias, norm_epsilon=1e-6 * norm, gelu=gelu)
    found = linear(x, residual if add else None)
    if norm:
        x = (x - x.mean(axis=1, keepdims=True)) / np.sqrt(x.var(axis=1, keepdims=True) + 1e-6)
    expected = x @ weight.T + bias + residual
    if gelu:
        expected *= (1 + erf(expected / 2**0.5)) / 2
    allowed = np.sqrt((x * x).mean(axis=1, keepdims=True)) + 0.03
    assert (np.abs(found - expected) <= allowed * (0.08 if integer_level() else 1e-4)).all()


@pytest.mark.parametrize("width", [37, 384])
@pytest.mark.parametrize("offset", [3000, -1e5])
def test_the_norm_holds_for_rows_far_from_zero(width, offset):
    rng = np.random.default_rng(0)
    x, weight = rng.normal(offset, 1, (9, width)), rng.normal(0, width**-0.5, (8, width))
    found = FrozenLinear(weight, np.zeros(8), norm_epsilon=1e-6)(x)
    normed = (x - x.mean(axis=1, keepdims=True)) / x.std(axis=1, keepdims=True)
    np.testing.assert_allclose(found, normed @ weight.T, atol=0.06)


def test_gelu_holds_over_the_whole_range():
    x = np.r_[np.linspace(-8, 8, 999), -1e4, 1e4]
    found = FrozenLinear(np.zeros((len(x), 4)), x, gelu=True)(np.ones((1, 4)))
    np.testing.assert_allclose(found[0], x * (1 + erf(x / 2**0.5)) / 2, rtol=2e-4, atol=6e-4)


@examples
@given(st.integers(1, 140), st.integers(1, 3), st.integers(1, 80), flags, seeds)
@example(257, 6, 64, False, 0)
def test_attention_is_close(tokens, heads, width, first_only, seed):
    qkv = np.random.default_rng(seed).normal(size=(tokens, 3 * heads * width))
    q, k, v = qkv.reshape(tokens, 3, heads, width).transpose(1, 2, 0, 3)
    expected = np.hstack(softmax(q @ k.swapaxes(1, 2) / width**0.5, axis=2) @ v)
    queries = 1 if first_only else tokens
    found = self_attention(qkv, heads, queries=queries)
    np.testing.assert_allclose(found, expected[:queries], atol=0.05 if integer_level() else 1e-5)


@pytest.mark.parametrize("score", [-1e4, 0, 1e4])
def test_even_attention_to_equal_values_does_not_overflow(score):
    qkv = np.tile(np.repeat([1, score, -3], 64), (320, 1))
    np.testing.assert_allclose(self_attention(qkv, 1, queries=320), -3, rtol=1e-3)


@pytest.mark.parametrize("queries", [1, 40])
def test_packed_sequences_do_not_see_each_other(queries):
    lengths = [40, 1, 33, 16, 7]
    qkv = np.random.default_rng(0).normal(size=(sum(lengths), 3 * 2 * 32))
    parts = np.split(qkv, np.cumsum(lengths[:-1]))
    alone = [self_attention(part, 2, queries=min(queries, len(part))) for part in parts]
    together = self_attention(qkv, 2, queries=queries, lengths=lengths)
    np.testing.assert_array_equal(together, np.vstack(alone))


@examples
@given(st.integers(1, 9), st.integers(1, 800), st.integers(1, 140), flags, seeds)
def test_pixels_are_mapped_to_14_bits(rows, inputs, outputs, one_sign, seed):
    rng = np.random.default_rng(seed)
    weight = rng.normal(10 * one_sign, 1, (outputs, inputs))
    x = np.vstack([rng.integers(0, 256, (rows, inputs)), np.full(inputs, 255)]).astype(np.uint8)
    error = 255 * np.abs(weight).max() * inputs**0.5 / 2**13
    np.testing.assert_allclose(PixelLinear(weight)(x), x @ weight.T, atol=error)


def test_the_input_can_be_scaled():
    weight, x, (scale,) = np.split(np.random.default_rng(0).normal(size=(31, 40)), [20, 30])
    scale[0] = 0
    found = FrozenLinear(weight, np.zeros(20), scale)(x)
    np.testing.assert_allclose(found, (x * scale) @ weight.T, atol=0.3)


def test_the_residual_can_be_normalised():
    rng = np.random.default_rng(0)
    residual, scale = rng.normal(5, 3, (19, 70)), rng.normal(size=70)
    linear = FrozenLinear(np.zeros((70, 4)), np.zeros(70), residual_norm=(scale, 1e-12))
    normed = (residual - residual.mean(axis=1)[:, None]) / residual.std(axis=1)[:, None]
    np.testing.assert_allclose(linear(np.ones((19, 4)), residual), normed * scale, atol=1e-5)


@pytest.mark.parametrize("width", [32, 64, 384])
def test_rows_that_equal_their_weights_do_not_overflow(width):
    # The worst case for AVX2's short sums. One channel in each group rotates to all-equal sizes.
    rng = np.random.default_rng(0)
    rows = np.vstack([rng.normal(size=(20, width)), np.tile(np.eye(32), width // 32)])
    found = FrozenLinear(rows, np.zeros(len(rows)))(np.vstack([rows, -rows]))
    expected, lengths = rows @ rows.T, np.linalg.norm(rows, axis=1)
    error = np.abs(found - np.vstack([expected, -expected]))
    assert (error < 0.04 * np.outer(np.tile(lengths, 2), lengths)).all()


def test_bad_arguments_are_refused():
    linear = FrozenLinear(np.eye(4), np.zeros(4))
    for call in (
        lambda: FrozenLinear(np.eye(4), np.zeros(3)),
        lambda: FrozenLinear(np.eye(4) * np.nan, np.zeros(4)),
        lambda: linear(np.eye(5)),
        lambda: PixelLinear(np.eye(4))(np.eye(4)),
        lambda: PixelLinear(np.eye(4))(np.eye(5, dtype=np.uint8)),
        lambda: linear(np.eye(4), np.ones((3, 4))),
        lambda: self_attention(np.ones((4, 9)), 2, queries=4),
        lambda: self_attention(np.ones((4, 6)), 2, queries=5),
        lambda: self_attention(np.ones((4, 6)), 2, queries=1, lengths=[3, 2]),
        lambda: self_attention(np.ones((4, 6)), 2, queries=1, lengths=[4, 0]),
    ):
        with pytest.raises(InputError):
            call()


def test_the_largest_bytes_do_not_saturate():
    # The rotation turns one channel into a whole group of equal values.
    one = np.eye(1, 32)
    np.testing.assert_allclose(FrozenLinear(one, np.zeros(1))(one), 1, rtol=0.02)


@pytest.mark.parametrize("value", [np.nan, np.inf])
@pytest.mark.parametrize("column", [0, 17, 47])
def test_values_that_are_not_finite_are_refused(value, column):
    good, bad = np.ones((2, 7, 48))
    bad[6, column] = value
    linear = FrozenLinear(np.eye(48), np.zeros(48))
    for call in (
        lambda: linear(bad),
        lambda: linear(good, bad),
        lambda: self_attention(bad, 2, queries=7),
    ):
        with pytest.raises(InputError, match="NaN"):
            call()


def test_the_integer_back_end_is_refused_where_it_cannot_run(request):
    if "baseline" in request.node.name:
        with pytest.raises(InputError, match="AVX2"):
            self_attention(np.ones((1, 3)), 1, queries=1, backend="cpu")
    else:
        assert integer_level() in request.node.name
