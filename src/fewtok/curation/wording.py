"""The sentences that the terminal and the report share."""

from collections.abc import Mapping
from typing import Any

from fewtok.curation.funnel import BYTES_PER_TOKEN, OTHERS
from fewtok.runtime.messages import counted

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
