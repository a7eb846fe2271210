"""Keeps what is slow to derive from an item, such as its preview."""

from collections.abc import Callable

#: The bytes that one run may fill ahead of need: about 20,000 previews.
ROOM = 200_000_000


class Shelf:
    """Values under keys that name all that decides them. This one holds `room` bytes in memory."""

    def __init__(self, room: int = 0) -> None:
        self.room = room
        self._values: dict[bytes, bytes] = {}

    def get(self, key: bytes) -> bytes | None:
        return self._values.get(key)

    def put(self, key: bytes, value: bytes) -> None:
        if len(value) < self.room:
            self._values[key] = value
            self.room -= len(value)

    def keep(self, key: bytes, make: Callable[[], bytes]) -> bytes:
        if (value := self.get(key)) is None:
            self.put(key, value := make())
        return value

    def __reduce__(self) -> tuple[type, tuple[()]]:
        """It travels neither to a worker nor into a pickled model."""
        return Shelf, ()
