"""Reads a file of text, however it was saved."""

from pathlib import Path

from clust.api.items import open_regular
from clust.errors import UnreadableItemError


def read_text(path: Path, most_bytes: int) -> str:
    """Its start, with plain line ends. May raise `UnreadableItemError`."""
    import chardet

    with open_regular(path) as file:
        data = file.read(min(most_bytes, path.stat().st_size))
    encoding = chardet.detect(data, max_bytes=max(len(data), 1))["encoding"]
    if encoding is None:
        raise UnreadableItemError("binary data, not text")
    text = data.decode(encoding, "replace").lstrip("\ufeff")
    return text.replace("\r\n", "\n").replace("\r", "\n")
