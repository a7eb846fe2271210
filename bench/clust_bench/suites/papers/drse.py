"""DRSE and DRSE+ beside their paper's figures. Those that train for long are left to a command."""

from collections.abc import Iterator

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
_TRAINED_HERE = {("COIL-20", "drse+"), ("USPS", "drse+")}
_SHORT = {"drse": {"pretrain_epochs": 12, "epochs": 3}}


def run(settings: Settings) -> Iterator[Measurement]:
    for name, (stem, k, presets) in _SETS.items():
        file = f"images/{stem}.npz"
        for preset, (acc, nmi, ari) in presets.items():
            case = f"{preset.upper()} on {name}"
            yield published(case, tuned=False, ACC=acc, NMI=nmi, ARI=ari)
            if (name, preset) not in _TRAINED_HERE:
                command = f"clust pipeline {file} --preset {preset} -k {k} --labels y"
                yield Measurement(case, "clust", missing=f"takes minutes: {command}")
            elif not (data := load(settings, file)):
                yield absent(case, file)
            else:
                label, options = (
                    ("clust, 12 + 3 epochs", _SHORT) if settings.quick else ("clust", None)
                )
                yield fitted(case, label, *data, preset=preset, n_clusters=k, options=options)
