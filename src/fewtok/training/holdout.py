"""`--holdout` and `--report`: text that training does not see, and a tokenizer set beside BPE on it."""

import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

import numpy as np

from fewtok.corpus import Inputs, Source, expand
from fewtok.corpus.output_guard import protect_inputs
from fewtok.counts import Counts
from fewtok.counts.accumulator import document_keys
from fewtok.counts.spool import Spool
from fewtok.counts.statistics import Statistics
from fewtok.counts.text_samples import Excerpts
from fewtok.domains import corpus_for
from fewtok.measure.bootstrap import BUCKETS, Resampler, buckets_of, interval
from fewtok.measure.report import check_report_output
from fewtok.objective.objective import token_usage
from fewtok.runtime import array_files, progress
from fewtok.runtime.arrays import Array, Ragged
from fewtok.runtime.errors import InputError, no_text
from fewtok.runtime.storage import StrPath
from fewtok.tokenizer import Tokenizer
from fewtok.tokenizer.encoder import Encoder
from fewtok.tokenizer.manifest import HoldoutEntry, input_files
from fewtok.training.assembly import record
from fewtok.training.merges import Merges, train_merges
from fewtok.training.methods import Trainer
from fewtok.training.result import HeldOut, Trained, change_percent


class Holdout:
    """Held-out inputs are read at once. A held-out share comes with the statistics of the corpus."""

    def __init__(self, trainer: Trainer) -> None:
        options, domain = trainer.options, trainer.domain
        self._trainer, self._merges = trainer, cast(Merges | None, None)
        self._text: Spool | None = None
        self._inputs: list[dict[str, Any]] = []
        self._passages: tuple[str, ...] = ()  # of the held-out text, or else of the training text
        self.excerpts_wanted = options.passages if options.report else 0
        is_apart = options.holdout is not None and options.holdout_share is None
        sources = expand(cast(Inputs, options.holdout)) if is_apart else []
        if options.report:
            check_report(options.report, options.output, [*domain.sources, *sources], options.overwrite)
            if not domain.alphabet.is_bytes:
                raise InputError(
                    "--report shows words and passages, so it is for text. "
                    "Leave it out, and run `fewtok compare --report` on the result."
                )
        if is_apart:
            _check_apart(sources, domain.sources)
            self._read(sources)

    def after_reading(self, statistics: Statistics) -> Statistics:
        """Takes the held-out share from them, or checks that no held-out file was trained on."""
        if self._text is None:
            self._text, self._passages = statistics.held_out, statistics.excerpts
        trained_on = {entry.get("sha256"): entry.get("name") for entry in statistics.counts.inputs}
        for entry in self._inputs:
            if entry["size"] and entry["sha256"] in trained_on:
                raise InputError(
                    f"--holdout: {entry['name']} has the same content as the training input "
                    f"{trained_on[entry['sha256']]}. Leave one of them out."
                )
        return statistics

    def beside_bpe(self, trained: Trained, slots: int) -> Trained:
        """BPE gets as many slots, at most the trainer's. It sees no qualities, and obeys no constraint."""
        tokenizer, trainer, held_out = trained.tokenizer, self._trainer, None
        bpe = None if trainer.options.method == "bpe" else self._bpe(trained.counts, slots)
        if (text := self._text) is not None:
            held_out = _scored(text, tokenizer, bpe, trainer.workers.count)
            inputs = input_files(self._inputs) or None
            entry = HoldoutEntry(held_out.documents, held_out.bytes, trainer.options.holdout_share, inputs)
            record(tokenizer, holdout=entry)
        return replace(trained, bpe=bpe, held_out=held_out, passages=self._passages)

    def _read(self, sources: list[Source]) -> None:
        domain = self._trainer.domain
        corpus, excerpts = (
            corpus_for(domain.alphabet, sources, domain.reading),
            Excerpts(self.excerpts_wanted),
        )
        self._text = Spool()
        with progress.task("Reading the held-out text", corpus.size) as task:
            for batch in corpus.batches():
                self._text.add(batch)
                excerpts.add_texts(batch)
                task.update(corpus.position, f"{corpus.stats.documents:,} documents")
        if not corpus.stats.documents:
            raise no_text("The inputs of --holdout")
        self._inputs, self._passages, self.excerpts_wanted = corpus.manifest(), tuple(excerpts.texts), 0

    def _bpe(self, counts: Counts, slots: int) -> Tokenizer:
        """A smaller BPE vocabulary is the start of a larger one, so one training serves a sweep."""
        trainer, alphabet = self._trainer, self._trainer.domain.alphabet
        self._merges = self._merges or train_merges(
            counts, trainer.slots, max_length=trainer.options.max_length
        )
        pairs = self._merges.pairs[:slots]
        offsets = self._merges.tokens.offsets[: alphabet.size + len(pairs) + 1]
        tokens = Ragged(self._merges.tokens.values[: offsets[-1]], offsets)
        uses = token_usage(Encoder(counts.split, tokens, pairs, alphabet), counts, trainer.workers.count)
        return Tokenizer(
            counts.split,
            tokens,
            alphabet=alphabet,
            merges=pairs,
            specials=trainer.specials,
            token_counts=uses.counts,
            token_documents=uses.documents,
        )


