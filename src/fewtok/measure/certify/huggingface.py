"""The pieces of a `tokenizer.json`. `tokenizers` 0.23 tells each token's piece; 1.0 only their number."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain

import numpy as np
import orjson

from fewtok.measure.certify.cutting import Cut, Cutter, Rule, before_spaces, by_pattern
from fewtok.measure.certify.spelling import Spelling
from fewtok.runtime.arrays import Ragged, offsets_of
from fewtok.runtime.errors import require
from fewtok.split import SplitRule
from fewtok.tokenizer.backends.huggingface import HuggingFaceTokenizer, stages
from fewtok.tokenizer.backends.pre_tokenizer import SplitTrial, rule_of_stage, splitting_stages

OWN_SPLIT = "its own pre-tokenizer"


def pre_tokenizer_cutter(tokenizer: HuggingFaceTokenizer, spelling: Spelling) -> Cutter | None:
    """None if the library does not tell its pieces, and they cannot be found from the text either."""
    parts = splitting_stages(tokenizer.config)
    pattern = rule_of_stage(parts[0]) if len(parts) == 1 else None
    named = pattern if pattern and pattern.name else None
    if hasattr(tokenizer.native, "encode_batch_fast"):
        return _AskingCutter(tokenizer, spelling, named)
    if any(
        part["type"] == "ByteLevel" for part in stages({"normalizer": tokenizer.config.get("normalizer")})
    ):
        return None
    rules: list[Rule] = []
    for part in parts:
        if part["type"] == "Metaspace" or part.get("pattern") == {"String": "▁"}:
            rules.append(before_spaces)
        elif pattern := rule_of_stage(part):
            rules.append(by_pattern(pattern))
        elif part["type"] != "WhitespaceSplit" or parts[-1]["type"] != "Metaspace":
            return None
    return _CountingCutter(tokenizer, spelling, str(named or OWN_SPLIT), rules)


class _AskingCutter(Cutter):
    """Takes each token's piece from the library, or from our scanner for a batch that both cut alike."""

    def __init__(self, tokenizer: HuggingFaceTokenizer, spelling: Spelling, named: SplitRule | None) -> None:
        super().__init__(tokenizer, spelling, str(named or OWN_SPLIT), [by_pattern(named)] if named else [])
        self._native = tokenizer.native
        rewrites = tokenizer.config.get("normalizer") or spelling.by_character
        self._trial = SplitTrial(tokenizer, named) if named and not rewrites else None

    def cut(self, texts: Sequence[str], threads: int | None) -> Cut:
        if self._trial and not self._trial.unlike_characters("".join(texts)):
            cut = super().cut(texts, threads)
            if not cut.crossing and cut.spelled.values.tobytes() == "".join(texts).encode():
                return cut
        rows = self._native.encode_batch(texts, add_special_tokens=False)
        offsets = offsets_of(np.fromiter(map(len, rows), np.int64, len(rows)))
        values = np.fromiter(chain.from_iterable(row.ids for row in rows), np.uint32, offsets[-1])
        words = np.fromiter(chain.from_iterable(row.word_ids for row in rows), np.int64, offsets[-1])
        ids = Ragged(values, offsets)
        starts = self.walls(ids)
        starts[1:-1] |= words[1:] != words[:-1]
        return Cut(ids, self.spelling.rows.take(values), starts)


class _CountingCutter(Cutter):
    """Cuts by rules, and checks each document against a copy of the tokenizer that makes one id per piece.

    A document that differs is left whole, which can only lower the bound.
    """

    def __init__(
        self, tokenizer: HuggingFaceTokenizer, spelling: Spelling, name: str, rules: list[Rule]
    ) -> None:
        super().__init__(tokenizer, spelling, name, rules)
        library = require("tokenizers", extra="compare", purpose="A Hugging Face tokenizer")
        copy = library.Tokenizer.from_str(orjson.dumps(tokenizer.config).decode())
        copy.truncation = copy.padding = copy.post_processor = copy.decoder = None
        copy.model = library.models.WordLevel({"piece": 0}, unk_token="piece")
        self._counter = copy.compile()

    def cut(self, texts: Sequence[str], threads: int | None) -> Cut:
        cut = super().cut(texts, threads)
        rows = self._counter.encode_batch(texts, add_special_tokens=False, encode_special_tokens=True)
        pieces = np.diff(offsets_of(cut.starts)[cut.ids.offsets])
        opaque = np.diff(offsets_of(self.spelling.opaque[cut.ids.values])[cut.ids.offsets])
        more = pieces - np.fromiter(map(len, rows), np.int64, len(rows))
        differs = (more < 0) | (more > 2 * opaque)  # an unknown token may part a piece in three
        starts = cut.starts & ~np.append(np.repeat(differs, cut.ids.lengths), False) | self.walls(cut.ids)
        return replace(cut, starts=starts, uncut=int(np.count_nonzero(differs)))
