"""From documents to their ids as a shard holds them, with BOS, the end token and, for chats, loss masks."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from fewtok.dataset.chat_encoder import ChatEncoder, are_chats, rows_where
from fewtok.dataset.manifests import ShardSettings
from fewtok.dataset.parquet_shards import NO_LOSS
from fewtok.dataset.shard_formats import LAYOUTS
from fewtok.dataset.shard_writer import Encoded
from fewtok.runtime.arrays import Ragged, offsets_of
from fewtok.runtime.errors import InputError, warn
from fewtok.runtime.messages import counted
from fewtok.runtime.threads import Mapper, stream_beside
from fewtok.tokenizer.backends import AnyTokenizer, Kind
from fewtok.tokenizer.backends.native import FewtokTokenizer
from fewtok.tokenizer.batch import insert_id
from fewtok.tokenizer.chat_renderer import role_tokens


@dataclass(frozen=True)
class ShardEncoder:
    """A picklable function from a batch of documents to their ids, and to counts of what merits a warning."""

    encoder: ChatEncoder
    settings: ShardSettings
    unknown_ids: tuple[int, ...]

    def __call__(self, texts: Ragged) -> tuple[Ragged, Counter[str]]:
        is_chat, faults = are_chats(texts), Counter[str]()
        if not is_chat.any():
            return self._documents(texts, faults), faults
        chats = self._chats(rows_where(texts, is_chat), faults)
        if is_chat.all():
            return chats, faults
        both = Ragged.joined([self._documents(rows_where(texts, ~is_chat), faults), chats])
        return both.take(np.argsort(np.argsort(is_chat, kind="stable"))), faults

    def stream(self, batches: Iterator[Ragged], workers: Mapper) -> Iterator[Encoded]:
        faults, name = Counter[str](), self.encoder.tokenizer.name
        for texts, (ids, more) in stream_beside(workers, self, ((batch, batch) for batch in batches)):
            faults += more
            yield Encoded(texts, ids)
        if unknown := faults["unknown"]:
            warn(
                f"{name} gave {unknown:,} unknown tokens, whose text is lost. "
                "A byte-level tokenizer gives none."
            )
        if unlabelled := faults["unlabelled"]:
            warn(f"No token has a label in {counted(unlabelled, 'chat')}. Only the role 'assistant' does.")
        if cut := faults["cut"]:
            warn(f"--pack cut {counted(cut, 'chat')} into several rows. Raise it to keep them whole.")

    def _documents(self, texts: Ragged, faults: Counter[str]) -> Ragged:
        rows = self._typed(self.encoder.encode_plain(texts), faults)
        if self.settings.bos_id is not None:
            rows = insert_id(rows, rows.offsets[:-1], self.settings.bos_id)
        return self._with_end(rows)

    def _chats(self, texts: Ragged, faults: Counter[str]) -> Ragged:
        """A row holds a chat's ids alone. In a stream of ids, only the end token sets it apart."""
        if not LAYOUTS[self.settings.format].to_rows:
            return self._with_end(self._typed(self.encoder.encode(texts), faults))
        ids, has_loss = self.encoder.encode_with_mask(texts)
        rows = self._typed(ids, faults)
        faults["unlabelled"] += int(np.count_nonzero(np.diff(offsets_of(has_loss)[rows.offsets]) == 0))
        faults["cut"] += int(np.count_nonzero(rows.lengths > (self.settings.pack or np.inf)))
        return Ragged(np.where(has_loss, rows.values, rows.values | NO_LOSS), rows.offsets)

    def _typed(self, rows: Ragged, faults: Counter[str]) -> Ragged:
        faults["unknown"] += sum(int(np.count_nonzero(rows.values == token)) for token in self.unknown_ids)
        return Ragged(rows.values.astype(f"<u{self.settings.id_bytes}", copy=False), rows.offsets)

    def _with_end(self, rows: Ragged) -> Ragged:
        places = rows.offsets[:-1] if LAYOUTS[self.settings.format].end_first else rows.offsets[1:]
        return insert_id(rows, places, self.settings.end_id)


def role_id(tokenizer: AnyTokenizer, role: str) -> int | None:
    """That of the `bos` or the `pad` token, if the tokenizer has one."""
    return tokenizer.vocabulary.specials.get(role_tokens(tokenizer).get(f"{role}_token", ""))


def find_end(tokenizer: AnyTokenizer, wanted: str | int | None) -> int:
    """The id that `wanted` names by number or spelling, or else the tokenizer's own end token.

    The number just past the vocabulary adds an id.
    """
    if wanted is None:
        if (end := tokenizer.end_id()) is not None:
            return end
        raise InputError(f"{tokenizer.name} has no token that ends a document. {_remedy(tokenizer)}")
    tokens, kinds = tokenizer.vocabulary.tokens, tokenizer.vocabulary.kinds
    if isinstance(wanted, int) or re.fullmatch(r"-?[0-9]{1,12}", wanted):
        end = int(wanted)
    else:
        end = tokenizer.vocabulary.specials.get(wanted)
        spellings = tokens.to_bytes() if end is None else []
        if (spelling := wanted.encode(errors="replace")) in spellings:
            end = spellings.index(spelling)
    if end is None or not 0 <= end <= len(tokens):
        raise InputError(f"--eos {wanted} is no token of {tokenizer.name}. {_remedy(tokenizer)}")
    is_ordinary = end < len(tokens) and kinds[end] == Kind.ORDINARY
    if is_ordinary and (isinstance(tokenizer, FewtokTokenizer) or len(tokens[end]) < 2):
        raise InputError(f"--eos {wanted} is a token that ordinary text needs. {_remedy(tokenizer)}")
    return end


def _remedy(tokenizer: AnyTokenizer) -> str:
    specials, size = list(tokenizer.vocabulary.specials), len(tokenizer.vocabulary.tokens)
    named = (
        f"Name one of its special tokens ({', '.join(specials[:8])}) in --eos, or give"
        if specials
        else "Give"
    )
    return f"{named} --eos {size} to add an id; the model then needs {size + 1:,} embeddings."
