"""The certified gaps on real text, and their agreement with an independent solver's figures."""

import functools

import pytest

import fewtok

# corpus, size, the widest gap allowed; then a bound and a token count found by another solver
KNOWN = [
    ("english", 8_192, 0.35, 25_148_458, 25_218_852),
    ("english", 32_768, 0.10, 21_625_510, 21_636_248),
    ("english", 131_072, 0.05, 20_204_391, 20_209_074),
    ("code", 32_768, 0.12, 4_782_710, 4_787_847),
    ("multilingual", 32_768, 0.30, 5_764_499, 5_777_144),
]


@functools.lru_cache(maxsize=1)
def counted(path, split):
    return fewtok.count(path, split=split)


def certificate(data, corpus, split, size, gap, **options):
    tokenizer = fewtok.train(
        counted(data / f"{corpus}.jsonl.zst", split), vocab_size=size, special=(), gap=gap, **options
    )
    assert tokenizer.vocab_size == size
    return tokenizer.certificate


@pytest.mark.parametrize(("corpus", "size", "gap", "bound", "tokens"), KNOWN)
def test_nanochat_split(data, corpus, size, gap, bound, tokens):
    found = certificate(data, corpus, "nanochat", size, gap, unconstrained=True)
    assert found.gap_percent <= gap
    assert found.lower_bound <= tokens
    assert found.tokens >= bound


@pytest.mark.parametrize(("corpus", "gap"), [(row[0], row[2]) for row in KNOWN if row[1] == 32_768])
def test_default_split(data, corpus, gap):
    assert certificate(data, corpus, "words", 32_768, gap).gap_percent <= gap
