"""The share of ordinary text that a resized tokenizer segments differently from its base."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from fewtok.corpus import Corpus
from fewtok.runtime import progress
from fewtok.runtime.arrays import Array, offsets_of
from fewtok.tokenizer.backends import AnyTokenizer
from fewtok.tokenizer.backends.document_encoder import DocumentEncoder

SAMPLE = "Python's help texts"


@dataclass
class Recut:
    """A byte is recut unless it lies in a token that both tokenizers cut at the same two places."""

    text: str  # what was measured
    documents: int = 0
    left_out: int = 0  # further documents, which the two do not spell alike
    bytes: int = 0
    recut_bytes: int = 0
    bytes_in_new_tokens: int = 0  # all of which are recut
    base_tokens: int = 0
    tokens: int = 0

    @property
    def percent(self) -> float:
        return 100 * self.recut_bytes / max(self.bytes, 1)

    @property
    def new_tokens_percent(self) -> float:
        return 100 * self.bytes_in_new_tokens / max(self.bytes, 1)

    def to_json(self) -> dict[str, Any]:
        return asdict(self) | {"percent": self.percent, "new_tokens_percent": self.new_tokens_percent}


def sample_text() -> list[bytes]:
    """Half a megabyte of English that nearly every installation of Python has."""
    try:
        from pydoc_data.topics import topics
    except ImportError:
        return []
    paragraphs = (paragraph for text in topics.values() for paragraph in text.split("\n\n"))
    # The prose alone, unwrapped: code and tables are indented, and headings underlined.
    prose = (" ".join(part.split()) for part in paragraphs if part[:1].isalpha() and part.endswith("."))
    return [*dict.fromkeys(map(str.encode, prose))]


def measure_recut(
    base: AnyTokenizer,
    tokenizer: AnyTokenizer,
    first_new: int,
    corpus: Corpus,
    name: str,
    threads: int | None,
) -> Recut:
    """The ids from `first_new` on are new."""
    result, encoders = Recut(name), (DocumentEncoder(base), DocumentEncoder(tokenizer))
    old_lengths, new_lengths = base.vocabulary.tokens.lengths, tokenizer.vocabulary.tokens.lengths
    with progress.task("Cutting ordinary text both ways", corpus.size) as task:
        for batch in corpus.batches():
            old, new = (encoder.encode_batch(batch, threads) for encoder in encoders)
            spelled = np.diff(offsets_of(new_lengths[new.values])[new.offsets])
            extra = np.diff(offsets_of(old_lengths[old.values])[old.offsets]) - spelled
            rows = np.flatnonzero((extra >= 0) & (extra <= base.adds_space))
            result.left_out += len(batch) - len(rows)
            old, new = old.take(rows), new.take(rows)
            before, after = old_lengths[old.values], new_lengths[new.values]
            old_ends = np.cumsum(before) - np.repeat(np.cumsum(extra[rows]), old.lengths)
            result.documents += len(rows)
            result.bytes += int(after.sum())
            result.recut_bytes += int(after[~_alike(old_ends, before, after)].sum())
            result.bytes_in_new_tokens += int(after[new.values >= first_new].sum())
            result.base_tokens += len(before)
            result.tokens += len(after)
            task.update(corpus.position, f"{result.percent:.1f}% differs")
    return result


def _alike(old_ends: Array, old_lengths: Array, new_lengths: Array) -> Array:
    """For each new token, whether an old one of its length ends where it does."""
    ends = np.cumsum(new_lengths)
    nearest = np.searchsorted(old_ends, ends)
    return (old_ends[nearest] == ends) & (old_lengths[nearest] == new_lengths)
