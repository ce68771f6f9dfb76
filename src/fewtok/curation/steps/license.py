"""The step `license`: detecting a document's licence, and checking it against an allow-list."""

import fnmatch
import functools
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any, Literal

from fewtok.corpus import fields
from fewtok.curation.step import Account, Finding, Judge, Listing, Page, Removal, Step
from fewtok.runtime.errors import InputError
from fewtok.runtime.imports import require
from fewtok.runtime.messages import nearest, shown

FIELDS = (
    *("license", "licence", "licenses", "license_expression", "spdx", "detected_licenses", "project_license"),
    *("repo_license", "max_stars_repo_licenses", "metadata.license", "meta.license"),
)
UNKNOWN = "unknown"

_LISTED = 50


@dataclass(frozen=True)
class LicenseOptions:
    allow: tuple[str, ...] = ("permissive",)
    unknown: Literal["keep", "remove"] = "keep"  # code that states no licence
    field: str | None = None


class License(Step[LicenseOptions]):
    name = "license"
    description = "Removes documents whose licence, by SPDX tag, header or field, is not on the allow-list."
    options_type = LicenseOptions

    def __init__(self, options: LicenseOptions) -> None:
        super().__init__(options)
        self._allowed = AllowList(options.allow)

    def examine_one(self, page: Page) -> Finding | None:
        # What a file says of itself outranks its project's licence. Prose that names one is only about it.
        found, evidence = find_spdx_tags(page.text), "tag"
        if not found and page.kind == "code":
            found, evidence = find_notices(page.text), "header"
        stated = self._stated(page.fields)
        if not found and stated:
            found, evidence = (stated[0], 0), "field"
        # A project adds this clause without changing its files' notices, so it holds wherever it is stated.
        is_restricted = any(map(NAMES_COMMONS_CLAUSE.search, stated))
        if is_restricted or adds_commons_clause(page.text, is_code=page.kind == "code"):
            found = (with_commons_clause(found[0]), found[1]) if found else (COMMONS_CLAUSE, 0)
        if not found and page.kind != "code":
            return None
        if not found:
            removal = Removal("unknown") if self.options.unknown == "remove" else None
            return Finding(removal, counts={UNKNOWN: 1})
        expression, at = found
        name = self._allowed.name(expression)
        removal = (
            None
            if self._allowed.allows(expression)
            else Removal("not-allowed", {"license": name, "from": evidence})
        )
        return Finding(removal, counts={name: 1}, at=at)

    def _stated(self, record: Mapping[str, Any]) -> list[str]:
        """The expression in each field that has one."""
        expressions = []
        for name in [self.options.field] if self.options.field else FIELDS:
            value = fields.look_up(record, name)
            values = [
                each.get("spdx_id") or each.get("key") or each.get("type")
                if isinstance(each, Mapping)
                else each
                for each in (value if isinstance(value, list) else [value])
            ]
            if stated := [each.strip() for each in values if isinstance(each, str) and is_stated(each)]:
                joined = " AND ".join(f"({each})" for each in stated)
                expressions.append(stated[0] if len(stated) == 1 else joined)
        return expressions

    def judge(self) -> Judge:
        return _LicenseJudge()


class _LicenseJudge(Judge):
    def account(self) -> Account:
        rows = sorted(self.counts.items(), key=lambda row: (-row[1], row[0]))
        summary = (
            f"Code files that state no licence: {self.counts[UNKNOWN]:,}." if self.counts[UNKNOWN] else ""
        )
        listings = [Listing("Documents by licence", ("Licence", "Documents"), rows[:_LISTED])] if rows else []
        return Account(super().account().values, summary, listings)


# What a source file says of its own licence: an SPDX tag, or the words of a usual notice.

HEAD = 4000  # characters; some files put their notice as near to the end

