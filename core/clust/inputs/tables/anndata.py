"""AnnData's ``.h5ad`` files: a matrix of cells by features, and annotations of the cells."""

from __future__ import annotations

from collections.abc import Collection
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from clust.errors import InputError
from clust.inputs.tables.grid import check_size

#: Of a wider matrix, the features that vary most are read.
MOST_FEATURES = 4000


def read_anndata(path: Path, wanted: Collection[str]) -> tuple[pd.DataFrame, list[str], list[str]]:
    """The annotations beside the matrix; the annotations' names; and notes."""
    try:
        import h5py
    except ImportError:
        raise InputError("Reading .h5ad needs: pip install 'clust-framework[h5ad]'") from None
    try:
        with h5py.File(path, "r") as file:
            cells, genes, stored = file["obs"], file["var"], file["X"]
            features = pd.Index(_column(genes[genes.attrs["_index"]]))
            names = [cells.attrs["_index"], *cells.attrs["column-order"]]
            annotations = pd.DataFrame({name: _column(cells[name]) for name in names})
            matrix = _matrix(stored)
    except (OSError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"The file is damaged, or not AnnData 0.8 or later ({error}).") from None
    notes = []
    if len(features) > MOST_FEATURES:
        if (is_kept := features.isin(wanted)).sum() < MOST_FEATURES:
            is_kept[_most_dispersed(matrix)] = True
            notes = [f"Read the {MOST_FEATURES:,} most dispersed of {len(features):,} features."]
        matrix, features = matrix[:, is_kept], features[is_kept]
    check_size(rows=matrix.shape[0], columns=len(features))
    values = pd.DataFrame(matrix.toarray() if sparse.issparse(matrix) else matrix, columns=features)
    annotations = annotations.rename(columns={"_index": "obs_names"})
    return pd.concat([annotations, values], axis=1), list(annotations), notes


def _matrix(stored: Any) -> Any:
    layout = stored.attrs.get("encoding-type")
    if layout not in ("csr_matrix", "csc_matrix"):
        return stored[()]
    parts = tuple(stored[name][()] for name in ("data", "indices", "indptr"))
    build = sparse.csr_array if layout == "csr_matrix" else sparse.csc_array
    matrix = build(parts, shape=tuple(stored.attrs["shape"]))
    matrix.check_format()
    return matrix


def _column(stored: Any) -> Any:
    if hasattr(stored, "dtype"):
        return stored.asstr()[()] if stored.dtype.kind in "OS" else stored[()]
    if "codes" in stored:
        return pd.Categorical.from_codes(stored["codes"][()], _column(stored["categories"]))
    return pd.Series(_column(stored["values"])).mask(stored["mask"][()])


def _most_dispersed(matrix: Any) -> np.ndarray:
    rows = sparse.csr_array(matrix, dtype=np.float64)
    mean = rows.mean(axis=0)
    # The offset keeps a feature that one cell alone has from coming first.
    dispersion = ((rows**2).mean(axis=0) - mean**2) / (np.abs(mean) + 0.05)
    return np.argsort(-dispersion, kind="stable")[:MOST_FEATURES]
