"""Finds the phrases of a text: runs of up to three words that could stand as a name."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterator
from functools import lru_cache

from clust_plugins.text.markup import ADDRESS
from clust_plugins.text.prose import UNSPACED

STOP_WORDS = frozenset(
    """a about above after again against all almost also am among an and another any anyone
    anything are aren't as at be because been before being below between both but by can can't
    cannot could couldn't did didn't do does doesn't doing don't done during each either else etc
    even ever every few for from further get gets getting got had hadn't has hasn't have haven't
    having he hello her here hers hi him his how however i i'd i'll i'm i've if in into is isn't it
    it's its itself just know let like may me might more most much must my myself need no nor not
    now of off on once one only onto or other our ours out over own per please quite rather really
    said same say says seem seems shall she should shouldn't since so some someone something still
    such tell than thank thanks that that's the their theirs them then there there's these they
    they're this those though through thus to too under until upon us use used using very via want
    was wasn't way we we're were weren't what what's when where whether which while who whom whose
    why will with within without won't would wouldn't yes yet you you're your yours""".split()  # noqa: SIM905
)
#: These lead up to another word, so a phrase that ends with one has been cut short.
_LEADS = frozenset("new many several different far soon able make made keep take".split())  # noqa: SIM905
_TOKEN = re.compile(rf"[{UNSPACED}]+|[^\s{UNSPACED}]+")
_IS_UNSPACED = re.compile(f"[{UNSPACED}]").match
_BREAK = "|"
_LONGEST_WORD = 30


class _Breaks(dict[int, str]):
    """For `str.translate`: punctuation ends a phrase. A pattern's \\w would miss vowel signs."""

    def __missing__(self, code: int) -> str:
        character = chr(code)
        is_kept = unicodedata.category(character)[0] in "LMNZ"
        return self.setdefault(code, character if is_kept else f" {_BREAK} ")


_BREAKS = _Breaks(zip(map(ord, "'\u2019-\n\t_"), "''-   ", strict=True))


def words_of(text: str) -> list[str]:
    """As they are spelt, with a mark wherever a phrase must end."""
    tokens = _TOKEN.findall(ADDRESS.sub(".", text).translate(_BREAKS))
    return [token.strip("'-") or _BREAK for token in tokens]


def phrases_of(words: list[str], common: frozenset[str]) -> Iterator[str]:
    """In lower case. None starts or ends with a number or one of the `common` words."""
    words = [word.lower() for word in words]
    can_end = [_can_end(word) and word not in common for word in words]
    for at, word in enumerate(words):
        if _IS_UNSPACED(word):
            yield from _runs(word)
        elif can_end[at] and word != "up":  # It belongs to the verb before it.
            if word not in _LEADS:
                yield word
            for stop in range(at + 1, min(at + 3, len(words))):
                if words[stop] in (_BREAK, *words[at:stop]) or _IS_UNSPACED(words[stop]):
                    break
                if can_end[stop] and words[stop] not in _LEADS:
                    yield " ".join(words[at : stop + 1])


def _can_end(word: str) -> bool:
    return 1 < len(word) <= _LONGEST_WORD and word[0].isalpha()


def _runs(text: str) -> Iterator[str]:
    """Where no space shows a word's end, any few characters may be one."""
    starts = [at for at, character in enumerate(text) if unicodedata.category(character)[0] != "M"]
    starts.append(len(text))
    for length in range(2, 5) if text[0] >= "\u3040" else range(3, 8):
        yield from (text[a:b] for a, b in zip(starts, starts[length:], strict=False))


@lru_cache(maxsize=4096)
def stems(phrase: str) -> set[str]:
    """Two phrases that share one of these say much the same."""
    if _IS_UNSPACED(phrase):
        return {phrase[at : at + 2] for at in range(len(phrase) - 1)}
    words = (word for word in re.split("[ -]", phrase) if word not in STOP_WORDS)
    return {re.sub("(?<=...)(ing|ed|es|s|e|'s)$", "", word)[:6] for word in words}
