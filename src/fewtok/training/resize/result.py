"""What `extend` and `shrink` give, and the map from its ids to the base's."""

from dataclasses import dataclass
from typing import Any

import orjson

from fewtok.certificate import Certificate
from fewtok.corpus import ReadStats
from fewtok.runtime.arrays import Ragged
from fewtok.runtime.storage import StrPath
from fewtok.tokenizer import Tokenizer
from fewtok.tokenizer.export.runtimes import runtimes_json
from fewtok.tokenizer.folder import ID_MAP
from fewtok.training.convex import Stop
from fewtok.training.resize.recut import Recut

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

    def save(self, path: StrPath, overwrite: bool = False) -> None:
        """Write the tokenizer's folder, with `id_map.json` in it."""
        rows = self.old_ids.tolist()
        fields = {"format": FORMAT, "version": VERSION, "base_size": self.base_size, "old_ids": rows}
        content = orjson.dumps(fields, option=orjson.OPT_APPEND_NEWLINE)
        self.tokenizer.save(path, overwrite, beside={ID_MAP: content})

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
            "runtimes": runtimes_json(self.tokenizer),
        }

    def __repr__(self) -> str:
        sizes = f"{self.base_size:,} to {self.tokenizer.vocab_size:,} ids"
        return f"<Resized from {sizes}: {self.tokens_before:,} tokens become {self.certificate.tokens:,}>"
