"""Clusters a column of sentences by their meaning."""

from clust import Descriptor, hookimpl

CLUST_API = 1
CITATION = "https://huggingface.co/sentence-transformers/all-MiniLM-L6-v2"


@hookimpl
def clust_encoders() -> list[Descriptor]:
    summary = "The meaning of a column of sentences"
    return [Descriptor("minilm", summary, "clust_minilm.encoder:MiniLm")]
