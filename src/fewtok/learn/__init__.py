"""What a model learns with a tokenizer, and the word-pooled model that needs none. Needs the `lm` extra."""

from typing import TYPE_CHECKING

from fewtok.learn.settings import PRESETS, ModelSettings, Pooling
from fewtok.runtime.imports import lazy_exports

if TYPE_CHECKING:
    from fewtok.learn.evaluation.run import Evaluation, evaluate
    from fewtok.learn.models.pooled import WordPooledModel
    from fewtok.learn.models.words import WordDecoder, WordEncoder, Words
    from fewtok.learn.word_pooled import score_corpus, train_word_pooled
else:
    __getattr__ = lazy_exports(
        __name__,
        {
            **dict.fromkeys(["Evaluation", "evaluate"], "evaluation.run"),
            "WordPooledModel": "models.pooled",
            **dict.fromkeys(["WordDecoder", "WordEncoder", "Words"], "models.words"),
            **dict.fromkeys(["score_corpus", "train_word_pooled"], "word_pooled"),
        },
        module="torch",
        extra="lm",
        purpose="Training or running a language model",
    )

__all__ = [
    "PRESETS",
    "Evaluation",
    "ModelSettings",
    "Pooling",
    "WordDecoder",
    "WordEncoder",
    "WordPooledModel",
    "Words",
    "evaluate",
    "score_corpus",
    "train_word_pooled",
]
