"""The tokenizer that users hold."""

import re
from collections.abc import Collection, Iterable, Mapping
from itertools import accumulate, pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from fewtok.corpus import to_utf8
from fewtok.runtime.arrays import Array, Ragged
from fewtok.runtime.errors import InputError
from fewtok.runtime.files import StrPath
from fewtok.split import SplitRule
from fewtok.tokenizer import controls, folder, vocabulary
from fewtok.tokenizer.batch import Batch
from fewtok.tokenizer.decoder import Decoder, DecodeStream, Ids
from fewtok.tokenizer.export import Runtime, huggingface, runtimes, tiktoken
from fewtok.tokenizer.specials import Specials

if TYPE_CHECKING:
    from fewtok.certificate import Certificate
    from fewtok.tokenizer.encoder import Encoder

Allowed = Collection[str] | Literal["all"]

_DEFAULT_SPECIALS = Specials.of()


class Tokenizer:
    """A split rule, a vocabulary, special tokens and a segmentation: fewest tokens, or `merges` by rank.

    Ids 0 to 255 are the bytes, then come the learned tokens, then the specials. One tokenizer can serve
    many threads, and forked or spawned processes.
    """

    def __init__(
        self,
        split: SplitRule | str,
        tokens: Ragged,
        *,
        merges: Array | None = None,
        specials: Specials = _DEFAULT_SPECIALS,
        certificate: "Certificate | None" = None,
        token_counts: Array | None = None,
        manifest: Mapping[str, Any] | None = None,
    ) -> None:
        if tokens.values.dtype != np.uint8:
            if tokens.values.max(initial=0) >= vocabulary.BYTES or tokens.values.min(initial=0) < 0:
                raise InputError("The tokens hold symbols that are not bytes. Train on the counts of text.")
            tokens = Ragged(tokens.values.astype(np.uint8), tokens.offsets)
        rows = tokens.to_bytes()
        vocabulary.check_tokens(rows, specials)
        self.split = SplitRule.of(split)
        self.tokens = tokens
        self.merges = None if merges is None else vocabulary.checked_merges(merges, rows)
        self.specials = specials
        self.special_ids = {text: number for number, text in enumerate(specials, len(tokens))}
        self.token_counts = None if token_counts is None else vocabulary.checked_counts(token_counts, rows)
        self.manifest = dict(manifest or {})
        self._certificate = certificate
        self._certificate_file: folder.CertificateFile | None = None
        self._encoder: Encoder | None = None
        self._with_specials = Decoder(rows + [text.encode() for text in specials])
        self._without_specials = Decoder(rows + [b""] * len(specials))

    def __repr__(self) -> str:
        return f"<Tokenizer of {self.vocab_size:,} ids, {self.segmentation}, split {self.split}>"

    def __getstate__(self) -> dict[str, Any]:
        """Tables are built again on arrival, and a certificate that has a file travels as its path."""
        names = ("split", "tokens", "merges", "specials", "token_counts", "manifest")
        state = {name: getattr(self, name) for name in names}
        file = self._certificate_file
        certificate = None if file and file.is_unchanged else self._certificate
        return state | {"certificate": certificate, "certificate_file": file}

    def __setstate__(self, state: dict[str, Any]) -> None:
        file = state.pop("certificate_file")
        Tokenizer.__init__(self, **state)
        self._certificate_file = file

    @property
    def vocab_size(self) -> int:
        """Every id: bytes, learned tokens and specials."""
        return len(self.tokens) + len(self.specials)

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
        """The bytes of text that each id stands for, as bits per byte needs them: 0 for a special."""
        return np.concatenate([self.tokens.lengths, np.zeros(len(self.specials), np.int64)])

    @property
    def certificate(self) -> "Certificate | None":
        """The proof that came with training, if any. A saved one is read on first use."""
        if self._certificate is None and self._certificate_file:
            self._certificate = self._certificate_file.load()
        return self._certificate

    @property
    def encoder(self) -> "Encoder":
        # No lock, which a fork could copy while held: threads that race here each build a correct encoder.
        if self._encoder is None:
            from fewtok.tokenizer.encoder import Encoder

            self._encoder = Encoder(self.split, self.tokens, self.merges)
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
            rows = controls.encode_around(cut, self.special_ids, self.encoder, threads)
        else:
            rows = self.encoder.encode_batch(texts, threads)
        if first:
            rows = controls.insert(rows, rows.offsets[:-1], first[0])
        if last:
            rows = controls.insert(rows, rows.offsets[1:], last[0])
        return Batch(rows.values, rows.offsets)

    def decode(self, ids: Ids, *, skip_special: bool = False, errors: str = "replace") -> str:
        """The text of some ids. As in `bytes.decode`, `errors` treats the bytes that are not UTF-8."""
        return self.decode_bytes(ids, skip_special=skip_special).decode("utf-8", errors)

    def decode_bytes(self, ids: Ids, *, skip_special: bool = False) -> bytes:
        return (self._without_specials if skip_special else self._with_specials).decode(ids)

    def decode_stream(self, *, skip_special: bool = False, errors: str = "replace") -> DecodeStream:
        """A decoder for ids that arrive a few at a time; its outputs join to what `decode` gives."""
        return DecodeStream(self._without_specials if skip_special else self._with_specials, errors)

    def token_bytes(self, id: int) -> bytes:
        """The bytes of one token; of a special, its spelling."""
        return self._with_specials.decode([id])

    def runtimes(self) -> list[Runtime]:
        """Which other programs give this tokenizer's ids, and which do not."""
        return runtimes(self)

    def save(self, path: StrPath, overwrite: bool = False) -> None:
        """Write a folder that both `fewtok.load` and `AutoTokenizer.from_pretrained` open."""
        certificate = self._certificate or self._certificate_file
        written = folder.write(path, self, certificate, overwrite=overwrite)
        if not (self._certificate_file and self._certificate_file.is_unchanged):
            self._certificate_file = written

    def export(self, path: StrPath, *, format: str = "huggingface", overwrite: bool = False) -> list[Path]:
        """Write a folder with only the files that `huggingface` or `tiktoken` needs, and name them."""
        writers = {"huggingface": huggingface.write, "tiktoken": tiktoken.write}
        if format not in writers:
            raise InputError(f"There is no export format {format!r}. Choose {' or '.join(writers)}.")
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
            return controls.finder(self.specials.texts) if self.specials else None
        texts = (allowed,) if isinstance(allowed, str) else tuple(allowed)
        for text in texts:
            if text not in self.special_ids:
                raise InputError(
                    f"allowed_special names {text!r}, which is not a special token here. "
                    'Name some of `special_ids`, or give "all".'
                )
        return controls.finder(texts)


def load(path: StrPath) -> Tokenizer:
    """Open a folder that `Tokenizer.save` wrote, or its `fewtok.json`."""
    tokenizer, certificate_file = folder.read(path, Tokenizer)
    tokenizer._certificate_file = certificate_file
    return tokenizer


def _utf8(text: str | bytes) -> bytes:
    try:
        return to_utf8(text)
    except TypeError:
        message = f"Cannot encode a {type(text).__name__}. Give str or bytes; encode_batch takes many."
        raise InputError(message) from None
