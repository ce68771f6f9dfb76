"""`fewtok verify`: checking a certificate of any tokenizer. Nothing here imports the solver."""
