"""The parts that belong to no paper."""

from clust import Descriptor, hookimpl


def _part(name: str, summary: str, target: str) -> Descriptor:
    return Descriptor(name, summary, f"{__name__}.{target}")


@hookimpl
def clust_encoders() -> list[Descriptor]:
    return [
        _part("none", "Takes the rows of an array as they are", "passthrough:NoEncoder"),
        _part("table", "Scales numbers, dates and categories alike", "table:TableEncoder"),
    ]
