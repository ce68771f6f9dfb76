"""Counts among the inputs of a command: whether they belong together, and reading them one at a time."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from fewtok.corpus import Source
from fewtok.corpus.ranks import changed_between
from fewtok.counts.counts import Aims, Counts, rule_difference
from fewtok.counts.specials import warn_if_counted
from fewtok.counts.statistics import Needs
from fewtok.runtime import progress
from fewtok.runtime.errors import InputError, warn
from fewtok.split import SplitRule

# Two corpora may share small files, such as a licence. Each is under so many bytes, and all under this share.
_MAX_SHARED_BYTES, _MAX_SHARED_SHARE = 64 << 10, 0.01

Manifest = Sequence[Mapping[str, Any]]


class CountsInputs:
    """One `Counts` object, or counts files. The first gives the alphabet and the split rule."""

    def __init__(self, given: Sequence[Source] | Counts) -> None:
        self._object = given if isinstance(given, Counts) else None
        files = () if isinstance(given, Counts) else given
        self._headers = {str(file): Counts.peek(file.path) for file in files}
        self.paths = dict.fromkeys(file.path for file in files)
        if isinstance(given, Counts):
            if given.left_out:
                raise InputError(
                    "These counts lack the pieces that a memory limit left out. Give the corpus."
                )
            self._headers = {"The Counts object": given}
        self.name, self.first = next(iter(self._headers.items()))
        listings: dict[str, str] = {}
        for name, header in self._headers.items():
            if difference := self.first.difference(header):
                raise InputError(f"{self.name} and {name} cannot be merged: {difference}.")
            other = listings.setdefault(_job_array(name), name) if header.listing else name
            if self._headers[other].listing != header.listing:
                raise InputError(changed_between(other, name))
        self.check_distinct()

    def check_split(self, split: SplitRule | str | None, digits: int | str | None) -> None:
        """Refuse flags that ask for another rule than the counts were made with."""
        if split is None and digits is None:
            return
        saved = self.first.split
        asked = SplitRule.of(saved if split is None else split, digits)
        # A name asks for the rule in whichever version of Unicode it was saved with.
        if asked != saved and not (isinstance(split, str) and str(asked) == str(saved)):
            flags = " and ".join(flag for flag, value in (("--split", split), ("--digits", digits)) if value)
            raise InputError(
                f"{self.name} does not match {flags}: {rule_difference(saved, asked)}. "
                f"Leave {flags} out, or count again."
            )

    def check_distinct(self, documents: Manifest = ()) -> None:
        """Refuse an input that two of the files hold, or one of them and the `documents` that were read."""
        corpora = [(name, _job_array(name), header.inputs) for name, header in self._headers.items()]
        seen: dict[str, tuple[str, str, int]] = {}
        for name, array, inputs in [*corpora, ("the other inputs", "", documents)]:
            entries = [entry for entry in inputs if entry.get("sha256") and entry.get("size")]
            total = sum(entry["size"] for entry in entries)
            # The ranks of one job array are one corpus, which may hold copies as any other may.
            shared = [e for e in entries if seen.setdefault(e["sha256"], (name, array, total))[1] != array]
            if not shared:
                continue
            largest = max(shared, key=lambda entry: entry["size"])
            first, _, other_total = seen[largest["sha256"]]
            both = f"{first} and {name} both hold the content of {largest['name']}"
            share = sum(entry["size"] for entry in shared) / min(total, other_total)
            if largest["size"] >= _MAX_SHARED_BYTES or share >= _MAX_SHARED_SHARE:
                raise InputError(f"{both}, which would count twice. Give it once, or count them in one run.")
            if documents == () or not array:
                warn(f"{both}, a small file, which counts twice.")

    def merged_aims(self, asked: Aims) -> Aims:
        """What a merge of these counts holds: each aim as it is `asked`, or else as all of them have it."""
        first = self.first.extras.aims
        inherited = {
            aim: value for aim, value in vars(first).items() if vars(asked)[aim] == vars(Aims())[aim]
        }
        for name, header in self._headers.items():
            if not vars(other := header.extras.aims).items() >= inherited.items():
                raise InputError(
                    f"{self.name} was counted with {first.flags or 'no flags'} and {name} with "
                    f"{other.flags or 'no flags'}. Count both with the same flags."
                )
        return replace(asked, **inherited)

    def check_serves(self, needs: Needs) -> None:
        for name, header in self._headers.items():
            _check_serves(header.extras.aims, needs, name)

    def read(self, specials: Iterable[str]) -> Iterator[Counts]:
        if self._object is not None:
            warn_if_counted(self._object, specials)
            yield self._object
            return
        has_warned = False
        with progress.task("Reading counts", len(self.paths)) as task:
            for done, counts in enumerate(map(Counts.load, self.paths), 1):
                has_warned = has_warned or warn_if_counted(counts, specials)
                yield counts
                task.update(done, f"{done:,} of {len(self.paths):,} files")


def _check_serves(made: Aims, needs: Needs, name: str) -> None:
    """Refuse counts that were `made` for other aims. `name` says where they are from."""
    if needs.has_qualities:
        raise InputError(f"{name} holds counts, and counts hold no qualities. Give the corpus itself.")
    if needs.has_sample:
        raise InputError(f"{name} holds counts, and --phrases needs documents. Give the corpus itself.")
    if made.holdout and made.holdout != needs.holdout:
        raise InputError(
            f"{name} was counted with --holdout {made.holdout:g}, and lacks that share of the documents. "
            "Give the corpus itself, or count again without it. `train` and `sweep` also take these counts "
            "with the same --holdout."
        )
    lacking = Aims(
        holdout=needs.holdout if needs.holdout != made.holdout else 0,
        min_documents=needs.min_documents if needs.min_documents > made.min_documents else 1,
        robust=needs.robust and not made.robust,
        balance=needs.balance if needs.balance != made.balance else None,
    )
    if lacking.flags:
        raise InputError(
            f"{name} holds counts that were not made for {lacking.flags}. "
            f"Make them with `fewtok count {needs.flags}`, or give the corpus itself."
        )


def _job_array(path: str) -> str:
    """The same for the files of all the ranks of one array, and for no other two files."""
    folder, name = os.path.split(path)
    rank, _, world_size = name.partition("-of-")
    return f"{folder}/rank-*-of-{world_size}" if rank.startswith("rank-") and world_size else path
