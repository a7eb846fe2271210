"""Drops what a reader of a text does not see, so that the model spends no attention on it."""

import re

# Every repeat is bounded, so that the time grows only with the length of the text.
ADDRESS = re.compile(r"https?://\S+|www\.\S+|\S{1,64}@\S+|</?[a-zA-Z][^<>]{0,200}>|&#?\w{1,8};")
_MARKUP = re.compile(
    r"""
    !\[[^][]{0,300}\](\(\S{0,999}?\)|\[[^][]{0,300}\])?  # a picture
    | (?<=\])\([^()\n]{0,999}\)                          # a link's target
    | ^[ ]{0,3}\[[^][]{1,300}\]:[ ].*                    # the same, given apart
    | <!--(?s:.{0,999}?)--> | </?[a-zA-Z][^<>]{0,999}>   # HTML
    | ^\.\.[ ].{0,99}?(image::|figure::|:[ ]http).*      # reStructuredText's pictures and links
    | ^[ ]{1,8}:(target|alt|align|width|height):.*
    | https?://[^\s()<>]+
    | [-=~^*_\#|`]{3,}                                   # rules and underlines
    """,
    re.VERBOSE | re.MULTILINE,
)


def without_markup(text: str) -> str:
    """Of Markdown or reStructuredText. A text that is nothing else stays as it is."""
    rest = re.sub(r"\[\s*\]", "", _MARKUP.sub(" ", text))
    return rest if any(map(str.isalpha, rest)) else text
