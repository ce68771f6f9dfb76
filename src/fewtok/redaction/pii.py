"""Finding personal data: e-mail and IP addresses, and phone, card, bank account and national numbers.

The time is linear on any text: each search starts at a rare character, and looks a bounded way around it.
"""

import functools
import importlib
import ipaddress
import re
from collections.abc import Collection, Iterator
from itertools import chain, pairwise
from typing import NamedTuple

from fewtok.redaction.spans import PII_KINDS, Span, before

REGIONS = ("GB", "FR", "AU", "JP")  # whose phone numbers are known by their leading 0


def find_pii(
    text: str, kinds: Collection[str] = PII_KINDS, regions: tuple[str, ...] = REGIONS
) -> Iterator[Span]:
    spans = chain(_find_emails(text), _find_ipv6(text), _find_numbers(text, regions))
    return (span for span in spans if span.kind in kinds)


# E-mail addresses.

_LABEL = r"[A-Za-z0-9À-ɏ][A-Za-z0-9À-ɏ-]{0,62}+"
_DOMAIN = re.compile(rf"@((?:{_LABEL}\.){{1,8}}([A-Za-z]{{2,24}}+))(?![0-9_])")
_OBFUSCATED = rf"(?:at|AT)[\])] ?((?:{_LABEL}(?:\.| ?[\[(](?:dot|DOT)[\])] ?)){{1,8}}([A-Za-z]{{2,24}}+))"
# By their first character, since a pattern that starts with a choice is found many times more slowly.
_DOMAINS = {"@": _DOMAIN} | {mark: re.compile(re.escape(mark) + _OBFUSCATED) for mark in "[("}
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
_EXPRESSION_AFTER = re.compile(r" ?[+*/@] ?[\w(]|\.[a-z_]")


def _find_emails(text: str) -> Iterator[Span]:
    for mark, pattern in _DOMAINS.items():
        for domain in pattern.finditer(text) if mark in text else ():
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
        _EXPRESSION_AFTER.match(after) is not None,
    ]
    return sum(signs) >= 2


@functools.lru_cache(maxsize=1024)
def _is_top_level(name: str) -> bool:
    import phonenumbers

    return bool(_GENERIC_DOMAIN.fullmatch(name)) or name.upper() in phonenumbers.SUPPORTED_REGIONS


# IP addresses, and telling them from the versions and section numbers that have the same form.

_IPV6 = re.compile(r":(?<=(?<![\w:])[23][0-9a-fA-F]{3}:)[0-9a-fA-F]{1,4}:[0-9a-fA-F:]{1,34}[0-9a-fA-F](?!\w)")
# Public resolvers, and the stand-ins of manuals.
_WELL_KNOWN = re.compile(
    r"(\d)(?:\.\1){3}|1\.0\.0\.1|8\.8\.4\.4|4\.2\.2\.[12]|1\.2\.3\.4|4\.3\.2\.1|5\.6\.7\.8"
)
_MAX_FIRST_NUMBER = 30  # of a version or section that has only a weak sign of being one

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


def _find_ipv6(text: str) -> Iterator[Span]:
    for match in _IPV6.finditer(text):
        if _is_public(text[match.start() - 4 : match.end()]):
            yield Span(match.start() - 4, match.end(), "ip-address")


def _is_ipv4(text: str, start: int, end: int) -> bool:
    """Whether four dotted numbers are a public host, and not a version, a section or a network."""
    written = text[start:end]
    if written.endswith(".0") or _WELL_KNOWN.fullmatch(written) or not _is_public(written):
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
    return is_announced or octets[0] > _MAX_FIRST_NUMBER or not _may_be_numbering(text, lead, near, end)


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


# Phone, card, bank account and national numbers, and IPv4 addresses: a form, then a checksum or a plan.
#
# A checksum passes one number in ten by chance, so a form that any number may have also needs a word nearby.


