"""Names groups of pictures by the words that a picture-text model finds for typical members."""

from __future__ import annotations

from collections import Counter
from typing import Any

import numpy as np

from clust.api.context import Context
from clust.api.groups import Groups
from clust.api.items import Items
from clust.errors import InputError
from clust.inputs.images.vocabulary import QUALITIES, Vocabulary
from clust.linalg import unit_rows
from clust.threads import serial_blas

#: The members that speak for a group, where their vectors are at hand.
_MEMBERS = 48
#: Otherwise: the fewest and most of a cluster that are encoded, and about how many in all.
_FEWEST_ENCODED, _MOST_ENCODED, _ENCODED = 3, 8, 120
#: In log-odds: the least that a word must reach, and how far it may trail a
#: picture's own best word and still describe it. A user's word has no rivals to trail.
_LEAST_ODDS, _LEAST_ODDS_OF_OWN, _TRAILING = -7.5, -9.0, 4.0
#: The shares of a group that a word must suit; a heading, or two words; and each of those two.
_FITS, _MOST, _MINORITY = 0.6, 0.7, 0.22
#: How much better than its namesakes a group must match the word that sets it apart.
_LEAD = 1.0


def name_pictures(
    items: Items, groups: Groups, context: Context, matcher: str
) -> list[str | None] | None:
    """`matcher` names the encoder to use if the run's own knows no words."""
    if hasattr(encoder := groups.encoder, "match_odds"):
        seen = [groups.vectors(groups.typical(group, _MEMBERS)) for group in range(len(groups))]
    elif groups.is_asked:
        encoder = context.build("encoder", matcher)
        seen = _encode_typical(encoder, items, groups, context)
    else:
        return None
    own = groups.words
    vocabulary = Vocabulary(own, [()] * len(own)) if own else Vocabulary.everyday()
    words = vocabulary.vectors(encoder, context)
    with serial_blas:
        odds = [encoder.match_odds(unit_rows(rows) @ words.T, context) for rows in seen]
    return choose_names(odds, groups, vocabulary)


