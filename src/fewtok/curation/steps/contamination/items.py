"""The items of benchmark files, in any format that a corpus may have."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from fewtok.corpus import Corpus, Document, ReadOptions, Source, expand, fields, messages
from fewtok.corpus.messages import NoTextField, Remedies
from fewtok.runtime.errors import InputError

QUESTIONS = (
    *("question", "prompt", "problem", "problem_statement", "instruction", "query", "input", "ctx", "goal"),
    *("sentence_good", "premise", "text", "sentence"),
)
# These count only when they are long: a short answer is found in any text.
ANSWERS = ("answer", "solution", "canonical_solution", "code", "output", "response", "target")
NAMES = ("task_id", "id", "question_id", "instance_id")
PARAGRAPH_LINES = 20  # on average, at most

_NAME_FIELDS = "Name the fields with an item's text in --set contamination.fields=NAME"


class Item(NamedTuple):
    benchmark: str
    name: str
    questions: tuple[str, ...]
    answers: tuple[str, ...] = ()


def read_benchmarks(paths: Sequence[Path], wanted: Sequence[str]) -> list[Item]:
    items: list[Item] = []
    records = []
    for source in expand(paths):
        documents = _documents(source, wanted)
        found = [item for document in documents for item in _items(document, wanted)]
        if not found:
            raise InputError(f"The benchmark {source} holds no items. Check the path.")
        items += found
        records += [document.fields for document in documents if document.fields]
    for field in wanted if records else ():
        if not any(_strings(fields.look_up(record, field)) for record in records):
            known = messages.quoted_names(records[0])
            raise InputError(
                f"No benchmark has text in the field {field!r} (found: {known}). {_NAME_FIELDS}."
            )
    return items


def _documents(source: Source, wanted: Sequence[str]) -> list[Document]:
    """The records, read by the first of the fields that they have."""

    def read(field: str | None) -> list[Document]:
        options = ReadOptions(text_field=field, remedies=Remedies.of_side_file(_NAME_FIELDS))
        return list(Corpus([source], options=options).documents())

    candidates: Sequence[str | None] = wanted or (*QUESTIONS, None)
    for field in candidates[:-1]:
        with suppress(NoTextField):
            return read(field)
    return read(candidates[-1])


def _items(document: Document, wanted: Sequence[str]) -> Iterator[Item]:
    record = document.fields
    if not record:
        yield from _plain_items(document)
        return
    given = [record[name] for key in NAMES for name in fields.matching(record, key)]
    name = str(given[0]) if given and isinstance(given[0], str | int) else f"line {document.line}"
    if wanted:
        questions = [text for field in wanted for text in _strings(fields.look_up(record, field))]
        yield Item(document.source, name, tuple(questions))
    else:
        answers = [text for field in ANSWERS for text in _strings(fields.look_up(record, field))]
        yield Item(document.source, name, (document.text,), tuple(answers))


def _plain_items(document: Document) -> Iterator[Item]:
    """A text file has an item in each paragraph or, if it has few blank lines or none, in each line."""
    text, line = re.sub(r"\r\n?", "\n", document.text), document.line
    gaps = len(re.findall(r"\n[ \t]*\n\s*", text.strip()))
    paragraphs = gaps and len(re.findall(r"\S.*", text)) <= PARAGRAPH_LINES * (gaps + 1)
    for part in re.split(r"(?<=\n)(?=[ \t]*\n)" if paragraphs else r"(?<=\n)", text):
        if part.strip():
            first = line + part[: -len(part.lstrip())].count("\n")
            yield Item(document.source, f"line {first}", (part,))
        line += part.count("\n")


def _strings(value: Any) -> list[str]:
    return [each for each in (value if isinstance(value, list) else [value]) if isinstance(each, str)]
