"""Names groups of texts: counts propose the phrases, and their meaning decides among them."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from clust import Context, Groups
from clust.linalg import unit_rows
from clust.threads import serial_blas
from clust_plugins.text.candidates import TEXTS, Counts
from clust_plugins.text.phrases import STOP_WORDS, stems

_MOST_PHRASES, _LONGEST_NAME = 3, 60
#: A further phrase may lower a name's score by so much. At this cosine to another, it is a repeat.
_MOST_LOSS, _SAME_MEANING = 0.025, 0.65
#: At this cosine to a stop word, a phrase says nothing.
_STOP_WORD = 0.88
#: How much nearer to a group's texts than to the others a name must lie, in cosine: for a large
#: group, and for the smallest. Random groups of n texts reach about 0.3 / sqrt(n).
_MARGINS = 0.05, 0.2
#: What a name loses by its cosine to its rivals' texts, and the siblings' share among those.
_CONTRAST, _SIBLINGS = 0.5, 0.6
#: What it loses by each factor of e in support, and by being taken.
_RARITY, _TAKEN = 0.05, 0.08


def name_texts(text_of: Callable[[int], str], groups: Groups, context: Context) -> list[str] | None:
    encoder = groups.encoder
    samples = [groups.typical(group, TEXTS) for group in range(len(groups))]
    if hasattr(encoder, "encode_phrases"):
        typical = [unit_rows(groups.vectors(rows)) for rows in samples]
    elif groups.is_asked:
        encoder = context.build("encoder", "text")
        rows = np.unique(np.concatenate(samples))
        encoded = encoder.encode_phrases([*map(text_of, rows)], context)
        typical = [encoded[np.searchsorted(rows, sample)] for sample in samples]
    else:
        return None
    if groups.words:
        phrases = list(groups.words)
        candidates = [dict.fromkeys(range(len(phrases)), 1.0)] * len(groups)
    else:
        phrases, candidates = Counts(text_of, samples, groups).candidates()
    vectors = encoder.encode_phrases(phrases, context)
    if not groups.words and getattr(encoder, "model", None) == "multilingual":
        # It puts the stop words of every language beside the English ones.
        cosines = vectors @ encoder.encode_phrases(sorted(STOP_WORDS), context).T
        is_empty = cosines.max(axis=1) >= _STOP_WORD
        candidates = [{at: s for at, s in own.items() if not is_empty[at]} for own in candidates]
    with serial_blas:
        names = _Chooser(groups, typical, phrases, vectors).names(candidates)
    if groups.words:
        return names
    return [name or _repeated(text_of, groups, group) for group, name in enumerate(names)]


def _repeated(text_of: Callable[[int], str], groups: Groups, group: int) -> str:
    """A short text, such as "Thanks!", whose copies are most of the group."""
    counts = np.bincount(groups.rows.of_item[members := groups.members[group]])
    text = text_of(int(groups.rows.first[counts.argmax()]))
    return text if counts.max() > max(1, len(members) / 2) and len(text) <= _LONGEST_NAME else ""


class _Chooser:
    def __init__(
        self, groups: Groups, typical: list[np.ndarray], phrases: Sequence[str], vectors: np.ndarray
    ) -> None:
        self._groups, self._typical = groups, typical
        self._phrases, self._vectors = phrases, vectors
        self._means = np.array([rows.mean(axis=0) for rows in typical])
        self._sizes = np.array([len(members) for members in groups.members])
        self._everything = self._mean([*range(groups.n_clusters)])

    def names(self, candidates: list[dict[int, float]]) -> list[str]:
        """Larger groups choose first, so that a part must say more than the whole."""
        groups, names = self._groups, [""] * len(self._groups)
        taken: set[frozenset[int]] = set()
        # But a cluster does not lose its name to a parent that holds little else.
        claims = self._sizes * np.where(np.arange(len(groups)) < groups.n_clusters, 1.5, 1)
        for group in np.argsort(-claims, kind="stable").tolist():
            chosen = self._choose(group, candidates[group], set() if groups.words else taken)
            if chosen and self._fits(group, chosen):
                taken.add(frozenset(chosen))
                names[group] = ", ".join(self._phrases[at] for at in chosen)
        return names

    def _choose(
        self, group: int, support: dict[int, float], taken: set[frozenset[int]]
    ) -> list[int]:
        """Adds the phrase with which the sum suits the group best, while that is a gain."""
        chosen: list[int] = []
        offered, rivals = np.array([*support], int), self._rivals(group)
        best_support = max(support.values(), default=1)
        total, score = np.zeros_like(rivals), -np.inf
        most = 1 if self._groups.words else _MOST_PHRASES
        while len(offered) and len(chosen) < most:
            sums = unit_rows(total + self._vectors[offered])
            cosines = sums @ self._typical[group].T
            # A phrase that suits only some of the texts is too narrow, however well it suits them.
            scores = cosines.mean(axis=1) - cosines.std(axis=1) - _CONTRAST * (sums @ rivals)
            scores /= np.linalg.norm(self._means[group])
            costs = [
                _RARITY * np.log(best_support / support[at])
                + _TAKEN * (frozenset([*chosen, at]) in taken)
                for at in offered.tolist()
            ]
            place = (merits := scores - costs).argmax()
            if merits[place] < score - _MOST_LOSS and frozenset(chosen) not in taken:
                break
            chosen.append(best := int(offered[place]))
            total, score = total + self._vectors[best], scores[place]
            if len(chosen) < most:
                offered = offered[self._vectors[offered] @ self._vectors[best] < _SAME_MEANING]
                offered = np.array([at for at in offered if self._can_follow(chosen, at)], int)
        return chosen

    def _can_follow(self, chosen: list[int], other: int) -> bool:
        name, phrase = [self._phrases[at].lower() for at in chosen], self._phrases[other].lower()
        is_new = not any(stems(phrase) & stems(earlier) for earlier in name)
        return is_new and len(", ".join([*name, phrase])) <= _LONGEST_NAME

    def _rivals(self, group: int) -> np.ndarray:
        """Between the mean of its siblings and that of all texts."""
        everything, siblings = self._everything, self._groups.siblings(group)
        return everything + _SIBLINGS * (self._mean(siblings) - everything if siblings else 0)

    def _fits(self, group: int, chosen: list[int]) -> bool:
        groups, top = self._groups, group
        while groups.parent[top] >= 0:
            top = groups.parent[top]
        others = groups.siblings(top) or groups.siblings(group)
        gap = self._means[group] - (self._mean(others) if others else 0)
        name = unit_rows(self._vectors[chosen].sum(axis=0, keepdims=True))[0]
        least = np.clip(0.5 / np.sqrt(self._sizes[group]), *_MARGINS) if others else _MARGINS[1]
        return bool(name @ gap >= least)

    def _mean(self, groups: list[int]) -> np.ndarray:
        return np.average(self._means[groups], axis=0, weights=self._sizes[groups]).astype("f4")
