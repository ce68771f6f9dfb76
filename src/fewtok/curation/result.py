"""What a run found, and the manifest that records it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from fewtok.corpus import Corpus
from fewtok.corpus.manifests import CURATION, FORMATS, TEXT_FIELD, fields_to_note
from fewtok.curation.batch import Example, Stage
from fewtok.curation.config import describe
from fewtok.curation.records import relabelled
from fewtok.curation.step import Account
from fewtok.runtime.outputs import atomic_file
from fewtok.runtime.storage import StrPath
from fewtok.version import __version__


@dataclass(frozen=True)
class StepNotes:
    """What the report shows of a step beyond the manifest's figures."""

    description: str
    account: Account
    examples: Sequence[Example]


@dataclass(frozen=True)
class Curation:
    """`documents` is always `kept` plus the sum of `removed`. Empty and skipped records are not documents."""

    manifest: Mapping[str, Any]
    notes: Mapping[str, StepNotes] = field(default_factory=dict, repr=False)

    @property
    def documents(self) -> int:
        return int(self.manifest["documents"])

    @property
    def kept(self) -> int:
        return int(self.manifest["kept"])

    @property
    def removed(self) -> dict[str, int]:
        """Documents, by the step that removed them."""
        return dict(self.manifest["removed"])

    def to_json(self) -> dict[str, Any]:
        return dict(self.manifest)

    def report_html(self) -> str:
        from fewtok.curation.report import report_page  # a dry run may do without jinja2 and the measures

        return report_page(self).html()

    def save_report(self, path: StrPath, *, overwrite: bool = False) -> None:
        with atomic_file(path, overwrite=overwrite) as scratch:
            scratch.write_bytes(self.report_html().encode())

    def __repr__(self) -> str:
        return f"Curation(documents={self.documents}, kept={self.kept}, removed={self.removed})"

    @classmethod
    def load(cls, folder: StrPath) -> "Curation":
        """The figures of an earlier run."""
        shape = {"documents": int, "kept": int, "removed": {str: int}}
        with FORMATS[CURATION].reading(Path(folder) / CURATION, shape) as manifest:
            if manifest["documents"] != manifest["kept"] + sum(manifest["removed"].values()):
                raise ValueError("its documents do not add up")
        return cls(manifest)


def curation_of(
    corpus: Corpus,
    stages: Sequence[Stage],
    funnel: dict[str, Any],
    written: list[dict[str, Any]] | None,
    label: Callable[[str], str],
) -> Curation:
    """`written` holds the entries of the files, and is None after a dry run. `label` redacts a name."""
    notes = {s.step.name: StepNotes(s.step.description, _account(s, label), s.examples) for s in stages}
    steps = {
        stage.step.name: {
            "options": describe(stage.step),
            "examined": stage.examined,
            "rewritten": stage.rewritten,
            "reasons": dict(sorted(stage.reasons.items())),
            **notes[stage.step.name].account.values,
        }
        for stage in stages
    }
    read = {key: value for key, value in corpus.stats.to_json().items() if key != "documents"}
    read[TEXT_FIELD] = fields_to_note(corpus.sources, corpus.options, corpus.stats)
    head = FORMATS[CURATION].heading | {"fewtok": __version__, "dry_run": written is None}
    files = {"inputs": corpus.manifest(), "files": written or []}
    return Curation(relabelled(head | funnel | read | {"steps": steps} | files, label), notes)


def _account(stage: Stage, label: Callable[[str], str]) -> Account:
    account = stage.judge.account()
    listings = [replace(listing, rows=relabelled(listing.rows, label)) for listing in account.listings]
    return replace(account, listings=listings)
