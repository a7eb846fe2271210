"""What pandas wrote is read back row for row."""

import csv

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from clust.errors import InputError
from clust.inputs.reading import read_input
from clust.inputs.tables import anndata

PIECES = [*"abc é漢,;|\t\"'\\\n#=", "\r\n", "\n\n", "word ", " 12 ", "1,5", '""', "a long phrase "]
FRAME = pd.DataFrame({"name": list("abab"), "size": [1.5, np.nan, 2.25, 4], "n": [1.0, 2, 3, 5]})


def random_frame(rng):
    rows = int(rng.choice([2, 5, 40, 260]))

    def text(longest):
        return ["x" + "".join(rng.choice(PIECES, rng.integers(longest))) for _ in range(rows)]

    makers = [
        lambda: rng.normal(0, 100, rows),
        lambda: rng.integers(-5, 5000, rows),
        lambda: np.where(rng.random(rows) < 0.2, np.nan, rng.random(rows)),
        lambda: text(4),
        lambda: text(40),
    ]
    columns = [makers[at]() for at in rng.integers(len(makers), size=rng.integers(1, 5))]
    names = rng.permutation(["price", "a, b", "size; mm", "full name", 'the "best"', "Größe"])
    return pd.DataFrame(dict(zip(names.tolist(), [text(4), *columns], strict=False)))


def test_random_tables_come_back_cell_for_cell(tmp_path):
    for seed in range(40):
        rng = np.random.default_rng(seed)
        frame, sep = random_frame(rng), str(rng.choice([*",,;\t|"]))
        frame = frame.iloc[:, rng.permutation(frame.shape[1])]
        frame.to_csv(
            path := tmp_path / "table.csv",
            index=False,
            sep=sep,
            decimal=str(rng.choice([".", "," if sep == ";" else "."])),
            quoting=int(rng.choice([csv.QUOTE_MINIMAL] * 3 + [csv.QUOTE_ALL])),
            lineterminator=str(rng.choice(["\n", "\r\n"])),
            encoding=str(rng.choice(["utf-8", "utf-8-sig", "utf-16"])),
        )
        dataset = read_input(path)
        assert (list(dataset.original), len(dataset.items)) == (list(frame), len(frame)), seed
        for name, cells in frame.items():
            if cells.dtype.kind in "if" and cells.notna().any():
                # One that is mostly prose is clustered as text, and keeps its table.
                table = getattr(dataset.items, "table", dataset.items)
                np.testing.assert_array_equal(table.frame[name], cells, str(seed))
            elif cells.dtype.kind == "O":
                assert dataset.original[name].tolist() == cells.tolist(), seed


WRITERS = {
    "a.csv.gz": lambda path: FRAME.to_csv(path, index=False),
    "a.TSV.xz": lambda path: FRAME.to_csv(path, index=False, sep="\t"),
    "a.jsonl": lambda path: FRAME.to_json(path, orient="records", lines=True),
    "a.jsonl.bz2": lambda path: FRAME.to_json(path, orient="records", lines=True),
    "a.feather": FRAME.to_feather,
}


@pytest.mark.parametrize("name", WRITERS)
def test_other_formats_give_the_same_table(tmp_path, name):
    WRITERS[name](path := tmp_path / name)
    pd.testing.assert_frame_equal(read_input(path).items.frame, FRAME, check_dtype=False)
    path.write_bytes(path.read_bytes()[:-25])
    with pytest.raises(InputError, match=f"{name}: .*(cut short|damaged|Line 4 is not)"):
        read_input(path)


def test_a_parquet_folder_gives_its_partitions_as_a_column(tmp_path):
    FRAME.to_parquet(tmp_path / "parts", partition_cols=["name"], index=False)
    (tmp_path / "parts/_SUCCESS").touch()
    frame = read_input(tmp_path / "parts").items.frame.sort_values("n", ignore_index=True)
    pd.testing.assert_frame_equal(frame[list(FRAME)], FRAME, check_dtype=False)


def test_json_lines_may_nest_and_differ_in_their_fields(tmp_path):
    (path := tmp_path / "a.jsonl").write_text(
        '{"id": 9007199254740993, "a": {"b": 1}, "v": [1, 2]}\n\n{"id": 2, "c": "x", "v": [3, 4]}'
    )
    dataset = read_input(path, id="id")
    assert dataset.names == ["9007199254740993", "2"]
    assert dataset.items.frame.astype(object).fillna(0).to_numpy().tolist() == [
        [1, 1, 2, 0],
        [0, 3, 4, "x"],
    ]


def test_anndata_gives_its_most_dispersed_features_and_its_annotations(tmp_path, monkeypatch):
    h5py = pytest.importorskip("h5py")
    matrix = sparse.csr_array([[1.0, 0, 9], [1, 5, 0], [1, 0, 0]])
    with h5py.File(tmp_path / "a.h5ad", "w") as file:
        for name in ("data", "indices", "indptr"):
            file[f"X/{name}"] = getattr(matrix, name)
        file["X"].attrs.update({"encoding-type": "csr_matrix", "shape": matrix.shape})
        file["obs/_index"], file["var/_index"] = ["c1", "c2", "c3"], ["flat", "g1", "g2"]
        file["obs/type/codes"], file["obs/type/categories"] = [1, 0, -1], ["B", "T"]
        file["obs"].attrs.update({"_index": "_index", "column-order": ["type"]})
        file["var"].attrs["_index"] = "_index"
    monkeypatch.setattr(anndata, "MOST_FEATURES", 2)
    dataset = read_input(tmp_path / "a.h5ad", labels="type", id="obs_names")
    assert dataset.items.frame.to_dict("list") == {"g1": [0, 5, 0], "g2": [9, 0, 0]}
    assert (dataset.names, dataset.truth.tolist()) == (["c1", "c2", "c3"], [1, 0, -1])
