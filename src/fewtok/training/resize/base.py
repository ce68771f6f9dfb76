"""The base of `extend` or `shrink`, opened as the options ask, and the corpus counted as it cuts."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import fields, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import regex

from fewtok.corpus import expand
from fewtok.corpus.output_guard import tokenizer_files
from fewtok.counts import Counts, Frequency
from fewtok.counts.specials import warn_of_removed
from fewtok.counts.statistics import Needs
from fewtok.domains import corpus_for
from fewtok.domains.options import flag_name
from fewtok.objective.base_pieces import BasePieces, open_pieces
from fewtok.objective.objective import Objective, constrained
from fewtok.runtime.arrays import Array, Ragged, offsets_of
from fewtok.runtime.errors import InputError, no_text, warn
from fewtok.runtime.threads import Workers
from fewtok.split import SplitRule
from fewtok.tokenizer import Tokenizer, check_output
from fewtok.tokenizer import transformers_files as hf
from fewtok.tokenizer.backends import AnyTokenizer, Kind, open_tokenizer
from fewtok.tokenizer.backends.bpe_files import Change, class_name, edited_files
from fewtok.tokenizer.backends.bpe_model import BYTE_ROWS, BpeModel, read_bpe
from fewtok.tokenizer.backends.huggingface import HuggingFaceTokenizer, speller
from fewtok.tokenizer.backends.import_vocabulary import import_vocabulary
from fewtok.tokenizer.backends.native import FewtokTokenizer
from fewtok.tokenizer.backends.pretrained import PretrainedTokenizer
from fewtok.training.document_rule import with_document_rule
from fewtok.training.merges.constraints import keeps_characters
from fewtok.training.methods import Trainer
from fewtok.training.options import MARKS, ObjectiveOptions, ResizeOptions, TrainOptions
from fewtok.training.resize.drift import sample_words
from fewtok.training.train import check_text_only
from fewtok.training.user_tokens import check_required, constraints_of

_MARK = regex.compile(r"\p{M}")
_GENERIC_CLASSES = (None, "PreTrainedTokenizerFast", "TokenizersBackend")
_MANY_MARKS = 0.1  # of the pieces
_PIECES_LOOKED_AT = 20_000  # the commonest
_TOO_MANY_PIECES = (
    "The distinct pieces of this corpus do not fit in --memory, and resizing leaves none out. "
    "Raise it, or give a sample."
)


class Base:
    """`tokenizer` is `original` under the result's split. It has a `model` if the result keeps its merges."""

    tokenizer: Tokenizer
    model: BpeModel | None = None
    passages: Frequency | None = None  # of the corpus's pieces

    def __init__(self, options: ResizeOptions) -> None:
        self.options = options
        if options.output is not None:
            check_output(options.output, options.overwrite)
            if Path(options.output).resolve() in {
                file.resolve().parent for file in tokenizer_files(options.base)
            }:
                raise InputError(
                    f"{options.output} holds the base, which the id map refers to. Choose another folder."
                )
        self._ordinary = [] if options.ordinary is None else expand(options.ordinary)
        self.original = original = open_tokenizer(options.base)
        self.size, self.notes = len(original.vocabulary.tokens), self._lost_aims()
        if not original.alphabet.is_bytes and (options.split or options.digits):
            flag = "--split" if options.split else "--digits"
            raise InputError(
                f"{flag} is for text, and {original.name} reads {original.alphabet}. Leave it out."
            )
        own = original.native if isinstance(original, FewtokTokenizer) else None
        if options.recut or (own and not (own.split and own.merges is not None)):
            imported = import_vocabulary(original, self._new_split())
            self.tokenizer, self.split = imported.tokenizer, imported.tokenizer.split
            self.notes[:0] = imported.notes
            return
        split = self._new_split()
        if own:
            self.tokenizer = Tokenizer(
                split or own.split, own.tokens, merges=own.merges, specials=own.specials, retired=own.retired
            )
        else:
            self.tokenizer = self._pretrained(split)
        self.model = _merges_of(open_tokenizer(self.tokenizer))
        self.split = self.model.split

    def _new_split(self) -> SplitRule | None:
        """None where the base's stays."""
        options = self.options
        if options.split is None and options.digits is None:
            return None
        is_whole_rule = options.split not in (None, *MARKS)
        try:
            if options.recut or isinstance(self.original, FewtokTokenizer):
                old = SplitRule.of(import_vocabulary(self.original).tokenizer.split)
            else:
                old = _merges_of(self.original).split
        except InputError:
            if not is_whole_rule:
                raise
            old = None
        new = SplitRule.of(options.split if is_whole_rule else old, options.digits)
        new = new.with_marks() if options.split in MARKS else new
        if (
            new != old
            and old
            and old.name == "sentencepiece"
            and not isinstance(self.original, FewtokTokenizer)
        ):
            raise InputError(
                f"{self.original.name} has no split to change, and keeps marks. Leave --split out."
            )
        return None if new == old else new

    def _pretrained(self, split: SplitRule | None) -> PretrainedTokenizer:
        original = self.original
        if original.files(hf.TEKKEN):
            self.notes.append(f"{hf.TEKKEN} is not carried over, so mistral-common cannot run the result.")
        if "auto_map" in hf.read_object(original.files, hf.CONFIG):
            self.notes.append("The base's settings name code of its own, which is not carried over.")
        if split is None:
            return PretrainedTokenizer(original)
        self.notes.append(
            "The split is not the base's, so runtimes that bring the family's own pattern, such as llama.cpp "
            "and the family's class in transformers, do not run the result."
        )
        return PretrainedTokenizer.of_files(edited_files(original, Change(split=split)), original.name)

    @contextmanager
    def trainer(self, vocab_size: int, specials: Sequence[str] = (), **changes: Any) -> Iterator[Trainer]:
        """`specials` are new ones."""
        old, started = self.tokenizer, time.monotonic()
        self._specials = replace(old.specials, texts=(*old.specials, *specials))
        options = self.options.part(
            TrainOptions,
            split=self.split,
            digits=None,
            special=None,
            method="convex",
            vocab_size=vocab_size,
            **changes,
        )
        corpus = {"outputs": [options.output] * (options.output is not None), "alphabet": old.alphabet}
        with (
            open_pieces(
                self.model,
                options,
                options.inputs,
                options.texts,
                self._specials.texts,
                options.reading,
                solve_key=options.checkpoint_key(),
                **corpus,
            ) as pieces,
            Workers(options.threads) as workers,
        ):
            self._pieces: BasePieces = pieces
            trainer = Trainer(options, self._specials, pieces.domain, workers, started)
            check_text_only(trainer)
            yield trainer

    def objective(
        self, trainer: Trainer, required: list[bytes], slots: int, passages: bool = False
    ) -> Objective:
        """Reads the corpus. With `passages`, it also counts those that hold each piece, given the text."""
        options = trainer.options
        constraints = constraints_of(options, required)
        if self.model:  # merges pass through parts of characters, and have a rule of their own
            constraints = replace(constraints, whole_characters=False)
        if self.split:
            check_required(required, self.split, self._specials, "Leave it out, or give another --split")
        limit = None if options.memory is None else trainer.budget.limit._replace(refusal=_TOO_MANY_PIECES)
        robust = passages and not trainer.domain.stored
        statistics = self._pieces.statistics(
            Needs(min_documents=options.min_documents, robust=robust, limit=limit)
        )
        counts, self.passages = statistics.counts, statistics.passages
        warn_of_removed({text: times for text, times in counts.specials.items() if text in self._specials})
        if not len(counts):
            raise no_text()
        objective = Objective.of(statistics, slots, options.max_length, self.tokenizer.alphabet)
        if trainer.keeps_document_rule:
            constraints = with_document_rule(constraints, counts)
        return constrained(objective, constraints.or_none(), statistics.documents, threads=options.threads)

    @property
    def looks_up(self) -> bool:
        """Whether all that runs the base looks a whole piece up first. A family's own class forgets to."""
        assert self.model
        is_foreign = isinstance(self.original, HuggingFaceTokenizer)
        return self.model.looks_up and (not is_foreign or class_name(self.original) in _GENERIC_CLASSES)

    def keeps_characters(self, token: bytes) -> bool:
        """Whether a token of a BPE obeys `--whole-characters`, if that is given."""
        return not self.options.whole_characters or keeps_characters(token)

    def taken_spellings(self) -> set[bytes]:
        """What no new token may spell.

        Beside the base's tokens, that is any start or end of one that its merges do not make. Runtimes that
        join by rank would make it from that part, and those that follow a list of merges would not.
        """
        assert self.model
        vocabulary, added = self.original.vocabulary, self.model.added
        spellings = vocabulary.tokens.to_bytes()
        taken = {*spellings, *(text.encode() for text in (*added, *self._specials))}
        if isinstance(self.original, HuggingFaceTokenizer):  # which lists tokens of both kinds by name
            taken.update(map(speller(self.original.config), (*added, *self._specials)))
        is_made = np.append(np.ones(BYTE_ROWS, np.bool_), self.model.merges[:, 0] >= 0)
        unmade = np.setdiff1d(
            np.flatnonzero(vocabulary.ordinary), [*self.model.ids[is_made], *self.fixed_ids()]
        )
        for token in (spellings[id] for id in unmade.tolist()):
            taken.update(part for cut in range(1, len(token)) for part in (token[:cut], token[cut:]))
        return taken

    def fixed_ids(self) -> Array:
        """Those of the single bytes, the specials and the added tokens."""
        assert self.model
        vocabulary, added = self.original.vocabulary, {text.encode() for text in self.model.added}
        is_added = np.fromiter(map(added.__contains__, vocabulary.tokens.to_bytes()), np.bool_)
        return np.flatnonzero(
            (vocabulary.tokens.lengths == 1) | (vocabulary.kinds > Kind.ORDINARY) | is_added
        )

    def followed_by(self, learned: Ragged) -> Ragged:
        """The old tokens, an empty row for each special that followed them, and then the new ones."""
        old = self.tokenizer
        lengths = np.pad(old.tokens.lengths, (0, old.vocab_size - len(old.tokens)))
        values = np.concatenate([old.tokens.values, learned.values.astype(old.alphabet.dtype)])
        return Ragged(values, offsets_of(np.concatenate([lengths, learned.lengths])))

    @cached_property
    def ordinary(self) -> list[bytes]:
        """The documents of `--ordinary`, or else the sample of English."""
        alphabet = self.tokenizer.alphabet
        if self._ordinary:
            corpus = corpus_for(alphabet, self._ordinary, self._pieces.domain.reading)
            return [text for batch in corpus.batches() for text in batch.to_bytes()]
        return sample_words() if alphabet.is_bytes else []

    def warn_of_marks(self, counts: Counts) -> None:
        """A rule that takes marks for punctuation cuts the words of India's scripts at every vowel sign."""
        if counts.split is None or self.options.split is not None:
            return
        rows = np.argsort(-counts.counts, kind="stable")[:_PIECES_LOOKED_AT]
        texts = (piece.decode(errors="replace") for piece in counts.pieces.take(rows).to_bytes())
        marked = [bool(_MARK.match(text)) for text in texts]
        if (share := counts.counts[rows[marked]].sum() / counts.total) > _MANY_MARKS:
            warn(
                f"The base's split cuts marks from their letters, and {share:.0%} of this corpus's pieces "
                "start with one. No new token can join those words up. --split marks keeps them whole."
            )

    def _lost_aims(self) -> list[str]:
        """A folder does not keep its forbidden list, so its constraints hold only if they are given again."""
        if not isinstance(self.original, FewtokTokenizer):
            return []
        manifest = self.original.native.provenance
        lost = [
            flag_name(each.name)
            for each in fields(ObjectiveOptions)
            if each.name != "phrases"
            and manifest.option(each.name)
            and getattr(self.options, each.name, each.default) == each.default
        ]
        return [f"The base was trained with {', '.join(lost)}. The result is not held to that."] * bool(lost)


def _merges_of(tokenizer: AnyTokenizer) -> BpeModel:
    try:
        return read_bpe(tokenizer)
    except InputError as error:
        raise InputError(
            f"Cannot build on {tokenizer.name}: {error}. Give a byte-level BPE, or a SentencePiece BPE with "
            "byte fallback. Where only the split or the merges are in the way, give --split or --recut."
        ) from None
