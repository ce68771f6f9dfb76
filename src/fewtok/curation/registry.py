"""The steps that there are, in the order in which they run. A step's module loads only when it is used."""

import importlib
from typing import Any

from fewtok.curation.step import Step

# The step "near-dedup" is the class `NearDedup` in `fewtok.curation.steps.near_dedup`.
# Duplicates are judged before the filters, and redaction comes last, so that checks see the true text.
STEPS = (
    "repair",
    "exact-dedup",
    "near-dedup",
    "language",
    "quality",
    "profanity",
    "license",
    "contamination",
    "injection",
    "synthetic",
    "secrets",
    "pii",
)
DEFAULT_STEPS = ("repair", "exact-dedup", "near-dedup", "language", "quality", "secrets", "pii")

# Flags, and keywords of `curate`, that stand for one option. Giving one turns its step on.
SHORTCUTS = {
    "languages": ("language", "keep"),
    "licenses": ("license", "allow"),
    "benchmarks": ("contamination", "benchmarks"),
    "classifier": ("profanity", "classifier"),
}


def step_type(name: str) -> type[Step[Any]]:
    shared = {"exact-dedup": "dedup", "near-dedup": "dedup", "secrets": "redaction", "pii": "redaction"}
    module = importlib.import_module(f"fewtok.curation.steps.{shared.get(name, name)}")
    found: type[Step[Any]] = getattr(module, name.title().replace("-", ""))
    return found
