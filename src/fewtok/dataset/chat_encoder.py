"""Encoding rendered chats: control ids where the template wrote them, and which ids are the assistant's."""

import secrets
import threading
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import orjson

from fewtok.counts.specials import SpecialSpellings
from fewtok.runtime.arrays import Array, Ragged, gather, offsets_of
from fewtok.runtime.errors import InputError
from fewtok.tokenizer.backends import AnyTokenizer
from fewtok.tokenizer.backends.document_encoder import DocumentEncoder
from fewtok.tokenizer.backends.huggingface import HuggingFaceTokenizer, stages
from fewtok.tokenizer.backends.native import FewtokTokenizer
from fewtok.tokenizer.chat_renderer import BREAK, OFF, ON, START, ChatRenderer, ChatText
from fewtok.tokenizer.specials import special_pattern
from fewtok.tokenizer.transformers_files import MODEL_CONFIG, read_object, read_settings


def are_chats(rows: Ragged) -> Array:
    """Which of these documents are rendered chats."""
    found = np.flatnonzero(rows.lengths >= len(START))
    for place, byte in enumerate(START):
        found = found[rows.values[rows.offsets[found] + place] == byte]
    return np.isin(np.arange(len(rows)), found)


class ChatEncoder:
    """A picklable encoder of plain documents, and of what a `ChatRenderer` gives.

    For another library's tokenizer each takes a while to set up, which the first thread to need it does.
    """

    def __init__(self, tokenizer: AnyTokenizer, end: int | None) -> None:
        self.tokenizer, self._end, self._lock = tokenizer, end, threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickled tokenizer has lost its other files."""
        return type(self), (self.tokenizer, self._end), {"_stages": self._stages}

    def runner(self, of_chats: bool) -> str:
        """The library that does the encoding."""
        return (self._between if of_chats else self._plain).runner

    def encode_plain(self, texts: Ragged) -> Ragged:
        with self._lock:
            encoder = self._plain
        return encoder(texts)

    def lengths(self, rows: Ragged) -> Array:
        """The number of ids of each document, chat or not."""
        if not (is_chat := are_chats(rows)).any():
            return self.encode_plain(rows).lengths
        lengths = np.zeros(len(rows), np.int64)
        lengths[is_chat] = self.encode(rows_where(rows, is_chat)).lengths
        if not is_chat.all():
            lengths[~is_chat] = self.encode_plain(rows_where(rows, ~is_chat)).lengths
        return lengths

    def encode(self, chats: Ragged) -> Ragged:
        return self._encode(_without(chats, np.flatnonzero(chats.values >= OFF[0])))[0]

    def encode_with_mask(self, chats: Ragged) -> tuple[Ragged, Array]:
        """The ids, and whether each overlaps the assistant's text.

        Not every library gives offsets. So the text from the last control token up to a mark is encoded
        alone, and the mark lies where those ids part from the chat's.
        """
        marks = np.flatnonzero(chats.values >= OFF[0])
        texts = _without(chats, marks)
        ids, control_starts, control_places = self._encode(texts)
        rows = np.searchsorted(chats.offsets, marks, "right") - 1
        places, is_on = marks - np.arange(len(marks)), chats.values[marks] == ON[0]
        is_last = np.append((np.diff(places) > 0) | (np.diff(rows) > 0), True)  # of the marks at one place
        rows, places, is_on = rows[is_last], places[is_last], is_on[is_last]
        changes = np.diff(is_on, prepend=False)
        rows, places, is_on = rows[changes], places[changes], is_on[changes]

        control = np.searchsorted(control_starts, places)
        starts = np.maximum(np.append(0, control_starts)[control], texts.offsets[rows])
        firsts = np.maximum(np.append(0, control_places)[control], ids.offsets[rows])
        heads = self._encode(gather(texts.values, starts, places - starts))[0]
        shared = _shared_lengths(heads, ids.values, firsts)
        edges = np.minimum(firsts + shared + (~is_on & (shared < heads.lengths)), ids.offsets[rows + 1])
        steps = np.bincount(edges, np.where(is_on, 1, -1), len(ids.values) + 1)
        return ids, np.cumsum(steps[:-1]) > 0

    def _encode(self, texts: Ragged) -> tuple[Ragged, Array, Array]:
        """The ids, and the place of each control token among the bytes and among the ids."""
        with self._lock:
            in_context, spellings = self._in_context, self._spellings
        starts, numbers = spellings.find(texts)
        if in_context:
            ids, places = in_context(texts)
            return ids, starts, places
        # The text after each control token becomes a row of its own.
        edges, lengths = np.sort(np.concatenate([texts.offsets, starts])), spellings.lengths[numbers]
        spelled = np.repeat(starts - offsets_of(lengths)[:-1], lengths) + np.arange(lengths.sum())
        dropped = np.sort(np.concatenate([spelled, np.flatnonzero(texts.values == BREAK[0])]))
        runs = self._between(_without(Ragged(texts.values, edges), dropped))
        before = runs.offsets[np.searchsorted(edges, starts)]
        values = np.insert(runs.values, before, self._ids[numbers])
        offsets = runs.offsets[np.searchsorted(edges, texts.offsets)] + np.searchsorted(starts, texts.offsets)
        return Ragged(values, offsets), starts, before + np.arange(len(before))

    @cached_property
    def _plain(self) -> DocumentEncoder:
        return DocumentEncoder(self.tokenizer, self._end)

    @cached_property
    def _spellings(self) -> SpecialSpellings:
        return SpecialSpellings(filter(None, self.tokenizer.vocabulary.specials))

    @cached_property
    def _ids(self) -> Array:
        specials = self.tokenizer.vocabulary.specials
        return np.array([specials[text] for text in self._spellings.texts], np.uint32)

    @cached_property
    def _stages(self) -> dict[str, Any]:
        if isinstance(self.tokenizer, HuggingFaceTokenizer) and ChatRenderer.of(self.tokenizer):
            return _stages_of_class(self.tokenizer)
        return {}

    @cached_property
    def _between(self) -> DocumentEncoder:
        """For the text between control tokens."""
        tokenizer = self.tokenizer
        if isinstance(tokenizer, FewtokTokenizer):
            return self._plain
        if not isinstance(tokenizer, HuggingFaceTokenizer):
            raise InputError(
                f"Chats need the tokenizer.json of {tokenizer.name}. Write one with transformers: "
                "AutoTokenizer.from_pretrained(...).save_pretrained(FOLDER)."
            )
        if (config := tokenizer.config | self._stages) == tokenizer.config:
            return self._plain
        return DocumentEncoder(HuggingFaceTokenizer(tokenizer.name, orjson.dumps(config).decode()), self._end)

    @cached_property
    def _in_context(self) -> "_RenamedControls | None":
        """None if the text between control tokens has the same ids alone."""
        if not isinstance(tokenizer := self._between.tokenizer, HuggingFaceTokenizer):
            return None
        config = tokenizer.config
        flags = ("lstrip", "rstrip", "normalized") if config.get("normalizer") else ("lstrip", "rstrip")
        specials = (token for token in config.get("added_tokens") or () if token["special"])
        needs_context = any(token.get(flag) for token in specials for flag in flags) or any(
            stage["type"] == "Metaspace" for stage in stages(config)
        )
        return _RenamedControls(tokenizer, self._end) if needs_context else None


def _stages_of_class(tokenizer: HuggingFaceTokenizer) -> dict[str, Any]:
    """Two classes of transformers 5 put their own stages in place of the file's.

    SmolLM2's digits are then not cut out first, and Llama 2 has other spaces after a special token. For most
    other types of model, `AutoTokenizer` passes over these classes.
    """
    settings = read_settings(tokenizer.files)
    name = str(settings.get("tokenizer_class")).removesuffix("Fast")
    is_byte_level = any(stage["type"] == "ByteLevel" for stage in stages(tokenizer.config))
    adds_space = settings.get("add_prefix_space")
    if name == "GPT2Tokenizer" and is_byte_level:
        flags = {"add_prefix_space": bool(adds_space), "trim_offsets": True, "use_regex": True}
        stage = {"type": "ByteLevel", **flags}
    elif name == "LlamaTokenizer" and not is_byte_level:
        scheme = "never" if adds_space is False else "always" if settings.get("legacy") else "first"
        stage = {"type": "Metaspace", "replacement": "▁", "prepend_scheme": scheme, "split": False}
    else:
        return {}
    is_used = read_object(tokenizer.files, MODEL_CONFIG).get("model_type") in (None, "llama")
    return {"normalizer": None, "pre_tokenizer": stage} if is_used else {}


class _RenamedControls:
    """Has the library encode whole chats, where tokens swallow spaces or only the first text gains one.

    A copy of the tokenizer knows each special token by a second name, which no message can guess.
    """

    def __init__(self, tokenizer: HuggingFaceTokenizer, end: int | None) -> None:
        specials, nonce = tokenizer.vocabulary.specials, secrets.token_hex(12)
        names = {text: f"<{nonce}{id}>" for text, id in specials.items() if text}
        own, size = tokenizer.config.get("added_tokens") or [], len(tokenizer.vocabulary.tokens)
        flags = {token["content"]: token for token in own}
        added = [
            {"id": id, "content": name, "special": False, "single_word": False}
            | {flag: flags.get(text, {}).get(flag, False) for flag in ("lstrip", "rstrip", "normalized")}
            for id, (text, name) in enumerate(names.items(), size)
        ]
        copy = HuggingFaceTokenizer(
            tokenizer.name, orjson.dumps(tokenizer.config | {"added_tokens": own + added}).decode()
        )
        self._encoder = DocumentEncoder(copy, end if end is not None and end < size else None)
        self._own_ids = np.full(len(copy.vocabulary.tokens), -1)
        for text, name in names.items():
            self._own_ids[copy.native.token_to_id(name)] = specials[text]
        self._names = {text.encode(): name.encode() for text, name in names.items()}
        self._pattern = special_pattern(tuple(names))

    def __call__(self, texts: Ragged) -> tuple[Ragged, Array]:
        renamed = (self._pattern.sub(lambda match: self._names[match[0]], text) for text in texts.to_bytes())
        ids = self._encoder(Ragged.of_bytes(text.replace(BREAK, b"") for text in renamed))
        places = np.flatnonzero(self._own_ids[ids.values] >= 0)
        ids.values[places] = self._own_ids[ids.values[places]]
        return ids, places


def texts_and_rows(texts: Sequence[str], tokenizer: int = 0) -> tuple[Ragged, Ragged]:
    """Documents as UTF-8, and again with each `ChatText` as the tokenizer of that number rendered it."""
    plain = Ragged.of_bytes(text.encode() for text in texts)
    if ChatText not in set(map(type, texts)):
        return plain, plain
    return plain, Ragged.of_bytes(
        t.rendered[tokenizer] if isinstance(t, ChatText) else t.encode() for t in texts
    )


def rows_where(rows: Ragged, wanted: Array) -> Ragged:
    if wanted.all():
        return rows
    return Ragged(rows.values[np.repeat(wanted, rows.lengths)], offsets_of(rows.lengths[wanted]))


def _without(rows: Ragged, places: Array) -> Ragged:
    return Ragged(np.delete(rows.values, places), rows.offsets - np.searchsorted(places, rows.offsets))


def _shared_lengths(heads: Ragged, values: Array, firsts: Array) -> Array:
    """For each row of `heads`, how many ids it has in common with `values` from its place in `firsts` on."""
    at = np.repeat(firsts - heads.offsets[:-1], heads.lengths) + np.arange(len(heads.values))
    differing = np.append(np.flatnonzero(values.take(at, mode="clip") != heads.values), len(at))
    return np.minimum(
        differing[np.searchsorted(differing, heads.offsets[:-1])] - heads.offsets[:-1], heads.lengths
    )
