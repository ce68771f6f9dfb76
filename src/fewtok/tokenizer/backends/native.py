"""A fewtok tokenizer behind the common interface."""

from collections.abc import Sequence
from contextlib import suppress

import msgspec
import orjson

from fewtok.runtime.arrays import Array, Ragged
from fewtok.runtime.errors import InputError
from fewtok.runtime.json_files import convert
from fewtok.runtime.messages import some_of
from fewtok.tokenizer import Tokenizer
from fewtok.tokenizer.backends.base import AnyTokenizer, Kind, Vocabulary
from fewtok.tokenizer.folder import DEFINITION
from fewtok.tokenizer.specials import END_OF_TEXT
from fewtok.tokenizer.transformers_files import TOKENIZER, AddedToken, Files, added_tokens, read_object


class TokensAdded(InputError):
    """A fewtok folder in which `AutoTokenizer` has tokens that fewtok has not."""


def check_nothing_added(name: str, tokenizer: Tokenizer, files: Files) -> None:
    """Refuse Hugging Face files that add ordinary tokens, which change ids. `verify` finds other damage."""
    added = []
    with suppress(ValueError):
        listed = convert(read_object(files, TOKENIZER).get("added_tokens"), list[AddedToken] | None)
        tokens = added_tokens(files, msgspec.to_builtins(listed or []))
        added = [token["content"] for token in tokens if not token["special"]]
    if unknown := [text for text in added if text not in tokenizer.special_ids]:
        raise TokensAdded(
            f"{name}: its files for Hugging Face add {some_of(unknown)}, which {DEFINITION} lacks, so the "
            f"two give other ids. Name its {DEFINITION} to go without, or copy those files to a new folder."
        )


class FewtokTokenizer(AnyTokenizer):
    library = "fewtok"

    def __init__(self, name: str, tokenizer: Tokenizer) -> None:
        self.name, self.native = name, tokenizer
        self.alphabet = tokenizer.alphabet
        specials = dict.fromkeys(tokenizer.special_ids.values(), Kind.SPECIAL)
        self.vocabulary = Vocabulary.of(dict(enumerate(tokenizer.id_to_bytes())), specials)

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
        """Beside a chat template, the EOS token ends a turn."""
        if self.native.specials.chat_template is None:
            return self.native.eos_id
        return self.native.special_ids.get(END_OF_TEXT, self.native.eos_id)
