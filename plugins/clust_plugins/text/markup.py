"""Drops what a reader of a text does not see, so that the model spends no attention on it."""

import html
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
#: What mail and help desks wrap a message in. Other words in angle brackets may be its subject.
_HTML = re.compile(
    r"""
    <(style|script)\b[^<>]{0,200}>[^<]{0,20000}</\1> | <!(--|doctype)[^<>]{0,999}>
    | </?(a|b|blockquote|body|br|center|code|div|em|font|h[1-6r]|head|html|i|img|li|meta|o:p|ol|p
        |pre|span|strong|table|tbody|t[dhr]|thead|u|ul)(\s[^<>=]{1,40}=[^<>]{0,999})?\s?/?>
    | \x1b\[[\d;]{0,40}m  # a colour code, as in a saved log
    """,
    re.VERBOSE | re.IGNORECASE,
)
_ENTITY = re.compile(r"&#?\w{1,8};")
#: YAML or TOML at the top of a note, and the fields of it that say what the note is about.
_FRONT_MATTER = re.compile(r"(---|\+\+\+)\s{0,9}\n([\w-]+ ?[:=](?s:.{0,5000}?))\n\1\s*$", re.M)
_SUBJECT = re.compile(r"^(?:title|subject|summary|description) ?[:=](.*)", re.I | re.M)


def as_seen(text: str) -> str:
    """Any text without HTML and colour codes."""
    bare = _HTML.sub(lambda found: " " * (found[0][0] == "<"), text)
    return _ENTITY.sub(lambda found: html.unescape(found[0]), bare)


def without_markup(text: str) -> str:
    """Of Markdown or reStructuredText. A text that is nothing else stays as it is."""
    front = _FRONT_MATTER.match(text)
    body = "\n".join([*_SUBJECT.findall(front[2]), text[front.end() :]]) if front else text
    rest = re.sub(r"\[\s*\]", "", _MARKUP.sub(" ", body))
    return rest if any(map(str.isalpha, rest)) else text
