"""What every method is given and what it gives back."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from fewtok.counts import Counts
from fewtok.runtime.arrays import Ragged
from fewtok.tokenizer.alphabet import BYTES
from fewtok.tokenizer.encoder import Encoder

from .samples import SPLIT

MAX_LENGTH = 32  # bytes. The bound speaks of tokens up to one length, so every method gets this cap.


@dataclass(frozen=True)
class Learned:
    """A vocabulary of the 256 bytes and `tokens`, with no special token."""

    method: str
    size: int  # that was asked for
    tokens: list[bytes]
    encode: Callable[[Ragged], Ragged]  # from pieces to their ids, the method's own way
    facts: dict[str, Any] = field(default_factory=dict)


Method = Callable[[Counts, Sequence[int]], Iterator[Learned]]


def fewest(tokens: list[bytes]) -> Callable[[Ragged], Ragged]:
    """Fewest-token segmentation over the bytes and `tokens`."""
    return Encoder(
        SPLIT, Ragged.of_bytes([*(bytes([byte]) for byte in range(BYTES.size)), *tokens])
    ).encode_pieces
