"""Finds the table in a sheet: its header, if any, and its rows, without titles and totals."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from statistics import mode

import numpy as np
import pyarrow.compute as pc

from clust.errors import InputError
from clust.inputs.tables.cells import GAPS, WORDS_FOR_NOTHING, is_among, matches, tidy
from clust.inputs.tables.dates import looks_like_date, parse_clock
from clust.inputs.tables.grid import HEAD_ROWS, Grid, too_many_cells
from clust.inputs.tables.numbers import UNIT, parse_numbers
from clust.inputs.tables.roles import column_key

_GAP, _WORD, _NUMBER, _DATE = range(4)
_FOOT_ROWS = 10
_HEAD_CELLS = 50_000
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


def find_layout(grid: Grid, fitted: Collection[str] = ()) -> Layout:
    """`fitted` are the columns of a table that this one continues; few rows say too little."""
    filled = grid.filled()
    rows = np.flatnonzero(filled.any(axis=1))
    if not len(rows):
        raise InputError("All the cells are empty.")
    head = _Block(grid, rows[: max(8, min(HEAD_ROWS, _HEAD_CELLS // grid.width))])
    header = head.find_header(fitted)
    start = head.find_start(header)
    notes = []
    if header is not None and head.like[header]:
        notes.append("The first row is read as the header, although some names look like values.")
    elif header is not None and not head.valued.any() and head.sentences(header).all():
        first = head.text[header, 0][:40]
        notes.append(
            f"The row that starts {first!r} is read as the header. If it is data, add one."
        )
    if above := start if header is None else start - 1:
        notes.append(f"Titles or units above the data were left out: {above} row(s).")
    last = rows[start:][-_FOOT_ROWS - 1 :]
    if footer := head.count_footer(grid, last):
        notes.append(f"Totals or remarks below the table were left out: {footer} row(s).")
    data = rows[start : len(rows) - footer]
    if len(data) and (empty := data[-1] + 1 - data[0] - len(data)):
        notes.append(f"Empty rows were left out, and have no row number: {empty:,}.")
    if header is not None:
        data = _without_repeats(grid, data, rows[header])
    if not len(data):
        raise InputError("There is a header, but no rows of data.")
    filled = filled[data]
    names = [""] * grid.width if header is None else head.names(header)
    names = _fit_widths(grid, names, None if header is None else rows[header], data, filled)
    if header is None:
        notes.append(f"There is no header, so the columns are column_1 to column_{len(names)}.")
        return Layout(dict(enumerate(names)), data, notes)
    in_use = np.logical_or.reduce(filled)
    kept = {at: name for at, name in enumerate(names) if name or in_use[at]}
    if kept.get(0) == "" and _names_the_rows(grid, data):
        kept[0] = "index"  # As pandas and R write their row names.
    return Layout(kept, data, notes)


def _names_the_rows(grid: Grid, data: np.ndarray) -> bool:
    return bool(pc.count_distinct(grid.cells(data, [0])).as_py() == len(data))


def _without_repeats(grid: Grid, data: np.ndarray, header: int) -> np.ndarray:
    """Files that were joined end to end repeat their header. A value may equal a lone name."""
    names, repeats = grid.cells(np.array([header]), range(grid.width)), data
    if grid.width == 1 or matches(names, r"[\d.]*").all():
        return data
    for at, name in enumerate(names):
        if not len(repeats):
            break
        repeats = repeats[pc.equal(grid.cells(repeats, [at]), name).to_numpy(False)]
    return data[~np.isin(data, repeats)]


def _fit_widths(
    grid: Grid, names: list[str], header: int | None, data: np.ndarray, filled: np.ndarray
) -> list[str]:
    """Refuse lines with cells to spare, whose values would land in the wrong columns."""
    if not grid.widths:
        return names
    widths = [grid.widths[row] for row in data[:HEAD_ROWS]]
    width = mode(widths) if header is None else grid.widths[header]
    spare = data[filled[:, width:].any(axis=1)]
    if not len(spare):
        return names[:width]
    if header is not None and set(widths) == {width + 1} and _names_the_rows(grid, data):
        return ["", *names[:width]]  # R's write.table has no name over its row names.
    raise too_many_cells(grid.lines[spare[0]], width, "other lines" if header is None else "header")


class _Block:
    """Some rows of a grid, with the kind of each cell."""

    def __init__(self, grid: Grid, rows: np.ndarray) -> None:
        flat = tidy(grid.cells(rows, range(grid.width)))

        def shaped(values: np.ndarray) -> np.ndarray:
            return values.reshape(len(rows), grid.width)

        readings, units = parse_numbers(flat)
        numbers = np.where(np.isnan(readings["point"]), readings["comma"], readings["point"])
        clock = parse_clock(flat)
        kinds = np.select(
            [
                is_among(flat, GAPS + WORDS_FOR_NOTHING),
                looks_like_date(flat),
                ~np.isnan(numbers) & matches(units, f"|{UNIT}") | ~np.isnan(clock),
            ],
            [_GAP, _DATE, _NUMBER],
            _WORD,
        )
        self.text = shaped(flat.to_numpy(zero_copy_only=False))
        self.kinds, self.numbers = shaped(kinds), shaped(numbers)
        self.has_unit = shaped(~matches(units, "") | ~np.isnan(clock))
        self.is_unit = shaped(matches(flat, rf"|[(\[].*[)\]]|{UNIT}|units?|[-:]+"))
        self.filled = self.text != ""
        self.starts_with_word = self.kinds[0, self.filled[0].argmax()] == _WORD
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

    def find_header(self, fitted: Collection[str]) -> int | None:
        if fitted:
            keys = set(map(column_key, fitted))
            for row, cells in enumerate(self.text):
                if len(keys.intersection(map(column_key, cells))) > len(keys) / 2:
                    return row
            if all(re.fullmatch(r"column_\d+", name) for name in fitted) and self.like[0]:
                return None
        if not self.valued.any():
            return self._header_over_words()
        fill = self.filled.sum(axis=1)
        fill += ~self.filled[:, 0] & self.filled[self.body, 0].all()  # An unnamed index.
        is_wide = fill > self.width / 2
        is_remark = np.array([text.startswith("#") for text in self.text[:, 0]])
        is_data = is_wide & (self.like > self.unlike) & (~is_remark | is_remark[-1])
        first = int(is_data.argmax()) if is_data.any() else len(fill)
        is_headed = (
            0 < first < len(fill)
            and fill[first - 1] >= fill[first]
            and self.unlike[first - 1]
            and not is_remark[first - 1]
        )
        if first < len(fill) - 1 and not is_headed and self._values_are_names(first):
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
            # Where names repeat, the row above tells them apart, as in pandas' two-level header.
            uses = Counter(names)
            names = [
                f"{above} {name}".strip() if uses[name] > 1 else name or above
                for name, above in zip(names, self.text[header - 1], strict=True)
            ]
        names[0] = names[0].removeprefix("# ")
        return names

    def count_footer(self, grid: Grid, last: np.ndarray) -> int:
        """How many of the last rows are totals or remarks."""
        if len(last) < 2 or not _Block(grid, last[-1:]).starts_with_word:
            return 0
        foot, count = _Block(grid, last), 0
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
        # A message beside its label: a sentence is no sign of a header, as a word would be.
        others = (self.filled[row] & ~self.sentences(row)).sum()
        return None if self._recurs(row).sum() > others / 2 else row

    def sentences(self, row: int) -> np.ndarray:
        return np.array([text.count(" ") >= 3 for text in self.text[row]])

    def _is_title(self, row: int) -> bool:
        is_short = self.filled[row].sum() <= max(self.width / 2, 1) or self.unlike[row]
        return bool(is_short and self.kinds[row].any() and not self._recurs(row).any())

    def _is_subheader(self, row: int) -> bool:
        """Whether the row holds units, or is a rule of dashes."""
        if all(re.fullmatch(r"(:?--+:?)?", text) for text in self.text[row]):
            return True
        is_units = self.valued.any() and self.is_unit[row].all() and not self._recurs(row).any()
        return bool(is_units or 1 < self.valued.sum() == self.unlike[row])

    def _recurs(self, row: int) -> np.ndarray:
        return (self.text[row + 1 :] == self.text[row]).any(axis=0) & self.filled[row]

    def _values_are_names(self, row: int) -> bool:
        """Whether a row that looks like data is the header."""
        below = self.kinds[row + 1 :]
        is_odd = (self.kinds[row] == _WORD) & (below != _WORD).all(axis=0)
        is_odd |= self.has_unit[row] & ~self.has_unit[row + 1 :].any(axis=0)
        names = self.text[row, self.filled[row]]
        if len(set(names)) < len(names):
            return False
        return bool((is_odd & self.valued).any()) or self._numbers_are_names(row)

    def _numbers_are_names(self, row: int) -> bool:
        """Years, wavelengths, codes, or 0, 1, 2."""
        named = (self.holds == _NUMBER) & (np.abs(self.numbers[row]) < 1e15)
        if not named.any():
            return False
        names, below = self.numbers[row, named], self.numbers[row + 1 :, named]
        steps, steps_below = np.diff(names), np.diff(below)
        is_whole = np.array([text.isdecimal() for text in self.text[row, named]])
        fractional = (np.isfinite(below) & (below != below.round())).mean(axis=0) > 0.8
        outside = ~((below <= names).any(axis=0) & (below >= names).any(axis=0))
        is_foreign = (outside | (fractional & is_whole)).all() and len(below) > 3
        is_years = (is_whole & (names >= 1900) & (names <= 2100)).all()
        is_enough = len(names) > 2 or (outside.all() and len(below) >= 20 and names.all())
        if is_foreign and (is_years or (is_enough and (fractional & is_whole).all())):
            return not (is_years and (np.abs(below - names) < 150).all())
        if not len(steps) or not ((steps > 0).all() or (steps < 0).all()):
            return False
        alike = (steps_below * steps > 0).all(axis=1)
        if len(names) >= 8 and not alike.any():
            return True
        is_count = is_whole.all() and (steps == 1).all() and (names[0] == 0 or len(names) > 2)
        if is_count and names[0] == 0 and (len(names) > 2 or not self.filled[row, 0]):
            return True  # As pandas names columns.
        is_even = np.allclose(steps, steps[0]) and len(names) > (2 if is_years else 3)
        if is_even and not np.isclose(steps_below, steps_below[:, :1]).all(axis=1).any():
            return not np.isin(below, names).all()
        is_scale = len(names) > 2 and is_whole.all() and not alike.all()
        return bool((is_count or is_scale) and is_foreign and steps[0] > 0)
