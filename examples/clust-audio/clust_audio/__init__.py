"""Clusters short WAV files by how they sound."""

from clust import Descriptor, hookimpl


@hookimpl
def clust_encoders() -> list[Descriptor]:
    return [Descriptor("spectrum", "A clip's energy by pitch", "clust_audio.encoder:Spectrum")]
