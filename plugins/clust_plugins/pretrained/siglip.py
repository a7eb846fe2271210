"""The `siglip` encoder."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from clust import Context, Images
from clust.nn.transformer import (
    TOKENIZER,
    Checkpoint,
    HubModel,
    Runtime,
    TokenNetwork,
    read_siglip,
    read_siglip_text,
)
from clust_plugins.pretrained.preparation import PREPROCESSOR, Preparation
from clust_plugins.pretrained.pretrained import VitEncoder


class Siglip(VitEncoder):
    """The picture tower of SigLIP (Zhai et al., arXiv:2303.15343).

    Its text tower puts phrases in the same space; see `encode_phrases`.
    """

    name = "siglip"
    read_model = staticmethod(read_siglip)
    usual_preparation = Preparation(short_side=None, mean=(127.5,) * 3, std=(127.5,) * 3)

    @property
    def hub_model(self) -> HubModel:
        revision = "7fd15f0689c79d79e38b1c2e2e2370a7bf2761ed"
        files = PREPROCESSOR, TOKENIZER
        return HubModel("google/siglip-base-patch16-224", revision, ("siglip",), files)

    def output_width(self, items: Images) -> int:
        if self.weights is None:
            return 768
        return self.find_weights(Context()).setting("vision_config").get("hidden_size", 768)

    def encode_phrases(self, phrases: Sequence[str], context: Context) -> np.ndarray:
        """A unit vector for each phrase, to be compared with those of pictures by cosine.

        A phrase is cut at 63 tokens. `cache_key` names all else that decides its vector.
        """
        source = self.find_weights(context)
        network, tokenizer = _text_tower(source, self.runtime(context)), source.tokenizer()
        # SigLIP 2 names its padding in that file. The first SigLIP pads with its end mark.
        padding = (tokenizer.padding or {}).get("pad_id", tokenizer.token_to_id("</s>"))
        tokenizer.enable_truncation(network.max_tokens)
        tokenizer.enable_padding(pad_id=padding, length=network.max_tokens)
        sequences = [tokenizer.encode(phrase.lower()).ids for phrase in phrases]
        with context.progress.task("Encoding phrases", len(phrases)) as advance:
            vectors = network(sequences, advance)
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)

    def match_odds(self, cosines: np.ndarray, context: Context) -> np.ndarray:
        """The model's log-odds that a phrase is a picture's caption, from their cosine."""
        read = self.find_weights(context).reader()
        return cosines * np.exp(read("logit_scale").item()) + read("logit_bias").item()


@lru_cache(maxsize=1)
def _text_tower(source: Checkpoint, runtime: Runtime) -> TokenNetwork:
    return TokenNetwork(read_siglip_text(source), runtime)
