"""Training with something to judge it by: BPE on the same counts, held-out text and other sizes."""
