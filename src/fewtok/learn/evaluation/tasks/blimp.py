"""BLiMP (Warstadt et al., 2020): whether a model prefers the grammatical sentence of a minimal pair."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fewtok.corpus import ReadOptions
from fewtok.corpus.encodings import utf8_rows
from fewtok.corpus.fields import look_up
from fewtok.corpus.messages import Remedies
from fewtok.learn.evaluation.tasks.base import Task, percent, task_figure
from fewtok.learn.models.model import LanguageModel
from fewtok.learn.passages import as_corpus
from fewtok.runtime.errors import InputError

_GOOD, _BAD = "sentence_good", "sentence_bad"
_WANTED = f"Give BLiMP's JSON Lines, or any records with the fields {_GOOD} and {_BAD}"
_TIE = 1e-4  # bits; float32 sums of equal terms differ by less


class MinimalPairs(Task):
    figures = (task_figure("blimp_percent", "BLiMP"),)

    def __init__(self, good: Sequence[str], bad: Sequence[str]) -> None:
        self.good, self.bad = (utf8_rows(sentences) for sentences in (good, bad))
        self.cases = {"blimp_percent": len(good)}

    @classmethod
    def read(cls, inputs: Any) -> "MinimalPairs":
        options = ReadOptions(text_field=_GOOD, remedies=Remedies.of_side_file(_WANTED))
        documents = list(as_corpus(inputs, options).documents())
        if not documents:
            raise InputError(f"--blimp names no pairs. {_WANTED}.")
        good, bad = [], []
        for document in documents:
            other = look_up(document.fields, _BAD)
            if not isinstance(other, str) or not other.strip():
                raise InputError(f"{document.source}, line {document.line}: there is no {_BAD}. {_WANTED}.")
            good.append(document.text.strip())
            bad.append(other.strip())
        return cls(good, bad)

    def run(self, model: LanguageModel) -> dict[str, float | None]:
        """A tie counts half."""
        margins = model.bits(self.bad) - model.bits(self.good)
        return {"blimp_percent": percent(np.where(abs(margins) < _TIE, 0.5, margins > 0).tolist())}
