"""E-mail addresses. Each search starts at an `@`, and looks a bounded way around it."""

import functools
import re
from collections.abc import Iterator

from fewtok.redaction.spans import Span, before

_LABEL = r"[A-Za-z0-9À-ɏ][A-Za-z0-9À-ɏ-]{0,62}+"
_DOMAIN = re.compile(rf"@((?:{_LABEL}\.){{1,8}}([A-Za-z]{{2,24}}+))(?![0-9_])")
_SPELLED_DOMAIN = re.compile(
    rf"[\[(](?:at|AT)[\])] ?((?:{_LABEL}(?:\.| ?[\[(](?:dot|DOT)[\])] ?)){{1,8}}([A-Za-z]{{2,24}}+))"
)
_LOCAL_BACKWARDS = re.compile(r" ?(?:[A-Za-z0-9À-ɏ._%+-]|'(?=[A-Za-z])){0,63}[A-Za-z0-9À-ɏ_]")
# The rarer generic domains are left out, since code is full of `a@b.name` and files like `icon@2x.zip`.
_GENERIC_DOMAIN = re.compile(
    "com|org|net|edu|gov|mil|int|info|biz|name|pro|dev|app|xyz|online|site|tech|email|cloud|shop|store|blog|"
    "club|live|mobi|aero|coop|museum|travel|asia|cat|top|vip|agency|studio|design|media|group|uk|eu|su"
)
_RESERVED = re.compile(r"(?:^|\.)example\.[a-z.]{2,6}$|\.(?:example|test|invalid|localhost)$")  # RFC 2606
_URL_USER = re.compile(r"//(?:[^\s/@:]*:[^\s/@]*)?$")
_MAIL_CUE = re.compile(r"mail(?:to)?\W{0,4}$", re.IGNORECASE)

# `@` also multiplies matrices, and many attributes are spelled like a top-level domain.
_SURE_DOMAIN = re.compile(r"\.(?:com|org|edu|gov|mil|(?:com?|org|net|edu|gov|ac|ne|or)\.[a-z]{2})$")
_OPERAND = re.compile(r"(?:[a-z_]\w*\.)*([a-z_]\w*)", re.ASCII | re.IGNORECASE)
_OBJECTS = frozenset({"self", "cls", "this", "super", "return", "np", "jnp", "torch", "tf"})
_METHODS = frozenset({"to", "mm", "mv", "at", "net", "top", "cat", "ge", "gt", "ne", "pl", "la"})
_IN_EXPRESSION = re.compile(r"(?:[\w\])] ?[-+*/]?= ?|\breturn |[\w\])] [+*/] |[A-Za-z_]\()[(-]*\Z")
_GOES_ON = re.compile(r" ?[+*/@] ?[\w(]|\.[a-z_]")


def find(text: str) -> Iterator[Span]:
    for pattern, marks in ((_DOMAIN, "@"), (_SPELLED_DOMAIN, ("[at", "(at", "[AT", "(AT"))):
        # The test of the first character alone is the quickest, and often enough.
        is_possible = any(mark[0] in text and mark in text for mark in marks)
        for domain in pattern.finditer(text) if is_possible else ():
            at = domain.start()
            local = _LOCAL_BACKWARDS.match(before(text, at, 65)[::-1])
            if not local or (pattern is _DOMAIN and local[0].startswith(" ")):
                continue
            start = at - local.end()
            if text[start - 1 : start + 1] in ("\\n", "\\t") and start + 1 < at:
                start += 1
            if (end := _end_of_email(text, start, domain)) is not None:
                yield Span(start, end, "email")


def _end_of_email(text: str, start: int, domain: re.Match[str]) -> int | None:
    name, lead = domain[1].lower(), before(text, start, 80)
    if _RESERVED.search(name) or _URL_USER.search(lead) or text[start : domain.start()] == "git":
        return None
    if _MAIL_CUE.search(lead):
        return None if text.startswith("()", domain.end()) else domain.end()
    rest = name.rpartition(".")[0]  # a sentence may follow without a space
    if _is_top_level(domain[2].lower()):
        end = domain.end()
    elif "." in rest and _GENERIC_DOMAIN.fullmatch(rest.rpartition(".")[2]):
        end = domain.start(2) - 1
    else:
        return None
    return None if _is_code(text, Span(start, end, "email"), domain.start(), lead) else end


def _is_code(text: str, span: Span, at: int, lead: str) -> bool:
    """Whether it reads as two operands, as in `q@k.mT`. Any one sign of that can be met in an address."""
    written, after = text[at + 1 : span.end], text[span.end : span.end + 8]
    if after.startswith("()"):
        return True
    left = _OPERAND.fullmatch(text, span.start, at)
    if not left or not _OPERAND.fullmatch(written) or _SURE_DOMAIN.search(written.lower()):
        return False
    first, last = written.partition(".")[0], written.rpartition(".")[2]
    is_called = after.startswith(("(", "[")) and after.isascii()
    signs = [
        last in ("mT", "mH"),
        last[0].islower() and not last.islower(),
        first in _OBJECTS or left[0].partition(".")[0] in _OBJECTS,
        len(left[1]) == 1 and len(first) <= 2,
        is_called,
        is_called and last in _METHODS,
        _IN_EXPRESSION.search(lead) is not None,
        _GOES_ON.match(after) is not None,
    ]
    return sum(signs) >= 2


@functools.lru_cache(maxsize=1024)
def _is_top_level(name: str) -> bool:
    import phonenumbers

    return bool(_GENERIC_DOMAIN.fullmatch(name)) or name.upper() in phonenumbers.SUPPORTED_REGIONS
