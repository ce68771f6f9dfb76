"""How many documents and tokens each source brought, and where they went."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from fewtok.corpus.groups import NO_VALUE, OTHERS, group_of, label_of
from fewtok.corpus.sources import origin_of
from fewtok.curation.batch import Fate
from fewtok.runtime.messages import counted

if TYPE_CHECKING:
    from fewtok.tokenizer.backends import AnyTokenizer

BYTES_PER_TOKEN = 4  # the estimate where no tokenizer is given
MAX_SOURCES = 1000


@dataclass
class Flow:
    """`total` = `kept` + `rewritten` + all that was removed."""

    total: int = 0
    kept: int = 0
    rewritten: int = 0  # tokens that repair and redaction took out of kept documents; negative if they added
    removed: dict[str, int] = field(default_factory=dict)

    def add(self, step: str | None, before: int, after: int) -> None:
        self.total += before
        if step:
            self.removed[step] += before
        else:
            self.kept += after
            self.rewritten += before - after

    def __add__(self, other: "Flow") -> "Flow":
        removed = {step: count + other.removed[step] for step, count in self.removed.items()}
        return Flow(
            self.total + other.total, self.kept + other.kept, self.rewritten + other.rewritten, removed
        )


class Funnel:
    def __init__(
        self,
        steps: Sequence[str],
        by: str | None,
        tokenizer: "AnyTokenizer | None",
        threads: int | None,
    ) -> None:
        self._steps, self._by = steps, by
        self._tokenizer, self._threads = tokenizer, threads
        self._flows: dict[str, tuple[Flow, Flow]] = {}
        self.met_field = False

    def add(self, fates: Sequence[Fate]) -> None:
        changed = [fate for fate in fates if _is_rewritten(fate)]
        texts = [fate.page.text for fate in fates] + [fate.final_text for fate in changed]
        tokens = self._count(texts, [*fates, *changed])
        recounted = iter(tokens[len(fates) :])
        for fate, before in zip(fates, tokens, strict=False):
            after = next(recounted) if _is_rewritten(fate) else before
            name = self._source(fate)
            if name not in self._flows and len(self._flows) >= MAX_SOURCES:
                name = OTHERS
            flows = self._flows.get(name) or self._flows.setdefault(name, (self._flow(), self._flow()))
            flows[0].add(fate.step, 1, 1)
            flows[1].add(fate.step, before, after)

    def to_json(self) -> dict[str, Any]:
        whole = [sum((flows[unit] for flows in self._flows.values()), self._flow()) for unit in (0, 1)]
        sources = [{"name": name, **_as_json(*self._flows[name])} for name in sorted(self._flows)]
        return _as_json(*whole) | {"sources": sources}

    def _flow(self) -> Flow:
        return Flow(removed=dict.fromkeys(self._steps, 0))

    def _count(self, texts: Sequence[str], fates: Sequence[Fate]) -> list[int]:
        if self._tokenizer:
            with self._tokenizer.blamed(
                texts, lambda n: f"{fates[n].page.source}, line {fates[n].page.line}"
            ):
                return list(self._tokenizer.encode_batch(texts, self._threads).lengths.tolist())
        return [-(-len(text if text.isascii() else text.encode()) // BYTES_PER_TOKEN) for text in texts]

    def _source(self, fate: Fate) -> str:
        page, fields = fate.page, fate.final_fields
        if self._by is None:
            value = fields.get("source")
            return label_of(value if value and isinstance(value, str) else origin_of(page.source)) or NO_VALUE
        name = group_of(fields, page.source, self._by) or label_of(fate.added.get(self._by))
        self.met_field |= name is not None
        return name or NO_VALUE


def _is_rewritten(fate: Fate) -> bool:
    return not fate.step and fate.final_text is not fate.page.text


def _as_json(documents: Flow, tokens: Flow) -> dict[str, Any]:
    return {
        "documents": documents.total,
        "kept": documents.kept,
        "removed": documents.removed,
        "tokens": tokens.total,
        "tokens_kept": tokens.kept,
        "tokens_removed": tokens.removed,
        "tokens_rewritten": tokens.rewritten,
    }


# The sentences that the terminal and the report share.

NOTABLE_LOSS = 0.2
NOTABLE_DOCUMENTS = 20
MAX_NAMED = 3


def share(part: int, whole: int) -> str:
    """A share that is neither none nor all never reads as if it were."""
    text = f"{part / (whole or 1):.1%}"
    return "<0.1%" if part and text == "0.0%" else ">99.9%" if part < whole and text == "100.0%" else text


def finding(manifest: Mapping[str, Any]) -> str:
    kept, documents = manifest["kept"], manifest["documents"]
    return (
        f"{'Would keep' if manifest['dry_run'] else 'Kept'} {kept:,} of "
        f"{counted(documents, 'document')} ({share(kept, documents)}), "
        f"with {share(manifest['tokens_kept'], manifest['tokens'])} of the tokens."
    )


def remarks(manifest: Mapping[str, Any]) -> list[str]:
    sources = [s for s in manifest["sources"] if s["documents"] >= NOTABLE_DOCUMENTS and s["name"] != OTHERS]
    sources.sort(key=lambda source: source["kept"] / source["documents"])
    notes = [
        f"{source['name']} loses {share(source['documents'] - source['kept'], source['documents'])} of its "
        f"documents, most to {max(source['removed'], key=source['removed'].get)}."
        for source in sources[:MAX_NAMED]
        if source["kept"] <= (1 - NOTABLE_LOSS) * source["documents"]
    ]
    odd = {"empty": "without text", "skipped": "that could not be read"}
    for key, what in odd.items():
        if count := manifest[key]:
            notes.append(f"Left out, and not counted as documents: {counted(count, 'record')} {what}.")
    if manifest["tokenizer"] is None:
        notes.append(
            f"Tokens are estimated at {BYTES_PER_TOKEN} bytes each. Give -t TOKENIZER to count them."
        )
    return notes
