"""One table, saved in many ways."""

import numpy as np
import pandas as pd
import pytest

from clust.errors import InputError
from clust.inputs.reading import read_input
from clust.inputs.tables import grid

RNG = np.random.default_rng(0)
FRAME = pd.DataFrame(
    {
        "city": RNG.choice(["Zürich", "São Paulo", "Paris, TX"], 30),
        "size": RNG.normal(40, 9, 30).round(2),
        "mass": RNG.integers(500, 5000, 30).astype(float),
        "seen": np.datetime64("2024-01-01", "ms") + RNG.integers(0, 300, 30).astype("m8[D]"),
    }
)
CSV = FRAME.to_csv(index=False)
HEADER, BODY = CSV.split("\n", 1)


@pytest.fixture
def read(tmp_path):
    def write_and_read(content, name="table.csv", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_input(tmp_path / name, **options)

    return write_and_read


def assert_clean(dataset):
    assert dataset.items.frame.to_dict("list") == FRAME.to_dict("list")
    assert dataset.original.shape == FRAME.shape


SAVED = {
    "plain": CSV,
    "german": FRAME.to_csv(index=False, sep=";", decimal=",", date_format="%d.%m.%Y"),
    "quoted decimal commas": FRAME.to_csv(index=False, decimal=","),
    "american": FRAME.to_csv(index=False, date_format="%m/%d/%y", float_format="{:,}".format),
    "tabs": FRAME.to_csv(index=False, sep="\t"),
    "spaces": FRAME.to_csv(index=False, sep=" "),
    "all quoted": FRAME.to_csv(index=False, quoting=1),
    "padded": FRAME.to_csv(index=False, sep=";").replace(";", " ; "),
    "windows": CSV.replace("\n", "\r\n").encode("cp1252"),
    "old mac": CSV.replace("\n", "\r"),
    "bom": CSV.encode("utf-8-sig"),
    "utf-16": CSV.encode("utf-16"),
    "title": f"Survey of 2024\n\n{CSV}",
    "padded title": f"Survey,,,\n,,,\n{CSV},,,\n,,,\n",
    "comments": f"# Rows: 30\n# by a, b, c, d, e and f\n{CSV}",
    "metadata": f"Exported,2024-05-06\nRows,30\n{CSV}",
    "commented header": f"# {CSV}",
    "sep line": f"sep=,\n{CSV}",
    "groups": f"Place,Measures,,\n{CSV}",
    "units": f"{HEADER}\n,mm,(g),\n{BODY}",
    "dashes for units": f"{HEADER}\n,-,-,\n{BODY}",
    "empty rows": CSV.replace("\n", "\n \n\n"),
    "trailing separator": CSV.replace("\n", ",\n"),
    "trailing separator below": f"{HEADER}\n" + BODY.replace("\n", ",\n"),
    "total and source": f"{CSV}Total,1200,80000,\n\nAll figures are rounded\n",
    "fence": f"```csv\n{CSV}```\n",
    "joined": FRAME[:9].to_csv(index=False) + FRAME[9:].to_csv(index=False),
    "markdown": "".join(
        f"| {line} |\n"
        for line in FRAME.to_csv(index=False, sep="|")
        .replace("\n", "\n---|---|---|---\n", 1)
        .splitlines()
    ),
}


@pytest.mark.parametrize("way", SAVED)
def test_text_gives_the_clean_table(read, way):
    assert_clean(read(SAVED[way]))


def test_frames_parquet_and_workbooks_give_the_clean_table(tmp_path):
    assert_clean(read_input(FRAME))
    assert_clean(read_input(FRAME.astype(str)))
    FRAME.to_parquet(tmp_path / "a.Parquet")
    assert_clean(read_input(tmp_path / "a.Parquet"))
    with pd.ExcelWriter(tmp_path / "a.xlsx") as book:
        pd.DataFrame(["Read me"]).to_excel(book, sheet_name="Cover")
        FRAME.to_excel(book, sheet_name="Data", index=False, startrow=3, startcol=1)
        book.sheets["Data"]["A1"] = "Survey"
    dataset = read_input(tmp_path / "a.xlsx")
    assert_clean(dataset)
    assert dataset.notes[0] == "Read 'Data', the largest of 2 sheets."
    assert dataset.original.iloc[0, :3].tolist() == FRAME.iloc[0, :3].tolist()


@pytest.mark.parametrize("title", ["", "Survey\n"])
def test_columns_without_a_header_are_numbered(read, title):
    dataset = read(title + BODY, labels="column_1", columns=["column_3"])
    assert dataset.items.frame.to_dict("list") == {"column_3": FRAME["mass"].tolist()}
    assert [dataset.class_names[code] for code in dataset.truth] == FRAME["city"].tolist()


@pytest.mark.parametrize(
    ("text", "names", "rows"),
    [
        ("a,b\n1,2\n", "a b", 1),
        ("1,2\n", "column_1 column_2", 1),
        ("x\n1,5\n2\n3,25\n", "x", 3),
        ("x\n1\n2\n", "x", 2),
        ("town\nNew York\nSan Jose\nLos Angeles\n", "town", 3),
        ("  1.5   2.0\n 11.5  12.0\n", "column_1 column_2", 2),
        ("1,5;2,5\n3,5;4,5\n", "column_1 column_2", 2),
        ("cap,odor\nx,n\nb,a\nx,n\n", "cap odor", 3),
        ("x,n\nb,a\nx,a\nb,n\n", "column_1 column_2", 4),
        ("Na,K\n1,2\n3,4\n", "Na K", 2),
        ("m,s\n1,2\n3,4\n", "m s", 2),
        ("a,a,\n1,2,3\n", "a a_2 column_3", 1),
        (",x\n7,1.5\n3,2.5\n", "index x", 2),
        ('"x" "y"\n"r1" 1 2\n"r2" 3 4\n', "index x y", 2),
        ("#,name,x\n1,a,5\n2,b,3\n", "# name x", 2),
        ("Rows,3\n\nx,y\n1,2\n5,4\n3,9\n7,7\n", "x y", 4),
        ("0,1,2\n" + "0.5,0.1,2.5\n-1.5,3.2,0.1\n" * 3, "0 1 2", 6),
        ("land,2019,2020\n" + "a,5,6\nb,7,3\n" * 3, "land 2019 2020", 6),
        ("land,2024-01,2024-02\na,5,6\nb,7,3\n", "land 2024-01 2024-02", 2),
        ("gene,0,30,120\n" + "a,5.5,0.6,1.1\nb,7.1,3.2,9.9\n" * 3, "gene 0 30 120", 6),
        ("id,1,2,3\n7,1,2,5\n8,3,1,2\n", "id 1 2 3", 2),
        ("0,1,2\n" + "1,0,2\n2,1,1\n" * 3, "0 1 2", 6),
        (",0,1\n0,1,0\n1,0,2\n2,1,1\n", "index 0 1", 3),
        ("age,2019,5\n31,2018,4\n45,2020,9\n", "age 2019 5", 2),
        ("1h,2h,24h\n3,1,20\n1,4,30\n", "1h 2h 24h", 2),
        ("25%,50%\n0.3,0.6\n0.1,0.4\n", "25% 50%", 2),
        ("land,2020\n" + "a,5\nb,7\n" * 3, "land 2020", 6),
        ("2021,2020,2019\n" + "900,3000,2500\n4000,1000,1500\n" * 3, "2021 2020 2019", 6),
        ("0.5,1.0,1.5,2.0\n" + "0.7,0.2,1.9,1.1\n0.1,1.3,0.4,2.2\n", "0.5 1.0 1.5 2.0", 2),
        ("905,17,330\n" + "0.5,0.1,2.5\n-1.5,3.2,0.1\n" * 3, "905 17 330", 6),
        ("400,410\n" + "0.5,0.1\n-1.5,3.2\n" * 10, "400 410", 20),
        ("My card is lost,card\nIt is late,post\nNo PIN,card\n", "column_1 column_2", 3),
        ("a,b,c\n1,2,3\n" + "5,4,9\n7,6,8\n" * 3, "a b c", 7),
        ("address\n870 Main Street\n12 High Street\n", "address", 2),
        ("tags\na;b\nc\nd;e;f\ng;h\n", "tags", 4),
        ("sex,x,y\nm,,\nf,1,2\nm,3,4\n", "sex x y", 3),
        ("Ann,?,?\nBo,1,2\nCy,4,3\n", "column_1 column_2 column_3", 3),
        ("1,2,3\n" + "3,1,2\n1,3,3\n" * 3, "column_1 column_2 column_3", 7),
        ("?,?,a\n1,2,a\n3,4,b\n", "column_1 column_2 column_3", 3),
        ("firm,x,y\nShell,1,2\nBP,3,4\nEni\n", "firm x y", 3),
        ("firm,land,x\nShell,UK,2\nBP,UK,4\nTotal,FR,5\n", "firm land x", 3),
    ],
)
def test_header_and_rows_are_told_apart(read, text, names, rows):
    frame = read(text).items.frame
    assert (list(frame), len(frame)) == (names.split(), rows)


@pytest.mark.parametrize(
    ("text", "cell"),
    [
        ('a,b\n"say \\"hi\\"",1\nx,2\n', 'say "hi"'),
        ('a\tb\n"Big" Joe\t1\n"5 inch\t2\n', '"Big" Joe'),
        ('a, b\n"x, y" , 1\n"z" , 2\n', "x, y "),
        ("'a','b'\n'x, y',1\n'z',2\n", "x, y"),
        (f"a,b\n{'x' * 200_000},1\nz,2\n", "x" * 200_000),
    ],
    ids=range(5),
)
def test_other_writers_quotes_and_long_cells(read, text, cell):
    dataset = read(text)
    assert dataset.original["a"][0] == cell
    assert dataset.items.frame["b"].tolist() == [1, 2]


def test_a_quote_that_first_comes_late_is_honoured(read):
    dataset = read("a,b\n" + "x,1\n" * 500 + '"y,\n""z""",2\n')
    assert dataset.original.iloc[-1].tolist() == ['y,\n"z"', "2"]


def test_labels_are_no_feature_and_may_be_missing(read):
    dataset = read("x,My Class\n1,b\n2,?\n3,a\n4,B\n", labels="my_class")
    assert list(dataset.items.frame) == ["x"]
    assert dataset.truth.tolist() == [0, -1, 1, 0]
    assert dataset.original["My Class"].tolist() == ["b", "?", "a", "B"]


def test_a_frame_keeps_its_empty_rows_and_is_left_unchanged():
    frame = pd.DataFrame({0: [1, None, 3], 1: [2, None, 10]}, index=[9, 9, 4])
    dataset = read_input(frame, labels="1")
    assert (dataset.truth.tolist(), dataset.class_names) == ([0, -1, 1], ["2", "10"])
    assert len(dataset.items) == 3
    assert (list(frame), frame.attrs) == ([0, 1], {})


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        ("", {}, "table.csv: The file is empty"),
        (",,\n,,\n", {}, "cells are empty"),
        ("a,b\n", {}, "no rows of data"),
        (bytes(range(256)) * 9, {}, "binary data"),
        ("a,b\n1,2\n3,4,5\n6,7\n", {}, "Line 3 has more than the 2 cells"),
        ("a,b\n" + "1,2\n" * 300 + "3,4,5\n", {}, "Line 302 has more"),
        ('a,b\n1,"x\n2,y\n', {}, "never closed"),
        ("a;b\n1.234;1\n987;2\n", {}, "decimals or thousands"),
        (CSV, {"labels": "citty"}, "Did you mean 'city'"),
        (CSV, {"columns": ["weight"]}, "Unknown column 'weight'"),
        (CSV, {"labels": "city", "columns": ["city"]}, "cannot also be a feature"),
        ("a\n1\n2\n", {"labels": "a"}, "No column is left"),
    ],
    ids=range(12),
)
def test_a_mistake_names_its_cause(read, text, options, cause):
    with pytest.raises(InputError, match=cause):
        read(text, **options)


