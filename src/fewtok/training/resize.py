"""`fewtok.extend` and `fewtok.shrink`: a vocabulary that exists, made larger or smaller for a corpus."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np
import orjson
import regex

from fewtok.certificate import MAX_TOKEN_LENGTH, Certificate
from fewtok.certificate.token_trie import TokenTrie
from fewtok.corpus import ReadStats, expand
from fewtok.corpus.output_guard import tokenizer_files
from fewtok.counts import Counts
from fewtok.domains import corpus_for
from fewtok.domains.options import flag_name
from fewtok.objective.objective import (
    Objective,
    constrained,
    requiring,
    restricted,
    token_counts,
    token_usage,
)
from fewtok.options import takes
from fewtok.runtime import progress
from fewtok.runtime.arrays import Ragged, offsets_of
from fewtok.runtime.errors import InputError, warn
from fewtok.runtime.storage import StrPath
from fewtok.split import SplitRule
from fewtok.tokenizer import Tokenizer, check_output
from fewtok.tokenizer.backends import open_tokenizer
from fewtok.tokenizer.backends.auto import public_name
from fewtok.tokenizer.backends.import_vocabulary import import_vocabulary
from fewtok.tokenizer.backends.native import FewtokTokenizer
from fewtok.tokenizer.definition import checked_tokens
from fewtok.tokenizer.export.compatibility import runtimes_json
from fewtok.tokenizer.folder import ID_MAP
from fewtok.tokenizer.manifest import ResizeEntry
from fewtok.training.assembly import certified_tokenizer, record
from fewtok.training.convex import Solution, Stop
from fewtok.training.document_rule import with_document_rule
from fewtok.training.methods import Trainer
from fewtok.training.options import (
    ExtendOptions,
    ObjectiveOptions,
    ResizeOptions,
    ShrinkOptions,
    TrainOptions,
)
from fewtok.training.segmentation_drift import SAMPLE, Recut, measure_recut, sample_text
from fewtok.training.train import check_text_only, open_trainer, read_corpus
from fewtok.training.user_tokens import check_required, constraints_of, shown_token

FORMAT, VERSION = "fewtok-id-map", 1

_MARK = regex.compile(r"\p{M}")
_MANY_MARKS = 0.1  # of the pieces
_PIECES_LOOKED_AT = 20_000  # the commonest


@dataclass(frozen=True)
class Resized:
    """Row i of `old_ids` holds the base's ids that spell id i: one for a token that the base has too."""

    tokenizer: Tokenizer
    old_ids: Ragged
    base: str
    base_size: int
    stats: ReadStats
    tokens_before: int  # in the corpus, with the base's vocabulary cut as the result cuts
    stop: Stop
    recut: Recut | None  # None where there was no ordinary text
    notes: tuple[str, ...]  # what else differs from the base

    @property
    def certificate(self) -> Certificate:
        assert self.tokenizer.certificate
        return self.tokenizer.certificate

    def save(self, path: StrPath, overwrite: bool = False) -> None:
        """Write the tokenizer's folder, with `id_map.json` in it."""
        rows = self.old_ids.tolist()
        fields = {"format": FORMAT, "version": VERSION, "base_size": self.base_size, "old_ids": rows}
        content = orjson.dumps(fields, option=orjson.OPT_APPEND_NEWLINE)
        self.tokenizer.save(path, overwrite, beside={ID_MAP: content})

    def to_json(self) -> dict[str, Any]:
        return {
            **self.stats.to_json(),
            "symbols": self.stats.bytes // self.tokenizer.alphabet.width,
            "base": self.base,
            "base_size": self.base_size,
            "vocab_size": self.tokenizer.vocab_size,
            "tokens_before": self.tokens_before,
            **self.certificate.summary(),
            "scope": self.certificate.scope,
            "stop": self.stop.value,
            "recut": self.recut and self.recut.to_json(),
            "notes": list(self.notes),
            "runtimes": runtimes_json(self.tokenizer),
        }

    def __repr__(self) -> str:
        sizes = f"{self.base_size:,} to {self.tokenizer.vocab_size:,} ids"
        return f"<Resized from {sizes}: {self.tokens_before:,} tokens become {self.certificate.tokens:,}>"


