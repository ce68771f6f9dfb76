"""Another library's tokenizer with the methods of `Tokenizer`, as `extend` gives it; and `load`."""

import os
import shutil
import tempfile
import weakref
from collections.abc import Iterable, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

from fewtok.certificate import Certificate
from fewtok.runtime.arrays import Ragged, gather
from fewtok.runtime.errors import InputError
from fewtok.runtime.json_files import read_bytes
from fewtok.runtime.storage import StrPath, url_of
from fewtok.tokenizer import Batch, Specials, Tokenizer, folder
from fewtok.tokenizer import load as load_own
from fewtok.tokenizer import transformers_files as hf
from fewtok.tokenizer.alphabet import BYTES
from fewtok.tokenizer.backends.auto import TokenizerSpec, open_tokenizer
from fewtok.tokenizer.backends.base import AnyTokenizer, Wrapper
from fewtok.tokenizer.backends.bpe_files import FILE_NAMES, class_name, template_names
from fewtok.tokenizer.backends.bpe_model import BpeModel, read_bpe
from fewtok.tokenizer.backends.document_encoder import DocumentEncoder
from fewtok.tokenizer.backends.huggingface import HuggingFaceTokenizer
from fewtok.tokenizer.backends.import_vocabulary import special_roles
from fewtok.tokenizer.backends.native import FewtokTokenizer
from fewtok.tokenizer.decoder import Decoder, Ids
from fewtok.tokenizer.export.compatibility import Runtime
from fewtok.tokenizer.export.huggingface import ONLY_GENERIC
from fewtok.tokenizer.folder import LazyCertificate
from fewtok.tokenizer.manifest import Manifest
from fewtok.tokenizer.tokenizer import AllowedSpecial


class ForeignSpecials(Specials):
    """Another library's, which need not obey our rules of spelling."""

    def __post_init__(self) -> None:
        pass


