"""What the certificates of a tokenizer count, and how they are worded. Training and `verify` share it."""
