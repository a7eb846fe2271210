"""DRSE beside its paper's figures. In full it takes most of an hour on one core."""

from collections.abc import Iterator
from typing import Any

from clust_bench.measure import Measurement, Settings
from clust_bench.suites.papers._figures import absent, fitted, load, published

#: File, K, and the paper's ACC, NMI and ARI for each preset.
_SETS = {
    "COIL-20": ("coil20", 20, {"drse": (0.927, 0.951, 0.901), "drse+": (0.973, 0.971, 0.946)}),
    "USPS": ("usps", 10, {"drse": (0.980, 0.945, 0.959), "drse+": (0.981, 0.947, 0.962)}),
    "MNIST-test": (
        "mnist_test",
        10,
        {"drse": (0.975, 0.936, 0.947), "drse+": (0.977, 0.940, 0.950)},
    ),
}
#: The options, and the paper's ACC on each set where we run them. t-SNE is too slow for USPS.
_ABLATIONS: dict[str, tuple[dict[str, object], dict[str, float]]] = {
    "without SE": ({"augment": False}, {"COIL-20": 0.902, "USPS": 0.972}),
    "t-SNE": ({"refiner": "tsne", "mutual": False}, {"COIL-20": 0.856}),
    "without RL": (
        {"refiner": "none", "mutual": False, "center_weight": 0},
        {"COIL-20": 0.702, "USPS": 0.846},
    ),
}


def run(settings: Settings) -> Iterator[Measurement]:
    for name, (stem, k, presets) in _SETS.items():
        case, file = f"DRSE on {name}", f"images/{stem}.npz"
        runs: dict[str, dict[str, Any]] = {"defaults": {"encoder": "drse"}}
        for preset, (acc, nmi, ari) in presets.items():
            yield published(case, f"paper, {preset}", tuned=False, ACC=acc, NMI=nmi, ARI=ari)
            runs[preset] = {"preset": preset}
        for label, (options, accs) in _ABLATIONS.items():
            if name in accs:
                yield published(case, f"paper, {label}", tuned=False, ACC=accs[name])
                runs[label] = {"preset": "drse+", "options": {"drse": options}}
        if "without RL" in runs:
            # Two ablations also lose `mutual`, so this is what they are to be compared with.
            runs["without mutual"] = {"preset": "drse+", "options": {"drse": {"mutual": False}}}
        if not (data := load(settings, file)):
            yield absent(case, file)
            continue
        if settings.quick:
            short = {"drse": {"pretrain_epochs": 1, "epochs": 1}}
            runs = {"drse+, 1 + 1 epochs": {"preset": "drse+", "options": short}}
        for label, arguments in runs.items():
            yield fitted(case, f"clust, {label}", *data, n_clusters=k, **arguments)
