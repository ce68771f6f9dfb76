"""SPDX licence expressions, and whether an allow-list satisfies one."""

import fnmatch
import functools
import re
from collections.abc import Sequence
from itertools import chain
from typing import Any

from fewtok.runtime.errors import InputError
from fewtok.runtime.imports import require
from fewtok.runtime.messages import nearest, shown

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
LONGEST = 300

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
            is_pattern = "*" in licence and len(licence) <= LONGEST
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
        return UNRECOGNISED if tree is None else _spelled(tree)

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


def _spelled(node: Any, inner: bool = False) -> str:
    if node.isliteral:
        return " WITH ".join(_identifiers().get(_key(each.key), UNRECOGNISED) for each in node.decompose())
    text = str(node.operator).join(dict.fromkeys(_spelled(each, inner=True) for each in node.args))
    return f"({text})" if inner else text


@functools.lru_cache(maxsize=4096)
def _parse(expression: str) -> Any:
    library = _library()
    # Cargo and old npm packages write a choice with a slash.
    text = re.sub(r"(?i) or later\b", "+", expression).replace("/", " OR ").replace(",", " ")
    try:
        return library.Licensing().parse(text) if len(text) <= LONGEST else None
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
