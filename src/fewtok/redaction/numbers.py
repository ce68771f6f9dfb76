"""Phone, card, bank account and national numbers, and IPv4 addresses: a form, then a checksum or a plan.

A checksum passes one number in ten by chance, so a form that any number may have also needs a word nearby.
"""

import functools
import importlib
import re
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from fewtok.redaction.ip_addresses import is_ipv4
from fewtok.redaction.spans import Span, before


class National(NamedTuple):
    checker: str | None  # a module of stdnum
    form: str
    cue: str | None = None


NATIONAL = (
    National("us.ssn", r"\d{3}-\d\d-\d{4}"),
    National("us.ssn", r"\d{3} ?\d\d ?\d{4}", r"\bssn\b|social security"),
    National("br.cpf", r"\d{3}\.\d{3}\.\d{3}-\d\d"),
    National("br.cpf", r"\d{11}", r"\bcpf\b"),
    National("cn.ric", r"[1-8]\d{5}(?:19|20)\d\d[01]\d[0-3]\d{4}[\dXx]"),
    National("kr.rrn", r"\d\d[01]\d[0-3]\d-[1-8]\d{6}"),
    National("fr.nir", r"[12] \d\d \d\d \d[\dAB] \d{3} \d{3} \d\d"),
    National("fr.nir", r"[12]\d{12} ?\d\d", r"\bnir\b|sociale|insee"),
    National("es.dni", r"\d{8}-?[A-Z]", r"\b(?:dni|nif)\b"),
    National("in_.aadhaar", r"\d{4}[ -]?\d{4}[ -]?\d{4}", r"aadha+r|आधार"),
    National("ca.sin", r"\d{3}[ -]?\d{3}[ -]?\d{3}", r"\bsin\b(?!\()|social insurance"),
    National("gb.nhs", r"\d{3}[ -]?\d{3}[ -]?\d{4}", r"\bnhs\b"),
    National("nl.bsn", r"\d{9}", r"\bbsn\b|burgerservice"),
    National("pl.pesel", r"\d{11}", r"pesel"),
    National("de.idnr", r"\d\d ?\d{3} ?\d{3} ?\d{3}", r"steuer|idnr"),
    National("se.personnummer", r"\d{6}(?:\d\d)?-?\d{4}", r"personn"),
    National(None, r"[A-CEGHJ-PR-TW-Z]{2} ?\d\d ?\d\d ?\d\d ?[A-D]", r"national insurance|\bnino?\b"),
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
_BOOKKEEPING_KEY = re.compile(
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


def find(text: str, regions: tuple[str, ...]) -> Iterator[Span]:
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
    """`follows` is true right after another find, as in a list of numbers with only spaces between."""
    if (match := _IBAN.match(text, start)) and (size := _iban_length(match[0])):
        return Span(start, start + size, "iban")
    if match := _IPV4.match(text, start):
        if is_ipv4(text, start, match.end()):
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
    around = _bookkeeping_key(lead) or f"{lead} {text[match.end() : match.end() + 24]}"
    return bool((match[1] and not years) or _CARD_CUE.search(around.lower()))


def _bookkeeping_key(lead: str) -> str | None:
    found = _BOOKKEEPING_KEY.search(lead)
    return found["key"] if found and not found["type"] else None


def _national_end(text: str, start: int) -> int | None:
    lead = before(text, start, 48)
    lead = (_bookkeeping_key(lead) or lead).lower().replace("_", " ")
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
        return american.end() if _is_dialled("+1" + re.sub(r"\D", "", american[0])[-10:]) else 0
    if _has_country_code(written, lead) and (dialled := next(filter(_is_dialled, _prefixes(written)), None)):
        return len(dialled)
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
def _is_dialled(written: str) -> bool:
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
