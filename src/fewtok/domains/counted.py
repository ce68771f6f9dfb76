"""Counts as an input."""

from dataclasses import replace
from typing import NoReturn

from fewtok.corpus import ReadOptions, Source
from fewtok.counts import Counts
from fewtok.counts.counting import load_all, noting_repeats
from fewtok.counts.left_out import MemoryLimit
from fewtok.domains.base import Domain
from fewtok.domains.options import DomainOptions
from fewtok.runtime.errors import InputError
from fewtok.runtime.json_files import validating
from fewtok.split import SplitRule
from fewtok.tokenizer.alphabet import BYTES, Alphabet


class CountedDomain(Domain):
    """Pieces that are counted already, so that their qualities and their order are gone."""

    alpha = 1.0

    def __init__(
        self, counts: Counts, name: str | None, options: DomainOptions, threads: int | None = None
    ) -> None:
        super().__init__([], None, options, ReadOptions(), threads)
        self._counts = counts
        if name not in (None, self.name):
            raise InputError(f"The counts are of the domain {self.name}, not {name}. Leave --domain out.")
        options.check_for(self.name)

    @classmethod
    def load(cls, stored: list[Source], others: Domain) -> "CountedDomain":
        """Counts files, and the other inputs, if there are any, counted in their alphabet."""
        counts = load_all(stored, others.threads)
        with validating(stored[0], "Count the corpus again."):
            if (alphabet := _alphabet_of(counts)).size != counts.alphabet_size:
                raise ValueError("its alphabet has another size than its symbols")
        if alphabet.domain != others.name:
            raise InputError(
                f"{stored[0]} holds counts of the domain {alphabet.domain}, not {others.name}. "
                "Leave --domain out."
            )
        if others.sources or others.texts is not None:
            added = counts_with_alphabet(replace(others, saved_alphabet=alphabet))
            counts = Counts.merge([counts, added], others.threads)
        return cls(noting_repeats(counts), None, others.options, others.threads)

    @property
    def name(self) -> str:
        return self.alphabet.domain

    @property
    def alphabet(self) -> Alphabet:
        return _alphabet_of(self._counts)

    @property
    def split(self) -> SplitRule | None:
        return self._counts.split

    def counts(self, limit: MemoryLimit | None = None) -> Counts:
        return self._counts

    def rated(self, ordered: bool = False) -> NoReturn:
        raise InputError("Counts hold no qualities. Give the corpus itself.")


def counts_with_alphabet(domain: Domain) -> Counts:
    """Counts that can stand for their inputs."""
    counts = domain.counts()
    return counts if domain.alphabet.is_bytes else replace(counts, alphabet=domain.alphabet.to_json())


def _alphabet_of(counts: Counts) -> Alphabet:
    return BYTES if counts.alphabet is None else Alphabet.from_json(counts.alphabet)
