"""From FASTQ's quality characters and a base's place in its read to QA-Token's two terms."""

import numpy as np

from fewtok.corpus.record_batch import NO_QUALITY
from fewtok.runtime.arrays import Array
from fewtok.runtime.errors import InputError
from fewtok.runtime.kernels import kernel

TERMS = ("phred", "position")
POSITION_DECAY = 0.014
GUESS = 0.25  # no call is worse than one at random; without a floor, one Q0 would zero a whole read's mean

_SOLEXA_LOWEST, _Q0_AT_64, _Q20_AT_64, _Q46_AT_64 = b";@Tn"


def find_encoding(lowest: int, highest: int, source: str) -> str:
    """The encoding that a file's lowest and highest quality characters show."""
    if lowest < _SOLEXA_LOWEST:  # no other has these
        return "33"
    if highest < _Q20_AT_64:  # as +64, no base in the whole file would be good
        return "33"
    if lowest >= _Q0_AT_64 and highest <= _Q46_AT_64:  # the range of Illumina 1.3 to 1.7
        return "64"
    if lowest >= _Q20_AT_64:  # every base is 99% sure or more in each encoding, so the choice hardly matters
        return "33"
    other, flag = ("Phred+64", "64") if lowest >= _Q0_AT_64 else ("Solexa", "solexa")
    raise InputError(
        f"{source}: the qualities run from {chr(lowest)!r} to {chr(highest)!r}, which is {lowest - 33} to "
        f"{highest - 33} as Phred+33 and {lowest - 64} to {highest - 64} as {other}. "
        f"Give --phred 33 or --phred {flag}."
    )


def check_encoding(encoding: str, lowest: int, source: str) -> None:
    if lowest < {"33": 33, "64": _Q0_AT_64, "solexa": _SOLEXA_LOWEST}[encoding]:
        others = "33" if lowest < _SOLEXA_LOWEST else "33 or --phred solexa"
        raise InputError(
            f"{source} has the quality {chr(lowest)!r}, below --phred {encoding}. Give --phred {others}."
        )


def error_chances(encoding: str) -> Array:
    """For each character, the chance that its base is wrong. Solexa's scores are of the odds."""
    odds = 10.0 ** ((int(encoding.replace("solexa", "64")) - np.arange(256)) / 10)
    chances = odds / (1 + odds) if encoding == "solexa" else np.minimum(odds, 1)
    chances[NO_QUALITY] = 0
    return chances


def quality_terms(qualities: Array, offsets: Array, encoding: str, out: Array) -> None:
    """Fill the two rows of `out`: log(1 - error), and minus the distance from the read's middle, up to 1.

    A read without qualities gets zeros, which is full trust.
    """
    logs = np.log(np.maximum(1 - error_chances(encoding), GUESS)).astype(np.float32)
    _fill_terms(qualities, offsets, logs, out[0], out[1])


@kernel
def _fill_terms(qualities: Array, offsets: Array, logs: Array, phred: Array, position: Array) -> None:
    for read in range(len(offsets) - 1):
        start, length = offsets[read], offsets[read + 1] - offsets[read]
        middle = (length - 1) / 2
        scale = -1 / (middle + 1e-6) if length and qualities[start] != NO_QUALITY else 0.0
        for place in range(length):
            phred[start + place] = logs[qualities[start + place]]
            position[start + place] = abs(place - middle) * scale
