from fewtok.counts.hash_tables import Tally  # noqa: F401
