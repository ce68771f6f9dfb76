"""A recipe of sources and stages, which `mix` follows and `train` weighs its corpus by."""
