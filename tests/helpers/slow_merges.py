"""BPE as it is defined: count every pair afresh, merge the best, repeat."""

from collections import Counter
from itertools import pairwise


def merge(ids, pair, token):
    out, at = [], 0
    while at < len(ids):
        hit = tuple(ids[at : at + 2]) == pair
        out.append(token if hit else ids[at])
        at += 1 + hit
    return out


def train(counts, alphabet_size, slots, max_length=None, min_count=1):
    """The tokens, the pairs, and the corpus's tokens after each merge."""
    tokens = [(symbol,) for symbol in range(alphabet_size)]
    words = [(list(piece), n) for piece, n in counts.items()]
    pairs, sizes = [], [sum(len(ids) * n for ids, n in words)]
    while len(pairs) < slots:
        seen = Counter()
        for ids, n in words:
            for left, right in pairwise(ids):
                if max_length is None or len(tokens[left] + tokens[right]) <= max_length:
                    seen[left, right] += n
        best = min(seen, key=lambda pair: (-seen[pair], pair), default=None)
        if best is None or seen[best] < min_count:
            break
        words = [(merge(ids, best, len(tokens)), n) for ids, n in words]
        tokens.append(tokens[best[0]] + tokens[best[1]])
        pairs.append(best)
        sizes.append(sum(len(ids) * n for ids, n in words))
    return tokens, pairs, sizes


def encode(piece, pairs, alphabet_size):
    """One merge at a time, always the leftmost of the lowest rank, as encoders do it."""
    ranks = {pair: rank for rank, pair in enumerate(pairs)}
    ids = list(piece)
    while found := [(ranks[pair], at) for at, pair in enumerate(pairwise(ids)) if pair in ranks]:
        rank, at = min(found)
        ids[at : at + 2] = [alphabet_size + rank]
    return ids
