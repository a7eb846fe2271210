"""Text as a kind of input: its readers, its encoder, and phrases that name its clusters."""

from clust import Descriptor, hookimpl

CITATION = "Reimers and Gurevych, Sentence-BERT, arXiv:1908.10084"


@hookimpl
def clust_encoders() -> list[Descriptor]:
    return [Descriptor("text", "Pretrained sentence model", f"{__name__}.encoder:TextEncoder")]
