"""Fixed-point amounts of tokens, held as a whole part and a fraction so that no sum overflows."""

from typing import Any

from fewtok.certificate.certificate import PRICE_SCALE
from fewtok.runtime.arrays import Array
from fewtok.runtime.kernels import inline

BITS = PRICE_SCALE.bit_length() - 1
FRACTION = PRICE_SCALE - 1
# A loss this large already makes the bound negative, so sums may stop growing here.
CEILING = 2**61


@inline
def times(count: int, amount: Any) -> tuple[int, int]:
    """`count` times a fixed-point amount, as whole tokens and a fraction below one."""
    low = (count & FRACTION) * (amount & FRACTION)
    whole = count * (amount >> BITS) + (count >> BITS) * (amount & FRACTION) + (low >> BITS)
    return whole, low & FRACTION


def joined(wholes: Array, fractions: Array) -> list[int]:
    """Each amount in fixed point, as an integer of any size."""
    return [
        whole * PRICE_SCALE + rest for whole, rest in zip(wholes.tolist(), fractions.tolist(), strict=True)
    ]
