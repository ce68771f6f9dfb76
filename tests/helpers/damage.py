"""Ways to damage a file: its bytes, each value of its JSON, and each array under a checksum that fits."""

import json
import math
from functools import partial

import numpy as np
import safetensors.numpy

from fewtok.runtime import array_files

NUMBERS = [0, 1, -1, 2, 255, 70_000, 2**31, 2**32, 2**61, 2**63, 10**400, 0.5, -1e308, math.nan, math.inf]
OTHERS = [None, True, "", "x", "\ud800", "../x", "\0", "x" * 300, [], [[]], [0], ["x"], {}, {"x": {}}]
_DEEP = {"<deep 40>": 40, "<deep 900>": 900, "<deep 100000>": 100_000}
_REMOVED = "<removed>"


def damages(content, chance, flips=200):
    """Pairs of a label and a function that gives the damaged bytes."""
    found = [(f"bytes {n}", partial(_flipped, content, chance.getrandbits(32))) for n in range(flips)]
    if content.startswith(b"{") and b"}\n{" in content:
        lines = [json.loads(line) for line in content.splitlines()]
        inside = (change for n, line in enumerate(lines) for change in _values(lines, line, (n,)))
        return found + [(label, partial(_as_lines, make)) for label, make in inside]
    if content.startswith(b"{"):
        return found + [(label, partial(_dumped, make)) for label, make in _values(json.loads(content))]
    if b"__metadata__" in content[:30]:
        return found + list(_of_stored(content, chance))
    return found


def _flipped(content, seed):
    chance, data = np.random.default_rng(seed), bytearray(content)
    at = int(chance.integers(min(len(data), chance.choice([64, 2000, len(data)])) or 1))
    size = int(chance.choice([1, 1, 2, 4, 8]))
    other = [b"", bytes(size), b"\xff" * size, b"\xff" * (size - 1) + b"\x7f", chance.bytes(size)]
    match chance.integers(8):
        case 0:
            del data[at:]
        case 1:
            data[at:at] = data[at : at + 8 * size]
        case 2 | 3 if data:
            data[at] ^= 1 << int(chance.integers(8))
        case _:
            data[at : at + size] = other[chance.integers(len(other))]
    return bytes(data)


def _values(root, value=..., place=()):
    """Every way to change one value. Of a long list, only the ends and the middle are visited."""
    value = root if value is ... else value
    changes = [*NUMBERS, *OTHERS, *_DEEP, _REMOVED]
    if type(value) in (int, float):
        changes += [value + 1, value - 1, value * 2, float(value)]
    elif type(value) in (list, str):
        changes += [value[::-1], value[1:], value[:-1], value + value[-1:]]
    elif type(value) is dict:
        changes += [value | {"x": deep} for deep in _DEEP]
    for change in changes:
        yield f"{list(place)} = {change!r:.40}", partial(_replaced, root, place, change)
    if type(value) in (list, dict) and value:
        for key in value if type(value) is dict else sorted({0, len(value) // 2, len(value) - 1}):
            yield from _values(root, value[key], (*place, key))


def _replaced(value, place, change):
    if not place:
        return change
    value = value.copy()
    if change is _REMOVED and len(place) == 1:
        del value[place[0]]
    else:
        value[place[0]] = _replaced(value[place[0]], place[1:], change)
    return value


def _dumped(make):
    text = json.dumps(make(), sort_keys=True)
    for mark, depth in _DEEP.items():
        text = text.replace(f'"{mark}"', "[" * depth + "]" * depth)
    return text.encode()


def _as_lines(make):
    return b"".join(_dumped(lambda line=line: line) + b"\n" for line in make())


def _of_stored(content, chance):
    size = int.from_bytes(content[:8], "little")
    table, arrays = json.loads(content[8 : 8 + size]), safetensors.numpy.load(content)
    head = json.loads(table["__metadata__"]["fewtok"])
    del head["checksum"]

    def packed(make_head=lambda: head, make_arrays=lambda: arrays):
        text, tensors = _dumped(make_head), make_arrays()
        if text.startswith(b'{"') and b"[" * 1000 not in text:
            text = (
                b'{"checksum": "%b", ' % array_files._checksum(json.loads(text), tensors).encode() + text[1:]
            )
        return safetensors.numpy.save(tensors, metadata={"fewtok": text.decode()})

    def with_table(make):
        text = _dumped(make)
        return len(text).to_bytes(8, "little") + text + content[8 + size :]

    def with_array(name, change):
        return arrays | {name: np.ascontiguousarray(change(arrays[name]))}

    for label, make in _values(head):
        yield label, partial(packed, make)
    names = chance.sample(sorted(arrays), min(len(arrays), 6))
    for label, make in _values(table, table[names[0]], (names[0],)):
        yield label, partial(with_table, make)
    for kind in "BF16", "F8_E4M3", "F8_E8M0", "BOOL", "C64":
        yield kind, partial(with_table, partial(_replaced, table, (names[0], "dtype"), kind))
    for name in names:
        yield f"no {name}", partial(packed, make_arrays=partial(_replaced, arrays, (name,), _REMOVED))
        for label, change in _array_changes(arrays[name], chance):
            yield f"{name}: {label}", partial(packed, make_arrays=partial(with_array, name, change))


def _array_changes(array, chance):
    yield from [("empty", lambda a: a[:0]), ("shorter", lambda a: a[1:]), ("reversed", lambda a: a[::-1])]
    yield from [("twice", lambda a: np.concatenate([a, a])), ("deeper", lambda a: a[None])]
    yield from [(kind, lambda a, kind=kind: a.astype(kind)) for kind in ("f2", "f8", "i1", "u8", "?")]
    for seed in chance.sample(range(2**32), 60 if array.dtype.kind != "f" else 10):
        yield f"contents {seed}", partial(_rewritten, seed=seed)


def _rewritten(array, seed):
    """The same size with other contents; a zstd frame is changed inside."""
    is_frame = array.tobytes().startswith(b"\x28\xb5\x2f\xfd")
    data = array_files.zstd.decompress(array.tobytes()) if is_frame else array.tobytes()
    changed = np.frombuffer(_flipped(data, seed).ljust(len(data), b"\xff")[: len(data)], np.uint8)
    return array_files.compress(changed) if is_frame else changed.view(array.dtype).reshape(array.shape)
