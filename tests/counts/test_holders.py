"""Which distinct documents hold each piece, against sets of the documents' texts."""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from prose import prose

import fewtok
from fewtok.counts import Counts
from fewtok.counts.holders import PASSAGE_BYTES, Documents, as_lists, hashes_of
from fewtok.runtime.arrays import Ragged
from fewtok.split import SplitRule

LONG_WORD = " " + "pneumono" * 5


def corpus():
    texts = [
        f"{text}{LONG_WORD}{'xyz'[n % 3] * (n % 7)}{' onlyhere' * n}" for n, text in enumerate(prose(40))
    ]
    return texts + texts[:10] * 3 + [LONG_WORD * 2 + "s", "a", "a"]


def slow_holders(texts):
    found, split = defaultdict(set), SplitRule.of(None)
    for text, hashed in zip(texts, hashes_of(Ragged.of_bytes(map(str.encode, texts))).tolist(), strict=True):
        for piece in split.pieces(text.encode()):
            found[piece].add(hashed)
    return {piece: sorted(own) if len(own) < 3 else "many" for piece, own in found.items()}


def holders_of(counts):
    lists = zip(counts.pieces.to_bytes(), as_lists(counts.holders).tolist(), strict=True)
    return {piece: sorted(own) if len(own) < 3 else "many" for piece, own in lists}


@pytest.mark.parametrize("aims", [{}, {"robust": True}], ids=["plain", "with more columns"])
@pytest.mark.parametrize("threads", [1, 3])
def test_holders_are_those_of_sets(aims, threads, monkeypatch):
    monkeypatch.setattr("fewtok.corpus.corpus.BATCH_DOCUMENTS", 7)
    expected = slow_holders(corpus())
    assert {len(own) for own in expected.values()} == {1, 2, len("many")}
    assert holders_of(fewtok.count(texts=corpus(), threads=threads, **aims)) == expected


def test_copies_in_other_files_count_once(tmp_path):
    texts = corpus()
    for name, part in ("a", texts[:25]), ("b", texts[25:]):
        fewtok.count(texts=part, output=tmp_path / name)
    merged = Counts.merge(Counts.load(tmp_path / name) for name in "ba")
    assert holders_of(merged) == slow_holders(texts)


def test_a_long_document_counts_as_several():
    sizes = [5, 2 * PASSAGE_BYTES, 3 * PASSAGE_BYTES + 9, 1]
    documents = Documents.of(Ragged.of_bytes(b"a" * size for size in sizes))
    assert np.diff(documents.ends, prepend=0).tolist() == [
        *sizes[:2],
        *[PASSAGE_BYTES] * 2,
        PASSAGE_BYTES + 9,
        1,
    ]


def test_sections_of_a_long_document_keep_their_passages(monkeypatch):
    text = " ".join(prose(900))
    whole = fewtok.count(texts=[text])
    monkeypatch.setattr("fewtok.counts.counters.SECTION_BYTES", 50_000)
    assert len(text) > 4 * PASSAGE_BYTES
    assert holders_of(fewtok.count(texts=[text])) == holders_of(whole)


def test_every_byte_changes_a_hash():
    texts = [b"a" * at + b"b" + b"a" * (size - at - 1) for size in range(1, 50) for at in range(size)]
    assert len(set(hashes_of(Ragged.of_bytes(texts)).tolist())) == len(texts)


STORED = Path(__file__).parents[1] / "fixtures" / "v2-holders.counts"


def test_stored_counts_know_a_copy_of_their_documents():
    texts = ["to be or not to be, that is the question", "to be", "to see"]
    assert holders_of(Counts.merge([Counts.load(STORED), fewtok.count(texts=texts)])) == slow_holders(texts)


@pytest.mark.parametrize("holders", [0, 5 << 31 | 5, 1 << 62])
def test_forged_holders_are_refused(holders, tmp_path):
    counts = Counts.load(STORED)
    replace(counts, holders=np.full(len(counts), holders)).save(tmp_path / "a")
    with pytest.raises(fewtok.InputError, match="its holders do not match"):
        Counts.load(tmp_path / "a")