_TAG = re.compile(
    r"^[^\w\n\"'`]{0,20}(?:(?:dnl|rem) )?SPDX-Licen[cs]e-Identifier:[ \t]*([\w.+:() \t/-]+)", re.I | re.M
)
_GRANT = r"(?:under|subject to|governed by|covered by|licen[cs]e(?! identifier))(?: \w+){0,9}? "
_GNU = re.compile(
    _GRANT + r"(?:gnu (lesser |library |affero )?general public licen[cs]e|(?:gnu )?([la]?)gpl(?=v?\d|\b))"
    r"(?:(?: \w+){0,12}? ?(?:version |v)(\d)(?: ([01]))?\b| ?v?(\d)(?: ([01]))?\b)?"
)
_NOTICES = {
    "Apache-2.0": rf"{_GRANT}apache (?:licen[cs]e |software licen[cs]e )?(?:version |v)?2",
    "MIT": rf"permission is hereby granted free of charge to any person"
    rf"|{_GRANT}mit (?:style )?licen[cs]e|\blicen[cs]e mit\b",
    "BSD-4-Clause": r"all advertising materials mentioning features or use of this software",
    "BSD-3-Clause": r"(?:may not be|be) used to endorse or promote products derived from this software",
    "BSD-2-Clause": r"redistribution and use in source and binary forms with or without modification",
    "BSD": rf"{_GRANT}bsd (?:style )?licen[cs]e",
    "ISC": r"permission to use copy modify and (?:or )?distribute this software for any purpose with"
    " or without fee",
    "Zlib": r"altered source versions must be plainly marked as such",
    "Unlicense": r"free and unencumbered software released into the public domain",
    "BSL-1.0": rf"{_GRANT}boost software licen[cs]e",
    "MPL-2.0": rf"{_GRANT}mozilla public licen[cs]e (?:version |v )?2",
    "MPL": rf"{_GRANT}mozilla public licen[cs]e",
    "EPL": rf"{_GRANT}eclipse public licen[cs]e",
    "CDDL-1.0": rf"{_GRANT}common development and distribution licen[cs]e",
    "SSPL-1.0": rf"{_GRANT}server side public licen[cs]e",
    "BUSL-1.1": rf"{_GRANT}business source licen[cs]e",
    "JSON": r"software shall be used for good not evil",
    "Proprietary": r"proprietary and confidential|confidential and proprietary"
    r"|unauthori[sz]ed copying of this file",
}
_PATTERNS = {name: re.compile(pattern) for name, pattern in _NOTICES.items()}
NAMES_COMMONS_CLAUSE = re.compile(r"commons[\W_]{0,8}clause", re.I)
_COMMONS_NOTICE = re.compile(
    r"commons\W{1,8}clause\W{1,8}(?:licen[cs]e|restriction|condition)"
    r"|(?:with|and|under|subject to|modified by|\+)\W{1,8}(?:the\W{1,8})?commons\W{1,8}clause"
)
_DISTINCTIVE = re.compile(r"licen[cs]e|gpl|permission|redistribution|public domain|proprietary|unauthori")
_CHOICE = re.compile(
    r"dual licen|alternative(?:ly| a )|under either|under \w+ of the following|choose whichever| or the mit "
)


def find_spdx_tags(text: str) -> tuple[str, int] | None:
    """The expression of a file's tags, all of which apply, and the place of the first."""
    head = text[:HEAD]
    tags = [tag for tag in _TAG.finditer(head) if is_stated(tag[1])] if "spdx" in head.lower() else []
    names = list(dict.fromkeys(tag[1].strip(" \t-/") for tag in tags))
    if not names:
        return None
    return names[0] if len(names) == 1 else " AND ".join(f"({name})" for name in names), tags[0].start()


def adds_commons_clause(text: str, *, is_code: bool) -> bool:
    """Whether a tag's line names it, or a notice in code."""
    head = text[:HEAD].lower()
    if "commons" not in head:
        return False
    lines = [head[tag.start() :].partition("\n")[0] for tag in _TAG.finditer(head)]
    return any(map(NAMES_COMMONS_CLAUSE.search, lines)) or bool(is_code and _COMMONS_NOTICE.search(head))


