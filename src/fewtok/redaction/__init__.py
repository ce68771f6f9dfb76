"""Finding and redacting personal data (PII) and secrets, for `curate` and for whatever quotes a corpus."""