@takes(ExtendOptions)
def extend(options: ExtendOptions) -> Resized:
    """Give `base` the `add` ids that shorten a corpus most. The options are those of `fewtok extend`.

    `base` is ours or a byte-level tokenizer, whose split rule is kept unless `split` gives another.
    `ordinary` is text of the kind that a model has learned from, to measure how much is now cut differently.
    Constraints hold for the new tokens.
    """
    with progress.shown(options.progress):
        base = _Base(options)
        old, size = base.tokenizer, base.size + options.add
        own = set(old.spellings)
        required = [token for token in options.required if token not in own]
        if size <= old.vocab_size + len(required):
            taken = old.vocab_size - base.size + len(required)
            also = " and the required tokens" * bool(required)
            raise InputError(
                f"--add is {options.add}, and the bytes that the base lacks{also} take {taken}. Give more."
            )
        with base.trainer(vocab_size=size) as trainer:
            objective = base.objective(trainer, required, trainer.slots - len(old.retired))
            if options.split is None:
                _warn_of_marks(objective.counts)
            objective = requiring(objective, old.tokens.take(old.learned_ids))
            solution = trainer.solver(objective).solve(objective.slots, trainer.goal)
            added = Ragged.joined([Ragged.of_bytes(required), solution.learned])
            uses = token_counts(objective.encoder(_after(old, added)), objective.counts, options.threads)
            tokens = _after(old, added.take(np.argsort(-uses[old.vocab_size :], kind="stable")))
            old_ids = _spelled_in_base(old, base.size, tokens, old.vocab_size + len(added))
            result = base.resized("extend", trainer, objective, tokens, old_ids, solution)
    if (found := result.tokenizer.vocab_size - base.size) < options.add:
        warn(
            f"{found:,} ids were added, not {options.add:,}: the corpus has no use for more. Give more text."
        )
    return result


@takes(ShrinkOptions)
def shrink(options: ShrinkOptions) -> Resized:
    """Keep the `vocab_size` ids of `base` that serve a corpus best. The options are those of `fewtok shrink`.

    The alphabet and the specials always stay, and all keep their order. Room that the corpus has no use
    for goes to the lowest ids that obey the constraints, which are the commonest tokens of most vocabularies.
    """
    with progress.shown(options.progress):
        base = _Base(options)
        old, lengths = base.tokenizer, base.tokenizer.tokens.lengths
        if missing := min(set(options.required).difference(old.spellings), default=None):
            raise InputError(f"The base has no token {shown_token(missing)}. Leave it out of --require.")
        is_required = np.fromiter(map(frozenset(options.required).__contains__, old.spellings), bool)
        candidates = np.flatnonzero((lengths > 1) & (lengths <= MAX_TOKEN_LENGTH) & ~is_required)
        longest = int(lengths[candidates].max(initial=2))
        with base.trainer(max_token_length=longest, unconstrained=True) as trainer:
            if options.vocab_size >= base.size:
                raise InputError(
                    f"--vocab-size is {options.vocab_size:,}, and the base has {base.size:,} ids. "
                    "Give fewer, or add to it with `fewtok extend`."
                )
            if trainer.slots <= len(options.required):
                raise InputError("No id is left for a learned token. Ask for a larger vocabulary.")
            offered = old.tokens.take(candidates)
            objective = restricted(base.objective(trainer, [*options.required], trainer.slots), offered)
            solution = trainer.solver(objective).solve(objective.slots, trainer.goal)
            is_chosen = TokenTrie(solution.learned).holds(offered)
            spare = candidates[~is_chosen & objective.allows(offered)]
            learned = np.concatenate([candidates[is_chosen], spare])[: objective.slots]
            specials = np.array([*old.special_ids.values()], np.int64)
            kept = np.sort(np.concatenate([np.flatnonzero((lengths == 1) | is_required), specials, learned]))
            if len(kept) < options.vocab_size and trainer.options.aims():
                warn(
                    f"The vocabulary has {len(kept):,} ids, not {options.vocab_size:,}: "
                    "no more of the base's tokens obey the constraints."
                )
            tokens, known = old.tokens.take(kept[kept < len(old.tokens)]), kept < base.size
            old_ids = Ragged(kept[known].astype(np.uint32), offsets_of(known))
            return base.resized("shrink", trainer, objective, tokens, old_ids, solution)