class NationalId(NamedTuple):
    checker: str | None  # a module of stdnum
    form: str
    cue: str | None = None


NATIONAL = (
    NationalId("us.ssn", r"\d{3}-\d\d-\d{4}"),
    NationalId("us.ssn", r"\d{3} ?\d\d ?\d{4}", r"\bssn\b|social security"),
    NationalId("br.cpf", r"\d{3}\.\d{3}\.\d{3}-\d\d"),
    NationalId("br.cpf", r"\d{11}", r"\bcpf\b"),
    NationalId("cn.ric", r"[1-8]\d{5}(?:19|20)\d\d[01]\d[0-3]\d{4}[\dXx]"),
    NationalId("kr.rrn", r"\d\d[01]\d[0-3]\d-[1-8]\d{6}"),
    NationalId("fr.nir", r"[12] \d\d \d\d \d[\dAB] \d{3} \d{3} \d\d"),
    NationalId("fr.nir", r"[12]\d{12} ?\d\d", r"\bnir\b|sociale|insee"),
    NationalId("es.dni", r"\d{8}-?[A-Z]", r"\b(?:dni|nif)\b"),
    NationalId("in_.aadhaar", r"\d{4}[ -]?\d{4}[ -]?\d{4}", r"aadha+r|आधार"),
    NationalId("ca.sin", r"\d{3}[ -]?\d{3}[ -]?\d{3}", r"\bsin\b(?!\()|social insurance"),
    NationalId("gb.nhs", r"\d{3}[ -]?\d{3}[ -]?\d{4}", r"\bnhs\b"),
    NationalId("nl.bsn", r"\d{9}", r"\bbsn\b|burgerservice"),
    NationalId("pl.pesel", r"\d{11}", r"pesel"),
    NationalId("de.idnr", r"\d\d ?\d{3} ?\d{3} ?\d{3}", r"steuer|idnr"),
    NationalId("se.personnummer", r"\d{6}(?:\d\d)?-?\d{4}", r"personn"),
    NationalId(None, r"[A-CEGHJ-PR-TW-Z]{2} ?\d\d ?\d\d ?\d\d ?[A-D]", r"national insurance|\bnino?\b"),
)

# Every form holds such a run, and little else in prose or code does. It is sought with every digit made a 0,
# since a pattern that starts with one literal is found many times faster.
_RUN = re.compile(rb"0[0 \xa0()./-]{4,}0")
_ZEROED = bytes.maketrans(b"123456789", b"0" * 9)
_START = re.compile(r"(?<![0-9A-Za-z_])(?<![0-9][.-])(?=[+(]?[0-9]|[A-Z]{2} ?[0-9]{2})")
_END = r"(?![0-9A-Za-z_]|[.-][0-9])"


def _form(pattern: str) -> re.Pattern[str]:
    return re.compile(f"(?:{pattern}){_END}", re.ASCII)


_IPV4 = _form(r"(?:\d{1,3}\.){3}\d{1,3}")
_IBAN = _form(r"[A-Z]{2}\d\d(?:[A-Z\d]{11,30}|(?:[ \xa0][A-Z\d]{4}){2,7}(?:[ \xa0][A-Z\d]{1,3})?)")
_CARD = _form(
    r"(?<!\d )[2-6]\d{3}([ \xa0-])(?:\d{4}\1\d{4}\1\d{4}|\d{6}\1\d{4,5})(?! \d{4}\b)|[2-6]\d{12,18}"
)
_PHONE = _form(r"\+?\(?\d(?:[ \xa0./()-]{0,3}\d){6,14}")
_NORTH_AMERICAN = re.compile(r"(?:1[ .-]?)?(?:\(\d{3}\)[ \xa0-]?\d{3}[ .-]|\d{3}-\d{3}-|\d{3}\.\d{3}\.)\d{4}")
_NATIONAL_FORMS = [_form(each.form) for each in NATIONAL]
_ANY_NATIONAL = _form("|".join(each.form for each in NATIONAL))

