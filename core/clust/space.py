from typing import Literal

Distance = Literal["cosine", "euclidean"]


class Space: ...
