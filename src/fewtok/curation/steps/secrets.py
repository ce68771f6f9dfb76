"""Keys, tokens and passwords, replaced by placeholders."""

from collections.abc import Iterator
from dataclasses import dataclass

from fewtok.curation.redaction import Redactor, check_kinds
from fewtok.redaction.finders import find_secrets
from fewtok.redaction.spans import SECRET_KINDS, Span


@dataclass(frozen=True)
class SecretsOptions:
    kinds: tuple[str, ...] = SECRET_KINDS

    def __post_init__(self) -> None:
        check_kinds("secrets", self.kinds, SECRET_KINDS)


class Secrets(Redactor[SecretsOptions]):
    name = "secrets"
    description = "Redacts providers' keys, private keys, web tokens, and passwords in URLs and assignments."
    options_type = SecretsOptions
    noun = "Secrets"

    def find(self, text: str) -> Iterator[Span]:
        return find_secrets(text, self.options.kinds)
