"""Ordinary text, of the kind that a model has learned from, and how much of it is now cut differently."""

import re
from collections import Counter
from dataclasses import asdict, dataclass
from itertools import accumulate, filterfalse, islice
from typing import Any

import numpy as np

from fewtok.corpus import Corpus
from fewtok.runtime import progress
from fewtok.runtime.arrays import Array, Ragged, offsets_of
from fewtok.runtime.threads import batched
from fewtok.tokenizer.backends import AnyTokenizer
from fewtok.tokenizer.backends.bpe_model import BpeModel
from fewtok.tokenizer.backends.document_encoder import DocumentEncoder

SAMPLE = "the built-in English"
# The punctuation of books and newspapers, which help texts lack.
_STORY = """\
“Is the ferry late?” she asked. “It’s nearly six, and we’ve been here since noon.”
“Late!” said the clerk. “It isn’t late; it’s gone.” He shut his ledger—slowly—and looked at the clock.
“Gone?” “Gone, madam.” “But you said—” “I said ‘perhaps,’” he told her, “and I’d say it again.”

‘Wait!’ cried the boy. ‘Can’t we walk?’ ‘We can’t,’ said his father; ‘it’s twelve miles.’ ‘Oh…’
“Who told you ‘twelve’?” “Nobody.” “Then hush!” “Why should I?” “Because I’m tired… and so are you!”

"Look!" said one. "Where?" said the other. "There--by the café." 'Is it?' 'Yes!' 'Well,' he said, 'good.'
The line (the “Old Crossing”) ran from 1871–1904 — at a loss of £300, or $1,450, a year [see p. 12].
Its owners’ “plan”, the “scheme”; its “end”: 40% fewer boats, at −5 °C (“too cold”). Nobody’s fault… etc.
"""
_CODE = re.compile(rb'[_=<>{}\[\]*\\/]|\w[.(]\w|\(\)|[a-z][A-Z]|"\w+"')  # in a word of the help texts


def sample_text() -> list[bytes]:
    """Some 130 kB of English: the help texts that nearly every installation of Python has, and a story."""
    try:
        from pydoc_data.topics import topics
    except ImportError:
        return [_STORY.encode()]
    paragraphs = (paragraph for text in topics.values() for paragraph in text.split("\n\n"))
    # The prose alone, unwrapped: code and tables are indented, and headings underlined.
    prose = (" ".join(part.split()) for part in paragraphs if part[:1].isalpha() and part.endswith("."))
    return [*dict.fromkeys(map(str.encode, prose)), _STORY.encode()]


def sample_words() -> list[bytes]:
    """That text without the code that it quotes, which would bar good tokens for code as English."""
    *help_texts, story = sample_text()
    return [*(b" ".join(filterfalse(_CODE.search, text.split())) for text in help_texts), story]


class OrdinaryPieces:
    """Ordinary text as a BPE cuts it. An appended token can recut only the runs of tokens that spell it."""

    def __init__(self, base: BpeModel, texts: list[bytes], max_length: int) -> None:
        counts = Counter[bytes]()
        for batch in batched(texts, len):
            spelled = (base.rewrite(text.decode(errors="replace")).encode() for text in batch)
            counts.update(base.split.cut(Ragged.of_bytes(spelled))[0].to_bytes())
        self._pieces, self._counts = Ragged.of_bytes(counts), np.fromiter(counts.values(), np.int64)
        self._percent_per_byte = 100 / max(int(self._pieces.lengths @ self._counts), 1)
        self._base, self._max_length = base, max_length

    def runs(self) -> tuple[list[bytes], Array]:
        """Each run, and the percent that it would recut as a token that is made wherever it can be."""
        base, sizes = self._base, Counter[bytes]()
        cut = base.encoder.encode_pieces(self._pieces).tolist()
        for rows, count in zip(cut, self._counts.tolist(), strict=True):
            tokens = [base.tokens[row] for row in rows]
            for start in range(len(tokens) - 1):
                for run in islice(accumulate(tokens[start : start + self._max_length]), 1, None):
                    if len(run) > self._max_length:
                        break
                    sizes[run] += count * len(run)
        return [*sizes], np.fromiter(sizes.values(), np.float64) * self._percent_per_byte

    def percent(self, model: BpeModel, first_row: int) -> float:
        """What lies in the tokens from `first_row` on."""
        cut = model.encoder.encode_pieces(self._pieces)
        sizes = np.where(model.ids >= 0, model.rows.lengths, 0)[cut.values] * (cut.values >= first_row)
        return int(sizes @ np.repeat(self._counts, cut.lengths)) * self._percent_per_byte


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
