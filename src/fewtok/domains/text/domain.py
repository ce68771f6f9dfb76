"""The text domain: the pass that counts it, with or without qualities, and later passes over it."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from fewtok.corpus import Corpus
from fewtok.counts import Counts
from fewtok.counts.accumulator import Accumulator, Pass, read_documents, read_texts
from fewtok.counts.quality_scores import Affinity, Rated
from fewtok.counts.reduce import Runner, Summary, feed, reduce
from fewtok.counts.statistics import Needs, StatisticsBuilder
from fewtok.domains.base import Domain
from fewtok.domains.text.field_quality import GivenQuality
from fewtok.domains.text.rating import LabelledSample, Rater
from fewtok.domains.text.token_counts import Replay, TokenCounter
from fewtok.runtime import progress
from fewtok.runtime.arrays import Array
from fewtok.runtime.errors import InputError
from fewtok.runtime.storage import StrPath
from fewtok.tokenizer.alphabet import BYTES, Alphabet
from fewtok.tokenizer.encoder import Encoder

if TYPE_CHECKING:
    from fewtok.domains.text.social import SocialModel


@dataclass(eq=False, repr=False)
class TextDomain(Domain):
    name = "text"
    alpha = 1.15

    _needs: Needs = field(
        default_factory=Needs, init=False
    )  # the last, by which later passes choose their text
    _replay: Replay | None = field(default=None, init=False)
    _social_models: "dict[float, SocialModel]" = field(default_factory=dict, init=False)  # by held-out share

    @property
    def alphabet(self) -> Alphabet:
        return BYTES

    @property
    def affinity(self) -> Affinity | None:
        strength = self.options.affinity
        return self._social_model(self._needs.holdout).embeddings.affinity(strength) if strength else None

    def rated(self, ordered: bool = False) -> Rated:
        """One row for each distinct piece or, if `ordered`, for each occurrence in a sample of documents."""
        if not ordered:
            rated = self.statistics(Needs(rated=True)).rated
            assert rated is not None
            return rated
        self._check_stored(Needs(rated=True))
        assert self.split
        rater = self._rater(Needs())
        sample = LabelledSample(self.split, len(rater.names), self.options.label_field)
        summary = self._rated_pass(rater, [sample], Needs(rated=True), self.runner)
        pieces, terms, labels, documents = sample.result()
        return Rated(
            pieces,
            np.ones(len(pieces), np.int64),
            BYTES.size,
            terms,
            rater.names,
            rater.weights,
            "arithmetic",
            labels=labels,
            documents=documents,
            stats=summary.stats,
            inputs=summary.inputs,
            specials=summary.specials,
        )

    def count_tokens(self, encoder: Encoder) -> Array:
        """How often each id occurs in the documents that the last `statistics` counted. Reads them again."""
        if self.stored:
            raise InputError(
                f"{self.stored.name} holds counts, and this needs documents. Give the corpus itself."
            )
        counter, how = (
            TokenCounter(encoder),
            self._pass("Counting tokens", Needs(holdout=self._needs.holdout)),
        )
        if self._replay:
            with progress.task(how.title):
                feed(self._replay.batches(self.specials), [counter], self.runner.threads)
        else:
            reduce(self._corpus, how, [counter], self.runner)
        return counter.partials()[0]

    def to_json(self) -> dict[str, Any]:
        description = super().to_json()
        for name in "dictionary", "embedding_model":
            if name in description["options"]:
                description["options"][name] = _without_root(description["options"][name])
        return description

    @cached_property
    def _corpus(self) -> Corpus:
        reading = replace(self.reading, long_piece=self.split.long_piece if self.split else None)
        return Corpus(self.files, texts=self.texts, options=reading)

    def _builder(self, needs: Needs) -> StatisticsBuilder:
        self._check_stored(needs)
        if self.stored and self.split is None and self.has_documents:
            raise InputError(
                f"{self.stored.name} has no split rule for text, so no text can be added to it. "
                "Give it alone."
            )
        if needs.alpha is not None and not 0 <= needs.alpha < np.inf:
            raise InputError(f"alpha is {needs.alpha}; give 0 or more.")
        self._needs, like = (
            needs,
            self.stored.first if self.stored else Counts.from_mapping({}, split=self.split),
        )
        terms = (self._rater_type.names, self._rater_type.weights) if needs.has_qualities else ()
        return StatisticsBuilder(needs, like, self.runner.threads, *terms)

    def _read(self, builder: StatisticsBuilder, needs: Needs) -> Sequence[Any]:
        accumulators, runner = builder.accumulators, self.runner
        if needs.has_sample and self._corpus.read_once:  # the tokens of all of it will be counted later
            self._replay = Replay()
            runner.warn_of_checkpoints("a corpus that includes a pipe")
            accumulators, runner = [*accumulators, self._replay], replace(runner, checkpoints=None)
        if needs.has_qualities:
            summary = self._rated_pass(self._rater(needs), accumulators, needs, runner)
        else:
            summary = reduce(self._corpus, self._pass("Counting", needs), accumulators, runner)
        builder.add_summary(summary)
        return summary.inputs

    def _pass(self, title: str, needs: Needs) -> Pass:
        read = read_documents if needs.has_qualities or needs.balance is not None else read_texts
        normalize = self.split.normalized if self.split else None
        return Pass(title, read, needs.holdout, tuple(self.specials), needs.balance, normalize=normalize)

    def _rated_pass(
        self, rater: Rater, accumulators: Sequence[Accumulator], needs: Needs, runner: Runner
    ) -> Summary:
        how = self._pass("Rating", needs)
        if runner.cluster or runner.checkpoints:
            files = self._corpus.part([source for source in self._corpus.sources if source.size is not None])
            rater.calibrate(how.batches(files))
        summary = reduce(self._corpus, how, [rater, *accumulators], runner)
        rater.report(summary.stats.documents)
        return summary

    @property
    def _rater_type(self) -> type[Rater]:
        if self.options.quality_from != "social":
            return GivenQuality
        from fewtok.domains.text.social import SocialQuality

        return SocialQuality

    def _rater(self, needs: Needs) -> Rater:
        if self.options.quality_from != "social":
            return GivenQuality(self.reading.on_error, self.options, self.options.quality_scale)
        from fewtok.domains.text.social import SocialQuality

        return SocialQuality(self.reading.on_error, self._social_model(needs.holdout))

    def _social_model(self, holdout: float) -> "SocialModel":
        from fewtok.domains.text.social import SocialModel

        if holdout not in self._social_models:
            if once := self._corpus.read_once:
                raise InputError(
                    f"{'`texts`' if once[0] not in self.sources else once[0]} can be read only once, "
                    "and this job reads it again. Save it to a file, and give that."
                )
            assert self.split
            self._social_models[holdout] = SocialModel(
                self._corpus, self.split, holdout, self.options, self.runner
            )
        return self._social_models[holdout]


def _without_root(given: StrPath) -> str:
    """A manifest holds no absolute path: one is taken from the current folder, or else cut to its name."""
    path = Path(given)
    if not path.is_absolute():
        return path.as_posix()
    return path.relative_to(Path.cwd()).as_posix() if path.is_relative_to(Path.cwd()) else path.name
