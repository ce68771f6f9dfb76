"""Small tokenizers, built by hand or trained in a moment, for tests that need one."""

import random
from collections import Counter

import numpy as np

from fewtok.counts import Counts
from fewtok.runtime.arrays import Ragged
from fewtok.tokenizer import Specials, Tokenizer
from fewtok.training.merges import train_merges

BYTES = [bytes([byte]) for byte in range(256)]
CHAT_TEMPLATE = (
    "{{ bos_token }}{% for m in messages %}<|{{ m.role }}|>{{ m.content }}{{ eos_token }}{% endfor %}"
    "{% if add_generation_prompt %}<|assistant|>{% endif %}"
)
CHAT = Specials.of(
    ["<|user|>", "<|assistant|>"], bos="<s>", eos="</s>", pad="<pad>", reserved=2, chat_template=CHAT_TEMPLATE
)

_PAIRS = [(b"t", b"h"), (b"th", b"e"), (b" ", b"the"), (b"o", b"k"), (b" ", b"ok"), (b"\xf0", b"\x9f")]


def with_tokens(*learned, split="words", **options):
    """A fewest-token tokenizer with these tokens beside the bytes."""
    rows = [token.encode() if isinstance(token, str) else token for token in learned]
    return Tokenizer(split, Ragged.of_bytes(BYTES + rows), **options)


def tiny(segmentation="fewest", **options):
    """Learned tokens 256 to 261: `th`, `the`, ` the`, `ok`, ` ok` and the first half of an emoji."""
    learned = [left + right for left, right in _PAIRS]
    merges = np.array([[(BYTES + learned).index(side) for side in pair] for pair in _PAIRS])
    return with_tokens(*learned, merges=merges if segmentation == "merges" else None, **options)


def merges_across_pieces(texts, slots):
    """BPE on arbitrary slices. Its tokens straddle pieces, so a difference in splitting shows in the ids."""
    data = "".join(texts).encode()
    slices = Counter(data[start : start + 24] for start in range(0, len(data), 24))
    return train_merges(Counts.from_mapping(slices), slots)


def of_symbols(alphabet, used, segmentation="fewest", **options):
    """Forty merges of random runs of the symbols `used`."""
    chance = random.Random(0)
    rows = Counter(tuple(chance.choices(used, k=50)) for _ in range(40))
    rows[(used[0],) * 16] = 20
    learned = train_merges(Counts.from_mapping(rows, alphabet.size), 40)
    merges = learned.pairs if segmentation == "merges" else None
    return Tokenizer(None, learned.tokens, alphabet=alphabet, merges=merges, **options)


def shuffled(tokenizer):
    """The same tokens with their ids in a random order, and the specials among them."""
    rows = tokenizer.tokens.to_bytes() + [b""] * len(tokenizer.specials)
    random.Random(0).shuffle(rows)
    return Tokenizer(tokenizer.split, Ragged.of_bytes(rows), specials=tokenizer.specials)
