"""The user's own classifiers: a Python function, or a Hugging Face model."""

import importlib
import re
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from fewtok.curation.step import Page
from fewtok.runtime.errors import InputError
from fewtok.runtime.imports import require
from fewtok.runtime.messages import reason_of

_OFFENSIVE = re.compile(r"toxic|offens|hate|obscen|insult|threat|abus|profan|nsfw|unsafe", re.IGNORECASE)
_NEGATED = re.compile(r"no[nt]?[ _-]|no[nt](?:toxic|hate|offens|abus)|inoffens", re.IGNORECASE)
_BATCH = 32


def import_classifier(name: str) -> Callable[[str], float]:
    """The function that `--classifier MODULE:FUNCTION` names. It runs code, so no file may name one."""
    module, _, function = name.partition(":")
    if not (function.isidentifier() and all(part.isidentifier() for part in module.split("."))):
        raise InputError(f"--classifier is {name!r}; give MODULE:FUNCTION, such as my_filters:toxicity.")
    sys.path.append(folder := str(Path.cwd()))
    try:
        found = getattr(importlib.import_module(module), function)
    except Exception as error:
        raise InputError(
            f"--classifier {name} cannot be loaded ({type(error).__name__}: {error}). "
            "The module must be installed, or be in the current folder."
        ) from error
    finally:
        sys.path.remove(folder)
    if not callable(found):
        raise InputError(f"--classifier {name} is not a function. Name one that scores a text from 0 to 1.")
    return found


def checked_score(classifier: Any, page: Page) -> float:
    try:
        score = float(classifier(page.text))
    except Exception as error:
        problem = f"failed ({type(error).__name__}: {error})"
        raise _bad_score(page, problem) from error
    if not 0 <= score <= 1:
        raise _bad_score(page, f"gave {score}")
    return score


def _bad_score(page: Page, problem: str) -> InputError:
    return InputError(
        f"{page.source}, line {page.line}: the classifier {problem}. "
        "It must take a text and give a score from 0 to 1."
    )


class HubModel:
    """A text-classification model. It is read from safetensors, and none of its repository's code is run."""

    def __init__(self, name: str, labels: Sequence[str]) -> None:
        purpose = "A Hugging Face classifier"
        self._torch = require("torch", extra="classifier", purpose=purpose)
        transformers = require("transformers", extra="classifier", purpose=purpose)
        try:
            self._tokenizer = transformers.AutoTokenizer.from_pretrained(name, trust_remote_code=False)
            self._model, loading = transformers.AutoModelForSequenceClassification.from_pretrained(
                name, trust_remote_code=False, use_safetensors=True, output_loading_info=True
            )
        except (OSError, ValueError) as error:
            raise InputError(
                f"The model {name} cannot be loaded ({reason_of(error)}). "
                "Give a text classifier with safetensors weights and no code of its own."
            ) from error
        if loading["missing_keys"]:
            raise InputError(f"The model {name} has no trained classifier. Give a text-classification model.")
        self._model.to("cuda" if self._torch.cuda.is_available() else "cpu").eval()
        config = self._model.config
        self._columns = _offensive_columns(name, config.id2label, labels)
        self._exclusive = config.num_labels > 1 and config.problem_type != "multi_label_classification"
        self._longest = min(
            self._tokenizer.model_max_length, 512, getattr(config, "max_position_embeddings", 512)
        )

    def __call__(self, passages: Sequence[str]) -> list[float]:
        scores: list[float] = []
        for start in range(0, len(passages), _BATCH):
            batch = list(passages[start : start + _BATCH])
            inputs = self._tokenizer(
                batch, padding=True, truncation=True, max_length=self._longest, return_tensors="pt"
            )
            with self._torch.inference_mode():
                logits = self._model(**inputs.to(self._model.device)).logits.float()
            if self._exclusive:
                scores += logits.softmax(1)[:, self._columns].sum(1).tolist()
            else:
                scores += logits.sigmoid()[:, self._columns].amax(1).tolist()
        return scores


def _offensive_columns(name: str, known: dict[int, str], wanted: Sequence[str]) -> list[int]:
    usual = [label for label in known.values() if _OFFENSIVE.search(label) and not _NEGATED.match(label)]
    chosen = {label.lower() for label in wanted or usual}
    columns = [column for column, label in known.items() if label.lower() in chosen]
    if not chosen or len(columns) < len(chosen):
        raise InputError(
            f"The labels of {name} are {', '.join(known.values())}. "
            "Name those that mean offensive in --set profanity.labels=NAME."
        )
    return columns
