"""What the cells of a column mean."""

from datetime import date
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from clust.errors import InputError
from clust.inputs.reading import read_input

NAN = np.nan


def column(cells, **others):
    return read_input(pd.DataFrame({"a": cells, **others})).items.frame["a"]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ("1.5|.25|-3|1e3|?|", [1.5, 0.25, -3, 1000, NAN, NAN]),
        ("1,5|1.234,5|1.234", [1.5, 1234.5, 1234]),
        ("1.5|1,234.5|1,234|1,23,456", [1.5, 1234.5, 1234, 123456]),
        ("1\u00a0234,5|1'234|+7", [1234.5, 1234, 7]),
        ("1.5|2,5", [1.5, 2.5]),
        ("0.123|1.234|7", [0.123, 1.234, 7]),
        ("\u22125|(6.5)|7-|\uff11\uff12", [-5, -6.5, -7, 12]),
        ("$1,200.50|-$3|($4)|$-5|6", [1200.5, -3, -4, -5, 6]),
        ("12,5 €|3 €", [12.5, 3]),
        ("50%|12.5 %|0", [0.5, 0.125, 0]),
        ("39.1 mm|40mm|41", [39.1, 40, 41]),
        ("1 day|3 days", [1, 3]),
        ("<0.5|2|3+", [0.5, 2, 3]),
        ("1|inf|-Infinity|#DIV/0!|None|N/A", [1, np.inf, -np.inf, NAN, NAN, NAN]),
        ("01|02|12", [1, 2, 12]),
        ("9:30|1:00:05|12:15 am|1:00 PM|", [34200, 3605, 900, 46800, NAN]),
    ],
)
def test_numbers(cells, expected):
    np.testing.assert_array_equal(column(cells.split("|")).to_numpy(float), expected)
    assert column(cells.split("|")).dtype == float


@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1))
def test_floats_among_objects_come_back_exactly(values):
    assert column(pd.Series([*values, 1.234], dtype=object)).tolist() == [*values, 1.234]


@pytest.mark.parametrize(
    "cells",
    [
        "2024-02-01|2023-12-25 14:30",
        "2024/2/1|2023/12/25 2:30 PM",
        "2024-02-01T01:00:00+01:00|2023-12-25T14:30:00Z",
        "01/02/2024|25/12/2023 14:30:00",
        "2/1/24 12:00 AM|12/25/23 2:30 pm",
        "1.2.2024|25.12.2023, 14:30",
        "1 Feb 2024|25-Dec-23 14:30",
        "February 1st, 2024|Mon, 25 Dec 2023 14:30:00 GMT",
    ],
)
def test_dates(cells):
    dates = column([*cells.split("|"), ""])
    assert dates[:2].tolist() == [pd.Timestamp("2024-02-01"), pd.Timestamp("2023-12-25 14:30")]
    assert pd.isna(dates[2])


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ("Male| male |MALE.|Male|NA|None", "Male|Male|Male|Male||None"),
        ("caf\u00e9|cafe\u0301", "caf\u00e9|caf\u00e9"),
        ("EU|NA|AS|SA", "EU|NA|AS|SA"),
        ("+|-|?", "+|-|"),
        ("02134|90210", "02134|90210"),
        ("12A|12B|3C", "12A|12B|3C"),
        ("1|2|many", "1|2|many"),
        ("1.2.3|1.10.0", "1.2.3|1.10.0"),
    ],
)
def test_words(cells, expected):
    assert column(cells.split("|")).fillna("").tolist() == expected.split("|")


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        (["987", "1.234"], r"'1.234' \(row 1.* decimals or thousands"),
        (["01/02/2024", "03/04/2024"], "'01/02/2024' .* day or the month"),
        (["13/01/2024", "01/13/2024", "01/02/2024"], "'01/02/2024' .* day or the month"),
        (["5 kg", "300 g"], "mixes units: '300 g'"),
        (["50%", "0.5"], "mixes units"),
    ],
)
def test_doubt_names_the_cell_unless_the_column_is_left_out(cells, cause):
    frame = pd.DataFrame({"a": cells, "b": range(len(cells))})
    with pytest.raises(InputError, match=cause):
        read_input(frame)
    assert list(read_input(frame, columns=["b"]).items.frame) == ["b"]


@pytest.mark.parametrize(
    "spell",
    [
        lambda v: str(v.tolist()),
        lambda v: np.array2string(v, precision=9),
        lambda v: np.array_repr(v, precision=9),
        lambda v: str(list(v)),
        lambda v: "{" + ",".join(map(str, v)) + "}",
    ],
)
def test_vectors_written_as_text_are_numbers(spell):
    vectors = np.random.default_rng(0).normal(size=(3, 40)).astype(np.float32)
    frame = read_input(pd.DataFrame({"v": [None, *map(spell, vectors)]})).items.frame
    assert list(frame) == [f"v[{at}]" for at in range(40)]
    np.testing.assert_allclose(frame, np.r_[np.full((1, 40), NAN), vectors], atol=1e-6)


def test_vectors_that_numpy_cut_short_are_refused():
    with pytest.raises(InputError, match="cut short"):
        column([str(np.arange(2000.0)), str(np.ones(2000))])


def test_another_column_settles_a_doubt():
    assert column(["987", "1.234"], b=["1,5", "2"]).tolist() == [987, 1234]
    assert column(["987", "1.234"], b=["1.5", "2"]).tolist() == [987, 1.234]
    dates = ["01/02/2024", "03/04/2024"]
    assert column(dates, b=["13/01/2024", ""]).dt.month.tolist() == [2, 4]
    assert column(dates, b=["01/13/2024", ""]).dt.month.tolist() == [1, 3]


def test_a_slip_among_numbers_is_blank_and_reported():
    dataset = read_input(pd.DataFrame({"a": [*map(str, range(20)), "about 7"]}))
    np.testing.assert_array_equal(dataset.items.frame["a"], [*range(20), NAN])
    assert "'about 7' (row 20" in dataset.notes[0]


def test_every_type_of_a_frame_ends_as_numbers_dates_or_text():
    frame = pd.DataFrame(
        {
            "count": pd.array([1, None], "Int64"),
            "flag": [True, False],
            "kind": pd.Categorical([3, None]),
            "day": [date(2024, 2, 1), None],
            "zoned": pd.to_datetime(["2024-02-01 01:00+01:00", None]),
            "span": pd.to_timedelta(["1min", None]),
            "price": [Decimal("1.234"), Decimal(5)],
            "vector": [np.array([1, 2]), None],
        }
    )
    typed = read_input(frame).items.frame
    day = pd.Timestamp("2024-02-01")
    assert typed.iloc[0].tolist() == [1, "True", "3", day, day, 60, 1.234, 1, 2]
    assert typed.iloc[1].dropna().to_dict() == {"flag": "False", "price": 5}
