"""The center loss, its gradient and the centres' step, in one pass."""

from clust.errors import InputError
from clust.kernels.arrays import Array, floats, integers, require_shape
from clust.kernels.dispatch import Backend, Kernel

KERNEL = Kernel("center_update", __name__, cpu="numba")


def center_update(
    x: Array, labels: Array, centers: Array, *, rate: float = 0.5, backend: Backend = "auto"
) -> tuple[Array, Array, Array]:
    """Measure how far rows lie from their centres, and move the centres towards them.

    Follows Wen et al., A Discriminative Feature Learning Approach for Deep Face Recognition
    (ECCV 2016), equations 2 to 4, but takes the mean over the rows in place of the sum.

    Parameters
    ----------
    x : array or tensor of shape (N, d)
    labels : integers of shape (N,)
        From 0 to K - 1.
    centers : array or tensor of shape (K, d)
        Left as it is.
    rate : float
        From 0 to 1; the paper's alpha.
    backend : {"auto", "reference", "cpu", "cuda", "cupy"}

    Returns
    -------
    loss : scalar
        ``0.5 * sum |x - c|^2 / N``, where c is the row's centre.
    gradient : shape (N, d)
        ``(x - c) / N``.
    new_centers : shape (K, d)
        ``c + rate * sum(x - c) / (1 + count)`` over each centre's rows. All three are float32.
    """
    x, centers = floats("x", x, 2), floats("centers", centers, 2)
    labels = integers("labels", labels, 1, wide=True)
    rows, width = x.shape
    n_centers = centers.shape[0]
    if not rows or not n_centers:
        raise InputError(f"{'centers' if rows else 'x'} has no rows.")
    require_shape("labels", labels, (rows,), "x")
    require_shape("centers", centers, (n_centers, width), "x")
    if not 0 <= rate <= 1:
        raise InputError(f"rate must lie between 0 and 1, not {rate!r}.")
    loss, gradient, moved = KERNEL.run("update", backend, x, labels, centers, rate=float(rate))
    return loss, gradient, moved