def find_notices(text: str) -> tuple[str, int] | None:
    """The licences whose notices a file has. All of them apply, unless its words offer a choice."""
    for start in (0, len(text) - HEAD) if len(text) > HEAD else (0,):
        part = text[start : start + HEAD].lower()
        if telling := _DISTINCTIVE.search(part):
            words = " ".join(re.findall(r"[a-z0-9]+", part))
            if names := _names(words):
                return (" OR " if _CHOICE.search(words) else " AND ").join(names), start + telling.start()
    return None


def _names(words: str) -> list[str]:
    names: dict[str, str] = {}  # the first of each family, which is the most exact
    for match in _GNU.finditer(words) if "gpl" in words or "general public" in words else ():
        family = {"l": "LGPL", "a": "AGPL"}.get((match[1] or match[2] or " ")[0], "GPL")
        major, minor = match[3] or match[5], match[4] or match[6] or "0"
        later = "or-later" if " later " in words[match.end() : match.end() + 160] + " " else "only"
        names.setdefault(family, f"{family}-{major}.{minor}-{later}" if major else family)
    for name, pattern in _PATTERNS.items():
        if pattern.search(words):
            names.setdefault(name.partition("-")[0], name)
    return list(names.values())


# SPDX licence expressions, and whether an allow-list satisfies one.

PERMISSIVE = (
    *("0BSD", "Apache-2.0", "BlueOak-1.0.0", "BSD", "BSD-1-Clause", "BSD-2-Clause", "BSD-2-Clause-Patent"),
    *("BSD-3-Clause", "BSD-3-Clause-Clear", "BSL-1.0", "CC-BY-3.0", "CC-BY-4.0", "CC0-1.0", "ISC", "MIT"),
    *("MIT-0", "NCSA", "PostgreSQL", "PSF-2.0", "Public-Domain", "Python-2.0", "Unicode-3.0", "Unlicense"),
    *("UPL-1.0", "WTFPL", "X11", "Zlib"),
)
COMMONS_CLAUSE = "Commons-Clause"  # forbids selling, and is added to a licence that allows it
# Names for what a notice states without a version, or that SPDX has no identifier for.
LOOSE_NAMES = ("AGPL", "BSD", "EPL", "GPL", "LGPL", "MPL", "Proprietary", "Public-Domain", COMMONS_CLAUSE)
UNRECOGNISED = "unrecognised"
MAX_EXPRESSION = 300

_NOT_STATED = ("", "none", "null", "n/a", "unknown", "noassertion", "other", "no_license", "no license")
_ALIASES = {
    "apache": "apache-2.0",
    "expat": "mit",
    "cc0": "cc0-1.0",
    "unlicensed": "proprietary",
    "boost": "bsl-1.0",
    "licenseref-scancode-commons-clause": "commons-clause",
    "llvm-exceptions": "llvm-exception",
    "runtime-library-exception": "swift-exception",
}
_GRANTING = ("Permissive", "Copyleft", "Copyleft Limited")  # ScanCode's categories
_VERSIONED = re.compile(r"([a-z-]+)-(\d\.\d)(\+)?")


def is_stated(value: str) -> bool:
    return value.strip().lower() not in _NOT_STATED


