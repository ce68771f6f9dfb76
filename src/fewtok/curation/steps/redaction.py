"""The steps `secrets` and `pii`, which redact every field of a record."""

import re
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Any, ClassVar

from fewtok.corpus.fields import SEPARATOR
from fewtok.curation.record_editing import EditablePage, SerializedFields
from fewtok.curation.step import Account, Finding, Judge, Listing, Options, Step
from fewtok.redaction.pii import REGIONS, find_pii
from fewtok.redaction.secrets import find_secrets
from fewtok.redaction.spans import (
    PII_KINDS,
    SECRET_KINDS,
    Finder,
    PiiKind,
    Redacted,
    SecretKind,
    Span,
    before,
    placeholder,
    redact_text,
    redact_values,
)
from fewtok.runtime.errors import InputError

# Kinds that may be known only by the words before them, which a second mention can lack.
_KNOWN_BY_CONTEXT = ("password", "secret", "phone", "card-number", "national-id")
_MAX_REPEATS = 100
_MAX_SCREENED_LENGTH = 8000  # a longer text often has a find, and would then be searched once too often
_IN_STRING = re.compile(r"""(?:"[^"]*+"|'[^']*+'|[^"'#/]|/(?![/*]))*+(?:"[^"]*+|'[^']*+)""")


class Redactor(Step[Options]):
    """Puts a placeholder for each span that `find` gives, in every record and all of it: see `redact`."""

    noun: ClassVar[str]

    def find(self, text: str) -> Iterator[Span]:
        raise NotImplementedError

    def conceal(self, text: str) -> str:
        return redact_text(text, [self.find])

    def judge(self) -> Judge:
        return _RedactionJudge(self.noun)


def redact(
    editables: Sequence[EditablePage], steps: Sequence[Redactor[Any]]
) -> dict[int, list[Finding | None]]:
    """Redact each record's text, then all its other fields. Returns the steps' findings by record."""
    finders: list[Finder] = [step.find for step in steps]
    pages = [editable.page for editable in editables]
    # Most records hold nothing, and one search of a whole batch shows that far sooner than one of each.
    found = {number for number, page in enumerate(pages) if len(page.text) > _MAX_SCREENED_LENGTH}
    texts = [
        ""
        if number in found
        else f"{page.text}{SEPARATOR}{SerializedFields(page.fields, page.text)}{SEPARATOR}"
        for number, page in enumerate(pages)
    ]
    ends, whole = list(accumulate(map(len, texts))), "".join(texts)
    found |= {
        number
        for find in finders
        for span in find(whole)
        for number in range(bisect_right(ends, span.start), bisect_left(ends, span.end) + 1)
    }
    return {number: _findings(editables[number], steps, finders) for number in sorted(found)}


def _findings(
    editable: EditablePage, steps: Sequence[Redactor[Any]], finders: list[Finder]
) -> list[Finding | None]:
    in_text, in_fields = _redact(editable, finders)
    known = {each.value: each.kind for each in in_text + in_fields if each.kind in _KNOWN_BY_CONTEXT}
    if known and (repeats := _Repeats(known)).are_in(editable):
        more = _redact(editable, [repeats, *finders])
        in_text, in_fields = in_text + more[0], in_fields + more[1]
    findings: list[Finding | None] = []
    for step in steps:
        counts = Counter(each.kind for each in in_text + in_fields if each.kind in step.options.kinds)
        at = next((each.at for each in in_text if each.kind in counts), None)
        text = None if at is None else editable.page.text
        findings.append(Finding(text=text, counts=counts, at=at or 0) if counts else None)
    return findings


def _redact(editable: EditablePage, finders: Sequence[Finder]) -> tuple[list[Redacted], list[Redacted]]:
    parts, gaps = editable.text_parts()
    if in_text := redact_values(parts, gaps, finders, _Substitutes(editable)):
        editable.set_parts(parts)
    fields = SerializedFields(editable.record, editable.page.text)
    values, gaps = fields.values_and_gaps()
    if in_fields := redact_values(values, gaps, finders):
        editable.set_fields(fields, values)
    return in_text, in_fields


class _Repeats:
    """Finds again the values that were found in one record."""

    def __init__(self, kinds: dict[str, str]) -> None:
        self._kinds = kinds
        values = sorted(list(kinds)[:_MAX_REPEATS], key=len, reverse=True)
        self._pattern = re.compile(rf"(?:{'|'.join(map(re.escape, values))})(?![A-Za-z0-9])")

    def __call__(self, text: str) -> Iterator[Span]:
        for match in self._pattern.finditer(text):
            if not re.search(r"[A-Za-z0-9]\Z", text[max(0, match.start() - 1) : match.start()]):
                yield Span(*match.span(), self._kinds[match[0]])

    def are_in(self, editable: EditablePage) -> bool:
        text = editable.page.text
        return any(map(self._pattern.search, [text, str(SerializedFields(editable.record, text))]))


class _Substitutes:
    """In a program's strings a host becomes an address kept for examples, so that it still parses."""

    def __init__(self, editable: EditablePage) -> None:
        self._page = editable.page
        self._hosts: dict[str, int] = {}

    def __call__(self, text: str, span: Span) -> str:
        host = text[span.start : span.end]
        if span.kind == "ip-address" and len(host) < 40 and self._page.kind == "code":
            line = before(text, span.start, 200).rpartition("\n")[2]
            if _IN_STRING.fullmatch(line):
                number = self._hosts.setdefault(host, len(self._hosts) % 254 + 1)
                return f"2001:db8::{number}" if ":" in host else f"203.0.113.{number}"  # RFC 3849 and 5737
        return placeholder(span.kind)


class _RedactionJudge(Judge):
    def __init__(self, noun: str) -> None:
        super().__init__()
        self._noun = noun

    def account(self) -> Account:
        rows = [(kind, placeholder(kind), count) for kind, count in sorted(self.counts.items())]
        listing = Listing(f"{self._noun} by kind", ("Kind", "Placeholder", "Redacted"), rows)
        summary = f"{self._noun} redacted: {self.counts.total():,}."
        return Account(super().account().values, summary, [listing] if rows else [])


@dataclass(frozen=True)
class SecretsOptions:
    kinds: tuple[SecretKind, ...] = SECRET_KINDS


class Secrets(Redactor[SecretsOptions]):
    name = "secrets"
    description = "Redacts providers' keys, private keys, web tokens, and passwords in URLs and assignments."
    options_type = SecretsOptions
    noun = "Secrets"

    def find(self, text: str) -> Iterator[Span]:
        return find_secrets(text, self.options.kinds)


@dataclass(frozen=True)
class PiiOptions:
    kinds: tuple[PiiKind, ...] = PII_KINDS
    regions: tuple[str, ...] = REGIONS


class Pii(Redactor[PiiOptions]):
    name = "pii"
    description = "Redacts e-mail and IP addresses, and phone, card, bank account and national numbers."
    options_type = PiiOptions
    noun = "Personal details"

    def __init__(self, options: PiiOptions) -> None:
        super().__init__(options)
        from phonenumbers import SUPPORTED_REGIONS  # slow to load, and only this step needs it

        self._regions = tuple(region.upper() for region in options.regions)
        if unknown := sorted(set(self._regions) - SUPPORTED_REGIONS):
            raise InputError(f"pii.regions holds {unknown[0]!r}. Give ISO 3166 codes, such as DE or IN.")

    def find(self, text: str) -> Iterator[Span]:
        return find_pii(text, self.options.kinds, self._regions)
