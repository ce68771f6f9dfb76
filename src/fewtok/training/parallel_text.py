"""`--parallel`: the same content in each language, on which `--balance` measures what a language pays."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection
from dataclasses import replace
from typing import NamedTuple

import langcodes

from fewtok.corpus import Corpus, Document, Inputs, ReadOptions, to_utf8
from fewtok.corpus.fields import MISSING, look_up
from fewtok.corpus.groups import one_group_of
from fewtok.corpus.messages import Remedies, quoted_names
from fewtok.runtime.arrays import Ragged
from fewtok.runtime.errors import InputError, warn

_FIELDS = ("lang", "language")
_SCRIPTS = {"Hang": "Kore", "Hira": "Jpan"}  # a main script stands for the mix that it belongs to
_WANTED = "Give --parallel a record for each segment in each language, with the fields text, lang and id"

_Key = str | int  # a segment's id, or else its place among those of its language


class _Segment(NamedTuple):
    text: bytes
    place: str


class ParallelText:
    """Read before the corpus, so that a fault in it costs no time."""

    def __init__(self, inputs: Inputs, field: str, options: ReadOptions) -> None:
        """`options` describe the corpus, so they serve only if the text cannot be read without them."""
        plain = ReadOptions(on_error=options.on_error, remedies=Remedies.of_side_file(_WANTED))
        corpus = Corpus(inputs, options=plain)
        try:
            self._read(corpus, field)
        except InputError:
            if options == plain or corpus.size is None:  # a pipe cannot be read again
                raise
            self._read(Corpus(inputs, options=replace(options, remedies=plain.remedies)), field)

    def _read(self, corpus: Corpus, field: str) -> None:
        parts: dict[str, dict[_Key, dict[str, str]]] = defaultdict(dict)  # each text, and its place
        spellings: dict[str, str] = {}
        for document in corpus.documents():
            named = next((f for f in (field, *_FIELDS) if look_up(document.fields, f) is not MISSING), "file")
            label = unicodedata.normalize("NFKC", one_group_of(document, named))
            own = parts[spellings.setdefault(label.casefold(), label)]
            text = unicodedata.normalize("NFC", document.text).replace("\r\n", "\n")
            place = f"{document.source}, line {document.line}"
            own.setdefault(_key(document, len(own)), {}).setdefault(text, place)
        self._segments = {
            name: {
                key: _Segment(to_utf8("".join(part)), next(iter(part.values()))) for key, part in own.items()
            }
            for name, own in parts.items()
        }
        self.inputs = corpus.manifest()

    def texts(self, groups: Collection[str]) -> dict[str, Ragged]:
        """For each group that has a translation, the segments that all of those share.

        They are composed (NFC), as nearly all text is; decomposed accents would make a language seem costly.
        """
        found = {group: name for group in groups if (name := same_language(group, self._segments))}
        if len(found) < 2:
            raise InputError(
                f"--parallel has {quoted_names(self._segments) or 'no text'}, "
                f"and the corpus {quoted_names(groups)}. "
                "Give translations into at least two of the corpus's languages."
            )
        if missing := [group for group in groups if group not in found]:
            message = (
                f"--parallel has no text for {quoted_names(missing)}, so these keep the weight of their size."
            )
            warn(message)
        own = [self._segments[name] for name in found.values()]
        shared = [key for key in own[0] if all(key in segments for segments in own)]
        if 2 * len(shared) < min(map(len, own)):
            raise InputError(
                "The languages in --parallel share too few segments. Give translations the same `id`, "
                "or leave that field out and list them in the same order."
            )
        if any(len(segments) > len(shared) for segments in own):
            warn(self._shortfall(list(found.values()), len(shared)))
        elif len(shared) == 1:
            _check_lines([segments[shared[0]] for segments in own])
        return {
            group: Ragged.of_bytes(each[key].text for key in shared)
            for group, each in zip(found, own, strict=True)
        }

    def _shortfall(self, names: list[str], shared: int) -> str:
        """Names a segment that one language lacks, and the record that may be it under a mistyped label."""
        every = {key: segment for name in names for key, segment in self._segments[name].items()}
        shortest = min(names, key=lambda name: len(self._segments[name]))
        key = next(key for key in every if key not in self._segments[shortest])
        lack = f"{shortest!r} lacks the id {key!r} ({every[key].place}). Add it"
        if isinstance(key, int):
            lack = f"{shortest!r} has {key:,}, and with no ids they are paired in order. Complete it"
        for name, segments in self._segments.items():
            stray = segments.get(key if isinstance(key, str) else 0)
            if stray and name not in names and 2 * len(segments) <= len(every):
                lack += f", or mend the label {name!r} ({stray.place})"
                break
        return f"Only {shared:,} of {len(every):,} segments in --parallel are in every language. {lack}."


def _key(document: Document, position: int) -> _Key:
    given = look_up(document.fields, "id")
    # pandas writes 7 as 7.0 in a column that has a gap.
    key = "" if given is MISSING or given is None else re.sub(r"^(\d+)\.0$", r"\1", str(given).strip())
    return key or position


def _check_lines(files: list[_Segment]) -> None:
    """A plain file is one segment, so only its lines can show that it is incomplete."""
    lines = sorted((sum(bool(line.strip()) for line in text.splitlines()), place) for text, place in files)
    (fewest, short), (most, full) = lines[0], lines[-1]
    if fewest < 0.9 * most:
        message = (
            f"In --parallel, the text from {short} has {fewest:,} lines and that from {full} has {most:,}. "
            "They are compared whole, so check that they hold the same content."
        )
        warn(message)


def same_language(wanted: str, names: Collection[str]) -> str | None:
    """The name that is `wanted` in another spelling, as `zh-Hant`, `zho-TW` and `cmn_Hant` are one."""
    if wanted in names:
        return wanted
    if (tag := _language(wanted)) is None:
        return next((name for name in sorted(names) if name.casefold() == wanted.casefold()), None)
    others = {
        name: other for name in names if (other := _language(name)) and _written(other) == _written(tag)
    }
    return min(others, key=lambda name: (others[name].territory != tag.territory, name), default=None)


def _written(tag: langcodes.Language) -> tuple[str | None, str]:
    script = str(tag.maximize().script)
    return tag.language, _SCRIPTS.get(script, script)


def _language(name: str) -> langcodes.Language | None:
    """A file such as `fr.txt` counts as its stem."""
    try:
        tag = langcodes.Language.get(name.rpartition("/")[2].partition(".")[0])
    except ValueError:
        return None
    return tag.prefer_macrolanguage() if tag.language and tag.is_valid() else None
