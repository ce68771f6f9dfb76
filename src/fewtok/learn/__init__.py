"""What a model learns with a tokenizer, and the word-pooled model that needs none. Needs the `lm` extra."""

from typing import TYPE_CHECKING

from fewtok.learn.settings import PRESETS, ModelSettings, Pooling
from fewtok.runtime.imports import lazy_exports

if TYPE_CHECKING:
    from fewtok.learn.evaluation.run import Evaluation, evaluate
    from fewtok.learn.models.word_pooled import WordDecoder, WordEncoder, WordPooledModel, Words
    from fewtok.learn.word_pooled import score_corpus, train_word_pooled
else:
    __getattr__ = lazy_exports(
        __name__,
        {
            **dict.fromkeys(["Evaluation", "evaluate"], "evaluation.run"),
            **dict.fromkeys(["WordDecoder", "WordEncoder", "WordPooledModel", "Words"], "models.word_pooled"),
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
