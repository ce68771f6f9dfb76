"""Counting each group of documents by itself, for --balance."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from fewtok.corpus import Document, ReadStats, to_utf8
from fewtok.corpus.corpus import BATCH_BYTES
from fewtok.corpus.fields import look_up
from fewtok.corpus.groups import group_of
from fewtok.corpus.messages import quoted_names
from fewtok.counts.counting import described
from fewtok.counts.rereading import Rereading
from fewtok.counts.sorting import sum_sorted
from fewtok.counts.table import Counts
from fewtok.counts.tally import Tally
from fewtok.runtime import progress
from fewtok.runtime.arrays import Ragged
from fewtok.runtime.errors import InputError, no_text
from fewtok.runtime.work import Workers
from fewtok.split import SplitRule

MAX_GROUPS = 2_000


def count_groups(
    text: Rereading, field: str, split: SplitRule, workers: Workers
) -> tuple[Counts, dict[str, Counts]]:
    """In place of `text.count`: all the counts, and those of each value of a field, by name."""
    tallies: dict[str, Tally] = {}
    found = Counter[str]()
    corpus, sides, kept = text.corpus, text.first_pass(), ReadStats()
    with progress.task("Counting", corpus.size) as task:
        for name, whole in _grouped_batches(corpus.documents(), field):
            for batch in sides.kept([whole]):
                runs = text.specials.remove(batch)
                (tallies.get(name) or tallies.setdefault(name, Tally())).add(split.cut(runs.rows)[0])
                found.update(runs.found)
                kept += ReadStats(len(batch), len(batch.values))
            task.update(corpus.position, f"{corpus.stats.documents:,} documents")
    if not tallies:
        raise no_text()
    groups = {
        name: Counts(*sum_sorted([tallies.pop(name).contents()], np.dtype(np.uint8), workers), split=split)
        for name in sorted(tallies)
    }
    whole_counts = replace(Counts.merge(groups.values(), workers.count), stats=kept, specials=found)
    return described(whole_counts, corpus), groups


def one_group_of(document: Document, field: str) -> str:
    name = group_of(document.fields, document.source, field)
    if name is None or isinstance(look_up(document.fields, field), list | dict):
        raise InputError(
            f"{document.source}, line {document.line}: the field {field!r} names no group "
            f"(the record has: {quoted_names(document.fields) or 'only text'}). "
            "Give --balance a field that every record has, or `file`."
        )
    return name


def _grouped_batches(documents: Iterable[Document], field: str) -> Iterator[tuple[str, Ragged]]:
    waiting: dict[str, list[bytes]] = {}
    names, size = set(), 0
    for document in documents:
        names.add(name := one_group_of(document, field))
        if len(names) > MAX_GROUPS:
            raise InputError(
                f"{document.source}, line {document.line}: the field {field!r} has more than "
                f"{MAX_GROUPS:,} values. Give --balance a field that names a kind of document, such as lang."
            )
        waiting.setdefault(name, []).append(data := to_utf8(document.text))
        size += len(data)
        if size >= 4 * BATCH_BYTES:
            yield from ((name, Ragged.of_bytes(rows)) for name, rows in waiting.items())
            waiting, size = {}, 0
    yield from ((name, Ragged.of_bytes(rows)) for name, rows in waiting.items())
