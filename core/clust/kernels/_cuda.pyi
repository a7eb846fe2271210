from collections.abc import Sequence

def launch(
    name: str, device: int, stream: int, blocks: int, threads: int, arguments: Sequence[int], /
) -> None: ...
