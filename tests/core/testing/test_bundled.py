import pytest
from tests.fixtures.tiny_weights import write_dinov2, write_siglip

from clust.api.registry import installed
from clust.testing import checks

#: umap-learn compiles for a minute, and resnet50 downloads its weights.
SLOW = ("umap", "resnet50")
NAMES = dict.fromkeys([*installed().plugins, *(entry.descriptor.name for entry in installed())])


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[pytest.mark.slow] * (name in SLOW)) for name in NAMES]
)
def test_a_bundled_plugin_or_component_keeps_the_contract(name, tmp_path):
    write = {"dinov2": write_dinov2, "siglip": write_siglip}.get(name)
    options = {name: {"weights": write(tmp_path, depth=1)}} if write else {}
    own = [check for check in checks(name, options=options) if check.owner.endswith(f" {name}")]
    assert own
    for check in own:
        check()