_ISSUER = re.compile(r"4|5[1-5]|2[2-7]|3[04-8]|6[0245]")
_CARD_CUE = re.compile(
    r"(?<![a-z])(?:card|cc|visa|mastercard|amex|credit|debit|cvv|cvc|expir\w+|tarjeta|carte)(?![a-z])"
    r"(?!(?<=cc)(?:[ _-]?(?:by|main|news|net|id|0|100)(?![a-z\d]))|(?<=: \"cc)\")"  # CC-BY, or Common Crawl
    r"|karte|карт|卡|カード|카드"
)
# The name of a field says what its number is better than the fields beside it do, unless one gives its type.
_METADATA_KEY = re.compile(
    r"""(?P<type>type": ?"[^"]*",\s*)?(?P<key>"(?:[\w.-]*(?:[_.-]|(?<=[a-z])(?=[A-Z])))?"""
    r"""(?i:u?id|\w*hash|index|idx|offset|seed|size|bytes|count|ts|time|timestamp|date|at|utc)": ?"?)\Z"""
)
_PHONE_CUE = re.compile(
    r"(?:(?<![^\W\d_])(?:t[eé]l|(?:tele|télé|cell)?phone|tel[eé]fon[oe]?|fax|mobile?|whatsapp|hotline|handy"
    r"|call (?:me|us)|тел|телефон\w*|هاتف|फ़?ोन)(?![^\W\d_])|电话|電話|手机|手機|전화)"
    r"(?:[\W_]{0,3}(?:no|nr|num|number|at|on|is|号码|番号|번호)){0,2}[\W_]{0,6}$"
)
_OTHER_NUMBER = re.compile(  # a date, a span of years, a decimal, or an amount
    r"(?:19|20)\d\d[./-]\d\d?[./-]\d|\(?\d\d?[./-]\d\d?[./-](?:19|20)\d\d\b"
    r"|\(?(?:1[5-9]|20)\d\d ?- ?(?:1[5-9]|20)\d\d$|\d+\.\d+$|[\d .]+000$"
)


def _find_numbers(text: str, regions: tuple[str, ...]) -> Iterator[Span]:
    done, last = 0, -1
    for run in _RUN.finditer(text.encode("latin-1", "replace").translate(_ZEROED)):
        # Letters may stand before the run: an IBAN's country and bank take up to twelve characters.
        for start in _START.finditer(text, max(done, run.start() - 12), run.end() - 4):
            at = start.start()
            if at >= done and (span := _number_at(text, at, regions, follows=0 <= last == at - 1)):
                done = last = span.end
                yield span
        done = max(done, run.end())


def _number_at(text: str, start: int, regions: tuple[str, ...], *, follows: bool) -> Span | None:
    """`follows` is true right after another match, as in a list of numbers with only spaces between."""
    if (match := _IBAN.match(text, start)) and (size := _iban_length(match[0])):
        return Span(start, start + size, "iban")
    if match := _IPV4.match(text, start):
        if _is_ipv4(text, start, match.end()):
            return Span(start, match.end(), "ip-address")
        if all(int(part) < 256 for part in match[0].split(".")):
            return None
    if (match := _CARD.match(text, start)) and _is_card(match):
        return Span(start, match.end(), "card-number")
    if _ANY_NATIONAL.match(text, start) and (end := _national_end(text, start)):
        return Span(start, end, "national-id")
    if (match := _PHONE.match(text, start)) and (size := _phone_length(match, regions, follows)):
        return Span(start, start + size, "phone")
    return None


def _passes(checker: str, number: str) -> bool:
    return bool(importlib.import_module(f"stdnum.{checker}").is_valid(number))


def _prefixes(written: str) -> Iterator[str]:
    """The number, and then without its last groups, which may belong to what follows it."""
    while written:
        yield written
        written = written.rpartition(" ")[0].rstrip(" (-/.")


