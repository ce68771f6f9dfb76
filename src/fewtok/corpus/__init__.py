"""Files to documents: formats, compression and encodings. Importing it loads no heavy module."""

from fewtok.corpus.corpus import Corpus
from fewtok.corpus.encodings import to_utf8
from fewtok.corpus.records import Document, ReadOptions, ReadStats
from fewtok.corpus.sources import Inputs, Source, expand

__all__ = ["Corpus", "Document", "Inputs", "ReadOptions", "ReadStats", "Source", "expand", "to_utf8"]
