"""What a vocabulary is chosen to minimise. `train` solves an objective, and `verify` builds it again."""
