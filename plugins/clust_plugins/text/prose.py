"""Tells running text from names, addresses, codes and categories."""

from __future__ import annotations

import re
from collections.abc import Sequence

from clust import InputError, Table
from clust_plugins.text.markup import as_seen

#: Scripts that leave no spaces between words: Thai to Burmese, Khmer, kana and Han.
UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"[{UNSPACED}]{{1,2}}|[^\s{UNSPACED}]+")
_SAMPLE, _START = 500, 2000
#: Names and addresses are shorter than this, and headlines longer.
_FEWEST_WORDS, _FEWEST_ALONE = 4.5, 1.2


def text_columns(table: Table, is_asked: bool) -> list[str]:
    """The columns to cluster a table by, if its substance is text or the user says so."""
    frame, declared = table.frame, list(table.texts)
    if len(declared) == frame.shape[1]:
        return declared
    samples = {
        str(name): _spaced([cell for cell in _spaced(cells.dropna(), 4) if isinstance(cell, str)])
        for name, cells in frame.loc[
            :, [kind.kind not in "biufmM" for kind in frame.dtypes]
        ].items()
    }
    found = declared or [name for name, cells in samples.items() if _is_prose(cells)]
    if is_asked and not declared:
        if not any(samples.values()):
            raise InputError("The table has no column of text.")
        longest = max(samples, key=lambda name: _words_per_text(samples[name]))
        return list(samples) if table.chosen else found or [longest]
    if is_asked or len(found) == frame.shape[1]:
        return found
    # Alone, even titles or queries of a few words are better read than taken for categories.
    if frame.shape[1] == len(samples) == 1 and _is_prose(
        samples[str(frame.columns[0])], _FEWEST_ALONE
    ):
        return list(samples)
    if table.chosen or declared or not found:
        return []
    # A remark beside twenty measurements, or in one row of ten, is not what a table is about.
    words = sum(_words_per_text(samples[name]) * frame[name].notna().mean() for name in found)
    is_filled = frame[found].notna().any(axis=1).mean() >= 0.5
    if not is_filled:
        return []
    # Names, codes and unused fields, of which a help desk exports many, are no rivals to the text.
    idle = {name for name, cells in samples.items() if len(set(cells)) > len(cells) / 2}
    is_varied = frame.iloc[:: len(frame) // _SAMPLE + 1].nunique() > 1
    return found if words >= is_varied.drop(list(idle.union(found))).sum() else []


def are_sentences(lines: Sequence[str]) -> bool:
    """Whether the lines of a file are texts, and not the rows of a table."""
    lines = lines[:_SAMPLE]
    for separator in "\t,;|":
        count = lines[0].count(separator) if lines else 0
        if count and sum(line.count(separator) >= count for line in lines) >= 0.9 * len(lines) > 1:
            # Long paragraphs all hold commas too, but a header is short or the number is fixed.
            is_fixed = sum(line.count(separator) == count for line in lines) >= 0.9 * len(lines)
            if is_fixed or f"{separator} " not in lines[0]:
                return False
    lengths = [len(_WORD.findall(line[:_START])) for line in lines]
    if len(lines) >= 5 and len(set(lengths)) == 1:  # Cells with spaces between them.
        return False
    return _is_prose(lines, max(_FEWEST_ALONE, 0.4 * sum(lengths) / max(len(lines), 1)))


def _is_prose(texts: Sequence[str], fewest_words: float = _FEWEST_WORDS) -> bool:
    if not texts or _words_per_text(texts) < fewest_words:
        return False
    # A survey's answers can be whole sentences and yet categories.
    return len(set(texts)) >= min(50, 0.5 * len(texts))


def _words_per_text(texts: Sequence[str]) -> float:
    """Capitalised words count by half, as those are what names are made of; numbers not at all."""
    words = (word for text in texts for word in _WORD.findall(as_seen(text[:_START])))
    plain = (word for word in (word.strip(".,;:!?\"'()") for word in words) if word[:2].isalpha())
    total = sum(0.5 if word[0].isupper() else 1 for word in plain if not re.search(r"\d", word))
    return total / max(len(texts), 1)


def _spaced(cells: Sequence[str], times: int = 1) -> list[str]:
    return list(cells[:: -(-len(cells) // (times * _SAMPLE)) or 1])
