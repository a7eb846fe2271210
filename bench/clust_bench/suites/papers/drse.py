"""DRSE beside its paper's figures. The longer recipes are left to a command."""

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


def run(settings: Settings) -> Iterator[Measurement]:
    label, options = "clust, defaults", None
    if settings.quick:
        label, options = "clust, 1 + 1 epochs", {"drse": {"pretrain_epochs": 1, "epochs": 1}}
    for name, (stem, k, presets) in _SETS.items():
        case, file = f"DRSE on {name}", f"images/{stem}.npz"
        for preset, (acc, nmi, ari) in presets.items():
            yield published(
                case, f"paper, {preset.upper()}", tuned=False, ACC=acc, NMI=nmi, ARI=ari
            )
        if data := load(settings, file):
            yield fitted(case, label, *data, encoder="drse", n_clusters=k, options=options)
        else:
            yield absent(case, file)
        for preset in presets:
            command = f"clust pipeline {file} --preset {preset} -k {k} --labels y"
            yield Measurement(case, f"clust, {preset}", missing=f"takes minutes: {command}")