def _encode_typical(
    encoder: Any, items: Items, groups: Groups, context: Context
) -> list[np.ndarray]:
    """For each group, the vectors of those members that are typical of a cluster."""
    count = int(np.clip(_ENCODED // groups.n_clusters, _FEWEST_ENCODED, _MOST_ENCODED))
    rows = np.concatenate([groups.typical(group, count) for group in range(groups.n_clusters)])
    unreadable: dict[int, str] = {}
    vectors = encoder.transform(items.take(rows).reporting_to(unreadable), context)
    if len(unreadable) == len(rows):
        raise InputError(f"None of the typical pictures can be read ({unreadable[0]}).")
    rows = np.delete(rows, list(unreadable))
    return [vectors[np.isin(rows, members)] for members in groups.members]


def choose_names(
    odds: list[np.ndarray], groups: Groups, vocabulary: Vocabulary
) -> list[str | None]:
    """`odds` holds for each group the log-odds of every word for some of its members."""
    chooser = _Chooser(odds, groups, vocabulary)
    # Parts first, as a whole is named with an eye on them.
    for group in sorted(range(len(groups)), key=lambda group: len(groups.members[group])):
        if len(odds[group]) >= (1 if group < groups.n_clusters else 2):
            chooser.names[group] = chooser.name(group)
    return [chooser.set_apart(group) for group in range(len(groups))]


class _Chooser:
    def __init__(self, odds: list[np.ndarray], groups: Groups, vocabulary: Vocabulary) -> None:
        self._odds, self._groups, self._vocabulary = odds, groups, vocabulary
        self._things = np.flatnonzero([path != QUALITIES for path in vocabulary.headings])
        self._means = [rows.sum(axis=0) / max(len(rows), 1) for rows in odds]
        self._least = _LEAST_ODDS_OF_OWN if groups.words else _LEAST_ODDS
        self.names: list[str | None] = [None] * len(groups)

    def name(self, group: int) -> str:
        """One word for it, or two; else its heading; else the names of its parts."""
        odds, words, parts = self._odds[group], self._vocabulary.words, self._parts(group)
        best = self._best(odds)
        is_suited, fewest = self._suited(best, odds), max(3, _MINORITY * len(odds))
        if len(parts) < 2 and (~is_suited).sum() >= fewest:
            other = self._best(rest := odds[~is_suited])
            covered = is_suited.sum(), self._suited(other, rest).sum()
            if min(covered) >= fewest and sum(covered) >= _MOST * len(odds):
                return f"{words[best]}, {words[other]}"
        fits = self._fits(best, group)
        is_narrow = len(parts) > 1 and (
            words[best] in parts
            or not all(self._fits(best, child) for child in self._groups.children(group))
        )
        if fits and not is_narrow:
            # Or "flower" and "flowers" would pass for two names.
            return words[best] + "s" * (f"{words[best]}s" in self._vocabulary.headings[best])
        own = odds[:, self._things]
        found = self._things[own.argmax(axis=1)][own.max(axis=1) >= self._least + _LEAD]
        paths = [self._vocabulary.headings[at] for at in found]
        under = Counter(path[: end + 1] for path in paths for end in range(len(path)))
        if headings := [path for path, count in under.items() if count >= _MOST * len(odds)]:
            return max(headings, key=len)[-1]
        if len(parts) > 1:
            return _listed(parts)
        return words[best] if fits else ""

    def _best(self, odds: np.ndarray) -> int:
        """The likeliest word for these pictures."""
        things = odds[:, self._things]
        # A picture that a word does not suit counts against it only so far.
        floor = things.max(axis=1, keepdims=True) - 2 * _TRAILING
        return int(self._things[np.maximum(things, floor).sum(axis=0).argmax()])

    def _suited(self, word: int, odds: np.ndarray) -> np.ndarray:
        """For each picture, whether the word is likely enough, and near its own best."""
        best = odds[:, self._things].max(axis=1)
        return (odds[:, word] >= best - _TRAILING) & (odds[:, word] >= self._least)

    def _fits(self, word: int, group: int) -> bool:
        return bool(self._suited(word, odds := self._odds[group]).sum() >= _FITS * len(odds))

    def _parts(self, group: int) -> list[str]:
        """The names of its children, largest first. A cluster is named for itself."""
        if group < self._groups.n_clusters:
            return []
        children = sorted(self._groups.children(group), key=lambda c: -len(self._groups.members[c]))
        names = ((self.names[child] or "").removesuffix(" and more") for child in children)
        return [*dict.fromkeys(part for name in names for part in name.split(", ") if part)]

    def set_apart(self, group: int) -> str | None:
        """Its name and, if others have that too, a word that suits it better than them."""
        name = self.names[group]
        is_cluster = group < self._groups.n_clusters
        namesakes = [
            other
            for other, theirs in enumerate(
                self.names[: self._groups.n_clusters if is_cluster else None]
            )
            if theirs == name and not self._holds(group, other)
        ]
        if not name or not namesakes or self._groups.words:
            return name
        if len(parts := self._parts(group)) > 1:
            return _listed(parts)
        mean = self._means[group]
        lead = mean - np.mean([self._means[other] for other in namesakes], axis=0)
        # No caption is a quality alone, so those trail further.
        slack = np.full(len(mean), 1.5 * _TRAILING)
        slack[self._things] = _TRAILING * 0.75
        words, is_plausible = self._vocabulary.words, mean >= mean.max() - slack
        is_plausible &= [word not in name for word in words]
        # Of two words with a like lead, the truer one.
        merit = np.where(is_plausible & (lead >= _LEAD), lead + 0.5 * mean, -np.inf)
        return f"{name}, {words[int(merit.argmax())]}" if merit.max() > -np.inf else name

    def _holds(self, whole: int, part: int) -> bool:
        while part not in (whole, -1):
            part = self._groups.parent[part]
        return part == whole


def _listed(parts: list[str]) -> str:
    return ", ".join(parts[:3]) + " and more" * (len(parts) > 3)
