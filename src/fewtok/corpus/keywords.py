"""The keywords of every function that reads a corpus."""

from collections.abc import Sequence
from typing import TypedDict

from fewtok.corpus.options import ReadOptions
from fewtok.runtime.keywords import given


class RecordKeywords(TypedDict, total=False):
    """`encode` takes these alone, since its `format` is that of the shards."""

    text_field: str | Sequence[str] | None
    on_error: str
    encoding: str | None


class ReadKeywords(RecordKeywords, total=False):
    format: str | None


def read_options(keywords: RecordKeywords) -> ReadOptions:
    return ReadOptions(**given(keywords, ReadKeywords))