@pytest.mark.parametrize("limit", ["MAX_BYTES", "MAX_CELLS", "MAX_COLUMNS"])
def test_a_table_past_a_limit_is_refused(read, monkeypatch, limit):
    monkeypatch.setattr(grid, limit, 3)
    with pytest.raises(InputError, match="over the limit of 3"):
        read(CSV)


@pytest.mark.parametrize(
    ("name", "labels", "shape", "gaps", "classes"),
    [
        ("heart_cleveland.data", "Target", (303, 13), 6, 5),
        ("penguins.csv", "species", (344, 6), 19, 3),
        ("titanic.csv", "class", (891, 14), 869, 3),
        ("wine.csv", "column_14", (178, 13), 0, 3),
        ("wheat-seeds.csv", "column_8", (210, 7), 0, 3),
    ],
)
def test_real_tables(shared_data, name, labels, shape, gaps, classes):
    dataset = read_input(shared_data / "tables" / name, labels=labels)
    frame = dataset.items.frame
    assert (frame.shape, frame.isna().sum().sum()) == (shape, gaps)
    assert len(dataset.class_names) == classes


@pytest.mark.parametrize("index", [["id"], ["id", "part"]])
def test_a_named_index_is_no_feature_but_may_be_the_id(tmp_path, index):
    ids = [f"c{row}" for row in range(30)]
    frame = FRAME.assign(**dict.fromkeys(index, ids)).set_index(index)
    frame.to_parquet(tmp_path / "a.parquet")
    for source in (frame, tmp_path / "a.parquet"):
        assert read_input(source).items.frame.to_dict("list") == FRAME.to_dict("list")
        assert read_input(source, id="id").names == ids


