"""Categories as corners that lie equally far apart."""

from __future__ import annotations

import hashlib
import math

import numpy as np

from clust_plugins.standard.encoders.tables.column import Column, Rule, rounded

#: How far apart two categories lie, in standard deviations of a number.
CATEGORY_DISTANCE = 0.7
#: So many get a coordinate each.
MAX_CATEGORIES = 50
_CODE_WIDTH = 32


def learn_categories(column: Column) -> Rule:
    """Where the commonest leave out most rows, all that repeat get a short code instead."""
    assert column.levels is not None
    counts = np.bincount(column.present().astype(np.intp), minlength=len(column.levels))
    order = np.lexsort((column.levels.argsort().argsort(), -counts))
    kept = order[:MAX_CATEGORIES]
    if counts[kept].sum() < counts[counts > 1].sum() / 2:
        return {"levels": column.levels[order[counts[order] > 1]].tolist(), "hashed": True}
    shares = counts[kept] / counts[kept].sum()
    return {"levels": column.levels[kept].tolist(), "shares": shares.tolist()}


def category_width(rule: Rule) -> int:
    return _CODE_WIDTH if rule.get("hashed") else len(rule["levels"])


def encode_categories(column: Column, rule: Rule) -> np.ndarray:
    """Blank, rare and new values sit at the average."""
    corners = _codes(rule["levels"]) if rule.get("hashed") else _corners(rule)
    corners = corners * CATEGORY_DISTANCE / math.sqrt(2) * rule.get("weight", 1)
    return rounded(np.vstack([corners, np.zeros(corners.shape[1])]))[column.codes(rule["levels"])]


def _corners(rule: Rule) -> np.ndarray:
    """A value that several columns repeat moves towards the middle of this column's others."""
    shares, corners = np.array(rule["shares"]), np.eye(len(rule["levels"]))
    if "repeats" not in rule:
        return corners - shares
    repeats = np.array(rule["repeats"])
    own = shares * (repeats == 1) if (repeats == 1).any() else shares
    middle = own / own.sum()
    corners = middle + (corners - middle) / np.sqrt(repeats)[:, None]
    return corners - shares @ corners


def _codes(levels: list[str]) -> np.ndarray:
    """Unit vectors of random signs, which are nearly at right angles."""
    digests = (hashlib.shake_128(level.encode(errors="replace")) for level in levels)
    bits = np.frombuffer(b"".join(digest.digest(_CODE_WIDTH // 8) for digest in digests), np.uint8)
    return (np.unpackbits(bits).reshape(-1, _CODE_WIDTH) * 2.0 - 1) / math.sqrt(_CODE_WIDTH)
