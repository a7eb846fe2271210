"""Names, rules and profiles of a table's clusters."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from tests.fixtures.results import clust, read_rows

from clust import Pipeline, load
from clust.analysis.segments.description import Description
from clust.analysis.segments.traits import traits
from clust.partitions import members_of


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def described(frame, labels, clocks=()):
    frame, clusters = pd.DataFrame(frame), members_of(np.asarray(labels, int))
    description = Description(frame, frame[[]], clusters, clocks)
    return description.names(clusters, [0] * len(clusters)), description.columns()


def test_a_rule_joins_columns_and_has_round_bounds(rng):
    frame = {
        "MonthlySpend ($)": rng.uniform(0, 200, 900),
        "contract": rng.choice(["monthly", "yearly", "lifetime"], 900),
        "noise": rng.normal(size=900),
    }
    names, columns = described(
        frame, (frame["MonthlySpend ($)"] > 80) & (frame["contract"] == "monthly")
    )
    assert columns["rule"][1] == "contract is monthly and MonthlySpend ($) at least 80"
    assert (columns["precision"][1], columns["recall"][1]) == (1, 1)
    assert names[1] == "monthly contract, high monthly spend"


@pytest.mark.parametrize(
    ("values", "inside", "rule", "name"),
    [
        (np.arange(24.0), [22, 23, 0, 1, 2], "x at least 22 or at most 2", None),
        (np.arange(20.0), range(5, 11), "x 5 to 10", "x 5 to 10"),
        ([0.0, 0, 0, 17.5, 250.1], range(3), "x is 0", "no x"),
        ([0.0, 0, 0, 0.5, 250.1], [3, 4], "x over 0", "some x"),
        ([0.0, 1], [1], "x is 1", "x"),
        (["Yes", "No"], [1], "x is No", "no x"),
        (["Oslo", "Rome", "Bern", "Graz", None], [1, 4], "x is Rome or blank", "Rome or blank x"),
        (["Oslo", "Rome", "Bern", "Graz"], range(3), "x is not Graz", "x not Graz"),
        (
            pd.date_range("2020-01-15", periods=24, freq="31D"),
            range(12),
            "x before 2021-01-01",
            "early x",
        ),
    ],
)
def test_each_kind_of_column_reads_plainly(values, inside, rule, name):
    rows = np.arange(20 * len(values)) % len(values)
    names, columns = described({"x": pd.Series(values)[rows].to_numpy()}, np.isin(rows, inside))
    assert (columns["rule"][1], names[1]) == (rule, name or rule)
    assert (columns["precision"][1], columns["recall"][1]) == (1, 1)


def test_precision_and_recall_are_those_of_the_printed_rule_on_every_row(rng):
    labels = np.repeat([0, 1, 2], [29_000, 950, 50])
    spend = rng.lognormal(3 + 2 * labels, 0.5)
    spend[::50] = np.nan
    columns = described({"spend": spend}, labels)[1]
    met = spend >= float(columns["rule"][2].removeprefix("spend at least "))
    assert columns["precision"][2] == round(np.mean(labels[met] == 2), 3)
    assert 0.8 < columns["recall"][2] == round(met[labels == 2].mean(), 3)
    assert columns["spend median"] == pd.Series(spend).groupby(labels).median().tolist()
    assert columns["spend = blank"] == [0.02, 0.02, 0.02]


def test_clusters_that_no_column_tells_get_no_rule(rng):
    names, columns = described({name: rng.normal(size=600) for name in "abc"}, np.arange(600) % 2)
    assert (names, columns["rule"]) == (None, ["", ""])


def test_a_wide_table_is_described_by_its_telling_columns(rng):
    labels, values = np.arange(90) % 3, rng.normal(size=(90, 500))
    values[np.arange(90), 100 + 150 * labels] += 20
    frame = pd.DataFrame(values).add_prefix("g")
    names, columns = described(frame, labels)
    assert [name.split(",")[0] for name in names] == ["high g100", "high g250", "high g400"]
    assert len(columns) < 130
    assert [own[0]["column"] for own in traits(frame, members_of(labels))] == [
        "g100",
        "g250",
        "g400",
    ]


@pytest.fixture
def customers(rng):
    kind = np.repeat([0, 1, 2], [60, 40, 20])
    columns = {
        "customer_id": np.arange(120) * 7 + 5000,
        "spend": rng.normal(np.array([100, 500, 500])[kind], 10),
        "=visits": rng.normal(np.array([10, 10, 60])[kind], 1),
        "luck": rng.normal(size=120),
        "churn": np.where(np.arange(120) % np.array([2, 4, 20])[kind], "No", "Yes"),
    }
    return pd.DataFrame(columns, [f"c{row}" for row in range(120)])


def test_python_gives_the_results_as_data(customers, tmp_path):
    model = Pipeline(exclude=["churn"]).fit(customers)
    table = model.clusters_
    assert table["churn = Yes"].tolist() == [0.5, 0.25, 0.05]
    assert table["spend mean"].round(-2).tolist() == [100, 500, 500]
    assert not table["rule"].str.contains("churn|customer_id|luck").any()
    assert "luck median" in table
    assert model.names_[0] == "low spend"
    assert customers.join(model.items_frame())["cluster"].tolist() == model.labels_.tolist()
    assert model.recut(2).items_frame().index.equals(customers.index)
    assert model.predict_frame(customers[70:72])["cluster"].to_dict() == {"c70": 1, "c71": 1}
    assert model.feature_names_in_.tolist() == ["customer_id", "spend", "=visits", "luck"]
    vectors = Pipeline(exclude=["churn"]).fit_transform(customers)
    assert (model.transform(customers[5:6]) == vectors[5]).all()

    model.save(tmp_path / "run")
    pd.testing.assert_frame_equal(load(tmp_path / "run").clusters_, table)
    model.update(customers[:1].assign(spend=99.0).set_axis(["new"]))
    assert model.items_frame().loc["new", "name"] == "low spend"


def test_the_figure_and_the_notebook_keep_names_as_text(customers):
    figure = pytest.importorskip("matplotlib.figure").Figure()
    model = Pipeline(exclude=["churn"]).fit(customers)
    model.edit(rename={0: r"<b>$\oops$"})
    axes = model.plot(figure.subplots())
    figure.draw_without_rendering()
    assert [len(points.get_offsets()) for points in axes.collections] == [60, 40, 20]
    page = model._repr_mimebundle_()["text/html"]
    assert "&lt;b&gt;" in page
    assert "<td>churn = Yes</td><td>0.5</td><td>0.25</td><td>0.05</td>" in page


def test_clusters_csv_follows_edits_and_outlives_the_input(customers, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    customers.to_csv("table.csv", index=False)
    assert clust("pipeline", "table.csv", "--exclude", "churn", "--out", "run") == 0
    assert "'=visits median" in read_rows("run/clusters.csv")[0]
    assert clust("edit", "run", "--merge", "1,2") == 0
    assert [row["churn = Yes"] for row in read_rows("run/clusters.csv")] == ["0.5", "0.1833"]
    Path("table.csv").unlink()
    table = load("run").clusters_
    assert table["churn = Yes"].isna().tolist() == [False, True]


def test_a_name_with_a_footnote_is_no_part_of_a_vector(customers):
    frame = customers[["spend", "=visits"]].set_axis(["GDP[1]", "Area[2]"], axis=1)
    assert Pipeline().fit(frame).clusters_["GDP[1] mean"].round(-2).tolist() == [100, 500, 500]
