"""Writing kept and removed documents as JSON Lines."""

import json
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import orjson
from msgspec.structs import replace

from fewtok.corpus.documents import WrittenNumber
from fewtok.corpus.jsonl_writer import LinesFile
from fewtok.corpus.output_manifests import KEPT, REMOVED, OutputFile
from fewtok.corpus.sources import origin_of
from fewtok.curation.executor import Outcome
from fewtok.curation.record_editing import json_fallback, map_strings, plain_copy
from fewtok.runtime.outputs import Release

PART_BYTES = 256 << 20  # before compression; a part ends with the batch that fills it

_JSON = orjson.OPT_NON_STR_KEYS | orjson.OPT_SERIALIZE_NUMPY


class Writer:
    """kept/00000.jsonl and so on, and removed/STEP-00000.jsonl."""

    def __init__(
        self, folder: Path, release: Release, label: Callable[[str], str], *, compress: bool
    ) -> None:
        self._release, self._label = release, label
        self._folder, self._compress = folder, compress
        self._open: dict[str | None, LinesFile] = {}  # by the step that removed their documents
        self._started, self._documents = Counter[str | None](), Counter[str | None]()
        self._files: list[OutputFile] = []
        for name in (KEPT, REMOVED):
            (folder / name).mkdir()

    def write(self, outcomes: Sequence[Outcome]) -> None:
        lines = defaultdict(list)
        for outcome in outcomes:
            lines[outcome.step].append(_line(_record(outcome, self._label)))
        for step, rows in lines.items():
            if step not in self._open:
                stem = (f"{REMOVED}/{step}-" if step else f"{KEPT}/") + f"{self._started[step]:05}"
                self._open[step] = LinesFile(self._folder, stem, compress=self._compress)
                self._started[step] += 1
            self._open[step].write(b"".join(rows))
            self._documents[step] += len(rows)
            if self._open[step].size >= PART_BYTES:
                self._finish(step)

    def finish(self) -> list[OutputFile]:
        """The manifest's entry for each file."""
        for step in list(self._open):
            self._finish(step)
        return sorted(self._files, key=lambda entry: entry.name)

    def close(self) -> None:
        for file in self._open.values():
            file.close()

    def _finish(self, step: str | None) -> None:
        entry = self._open[step].finish()
        self._files.append(replace(entry, documents=self._documents.pop(step)))
        self._release(self._open.pop(step).path)


def _record(outcome: Outcome, label: Callable[[str], str]) -> dict[str, Any]:
    page, record = outcome.page, dict(outcome.final_fields)
    origin = origin_of(page.source)
    if not page.fields:
        record = {"text": outcome.final_text, "source": origin}
        record |= {"path": page.source} if page.source != origin else {}
    elif not page.text_fields:
        record["text"] = outcome.final_text
    if outcome.removal:
        where = {
            "step": outcome.step,
            "reason": outcome.removal.reason,
            "input": page.source,
            "line": page.line,
        }
        name = "removed"
        while name in record:
            name = f"fewtok_{name}"
        details = {key: value for key, value in outcome.removal.details.items() if key not in where}
        record[name] = where | map_strings(details, label)
    else:
        for name, value in ({"source": origin} | outcome.added).items():
            record.setdefault(name, value)
    return record


def _line(record: dict[str, Any]) -> bytes:
    """orjson refuses huge integers, lone surrogates and deep nesting, and writes an infinity as null."""
    try:
        line = orjson.dumps(record, _not_json, _JSON)
        if b"null" not in line or not _has_infinity(record):
            return line + b"\n"
    except orjson.JSONEncodeError:
        pass
    return _dumps_slowly(plain_copy(record)) + b"\n"


def _not_json(value: Any) -> Any:
    if isinstance(value, WrittenNumber):
        return orjson.Fragment(value.written)
    return json_fallback(value) if (simple := plain_copy(value)) is value else simple


def _has_infinity(value: Any) -> bool:
    if isinstance(value, dict | list | tuple):
        return any(map(_has_infinity, value.values() if isinstance(value, dict) else value))
    return type(value) is float and math.isinf(value)


def _dumps_slowly(value: Any) -> bytes:
    if isinstance(value, dict):
        pairs = [b"%s:%s" % (_dumps_slowly(str(key)), _dumps_slowly(item)) for key, item in value.items()]
        return b"{%s}" % b",".join(pairs)
    if isinstance(value, list):
        return b"[%s]" % b",".join(map(_dumps_slowly, value))
    if type(value) is float and math.isinf(value):
        return b"1e999" if value > 0 else b"-1e999"  # JSON has no word for it, and parsers round these to it
    try:
        return orjson.dumps(value, _not_json, _JSON)
    except orjson.JSONEncodeError:
        return json.dumps(value, default=json_fallback).encode()
