"""`adapt`: read, extend the tokenizer, train the new rows, and score the model before and after."""

from dataclasses import replace
from typing import Any

import numpy as np
import torch

from fewtok.corpus import Corpus, ReadOptions
from fewtok.corpus.sources import source_of_texts
from fewtok.learn.adapt.chats import REPLY_TOKENS, chat_prompts
from fewtok.learn.adapt.options import AdaptOptions
from fewtok.learn.adapt.pretrained import Pretrained
from fewtok.learn.adapt.result import FOLDER, Adapted
from fewtok.learn.adapt.rows import displaced_ids
from fewtok.learn.adapt.scoring import MAX_HELD_OUT_BYTES, hold_out, read_documents, scores, start_id
from fewtok.learn.adapt.token_stream import TokenStream
from fewtok.learn.adapt.training import RowTrainer
from fewtok.learn.device import pick_device, torch_threads
from fewtok.options import takes
from fewtok.runtime import progress
from fewtok.runtime.arrays import Ragged
from fewtok.runtime.checkpoints import Folder, open_folder
from fewtok.runtime.errors import InputError, warn
from fewtok.runtime.outputs import check_distinct, check_folder_output
from fewtok.tokenizer import Tokenizer
from fewtok.tokenizer.backends.pretrained import as_tokenizer
from fewtok.training.resize import Resized, extend, shrink
from fewtok.training.resize.drift import sample_text

MAX_TEXT_BYTES, MAX_ORDINARY_BYTES = 250_000_000, 20_000_000
HELD_OUT, HELD_OUT_ORDINARY = 0.05, 0.1
TOLERANCE = {"new": 0.0, "ordinary": 0.01}  # of the base's bits per byte, before a warning


@takes(AdaptOptions)
def adapt(options: AdaptOptions) -> Adapted:
    """Give a pretrained model `add` tokens for a corpus, and train their rows. Its layers do not change.

    The options are those of `fewtok adapt`.
    """
    outputs = [] if options.output is None else [options.output]
    check_distinct(outputs, [options.model])
    for output in outputs:
        check_folder_output(output, FOLDER, overwrite=options.overwrite)
    device = pick_device(options.device)
    with (
        progress.shown(options.progress),
        torch_threads(options.threads),
        open_folder(options.checkpoints, outputs) as checkpoints,
    ):
        try:
            result = _adapted(options, device, checkpoints)
        except torch.cuda.OutOfMemoryError as error:
            raise InputError(
                "The GPU is out of memory. Lower --batch-tokens, or give --device cpu."
            ) from error
        for output in outputs:
            result.save(output, options.overwrite)
    _warn_of_losses(result)
    return result


def _adapted(options: AdaptOptions, device: torch.device, checkpoints: Folder | None) -> Adapted:
    reading = options.part(ReadOptions)
    corpus = Corpus(options.inputs, texts=options.texts, options=reading)
    usual = (
        Corpus(texts=sample_text()) if options.ordinary is None else Corpus(options.ordinary, options=reading)
    )
    test = None if options.test is None else Corpus(options.test, options=reading)
    with progress.task("Loading the model"):
        base, original = Pretrained(options.model, device), as_tokenizer(options.model)

    if test is None:
        text, held = hold_out(read_documents(corpus, MAX_TEXT_BYTES, "new"), HELD_OUT, "new")
    else:
        held = read_documents(test, MAX_HELD_OUT_BYTES, "held-out")
        text = read_documents(corpus, MAX_TEXT_BYTES, "new", avoid=held)
    ordinary = read_documents(usual, MAX_ORDINARY_BYTES, "ordinary")
    ordinary, held_ordinary = hold_out(ordinary, HELD_OUT_ORDINARY, "ordinary")
    held_out = {"new": held, "ordinary": held_ordinary}

    kept, extension, parts = _extended(options, original, text, ordinary)
    tokenizer, start = extension.tokenizer, start_id(kept)
    before = scores(base, original, held_out, options.test_bytes, "Scoring the base")
    base.resize(extension.old_ids, extension.base_size)
    with progress.task("Starting the new rows"):
        stream = TokenStream.of(tokenizer.encode_batch(text, threads=options.threads), start)
        usual_stream = TokenStream.of(kept.encode_batch(ordinary, threads=options.threads), start)
        displaced = displaced_ids(kept, parts, stream.ids.numpy(), usual_stream.ids.numpy())
        trained = torch.from_numpy(np.append(displaced, np.arange(kept.vocab_size, tokenizer.vocab_size)))
        parts = Ragged.joined([Ragged(displaced, np.arange(len(displaced) + 1)), parts])
        replies = base.reply_states(chat_prompts(kept, ordinary), REPLY_TOKENS, kept.vocab_size)
        trainer = RowTrainer(base, trained, parts, stream, usual_stream, replies, options)
    history = trainer.train(checkpoints)
    after = scores(base, tokenizer, held_out, options.test_bytes, "Scoring the result")
    dropped = original.vocab_size - kept.vocab_size
    return Adapted(base.as_stored(), extension, dropped, displaced.tolist(), history, before, after)


def _extended(
    options: AdaptOptions, original: Tokenizer, text: Ragged, ordinary: Ragged
) -> tuple[Tokenizer, Resized, Ragged]:
    """The base's tokens that stay, their extension, and those of them that spell each new token."""
    if options.drop >= original.vocab_size:
        raise InputError(
            f"--drop is {options.drop:,}, and the base has {original.vocab_size:,} ids. Give fewer."
        )
    texts, usual = text.to_bytes(), ordinary.to_bytes()
    shared: dict[str, Any] = {"threads": options.threads, "ordinary": [source_of_texts(usual)]}
    shrunk = None
    if options.drop:
        shrunk = shrink(
            original, texts=texts + usual, vocab_size=original.vocab_size - options.drop, **shared
        )
    kept = shrunk.tokenizer if shrunk else original
    extension = extend(
        kept,
        texts=texts,
        add=options.add,
        split=options.split,
        special=options.special,
        unconstrained=options.unconstrained,
        **shared,
    )
    old_ids = extension.old_ids
    if len(old_ids) == kept.vocab_size:
        raise InputError("The text has no use for a new token. Give more, or text that is new to the model.")
    if shrunk:
        in_base = Ragged(shrunk.old_ids.values[old_ids.values], old_ids.offsets)
        extension = replace(extension, old_ids=in_base, base=shrunk.base, base_size=shrunk.base_size)
    return kept, extension, old_ids.take(np.arange(kept.vocab_size, len(old_ids)))


def _warn_of_losses(result: Adapted) -> None:
    remedies = {
        "new": "Train for more --minutes or on more text, or --add fewer tokens.",
        "ordinary": "Give more --ordinary text and --minutes"
        + ", or --drop fewer" * bool(result.dropped)
        + ".",
    }
    for name, tolerance in TOLERANCE.items():
        if (loss := result.after[name].bits_per_byte / result.before[name].bits_per_byte - 1) > tolerance:
            warn(f"On {name} text the model takes {loss:.1%} more bits than its base. {remedies[name]}")
