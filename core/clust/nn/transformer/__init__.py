"""One frozen transformer for pictures and for text, and the loader of pretrained weights.

`find_weights` gives a `Checkpoint`, a function of `models` describes it as `Layers`, and `cpu` or
`gpu` runs those. Only `gpu` imports torch.
"""

from clust.nn.transformer.checkpoint import TOKENIZER, Checkpoint
from clust.nn.transformer.hub import HubModel, find_weights
from clust.nn.transformer.models import read_bert, read_dinov2, read_siglip, read_siglip_text
from clust.nn.transformer.runtime import Precision, Runtime, choose_runtime
from clust.nn.transformer.tokens import TokenNetwork

__all__ = [
    "TOKENIZER",
    "Checkpoint",
    "HubModel",
    "Precision",
    "Runtime",
    "TokenNetwork",
    "choose_runtime",
    "find_weights",
    "read_bert",
    "read_dinov2",
    "read_siglip",
    "read_siglip_text",
]
