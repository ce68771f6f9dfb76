"""Keeping documents apart from training, to test on them and to quote them."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from numbers import Real
from typing import Any

from fewtok.corpus import Corpus, Inputs, Source, expand
from fewtok.counts import Counts
from fewtok.counts.holdout import Sides
from fewtok.counts.spool import Spool
from fewtok.domains import Domain, corpus_for
from fewtok.runtime import array_files, progress
from fewtok.runtime.arrays import Ragged
from fewtok.runtime.errors import InputError, no_text
from fewtok.tokenizer.folder import HOLDOUT, unnamed
from fewtok.training.excerpts import Excerpts

Holdout = float | Inputs | None  # a share of the documents, or other inputs

MAX_PASSAGES = 100


@dataclass(frozen=True)
class Division:
    """A held-out share and the excerpts fill as `training` is read."""

    training: Domain
    held_out: Spool | None
    excerpts: Excerpts  # of the held-out text, or else of the training text
    origin: dict[str, Any]  # the `share`, or the held-out `inputs`

    def check(self, counts: Counts) -> None:
        """`counts` are those of `training`."""
        if self.held_out and "share" in self.origin:
            _check_sides(counts.stats.documents, self.held_out.documents)
        _check_no_copy(self.origin.get("inputs", []), counts)

    def manifest(self) -> dict[str, Any]:
        """What a tokenizer's manifest must add."""
        if not (held := self.held_out):
            return {}
        size = held.bytes // self.training.alphabet.width
        origin = {"inputs": unnamed(self.origin["inputs"])} if "inputs" in self.origin else self.origin
        return {HOLDOUT: origin | {"documents": held.documents, "bytes": size}}


@contextmanager
def divided(domain: Domain, holdout: Holdout, passages: int = 0) -> Iterator[Division]:
    """The held-out documents wait on disk until the block ends."""
    if not 0 <= passages <= MAX_PASSAGES:
        raise InputError(f"--passages is {passages}; give a number from 0 to {MAX_PASSAGES}.")
    excerpts = Excerpts(passages)
    if holdout is None:
        yield Division(
            domain.divided(Sides(on_kept=excerpts.add)) if passages else domain, None, excerpts, {}
        )
        return
    with Spool() as spool:

        def set_aside(batch: Ragged) -> None:
            spool.add(batch)
            excerpts.add(batch)

        if not isinstance(holdout, Real | float):
            sources = _checked_sources(expand(holdout), domain.sources)
            _read_aside(corpus := corpus_for(domain.alphabet, sources, domain.reading), set_aside)
            yield Division(domain, spool, excerpts, {"inputs": corpus.manifest()})
        elif domain.holds_out:
            share = _checked_share(float(holdout))
            yield Division(domain.divided(Sides(share, on_held=set_aside)), spool, excerpts, {"share": share})
        else:
            raise InputError(
                "--holdout takes a share only of text or DNA: counts have no documents, and a market must "
                "be tested on later events. Give --holdout a separate file."
            )


def _read_aside(corpus: Corpus, set_aside: Callable[[Ragged], None]) -> None:
    with progress.task("Reading the held-out text", corpus.size) as task:
        for batch in corpus.batches():
            set_aside(batch)
            task.update(corpus.position, f"{corpus.stats.documents:,} documents")
    if not corpus.stats.documents:
        raise no_text("The inputs of --holdout")


def _checked_share(share: float) -> float:
    if not 0 < share < 1:
        raise InputError(f"--holdout is {share:g}; give a share between 0 and 1, such as 0.05 or 5%.")
    return share


def _check_sides(kept: int, held: int) -> None:
    if bool(kept) != bool(held):
        raise InputError(
            f"--holdout takes whole documents, and took {'all' if held else 'none'} of the {kept + held:,} "
            "(a plain text file is one). Give another share, or give --holdout a separate file."
        )


def _checked_sources(held: list[Source], training: list[Source]) -> list[Source]:
    taken = {os.path.realpath(source) for source in training}
    for source in held:
        if os.path.realpath(source) in taken:
            raise InputError(
                f"--holdout: {source} is also among the training inputs. "
                "Move it out of them, or give --holdout a share such as 0.05."
            )
        if array_files.is_stored(source):
            raise InputError(f"--holdout: {source} holds counts, not documents. Give the text itself.")
    return held


def _check_no_copy(held: list[dict[str, Any]], counts: Counts) -> None:
    trained_on = {entry.get("sha256"): entry.get("name") for entry in counts.inputs}
    for entry in held:
        if entry["size"] and entry["sha256"] in trained_on:
            raise InputError(
                f"--holdout: {entry['name']} has the same content as the training input "
                f"{trained_on[entry['sha256']]}. Leave one of them out."
            )
