"""What a source file says of its own licence: an SPDX tag, or the words of a usual notice."""

import re

from fewtok.curation.steps.license.expressions import is_stated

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
_TELLING = re.compile(r"licen[cs]e|gpl|permission|redistribution|public domain|proprietary|unauthori")
_CHOICE = re.compile(
    r"dual licen|alternative(?:ly| a )|under either|under \w+ of the following|choose whichever| or the mit "
)


def tagged(text: str) -> tuple[str, int] | None:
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


def noticed(text: str) -> tuple[str, int] | None:
    """The licences whose notices a file has. All of them apply, unless its words offer a choice."""
    for start in (0, len(text) - HEAD) if len(text) > HEAD else (0,):
        part = text[start : start + HEAD].lower()
        if telling := _TELLING.search(part):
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
