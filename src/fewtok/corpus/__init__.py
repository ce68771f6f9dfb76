"""Reading corpora: from files, URLs and datasets to documents. Importing it loads no heavy module."""

from typing import TYPE_CHECKING

from fewtok.options import Inputs
from fewtok.runtime.imports import lazy_exports

if TYPE_CHECKING:
    from fewtok.corpus.corpus import Corpus
    from fewtok.corpus.documents import Document, ReadStats, Source
    from fewtok.corpus.encodings import to_utf8
    from fewtok.corpus.options import ReadOptions
    from fewtok.corpus.sources import expand, listed
else:
    __getattr__ = lazy_exports(
        __name__,
        {
            "Corpus": "corpus",
            "Document": "documents",
            "ReadOptions": "options",
            "ReadStats": "documents",
            "Source": "documents",
            "expand": "sources",
            "listed": "sources",
            "to_utf8": "encodings",
        },
    )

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
