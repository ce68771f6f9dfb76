"""Made-up order books, in which the signal is known to be there or not."""

import numpy as np

OPENING_MS = 1_700_000_000_000


def made_up_book(rows, seed, signal=0.0):
    """Columns of snapshots. With `signal`, up to 1, the price tends to move toward the thinner side."""
    random = np.random.default_rng(seed)
    spells = np.cumsum(random.random(rows) < 0.02)  # the book leans one way for about 50 rows
    lean = random.uniform(-0.9, 0.9, spells[-1] + 1)[spells]
    rises = random.random(rows) < (1 + signal * np.roll(lean, 1)) / 2
    bid = 100_000 + np.cumsum(np.where(rises, 1, -1) * (random.random(rows) < 0.3))
    size = random.lognormal(6, 0.3, rows)
    # The spread widens on both sides at once: a mid that bounced with it would be a signal of its own.
    wider = np.cumsum(random.random(rows) < 0.02) % 2
    return {
        "timestamp": OPENING_MS + np.cumsum(random.integers(50, 2000, rows)),
        "ask_price": (bid + 1 + wider) / 100,
        "ask_size": np.ceil(size * (1 - lean)),
        "bid_price": (bid - wider) / 100,
        "bid_size": np.ceil(size * (1 + lean)),
    }
