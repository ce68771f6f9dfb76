"""Files to documents: formats, compression and encodings. Importing it loads no heavy module."""

from typing import TYPE_CHECKING

from fewtok.corpus.sources import Inputs, expand, listed
from fewtok.corpus.values import Document, ReadOptions, ReadStats, Source
from fewtok.runtime.errors import lazy_exports

if TYPE_CHECKING:
    from fewtok.corpus.corpus import Corpus
    from fewtok.corpus.encodings import to_utf8

__all__ = [
    "Corpus",
    "Document",
    "Inputs",
    "ReadOptions",
    "ReadStats",
    "Source",
    "expand",
    "listed",
    "to_utf8",
]

# These bring the readers of every format, which `fewtok --help` has no use for.
if not TYPE_CHECKING:
    __getattr__ = lazy_exports(__name__, {"Corpus": "corpus", "to_utf8": "encodings"})
