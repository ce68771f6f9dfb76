"""What `evaluate -t` names: a tokenizer, or a built-in byte, character, word or word-pooled model."""

import functools
from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import Any

from fewtok.learn.models.model import LanguageModel, TokenModel
from fewtok.learn.models.pooled import WordPooledModel
from fewtok.learn.models.units import Bytes, Characters, Tokens, Units, WholeWords
from fewtok.learn.passages import TrainingText
from fewtok.learn.settings import ModelSettings, Pooling
from fewtok.runtime.arrays import Ragged
from fewtok.runtime.validation import check_whole
from fewtok.tokenizer import Alphabet
from fewtok.tokenizer.backends import TokenizerSpec, TokenizerSpecs, open_each, open_tokenizer

DEFAULT_WORDS = 32_768
_BYTES_TO_FIT_UNITS = 16 << 20


@dataclass(frozen=True)
class Design:
    """A model's input units, such as a tokenizer's tokens, and its architecture."""

    name: str
    fit_units: Callable[[Ragged], Units]
    pooling: Pooling | None = None
    alphabet: Alphabet | None = None  # the built-in models read any spelling

    @classmethod
    def of(cls, spec: TokenizerSpec) -> "Design":
        """A built-in name wins over a path; `./bytes` is the folder."""
        name = spec if isinstance(spec, str) else ""
        kind, _, options = name.partition(":")
        if name == "bytes":
            return cls(name, lambda _: Bytes())
        if name == "characters":
            return cls(name, Characters.seen_in)
        if kind == "words":
            size = int(options) if options.isdecimal() and len(options) < 10 else options or DEFAULT_WORDS
            listed = check_whole("The size in words:SIZE", size, 256, 1 << 22)
            return cls(name, functools.partial(WholeWords.seen_in, size=listed))
        if kind == "word-pooled":
            return cls.pooled(name, Pooling.of(options))
        tokenizer = open_tokenizer(spec)
        return cls(tokenizer.name, lambda _: Tokens(tokenizer), alphabet=tokenizer.alphabet)

    @classmethod
    def pooled(cls, name: str, pooling: Pooling) -> "Design":
        return cls(name, Characters.seen_in if pooling.units == "characters" else lambda _: Bytes(), pooling)

    @property
    def facts(self) -> dict[str, Any]:
        """What, beside its units and the settings, decides the model."""
        return asdict(self.pooling) if self.pooling else {}

    def units(self, text: TrainingText) -> Units:
        """Lists of characters and words come from the training text alone."""
        return self.fit_units(text.train.head(_BYTES_TO_FIT_UNITS).texts())

    def build(self, units: Units, settings: ModelSettings) -> LanguageModel:
        return WordPooledModel(units, settings, self.pooling) if self.pooling else TokenModel(units, settings)


def open_designs(specs: TokenizerSpecs) -> dict[str, Design]:
    return open_each(specs, Design.of)
