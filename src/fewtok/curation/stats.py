"""Counting the documents and tokens of each source: those read, kept, and removed by each step."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from fewtok.corpus.groups import NO_VALUE, OTHERS, group_of, label_of
from fewtok.corpus.sources import origin_of
from fewtok.curation.executor import Outcome
from fewtok.curation.manifest import BYTES_PER_TOKEN, SourceStats

if TYPE_CHECKING:
    from fewtok.tokenizer.backends import AnyTokenizer

MAX_SOURCES = 1000


class SourceCounter:
    """A source is a value of the field `by`, or else of `source`, or else the input's first folder."""

    def __init__(
        self, steps: Sequence[str], by: str | None, tokenizer: "AnyTokenizer | None", threads: int | None
    ) -> None:
        self._steps, self._by = steps, by
        self._tokenizer, self._threads = tokenizer, threads
        self._sources: dict[str, SourceStats] = {}
        self.total = self._empty("")
        self.found_field = False  # whether any record has the field `by`

    @property
    def sources(self) -> list[SourceStats]:
        return [self._sources[name] for name in sorted(self._sources)]

    def add(self, outcomes: Sequence[Outcome]) -> None:
        changed = [outcome for outcome in outcomes if _is_rewritten(outcome)]
        texts = [outcome.page.text for outcome in outcomes] + [outcome.final_text for outcome in changed]
        tokens = self._count_tokens(texts, [*outcomes, *changed])
        recounted = iter(tokens[len(outcomes) :])
        for outcome, before in zip(outcomes, tokens, strict=False):
            after = next(recounted) if _is_rewritten(outcome) else before
            name = self._source_name(outcome)
            if name not in self._sources and len(self._sources) >= MAX_SOURCES:
                name = OTHERS
            if name not in self._sources:
                self._sources[name] = self._empty(name)
            for stats in self._sources[name], self.total:
                stats.documents += 1
                stats.tokens += before
                if outcome.step:
                    stats.removed[outcome.step] += 1
                    stats.tokens_removed[outcome.step] += before
                else:
                    stats.kept += 1
                    stats.tokens_kept += after
                    stats.tokens_rewritten += before - after

    def _empty(self, name: str) -> SourceStats:
        zeros = dict.fromkeys(self._steps, 0)
        return SourceStats(name=name, removed=zeros, tokens_removed=zeros.copy())

    def _count_tokens(self, texts: Sequence[str], outcomes: Sequence[Outcome]) -> list[int]:
        if not self._tokenizer:
            return [-(-len(text if text.isascii() else text.encode()) // BYTES_PER_TOKEN) for text in texts]
        pages = [outcome.page for outcome in outcomes]
        with self._tokenizer.locating_failure(texts, lambda n: f"{pages[n].source}, line {pages[n].line}"):
            return list(self._tokenizer.encode_batch(texts, self._threads).lengths.tolist())

    def _source_name(self, outcome: Outcome) -> str:
        page, fields = outcome.page, outcome.final_fields
        if self._by is None:
            value = fields.get("source")
            return label_of(value if value and isinstance(value, str) else origin_of(page.source)) or NO_VALUE
        name = group_of(fields, page.source, self._by) or label_of(outcome.added.get(self._by))
        self.found_field |= name is not None
        return name or NO_VALUE


def _is_rewritten(outcome: Outcome) -> bool:
    return not outcome.step and outcome.final_text is not outcome.page.text
