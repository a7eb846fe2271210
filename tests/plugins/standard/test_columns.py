import numpy as np
import pandas as pd
import pytest
from sklearn import preprocessing
from sklearn.metrics import adjusted_rand_score

from clust import Context, InputError, Pipeline, Table, Vectors
from clust_plugins.standard.encoders.columns import Columns

ROWS = np.random.default_rng(0).normal([5, -300, 0, 2], [1, 40, 1e-3, 0], (30, 4))


@pytest.mark.parametrize(
    ("scaling", "expected"),
    [
        ("none", np.asarray),
        ("minmax", preprocessing.minmax_scale),
        ("maxabs", preprocessing.maxabs_scale),
        ("zscore", preprocessing.scale),
        ("unit_rows", preprocessing.normalize),
    ],
)
def test_the_plain_scalings(scaling, expected):
    columns = Columns(scaling=scaling)
    np.testing.assert_allclose(columns.fit_transform(Vectors(ROWS), Context()), expected(ROWS))
    np.testing.assert_allclose(columns.transform(Vectors(ROWS[:2]), Context()), expected(ROWS)[:2])


def test_a_table_keeps_its_order_its_units_and_its_wild_values():
    rows = ROWS[:, :3].copy()
    rows[3, 0], rows[5, 1] = 900, np.nan
    frame = pd.DataFrame(rows, columns=list("zya"))
    frame.insert(1, "kind", ["p", "q", "r"] * 10)
    columns = Columns()
    found = columns.fit_transform(Table(frame), Context())
    rows[5, 1] = np.nanmedian(rows[:, 1])
    np.testing.assert_allclose(found[:, [0, 4, 5]], rows, rtol=1e-4)
    np.testing.assert_array_equal(columns.transform(Table(frame.iloc[:, ::-1]), Context()), found)


def test_within_parts_clusters_that_are_long_and_close():
    truth = np.arange(300) % 2
    rng = np.random.default_rng(0)
    along, across = rng.normal(0, 3, 300), rng.normal(0, 0.3, 300) + 5 * truth
    points = np.column_stack([along + across, along - 0.2 * across])

    def agreement(scaling):
        options = {"columns": {"scaling": scaling}}
        model = Pipeline(preset="fsac-baseline", n_clusters=2, options=options)
        return adjusted_rand_score(truth, model.fit_predict(points))

    assert agreement("minmax") < 0.5 < 0.95 < agreement("within")


def test_another_width_is_refused():
    columns = Columns()
    columns.fit_transform(Vectors(ROWS), Context())
    with pytest.raises(InputError, match="fitted on 4 columns"):
        columns.transform(Vectors(ROWS[:, :1]), Context())
