"""The tokenizer that users hold."""

import re
from collections.abc import Collection, Iterable, Mapping
from functools import cached_property
from itertools import accumulate, pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from fewtok.corpus import to_utf8
from fewtok.runtime.arrays import Array, Ragged
from fewtok.runtime.errors import InputError
from fewtok.runtime.storage import StrPath
from fewtok.split import SplitRule
from fewtok.tokenizer import certificates, definition, folder
from fewtok.tokenizer.alphabet import BYTES, Alphabet
from fewtok.tokenizer.batch import Batch, encode_around, insert_id
from fewtok.tokenizer.certificates import WHOLE, LazyCertificate
from fewtok.tokenizer.decoder import Decoder, DecodeStream, Ids
from fewtok.tokenizer.export import Runtime, huggingface, runtimes, tiktoken
from fewtok.tokenizer.specials import Specials, special_pattern

if TYPE_CHECKING:
    from fewtok.certificate import Certificate
    from fewtok.tokenizer.encoder import Encoder

Allowed = Collection[str] | Literal["all"]

_DEFAULT_SPECIALS = Specials.of()


class Tokenizer:
    """A split rule, a vocabulary, special tokens and a segmentation: fewest tokens, or `merges` by rank.

    Id i is `tokens[i]`, a row of the alphabet's symbols. The specials take the empty rows, and then the ids
    after the last row. Training puts the alphabet first and the specials last, and only a fewest-token
    tokenizer may do otherwise. `retired` gives the text of ids that only decode, as another id has it too.

    One tokenizer can serve many threads, and forked or spawned processes.
    """

    def __init__(
        self,
        split: SplitRule | str | None,
        tokens: Ragged,
        *,
        alphabet: Alphabet = BYTES,
        merges: Array | None = None,
        specials: Specials = _DEFAULT_SPECIALS,
        retired: Mapping[int, str] | None = None,
        certificate: "Certificate | None" = None,
        stage_certificates: "Mapping[str, Certificate] | None" = None,
        token_counts: Array | None = None,
        manifest: Mapping[str, Any] | None = None,
    ) -> None:
        if split is not None and not alphabet.is_bytes:
            raise InputError(f"A tokenizer of {alphabet} has no split rule. Give None.")
        tokens = definition.checked_tokens(tokens, alphabet)
        spelled = alphabet.spell_rows(tokens).to_bytes()
        definition.check_tokens(tokens, spelled, specials, alphabet)
        self.alphabet = alphabet
        self.split = SplitRule.of(split) if alphabet.is_bytes else None
        self.tokens = tokens
        self.specials = specials
        self.retired = dict(retired or {})
        definition.check_retired(self.retired, spelled)
        self.special_ids = definition.special_ids(tokens, specials, self.retired)
        self.merges = None if merges is None else definition.checked_merges(merges, tokens, spelled, alphabet)
        self.token_counts = None if token_counts is None else definition.checked_counts(token_counts, tokens)
        self.manifest = dict(manifest or {})
        self._certificates = {WHOLE: LazyCertificate(certificate)} if certificate else {}
        for stage, proof in (stage_certificates or {}).items():
            self.add_stage_certificate(stage, proof)
        self._encoder: Encoder | None = None
        spelled += [b""] * (self.vocab_size - len(spelled))
        for id, text in self.retired.items():
            spelled[id] = text.encode()
        self._without_specials = Decoder(spelled.copy())
        for text, id in self.special_ids.items():
            spelled[id] = text.encode()
        self._with_specials = Decoder(spelled)

    def __repr__(self) -> str:
        scope = f"split {self.split}" if self.split else self.alphabet
        return f"<Tokenizer of {self.vocab_size:,} ids, {self.segmentation}, {scope}>"

    def __getstate__(self) -> dict[str, Any]:
        """Tables are built again on arrival."""
        names = ("split", "tokens", "alphabet", "merges", "specials", "retired", "token_counts", "manifest")
        return {name: getattr(self, name) for name in (*names, "_certificates")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        kept = state.pop("_certificates")
        Tokenizer.__init__(self, **state)
        self._certificates = kept

    @cached_property
    def vocab_size(self) -> int:
        """Every id: the alphabet, learned tokens and specials."""
        return int(np.count_nonzero(self.tokens.lengths)) + len(self.specials) + len(self.retired)

    @property
    def learned_ids(self) -> Array:
        """The ids of the tokens of two symbols or more."""
        return np.flatnonzero(self.tokens.lengths > 1)

    @property
    def segmentation(self) -> str:
        return "fewest" if self.merges is None else "merges"

    @property
    def bos_id(self) -> int | None:
        return self.special_ids.get(self.specials.bos or "")

    @property
    def eos_id(self) -> int | None:
        return self.special_ids.get(self.specials.eos or "")

    @property
    def pad_id(self) -> int | None:
        return self.special_ids.get(self.specials.pad or "")

    @property
    def token_lengths(self) -> Array:
        """The symbols that each id stands for, as bits per byte needs them: 0 for a special."""
        lengths = np.pad(self.tokens.lengths, (0, self.vocab_size - len(self.tokens)))
        lengths[list(self.retired)] = [len(text.encode()) for text in self.retired.values()]
        return lengths

    @property
    def certificate(self) -> "Certificate | None":
        """The proof that came with training, if any. A saved one is read on first use."""
        return self._certificates[WHOLE].get() if WHOLE in self._certificates else None

    @property
    def stage_certificates(self) -> "Mapping[str, Certificate]":
        """Of a tokenizer that was trained in stages, each stage's proof. Saved ones are read on first use."""
        return {stage: kept.get() for stage, kept in self._certificates.items() if stage != WHOLE}

    def add_stage_certificate(self, stage: str, certificate: "Certificate") -> None:
        certificates.check_stage(stage)
        self._certificates[stage] = LazyCertificate(certificate)

    @property
    def encoder(self) -> "Encoder":
        # No lock, which a fork could copy while held: threads that race here each build a correct encoder.
        if self._encoder is None:
            from fewtok.tokenizer.encoder import Encoder

            self._encoder = Encoder(self.split, self.tokens, self.merges, self.alphabet)
        return self._encoder

    def encode(
        self,
        text: str | bytes,
        *,
        allowed_special: Allowed = (),
        add_bos: bool = False,
        add_eos: bool = False,
    ) -> list[int]:
        """The ids of a text. A special token's spelling stays text unless `allowed_special` names it."""
        data = _utf8(text)
        if not (allowed_special or add_bos or add_eos):
            return self.encoder.encode(data).tolist()
        ids, last = self._ends(add_bos, add_eos)
        finder = self._finder(allowed_special)
        for place, part in enumerate(finder.split(data) if finder else [data]):
            ids += [self.special_ids[part.decode()]] if place % 2 else self.encoder.encode(part).tolist()
        return ids + last

    def encode_with_offsets(
        self,
        text: str | bytes,
        *,
        allowed_special: Allowed = (),
        add_bos: bool = False,
        add_eos: bool = False,
    ) -> tuple[list[int], list[tuple[int, int]]]:
        """The ids, and the spans with which they tile the text's UTF-8 bytes. An added id's is empty."""
        first, last = self._ends(add_bos, add_eos)
        ids = self.encode(text, allowed_special=allowed_special)
        lengths = [0] * len(first) + self._with_specials.lengths(ids) + [0] * len(last)
        return first + ids + last, list(pairwise(accumulate(lengths, initial=0)))

    def encode_batch(
        self,
        texts: Iterable[str | bytes] | Ragged,
        *,
        allowed_special: Allowed = (),
        add_bos: bool = False,
        add_eos: bool = False,
        threads: int | None = None,
    ) -> Batch:
        """What `encode` gives for each text, as arrays over one buffer, on `threads` or all cores."""
        if isinstance(texts, str | bytes):
            raise InputError("encode_batch takes many texts. Put this one in a list, or call encode.")
        first, last = self._ends(add_bos, add_eos)
        finder = self._finder(allowed_special)
        if finder:
            cut = map(finder.split, texts.to_bytes() if isinstance(texts, Ragged) else map(_utf8, texts))
            rows = encode_around(cut, self.special_ids, self.encoder, threads)
        else:
            rows = self.encoder.encode_batch(texts, threads)
        if first:
            rows = insert_id(rows, rows.offsets[:-1], first[0])
        if last:
            rows = insert_id(rows, rows.offsets[1:], last[0])
        return Batch(rows.values, rows.offsets)

    def encode_symbols(self, rows: Ragged, *, threads: int | None = None) -> Batch:
        """The ids of documents that are given as rows of the alphabet's symbols."""
        if self.alphabet.is_bytes:
            return self.encode_batch(self.alphabet.spell_rows(rows), threads=threads)
        ids = self.encoder.encode_pieces(rows, threads)
        return Batch(ids.values, ids.offsets)

    def decode_symbols(self, ids: Ids) -> Array:
        """The symbols of some ids. Specials have none."""
        return self.alphabet.symbols(self.decode_bytes(ids, skip_special=True))

    def decode(self, ids: Ids, *, skip_special: bool = False, errors: str = "replace") -> str:
        """The text of some ids. As in `bytes.decode`, `errors` treats the bytes that are not UTF-8."""
        return self.decode_bytes(ids, skip_special=skip_special).decode("utf-8", errors)

    def decode_bytes(self, ids: Ids, *, skip_special: bool = False) -> bytes:
        return (self._without_specials if skip_special else self._with_specials).decode(ids)

    def decode_stream(self, *, skip_special: bool = False, errors: str = "replace") -> DecodeStream:
        """A decoder for ids that arrive a few at a time; its outputs join to what `decode` gives."""
        return DecodeStream(self._without_specials if skip_special else self._with_specials, errors)

    def token_bytes(self, id: int) -> bytes:
        """The spelling of one token or special."""
        return self._with_specials.decode([id])

    def runtimes(self) -> list[Runtime]:
        """Which other programs give this tokenizer's ids, and which do not."""
        return runtimes(self)

    def save(
        self, path: StrPath, overwrite: bool = False, *, beside: Mapping[str, bytes] | None = None
    ) -> None:
        """Write a folder that both `fewtok.load` and `AutoTokenizer.from_pretrained` open.

        `beside` names further files, which appear with the folder or not at all.
        """
        folder.write(path, self, self._certificates, beside or {}, overwrite=overwrite)

    def export(self, path: StrPath, *, format: str = "huggingface", overwrite: bool = False) -> list[Path]:
        """Write a folder with only the files that `huggingface` or `tiktoken` needs, and name them."""
        writers = {"huggingface": huggingface.write, "tiktoken": tiktoken.write}
        if format not in writers:
            raise InputError(f"There is no export format {format!r}. Choose {' or '.join(writers)}.")
        if self.alphabet.name == "market":
            raise InputError(
                "A market tokenizer has no export: other libraries take text, and cannot put events into "
                "its bins. Open it with `fewtok.load`, or write its ids with `fewtok encode`."
            )
        if (Path(path) / folder.DESCRIPTION).exists():
            raise InputError(f"{path} holds a fewtok tokenizer. Export to another folder.")
        return writers[format](self, path, overwrite=overwrite)

    def _ends(self, add_bos: bool, add_eos: bool) -> tuple[list[int], list[int]]:
        return self._role("bos") if add_bos else [], self._role("eos") if add_eos else []

    def _role(self, role: str) -> list[int]:
        if role not in self.specials.roles:
            raise InputError(f"This tokenizer has no {role} token. Train with one, or leave out add_{role}.")
        return [self.special_ids[self.specials.roles[role]]]

    def _finder(self, allowed: Allowed) -> re.Pattern[bytes] | None:
        if not allowed:
            return None
        if allowed == "all":
            return special_pattern(self.specials.texts) if self.specials else None
        texts = (allowed,) if isinstance(allowed, str) else tuple(allowed)
        for text in texts:
            if text not in self.special_ids:
                raise InputError(
                    f"allowed_special names {text!r}, which is not a special token here. "
                    'Name some of `special_ids`, or give "all".'
                )
        return special_pattern(texts)


def load(path: StrPath) -> Tokenizer:
    """Open a folder that `Tokenizer.save` wrote, or its `fewtok.json`."""
    tokenizer, files = folder.read(path, Tokenizer)
    tokenizer._certificates = {stage: LazyCertificate(file=file) for stage, file in files.items()}
    return tokenizer


def _utf8(text: str | bytes) -> bytes:
    try:
        return to_utf8(text)
    except TypeError:
        message = f"Cannot encode a {type(text).__name__}. Give str or bytes; encode_batch takes many."
        raise InputError(message) from None