def _check_apart(held: list[Source], training: list[Source]) -> None:
    taken = {os.path.realpath(source) for source in training}
    for source in held:
        if os.path.realpath(source) in taken:
            raise InputError(
                f"--holdout: {source} is also among the training inputs. "
                "Move it out of them, or give --holdout a share such as 0.05."
            )
        if array_files.is_array_file(source):
            raise InputError(f"--holdout: {source} holds counts, not documents. Give the text itself.")


def check_report(report: StrPath, output: StrPath | None, read: Iterable[StrPath], overwrite: bool) -> None:
    """Refuse a report that could not be written, or that would take the place of something else."""
    protect_inputs([report], read)
    place, folder = Path(report).resolve(), Path(output).resolve() if output else None
    if folder and folder.is_relative_to(place):
        raise InputError(f"{report} is in the way of the folder {output}. Choose another path for --report.")
    if folder and place.is_relative_to(folder) and place.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{report} might replace a file of the tokenizer. Give a name that ends in .html.")
    check_report_output(report, overwrite=overwrite)


def _scored(text: Spool, tokenizer: Tokenizer, bpe: Tokenizer | None, threads: int | None) -> HeldOut:
    tokenizers = [tokenizer, bpe] if bpe else [tokenizer]
    documents = np.zeros((1, BUCKETS), np.int64)
    tokens = np.zeros((len(tokenizers), BUCKETS), np.int64)
    seen: list[Array] = [np.zeros(each.vocab_size, np.bool_) for each in tokenizers]
    with progress.task("Encoding the held-out text", text.documents) as task:
        for batch in text:
            buckets = buckets_of(document_keys(batch))
            np.add.at(documents[0], buckets, 1)
            for row, each in enumerate(tokenizers):
                ids = each.encoder.encode_batch(batch, threads)
                np.add.at(tokens[row], buckets, ids.lengths)
                seen[row][ids.values] = True
            task.update(int(documents.sum()), f"{tokens[0].sum():,} tokens")

    totals, used = tokens.sum(axis=1).tolist(), [int(ids.sum()) for ids in seen]
    own = text.documents, text.bytes // tokenizer.alphabet.width, totals[0], used[0]
    if not bpe:
        return HeldOut(*own)
    resampler = Resampler(documents, seed=0)
    ours, theirs = resampler.totals(tokens)
    ends = interval(100 * (ours / theirs - 1)[None], resampler.enough)[0].tolist()
    return HeldOut(*own, totals[1], used[1], change_percent(*totals), ends if resampler.enough[0] else None)