class PretrainedTokenizer(Tokenizer, Wrapper):
    """Its own files define it, and it gives the ids of its own library, after that one's normalizer.

    So offsets are those of the normalized text, and `decode_stream` keeps the space that SentencePiece puts
    first. It has no `split` or `merges` of ours.
    """

    def __init__(self, backend: AnyTokenizer) -> None:
        vocabulary, rows = backend.vocabulary, backend.vocabulary.tokens
        self.backend, self.alphabet, self.vocab_size = backend, BYTES, len(rows)
        self.tokens = gather(rows.values, rows.offsets[:-1], rows.lengths * vocabulary.ordinary)
        self.spellings, self.special_ids = self.tokens.to_bytes(), vocabulary.specials
        self.split = self.merges = self.token_counts = self.token_documents = None
        self.retired, self.provenance = {}, Manifest()
        self._certificates: dict[str, LazyCertificate] = {}
        self._with_specials, self._without_specials = Decoder(self.id_to_bytes()), Decoder(self.spellings)
        self._allowing: dict[frozenset[str], PretrainedTokenizer] = {}

    @classmethod
    def of_files(cls, files: Mapping[str, bytes], name: str) -> "PretrainedTokenizer":
        """They lie in a temporary folder for as long as the tokenizer is in use."""
        place = Path(tempfile.mkdtemp(prefix="fewtok-"))
        find = hf.files_in(place)
        weakref.finalize(find, _remove, place, os.getpid())
        for file, content in files.items():
            (place / file).parent.mkdir(exist_ok=True)
            (place / file).write_bytes(content)
        backend = open_tokenizer(place)
        backend.name, backend.files = name, find
        return cls(backend)

    def __reduce__(self) -> tuple[Any, ...]:
        state = self.provenance, self._certificates
        return type(self).of_files, (self._defining_files(), self.backend.name), state

    def __setstate__(self, state: Any) -> None:
        self.provenance, self._certificates = state

    def __repr__(self) -> str:
        return f"<Tokenizer of {self.vocab_size:,} ids, in the files of {self.backend.library}>"

    @property
    def segmentation(self) -> str:
        kind = self.backend.model_type()
        return "merges" if kind == "bpe" else kind

    @cached_property
    def specials(self) -> Specials:  # type: ignore[override]
        texts, files = (*self.special_ids,), self.backend.files
        return ForeignSpecials(
            texts, **special_roles(texts, files), chat_template=hf.read_chat_template(files)
        )

    def set_certificate(self, certificate: Certificate) -> None:
        self._certificates[folder.WHOLE] = LazyCertificate(certificate)

    @cached_property
    def bpe(self) -> BpeModel:
        try:
            return read_bpe(self.backend)
        except InputError as error:
            raise InputError(f"fewtok cannot run the merges of {self.backend.name}: {error}.") from None

    @cached_property
    def encoder(self) -> DocumentEncoder:  # type: ignore[override]
        return DocumentEncoder(self.backend)

    def encode(self, text: str | bytes, **keywords: Any) -> list[int]:
        return self.encode_batch([text], **keywords, threads=1).values.tolist()

    def encode_batch(
        self, texts: Iterable[str | bytes] | Ragged, *, allowed_special: AllowedSpecial = (), **keywords: Any
    ) -> Batch:
        """Hugging Face finds the allowed specials itself, since they can take the spaces beside them."""
        if not (self._special_pattern(allowed_special) and isinstance(self.backend, HuggingFaceTokenizer)):
            return super().encode_batch(texts, allowed_special=allowed_special, **keywords)
        named = [allowed_special] if isinstance(allowed_special, str) else allowed_special
        allowed = frozenset(self.specials if allowed_special == "all" else named)
        if allowed not in self._allowing:
            other = object.__new__(type(self))
            vars(other).update(vars(self), encoder=DocumentEncoder(self.backend.reading(allowed)))
            self._allowing[allowed] = other
        return self._allowing[allowed].encode_batch(texts, **keywords)

    def decode_bytes(self, ids: Ids, *, skip_special: bool = False) -> bytes:
        spelled = super().decode_bytes(ids, skip_special=skip_special)
        return spelled.removeprefix(b" ") if self._drops_space else spelled

    @cached_property
    def _drops_space(self) -> bool:
        return self.backend.adds_space and self.backend.decode(self.backend.encode_batch(["a"]).values) == "a"

    def runtimes(self) -> list[Runtime]:
        """Those whose files it has."""
        if not isinstance(self.backend, HuggingFaceTokenizer):
            return [Runtime(self.backend.library, True)]
        is_generic = hf.read_object(self.backend.files, hf.CONFIG).items() >= ONLY_GENERIC.items()
        note = "with the generic class alone" if is_generic else class_name(self.backend) or ""
        return [Runtime("transformers", True, note), Runtime("tokenizers", True)]

    def export(self, path: StrPath, *, format: str = "huggingface", overwrite: bool = False) -> list[Path]:
        raise InputError(
            f"This tokenizer is in the files of {self.backend.library} already, and `save` writes those. "
            "Convert them as you would its base's."
        )

    def _defining_files(self) -> dict[str, bytes]:
        names = sorted({*FILE_NAMES, folder.ID_MAP, *template_names(self.backend)})
        return {name: read_bytes(path) for name in names if (path := self.backend.files(name))}


def _remove(place: Path, owner: int) -> None:
    if os.getpid() == owner:  # and not a fork of it
        shutil.rmtree(place, ignore_errors=True)


def load(path: StrPath) -> Tokenizer:
    """Open a folder that `train`, `extend`, `shrink` or `Tokenizer.save` wrote, or its `fewtok.json`."""
    if Path(path).suffix == ".json" or not folder.is_resized(path):
        return load_own(path)
    tokenizer = PretrainedTokenizer(open_tokenizer(path))
    place = folder.fetch(url) if (url := url_of(path)) else Path(path)
    tokenizer.provenance = folder.read_manifest(place)
    tokenizer._certificates = folder.read_certificates(place)
    return tokenizer


def as_tokenizer(spec: TokenizerSpec) -> Tokenizer:
    """Whatever `open_tokenizer` opens. A `fewtok.json` is taken as it is, whatever lies beside it."""
    if isinstance(spec, Tokenizer):
        return spec
    if not isinstance(spec, AnyTokenizer) and os.path.isfile(Path(spec, folder.DEFINITION)):  # noqa: PTH113
        return load_own(spec)
    opened = open_tokenizer(spec)
    return opened.native if isinstance(opened, FewtokTokenizer) else PretrainedTokenizer(opened)
