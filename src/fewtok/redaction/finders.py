"""The two finders, each of several kinds. Their time is linear on any text."""

from collections.abc import Collection, Iterator
from itertools import chain

from fewtok.redaction import emails, ip_addresses, keys, numbers, passwords
from fewtok.redaction.spans import PII_KINDS, SECRET_KINDS, Span

REGIONS = ("GB", "FR", "AU", "JP")  # whose phone numbers are known by their leading 0


def find_secrets(text: str, kinds: Collection[str] = SECRET_KINDS) -> Iterator[Span]:
    data = text.encode("ascii", "replace")  # a byte for each character, so that places carry over
    return (span for span in chain(keys.find(data), passwords.find(data)) if span.kind in kinds)


def find_pii(
    text: str, kinds: Collection[str] = PII_KINDS, regions: tuple[str, ...] = REGIONS
) -> Iterator[Span]:
    spans = chain(emails.find(text), ip_addresses.ipv6(text), numbers.find(text, regions))
    return (span for span in spans if span.kind in kinds)


ALL = (find_secrets, find_pii)
