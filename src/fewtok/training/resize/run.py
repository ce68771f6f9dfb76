"""The two commands. A BPE keeps its merges; any other base, and any with `--recut`, goes to the solver."""

from dataclasses import replace

import numpy as np

from fewtok.certificate import MAX_TOKEN_LENGTH
from fewtok.certificate.token_trie import TokenTrie
from fewtok.objective.objective import requiring, restricted, token_counts
from fewtok.options import takes
from fewtok.runtime import progress
from fewtok.runtime.arrays import Ragged, offsets_of
from fewtok.runtime.errors import InputError, warn
from fewtok.tokenizer import Specials, Tokenizer
from fewtok.tokenizer.backends.bpe_model import BYTE_ROWS, BpeModel
from fewtok.training.options import ExtendOptions, ResizeOptions, ShrinkOptions
from fewtok.training.resize.appending import Appender
from fewtok.training.resize.assembly import Assembly
from fewtok.training.resize.base import Base
from fewtok.training.resize.pruning import pruned, with_parts
from fewtok.training.resize.result import Resized
from fewtok.training.user_tokens import shown_token


@takes(ExtendOptions)
def extend(options: ExtendOptions) -> Resized:
    """Append to `base` the `add` ids that shorten a corpus most. The options are those of `fewtok extend`.

    `ordinary` is text of the kind that a model has learned from, of which new merges may recut `max_recut`
    percent. Constraints hold for the new tokens.
    """
    with progress.shown(options.progress):
        base = Base(options)
        old, specials = base.tokenizer, _new_specials(base, options)
        own = set(old.spellings)
        required = [token for token in options.required if token not in own]
        taken = {
            "the bytes that the base lacks": old.vocab_size - base.size,
            "the special tokens": len(specials),
            "the required tokens": len(required),
        }
        if (slots := options.add - sum(taken.values())) <= 0:
            what = " and ".join(name for name, ids in taken.items() if ids)
            raise InputError(f"--add is {options.add}, and {what} take {options.add - slots}. Give more.")
        if base.model:
            result = _append_merges(base, base.model, options, required, specials)
        else:
            result = _extend_fewest(base, options, required, specials)
    if (found := result.tokenizer.vocab_size - base.size) < options.add:
        warn(
            f"{found:,} ids were added, not {options.add:,}: the corpus has no use for more. Give more text."
        )
    return _saved(result, options)


def _new_specials(base: Base, options: ExtendOptions) -> tuple[str, ...]:
    specials = Specials.of(options.special or ())
    known = {*base.original.vocabulary.tokens.to_bytes()}
    if text := next((text for text in specials if text.encode() in known), None):
        raise InputError(f"The base has the token {text!r} already. Leave it out of --special.")
    if base.split:
        specials.check_split(base.split)
    return specials.texts


def _append_merges(
    base: Base,
    model: BpeModel,
    options: ExtendOptions,
    required: list[bytes],
    specials: tuple[str, ...],
) -> Resized:
    with base.trainer(base.size + options.add, specials) as trainer:
        objective = base.objective(trainer, required, options.add, passages=not options.continued_bpe)
        base.warn_of_marks(objective.counts)
        appender = Appender(base, model, objective, trainer, options)
        start = appender.with_required(required)
        if (slots := options.add - len(specials) - appender.added(start)) < 0:
            raise InputError(
                f"Merges build the required tokens from parts, which takes {-slots:,} more ids. Raise --add."
            )
        grown = appender.grown(start, slots)
        held = start.vocabulary.to_bytes()[BYTE_ROWS:]  # with the parts of the required tokens
        objective = requiring(objective, Ragged.of_bytes(sorted(set(held).difference(required))))
        return Assembly(base, trainer, replace(objective, slots=slots)).of_appended(model, grown, specials)


def _extend_fewest(
    base: Base, options: ExtendOptions, required: list[bytes], specials: tuple[str, ...]
) -> Resized:
    old = base.tokenizer
    with base.trainer(base.size + options.add, specials) as trainer:
        objective = base.objective(trainer, required, trainer.slots - len(old.retired))
        base.warn_of_marks(objective.counts)
        objective = requiring(objective, old.tokens.take(old.learned_ids))
        solution = trainer.solver(objective).solve(objective.slots, trainer.goal)
        added = Ragged.joined([Ragged.of_bytes(required), solution.learned])
        uses = token_counts(objective.encoder(base.followed_by(added)), objective.counts, options.threads)
        tokens = base.followed_by(added.take(np.argsort(-uses[old.vocab_size :], kind="stable")))
        old_ids = _spelled_in_base(old, base.size, tokens, old.vocab_size + len(added))
        return Assembly(base, trainer, objective).of_tokens(tokens, old_ids, solution)


