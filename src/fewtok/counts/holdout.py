from dataclasses import dataclass
from typing import Any

from fewtok.counts.accumulator import document_keys  # noqa: F401


@dataclass(frozen=True)
class Sides:
    share: float = 0
    on_kept: Any = None
    on_held: Any = None
