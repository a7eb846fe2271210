import json

import pytest
from tests.fixtures.plugins import announcing, install  # noqa: F401
from tests.fixtures.results import clust, write_pictures

from clust import InputError
from clust.api.registry import installed, missing_requirements

# ruff: noqa: F811


@pytest.mark.parametrize(
    ("code", "fault"),
    [
        ("1 / 0", "failed to load: ZeroDivisionError"),
        ("def broken(:", "failed to load: SyntaxError"),
        ("import sys; sys.exit(3)", "failed to load: SystemExit"),
        ("import not_installed_here", "needs the module not_installed_here"),
        (announcing("mine") + "CLUST_API = 2", "written for plugin API 2, and this clust has 1"),
        (announcing("mine").replace("@hookimpl", ""), "Mark its hooks with @hookimpl"),
        (announcing("mine").replace("refiners", "refiner"), "unknown hook 'clust_refiner'"),
        (announcing("mine").replace("return [", "return ['x', "), "list of clust.Descriptor"),
        (announcing("mine").replace("[", "").replace("]", ""), "list of clust.Descriptor"),
        (announcing("two words"), "A name takes letters"),
        (announcing("gat"), "'gat' is left out, as plugin gatbat has"),
        (announcing("gat", kind="metric"), "'gat' is left out, as plugin gatbat has"),
    ],
)
def test_a_faulty_plugin_is_named_and_stops_no_other(install, capsys, code, fault):
    install("a", code)
    install("z", announcing("good"))
    assert clust("plugins", "list", "--json") == 0
    (message,) = json.loads(capsys.readouterr().out)["faults"]
    assert message.startswith("Plugin a")
    assert fault in message
    assert not [entry for entry in installed() if entry.plugin == "a"]
    assert installed().build("refiner", "good").width == 32
    assert installed().build("refiner", "gat", {"heads": "2"}).heads == 2
    assert clust("plugins", "check", "a") == 1
    assert fault in capsys.readouterr().out


def test_asking_for_a_missing_component_tells_of_the_faults(install):
    install("a", "1 / 0")
    with pytest.raises(InputError, match=r"Unknown refiner 'mine'.*Plugin a failed"):
        installed().build("refiner", "mine")


def test_two_plugins_of_one_name_are_reported(install):
    install("standard", announcing("mine"))
    assert "another plugin has that name" in installed().faults[0]
    assert installed().find("assigner", "kmeans")


@pytest.mark.parametrize(
    ("target", "fault"),
    [
        ("not_installed_here:Thing", "needs the module not_installed_here"),
        ("clust:Nothing", "no attribute 'Nothing'"),
        ("clust_plugins.standard.assigners.kmeans:KMeans", "must subclass clust.Refiner"),
        ("clust:Refiner", "abstract"),
    ],
)
def test_a_faulty_component_fails_only_when_it_is_used(install, target, fault):
    install("a", announcing("mine", target))
    assert not installed().faults
    with pytest.raises(InputError, match=f"refiner 'mine' of plugin a failed to load.*{fault}"):
        installed().build("refiner", "mine")


def test_a_missing_requirement_is_found_without_importing(install):
    needs = "numpy>=2", "Not-Installed-Here[x]>=1", "absent-extra; extra == 'test'"
    install("a", announcing("mine"), requires=needs)
    assert missing_requirements() == [
        "Plugin a lacks Not-Installed-Here. Run: pip install Not-Installed-Here"
    ]


def test_what_a_plugin_prints_stays_out_of_the_results(install, capsys):
    install("a", "print('hello')\n" + announcing("mine"))
    assert clust("plugins", "list", "--json") == 0
    assert "mine" in [row["name"] for row in json.loads(capsys.readouterr().out)["components"]]


@pytest.mark.parametrize(
    ("members", "fault"),
    [
        ("open = print", "needs suffixes"),
        ("open, suffixes = print, '.wav'", "needs suffixes"),
        ("open, suffixes = print, ('.WAV',)", "needs suffixes"),
        ("suffixes = ('.wav',)", "must define open"),
    ],
)
def test_a_faulty_kind_is_named_and_stops_no_other(install, capsys, tmp_path, members, fault):
    kind = f"import clust\nclass Mine(clust.Files):\n    kind = 'a'\n    {members}\n"
    install("a", announcing("mine") + kind, inputs="Mine")
    photos = write_pictures(tmp_path / "photos", ["a.png", "b.png"])
    assert clust("embed", photos, "--encoder", "pixels", "--out", tmp_path / "x.npy") == 0
    assert clust("plugins", "check", "a") == 1
    assert fault in capsys.readouterr().out
