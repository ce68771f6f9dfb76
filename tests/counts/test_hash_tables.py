import random

from fewtok.counts.hash_tables import PieceIndex
from fewtok.runtime.arrays import Ragged, padded


def pieces_of(rows):
    pieces = Ragged.of_bytes(rows)
    return Ragged(padded(pieces.values), pieces.offsets)


def test_numbers_are_those_of_a_dict_and_looking_adds_nothing():
    chance, index, slow = random.Random(0), PieceIndex(), {}
    for add in (False, True, False, True, False):
        rows = [bytes(chance.choices(b"ab", k=chance.randint(1, 20))) for _ in range(5000)]
        expected = [slow.setdefault(row, len(slow)) if add else slow.get(row, -1) for row in rows]
        assert index.number(pieces_of(rows), add=add).tolist() == expected
        assert index.pieces.to_bytes() == list(slow)