def _iban_length(written: str) -> int:
    from stdnum import iban

    return next((len(each) for each in _prefixes(written) if iban.is_valid(each, check_country=False)), 0)


def _is_card(match: re.Match[str]) -> bool:
    digits, text = re.sub(r"\D", "", match[0]), match.string
    if not _ISSUER.match(digits) or not _passes("luhn", digits):
        return False
    years = all(1900 <= int(digits[at : at + 4]) < 2100 for at in range(0, len(digits), 4))
    lead = before(text, match.start(), 48)
    around = _metadata_key(lead) or f"{lead} {text[match.end() : match.end() + 24]}"
    return bool((match[1] and not years) or _CARD_CUE.search(around.lower()))


def _metadata_key(lead: str) -> str | None:
    found = _METADATA_KEY.search(lead)
    return found["key"] if found and not found["type"] else None


def _national_end(text: str, start: int) -> int | None:
    lead = before(text, start, 48)
    lead = (_metadata_key(lead) or lead).lower().replace("_", " ")
    for (checker, _, cue), form in zip(NATIONAL, _NATIONAL_FORMS, strict=True):
        match = form.match(text, start)
        if match and (not cue or re.search(cue, lead)) and (not checker or _passes(checker, match[0])):
            return match.end()
    return None


def _phone_length(match: re.Match[str], regions: tuple[str, ...], follows: bool) -> int:
    written, lead = match[0], before(match.string, match.start(), 32)
    if written.startswith("(") and ")" not in written:  # the bracket is the sentence's
        return 0
    if (american := _NORTH_AMERICAN.match(written)) and written[american.end() : american.end() + 1] in " ":
        return american.end() if _is_valid_phone("+1" + re.sub(r"\D", "", american[0])[-10:]) else 0
    if _has_country_code(written, lead) and (
        valid := next(filter(_is_valid_phone, _prefixes(written)), None)
    ):
        return len(valid)
    if not follows and re.search(r"\d[ )]\Z", lead[-2:]):  # in the middle of a row of numbers
        return 0
    if _PHONE_CUE.search(lead.lower()) and not _OTHER_NUMBER.match(written):
        return len(written)
    if written.startswith(("0", "(0")):
        return next((len(each) for each in _prefixes(written) if _is_local(each, regions)), 0)
    return 0


def _has_country_code(written: str, lead: str) -> bool:
    """Whether a number starts with a plus that is no sign and no sum."""
    if not written.startswith("+") or re.match(r"\+\d+\.\d+(?: |$)", written):
        return False
    return not written[1:].isdigit() or (len(written) > 11 and not re.search(r"[\d)\]=]$", lead))


@functools.lru_cache(maxsize=4096)
def _is_valid_phone(written: str) -> bool:
    import phonenumbers

    try:
        return len(written) > 8 and phonenumbers.is_valid_number(phonenumbers.parse(written))
    except phonenumbers.NumberParseException:
        return False


@functools.lru_cache(maxsize=4096)
def _is_local(written: str, regions: tuple[str, ...]) -> bool:
    """Whether a number is valid in one of the regions, and grouped as it is there."""
    import phonenumbers

    groups = re.findall(r"\d+", written)
    if len(groups) < 2 or len("".join(groups)) < 10 or written.startswith("00") or len(groups[0]) < 2:
        return False
    counting = len(groups) > 3 and all(0 <= int(b) - int(a) <= 2 for a, b in pairwise(groups))
    if counting or _OTHER_NUMBER.match(written):
        return False
    for region in regions:
        try:
            number = phonenumbers.parse("".join(groups), region)
        except phonenumbers.NumberParseException:
            continue
        usual = phonenumbers.format_number(number, phonenumbers.PhoneNumberFormat.NATIONAL)
        if re.findall(r"\d+", usual) == groups and phonenumbers.is_valid_number(number):
            return True
    return False
