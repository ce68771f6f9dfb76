"""Whether a corpus is screened for what should not be trained on: cards, other splits, copies and labels.

A certificate of format 1 or 2 speaks of a corpus that was not, so it is checked on one that is not.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_is_on = ContextVar("screening", default=True)


def is_on() -> bool:
    return _is_on.get()


@contextmanager
def using(is_on: bool) -> Iterator[None]:
    token = _is_on.set(is_on)
    try:
        yield
    finally:
        _is_on.reset(token)
