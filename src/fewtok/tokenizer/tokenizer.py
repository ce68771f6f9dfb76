"""`Tokenizer`, which encodes, decodes, saves and exports; and `load`."""

import re
from collections.abc import Collection, Iterable, Mapping
from itertools import accumulate, pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from fewtok.corpus import to_utf8
from fewtok.runtime.arrays import Array, Ragged
from fewtok.runtime.errors import InputError
from fewtok.runtime.storage import StrPath
from fewtok.split import SplitRule
from fewtok.tokenizer import export, folder, serialization
from fewtok.tokenizer.batch import Batch, encode_with_specials, insert_id
from fewtok.tokenizer.decoder import Decoder, DecodeStream, Ids
from fewtok.tokenizer.definition import TokenizerDefinition
from fewtok.tokenizer.export import huggingface
from fewtok.tokenizer.export.compatibility import Runtime, runtimes
from fewtok.tokenizer.folder import WHOLE, LazyCertificate
from fewtok.tokenizer.manifest import Manifest
from fewtok.tokenizer.specials import special_pattern

if TYPE_CHECKING:
    from fewtok.certificate import Certificate
    from fewtok.tokenizer.encoder import Encoder

AllowedSpecial = Collection[str] | Literal["all"]


class Tokenizer(TokenizerDefinition):
    """Encodes, decodes, saves and exports. `definition` holds the keywords of `TokenizerDefinition`.

    One tokenizer can serve many threads, and forked or spawned processes.
    """

    def __init__(
        self,
        split: SplitRule | str | None,
        tokens: Ragged,
        *,
        certificate: "Certificate | None" = None,
        stage_certificates: "Mapping[str, Certificate] | None" = None,
        provenance: Manifest | None = None,
        **definition: Any,
    ) -> None:
        super().__init__(split, tokens, **definition)
        self.provenance = provenance or Manifest()  # how it was trained, and on what
        self._certificates = {WHOLE: LazyCertificate(certificate)} if certificate else {}
        for stage, each in (stage_certificates or {}).items():
            self.add_stage_certificate(stage, each)
        self._encoder: Encoder | None = None
        self._with_specials = Decoder(self.id_to_bytes())
        self._without_specials = Decoder(self.id_to_bytes(skip_special=True))

    def __repr__(self) -> str:
        scope = f"split {self.split}" if self.split else self.alphabet
        return f"<Tokenizer of {self.vocab_size:,} ids, {self.segmentation}, {scope}>"

    def __getstate__(self) -> dict[str, Any]:
        """The encoder's tables are left out, and built again after unpickling."""
        return self.arguments() | {"provenance": self.provenance, "_certificates": self._certificates}

    def __setstate__(self, state: dict[str, Any]) -> None:
        kept = state.pop("_certificates")
        Tokenizer.__init__(self, **state)
        self._certificates = kept

    @property
    def manifest(self) -> dict[str, Any]:
        """A copy of `provenance` as `manifest.json` holds it. It is empty where there is none."""
        return self.provenance.to_json()

    @property
    def certificate(self) -> "Certificate | None":
        """The certificate from training, if any. A saved one is read on first use."""
        return self._certificates[WHOLE].get() if WHOLE in self._certificates else None

    @property
    def stage_certificates(self) -> "Mapping[str, Certificate]":
        """The certificates of `--phrases` and `--balance`, by stage. Saved ones are read on first use."""
        return {stage: kept.get() for stage, kept in self._certificates.items() if stage != WHOLE}

    def add_stage_certificate(self, stage: str, certificate: "Certificate") -> None:
        folder.check_stage(stage)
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
        allowed_special: AllowedSpecial = (),
        add_bos: bool = False,
        add_eos: bool = False,
    ) -> list[int]:
        """The ids of a text. A special token's spelling stays text unless `allowed_special` names it."""
        data = _utf8(text)
        if not (allowed_special or add_bos or add_eos):
            return self.encoder.encode(data).tolist()
        ids, last = self._bos_and_eos(add_bos, add_eos)
        pattern = self._special_pattern(allowed_special)
        for place, part in enumerate(pattern.split(data) if pattern else [data]):
            ids += [self.special_ids[part.decode()]] if place % 2 else self.encoder.encode(part).tolist()
        return ids + last

    def encode_with_offsets(
        self,
        text: str | bytes,
        *,
        allowed_special: AllowedSpecial = (),
        add_bos: bool = False,
        add_eos: bool = False,
    ) -> tuple[list[int], list[tuple[int, int]]]:
        """The ids, and the spans with which they tile the text's UTF-8 bytes. An added id's is empty."""
        first, last = self._bos_and_eos(add_bos, add_eos)
        ids = self.encode(text, allowed_special=allowed_special)
        lengths = [0] * len(first) + self._with_specials.lengths(ids) + [0] * len(last)
        return first + ids + last, list(pairwise(accumulate(lengths, initial=0)))

    def encode_batch(
        self,
        texts: Iterable[str | bytes] | Ragged,
        *,
        allowed_special: AllowedSpecial = (),
        add_bos: bool = False,
        add_eos: bool = False,
        threads: int | None = None,
    ) -> Batch:
        """Encode many texts on `threads` or all cores. The result has an array of ids for each."""
        if isinstance(texts, str | bytes):
            raise InputError("encode_batch takes many texts. Put this one in a list, or call encode.")
        first, last = self._bos_and_eos(add_bos, add_eos)
        pattern = self._special_pattern(allowed_special)
        if pattern:
            cut = map(pattern.split, texts.to_bytes() if isinstance(texts, Ragged) else map(_utf8, texts))
            rows = encode_with_specials(cut, self.special_ids, self.encoder, threads)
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
    ) -> list[Path]:
        """Write a folder that both `fewtok.load` and `AutoTokenizer.from_pretrained` open; name its files.

        `beside` names further files, which appear with the folder or not at all.
        """
        return folder.write(path, self.files(beside), self._certificates, overwrite=overwrite)

    def files(self, beside: Mapping[str, bytes] | None = None) -> dict[str, bytes]:
        """What `save` writes, by name."""
        return folder.contents(
            {**(beside or {}), **self._defining_files()}, self.provenance, self._certificates
        )

    def _defining_files(self) -> dict[str, bytes]:
        return {folder.DEFINITION: serialization.to_bytes(self), **huggingface.files(self)}

    def export(self, path: StrPath, *, format: str = "huggingface", overwrite: bool = False) -> list[Path]:
        """Write the files of `huggingface`, `hub`, `gguf`, `tiktoken` or `nanochat`, and name them."""
        if format == "hub":
            from fewtok.tokenizer.export import model_card

            proofs = [each.get() for each in self._certificates.values()]
            return self.save(path, overwrite, beside=model_card.files(self, self.provenance, proofs))
        if (Path(path) / folder.DEFINITION).exists():
            raise InputError(f"{path} holds a fewtok tokenizer. Export to another folder.")
        return export.write(self, path, format, overwrite=overwrite)

    def _bos_and_eos(self, add_bos: bool, add_eos: bool) -> tuple[list[int], list[int]]:
        return self._role_id("bos") if add_bos else [], self._role_id("eos") if add_eos else []

    def _role_id(self, role: str) -> list[int]:
        if role not in self.specials.roles:
            raise InputError(f"This tokenizer has no {role} token. Train with one, or leave out add_{role}.")
        return [self.special_ids[self.specials.roles[role]]]

    def _special_pattern(self, allowed: AllowedSpecial) -> re.Pattern[bytes] | None:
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
    file = folder.locate(path)
    tokenizer = serialization.read(file, Tokenizer)
    if file.name == folder.DEFINITION:  # a copy under another name does not own the files beside it
        tokenizer.provenance = folder.read_manifest(file.parent)
        tokenizer._certificates = folder.read_certificates(file.parent)
    return tokenizer


def _utf8(text: str | bytes) -> bytes:
    try:
        return to_utf8(text)
    except TypeError:
        message = f"Cannot encode a {type(text).__name__}. Give str or bytes; encode_batch takes many."
        raise InputError(message) from None
