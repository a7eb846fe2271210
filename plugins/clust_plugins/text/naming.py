"""Names groups of texts: counts propose the phrases, and their meaning decides among them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence

import numpy as np

from clust import Context, Groups
from clust.linalg import unit_rows
from clust.threads import serial_blas
from clust_plugins.text.phrases import STOP_WORDS, phrases_of, stems, words_of

#: The texts of a group that are read, and the characters of all together.
_TEXTS, _CHARACTERS = 80, 3_000_000
_CANDIDATES = 12
_MOST_PHRASES, _LONGEST_NAME = 3, 60
#: A further phrase may lower the name's cosine to its group by this much.
_MOST_LOSS = 0.02
#: How much nearer to a group's texts than to the others a name must lie, in cosine: for a large
#: group, and for the smallest. Random groups of n texts reach about 0.3 / sqrt(n).
_MARGINS = 0.05, 0.2
#: How far a name is steered away from what the group shares with its siblings.
_CONTRAST = 0.5


def name_texts(text_of: Callable[[int], str], groups: Groups, context: Context) -> list[str] | None:
    encoder = groups.encoder
    samples = [groups.typical(group, _TEXTS) for group in range(len(groups))]
    if hasattr(encoder, "encode_phrases"):
        typical = (groups.vectors(rows) for rows in samples)
    elif groups.is_asked:
        encoder = context.build("encoder", "text")
        typical = (encoder.encode_phrases([*map(text_of, rows)], context) for rows in samples)
    else:
        return None
    means = np.array([unit_rows(vectors).mean(axis=0) for vectors in typical])
    if groups.words:
        phrases, candidates = list(groups.words), [np.arange(len(groups.words))] * len(groups)
    else:
        phrases, candidates = _Counts(text_of, samples, groups).candidates()
    vectors = encoder.encode_phrases(phrases, context)
    with serial_blas:
        return _Chooser(groups, means, phrases, vectors).names(candidates)


class _Counts:
    """In how many of each group's sampled texts each phrase stands."""

    def __init__(
        self, text_of: Callable[[int], str], samples: list[np.ndarray], groups: Groups
    ) -> None:
        self._groups, self._samples = groups, samples
        rows = np.unique(np.concatenate(samples)).tolist()
        length = max(300, _CHARACTERS // len(rows))
        words = {row: words_of(_start(text_of(row), length)) for row in rows}
        self._spellings = Counter(word for text in words.values() for word in text)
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

    def candidates(self) -> tuple[list[str], list[np.ndarray]]:
        """The phrases worth a look, and for each group the places of its own among them."""
        places: dict[str, int] = {}
        chosen = [
            np.array([places.setdefault(phrase, len(places)) for phrase in self._best(sample)], int)
            for sample in self._samples
        ]
        return [" ".join(map(self._spelt, phrase.split())) for phrase in places], chosen

    def _best(self, sample: np.ndarray) -> list[str]:
        found = np.concatenate([self._of_text[row] for row in sample.tolist()])
        numbers, counts = np.unique(found, return_counts=True)
        inside = counts / len(sample)
        outside = (self._total[numbers] - counts + 1) / (len(self._of_text) - len(sample) + 2)
        scores = inside * np.log1p(inside / outside) * np.where(counts > 1, 1, 0.1)
        least = np.sort(scores)[-4 * _CANDIDATES :][:1].sum()
        ranked = [(s, self._phrases[n]) for s, n in zip(scores, numbers, strict=True) if s >= least]
        # A longer phrase is rarer than its words, and says more.
        ranked.sort(key=lambda each: (-each[0] * (1 + (" " in each[1])), each[1]))
        return [phrase for _, phrase in ranked[:_CANDIDATES]]

    def _spelt(self, word: str) -> str:
        """With capitals only where it nearly always has them."""
        forms = word, word.capitalize(), word.upper()
        return max(forms, key=lambda form: self._spellings[form] * (5 if form == word else 1))


def _start(text: str, length: int) -> str:
    return text if len(text) <= length else text[:length].rpartition(" ")[0] or text[:length]


class _Chooser:
    def __init__(
        self, groups: Groups, means: np.ndarray, phrases: Sequence[str], vectors: np.ndarray
    ) -> None:
        self._groups, self._means, self._phrases, self._vectors = groups, means, phrases, vectors
        self._sizes = np.array([len(members) for members in groups.members])

    def names(self, candidates: list[np.ndarray]) -> list[str]:
        """Larger groups choose first, so that a part must say more than the whole."""
        groups, names = self._groups, [""] * len(self._groups)
        taken: set[frozenset[int]] = set()
        for group in np.argsort(-self._sizes, kind="stable").tolist():
            chosen = self._choose(group, candidates[group], set() if groups.words else taken)
            if chosen and self._fits(group, chosen):
                taken.add(frozenset(chosen))
                names[group] = ", ".join(self._phrases[at] for at in chosen)
        return names

    def _choose(self, group: int, offered: np.ndarray, taken: set[frozenset[int]]) -> list[int]:
        """Adds the phrase that brings the sum nearest to the group, until it leads away."""
        target = self._target(group)
        chosen: list[int] = []
        total, score = np.zeros_like(target), -1.0
        most = 1 if self._groups.words else _MOST_PHRASES
        while len(offered) and len(chosen) < most:
            scores = unit_rows(total + self._vectors[offered]) @ target
            is_last = len(chosen) == most - 1
            scores -= [is_last and frozenset([*chosen, at]) in taken for at in offered.tolist()]
            if scores.max() < score - _MOST_LOSS and frozenset(chosen) not in taken:
                break
            chosen.append(best := int(offered[scores.argmax()]))
            total, score = total + self._vectors[best], scores.max()
            if len(chosen) < most:
                offered = np.array([at for at in offered if self._can_follow(chosen, at)], int)
        return chosen

    def _can_follow(self, chosen: list[int], other: int) -> bool:
        name, phrase = [self._phrases[at].lower() for at in chosen], self._phrases[other].lower()
        is_new = not any(stems(phrase) & stems(earlier) for earlier in name)
        return is_new and len(", ".join([*name, phrase])) <= _LONGEST_NAME

    def _target(self, group: int) -> np.ndarray:
        rivals = self._groups.siblings(group)
        shared = self._mean(rivals) if rivals else 0
        return unit_rows((self._means[group] - _CONTRAST * shared)[None])[0]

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
