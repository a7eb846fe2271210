import subprocess
import sys
import tomllib

import numpy as np
import pytest
from tests.fixtures.plugins import announcing, install  # noqa: F401
from tests.fixtures.results import blobs, clust, read_rows, write_pictures

from clust.api.hooks import KINDS

# ruff: noqa: F811

OPTIONS = {
    "encoder": "bins=3",
    "refiner": "strength=0.25",
    "assigner": "steps=1",
    "optimizer": "population=4",
    "metric": "penalty=2",
}


@pytest.fixture
def new(install, tmp_path):
    def new(kind):
        folder = tmp_path / "new"
        assert clust("plugins", "new", "my-own", folder, "--kind", kind) == 0
        project = tomllib.loads((folder / "pyproject.toml").read_text())["project"]
        ((name, target),) = project["entry-points"]["clust"].items()
        install(name, target=target, folder=folder)
        return folder

    return new


@pytest.mark.parametrize("kind", KINDS)
def test_a_new_plugin_passes_its_checks_runs_and_predicts(new, kind, tmp_path, capsys):
    folder = new(kind)
    assert (folder / f"tests/test_{kind}.py").is_file()
    assert clust("plugins", "check", "my-own") == 0
    assert f"ok    {kind} my-own" in capsys.readouterr().out
    assert clust("pipeline", "--help") == 0
    assert "my-own" in capsys.readouterr().out
    if kind == "encoder":
        source = write_pictures(tmp_path / "in", [f"{number}.png" for number in range(12)])
    else:
        np.save(source := tmp_path / "x.npy", blobs([20, 20])[0])
    flag, run = "--fitness" if kind == "metric" else f"--{kind}", tmp_path / "run"
    setting = f"my-own.{OPTIONS[kind]}"
    assert clust("pipeline", source, flag, "my-own", "--set", setting, "--out", run) == 0
    assert {row["cluster"] for row in read_rows(run / "labels.csv")} == {"0", "1"}
    assert clust("predict", run, source, "--out", tmp_path / "again.csv") == 0
    fitted = [row | {"novel": "false"} for row in read_rows(run / "labels.csv")]
    assert read_rows(tmp_path / "again.csv") == fitted


def test_the_bat_tunes_a_new_plugin(new, tmp_path):
    new("refiner")
    np.save(source := tmp_path / "x.npy", blobs([20, 20])[0])
    assert clust("pipeline", source, "--refiner", "my-own", "--out", tmp_path / "run") == 0
    assert len({row["my-own.strength"] for row in read_rows(tmp_path / "run/trials.csv")}) > 3


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["gat", "new"], "is taken"),
        (["plugins", "new"], "is taken"),
        (["framework", "new"], "is taken"),
        (["../up", "new"], "small letters"),
        (["mine", "new", "--kind", "refner"], "Did you mean 'refiner'"),
        (["mine", "."], "is in use"),
        (["mine", "notes.txt"], "is in use"),
    ],
)
def test_new_refuses_and_writes_nothing(arguments, message, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "notes.txt").touch()
    assert clust("plugins", "new", *arguments) == 2
    assert message in capsys.readouterr().err
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]


def test_show_gives_options_ranges_and_the_citation(capsys):
    assert clust("plugins", "show", "lerdc") == 0
    shown = capsys.readouterr().out
    for part in ("lerdc.patch_size = ", "searched over", "Kwang Jun Pak", "lerdc: preset"):
        assert part in shown


def test_check_refuses_a_heavy_import(install, tmp_path, monkeypatch, capsys):
    install("heavy", "import umap\n" + announcing("mine"), folder=tmp_path)
    (tmp_path / "umap.py").touch()
    monkeypatch.setitem(sys.modules, "umap", sys)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    assert clust("plugins", "check", "heavy") == 1
    assert "imports umap" in capsys.readouterr().out


def test_check_refuses_a_wrong_preset(new, capsys):
    (presets := new("refiner") / "clust_my_own/presets").mkdir()
    (presets / "own.toml").write_text("[options.my-own]\nstrenght = 1")
    assert clust("plugins", "check", "my-own") == 1
    assert "Did you mean 'strength'" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("pipeline --refiner my", "my-own"),
        ("plugins check my", "my-own"),
        ("pipeline --set my-own.s", "my-own.strength="),
    ],
)
def test_the_shell_completes_a_plugins_names(new, monkeypatch, typed, offered):
    monkeypatch.setenv("PYTHONPATH", str(new("refiner")))
    monkeypatch.setenv("_CLUST_COMPLETE", "complete_bash")
    monkeypatch.setenv("COMP_WORDS", f"clust {typed}")
    monkeypatch.setenv("COMP_CWORD", str(len(typed.split())))
    done = subprocess.run([sys.executable, "-m", "clust"], capture_output=True, text=True)
    assert done.stdout.split() == [offered]


def test_show_gives_the_ranges_that_come_with_a_head(capsys):
    assert clust("plugins", "show", "gat") == 0
    assert capsys.readouterr().out.count("with the assigner head)") == 8
