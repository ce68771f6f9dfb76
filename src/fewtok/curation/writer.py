"""Writing kept and removed documents as JSON Lines."""

import json
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import orjson

from fewtok.corpus.documents import WrittenNumber
from fewtok.corpus.json_lines import LinesFile
from fewtok.corpus.manifests import KEPT, REMOVED
from fewtok.corpus.sources import origin_of
from fewtok.curation.batch import Fate
from fewtok.curation.records import plain, relabelled, spelled
from fewtok.runtime.uploads import send_early

PART_BYTES = 256 << 20  # before compression; a part ends with the batch that fills it

_JSON = orjson.OPT_NON_STR_KEYS | orjson.OPT_SERIALIZE_NUMPY


class Writer:
    """kept/00000.jsonl and so on, and removed/STEP-00000.jsonl."""

    def __init__(self, folder: Path, label: Callable[[str], str], *, compress: bool) -> None:
        self._label = label
        self._folder, self._compress = folder, compress
        self._open: dict[str | None, LinesFile] = {}  # by the step that removed their documents
        self._started, self._documents = Counter[str | None](), Counter[str | None]()
        self._files: list[dict[str, Any]] = []
        for name in (KEPT, REMOVED):
            (folder / name).mkdir()

    def write(self, fates: Sequence[Fate]) -> None:
        lines = defaultdict(list)
        for fate in fates:
            lines[fate.step].append(_line(_record(fate, self._label)))
        for step, rows in lines.items():
            if step not in self._open:
                stem = (f"{REMOVED}/{step}-" if step else f"{KEPT}/") + f"{self._started[step]:05}"
                self._open[step] = LinesFile(self._folder, stem, compress=self._compress)
                self._started[step] += 1
            self._open[step].write(b"".join(rows))
            self._documents[step] += len(rows)
            if self._open[step].size >= PART_BYTES:
                self._finish(step)

    def finish(self) -> list[dict[str, Any]]:
        """The manifest's entry for each file."""
        for step in list(self._open):
            self._finish(step)
        return sorted(self._files, key=lambda entry: str(entry["name"]))

    def close(self) -> None:
        for file in self._open.values():
            file.close()

    def _finish(self, step: str | None) -> None:
        entry = self._open[step].finish()
        self._files.append({"name": entry["name"], "documents": self._documents.pop(step)} | entry)
        send_early(self._open.pop(step).path)


def _record(fate: Fate, label: Callable[[str], str]) -> dict[str, Any]:
    page, record = fate.page, dict(fate.final_fields)
    origin = origin_of(page.source)
    if not page.fields:
        record = {"text": fate.final_text, "source": origin}
        record |= {"path": page.source} if page.source != origin else {}
    elif not page.text_fields:
        record["text"] = fate.final_text
    if fate.removal:
        where = {"step": fate.step, "reason": fate.removal.reason, "input": page.source, "line": page.line}
        name = "removed"
        while name in record:
            name = f"fewtok_{name}"
        details = {key: value for key, value in fate.removal.details.items() if key not in where}
        record[name] = where | relabelled(details, label)
    else:
        for name, value in ({"source": origin} | fate.added).items():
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
    return _piecemeal(plain(record)) + b"\n"


def _not_json(value: Any) -> Any:
    if isinstance(value, WrittenNumber):
        return orjson.Fragment(value.written)
    return spelled(value) if (simple := plain(value)) is value else simple


def _has_infinity(value: Any) -> bool:
    if isinstance(value, dict | list | tuple):
        return any(map(_has_infinity, value.values() if isinstance(value, dict) else value))
    return type(value) is float and math.isinf(value)


def _piecemeal(value: Any) -> bytes:
    if isinstance(value, dict):
        pairs = [b"%s:%s" % (_piecemeal(str(key)), _piecemeal(item)) for key, item in value.items()]
        return b"{%s}" % b",".join(pairs)
    if isinstance(value, list):
        return b"[%s]" % b",".join(map(_piecemeal, value))
    if type(value) is float and math.isinf(value):
        return b"1e999" if value > 0 else b"-1e999"  # JSON has no word for it, and parsers round these to it
    try:
        return orjson.dumps(value, _not_json, _JSON)
    except orjson.JSONEncodeError:
        return json.dumps(value, default=spelled).encode()
