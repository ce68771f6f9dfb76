from collections import Counter

from sequence_samples import random_reads

import fewtok
from fewtok.tokenizer.alphabet import Alphabet
from fewtok.training.methods import commonest_kmers


def test_kmers_are_counted_inside_pieces_and_ranked():
    sequences = [bases for _, bases, _ in random_reads(20, 15, letters="AACGTN")] * 2 + ["TTTTTT"]
    expected = []
    for k in 2, 3:
        found = Counter(text[i : i + k] for text in sequences for i in range(len(text) - k + 1))
        expected += sorted((kmer for kmer in found if "N" not in kmer), key=lambda kmer: (-found[kmer], kmer))
    kmers = commonest_kmers(fewtok.count(texts=sequences, domain="dna"), [2, 3], 30)
    assert [row.decode() for row in Alphabet.dna().spell_rows(kmers).to_bytes()] == expected[:30]


def test_convex_never_takes_more_tokens_than_a_full_table_of_kmers():
    sequences = [bases for _, bases, _ in random_reads(20, 600)]
    tokenizer = fewtok.train(texts=sequences, domain="dna", vocab_size=5 + 64, special=[], max_passes=1)
    assert fewtok.verify(tokenizer, texts=sequences).tokens <= 20 * 600 // 3