def _spelled_in_base(old: Tokenizer, base_size: int, tokens: Ragged, size: int) -> Ragged:
    """Each old id itself, and each new token in the fewest old ones, less the bytes that the base lacks."""
    cut = old.encoder.encode_pieces(tokens.take(np.arange(base_size, size)))
    known = cut.values < base_size
    values = np.concatenate([np.arange(base_size, dtype=np.uint32), cut.values[known]])
    return Ragged(values, np.concatenate([np.arange(base_size), base_size + offsets_of(known)[cut.offsets]]))


@takes(ShrinkOptions)
def shrink(options: ShrinkOptions) -> Resized:
    """Keep the `vocab_size` ids of `base` that serve a corpus best. The options are those of `fewtok shrink`.

    The alphabet and the specials always stay, and all keep their order. Room that the corpus has no use
    for goes to the lowest ids that obey the constraints, which are the commonest tokens of most vocabularies.
    """
    with progress.shown(options.progress):
        base = Base(options)
        if missing := min(set(options.required).difference(base.tokenizer.spellings), default=None):
            raise InputError(f"The base has no token {shown_token(missing)}. Leave it out of --require.")
        if options.vocab_size >= base.size:
            raise InputError(
                f"--vocab-size is {options.vocab_size:,}, and the base has {base.size:,} ids. "
                "Give fewer, or add to it with `fewtok extend`."
            )
        result = _prune_merges(base, base.model, options) if base.model else _shrink_fewest(base, options)
    if (found := result.tokenizer.vocab_size) < options.vocab_size:
        warn(
            f"The vocabulary has {found:,} ids, not {options.vocab_size:,}: "
            "no more of the base's tokens can be used and obey the constraints."
        )
    return _saved(result, options)


def _saved(result: Resized, options: ResizeOptions) -> Resized:
    if options.output is not None:
        result.save(options.output, options.overwrite)
    return result


def _prune_merges(base: Base, model: BpeModel, options: ShrinkOptions) -> Resized:
    lengths, fixed = model.rows.lengths, base.fixed_ids()
    is_token = (model.ids >= 0) & (lengths > 1)
    is_required = np.fromiter(map(frozenset(options.required).__contains__, model.tokens), np.bool_)
    is_held = with_parts(model, is_required | np.isin(model.ids, fixed)) & is_token
    fixed = np.union1d(fixed, model.ids[is_held])
    if (slots := options.vocab_size - len(fixed)) <= 0:
        raise InputError(
            f"--vocab-size is {options.vocab_size:,}. Give a size from {len(fixed) + 1:,}: the bytes, the "
            "special and added tokens, and the required ones with their parts take an id each."
        )
    rows = np.flatnonzero(is_token & ~is_held & (lengths <= MAX_TOKEN_LENGTH))
    longest = int(lengths[rows].max(initial=2))
    with base.trainer(options.vocab_size, max_token_length=longest, unconstrained=True) as trainer:
        offered, held = model.rows.take(rows), model.rows.take(np.flatnonzero(is_held))
        objective = restricted(base.objective(trainer, [], slots), offered)
        objective = replace(requiring(objective, held), slots=slots)
        rows = rows[objective.allows(offered) & [*map(base.keeps_characters, offered.to_bytes())]]
        chosen = pruned(model, objective.counts, is_held, rows, slots, options.threads)
        return Assembly(base, trainer, objective).of_kept(model, np.union1d(fixed, model.ids[chosen]))


def _shrink_fewest(base: Base, options: ShrinkOptions) -> Resized:
    old, lengths = base.tokenizer, base.tokenizer.tokens.lengths
    is_required = np.fromiter(map(frozenset(options.required).__contains__, old.spellings), bool)
    candidates = np.flatnonzero((lengths > 1) & (lengths <= MAX_TOKEN_LENGTH) & ~is_required)
    longest = int(lengths[candidates].max(initial=2))
    with base.trainer(options.vocab_size, max_token_length=longest, unconstrained=True) as trainer:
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
        tokens, known = old.tokens.take(kept[kept < len(old.tokens)]), kept < base.size
        old_ids = Ragged(kept[known].astype(np.uint32), offsets_of(known))
        return Assembly(base, trainer, objective).of_tokens(tokens, old_ids, solution)
