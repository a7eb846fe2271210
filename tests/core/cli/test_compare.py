import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_blobs
from tests.fixtures.results import clust as command

import clust
from clust import InputError, Pipeline
from clust.cli import main
from clust_plugins.lerdc.refiners import Lerdc
from clust_plugins.standard.passthrough import NoEncoder

POINTS, TRUTH = make_blobs(90, 4, centers=3, cluster_std=3, random_state=0)


@pytest.fixture
def compare(tmp_path, capsys):
    np.savez(tmp_path / "points.npz", x=POINTS, y=TRUTH)

    def run(*arguments, presets=("default", "lerdc")):
        chosen = [word for preset in presets for word in ("--preset", preset)]
        with pytest.raises(SystemExit) as stopped:
            main(["compare", str(tmp_path / "points.npz"), *chosen, *arguments])
        return stopped.value.code, *capsys.readouterr()

    return run


@pytest.fixture
def encodings(monkeypatch):
    calls = []

    def transform(self, items, context):
        calls.append(items)
        return items.values

    monkeypatch.setattr(NoEncoder, "transform", transform)
    return calls


def test_it_encodes_once_and_scores_as_separate_runs_do(compare, encodings):
    code, out, _ = compare("-k", "3", "--labels", "y", "--json")
    rows = json.loads(out)
    assert (code, len(encodings)) == (0, 1)
    assert [row["reused_encoding"] for row in rows] == [False, True]
    for row in rows:
        alone = Pipeline(preset=row["preset"], n_clusters=3).fit(POINTS, TRUTH).scores_
        assert row["scores"] == {name: alone[name] for name in row["scores"]}


def test_the_table_has_a_line_for_each_preset_with_every_score(compare):
    code, out, _ = compare("-k", "3", "--metric", "sse", presets=["lerdc", "fsac-baseline"])
    head, first, second = (line.split() for line in out.splitlines()[:3])
    assert code == 0
    assert {"K", "silhouette", "sse", "sum-dist", "total"} <= set(head)
    assert first[:7] == ["lerdc", "none", ">", "lerdc", ">", "rotation", "3"]
    assert second[:5] == ["fsac-baseline", "columns", ">", "kmeans", "3"]


@pytest.mark.parametrize(("preset", "reason"), [("fsac", "fsac: "), ("lerc", "mean 'lerdc'")])
def test_a_preset_that_cannot_run_is_refused_before_any_work(compare, encodings, preset, reason):
    code, out, err = compare(presets=["default", preset])
    assert (code, out, encodings) == (2, "", [])
    assert reason in err


def test_a_preset_that_fails_later_costs_the_others_nothing(compare, monkeypatch):
    def fail(*_):
        raise InputError("No luck.")

    monkeypatch.setattr(Lerdc, "fit_transform", fail)
    code, out, err = compare("-k", "3", presets=["lerdc", "default"])
    assert code == 2
    assert out.splitlines()[1].startswith("default")
    assert "lerdc: No luck." in err


@pytest.fixture
def shops(tmp_path, monkeypatch):
    """`a` parts the rows into halves, and `b` each half again."""
    monkeypatch.chdir(tmp_path)
    rows, noise = np.arange(80), np.random.default_rng(0).normal(size=(2, 80))
    frame = pd.DataFrame({"a": rows % 2 * 30 + noise[0], "b": rows // 40 * 30 + noise[1]})
    frame.insert(0, "shop", [f"s{row}" for row in rows])
    frame.to_csv("shops.csv", index=False)
    Path("halves.toml").write_text('exclude = ["b"]')
    Path("all.toml").write_text("")
    return frame


def test_configs_and_seeds_are_run_kept_and_told_apart(shops, capsys):
    recipes = "--config", "halves.toml", "--config", "all.toml", "--seed", "0,1"
    assert command("compare", "shops.csv", *recipes, "--out", "kept", "--json") == 0
    rows = {row["name"]: row for row in json.loads(capsys.readouterr().out)}
    assert [row["n_clusters"] for row in rows.values()] == [2, 2, 4, 4]
    assert [row["moved"] for row in rows.values()] == [0, 0, 40, 40]
    assert rows["all-seed-0"]["agreement"]["all-seed-1"] == 1
    assert clust.load("kept/all-seed-1").random_state == 1

    assert command("compare", "kept/halves-seed-0", "kept/all-seed-0") == 0
    out = capsys.readouterr().out
    assert "40 of 80 rows change cluster" in out
    assert out.count(" 50% to ") == 4
    assert command("compare", "shops.csv", *recipes, "--out", "kept") == 2


def test_runs_are_matched_by_id_and_seeds_repeat_a_saved_run(shops):
    first = Pipeline(id="shop", exclude=["b"]).fit("shops.csv")
    found = clust.compare(first, Pipeline(id="shop").fit(shops[:19:-1]), seed=3)
    assert found.labels.isna().sum().to_dict() == {"run-1": 0, "run-2": 20, "seed-3": 0}
    assert found.agreement.loc["run-1", "seed-3"] == 1
    assert set(found.moved("run-1", "run-2")) == {f"s{row}" for row in range(20, 40)}


@pytest.mark.parametrize(
    ("sources", "settings", "cause"),
    [
        (["shops.csv"], {}, "nothing to compare"),
        (["shops.csv", "rnu"], {}, "rnu does not exist"),
        (["shops.csv", "all.toml"], {}, "one input"),
        (["shops.csv"], {"seed": ["x"]}, "seed must be"),
    ],
)
def test_a_mistake_names_its_cause(shops, sources, settings, cause):
    with pytest.raises(InputError, match=cause):
        clust.compare(*sources, **settings)
