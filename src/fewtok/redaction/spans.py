"""Spans of text to redact, and replacing them with placeholders."""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterable, Sequence
from itertools import accumulate, chain
from typing import Literal, NamedTuple, get_args

PiiKind = Literal["email", "phone", "ip-address", "card-number", "iban", "national-id"]
SecretKind = Literal["api-key", "private-key", "jwt", "password", "secret"]
PII_KINDS: tuple[PiiKind, ...] = get_args(PiiKind)
SECRET_KINDS: tuple[SecretKind, ...] = get_args(SecretKind)

_MAX_ROUNDS = 8


class Span(NamedTuple):
    start: int
    end: int
    kind: str


class Redacted(NamedTuple):
    kind: str
    value: str
    at: int


Finder = Callable[[str], Iterable[Span]]


def placeholder(kind: str) -> str:
    return f"[{kind.upper().replace('-', '_')}]"


_PLACEHOLDER = re.compile("|".join(re.escape(placeholder(kind)) for kind in PII_KINDS + SECRET_KINDS))


def before(text: str, at: int, reach: int) -> str:
    """The context before `at`. Placeholders are masked, lest [PHONE] be taken as a cue for what follows."""
    lead = text[max(0, at - reach - 16) : at]
    return (_PLACEHOLDER.sub("[x]", lead) if "]" in lead else lead)[-reach:]


def merged(found: Iterable[Span]) -> list[Span]:
    """In order. Spans that overlap become one, of the first one's kind."""
    spans: list[Span] = []
    for span in sorted(found, key=lambda span: span.start):
        if spans and span.start < spans[-1].end:
            spans[-1] = spans[-1]._replace(end=max(span.end, spans[-1].end))
        else:
            spans.append(span)
    return spans


def _placeholder_of(text: str, span: Span) -> str:
    return placeholder(span.kind)


def redact_values(
    values: list[str],
    gaps: Sequence[str],
    finders: Sequence[Finder],
    substitute: Callable[[str, Span], str] = _placeholder_of,
) -> list[Redacted]:
    """Redact `values` in place, as parts of one text in which each has its gap before it, and one gap ends.

    Redacting one thing can expose another, so the finders take turns until none finds more. If that does not
    end soon, all that follows the next find goes, which keeps the time linear.
    """
    redacted: list[Redacted] = []
    text, clean = _joined(values, gaps), 0
    for turn in range((_MAX_ROUNDS + 1) * len(finders)):
        if spans := merged(finders[turn % len(finders)](text)):
            if turn >= _MAX_ROUNDS * len(finders):
                spans = [spans[0]._replace(end=len(text))]
            redacted += [Redacted(kind, text[start:end], start) for start, end, kind in spans]
            _replace(values, gaps, spans, [substitute(text, span) for span in spans])
            text, clean = _joined(values, gaps), 0
        elif (clean := clean + 1) == len(finders):
            break
    return redacted


def redact_text(text: str, finders: Sequence[Finder]) -> str:
    redact_values(values := [text], ("", ""), finders)
    return values[0]


def _joined(values: list[str], gaps: Sequence[str]) -> str:
    if len(values) == 1:
        return gaps[0] + values[0] + gaps[1]
    return "".join(chain.from_iterable(zip(gaps, values, strict=False))) + gaps[-1]


def _replace(values: list[str], gaps: Sequence[str], spans: list[Span], substitutes: list[str]) -> None:
    """A span that runs over several values leaves its substitute in each."""
    ends = list(accumulate(len(gap) + len(value) for gap, value in zip(gaps, values, strict=False)))
    pieces: dict[int, list[str]] = {}
    done: dict[int, int] = {}
    for span, substitute in zip(spans, substitutes, strict=True):
        for number in range(bisect_right(ends, span.start), len(values)):
            if (start := ends[number] - len(value := values[number])) >= span.end:
                break
            if value:
                kept = value[done.get(number, 0) : max(0, span.start - start)]
                pieces.setdefault(number, []).extend((kept, substitute))
                done[number] = span.end - start
    for number, parts in pieces.items():
        values[number] = "".join([*parts, values[number][done[number] :]])
