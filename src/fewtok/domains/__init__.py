"""The kinds of data that fewtok reads: text, DNA and markets. Each is imported only when it is used."""

from typing import TYPE_CHECKING

from fewtok.domains.options import DOMAINS, DomainOptions
from fewtok.runtime.imports import lazy_exports

if TYPE_CHECKING:
    from fewtok.domains.base import Domain
    from fewtok.domains.factory import corpus_for, open_corpus, open_domain
else:
    __getattr__ = lazy_exports(
        __name__,
        {"Domain": "base", "corpus_for": "factory", "open_corpus": "factory", "open_domain": "factory"},
    )

__all__ = ["DOMAINS", "Domain", "DomainOptions", "corpus_for", "open_corpus", "open_domain"]
