"""Personal data with a telling form, replaced by placeholders."""

from collections.abc import Iterator
from dataclasses import dataclass

import phonenumbers

from fewtok.curation.redaction import Redactor, check_kinds
from fewtok.redaction.finders import REGIONS, find_pii
from fewtok.redaction.spans import PII_KINDS, Span
from fewtok.runtime.errors import InputError


@dataclass(frozen=True)
class PiiOptions:
    kinds: tuple[str, ...] = PII_KINDS
    regions: tuple[str, ...] = REGIONS

    def __post_init__(self) -> None:
        check_kinds("pii", self.kinds, PII_KINDS)


class Pii(Redactor[PiiOptions]):
    name = "pii"
    description = "Redacts e-mail and IP addresses, and phone, card, bank account and national numbers."
    options_type = PiiOptions
    noun = "Personal details"

    def __init__(self, options: PiiOptions) -> None:
        super().__init__(options)
        self._regions = tuple(region.upper() for region in options.regions)
        if unknown := sorted(set(self._regions) - phonenumbers.SUPPORTED_REGIONS):
            raise InputError(f"pii.regions holds {unknown[0]!r}. Give ISO 3166 codes, such as DE or IN.")

    def find(self, text: str) -> Iterator[Span]:
        return find_pii(text, self.options.kinds, self._regions)
