"""Notices text that an English model cannot read."""

import re
from collections.abc import Callable, Sequence

from clust_plugins.text.markup import ADDRESS
from clust_plugins.text.phrases import STOP_WORDS

_START = 500
_LETTERS = re.compile(r"[^\W\d_]+")
#: Latin letters end here, but for those of Vietnamese.
_OTHER_SCRIPT = re.compile(r"[^\x00-\u024f\u1e00-\u1eff]")
#: An English vocabulary cuts even medical English into fewer pieces a word than this.
_PIECES = 1.6
_FEWEST_WORDS = 5


def foreign_share(texts: Sequence[str], tokens: Callable[[str], list[int]]) -> tuple[float, float]:
    """The shares of `texts` in another script, and in another language in the Latin script."""
    scripts = others = 0
    for text in texts:
        words = _LETTERS.findall(ADDRESS.sub(" ", text[:_START]).lower())
        letters = "".join(words)
        if len(_OTHER_SCRIPT.findall(letters)) > len(letters) / 2:
            scripts += 1
        elif len(words) >= _FEWEST_WORDS:
            # Jargon is cut up too, but its short words are English ones.
            short = [word for word in words if len(word) <= 3]
            is_odd = sum(word in STOP_WORDS for word in short) < len(short) / 2 and len(short) > 1
            others += is_odd and len(tokens(" ".join(words))) > _PIECES * len(words)
    return scripts / max(len(texts), 1), others / max(len(texts), 1)
