"""Keeps users' text as text wherever it is written."""

import os

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")


def printable(text: str) -> str:
    r"""Valid Unicode: a byte of a file name that is not UTF-8 is spelt out, as in ``\xff``."""
    return text if text.isascii() else os.fsencode(text).decode("utf-8", "backslashreplace")


def looks_like_formula(text: str) -> bool:
    """Whether a spreadsheet might run this cell."""
    return text.lstrip(" ").startswith(_FORMULA_STARTS)


def item_cell(name: str) -> str:
    """An item's name for a CSV: the same path, in a form that no spreadsheet runs."""
    return printable(f"./{name}" if looks_like_formula(name) else name)
