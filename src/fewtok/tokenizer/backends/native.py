"""A fewtok tokenizer behind the common interface."""

from collections.abc import Sequence
from contextlib import suppress

import orjson

from fewtok.runtime.arrays import Array, Ragged
from fewtok.runtime.errors import InputError
from fewtok.runtime.messages import some_of
from fewtok.runtime.shapes import Maybe, checked
from fewtok.tokenizer import Tokenizer
from fewtok.tokenizer.backends.base import AnyTokenizer, Kind, Vocabulary
from fewtok.tokenizer.folder import DESCRIPTION
from fewtok.tokenizer.transformers_files import TOKENIZER, Files, added_tokens, read_object

_ADDED = {"id": int, "content": str, "special": bool}


class TokensAdded(InputError):
    """A fewtok folder in which `AutoTokenizer` has tokens that fewtok has not."""


def check_nothing_added(name: str, tokenizer: Tokenizer, files: Files) -> None:
    """Only ordinary tokens change the ids of text. Damage to the files is left to `verify`."""
    added = []
    with suppress(ValueError):
        listed = checked(read_object(files, TOKENIZER), {"added_tokens": Maybe([_ADDED])})["added_tokens"]
        added = [token["content"] for token in added_tokens(files, listed or []) if not token["special"]]
    if foreign := [text for text in added if text not in tokenizer.special_ids]:
        raise TokensAdded(
            f"{name}: its files for Hugging Face add {some_of(foreign)}, which {DESCRIPTION} lacks, so the "
            f"two give other ids. Name its {DESCRIPTION} to go without, or copy those files to a new folder."
        )


class FewtokTokenizer(AnyTokenizer):
    library = "fewtok"

    def __init__(self, name: str, tokenizer: Tokenizer) -> None:
        self.name, self.native = name, tokenizer
        self.alphabet = tokenizer.alphabet
        spellings = dict(enumerate(self.alphabet.spell_rows(tokenizer.tokens).to_bytes()))
        spellings |= {id: text.encode() for id, text in tokenizer.retired.items()}
        specials = {id: text.encode() for text, id in tokenizer.special_ids.items()}
        self.vocabulary = Vocabulary.of(spellings | specials, dict.fromkeys(specials, Kind.SPECIAL))

    def encode_batch(self, texts: Sequence[str], threads: int | None = None) -> Ragged:
        return self.native.encoder.encode_batch(texts, threads=threads)

    def encode_both(self, texts: Sequence[str], utf8: Ragged, threads: int | None = None) -> Ragged:
        return self.native.encoder.encode_batch(utf8, threads=threads)

    def decode(self, ids: Array) -> str:
        return self.native.decode(ids)

    def rules(self) -> bytes:
        own = self.native
        merges = b"" if own.merges is None else own.merges.astype("<i8").tobytes()
        return orjson.dumps([own.split and own.split.to_json(), own.alphabet.to_json()]) + merges

    def end_id(self) -> int | None:
        return self.native.eos_id
