"""Generated problems with known groups. A label of -1 is noise, which is not scored."""

from collections.abc import Callable

import numpy as np
from scipy.spatial import KDTree
from scipy.stats import special_ortho_group

Rng = np.random.Generator
Drawn = tuple[np.ndarray, np.ndarray]


def between(rng: Rng, low: float, high: float) -> float:
    """Each factor from `low` to `high` is as likely."""
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def _sizes(rng: Rng, groups: int, most: int = 6000) -> np.ndarray:
    shares = rng.lognormal(0, rng.choice([0, 0, 0.3, 0.6, 1.2]), groups)
    count = between(rng, min(max(100, 25 * groups), most), most)
    return np.maximum(count * shares / shares.sum(), 6).astype(int)


def _turn(rng: Rng, width: int) -> np.ndarray:
    return special_ortho_group.rvs(width, random_state=rng) if width > 1 else np.ones((1, 1))


def _joined(parts: list[np.ndarray]) -> Drawn:
    return np.vstack(parts), np.repeat(np.arange(len(parts)), [len(part) for part in parts])


def _with_noise(rng: Rng, x: np.ndarray, y: np.ndarray, chance: float) -> Drawn:
    if rng.random() > chance:
        return x, y
    low, high = x.min(axis=0), x.max(axis=0)
    shape = int(len(x) * between(rng, 0.005, 0.2)) + 1, x.shape[1]
    noise = rng.uniform(low - 0.1 * (high - low), high + 0.1 * (high - low), shape)
    return np.vstack([x, noise]), np.r_[y, np.full(len(noise), -1)]


def with_rare_groups(rng: Rng, x: np.ndarray, y: np.ndarray) -> Drawn:
    """And up to six groups of a few rows, well beyond the rest."""
    parts, mean, spread = [x], x.mean(axis=0), x[y == y.max()].std(axis=0)
    reach = np.linalg.norm(x - mean, axis=1).max()
    for _ in range(rng.integers(1, 7)):
        way = rng.normal(size=x.shape[1])
        center = mean + way / np.linalg.norm(way) * reach * between(rng, 1.5, 6)
        shape = round(between(rng, 1, 50)), x.shape[1]
        parts.append(center + rng.normal(size=shape) * spread * between(rng, 0.1, 1))
        y = np.r_[y, np.full(shape[0], y.max() + 1)]
    return np.vstack(parts), y


