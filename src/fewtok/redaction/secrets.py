"""Finding secrets: API keys, private keys, web tokens and passwords, in linear time."""

import math
import re
from collections import Counter
from collections.abc import Collection, Iterator
from itertools import chain

from fewtok.redaction.spans import SECRET_KINDS, Span


def find_secrets(text: str, kinds: Collection[str] = SECRET_KINDS) -> Iterator[Span]:
    data = text.encode("ascii", "replace")  # a byte for each character, so that offsets carry over
    return (span for span in chain(_find_keys(data), _find_passwords(data)) if span.kind in kinds)


# Keys with a known format.

# Each is matched from the start of a run of twenty or more of [A-Za-z0-9_-]; `%` stands for [A-Za-z0-9].
PROVIDERS = {
    "Anthropic": r"sk-ant-[a-z]+\d\d-[\w-]{40,}",
    "AWS": r"(?:AKIA|ASIA|ABIA|ACCA)[A-Z2-7]{16}",
    "Databricks": r"dapi[0-9a-f]{32}(?:-\d)?",
    "DigitalOcean": r"do[por]_v1_[0-9a-f]{64}",
    "Docker": r"dckr_pat_[\w-]{27,}",
    "GitHub": r"gh[pousr]_%{36,}|github_pat_\w{60,}",
    "GitLab": r"gl(?:pat|dt|rt|ptt)-[\w-]{20,}",
    "Google": r"AIza[\w-]{35}|GOCSPX-[\w-]{28}|(?<=ya29\.)[\w-]{40,}",
    "Groq": r"gsk_%{48,}",
    "HashiCorp Vault": r"(?<=hv[sb]\.)[\w-]{24,}",
    "Hugging Face": r"(?:hf|api_org)_%{34}",
    "Mailchimp": r"[0-9a-f]{32}-us\d\d?",
    "Mailgun": r"key-[0-9a-f]{32}",
    "npm": r"npm_%{36}",
    "OpenAI": r"sk-(?:proj|svcacct|admin|or-v1)-[\w-]{40,}|sk-%{32,}",
    "PyPI": r"pypi-AgE[\w-]{50,}",
    "Replicate": r"r8_%{37}",
    "SendGrid": r"(?<=SG\.)[\w-]{22}\.[\w-]{43}",
    "Shopify": r"shp(?:at|ca|pa|ss)_[0-9a-fA-F]{32}",
    "Slack": r"xox[abeprs]-\d[\w-]{20,}|xapp-\d-[\w-]{20,}",
    "Stripe": r"[sr]k_(?:live|test)_%{20,}|whsec_%{32,}",
    "Telegram": r"(?<=\d{8}:)AA[\w-]{33}",
    "Twilio": r"SK[0-9a-f]{32}",
    "xAI": r"xai-%{70,}",
}

_IN_RUN = bytes(byte in b"_-" or bytes([byte]).isalnum() for byte in range(256))
_RUN = b"\1" * 20
_KEY = re.compile(
    (
        r"(?:(?<=\\)[nrt]|(?<=%)[0-9A-F]{2})?"  # an escape before a key joins its run
        r"(?:(?P<jwt>eyJ[\w-]{14,}+\.[\w-]{8,}+\.[\w-]*+(?:\.[\w-]{8,}+\.[\w-]{8,}+)?)|(?P<key>"
        + "|".join(PROVIDERS.values()).replace("%", "[A-Za-z0-9]")
        + r")(?![A-Za-z0-9]))"
    ).encode()
)
_WEBHOOK = re.compile(
    rb"://(?:hooks\.slack\.com/services/\w{1,20}/\w{1,20}|discord(?:app)?\.com/api/webhooks/\d{1,25})/([\w-]{20,})"
)

