"""The corpus, divided by work into held-out text, training text and thirds of the training text."""

import hashlib
from pathlib import Path

from fewtok import count
from fewtok.corpus import Corpus
from fewtok.counts import Counts

SPLIT = "nanochat"
THIRDS = ("third-1", "third-2", "third-3")
_HELD_OUT_ONE_IN = 10


def samples(corpus: Path, field: str, folder: Path) -> dict[str, Counts]:
    """Counts of `held-out`, `training` and each third. Documents that agree in `field` stay together."""
    paths = {name: folder / f"{name}.counts" for name in ("held-out", *THIRDS)}
    if not all(path.exists() for path in paths.values()):
        texts: dict[str, list[str]] = {name: [] for name in paths}
        for document in Corpus(corpus).documents():
            texts[_sample_of(str(document.fields[field]))].append(document.text)
        for name, path in paths.items():
            count(texts=texts[name], split=SPLIT).save(path, overwrite=True)
    counts = {name: Counts.load(path) for name, path in paths.items()}
    return counts | {"training": Counts.merge(counts[name] for name in THIRDS)}


def _sample_of(work: str) -> str:
    rest, tenth = divmod(int.from_bytes(hashlib.sha256(work.encode()).digest()[:8]), _HELD_OUT_ONE_IN)
    return THIRDS[rest % len(THIRDS)] if tenth else "held-out"
