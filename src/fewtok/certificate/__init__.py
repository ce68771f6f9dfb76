"""The proof that no vocabulary does much better, and its checker. Nothing here knows of the solver.

`issue` and `check` are in `check.py`. They load Numba, so only the data is exported here.
"""

from fewtok.certificate.certificate import (
    FILE_NAME,
    MAX_TOKEN_LENGTH,
    PRICE_SCALE,
    Certificate,
    Prices,
    gap_percent,
    vocabulary_digest,
)

__all__ = [
    "FILE_NAME",
    "MAX_TOKEN_LENGTH",
    "PRICE_SCALE",
    "Certificate",
    "Prices",
    "gap_percent",
    "vocabulary_digest",
]
