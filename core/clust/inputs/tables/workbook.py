"""Spreadsheets: xlsx, xls and ods."""

from __future__ import annotations

import zipfile
from itertools import chain
from pathlib import Path

from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

from clust.errors import InputError
from clust.inputs.tables.cells import spell
from clust.inputs.tables.grid import Block, Grid, check_size


def read_workbook(path: Path) -> Grid:
    """The largest visible sheet, as the first is often a cover."""
    try:
        check_size(size=_unpacked_size(path))
        with path.open("rb") as file:
            book = CalamineWorkbook.from_filelike(file)
            sheets = [
                book.get_sheet_by_name(sheet.name, load_merged_cells=False)
                for sheet in book.sheets_metadata
                if sheet.visible == SheetVisibleEnum.Visible
            ]
            sheets = [sheet for sheet in sheets if sheet.height]
            if not sheets:
                raise InputError("The workbook is empty.")
            sheet = max(sheets, key=lambda sheet: sheet.height * sheet.width)
            check_size(rows=sheet.height, columns=sheet.width)
            rows = sheet.to_python()
    except (CalamineError, zipfile.BadZipFile) as error:
        raise InputError(f"The workbook cannot be read ({error}).") from None
    return Grid(
        [Block(spell(chain.from_iterable(rows)))],
        len(rows[0]),
        typed=rows,
        notes=[f"Read {sheet.name!r}, the largest of {len(sheets)} sheets."] * (len(sheets) > 1),
    )


def _unpacked_size(path: Path) -> int:
    if not zipfile.is_zipfile(path):
        return path.stat().st_size
    with zipfile.ZipFile(path) as archive:
        return sum(member.file_size for member in archive.infolist())
