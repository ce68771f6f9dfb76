"""Encoding documents with any tokenizer. Another library's BPE runs on fewtok's encoder where it can."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from fewtok.corpus import to_utf8
from fewtok.counts.specials import SpecialSpellings
from fewtok.runtime.arrays import Array, Ragged, offsets_of
from fewtok.runtime.errors import InputError, MissingExtra
from fewtok.tokenizer.backends.base import AnyTokenizer, Kind
from fewtok.tokenizer.backends.bpe_model import BpeModel, read_bpe
from fewtok.tokenizer.backends.huggingface import HuggingFaceTokenizer
from fewtok.tokenizer.backends.native import FewtokTokenizer
from fewtok.tokenizer.backends.pre_tokenizer import CHARACTER_PROBE, PreTokenizerCheck
from fewtok.tokenizer.backends.sentencepiece import SentencePieceTokenizer
from fewtok.tokenizer.batch import encode_with_specials
from fewtok.tokenizer.specials import special_pattern


class DocumentEncoder:
    """A picklable function from rows of UTF-8 to rows of ids, among which is no special id and no `end`."""

    def __init__(self, tokenizer: AnyTokenizer, end: int | None = None) -> None:
        self.tokenizer, self.end = tokenizer, end
        self._reserved = np.append(tokenizer.vocabulary.kinds == Kind.SPECIAL, False)
        if end is not None:
            self._reserved[end] = True
        self._respelled: dict[int, list[int]] = {}
        self._fast = CompiledBpe.of(tokenizer)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.tokenizer, self.end)

    @property
    def runner(self) -> str:
        """The library that does the encoding."""
        return "fewtok" if self._fast else self.tokenizer.library

    def __call__(self, texts: Ragged) -> Ragged:
        return self.encode_batch(texts, threads=1)

    def encode_batch(self, texts: Ragged | Iterable[str | bytes], threads: int | None = None) -> Ragged:
        if isinstance(self.tokenizer, FewtokTokenizer):
            return self.tokenizer.native.encode_batch(texts, threads=threads)
        texts = texts if isinstance(texts, Ragged) else Ragged.of_bytes(map(to_utf8, texts))
        rows = (self._fast.encode if self._fast else self.tokenizer.encode_checked)(texts, threads)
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


_PROBES = [
    *(CHARACTER_PROBE.format(chr(point)) for point in range(0x80)),
    *(f"{' ' * length}x{' ' * length}" for length in range(1, 70)),
    "It's  THEY'RE we'll\t1234567 aaaaaaa x.\r\n\r\n/y \n  z \n ",
    "naïve किताबें 中文。 🦉",
]


class CompiledBpe:
    """Another library's BPE on fewtok's scanner and encoder.

    A document goes to the library if it holds anything on which the two might differ: a character that they
    class differently, text that the normalizer changes, a byte without a token, a token that crosses the
    split, or an added token that is not simply cut out.
    """

    def __init__(self, tokenizer: HuggingFaceTokenizer | SentencePieceTokenizer, model: BpeModel) -> None:
        self._tokenizer, self._model = tokenizer, model
        plain, self._check = dict[str, int](), None
        if isinstance(tokenizer, HuggingFaceTokenizer):
            added = tokenizer.native.get_added_tokens_decoder().items()
            plain = {
                token.content: id for id, token in added if _is_plain(token) and model.rewrite("a") == "a"
            }
            self._check = None if model.by_character else PreTokenizerCheck(tokenizer, model.split)
        # A special stays text, but it hides an added token that it overlaps.
        specials = () if plain else tokenizer.vocabulary.specials
        self._doubtful = SpecialSpellings({*model.added, *_crossing(model)}.difference(plain, specials))
        self._added_pattern = special_pattern((*plain,)) if plain else None
        self._added_rows = {text: row for row, text in enumerate(plain, len(model.ids))}
        ids = np.array([*plain.values()], np.uint32)
        self._ids = np.concatenate([model.ids, ids]).astype(np.int32)
        self._written = Ragged.joined([model.written, Ragged(ids, np.arange(len(ids) + 1))])

    @classmethod
    def of(cls, tokenizer: AnyTokenizer) -> "CompiledBpe | None":
        """None for one that is no BPE under a named split rule. `tokenizers` 1.0 does not tell its pieces."""
        is_known = isinstance(tokenizer, HuggingFaceTokenizer) and hasattr(tokenizer.native, "no_padding")
        if not (is_known or isinstance(tokenizer, SentencePieceTokenizer)):
            return None
        assert isinstance(tokenizer, HuggingFaceTokenizer | SentencePieceTokenizer)
        try:
            model = read_bpe(tokenizer)
            if model.split.name is None:
                return None
            compiled = cls(tokenizer, model)
            ours = compiled.encode(Ragged.of_bytes(map(str.encode, _PROBES)), 1)
        except (InputError, MissingExtra):
            return None
        if compiled._check and not compiled._check.agrees_on("".join(filter(str.isascii, _PROBES))):
            return None
        return compiled if ours.tolist() == tokenizer.encode_batch(_PROBES, 1).tolist() else None

    def encode(self, texts: Ragged, threads: int | None) -> Ragged:
        spelled, is_doubtful = self._rewritten(texts)
        is_doubtful |= np.diff(self._doubtful.remove(spelled).documents) != spelled.lengths
        if differing := self._differing_characters(texts.values):
            is_doubtful |= [
                not differing.isdisjoint(text.decode(errors="replace")) for text in texts.to_bytes()
            ]
        if self._added_pattern:
            parts = map(self._added_pattern.split, spelled.to_bytes())
            rows = encode_with_specials(parts, self._added_rows, self._model.encoder, threads)
        else:
            rows = self._model.encoder.encode_batch(spelled, threads)
        ids = self._ids.take(rows.values)
        if ids.min(initial=0) >= 0:
            result = Ragged(ids.view(np.uint32), rows.offsets)
        else:
            written = self._written.take(rows.values)
            is_doubtful |= np.diff(offsets_of(written.lengths == 0)[rows.offsets]) > 0
            result = Ragged(written.values, written.offsets[rows.offsets])
        if not len(doubtful := np.flatnonzero(is_doubtful)):
            return result
        order = np.arange(len(texts))
        order[doubtful] = np.arange(len(doubtful)) + len(texts)
        return Ragged.joined([result, self._tokenizer.encode_checked(texts.take(doubtful), threads)]).take(
            order
        )

    def _rewritten(self, texts: Ragged) -> tuple[Ragged, Array]:
        """The texts that the tokens spell, and which have changed by more than a space before them."""
        if not self._model.rewrites:
            return texts, np.zeros(len(texts), np.bool_)
        given = [text.decode(errors="replace") for text in texts.to_bytes()]
        spelled = [*map(self._model.rewrite, given)]
        changed = [new != old and new != " " + old for old, new in zip(given, spelled, strict=True)]
        return Ragged.of_bytes(map(str.encode, spelled)), np.array(changed, np.bool_)

    def _differing_characters(self, data: Array) -> set[str]:
        if self._check is None:
            return set()
        return self._check.differing_characters(data[data >= 0x80].tobytes().decode(errors="ignore"))


def _is_plain(token: Any) -> bool:
    return not (token.special or token.normalized or token.lstrip or token.rstrip or token.single_word)


def _crossing(model: BpeModel) -> list[str]:
    """SentencePiece has no split when it encodes, so a few of its tokens can cross ours."""
    if not model.by_character:
        return []
    rows = np.flatnonzero((model.ids >= 0) & (model.rows.lengths > 1))
    _, first_pieces = model.split.cut(model.rows.take(rows))
    return [model.tokens[row].decode() for row in rows[np.diff(first_pieces) > 1]]
