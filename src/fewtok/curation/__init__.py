"""Curation: repair, deduplicate, filter and redact documents, with a reason for each removal."""

from typing import TYPE_CHECKING

from fewtok.runtime.imports import lazy_exports

if TYPE_CHECKING:
    from fewtok.curation.pipeline import Curation, curate
else:  # so that `--help` can read the options without loading the steps
    __getattr__ = lazy_exports(__name__, {"Curation": "pipeline", "curate": "pipeline"})

__all__ = ["Curation", "curate"]
