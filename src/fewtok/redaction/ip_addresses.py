"""IP addresses, and telling them from the versions and section numbers that have the same form."""

import ipaddress
import re
from collections.abc import Iterator

from fewtok.redaction.spans import Span, before

_IPV6 = re.compile(r":(?<=(?<![\w:])[23][0-9a-fA-F]{3}:)[0-9a-fA-F]{1,4}:[0-9a-fA-F:]{1,34}[0-9a-fA-F](?!\w)")
# Public resolvers, and the stand-ins of manuals.
_NOBODYS = re.compile(r"(\d)(?:\.\1){3}|1\.0\.0\.1|8\.8\.4\.4|4\.2\.2\.[12]|1\.2\.3\.4|4\.3\.2\.1|5\.6\.7\.8")
_LARGEST_FIRST = 30  # of a version or section that has only a weak sign of being one

_HOST_WORDS = "ip|ipv4|addr|address|host|server|client|ping|ssh|proxy|gateway|login"
_HOST_BEFORE = re.compile(
    rf"(?<![a-z])(?:{_HOST_WORDS})(?:e?s)?(?: is| at| of)?[^a-z\x80-\U0010ffff]{{0,6}}\Z|//\Z|@\Z"
)
_HOST_AFTER = re.compile(r":\d{2,5}\b|/(?:32|[12]?\d)\b| port \d|\.(?:log|pcap|conf)\b")


_SURE_WORDS = (
    "ver|v|release|build|firmware|kernel|(?:sub)?section|sec|chapter|(?:sub)?clause|(?:sub)?paragraph|figure"
    "|article|annex|appendix|revision|oid|object ?identifier|ec|versión|versão|versione|versie|wersja"
    "|abschnitt|artikel|kapitel|chapitre|artículo|artigo|articolo|sección|seção|sezione|capítulo"
)
_SURE_MARKS = (
    r"version(?:e?n|s|[ _]?(?:name|number|string))?(?: is)?|верси[яию]|стать[яиею]|раздел[ае]?|пункт[ае]?"
    r"|版本号?|バージョン|버전|第|§|[~>]="
)
_WEAK_WORDS = (
    r"updated?|(?:up|down)graded?|released|(?:bump(?:ed)?|new in)(?: [\w.-]+)?|(?:fixed|added|removed) in"
    "|patch|hotfix|driver|sdk|bios|tag|rev|art|para|sect|fig|table|rule|item|step|part|schedule|exhibit"
    "|requirement|regulation|changelog"
)
_WEAK_MARKS = r"[=!<]=|(?:[\^~]|[a-z\d][-_]|[a-z]:[\w.-]{1,40}+:)\Z"  # a pin, a file's name, or Maven's


def _after_word(words: str, marks: str, number: str) -> re.Pattern[str]:
    """One of the words, then perhaps the start of a list or range of numbers, all within one paragraph."""
    word = rf"(?<![a-z])(?:{words})s?\.?(?: is| no\.?| number| from| to)?"
    gap = r"""(?:[ \t\xa0:=#*_~^<>'"`(\[{-]|\r?\n(?![\r\n])){0,12}+"""
    link = r"(?:,?\s(?:and|or|to|through|und|bis|et|à|y|a|e|и|->|=>|→)|[,;/–-])"
    return re.compile(rf"""(?:{word}|{marks}){gap}(?:v?{number}[)\]'"`]?{link}{gap})*\Z""")


_NUMBERING_BEFORE = _after_word(_SURE_WORDS, _SURE_MARKS, r"\d+(?:\.\d+){3}")
_MAYBE_NUMBERING_BEFORE = _after_word(
    f"{_SURE_WORDS}|{_WEAK_WORDS}", f"{_SURE_MARKS}|{_WEAK_MARKS}", r"\d+(?:\.\d+)++"
)
_LISTED_BEFORE = re.compile(r"\.\d+\D{1,24}\Z")
_PRODUCT_BEFORE = re.compile(r"(?<![a-z/.])[a-z]++/\Z|\w==\Z")  # Chrome/120.0.60.71, or a pinned package
_VERSION_AFTER = re.compile(
    r"\.(?:tar|tgz|zip|gz|xz|bz2|7z|jar|whl|gem|nupkg|deb|rpm|exe|msi|dmg|apk|iso)\b"
    r"|[-.~+](?:alpha|beta|rc|dev|post|pre|snapshot|final|stable|py\d|cp\d|x86|x64|amd64|arm64|win|linux)"
    r"(?![a-z])",
    re.IGNORECASE,
)
_MAYBE_VERSION_AFTER = re.compile(
    r" (?:(?:is|was|has been) )?(?:released?|is out|changelog)\b", re.IGNORECASE
)
# A changelog's or a manual's heading: in Markdown, underlined, or with only a date after it. A record's field
# is searched in double quotes, which then stand for the ends of a line.
_HEADING_BEFORE = re.compile(r'(?:\A|[\n"])(?:(?P<marks>#{2,6} |={1,6} |# (?=\[))|# )?[\[*]{0,2}\Z')
_HEADING_AFTER = re.compile(
    r'[\]*]{0,2}(?:(?: [-–—] | \(|, )\d{4}-\d\d-\d\d\)?[ \r]*(?![^\n"])|\r?\n[-=~]{4}|: https?://|\(https?://)'
)


def ipv6(text: str) -> Iterator[Span]:
    for match in _IPV6.finditer(text):
        if _is_public(text[match.start() - 4 : match.end()]):
            yield Span(match.start() - 4, match.end(), "ip-address")


def is_ipv4(text: str, start: int, end: int) -> bool:
    """Whether four dotted numbers are a public host, and not a version, a section or a network."""
    written = text[start:end]
    if written.endswith(".0") or _NOBODYS.fullmatch(written) or not _is_public(written):
        return False
    octets = [int(octet) for octet in written.split(".")]
    lead = before(text, start, 120).lower()
    is_announced = bool(_HOST_BEFORE.search(lead[-24:]))
    if not is_announced and sum(octet > 20 for octet in octets) < 2:
        return False
    if _HOST_AFTER.match(text, end):
        return True
    if _PRODUCT_BEFORE.search(lead, len(lead) - 24) or _VERSION_AFTER.match(text, end):
        return False
    near = 0 if _LISTED_BEFORE.search(lead, len(lead) - 28) else len(lead) - 48  # logs are full of hosts
    if _NUMBERING_BEFORE.search(lead, near):
        return False
    return is_announced or octets[0] > _LARGEST_FIRST or not _may_be_numbering(text, lead, near, end)


def _may_be_numbering(text: str, lead: str, near: int, end: int) -> bool:
    if _MAYBE_NUMBERING_BEFORE.search(lead, near) or _MAYBE_VERSION_AFTER.match(text, end):
        return True
    heading = _HEADING_BEFORE.search(lead)
    return bool(heading and (heading["marks"] or _HEADING_AFTER.match(text, end)))


def _is_public(written: str) -> bool:
    try:
        address = ipaddress.ip_address(written)
    except ValueError:
        return False
    return address.is_global and not address.is_multicast
