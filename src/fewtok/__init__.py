"""Tokenizers with the fewest tokens, and a proof of how little is left to gain."""

from typing import TYPE_CHECKING

from fewtok.runtime.errors import CheckFailed, FewtokError, FewtokWarning, InputError, MissingExtra
from fewtok.runtime.imports import lazy_exports
from fewtok.version import __version__

if TYPE_CHECKING:
    from fewtok.certificate import Certificate
    from fewtok.counts import Counts
    from fewtok.curation import curate
    from fewtok.dataset.budget import budget
    from fewtok.dataset.check import check
    from fewtok.dataset.decode import decode
    from fewtok.dataset.encode import encode
    from fewtok.dataset.mix import mix
    from fewtok.domains.count import count
    from fewtok.learn import WordPooledModel, evaluate, score_corpus, train_word_pooled
    from fewtok.learn.adapt import adapt
    from fewtok.learn.tuning import tune
    from fewtok.measure.compare.run import compare
    from fewtok.measure.inspection import inspect
    from fewtok.tokenizer import Specials, Tokenizer
    from fewtok.tokenizer.backends.pretrained import load
    from fewtok.tokenizer.export.command import export
    from fewtok.training.certify import certify
    from fewtok.training.resize import extend, shrink
    from fewtok.training.sweep import sweep
    from fewtok.training.train import train
    from fewtok.verification.verify import verify

# Each name is imported on first use, so that `import fewtok` loads neither NumPy nor Numba.
_HOMES = {
    "Certificate": "certificate",
    "Counts": "counts",
    "Specials": "tokenizer",
    "Tokenizer": "tokenizer",
    "WordPooledModel": "learn",
    "adapt": "learn.adapt",
    "budget": "dataset.budget",
    "certify": "training.certify",
    "check": "dataset.check",
    "compare": "measure.compare.run",
    "count": "domains.count",
    "curate": "curation",
    "decode": "dataset.decode",
    "encode": "dataset.encode",
    "evaluate": "learn",
    "export": "tokenizer.export.command",
    "extend": "training.resize",
    "inspect": "measure.inspection",
    "load": "tokenizer.backends.pretrained",
    "mix": "dataset.mix",
    "score_corpus": "learn",
    "shrink": "training.resize",
    "sweep": "training.sweep",
    "train": "training.train",
    "train_word_pooled": "learn",
    "tune": "learn.tuning",
    "verify": "verification.verify",
}

__all__ = [
    "Certificate",
    "CheckFailed",
    "Counts",
    "FewtokError",
    "FewtokWarning",
    "InputError",
    "MissingExtra",
    "Specials",
    "Tokenizer",
    "WordPooledModel",
    "__version__",
    "adapt",
    "budget",
    "certify",
    "check",
    "compare",
    "count",
    "curate",
    "decode",
    "encode",
    "evaluate",
    "export",
    "extend",
    "inspect",
    "load",
    "mix",
    "score_corpus",
    "shrink",
    "sweep",
    "train",
    "train_word_pooled",
    "tune",
    "verify",
]


if not TYPE_CHECKING:  # where a checker would accept any name at all
    __getattr__ = lazy_exports(__name__, _HOMES)


def __dir__() -> list[str]:
    return list(__all__)