@pytest.mark.parametrize("form", [{}, {"indent": 2}, {"lines": True}])
def test_json_gives_the_clean_table(read, form):
    assert_clean(read(FRAME.to_json(orient="records", date_format="iso", **form), "a.json"))


def test_json_of_texts_is_read_and_that_of_columns_refused(read):
    assert read('"It is lost"\n"It is late"\n', "a.jsonl").items.cells().shape == (2, 1)
    with pytest.raises(InputError, match="orient='records'"):
        read(FRAME.to_json(date_format="iso"), "a.json")


def test_a_header_of_two_levels_keeps_both(read):
    frame = FRAME.groupby("city")[["size", "mass"]].agg(["min", "max"]).reset_index(drop=True)
    names = list(read(frame.to_csv(index=False)).items.frame)
    assert names == ["size min", "size max", "mass min", "mass max"]


def test_a_sentence_that_is_taken_for_the_header_is_quoted(read):
    notes = read("What could we do better?\nBe quicker on the phone\nOpen on Sundays\n").notes
    assert "'What could we do better?' is read as the header" in notes[0]


def test_durations_and_intervals_are_read_back_as_pandas_wrote_them(read):
    seconds = np.arange(-5, 25) * 20_000.5
    frame = pd.DataFrame({"wait": pd.to_timedelta(seconds, "s"), "band": pd.cut(seconds, 3)})
    found = read(frame.to_csv(index=False)).items.frame
    assert found["wait"].tolist() == seconds.tolist()
    assert found["band"].tolist() == list(map(str, frame["band"]))


@pytest.mark.parametrize("separator", [" ", ",", "; "])
def test_vectors_need_no_brackets(read, separator):
    vectors = np.random.default_rng(0).normal(size=(30, 8))
    cells = [separator.join(map(str, row)) for row in vectors]
    found = read(FRAME.assign(v=cells).to_csv(index=False)).items
    assert np.array_equal(found.frame[found.vectors()["v"]], vectors)
