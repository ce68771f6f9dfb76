"""Seeded damage to text files that people write: to their bytes, their lines and their values."""

import re


def mutated(text, chance, value_pattern, values):
    """`text` as bytes after one to three changes. `value_pattern` finds what may become one of `values`."""
    for _ in range(chance.randint(1, 3)):
        lines, kind = text.splitlines(keepends=True), chance.random()
        if kind < 0.7 and (found := list(re.finditer(value_pattern, text, re.MULTILINE))):
            start, end = chance.choice(found).span()
            text = text[:start] + chance.choice(values) + text[end:]
        elif len(lines) > 1:
            line = lines.pop(chance.randrange(len(lines)))
            lines.insert(chance.randrange(len(lines)), line * chance.randrange(3))
            text = "".join(lines)
    data = bytearray(text.encode())
    for _ in range(chance.choice([0, 0, 0, 1, 3])):
        at = chance.randrange(len(data) + 1)
        new = chance.choice(
            [chance.randbytes(1), b"", b'"', b"\r", b"\0", b",", b"9" * 20, data[at : at + 30]]
        )
        data[at : at + chance.choice([0, 1, 4])] = new
    return bytes(data)