def with_bursts(rng: Rng, x: np.ndarray, y: np.ndarray) -> Drawn:
    """And near copies of some rows, which are no groups of their own."""
    rows = rng.integers(len(x), size=len(x) // 100 + 1)
    rows = rows.repeat(rng.integers(2, 30, len(rows)))
    noise = rng.normal(0, between(rng, 0.001, 0.05), (len(rows), x.shape[1])) * x.std(axis=0)
    return np.vstack([x, x[rows] + noise]), np.r_[y, y[rows]]


def _blobs(rng: Rng, sizes: np.ndarray, width: int, apart: float) -> Drawn:
    """Each lies about `apart` deviations from its nearest."""
    stretch, uneven = rng.choice([0, 0.2, 0.4, 0.7]), rng.choice([0, 0.15, 0.5])
    freedom, loose = rng.choice([4, 8, 1000, 1000]), rng.choice([0.1, 0.3, 0.8])
    centers, forms = np.zeros((0, width)), np.zeros((0, width, width))
    parts: list[np.ndarray] = []
    for size in sizes:
        form = rng.lognormal(rng.normal(0, uneven), stretch, (width, 1)) * _turn(rng, width)
        center, step = np.zeros(width), rng.normal(size=width)
        if parts:
            center += centers[rng.integers(len(centers))] * rng.random()
            wanted = apart * (1 + rng.exponential(loose))
            while True:
                lines = centers - center + 1e-9
                own = np.linalg.norm(lines @ form.T, axis=1)
                other = np.linalg.norm(np.einsum("kij,kj->ki", forms, lines), axis=1)
                if (short := wanted - (2 * (lines**2).sum(axis=1) / (own + other)).min()) <= 0:
                    break
                center += step / np.linalg.norm(step) * max(short / 2, 0.2)
        tails = np.sqrt((freedom - 2) / rng.chisquare(freedom, (size, 1)))
        parts.append(center + (rng.normal(size=(size, width)) * tails) @ form)
        centers, forms = np.vstack([centers, center]), np.vstack([forms, form[None]])
    return _joined(parts)


def blobs(rng: Rng) -> Drawn:
    """Up to 80 in a few dimensions, from touching to far apart."""
    width = rng.choice([1, 2, 2, 2, 2, 2, 2, 3, 3, 5])
    sizes = _sizes(rng, round(between(rng, 2, 80 if width > 1 else 5)), 8000)
    return _with_noise(rng, *_blobs(rng, sizes, width, between(rng, 2.7, 6)), 0.2)


def _figure(rng: Rng, count: int, is_even: bool) -> tuple[np.ndarray, float]:
    """A filled shape or a band along a curve, and its area."""
    along = (np.arange(count) + rng.random(count)) / count
    across = np.arange(count) * 0.618034 % 1 if is_even else rng.random(count)
    size, kind = between(rng, 0.4, 2), rng.integers(8)
    if kind == 0:
        height = between(rng, 0.15, 1)
        return 2 * size * np.c_[along - 0.5, (across - 0.5) * height], 4 * size**2 * height
    if kind in (1, 2):
        height, angle = between(rng, 0.4, 1), 2 * np.pi * across
        radius = np.sqrt(along) if kind == 1 else np.sqrt(-np.log(1 - 0.995 * along)) / 2
        disc = radius[:, None] * np.c_[np.cos(angle), height * np.sin(angle)]
        return size / 1.5 * disc, 1.4 * size**2 * height
    steps = np.linspace(0, 1, 200)
    if kind in (3, 4):
        angle = steps * (2 * np.pi if kind == 3 else rng.uniform(2, 5))
        curve = np.c_[np.cos(angle), np.sin(angle)]
    elif kind == 5:
        wave = np.sin(steps * rng.uniform(0, 14) + rng.uniform(0, 6)) * rng.uniform(0, 0.6)
        curve = np.c_[3 * steps - 1.5, wave]
    else:
        corners = rng.uniform(-1.3, 1.3, (rng.integers(2, 6), 2))
        places = np.linspace(0, 1, len(corners))
        curve = np.column_stack([np.interp(steps, places, axis) for axis in corners.T])
    thickness = between(rng, 0.04, 0.5)
    band, length = _band(rng, curve * size, along, across, thickness)
    return band, length * thickness


def _band(
    rng: Rng, curve: np.ndarray, along: np.ndarray, across: np.ndarray, thickness: float
) -> tuple[np.ndarray, float]:
    lengths = np.r_[0, np.linalg.norm(np.diff(curve, axis=0), axis=1).cumsum()]
    normals = np.gradient(curve, axis=0)[:, ::-1] * [1, -1]
    normals /= np.linalg.norm(normals, axis=1, keepdims=True) + 1e-12
    both = [np.interp(along * lengths[-1], lengths, axis) for axis in np.c_[curve, normals].T]
    offsets = across - 0.5 if rng.random() < 0.6 else rng.normal(0, 0.25, len(along))
    return np.transpose(both[:2]) + np.transpose(both[2:]) * offsets[:, None] * thickness, lengths[
        -1
    ]


def figures(rng: Rng) -> Drawn:
    """Shapes in a plane, packed with narrow gaps, some inside others, with noise and bridges."""
    groups, is_even = round(between(rng, 2, 12)), rng.random() < 0.3
    seeds, uneven = rng.integers(2**32, size=groups), rng.choice([0, 0.3, 0.9])
    areas = np.array([_figure(np.random.default_rng(seed), 0, is_even)[1] for seed in seeds])
    shares = areas * rng.lognormal(0, uneven, groups)
    count = between(rng, 90 * groups, 9000)
    sizes = np.maximum(count * shares / shares.sum(), 20).astype(int)
    gap = between(rng, 0.7, 5) * np.sqrt(areas.sum() / count)
    parts: list[np.ndarray] = []
    for seed, size in zip(seeds, sizes, strict=True):
        part = _figure(np.random.default_rng(seed), size, is_even)[0] @ _turn(rng, 2)
        if parts:
            placed, step = KDTree(np.vstack(parts)), _turn(rng, 2)[0] * max(gap / 2, 0.03)
            part += parts[rng.integers(len(parts))].mean(axis=0)
            while placed.query(part[:: 1 + size // 300], distance_upper_bound=gap)[0].min() < gap:
                part += step
        parts.append(part)
    x, y = _joined(parts)
    for _ in range(rng.integers(1, 4) * (rng.random() < 0.25)):
        ends = x[rng.integers(len(x), size=2)]
        bridge = ends[0] + rng.random((len(x) // 70, 1)) * (ends[1] - ends[0])
        x = np.vstack([x, bridge + rng.normal(0, gap / 8, bridge.shape)])
        y = np.r_[y, np.full(len(bridge), -1)]
    return _with_noise(rng, x, y, 0.4)


def windings(rng: Rng) -> Drawn:
    """Rings within rings, spirals, moons and stripes."""
    kind, steps = rng.integers(4), np.linspace(0, 1, 300)
    groups = 2 if kind == 2 else rng.integers(2, 6)
    turns, wave, thickness = rng.uniform(0.6, 2), rng.uniform(0, 1.5), between(rng, 0.05, 0.6)
    count, is_even, parts = between(rng, 100, 900), rng.random() < 0.4, []
    inner, crowding = rng.uniform(0.1, 1.5), rng.choice([1, 1, 1.5])
    for at in range(groups):
        if kind == 3:
            curve = np.c_[steps * 6 * turns, at * (1 + wave / 2) + wave * np.sin(steps * 4 * turns)]
        else:
            angle, radius = [
                (2 * np.pi * steps, np.full(300, at + inner)),
                (2 * np.pi * (turns * steps + at / groups), groups * (0.4 + turns * steps)),
                (np.pi * (steps + at), np.full(300, 1.6)),
            ][kind]
            curve = radius[:, None] * np.c_[np.cos(angle), np.sin(angle)]
            curve += np.array([1.6, 0.8]) * at * (kind == 2)
        length = np.linalg.norm(np.diff(curve, axis=0), axis=1).sum()
        size = int(max(count * rng.lognormal(0, 0.3), length * (2.5 if is_even else 12)))
        along = (np.arange(size) / size if is_even else rng.random(size)) ** crowding
        parts.append(_band(rng, curve, along, rng.random(size), thickness)[0])
    x, y = _joined(parts)
    if rng.random() < 0.2:
        x = np.c_[x, rng.normal(0, between(rng, 0.05, 0.5), len(x))]
    return _with_noise(rng, x, y, 0.15)


def measurements(rng: Rng) -> Drawn:
    """Like a table: a few groups behind correlated, skewed and noisy columns."""
    hidden, width = int(rng.integers(2, 9)), round(between(rng, 4, 50))
    x, y = _blobs(rng, _sizes(rng, round(between(rng, 2, 10)), 3000), hidden, between(rng, 2.2, 6))
    x = x @ rng.normal(size=(hidden, max(width, hidden))) / np.sqrt(hidden)
    x += rng.normal(0, between(rng, 0.1, 0.8), x.shape)
    x = (x - x.mean(axis=0)) / x.std(axis=0)
    skew = rng.uniform(0.01, rng.choice([0.02, 0.3, 0.6]), x.shape[1])
    x = np.expm1(x * skew)
    return x / x.std(axis=0), y


def wide_blobs(rng: Rng) -> Drawn:
    """Round groups in many dimensions, from faint to far apart, some in families, some rare."""
    width, sizes = round(between(rng, 8, 400)), _sizes(rng, round(between(rng, 2, 70)), 4000)
    apart = between(rng, 3.2, 40) * max(1, (width / np.median(sizes)) ** 0.25)
    if rng.random() < 0.15:
        sizes, apart = rng.integers(4, 15, rng.integers(2, 12)), max(apart, 5 * width**0.3)
    elif rng.random() < 0.3:
        sizes = np.r_[sizes[:3], rng.integers(5, 30, rng.integers(1, 5))]
        apart = max(apart, 6 * width**0.25)
    elif rng.random() < 0.25:
        sizes = np.r_[
            rng.integers(80, 600, rng.integers(1, 4)), rng.integers(8, 16, 5 * len(sizes))[:200]
        ]
        apart = max(apart, 6 * width**0.3)
    y = np.repeat(np.arange(len(sizes)), sizes)
    centers = rng.normal(size=(len(sizes), width))
    if rng.random() < 0.25:
        centers += rng.normal(0, between(rng, 1, 6), (4, width))[rng.integers(4, size=len(sizes))]
    spreads = rng.lognormal(0, rng.choice([0, 0, 0.2]), len(sizes))[y, None]
    return centers[y] * apart / np.sqrt(2 * width) + rng.normal(size=(len(y), width)) * spreads, y


def faint_blobs(rng: Rng) -> Drawn:
    """Round groups that each touch most of the others."""
    sizes = np.maximum(_sizes(rng, round(between(rng, 2, 25)), 5000), 60)
    y = np.repeat(np.arange(len(sizes)), sizes)
    width = (
        len(sizes) + int(rng.integers(3)) if rng.random() < 0.7 else round(between(rng, 64, 400))
    )
    apart = between(rng, 3.3, 5.5) * max(1, (width / np.median(sizes)) ** 0.25)
    centers = rng.normal(size=(len(sizes), max(width, 64))) * apart / np.sqrt(2 * max(width, 64))
    centers = np.linalg.qr(centers.T)[1].T
    return np.pad(centers, [(0, 0), (0, width - len(sizes))])[y] + rng.normal(
        size=(len(y), width)
    ), y


def large_blobs(rng: Rng) -> Drawn:
    """A few large groups in many dimensions, with nothing to find inside, and some small ones."""
    width, count = round(between(rng, 8, 64 if rng.random() < 0.7 else 300)), rng.integers(1, 7)
    sizes = rng.dirichlet(np.full(count, 4)) * between(rng, 800, 5000)
    sizes = np.r_[sizes.astype(int) + 50, rng.integers(10, 60, rng.integers(count == 1, 4))]
    y = np.repeat(np.arange(len(sizes)), sizes)
    centers = rng.normal(size=(len(sizes), width)) * between(rng, 5, 30) / np.sqrt(2 * width)
    spreads = np.arange(1, width + 1) ** -rng.choice([0, 0, 0.3, 0.6])
    spreads = rng.permuted(np.tile(spreads / spreads.mean(), (len(sizes), 1)), axis=1)
    return centers[y] * (width / 8) ** 0.25 + rng.normal(size=(len(y), width)) * spreads[y], y


def cloud(rng: Rng) -> Drawn:
    """No groups at all."""
    shape = round(between(rng, 20, 4000)), round(between(rng, 1, 12 if rng.random() < 0.7 else 200))
    kind = rng.integers(5)
    if kind == 0:
        x = rng.random(shape)
    elif kind == 1:
        x = rng.lognormal(0, rng.uniform(0.3, 1), shape)
    elif kind == 2:
        x = rng.standard_t(rng.integers(3, 8), shape)
    else:
        x = rng.normal(size=shape) * rng.lognormal(0, rng.choice([0, 0.7]), shape[1])
    return x, np.zeros(len(x), int)


#: Each family, with its share of the generated problems.
FAMILIES: dict[Callable[[Rng], Drawn], float] = {
    blobs: 0.2,
    figures: 0.2,
    windings: 0.09,
    measurements: 0.15,
    wide_blobs: 0.12,
    faint_blobs: 0.08,
    large_blobs: 0.11,
    cloud: 0.05,
}
