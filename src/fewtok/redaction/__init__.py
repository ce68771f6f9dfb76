"""Finding personal data and secrets, for `curate` and for whatever quotes a corpus."""
