"""Which vocabulary gives the better model for the same training FLOPs."""
