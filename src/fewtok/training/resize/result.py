"""What `extend` and `shrink` return, and `id_map.json`."""

from dataclasses import dataclass
from typing import Any

import orjson

from fewtok.certificate import Certificate
from fewtok.corpus import ReadStats
from fewtok.runtime.arrays import Ragged
from fewtok.runtime.storage import StrPath
from fewtok.tokenizer import Tokenizer
from fewtok.tokenizer.export.compatibility import runtimes_json
from fewtok.tokenizer.folder import ID_MAP
from fewtok.training.convex import Stop
from fewtok.training.resize.drift import Recut

FORMAT, VERSION = "fewtok-id-map", 1


@dataclass(frozen=True)
class Resized:
    """Row i of `old_ids` holds the base's ids that spell id i: one for a token that the base has too."""

    tokenizer: Tokenizer
    old_ids: Ragged
    base: str
    base_size: int
    stats: ReadStats
    tokens_before: int  # in the corpus, with the base's vocabulary cut as the result cuts
    stop: Stop
    recut: Recut | None  # None where there was no ordinary text
    notes: tuple[str, ...]  # what else differs from the base

    @property
    def certificate(self) -> Certificate:
        assert self.tokenizer.certificate
        return self.tokenizer.certificate

    def files(self) -> dict[str, bytes]:
        """What `save` writes, by name."""
        return self.tokenizer.files({ID_MAP: id_map(self.old_ids, self.base_size)})

    def save(self, path: StrPath, overwrite: bool = False) -> None:
        """Write the tokenizer's folder, with `id_map.json` in it."""
        self.tokenizer.save(path, overwrite, beside={ID_MAP: id_map(self.old_ids, self.base_size)})

    def to_json(self) -> dict[str, Any]:
        return {
            **self.stats.to_json(),
            "symbols": self.stats.bytes // self.tokenizer.alphabet.width,
            "base": self.base,
            "base_size": self.base_size,
            "vocab_size": self.tokenizer.vocab_size,
            "tokens_before": self.tokens_before,
            **self.certificate.summary(),
            "scope": self.certificate.scope,
            "stop": self.stop.value,
            "recut": self.recut and self.recut.to_json(),
            "notes": list(self.notes),
            "runtimes": runtimes_json(self.tokenizer.runtimes()),
        }

    def __repr__(self) -> str:
        sizes = f"{self.base_size:,} to {self.tokenizer.vocab_size:,} ids"
        return f"<Resized from {sizes}: {self.tokens_before:,} tokens become {self.certificate.tokens:,}>"


def id_map(old_ids: Ragged, base_size: int) -> bytes:
    fields = {"format": FORMAT, "version": VERSION, "base_size": base_size, "old_ids": old_ids.tolist()}
    return orjson.dumps(fields, option=orjson.OPT_APPEND_NEWLINE)
