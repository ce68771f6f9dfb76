"""Tokenizers with the fewest tokens, and a proof of how little is left to gain."""
