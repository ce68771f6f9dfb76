"""What a model learns with a tokenizer, and the word-pooled model that needs none. Needs the `lm` extra."""

from fewtok.runtime.errors import require

require("torch", extra="lm", purpose="Training or running a language model")

from fewtok.learn.evaluation import evaluate  # noqa: E402
from fewtok.learn.jobs import score_corpus, train_word_pooled  # noqa: E402
from fewtok.learn.pooled import Pooling, WordPooledModel  # noqa: E402
from fewtok.learn.result import Evaluation  # noqa: E402
from fewtok.learn.settings import PRESETS, Settings  # noqa: E402
from fewtok.learn.words import WordDecoder, WordEncoder, Words  # noqa: E402

__all__ = [
    "PRESETS",
    "Evaluation",
    "Pooling",
    "Settings",
    "WordDecoder",
    "WordEncoder",
    "WordPooledModel",
    "Words",
    "evaluate",
    "score_corpus",
    "train_word_pooled",
]
