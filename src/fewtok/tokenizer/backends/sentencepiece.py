"""A SentencePiece model, run by `sentencepiece`."""

from collections.abc import Sequence
from typing import Any

from fewtok.runtime.arrays import Array, Ragged
from fewtok.runtime.errors import InputError
from fewtok.runtime.imports import require
from fewtok.runtime.messages import shown
from fewtok.runtime.threads import thread_count
from fewtok.tokenizer.backends.base import AnyTokenizer, Kind, Vocabulary, join_ids
from fewtok.tokenizer.transformers_files import Files, added_tokens, no_files


class SentencePieceTokenizer(AnyTokenizer):
    library = "sentencepiece"

    def __init__(self, name: str, model: bytes, files: Files = no_files) -> None:
        sentencepiece = require("sentencepiece", extra="compare", purpose="A SentencePiece model")
        self.name, self.native = name, sentencepiece.SentencePieceProcessor(model_proto=model)
        spellings, other_kinds = {}, {self.native.unk_id(): Kind.UNKNOWN}
        for i in range(self.native.get_piece_size()):
            piece = self.native.id_to_piece(i)
            is_byte = self.native.is_byte(i)
            spellings[i] = bytes.fromhex(piece[3:5]) if is_byte else piece.replace("▁", " ").encode()
            if self.native.is_control(i):
                other_kinds[i] = Kind.SPECIAL
        self.vocabulary = Vocabulary.of(spellings, other_kinds)
        for token in added_tokens(files, []):
            if not token["special"] and self.native.piece_to_id(token["content"]) == self.native.unk_id():
                raise InputError(
                    f"the files beside it add the token {shown(token['content'])}, which its library cannot "
                    "do. Write a tokenizer.json with `save_pretrained`, or name the model's file alone"
                )

    def encode_batch(self, texts: Sequence[str], threads: int | None = None) -> Ragged:
        if not texts:
            return join_ids([])
        return join_ids(self.native.encode_as_numpy(list(texts), num_threads=thread_count(threads)))

    def decode(self, ids: Array) -> str:
        return self.native.decode(ids.tolist()) if len(ids) else ""

    def rules(self) -> bytes:
        return self.native.serialized_model_proto()

    def proto(self) -> Any:
        return parse_proto(self.rules())

    def model_type(self) -> str:
        trained = self.proto().trainer_spec
        return trained.ModelType.Name(trained.model_type).lower()

    def end_id(self) -> int | None:
        return self.native.eos_id() if self.native.eos_id() >= 0 else super().end_id()


def parse_proto(model: bytes) -> Any:
    """The library's `ModelProto`."""
    purpose = "Reading a SentencePiece model's settings"
    protobuf = require("google.protobuf.message", extra="compare", purpose=purpose)
    schema = require("sentencepiece.sentencepiece_model_pb2", extra="compare", purpose=purpose)
    try:
        return schema.ModelProto.FromString(model)
    except protobuf.DecodeError:
        raise ValueError("it is no SentencePiece model") from None
