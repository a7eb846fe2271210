"""Writes the vectors of words.toml anew."""

from clust.api.context import Context
from clust.inputs.images.vocabulary import Vocabulary, ship

if __name__ == "__main__":
    context, vocabulary = Context(), Vocabulary.everyday()
    siglip = context.build("encoder", "siglip")
    ship(vocabulary.encoded(siglip, context), vocabulary.mark(siglip, context))
