import os
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image
from scipy import sparse

from clust.errors import InputError
from clust.inputs.reading import read_input

X = np.arange(12.0).reshape(4, 3)


def holding(value):
    values = X.copy()
    values[2, 1] = value
    return values


def test_npy_is_mapped_and_named_by_row(tmp_path):
    with (tmp_path / "x.NPY").open("wb") as file:
        np.save(file, X)
    dataset = read_input(tmp_path / "x.NPY")
    assert isinstance(dataset.items.values.base, np.memmap)
    assert (dataset.items.values == X).all()
    assert list(dataset.names) == ["0", "1", "2", "3"]
    assert (dataset.names[-1], dataset.names[1:3]) == ("3", ["1", "2"])


@pytest.mark.parametrize(
    ("given", "classes"), [([7, 3, np.nan, 7], ["3", "7"]), (["b", "a", "", "b"], ["a", "b"])]
)
def test_npz_labels_become_codes(tmp_path, given, classes):
    np.savez(tmp_path / "a.npz", x=X, y=given)
    dataset = read_input(tmp_path / "a.npz", labels="y")
    assert (dataset.truth.tolist(), dataset.class_names) == ([1, 0, -1, 1], classes)
    assert read_input(tmp_path / "a.npz").truth is None


@pytest.mark.parametrize("source", [X.tolist(), X.astype(object), X.astype(">f4"), X.astype(int)])
def test_array_likes_are_read(source):
    values = read_input(source).items.values
    assert (values == X).all()
    assert values.dtype.isnative


@pytest.mark.parametrize("shape", [(4, 1, 3), (4, 3, 1, 1), (4, 1, 1, 3)])
def test_axes_of_length_one_leave_vectors(shape):
    assert (read_input(X.reshape(shape)).items.values == X).all()


def test_the_one_matrix_of_a_file_is_read_under_any_key(tmp_path):
    import torch
    from safetensors.torch import save_file

    np.savez(tmp_path / "a.npz", embeddings=X, y=[1, 1, 2, 2], paths=np.array([None] * 4))
    tensors = {"vectors": torch.tensor(X, dtype=torch.bfloat16), "y": torch.tensor([1, 1, 2, 2])}
    save_file(tensors, tmp_path / "a.safetensors")
    for name in ("a.npz", "a.safetensors"):
        dataset = read_input(tmp_path / name, labels="y")
        assert (dataset.items.values == X).all()
        assert dataset.truth.tolist() == [0, 0, 1, 1]


def test_sparse_matrices_are_read(tmp_path):
    import torch

    sparse.save_npz(tmp_path / "a.npz", sparse.csc_matrix(X))
    for source in (sparse.coo_array(X), torch.tensor(X).to_sparse(), tmp_path / "a.npz"):
        assert (read_input(source).items.values == X).all()


def test_very_wide_sparse_rows_keep_their_inner_products_alone_or_together():
    wide = sparse.random_array((30, 10**6), density=1e-4, format="csr", rng=0)
    values = read_input(wide).items.values
    assert values.shape == (30, 4096)
    np.testing.assert_allclose(values @ values.T, (wide @ wide.T).toarray(), atol=4)
    assert (read_input(wide[7:8]).items.values == values[7]).all()


def test_a_tensor_is_read():
    import torch

    tensor = torch.tensor(X, dtype=torch.bfloat16, requires_grad=True)
    assert (read_input(tensor).items.values == X).all()


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        (holding(np.nan), "NaN in row 2, column 1"),
        (holding(-np.inf).astype(np.float16), "inf.* in row 2"),
        (holding(1e30), r"1e\+30 in row 2"),
        (holding(np.nan)[..., None], "NaN in row 2,"),
        (np.ma.masked_equal(X, 7), "NaN in row 2"),
        (X[:0], "no rows"),
        ([], "no rows"),
        (X[:, :0], "empty rows"),
        (X[0], "1-D"),
        (np.zeros((1,) * 5), "5-D"),
        (X.astype(str), "holds text"),
        (X.astype(complex), "complex"),
        (np.array([[1, "a"]], dtype=object), "numbers only"),
        ([[1, 2], [3]], "differ in length"),
        (None, "not NoneType"),
        ("", "does not exist"),
        ("no/such.csv", "does not exist"),
    ],
)
def test_a_bad_input_names_its_cause(source, cause):
    with pytest.raises(InputError, match=cause):
        read_input(source)


def test_a_bad_file_names_its_cause(tmp_path):
    np.save(tmp_path / "objects.npy", X.astype(object))
    np.savez(tmp_path / "objects.npz", x=X.astype(object))
    np.savez(tmp_path / "keys.npz", data=X, more=X)
    np.savez(tmp_path / "good.npz", x=X, y=[1, 2])
    np.save(tmp_path / "cut.npy", X)
    os.truncate(tmp_path / "cut.npy", 140)
    os.mkfifo(tmp_path / "pipe.csv")
    for name in ("text.npy", "text.yaml", "text.parquet", "text.xlsx"):
        (tmp_path / name).write_text("some words")
    for name, options, cause in [
        ("objects.npy", {}, "Python objects"),
        ("objects.npz", {}, "Python objects"),
        ("keys.npz", {}, "Its keys: data"),
        ("good.npz", {"labels": "z"}, "Choose from: y"),
        ("good.npz", {"labels": "y"}, "there are 4 items"),
        ("good.npz", {"columns": ["a"]}, "only in a table"),
        ("cut.npy", {}, "cut short"),
        ("text.npy", {}, "not a NumPy file"),
        ("text.yaml", {}, "not a kind of file"),
        ("text.parquet", {}, "not Parquet"),
        ("text.xlsx", {}, "workbook cannot be read"),
        ("pipe.csv", {}, "a pipe"),
    ]:
        with pytest.raises(InputError, match=cause):
            read_input(tmp_path / name, **options)


def test_arrays_and_pictures_need_no_pandas(tmp_path):
    Image.new("RGB", (4, 4)).save(tmp_path / "a.png")
    code = (
        "import sys; from clust.inputs.reading import read_input; read_input([[1, 2]]);"
        "read_input(sys.argv[1]).items.open(0); sys.exit('pandas' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code, tmp_path], check=True)
