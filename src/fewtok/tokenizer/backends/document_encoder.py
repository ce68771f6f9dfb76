"""Encoding documents for shards with any tokenizer. A plain byte-level BPE runs on fewtok's encoder."""

from typing import Any

import numpy as np

from fewtok.runtime.arrays import Array, Ragged, offsets_of
from fewtok.runtime.errors import InputError
from fewtok.split import SplitRule
from fewtok.split.patterns import NAMED
from fewtok.tokenizer.alphabet import BYTE_CHARACTERS
from fewtok.tokenizer.backends.base import AnyTokenizer, Kind, join_ids
from fewtok.tokenizer.backends.huggingface import HuggingFaceTokenizer
from fewtok.tokenizer.backends.native import FewtokTokenizer
from fewtok.tokenizer.backends.pre_tokenizer import CHARACTER_PROBE, PreTokenizerCheck
from fewtok.tokenizer.encoder import Encoder


class DocumentEncoder:
    """A picklable function from rows of UTF-8 to rows of ids, among which is no special id and no `end`."""

    def __init__(self, tokenizer: AnyTokenizer, end: int | None = None) -> None:
        self.tokenizer, self.end = tokenizer, end
        self._reserved = np.append(tokenizer.vocabulary.kinds == Kind.SPECIAL, False)
        if end is not None:
            self._reserved[end] = True
        self._respelled: dict[int, list[int]] = {}
        self._fast = None
        if isinstance(tokenizer, HuggingFaceTokenizer):
            self._fast = ByteLevelBpe.of(tokenizer)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.tokenizer, self.end)

    @property
    def runner(self) -> str:
        """The library that does the encoding."""
        return "fewtok" if self._fast else self.tokenizer.library

    def __call__(self, texts: Ragged) -> Ragged:
        if isinstance(self.tokenizer, FewtokTokenizer):
            return self.tokenizer.native.encode_batch(texts, threads=1)
        rows = self._fast.encode(texts) if self._fast else self.tokenizer.encode_checked(texts, 1)
        places = np.flatnonzero(self._reserved.take(rows.values))
        return self._as_text(rows, places) if len(places) else rows

    def _as_text(self, rows: Ragged, places: Array) -> Ragged:
        """A model that lists its specials among its pieces, as T5's does, finds them in any text."""
        repeats, found = np.ones(len(rows.values), np.int64), rows.values[places].tolist()
        for token in set(found) - self._respelled.keys():
            self._respelled[token] = self._respell(token)
        repeats[places] = [len(self._respelled[token]) for token in found]
        values = np.repeat(rows.values, repeats)
        values[self._reserved[values]] = [part for token in found for part in self._respelled[token]]
        return Ragged(values, offsets_of(repeats)[rows.offsets])

    def _respell(self, token: int) -> list[int]:
        """The longest ordinary tokens that spell it, from the left; the unknown token where none does."""
        vocabulary = self.tokenizer.vocabulary
        spellings, allowed = vocabulary.tokens.to_bytes(), ~self._reserved[:-1]
        ids = {spellings[number]: number for number in np.flatnonzero(vocabulary.ordinary & allowed).tolist()}
        unknown = np.flatnonzero((vocabulary.kinds == Kind.UNKNOWN) & allowed).tolist()
        rest, parts = spellings[token], []
        while rest:
            length = next((length for length in range(len(rest), 0, -1) if rest[:length] in ids), 0)
            parts += [ids[rest[:length]]] if length else unknown
            rest = rest[length or 1 :]
        return parts


_PROBE = "It's  THEY'RE we'll\t1234567 aaaaaaa x.\r\n\r\n/y \n  z \n "


class ByteLevelBpe:
    """A Hugging Face BPE, such as GPT-2's, on fewtok's encoder.

    A document with a character that the two pre-tokenize differently goes to the library.
    """

    def __init__(
        self, tokenizer: HuggingFaceTokenizer, encoder: Encoder, their_ids: Array, check: PreTokenizerCheck
    ) -> None:
        self._tokenizer, self._encoder, self._their_ids, self._check = tokenizer, encoder, their_ids, check

    @classmethod
    def of(cls, tokenizer: HuggingFaceTokenizer) -> "ByteLevelBpe | None":
        """None for a tokenizer that does anything beyond a named split rule and plain merges."""
        rule = _split_rule(tokenizer.config)
        if rule is None or not _is_plain(tokenizer.config) or not hasattr(tokenizer.native, "no_padding"):
            return None
        model = tokenizer.config["model"]
        pairs = [merge.split(" ") if isinstance(merge, str) else merge for merge in model["merges"]]
        spellings = [*BYTE_CHARACTERS, *map("".join, pairs)]
        our_ids = {spelling: number for number, spelling in enumerate(spellings)}
        if len(our_ids) < len(spellings):  # two merges make one token
            return None
        try:
            their_ids = np.array([model["vocab"][spelling] for spelling in spellings], np.uint32)
            merges = np.array([our_ids[side] for pair in pairs for side in pair], np.int64).reshape(-1, 2)
            encoder = Encoder(rule, tokenizer.vocabulary.tokens.take(their_ids), merges)
        except (KeyError, InputError):  # a byte is missing, or a merge uses a later one's token
            return None
        check = PreTokenizerCheck(tokenizer, rule)
        probe = "".join(map(CHARACTER_PROBE.format, map(chr, range(0x80)))) + _PROBE
        ours = their_ids[encoder.encode(probe.encode())]
        agrees = check.agrees_on(probe) and np.array_equal(ours, tokenizer.encode_batch([probe]).values)
        return cls(tokenizer, encoder, their_ids, check) if agrees else None

    def encode(self, texts: Ragged) -> Ragged:
        rows = self._encoder.encode_batch(texts, threads=1)
        rows = Ragged(self._their_ids.take(rows.values), rows.offsets)
        if not (differing := self._differing_characters(texts.values)):
            return rows
        decoded = (text.decode(errors="replace") for text in texts.to_bytes())
        return join_ids(
            [
                rows[number] if differing.isdisjoint(text) else self._by_library(text)
                for number, text in enumerate(decoded)
            ]
        )

    def _by_library(self, text: str) -> Array:
        with self._tokenizer.locating_failure([text]):
            return self._tokenizer.encode_batch([text]).values

    def _differing_characters(self, data: Array) -> set[str]:
        return self._check.differing_characters(data[data >= 0x80].tobytes().decode(errors="ignore"))


def _is_plain(config: dict[str, Any]) -> bool:
    model = config["model"]
    return (
        model.get("type", "BPE") == "BPE"
        and "merges" in model
        and not any(map(model.get, ("continuing_subword_prefix", "end_of_word_suffix", "ignore_merges")))
        and not config.get("normalizer")
        and all(token["special"] for token in config.get("added_tokens") or ())
    )


def _split_rule(config: dict[str, Any]) -> SplitRule | None:
    top = config.get("pre_tokenizer") or {}
    match top.get("pretokenizers", [top]):
        case [{"type": "ByteLevel", "add_prefix_space": False} as stage] if stage.get("use_regex", True):
            return SplitRule.of("gpt2")
        case [
            {"type": "Split", "pattern": {"Regex": pattern}, "behavior": "Isolated", "invert": False},
            {"type": "ByteLevel", "add_prefix_space": False, "use_regex": False},
        ] if any(pattern == named.pattern for named in NAMED.values()):
            return SplitRule.of(pattern)
    return None
