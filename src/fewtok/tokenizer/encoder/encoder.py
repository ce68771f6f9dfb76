"""The encoder: its tables, its cache, and how a batch is shared among threads."""

from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from fewtok.corpus import to_utf8
from fewtok.runtime.arrays import Array, Ragged, offsets_of
from fewtok.runtime.errors import InputError
from fewtok.runtime.piece_keys import new_seed
from fewtok.runtime.threads import Workers, thread_count
from fewtok.split import SplitRule
from fewtok.tokenizer.alphabet import BYTES, Alphabet
from fewtok.tokenizer.encoder import fewest, ranks
from fewtok.tokenizer.encoder.cache import FULL, MAX_SLOTS, PieceCache
from fewtok.tokenizer.encoder.kernels import encode_texts, encode_uncut_by_ranks, encode_uncut_into_fewest
from fewtok.tokenizer.encoder.utf8 import (
    ADDRESS,
    LENGTH,
    WIDTH,
    max_utf8_lengths,
    rows_of_bytes,
    rows_of_strings,
)
from fewtok.tokenizer.encoder.workspace import SMALL, Kernel, Workspace

JOB_LENGTH = 1 << 19  # characters that a thread takes at a time; a longer text is cut at seams
LARGEST_VOCABULARY = ranks.MAX_IDS + 1 - 1024  # in any alphabet: `_byte_vocabulary` adds a few hundred tokens