# Between the lines of a key: line breaks, and what a string literal or a comment adds to them.
_GAP = rb"""(?:\\[rn]|[\s"'`+,;#>*\\])"""
_PRIVATE_KEY = re.compile(
    rb"-----BEGIN (?:[A-Z0-9]{1,10} ){0,2}PRIVATE KEY(?: BLOCK)?-----"
    rb"(?:GAP{1,80}+[A-Z][A-Za-z-]{3,12}: [^\n\\]{0,120}+){0,4}+"
    rb"(?:GAP{0,80}+[A-Za-z0-9+/=]{32,}+)++"
    rb"(?:(?:GAP{1,80}+[A-Za-z0-9+/=]{1,31}+){0,2}GAP{0,80}+-----END [A-Z0-9 ]{11,40}-----)?".replace(
        b"GAP", _GAP
    )
)
# The last lines of a key whose start was cut off, as where a huge text file is divided. It is read backwards.
_KEY_END = re.compile(rb"-----END (?:[A-Z0-9]{1,10} ){0,2}PRIVATE KEY(?: BLOCK)?-----")
_LINES_BACKWARDS = re.compile(
    rb"(?:\s{1,4}+[A-Za-z0-9+/=]{1,31}+(?=\s)){0,2}(?:\s{1,4}+[A-Za-z0-9+/=]{32,}+)++"
)


def _find_keys(data: bytes) -> Iterator[Span]:
    runs, end = data.translate(_IN_RUN) + b"\0", 0
    while (start := runs.find(_RUN, end)) >= 0:
        end = runs.find(0, start)
        if (match := _KEY.match(data, start)) and not _is_dummy(match[0]):
            group, kind = ("jwt", "jwt") if match["jwt"] else ("key", "api-key")
            yield Span(*match.span(group), kind)
    if end:
        yield from (Span(*match.span(), "private-key") for match in _PRIVATE_KEY.finditer(data))
        yield from _key_ends(data)
        yield from (Span(*m.span(1), "secret") for m in _WEBHOOK.finditer(data) if not _is_dummy(m[1]))


def _key_ends(data: bytes) -> Iterator[Span]:
    done = 0
    for end in _KEY_END.finditer(data):
        if lines := _LINES_BACKWARDS.match(data[done : end.start()][::-1]):
            yield Span(end.start() - lines.end(), end.end(), "private-key")
        done = end.end()


def _is_dummy(key: bytes) -> bool:
    """Manuals show keys that end in EXAMPLE, or in one character over and over."""
    return b"EXAMPLE" in key or len(set(key[-16:])) < 5


# Passwords and tokens that are known by their context: a URL, a header or an assignment.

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
_DUMMY_VALUE = re.compile(
    rb"pass(?:word|wd)|secret|example|change.?me|your|dummy|sample|placeholder|redacted|xxx|\*\*|\.\.\."
    rb"|^(?:my|test|foo|bar|baz|pass|pwd|pw|token|user|admin|guest|root|postgres)+[\d_-]*$"
    rb"|^[$%]\w+%?$|^\$\d[a-z]?\$|[$#%][{(]|\{\w*\}|\{\{|^[<\[].*[>\]]$|^[~.]{0,2}/[a-z]+/|://"
)
_NAME_OR_PATH = re.compile(rb"[$@:*!&-]*[A-Za-z_]\w*(?:(?:\.|::|->|-|/)[A-Za-z_]\w*)+[.:!?]?")
_WORDS = re.compile(rb"[A-Z]?[a-z]{3,}|(?<![A-Za-z0-9])[A-Z]{3,}(?![A-Za-z0-9])")


def _find_passwords(data: bytes) -> Iterator[Span]:
    lower = data.lower()
    for match in _URL.finditer(lower):
        value, host = data[slice(*match.span(1))], match[2]
        shown = value.isalpha() and value.islower() and b"." not in host  # user:word@server, in any language
        if not (shown or _DUMMY_VALUE.search(match[1]) or re.search(rb"(?:^|\.)example\.\w+$", host)):
            yield Span(*match.span(1), "password")
    for match in chain.from_iterable(each.finditer(lower) for each in (_HEADER, _URL_TOKEN, _SIGNATURE)):
        if _is_random(data[slice(*match.span(1))]):
            yield Span(*match.span(1), "secret")
    for kind, pattern in _NAMES:
        for match in pattern.finditer(lower):
            start, end = match.span(2 if match[1] else 3)
            value = data[start:end]
            if _DUMMY_VALUE.search(value.lower()) or b"??" in value:  # text beyond ASCII reads as ???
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
        return len(re.findall(rb"[a-z][A-Z]", value)) > len(value) / 6 and _word_share(value) < 0.7
    return _word_share(value) < 0.7 or len(re.findall(rb"\d[A-Za-z]", value)) >= 3


def _word_share(value: bytes) -> float:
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
