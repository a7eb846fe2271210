"""Proposes the phrases that are frequent in a group of texts and rare outside it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable

import numpy as np

from clust import Groups
from clust_plugins.text.phrases import STOP_WORDS, phrases_of, words_of

#: The texts of a group that are read, and the characters of all together.
TEXTS, _CHARACTERS = 150, 3_000_000
#: The phrases that are proposed for a small group, and for a large one.
_CANDIDATES = 12, 100
#: As a share of the best phrase's. One with less would hardly be chosen.
_LEAST_SUPPORT = 0.1
#: A word is bound to another if it stands beside it in this share of its texts.
_BOUND = 0.75


class Counts:
    """In how many of each group's sampled texts each phrase stands."""

    def __init__(
        self, text_of: Callable[[int], str], samples: list[np.ndarray], groups: Groups
    ) -> None:
        self._groups, self._samples = groups, samples
        rows = np.unique(np.concatenate(samples)).tolist()
        length = max(300, _CHARACTERS // len(rows))
        words = {row: words_of(_start(text_of(row), length)) for row in rows}
        self._spellings = _usual_spellings(Counter(w for text in words.values() for w in text))
        common = STOP_WORDS | self._everywhere(words)
        numbers: dict[str, int] = {}
        self._of_text = {
            row: np.array(
                [numbers.setdefault(p, len(numbers)) for p in {*phrases_of(text, common)}], int
            )
            for row, text in words.items()
        }
        self._phrases = list(numbers)
        self._total = np.bincount(np.concatenate([*self._of_text.values()]))
        self._no_start, self._no_end = self._bound(numbers)

    def _bound(self, numbers: dict[str, int]) -> tuple[set[str], set[str]]:
        """Words that nearly always follow a certain other, as "York" does, or lead up to one."""
        bound = set[str](), set[str]()
        for number in np.flatnonzero(self._total >= 3).tolist():
            if len(pair := self._phrases[number].split()) == 2:
                for word, found in zip(pair[::-1], bound, strict=True):
                    if self._total[number] >= _BOUND * self._total[numbers.get(word, number)]:
                        found.add(word)
        return bound

    def _everywhere(self, words: dict[int, list[str]]) -> set[str]:
        """Short words that most clusters use alike: the "the" and "of" of any language."""
        clusters = self._samples[: self._groups.n_clusters]
        used = Counter(
            word
            for sample in clusters
            for word in {word.lower() for row in sample.tolist() for word in words[row]}
        )
        least = max(3, 0.75 * len(clusters))
        return {word for word, count in used.items() if count >= least and len(word) <= 3}

    def candidates(self) -> tuple[list[str], list[dict[int, float]]]:
        """The phrases worth a look; and for each group, the support of its own, by their places."""
        places: dict[str, int] = {}
        chosen = [
            {places.setdefault(phrase, len(places)): support for support, phrase in best}
            for best in map(self._best, range(len(self._groups)))
        ]
        spelt = (" ".join(self._spellings.get(w, w) for w in phrase.split()) for phrase in places)
        return list(spelt), chosen

    def _best(self, group: int) -> list[tuple[float, str]]:
        sample = self._samples[group]
        numbers, counts = self._counted(sample)
        inside = counts / len(sample)
        outside = (self._total[numbers] - counts + 1) / (len(self._of_text) - len(sample) + 2)
        scores = inside * np.log1p(inside / outside) * np.where(counts > 1, 1, 0.1)
        scores *= self._spread(group, numbers, inside) ** 2
        most = int(np.clip(len(sample) ** 2 // TEXTS, *_CANDIDATES))
        least = np.sort(scores)[-4 * most :][:1].sum()
        is_kept = scores >= least
        pairs = zip(scores[is_kept], (self._phrases[n] for n in numbers[is_kept]), strict=True)
        ranked = [(score * self._weight(phrase), phrase) for score, phrase in pairs]
        ranked.sort(key=lambda each: (-each[0], each[1]))
        return [each for each in ranked[:most] if each[0] >= _LEAST_SUPPORT * ranked[0][0]]

    def _counted(self, sample: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        found = np.concatenate([self._of_text[row] for row in sample.tolist()])
        return np.unique(found, return_counts=True)

    def _spread(self, group: int, numbers: np.ndarray, shares: np.ndarray) -> np.ndarray:
        """1 for a phrase that all its parts use alike; a part's share for one of that alone."""
        sample, spread = self._samples[group], np.ones(len(numbers))
        for child in self._groups.children(group):
            if len(part := np.intersect1d(sample, self._groups.members[child])):
                own, counts = self._counted(part)
                lack = np.full(len(numbers), float(len(part)))
                at = np.searchsorted(numbers, own)
                lack[at] -= counts / shares[at]
                spread -= lack.clip(0) / len(sample)
        return spread

    def _weight(self, phrase: str) -> float:
        """A longer phrase is rarer than its words, and says more; but not one that is cut short."""
        words = phrase.split()
        is_cut = words[0] in self._no_start or words[-1] in self._no_end
        return (2 if len(words) > 1 else 1) * (0.2 if is_cut else 1)


def _usual_spellings(counts: Counter[str]) -> dict[str, str]:
    """A word has capitals only if it nearly always has them."""
    forms = sorted(counts, key=lambda form: (counts[form] * (5 if form.islower() else 1), form))
    return {form.lower(): form for form in forms}


def _start(text: str, length: int) -> str:
    return text if len(text) <= length else text[:length].rpartition(" ")[0] or text[:length]
