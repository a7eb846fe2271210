"""The `dinov2` encoder."""

from typing import Literal

from clust import Context, Images, option
from clust.nn.transformer import HubModel, read_dinov2
from clust_plugins.pretrained.pretrained import VitEncoder

_SIZES = {
    "small": (384, "ed25f3a31f01632728cabb09d1542f84ab7b0056"),
    "base": (768, "f9e44c814b77203eaa57a6bdbbd535f21ede1415"),
    "large": (1024, "47b73eefe95e8d44ec3623f8890bd894b6ea2d6c"),
    "giant": (1536, "611a9d42f2335e0f921f1e313ad3c1b7178d206d"),
}


class Dinov2(VitEncoder):
    """The class token of a frozen DINOv2 (Oquab et al., arXiv:2304.07193)."""

    name = "dinov2"
    read_model = staticmethod(read_dinov2)

    size: Literal["small", "base", "large", "giant"] = option(
        "small", "Which model to download: 384, 768, 1024 or 1536 values a picture"
    )

    @property
    def hub_model(self) -> HubModel:
        types = "dinov2", "dinov2_with_registers"
        return HubModel(f"facebook/dinov2-{self.size}", _SIZES[self.size][1], types)

    def output_width(self, items: Images) -> int:
        if self.weights is not None:
            return self.find_weights(Context()).setting("hidden_size")
        return _SIZES[self.size][0]
