"""Keeps users' text as text wherever it is written."""

import os
import re

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")
_SIGNED_NUMBER = re.compile(r" *[-+][\d., ]*(\d[eE][-+]?\d+)? *%?")


def printable(text: str) -> str:
    r"""Valid Unicode: a byte of a file name that is not UTF-8 is spelt out, as in ``\xff``."""
    return text if text.isascii() else os.fsencode(text).decode("utf-8", "backslashreplace")


def looks_like_formula(text: str) -> bool:
    """Whether a spreadsheet might run this cell."""
    return text.lstrip(" ").startswith(_FORMULA_STARTS)


def _is_risky(text: str) -> bool:
    return looks_like_formula(text) and not _SIGNED_NUMBER.fullmatch(text)


def item_cell(name: str) -> str:
    """An item's name for a CSV: the same path, in a form that no spreadsheet runs."""
    return printable(f"./{name}" if _is_risky(name) else name)


def text_cell(text: str) -> str:
    """A table's cell for a CSV. An apostrophe goes before one that a spreadsheet might run."""
    return printable(f"'{text}" if _is_risky(text) else text)


def plain_cell(cell: str) -> str:
    """What `text_cell` was given."""
    return cell[1:] if cell[:1] == "'" and looks_like_formula(cell[1:]) else cell


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