class Encoder:
    """Id i is `tokens[i]`, and an empty row is an id that no text gets. Safe across threads and forks.

    `merges` are those of `TokenizerDefinition`, and apply by rank; without them, a piece gets the fewest
    tokens. Only bytes have a split rule; in other alphabets a text is one piece.
    """

    def __init__(
        self,
        split: SplitRule | str | None,
        tokens: Ragged,
        merges: Array | None = None,
        alphabet: Alphabet = BYTES,
    ) -> None:
        self.split = SplitRule.of(split) if alphabet.is_bytes else None
        self.tokens, self.merges, self.alphabet = tokens, merges, alphabet
        tokens, merges, numbering = _byte_vocabulary(_checked(tokens, alphabet), merges, alphabet)
        if len(tokens) > ranks.MAX_IDS:
            raise InputError(
                f"There are {len(tokens):,} tokens; the encoder takes at most {ranks.MAX_IDS:,}."
            )
        self._id_count = len(tokens)
        self._settings: dict[str, Array | int] = {
            "model": fewest.build_table(tokens) if merges is None else ranks.build_table(tokens, merges),
            "by_ranks": merges is not None,
            "numbering": 0 if numbering is None else numbering,
            "seed": new_seed(),
        }
        scanner = self.split and self.split.scanner
        self._scans, self._normalizes = bool(scanner), bool(self.split and self.split.normalizes)
        if scanner:
            self._settings["kinds"], self._settings["style"] = scanner
        self._cache = PieceCache()
        self._idle: list[Workspace] = []  # popping and appending need no lock, which a fork could copy held

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.split, self.tokens, self.merges, self.alphabet)

    def clear_cache(self) -> None:
        self._cache, self._idle = PieceCache(), []

    def encode(self, data: bytes) -> Array:
        """The ids of one text, as uint32."""
        if (
            type(data) is not bytes
            or len(data) > SMALL
            or not self._scans
            or (self._normalizes and not data.isascii())
        ):
            return self.encode_batch([data], threads=1).values
        space = self._take(self._idle)
        ids = space.encode_small(data)
        self._idle.append(space)
        return ids

    def encode_batch(self, texts: Ragged | Iterable[str | bytes], threads: int | None = None) -> Ragged:
        """The ids of each text. Lone surrogates are read as `corpus.to_utf8` reads them."""
        if isinstance(texts, Ragged):
            held: Ragged | Sequence[Any] = _checked(texts)
        else:
            held = tuple(texts)  # kernels read these in place, whatever happens to the caller's list
            if not self._scans or self._normalizes or set(map(type, held)) != {str}:
                held = Ragged.of_bytes(_utf8(index, text) for index, text in enumerate(held))
        if isinstance(held, Ragged) and self.split:
            held = self.split.normalized(held)
        if isinstance(held, Ragged) and not self._scans:
            if self.split is None:
                return self.encode_pieces(self.alphabet.symbol_rows(held), threads)
            pieces, first_pieces = self.split.cut(held)
            ids = self.encode_pieces(pieces, threads)
            return Ragged(ids.values, ids.offsets[first_pieces])

        rows = rows_of_bytes(held) if isinstance(held, Ragged) else rows_of_strings(held)
        # A cache that fills starts afresh, so a large batch begins with one that is likely to last.
        slots = min(1 << (int(max_utf8_lengths(rows).sum()) // 32).bit_length(), MAX_SLOTS // 2)
        if slots > self._cache.slots:
            self._cache = PieceCache(slots)
        if rows[:, LENGTH].max(initial=0) <= 2 * JOB_LENGTH:
            return self._run(encode_texts, rows, threads)
        parts, first_parts = self._cut_long_texts(rows, held)
        ids = self._run(encode_texts, parts, threads)
        return Ragged(ids.values, ids.offsets[first_parts])

    def encode_pieces(self, pieces: Ragged, threads: int | None = None) -> Ragged:
        """The ids of each row of symbols, which is taken as one piece and not split."""
        held = self.alphabet.spell_rows(_checked(pieces, self.alphabet))
        kernel = encode_uncut_into_fewest if self.merges is None else encode_uncut_by_ranks
        return self._run(kernel, rows_of_bytes(held), threads)

    def _take(self, idle: list[Workspace]) -> Workspace:
        """A workspace for this thread alone, with a cache that has room."""
        try:
            space = idle.pop()
        except IndexError:
            space = Workspace(self._settings, self._id_count)
        cache = self._cache
        if cache.used[FULL]:
            cache = self._cache = PieceCache(min(4 * cache.slots, MAX_SLOTS))
        if space.cache is not cache:
            space.use_cache(cache)
        return space

    def _cut_long_texts(self, rows: Array, texts: Ragged | Sequence[str]) -> tuple[Array, Array]:
        """Rows with the long texts cut at seams, and the index of each text's first part."""
        assert self.split
        seams = {}
        for index in np.flatnonzero(rows[:, LENGTH] > 2 * JOB_LENGTH).tolist():
            text = texts[index]
            seams[index] = self.split.seams(text if isinstance(text, str) else text.data, JOB_LENGTH)
        repeats = np.ones(len(rows), np.int64)
        repeats[list(seams)] += [len(places) for places in seams.values()]
        parts, first_parts = np.repeat(rows, repeats, axis=0), offsets_of(repeats)
        for index, places in seams.items():
            own, edges = parts[first_parts[index] : first_parts[index + 1]], [0, *places, rows[index, LENGTH]]
            own[:, ADDRESS] += np.maximum(own[:, WIDTH], 1) * edges[:-1]
            own[:, LENGTH] = np.diff(edges)
        return parts, first_parts

    def _run(self, kernel: Kernel, rows: Array, threads: int | None) -> Ragged:
        """Threads encode jobs of rows in workspaces, and this one copies each job's ids to the result."""
        sizes, reached = max_utf8_lengths(rows), offsets_of(rows[:, LENGTH])
        edges = sorted({0, *np.searchsorted(reached, range(0, reached[-1], JOB_LENGTH)).tolist(), len(rows)})
        jobs = [slice(*pair) for pair in pairwise(edges)]
        offsets = np.zeros(len(rows) + 1, np.int64)
        idle = [self._take(self._idle)]

        def work(job: slice) -> tuple[Workspace, Array, Array]:
            space = self._take(idle)
            return space, *space.run(kernel, rows[job], sizes[job])

        ids, written = np.empty(0, np.uint32), 0
        with Workers(min(thread_count(threads), max(len(jobs), 1))) as workers:
            for job, (space, new_ids, ends) in zip(jobs, workers.stream(work, jobs), strict=True):
                needed, read = written + len(new_ids), int(reached[job.stop])
                if needed > len(ids):
                    to_come = needed * (int(reached[-1]) - read) // read
                    ids, so_far = np.empty(needed + to_come * 3 // 2, np.uint32), ids[:written]
                    ids[:written] = so_far
                ids[written:needed] = new_ids
                offsets[1:][job] = written + ends
                written = needed
                idle.append(space)
        self._idle.extend([space for space in idle if space.is_small][:1])
        ids.resize(written, refcheck=False)
        return Ragged(ids, offsets)


def _utf8(index: int, text: Any) -> bytes:
    if type(text) is bytes:
        return text
    if not isinstance(text, str | bytes | bytearray | memoryview):
        raise InputError(f"Text {index:,} of the batch is a {type(text).__name__}. Give strings or bytes.")
    return to_utf8(text if isinstance(text, str) else bytes(text))


def _checked(rows: Ragged, alphabet: Alphabet = BYTES) -> Ragged:
    """Kernels read rows by address, so these must be what they claim."""
    offsets = np.ascontiguousarray(rows.offsets, np.int64)
    if rows.values.ndim != 1 or (alphabet.is_bytes and rows.values.dtype != np.uint8):
        wanted = "bytes (uint8)" if alphabet.is_bytes else "symbols"
        raise InputError(f"The encoder takes a flat array of {wanted}, not of {rows.values.dtype}.")
    if offsets[0] < 0 or offsets[-1] > len(rows.values) or (offsets[1:] < offsets[:-1]).any():
        raise InputError(f"The offsets of the rows must ascend and stay inside their {alphabet.unit}s.")
    return Ragged(np.ascontiguousarray(alphabet.checked(rows.values)), offsets)


class _ByteVocabulary(NamedTuple):
    """Any vocabulary in the one form that the kernels know: strings of bytes, with the 256 bytes first.

    Other alphabets are encoded through their spelling. A spelled token starts and ends where a symbol does,
    so the bytes and parts of symbols that are added here never reach the output.
    """

    tokens: Ragged
    merges: Array | None
    ids: Array | None  # uint32, the id that each token is written as; None if that is its row


def _byte_vocabulary(tokens: Ragged, merges: Array | None, alphabet: Alphabet) -> _ByteVocabulary:
    singles = np.flatnonzero(tokens.lengths == 1)
    symbols = tokens.values[tokens.offsets[singles]]
    if not np.array_equal(np.sort(symbols), np.arange(alphabet.size)):
        raise InputError(f"A vocabulary holds each of the {alphabet.size:,} {alphabet.unit}s once.")
    in_order = np.array_equal(singles, symbols) and tokens.lengths.all()
    if in_order and alphabet.is_bytes:
        return _ByteVocabulary(tokens, merges, None)
    if merges is not None:
        _check_merges(merges, tokens, bool(in_order or alphabet.is_bytes))

    spelled = alphabet.spell_rows(tokens)
    parts, part_merges = _spelling_merges(spelled.values, alphabet) if merges is not None else ([], [])
    longer = np.flatnonzero(spelled.lengths > 1)
    head, tail = Ragged.of_bytes([*(bytes([byte]) for byte in range(256)), *parts]), spelled.take(longer)
    joined = Ragged.joined([head, tail])
    rows = np.zeros(len(tokens), np.int64)
    rows[longer] = np.arange(len(head), len(joined))
    if alphabet.width == 1:
        rows[singles] = spelled.values[spelled.offsets[singles]]
    ids, used = np.zeros(len(joined), np.uint32), np.flatnonzero(tokens.lengths)
    ids[rows[used]] = used
    if merges is not None:
        renumbered = np.where(merges < 0, merges, rows[merges])
        merges = np.concatenate([np.array(part_merges, np.int64).reshape(-1, 2), renumbered])
    return _ByteVocabulary(joined, merges, ids)


def _check_merges(merges: Array, tokens: Ragged, in_usable_order: bool) -> None:
    if not in_usable_order:
        raise InputError("Merges of symbols need the alphabet first and in order, and no empty token.")
    learned = np.count_nonzero(tokens.lengths > 1)
    if merges.shape != (learned, 2) or ((merges < -1) | (merges >= len(tokens))).any():
        raise InputError(f"The merges must be {learned:,} pairs of ids, one for each learned token.")


def _spelling_merges(spelled: Array, alphabet: Alphabet) -> tuple[list[bytes], list[tuple[int, int]]]:
    """For symbols of three bytes: their beginnings, and the merges that make those and then the symbols."""
    if alphabet.width == 1:
        return [], []
    symbols = spelled[: 3 * alphabet.size].reshape(-1, 3).tolist()
    beginnings = sorted({(first, second) for first, second, _ in symbols})
    rows = {pair: row for row, pair in enumerate(beginnings, 256)}
    completions = [(rows[first, second], third) for first, second, third in symbols]
    return [bytes(pair) for pair in beginnings], beginnings + completions
