"""Choosing a vocabulary: `train.py` makes an objective of a corpus, and `methods.py` hands it to a solver."""
