"""A group's name: its rule in a few words."""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

from clust.analysis.segments.conditions import OVER_ZERO, Condition, category_text, either
from clust.analysis.segments.fields import Field, Sample
from clust.analysis.segments.rules import RuleFinder

_YES, _NO = {"yes", "y", "true", "t", "1"}, {"no", "n", "false", "f", "0", "none"}
_LONGEST_WORDS = 40
#: In F1: what a name may lose against its rule by leaving conditions out.
_SHORTENING = 0.07
#: Each group costs a search, so the finest levels of a large hierarchy go without names.
_MOST_OTHER_GROUPS = 200


def group_names(
    fields: Sequence[Field], sample: Sample, groups: Sequence[np.ndarray], rivals: Sequence[int]
) -> list[str | None]:
    """Groups with the same number in `rivals` get longer names where short ones would be alike."""
    finder, choices = RuleFinder(fields, sample), []
    for members in groups[: sample.labels.max() + 1 + _MOST_OTHER_GROUPS]:
        inside = sample.among(members)
        rule = finder.rule(inside) if inside.any() and not inside.all() else []
        short = finder.pruned(rule, inside, _SHORTENING)
        if len(rule) == 1 and (second := finder.runner_up(inside, rule[0])):
            short = rule = [*rule, second]
        plain = {condition: _phrase(condition, inside, sample) for condition in rule}
        forms = (
            [plain[condition] for condition in short],
            plain.values(),
            map(_precise_phrase, rule),
        )
        choices.append([", ".join(dict.fromkeys(phrases)) for phrases in forms])
    names = [short for short, *_ in choices]
    for longer in (1, 2):
        uses = Counter(keys := list(zip(names, rivals, strict=False)))
        names = [own[longer] if uses[k] > 1 else k[0] for own, k in zip(choices, keys, strict=True)]
    return [*names, *[None] * (len(groups) - len(names))]


def is_yes(level: object) -> bool:
    return category_text(level).lower() in _YES


def is_no(level: object) -> bool:
    return category_text(level).lower() in _NO


def _phrase(condition: Condition, inside: np.ndarray, sample: Sample) -> str:
    field, is_high = condition.field, math.isfinite(condition.low)
    if condition.levels or field.kind == "clock":
        return _precise_phrase(condition)
    words, own = _cut(field.words), field.values[inside & ~np.isnan(field.values)]
    if np.nanmin(field.values) == 0 and np.mean(own == 0) > 0.85:
        return f"no {words}"
    if is_high == math.isfinite(condition.high) or condition.low == OVER_ZERO:
        return _precise_phrase(condition)
    # "High" must be true of the group among all the others, not just among the rule's rows.
    rest, weights = field.values[~inside], sample.weights[~inside]
    lean = weights @ np.nan_to_num(np.sign(np.median(own) - rest)) / weights.sum()
    if (lean if is_high else -lean) < 0.1:
        return _precise_phrase(condition)
    if words == "age":
        return "older" if is_high else "younger"
    is_time = field.kind == "dates" or (re.search(r"\byear\b", words) and own.min() > 1500)
    return f"{(('low', 'high'), ('early', 'late'))[bool(is_time)][is_high]} {words}"


def _precise_phrase(condition: Condition) -> str:
    words, levels = _cut(condition.field.words), condition.categories
    if not levels:
        asked = condition.asks().removeprefix("is ")
        return {"0": f"no {words}", "over 0": f"some {words}"}.get(asked, f"{words} {asked}")
    texts = either(_cut(category_text(level)) for level in levels)
    is_flag = any(map(is_no, condition.field.levels))
    if len(levels) == 1 and (is_no(levels[0]) or (is_flag and is_yes(levels[0]))):
        if is_yes(levels[0]) != condition.is_negated:
            return f"any {words}" if len(condition.field.levels) > 2 and is_no(levels[0]) else words
        return f"not {words[3:]}" if words.startswith("is ") else f"no {words.removeprefix('has ')}"
    if condition.is_negated:
        return f"{words} not {texts}"
    if len(levels) == 1 and texts.lower().startswith("no "):
        return texts[0].lower() + texts[1:]
    return f"{texts} {words}" if re.match(r"[^\W\d]{3}", texts) else f"{words} {texts}"


def _cut(text: str) -> str:
    return text if len(text) <= _LONGEST_WORDS else f"{text[: _LONGEST_WORDS - 3]}..."
