"""Finds the table in a sheet: its header, if any, and its rows, without titles and totals."""

from __future__ import annotations

import re
from dataclasses import dataclass
from statistics import mode

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clust.errors import InputError
from clust.inputs.tables.cells import GAPS, WORDS_FOR_NOTHING, is_among, matches, tidy
from clust.inputs.tables.dates import looks_like_date, parse_clock
from clust.inputs.tables.grid import HEAD_ROWS, Grid
from clust.inputs.tables.numbers import UNIT, parse_numbers

_GAP, _WORD, _NUMBER, _DATE = range(4)
_FOOT_ROWS = 10
_HEAD_CELLS = 200_000
_TOTAL = re.compile(
    r"(grand |sub)?totals?|sum|average|mean|summe|gesamt|totale?|totaal|suma|итого|合計|合计", re.I
)
_REMARK = re.compile(r"[#*`(©]|(sources?|notes?|generated|exported)\b", re.I)


@dataclass(frozen=True)
class Layout:
    #: Name by position in the grid; "" where the file gives none.
    names: dict[int, str]
    #: The positions of the data rows.
    rows: np.ndarray
    notes: list[str]

    def select(self, cells: pa.Array) -> pa.Array:
        """A column's data cells; where no row between them is left out, without a copy."""
        first, last = int(self.rows[0]), int(self.rows[-1])
        is_unbroken = last - first + 1 == len(self.rows)
        return cells[first : last + 1] if is_unbroken else cells.take(self.rows)


