"""Secrets that only their place gives away: in a URL, a header or an assignment."""

import math
import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain

from fewtok.redaction.spans import Span

_URL = re.compile(rb"""://[^\s/:@"'<>]{0,80}+:([^\s/"'<>]{3,128})@([\w.-]{1,255}+)""")
_URL_TOKEN = re.compile(rb"://([\w.~%+=-]{16,2048}+)(?::(?:x-oauth-basic)?)?@")  # a user part that is a token
# Of a signed URL, as S3, Google, Azure and CloudFront write one. In markup a semicolon ends `&amp;`.
_SIGNATURE = re.compile(rb"sig(?:nature)?(?:(?<=[?&;-]sig)|(?<=[?&;-]signature))=([\w.~%+/=-]{16,2048}+)")
_ASSIGNED = (
    rb"""(?:[_-]?(?:key|base|value|string|prod|\d))?\\?["'`]?\]?(?:: ?(?:str|string|&str))?[ \t]{0,24}"""
    rb"""(?:=>|:=|[=:>]|["'], ?(?=["']))[ \t]{0,8}"""
    rb"""(?:b?\\?(["'`])([^\s"'`\\]{6,512}+)\\?\1|([^\s"'`,;&<>(){}\[\]\\]{6,512}+)(?=[\s,;&<"'`]|$))"""
)
# A pattern that starts with a literal is found many times faster than one that starts with a choice.
_NAMES = [
    (kind, re.compile(name + _ASSIGNED))
    for kind, name in (
        ("password", rb"pass(?:word|wd|phrase|(?<=[_-]pass))"),
        ("password", rb"pwd"),
        ("secret", rb"secret"),
        ("secret", rb"token"),
        (
            "secret",
            rb"key(?:(?<=(?:api|app)key)|(?<=(?:api|app)[ _-]key)|(?<=auth[_-]key)|(?<=accesskey)"
            rb"|(?<=(?:access|master|client)[_-]key)|(?<=(?:private|account|signing|license)key)"
            rb"|(?<=(?:private|account|signing|license)[_-]key)|(?<=encryption[_-]key))",
        ),
    )
]
_HEADER = re.compile(
    rb"""authorization["']?\]?[:=, ]{1,4}["']?(?:bearer|basic|token) ([\w.~+/=-]{16,2048}+)"""
)
_STAND_IN = re.compile(
    rb"pass(?:word|wd)|secret|example|change.?me|your|dummy|sample|placeholder|redacted|xxx|\*\*|\.\.\."
    rb"|^(?:my|test|foo|bar|baz|pass|pwd|pw|token|user|admin|guest|root|postgres)+[\d_-]*$"
    rb"|^[$%]\w+%?$|^\$\d[a-z]?\$|[$#%][{(]|\{\w*\}|\{\{|^[<\[].*[>\]]$|^[~.]{0,2}/[a-z]+/|://"
)
_NAME_OR_PATH = re.compile(rb"[$@:*!&-]*[A-Za-z_]\w*(?:(?:\.|::|->|-|/)[A-Za-z_]\w*)+[.:!?]?")
_WORDS = re.compile(rb"[A-Z]?[a-z]{3,}|(?<![A-Za-z0-9])[A-Z]{3,}(?![A-Za-z0-9])")


def find(data: bytes) -> Iterator[Span]:
    lower = data.lower()
    for match in _URL.finditer(lower):
        value, host = data[slice(*match.span(1))], match[2]
        shown = value.isalpha() and value.islower() and b"." not in host  # user:word@server, in any language
        if not (shown or _STAND_IN.search(match[1]) or re.search(rb"(?:^|\.)example\.\w+$", host)):
            yield Span(*match.span(1), "password")
    for match in chain.from_iterable(each.finditer(lower) for each in (_HEADER, _URL_TOKEN, _SIGNATURE)):
        if _is_random(data[slice(*match.span(1))]):
            yield Span(*match.span(1), "secret")
    for kind, pattern in _NAMES:
        for match in pattern.finditer(lower):
            start, end = match.span(2 if match[1] else 3)
            value = data[start:end]
            if _STAND_IN.search(value.lower()) or b"??" in value:  # text beyond ASCII reads as ???
                continue
            if _is_random(value) or (kind == "password" and _is_password(value, quoted=bool(match[1]))):
                yield Span(start, end, kind)


def entropy(value: bytes) -> float:
    """Bits per character, by the value's own frequencies."""
    return -sum(count / len(value) * math.log2(count / len(value)) for count in Counter(value).values())


def _is_random(value: bytes) -> bool:
    """Long, varied, and not made of words: entropy alone does not tell a key from a long name."""
    if len(value) < 16 or entropy(value) < 3 or value.isdigit():
        return False
    if not re.search(rb"\d", value):
        return len(re.findall(rb"[a-z][A-Z]", value)) > len(value) / 6 and _wordy(value) < 0.7
    return _wordy(value) < 0.7 or len(re.findall(rb"\d[A-Za-z]", value)) >= 3


def _wordy(value: bytes) -> float:
    return sum(map(len, _WORDS.findall(value))) / len(re.sub(rb"[_.-]", b"", value))


def _is_password(value: bytes, *, quoted: bool) -> bool:
    """People choose words, so letters with a digit or a sign will do, unless they read as code."""
    if entropy(value) < 2.2 or not re.search(rb"[A-Za-z]", value):
        return False
    if quoted:
        return bool(re.search(rb"[\d!@#$%^&*+]", value))
    if re.fullmatch(rb"[a-z_]+\d", value) and (b"_" in value or len(value) < 7):
        return False
    return bool(re.search(rb"\d|[A-Za-z][@#$%^*+]", value)) and not _NAME_OR_PATH.fullmatch(value)
