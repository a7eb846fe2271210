from numpy import ndarray

class NotFinite(Exception): ...
class OutOfRange(Exception): ...

def level() -> str: ...
def levels() -> list[str]: ...
def set_level(name: str, /) -> None: ...
def knn(
    x: ndarray, queries: ndarray | None, k: int, cosine: bool, threads: int, /
) -> tuple[ndarray, ndarray]: ...
def population(
    x: ndarray, neighbors: ndarray, labels: ndarray, per_item: bool, threads: int, /
) -> tuple[ndarray, ndarray]: ...
def layout(
    positions: ndarray,
    starts: ndarray,
    targets: ndarray,
    weights: ndarray,
    epochs: int,
    repulsion: float,
    first_draw: int,
    threads: int,
    /,
) -> ndarray: ...
def coarsen(x: ndarray, neighbors: ndarray, count: int, threads: int, /) -> ndarray: ...
def agglomerate(
    gaps: ndarray,
    links: ndarray,
    lengths: ndarray,
    sizes: ndarray,
    volumes: ndarray,
    linkage: tuple[float, ...],
    /,
) -> ndarray: ...
def attention_forward(
    values: ndarray,
    source: ndarray,
    target: ndarray,
    neighbors: ndarray,
    bias: ndarray | None,
    slope: float,
    threads: int,
    /,
) -> tuple[ndarray, ndarray]: ...
def attention_backward(
    values: ndarray,
    source: ndarray,
    target: ndarray,
    gradient: ndarray,
    out: ndarray,
    weights: ndarray,
    neighbors: ndarray,
    starts: ndarray,
    edges: ndarray,
    slope: float,
    threads: int,
    /,
) -> tuple[ndarray, ndarray, ndarray]: ...
def sinkhorn(
    scores: ndarray,
    mass: ndarray,
    epsilon: float,
    iterations: int,
    tolerance: float,
    threads: int,
    /,
) -> ndarray: ...
def round_weights(
    weight: ndarray, scale: ndarray, codes: ndarray, steps: ndarray, offsets: ndarray, /
) -> None: ...
def int8_linear(
    x: ndarray,
    scale: ndarray,
    codes: ndarray,
    steps: ndarray,
    offsets: ndarray,
    bias: ndarray,
    epsilon: float,
    gelu: bool,
    residual: ndarray | None,
    residual_scale: ndarray | None,
    residual_epsilon: float,
    out: ndarray,
    /,
) -> None: ...
def pixel_linear(x: ndarray, weights: ndarray, steps: ndarray, out: ndarray, /) -> None: ...
def self_attention(
    qkv: ndarray, lengths: list[int], queries: int, heads: int, out: ndarray, /
) -> None: ...