class _Base:
    """The tokenizer to resize, and the steps that both commands take."""

    def __init__(self, options: ResizeOptions) -> None:
        self._options, split = options, options.split
        if options.output is not None:
            check_output(options.output, options.overwrite)
            if Path(options.output).resolve() in {
                file.resolve().parent for file in tokenizer_files(options.base)
            }:
                raise InputError(
                    f"{options.output} holds the base, which the id map refers to. Choose another folder."
                )
        self._ordinary = [] if options.ordinary is None else expand(options.ordinary)
        self._original = original = open_tokenizer(options.base)
        if options.digits is not None:
            if not original.alphabet.is_bytes:
                raise InputError(
                    f"--digits is for text, and the base reads {original.alphabet}. Leave it out."
                )
            split = SplitRule.of(split or import_vocabulary(original).tokenizer.split, options.digits)
        imported = import_vocabulary(original, split)
        self.tokenizer, self.size = imported.tokenizer, imported.size  # as one of ours, and its own ids
        self._notes = (*imported.notes, *self._lost_aims())

    @contextmanager
    def trainer(self, **changes: Any) -> Iterator[Trainer]:
        old = self.tokenizer
        options = self._options.part(TrainOptions, split=old.split, digits=None, **changes)
        with open_trainer(options, old.specials, alphabet=old.alphabet) as trainer:
            check_text_only(trainer)
            yield trainer

    def objective(self, trainer: Trainer, required: list[bytes], slots: int) -> Objective:
        """Reads the corpus."""
        options, old = trainer.options, self.tokenizer
        constraints = constraints_of(options, required)
        if old.split:
            check_required(required, old.split, old.specials, "Leave it out, or give another --split")
        statistics = read_corpus(trainer, limit=None)
        if options.memory is not None and len(statistics.counts.pieces.values) > trainer.budget.limit.symbols:
            raise InputError(
                "The distinct pieces of this corpus do not fit in --memory, and resizing leaves none out. "
                "Raise it, or give a sample."
            )
        objective = Objective.of(statistics, slots, options.max_length, old.alphabet)
        if trainer.keeps_document_rule:
            constraints = with_document_rule(constraints, statistics.counts)
        return constrained(objective, constraints.or_none(), statistics.documents, threads=options.threads)

    def resized(
        self,
        command: str,
        trainer: Trainer,
        objective: Objective,
        tokens: Ragged,
        old_ids: Ragged,
        solution: Solution,
    ) -> Resized:
        """Certify, measure and save the new vocabulary."""
        options, old, counts = self._options, self.tokenizer, objective.counts
        tokens = checked_tokens(tokens, old.alphabet)
        uses = token_usage(objective.encoder(tokens), counts, options.threads)
        retired = old.retired if command == "extend" else None
        trained = certified_tokenizer(
            trainer, objective, tokens, uses, solution, retired=retired, slots=objective.slots
        )
        reserved = trained.tokenizer.vocab_size - len(old_ids)  # no id of the base spells these
        assert trained.solution
        entry = ResizeEntry(public_name(self._original), self.size, [*self._notes])
        record(trained.tokenizer, **{command: entry})
        result = Resized(
            trained.tokenizer,
            Ragged(old_ids.values, np.pad(old_ids.offsets, (0, reserved), "edge")),
            self._original.name,
            self.size,
            counts.stats,
            int(token_counts(old.encoder, counts, options.threads).sum()),
            trained.solution.stop,
            self._recut(trained.tokenizer, trainer),
            self._notes,
        )
        if options.output is not None:
            result.save(options.output, options.overwrite)
        return result

    def _recut(self, tokenizer: Tokenizer, trainer: Trainer) -> Recut | None:
        if self._ordinary:
            corpus, name = (
                corpus_for(tokenizer.alphabet, self._ordinary, trainer.domain.reading),
                "the ordinary text",
            )
        elif tokenizer.alphabet.is_bytes and (sample := sample_text()):
            corpus, name = sample, SAMPLE
        else:
            return None
        return measure_recut(
            self._original, open_tokenizer(tokenizer), self.size, corpus, name, self._options.threads
        )

    def _lost_aims(self) -> list[str]:
        """A folder does not keep its forbidden list, so its constraints hold only if they are given again."""
        if not isinstance(self._original, FewtokTokenizer):
            return []
        manifest = self._original.native.provenance
        lost = [
            flag_name(each.name)
            for each in fields(ObjectiveOptions)
            if each.name != "phrases"
            and manifest.option(each.name)
            and getattr(self._options, each.name, each.default) == each.default
        ]
        return [f"The base was trained with {', '.join(lost)}. The result is not held to that."] * bool(lost)


def _warn_of_marks(counts: Counts) -> None:
    """A rule that takes marks for punctuation cuts the words of India's scripts at every vowel sign."""
    if counts.split is None:
        return
    rows = np.argsort(-counts.counts, kind="stable")[:_PIECES_LOOKED_AT]
    marked = [
        bool(_MARK.match(piece.decode(errors="replace"))) for piece in counts.pieces.take(rows).to_bytes()
    ]
    if (share := counts.counts[rows[marked]].sum() / counts.total) > _MANY_MARKS:
        message = (
            f"The base's split cuts marks from their letters, and {share:.0%} of this corpus's pieces start "
            f"with one. No new token can join those words up. --split "
            f"{'gpt2:marks' if counts.split.name == 'gpt2' else 'words'} keeps them whole."
        )
        warn(message)


def _after(old: Tokenizer, learned: Ragged) -> Ragged:
    """The old tokens, an empty row for each special that followed them, and then the new ones."""
    lengths = np.pad(old.tokens.lengths, (0, old.vocab_size - len(old.tokens)))
    values = np.concatenate([old.tokens.values, learned.values.astype(old.alphabet.dtype)])
    return Ragged(values, offsets_of(np.concatenate([lengths, learned.lengths])))


def _spelled_in_base(old: Tokenizer, base_size: int, tokens: Ragged, size: int) -> Ragged:
    """Each old id itself, and each new token in the fewest old ones, less the bytes that the base lacks."""
    cut = old.encoder.encode_pieces(tokens.take(np.arange(base_size, size)))
    known = cut.values < base_size
    values = np.concatenate([np.arange(base_size, dtype=np.uint32), cut.values[known]])
    return Ragged(values, np.concatenate([np.arange(base_size), base_size + offsets_of(known)[cut.offsets]]))
