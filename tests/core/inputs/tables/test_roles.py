"""What the user declares about columns, and new rows that are read as the fitted ones were."""

import json

import numpy as np
import pandas as pd
import pytest
from tests.fixtures.results import clust, read_rows

from clust import InputError, Pipeline, load
from clust.inputs.reading import read_input

LINES = [
    "code;since;mass;zip;area;level",
    "007;04/09/2012;1.250;02134;NA;1",
    "008;25/12/2013;2.400,5;90210;EU;2",
    "-9;01/02/2014;980;10001;AS;many",
    "010;03/04/2014;7;10001;SA;few",
]


@pytest.fixture
def read(tmp_path):
    def write_and_read(lines, **options):
        (tmp_path / "table.csv").write_text("\n".join(lines))
        return read_input(tmp_path / "table.csv", **options)

    return write_and_read


@pytest.mark.parametrize("has_header", [True, False])
def test_each_row_alone_is_read_as_it_was_among_the_others(read, has_header):
    header = LINES[:1] * has_header
    whole = read(header + LINES[1:], id="code" if has_header else "column_1")
    fitted = json.loads(json.dumps(whole.items.remember()))
    assert whole.names == ["007", "008", "-9", "010"]
    assert whole.items.frame.iloc[0].tolist() == [
        pd.Timestamp("2012-09-04"),
        1250,
        "02134",
        "NA",
        "1",
    ]
    for row, line in enumerate(LINES[1:]):
        alone = read([*header, line], fitted=fitted)
        assert alone.names == whole.names[row : row + 1]
        assert alone.items.frame.iloc[0].tolist() == whole.items.frame.iloc[row].tolist()


def test_new_rows_that_prove_another_convention_are_read_by_it(read):
    fitted = read(["a;b", "1,5;2,5"]).items.remember()
    assert read(["B,A", "1.5,1.234"], fitted=fitted).items.frame.iloc[0].tolist() == [1.5, 1.234]


def test_new_rows_in_another_unit_are_refused(read):
    fitted = read(["a,b", "5 kg,1", "7 kg,2"]).items.remember()
    with pytest.raises(InputError, match="fitted in kg, but now holds '300 g'"):
        read(["a,b", "300 g,1"], fitted=fitted)


def test_declared_types_settle_doubts(read):
    types = {"a": "date:%m/%d/%Y", "b": "number:comma", "c": "category", "d": "date:%Y%m%d"}
    lines = ["a;b;c;d", "01/02/2024;1.234;1;20240305", "03/04/2024;987;2;20240306"]
    table = read(lines, column=types).items
    expected = [pd.Timestamp("2024-01-02"), 1234, "1", pd.Timestamp("2024-03-05")]
    assert table.frame.iloc[0].tolist() == expected
    assert read(lines[:2], fitted=table.remember()).items.frame.iloc[0].tolist() == expected


def test_excluded_columns_are_kept_aside_and_never_stop_a_run(read):
    table = read(["a,b,c", "1,01/02/2024,x", "2,03/04/2024,y"], exclude=["B"], id="c").items
    assert (list(table.frame), list(table.cells())) == (["a"], ["c", "a", "b"])
    assert table.joined(table.take(np.array([1]))).cells()["c"].tolist() == ["x", "y", "y"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"id": "zip"}, "'10001' comes again in row 3"),
        ({"id": "cod"}, "Did you mean 'code'"),
        ({"id": "code", "columns": ["code"]}, "cannot also be a feature"),
        ({"exclude": ["sinse"]}, "Did you mean 'since'"),
        ({"column": {"zip": "categorie"}}, "Did you mean 'category'"),
        ({"column": {"zip": "weight:-1"}}, "weight:2"),
        ({"column": {"zip": "cycle"}}, "cycle:24"),
        ({"column": {"area": "number"}}, "'area' does not hold a number: 'EU'"),
        ({"column": {"since": "date:%m/%d/%Y"}}, "does not hold dates as %m/%d/%Y: '25/12/2013'"),
        ({"column": {"level": "order:1,2,few"}}, "'many', which its order does not list"),
    ],
)
def test_a_mistake_names_its_cause(read, options, cause):
    with pytest.raises(InputError, match=cause):
        read(LINES, **options)


def test_the_id_reaches_labels_predictions_and_exports(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"key": [f"{row:04}" for row in range(40)], "churn": rng.random(40)})
    frame["x"] = rng.normal(size=40) + 20 * (np.arange(40) < 25)
    frame.to_csv("all.csv", index=False)
    frame[30:31].drop(columns="churn").to_csv("one.csv", index=False)
    assert clust("pipeline", "all.csv", "--id", "key", "--exclude", "churn", "--out", "run") == 0
    assert clust("predict", "run", "one.csv", "--out", "new.csv") == 0
    assert clust("export", "run", "sorted") == 0
    labels = read_rows("run/labels.csv")
    assert [row["item"] for row in labels] == frame["key"].tolist()
    assert read_rows("new.csv")[0]["item"] == "0030"
    assert read_rows("new.csv")[0]["cluster"] == labels[30]["cluster"] == "1"
    model = Pipeline(id="key", exclude=["churn"]).fit(frame)
    assert (model.labels_ == load("run").labels_).all()
    assert list(model.items_) == frame["key"].tolist()


def test_a_column_does_not_stand_in_for_a_missing_one_of_like_name():
    frame = pd.DataFrame({"t": [1.0, 1.2, 9.1, 9.4], "T": [7.5, 7.1, 2.2, 2.0]})
    model = Pipeline(n_clusters=2).fit(frame)
    assert (model.predict(frame[["T", "t"]]) == model.labels_).all()
    with pytest.raises(InputError, match="lacks columns that the model uses: t"):
        model.predict(frame[["T"]])


def test_a_misspelt_column_of_a_wide_table_gets_a_short_message():
    with pytest.raises(InputError, match=r"Did you mean 'gene999'.* and 940 more\.$"):
        read_input(pd.DataFrame(np.zeros((2, 1000))).add_prefix("gene"), exclude=["gen999"])
