"""Secrets that their own form gives away."""

import re
from collections.abc import Iterator

from fewtok.redaction.spans import Span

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


def find(data: bytes) -> Iterator[Span]:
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