class AllowList:
    def __init__(self, names: Sequence[str]) -> None:
        known = _identifiers()
        self._allowed: set[str] = set()
        groups = [PERMISSIVE if name.lower() == "permissive" else [name] for name in names]
        for name in chain.from_iterable(groups):
            licence, _, exception = name.lower().partition(" with ")
            is_pattern = "*" in licence and len(licence) <= MAX_EXPRESSION
            matches = fnmatch.filter(known, licence.strip()) if is_pattern else [_key(licence)]
            if not matches or not (matches[0] in known or matches[0].startswith("licenseref-")):
                close = nearest(_key(licence), known)
                hint = f" (did you mean {known[close]}?)" if close else ""
                raise InputError(
                    f"The allow-list names {shown(name)}, which is no SPDX identifier{hint}. "
                    "Give identifiers such as MIT, patterns such as 'BSD-*', or permissive."
                )
            self._allowed.update(f"{key} with {_key(exception)}" if exception else key for key in matches)

    def allows(self, expression: str) -> bool:
        """One side of an OR must be allowed, and both sides of an AND. What does not parse is not allowed."""
        tree = _parse(expression)
        return tree is not None and self._satisfied(tree)

    def name(self, expression: str) -> str:
        """The expression in identifiers. No other text of a document gets into an account this way."""
        tree = _parse(expression)
        return UNRECOGNISED if tree is None else _canonical(tree)

    def _satisfied(self, node: Any) -> bool:
        if not node.isliteral:
            return (any if node.operator.strip() == "OR" else all)(map(self._satisfied, node.args))
        licence, *exception = (_key(symbol.key) for symbol in node.decompose())
        versions = _versions(licence)
        if any(" with ".join([version, *exception]) in self._allowed for version in versions):
            return True
        # What follows WITH may restrict. Only a known exception, which grants more, passes unnamed.
        is_met = all(key in _exceptions() or key in self._allowed for key in exception)
        return is_met and not self._allowed.isdisjoint(versions)


def with_commons_clause(expression: str) -> str:
    """The clause is often stated apart from its licence, or joined to it in ways that read as a choice."""
    if re.search(r"(?i)\bwith (?:the )?commons.clause", expression):
        return expression
    return f"({expression}) AND {COMMONS_CLAUSE}"


def _versions(key: str) -> list[str]:
    """The licences that one may choose under `key`: for "or later", each version from the named one on."""
    named = _VERSIONED.fullmatch(key)
    if not named or not named[3]:
        return [key]
    others = filter(None, map(_VERSIONED.fullmatch, _identifiers()))
    return [key, *(other[0] for other in others if other[1] == named[1] and other[2] >= named[2])]


def _key(name: str) -> str:
    """One spelling for "Apache License, Version 2" and "apache-2.0", or for GPLv2+ and GPL-2.0-or-later."""
    key = re.sub(r"\b(?:the|gnu|licen[cs]e|version)\b|,|-only$", " ", name.lower())
    key = "-".join(re.sub(r"[ -]or[ -]later$", "+", key.strip()).split())
    key = re.sub(r"^(apache|[al]?gpl|[em]pl)-?v?(\d)(\.\d)?", lambda m: f"{m[1]}-{m[2]}{m[3] or '.0'}", key)
    return _ALIASES.get(key, key)


def _canonical(node: Any, inner: bool = False) -> str:
    if node.isliteral:
        return " WITH ".join(_identifiers().get(_key(each.key), UNRECOGNISED) for each in node.decompose())
    text = str(node.operator).join(dict.fromkeys(_canonical(each, inner=True) for each in node.args))
    return f"({text})" if inner else text


@functools.lru_cache(maxsize=4096)
def _parse(expression: str) -> Any:
    library = _library()
    # Cargo and old npm packages write a choice with a slash.
    text = re.sub(r"(?i) or later\b", "+", expression).replace("/", " OR ").replace(",", " ")
    try:
        return library.Licensing().parse(text) if len(text) <= MAX_EXPRESSION else None
    except (library.ExpressionError, IndexError, AssertionError):  # the last two come of stray brackets
        return None


@functools.cache
def _identifiers() -> dict[str, str]:
    """SPDX's identifiers and our loose names, by their keys."""
    index = _library().get_license_index()
    others = [name for entry in index for name in entry.get("other_spdx_license_keys") or ()]
    names = [*others, *(entry.get("spdx_license_key") for entry in index), *LOOSE_NAMES]
    return {_key(name): name for name in names if name and not name.startswith("LicenseRef")}


@functools.cache
def _exceptions() -> set[str]:
    """The keys of SPDX's exceptions, and of ScanCode's others that grant more."""
    return {
        _key(name)
        for entry in _library().get_license_index()
        if entry["is_exception"] and (name := entry["spdx_license_key"])
        if entry["category"] in _GRANTING or not name.startswith("LicenseRef")
    }


def _library() -> Any:
    return require("license_expression", extra="curate", purpose="The license step")
