"""From bytes to ids: split, look the pieces up in a cache, and segment those that it lacks."""

from fewtok.tokenizer.encoder.encoder import Encoder

__all__ = ["Encoder"]
