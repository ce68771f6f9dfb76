"""A certificate for any tokenizer. Only `solving` uses the solver; verification needs none of it."""