def find_layout(grid: Grid) -> Layout:
    filled = [pc.not_equal(cells, "").to_numpy(zero_copy_only=False) for cells in grid.columns]
    rows = np.flatnonzero(np.any(filled, axis=0))
    if not len(rows):
        raise InputError("All the cells are empty.")
    head = _Block(grid, rows[: max(12, min(HEAD_ROWS, _HEAD_CELLS // len(filled)))])
    header = head.find_header()
    start = head.find_start(header)
    notes = []
    if above := start if header is None else start - 1:
        notes.append(f"Titles or units above the data were left out: {above} row(s).")
    if footer := head.count_footer(_Block(grid, rows[start:][-_FOOT_ROWS - 1 :])):
        notes.append(f"Totals or remarks below the table were left out: {footer} row(s).")
    data = rows[start : len(rows) - footer]
    if header is not None:
        data = _without_repeats(grid, data, rows[header])
    if not len(data):
        raise InputError("There is a header, but no rows of data.")
    in_use = [cells[data].any() for cells in filled]
    names = [""] * len(filled) if header is None else head.names(header)
    names = _fit_widths(grid, names, None if header is None else rows[header], data, filled)
    if header is None:
        notes.append(f"There is no header, so the columns are column_1 to column_{len(names)}.")
        return Layout(dict(enumerate(names)), data, notes)
    kept = {at: name for at, name in enumerate(names) if name or in_use[at]}
    if kept.get(0) == "" and pc.count_distinct(grid.columns[0].take(data)).as_py() == len(data):
        kept[0] = "index"  # As pandas and R write their row names.
    return Layout(kept, data, notes)


def _without_repeats(grid: Grid, data: np.ndarray, header: int) -> np.ndarray:
    """Files that were joined end to end repeat their header."""
    repeats = data
    for cells in grid.columns:
        if len(repeats):
            repeats = repeats[pc.equal(cells.take(repeats), cells[header]).to_numpy(False)]
    return data[~np.isin(data, repeats)]


def _fit_widths(
    grid: Grid, names: list[str], header: int | None, data: np.ndarray, filled: list[np.ndarray]
) -> list[str]:
    """Refuse lines with cells to spare, whose values would land in the wrong columns."""
    widths = [grid.widths[row] for row in data[: len(grid.widths)] if row < len(grid.widths)]
    if not widths:
        return names
    width = mode(widths) if header is None else grid.widths[header]
    spare = (
        data[np.any([cells[data] for cells in filled[width:]], axis=0)] if filled[width:] else []
    )
    if not len(spare):
        return names[:width]
    if header is not None and set(widths) == {width + 1}:
        first = grid.columns[0].take(data)
        if pc.count_distinct(first).as_py() == len(data):
            return ["", *names[:width]]  # R's write.table has no name over its row names.
    raise InputError(
        f"Line {spare[0] + 1} has more than the {width} cells of the "
        f"{'other lines' if header is None else 'header'}. Remove the extra separator, or put "
        "quotes around the cell that holds it."
    )


class _Block:
    """Some rows of a grid, with the kind of each cell."""

    def __init__(self, grid: Grid, rows: np.ndarray) -> None:
        flat = tidy(pa.concat_arrays([cells.take(rows) for cells in grid.columns]))

        def shaped(values: np.ndarray) -> np.ndarray:
            return values.reshape(len(grid.columns), len(rows)).T

        readings, units = parse_numbers(flat)
        numbers = np.where(np.isnan(readings["point"]), readings["comma"], readings["point"])
        kinds = np.select(
            [
                is_among(flat, GAPS + WORDS_FOR_NOTHING),
                looks_like_date(flat),
                ~np.isnan(numbers) & matches(units, f"|{UNIT}") | ~np.isnan(parse_clock(flat)),
            ],
            [_GAP, _DATE, _NUMBER],
            _WORD,
        )
        self.text = shaped(flat.to_numpy(zero_copy_only=False))
        self.kinds, self.numbers = shaped(kinds), shaped(numbers)
        self.is_unit = shaped(matches(flat, rf"|[(\[].*[)\]]|{UNIT}|units?|[-:]+"))
        self.filled = self.text != ""
        self.after_blank = np.diff(rows, prepend=rows[:1]) > 1
        # What a column holds is judged from the lower half, which is clear of any preamble.
        self.body = slice(len(rows) // 2, None)
        counts = [(self.kinds[self.body] == kind).sum(axis=0) for kind in range(_WORD, _DATE + 1)]
        self.holds = np.argmax(counts, axis=0) + _WORD
        self.valued = self.holds != _WORD
        self.width = np.count_nonzero(self.filled[self.body].any(axis=0))
        kinds = self.kinds[:, self.valued]
        #: For each row, its cells that are like and unlike their columns of numbers or dates.
        self.like = (kinds == self.holds[self.valued]).sum(axis=1)
        self.unlike = (kinds != _GAP).sum(axis=1) - self.like

    def find_header(self) -> int | None:
        if not self.valued.any():
            return self._header_over_words()
        fill = self.filled.sum(axis=1)
        fill += ~self.filled[:, 0] & self.filled[self.body, 0].all()  # An unnamed index.
        is_wide = fill > self.width / 2
        is_remark = np.array([text.startswith("#") for text in self.text[:, 0]])
        is_data = is_wide & (self.like > self.unlike) & (~is_remark | is_remark[-1])
        first = int(is_data.argmax()) if is_data.any() else len(fill)
        if first < len(fill) - 1 and self._numbers_are_names(first):
            return first
        # "Rows, 344" above a narrow table looks like data, but a blank line sets it apart.
        order = np.arange(len(fill))
        is_early = (order < first) | (self.after_blank & (self.like == 0) & (order < 10))
        candidates = np.flatnonzero(is_early & is_wide & (self.unlike > 0))
        return max(
            candidates.tolist(),
            key=lambda row: (not is_remark[row], not self.is_unit[row].all(), fill[row], row),
            default=None,
        )

    def find_start(self, header: int | None) -> int:
        """The first row of data, past any title, and past the units under a header."""
        is_extra = self._is_title if header is None else self._is_subheader
        row = 0 if header is None else header + 1
        while row < len(self.text) - 1 and not self.like[row] and is_extra(row):
            row += 1
        return row

    def names(self, header: int) -> list[str]:
        names = self.text[header].tolist()
        if header and not self.after_blank[header] and self.filled[header - 1].sum() > 1:
            names = [
                name or above for name, above in zip(names, self.text[header - 1], strict=True)
            ]
        names[0] = names[0].removeprefix("# ")
        return names

    def count_footer(self, foot: _Block) -> int:
        """How many of the last rows are totals or remarks."""
        count = 0
        for row in range(len(foot.text) - 1, 0, -1):
            at = int(foot.filled[row].argmax())
            label = foot.text[row, at]
            if foot.kinds[row, at] != _WORD or (self.text[:, at] == label).sum() > 1:
                break
            is_lone = foot.filled[row].sum() == 1 and (self.width > 1 or self.valued[at])
            is_apart = self.valued[at] or foot.after_blank[1 : row + 1].any()
            words = np.count_nonzero(foot.kinds[row] == _WORD)
            is_total = self.valued.any() and words == 1 and _TOTAL.fullmatch(label.rstrip(": "))
            if not (is_total or (is_lone and (is_apart or _REMARK.match(label)))):
                break
            count += 1
        return count

    def _header_over_words(self) -> int | None:
        """The first full row, unless its words come up again as values."""
        row = int(self.filled[:, 1:].sum(axis=1).argmax())
        return None if self._recurs(row).sum() > self.filled[row].sum() / 2 else row

    def _is_title(self, row: int) -> bool:
        is_short = self.filled[row].sum() <= max(self.width / 2, 1) or self.unlike[row]
        return bool(is_short and self.kinds[row].any() and not self._recurs(row).any())

    def _is_subheader(self, row: int) -> bool:
        """Whether the row holds units, or is a rule of dashes."""
        if all(re.fullmatch(r"(:?--+:?)?", text) for text in self.text[row]):
            return True
        is_units = self.valued.any() and self.is_unit[row].all()
        return bool(is_units or 1 < self.valued.sum() == self.unlike[row])

    def _recurs(self, row: int) -> np.ndarray:
        return (self.text[row + 1 :] == self.text[row]).any(axis=0) & self.filled[row]

    def _numbers_are_names(self, row: int) -> bool:
        """Whether a row of numbers is a header: years, wavelengths, or 0, 1, 2."""
        named = (self.holds == _NUMBER) & (np.abs(self.numbers[row]) < 1e15)
        names, below = self.numbers[row, named], self.numbers[row + 1 :, named]
        steps = np.diff(names)
        if not len(steps) or not (steps > 0).all():
            return False
        rising = (below[:, 1:] > below[:, :-1]).all(axis=1)
        if len(names) >= 8 and not rising.any():
            return True
        is_years = 1900 <= names[0] < names[-1] <= 2100
        is_count = (steps == 1).all() and (names[0] == 0 or len(names) > 2)
        if (is_years or is_count) and self.unlike[row]:
            return True
        is_whole = names == names.round()
        is_scale = len(names) > 2 and is_whole.all() and not rising.all()
        outside = ~((below <= names).any(axis=0) & (below >= names).any(axis=0))
        fractional = (np.isfinite(below) & (below != below.round())).mean(axis=0) > 0.8
        is_foreign = (outside | (fractional & is_whole)).all() and len(below) > 3
        return bool((is_years or is_count or is_scale) and is_foreign)
