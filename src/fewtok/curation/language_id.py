"""Which language a text is in: py3langid's naive Bayes model, scored by a kernel on a sample of the text."""

import functools
import io
import lzma
import unicodedata
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from fewtok.corpus.encodings import to_utf8
from fewtok.runtime.arrays import Array
from fewtok.runtime.imports import require
from fewtok.runtime.intrinsics import advance, pointer, prefetch
from fewtok.runtime.kernels import kernel

UNKNOWN = "und"
# Characters in each of so many evenly spread windows. The larger sample is read where the first leaves doubt.
SAMPLES = ((4, 96), (16, 192))
CONFIDENT = 0.9
MIN_CONFIDENCE = 0.25

# Varieties that the model tells apart go under their macrolanguage, as the two scripts of Chinese do.
_ALIASES = {"wuu": "zh", "yue": "zh", "ary": "ar", "arz": "ar", "uzs": "uz", "zxx": UNKNOWN}
_SCALE = 1024  # log probabilities, which are above -32, are held as 16-bit multiples of 1 / _SCALE


@dataclass(frozen=True)
class _Model:
    codes: tuple[str, ...]
    code_of_class: Array
    priors: Array  # float32[classes]
    weights: Array  # int16[features, classes]
    moves: Array  # uint32[rows * 256]: the automaton that finds the features, which are runs of bytes
    states: Array  # int32[states, 2]: its row in `moves`, and the feature that ends there or -1


def languages() -> tuple[str, ...]:
    return _model().codes


def identify(text: str) -> str:
    code, confidence = best_guess(text)
    return code if confidence >= MIN_CONFIDENCE else UNKNOWN


def best_guess(text: str) -> tuple[str, float]:
    """The likeliest language and its probability."""
    model = _model()
    for windows, width in SAMPLES:
        whole = len(text) <= windows * width
        starts = (len(text) * (2 * window + 1) // (2 * windows) - width // 2 for window in range(windows))
        shares = probabilities(text if whole else " ".join(text[at : at + width] for at in starts))
        best = int(shares.argmax())
        if whole or shares[best] >= CONFIDENT:
            break
    return model.codes[best], float(shares[best])


def probabilities(text: str) -> Array:
    """One for each of `languages()`, as py3langid gives them with norm_probs=True."""
    model = _model()
    data = to_utf8(unicodedata.normalize("NFC", text.lower() if text.isupper() else text))
    scores, shares = model.priors.copy(), np.zeros(len(model.codes))
    slots = np.zeros((2 << len(data).bit_length(), 2), np.int32)
    found = np.empty(len(data), np.int32)
    _score(np.frombuffer(data, np.uint8), model.moves, model.states, model.weights, slots, found, scores)
    _normalize(scores, max(len(data), 1) ** -0.5, model.code_of_class, shares)
    return shares


@functools.cache
def _model() -> _Model:
    """py3langid's own loader unpacks to a temporary file of 70 MB, which a full disk would not take."""
    package = require("py3langid", extra="curate", purpose="Identifying languages")
    packed = (Path(str(package.__file__)).parent / "data" / "model.npz.xz").read_bytes()
    with np.load(io.BytesIO(lzma.decompress(packed)), allow_pickle=False) as arrays:
        names = [_ALIASES.get(name, name) for name in arrays["classes"].tolist()]
        codes = tuple(sorted(set(names)))
        with np.errstate(invalid="ignore"):
            halves = np.arange(1 << 16, dtype=np.uint16).view(np.float16).astype(np.float32)
            fixed = np.rint(halves.clip(-32, 0) * _SCALE).astype(np.int16)
        return _Model(
            codes,
            np.array([codes.index(name) for name in names]),
            arrays["pc"].astype(np.float32),
            fixed[arrays["ptc"].view(np.uint16)],
            arrays["nextmove"].astype(np.uint32, copy=False),
            np.stack([arrays["nextmove_row"], arrays["out_feat"]], axis=1).astype(np.int32),
        )


@kernel
def _score(
    text: Array, moves: Array, states: Array, weights: Array, slots: Array, found: Array, scores: Array
) -> None:
    """Add log(1 + count) times each feature's row. A slot holds a feature and its count."""
    classes, mask = len(scores), len(slots) - 1
    state = distinct = 0
    for byte in text:
        state = moves[states[state, 0] * 256 + byte]
        feature = states[state, 1]
        if feature >= 0:
            at = feature * 40503 >> 4 & mask
            while slots[at, 1] and slots[at, 0] != feature:
                at = (at + 1) & mask
            if not slots[at, 1]:
                found[distinct] = at
                distinct += 1
                for part in range(0, classes, 32):
                    prefetch(pointer(weights), feature * classes + part)
            slots[at, 0] = feature
            slots[at, 1] += 1
    sums, once = pointer(scores), np.float32(np.log(2) / _SCALE)
    for number in range(distinct):
        feature, count = slots[found[number], 0], slots[found[number], 1]
        row = advance(pointer(weights), feature * classes)
        factor = once if count == 1 else np.float32(np.log(1 + count) / _SCALE)
        for column in range(classes):
            sums[column] += factor * np.float32(row[column])


@kernel
def _normalize(scores: Array, inverse_temperature: float, code_of_class: Array, shares: Array) -> None:
    best, total = scores[0], 0.0
    for score in scores:
        best = max(best, score)
    for column in range(len(scores)):
        share = np.exp((scores[column] - best) * inverse_temperature)
        shares[code_of_class[column]] += share
        total += share
    for code in range(len(shares)):
        shares[code] /= total
