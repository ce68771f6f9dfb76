"""The interface of a curation step: a filter, a formatter or a deduplicator, in datatrove's terms.

A `Step` is the stateless part. It is pickled to worker processes, sees batches in any order, and returns a
`Finding` for each document. Its `Judge` is the stateful part. It stays in the main process, sees the findings
in reading order, may remember earlier documents, and returns the step's statistics as an `Account`. Most
steps need no judge of their own.
"""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, ClassVar, Generic, TypeVar

from msgspec import Meta

from fewtok.redaction.excerpts import redact

Options = TypeVar("Options")

# Types for a step's options.
Share = Annotated[float, Meta(ge=0, le=1, description="a number from 0 to 1")]
PositiveShare = Annotated[float, Meta(gt=0, le=1, description="a number above 0 and up to 1")]
Mebibytes = Annotated[int, Meta(ge=1, le=1 << 17, description="a whole number from 1 to 131,072")]


@dataclass(slots=True)
class Page:
    """A document on its way through the steps."""

    text: str  # as the steps so far have left it
    source: str = ""  # the input's name
    line: int = 0
    fields: Mapping[str, Any] = field(default_factory=dict)  # the record as it was read
    text_fields: tuple[str, ...] = ()  # the paths that lead to the text in `fields`, if it is there
    known_language: str | None = None
    known_form: str | None = None
    doomed: bool = False  # for judges: whether some step's finding is a removal
    preview: Any = None  # for a step: what its judge's `preview` gave for this page

    @property
    def language(self) -> str:
        """An ISO 639 code such as "en" or "zh", found on first use; "und" for code and where unclear."""
        if self.known_language is None:
            from fewtok.curation.language_id import identify

            self.known_language = "und" if self.kind == "code" else identify(self.text)
        return self.known_language

    @property
    def kind(self) -> str:
        """Either "prose" or "code"."""
        return "code" if self.form == "code" else "prose"

    @property
    def form(self) -> str:
        """One of "code", "laid-out" and "running", found on first use."""
        if self.known_form is None:
            from fewtok.curation.code_detection import form_of

            self.known_form = form_of(self.text, self.source, self.fields)
        return self.known_form


@dataclass(frozen=True, slots=True)
class Removal:
    reason: str  # one of a few fixed names, such as "too-short": the account counts by it
    details: Mapping[str, Any] = field(default_factory=dict)  # JSON values, saved with the document


@dataclass(slots=True)
class Finding:
    """A step's result for one document. Every part is optional."""

    removal: Removal | None = None  # later steps will not examine the document
    # Replaces the text, for later steps and in the output. Where the text is several fields or turns, the
    # step then examines each of them as a page, and each is replaced where it stands.
    text: str | None = None
    counts: Mapping[str, int] | None = None  # summed into the account, such as {"email": 2}
    fields: Mapping[str, Any] | None = None  # added to a kept record, where it has no field of that name
    at: int = 0  # the character around which the report quotes the document
    data: Any = None  # for the step's own judge; it must pickle


@dataclass(frozen=True)
class Listing:
    """A table for the report. Numbers are aligned and sorted as numbers."""

    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[str | int | float]]


@dataclass(frozen=True)
class Account:
    """A step's own statistics. The pipeline itself counts and quotes the removals, by reason.

    It is saved and shown as it is, so any text from a document must go through `Judge.conceal` first.
    """

    values: Mapping[str, Any] = field(default_factory=dict)  # JSON, for --json and the manifest
    summary: str = ""  # a sentence for the terminal and the report
    listings: Sequence[Listing] = ()


class Judge:
    """The stateful part of a step. `decide` never sees a document that an earlier step removed."""

    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()  # the pipeline adds each finding's counts
        self.concealers: Sequence[Step[Any]] = ()  # the pipeline sets these

    def open(self, scratch: Path | None) -> None:
        """Before the first batch. Nameless files may go in `scratch`; None is the system's folder."""

    def close(self) -> None:
        """After the account, or after a failure."""

    def preview(self, pages: Sequence[Page]) -> Sequence[Any] | None:
        """See a batch as it was read, before any step does. A value for each page goes to the step with it.

        Batches come in reading order, but ahead of `decide` by as many as the workers hold.
        """
        return None

    def decide(self, pages: Sequence[Page], findings: Sequence[Finding | None]) -> Sequence[Removal | None]:
        """A removal, or None, for each page of a batch. The pages hold the text that this step examined."""
        return [finding.removal if finding else None for finding in findings]

    def account(self) -> Account:
        return Account({"counts": dict(sorted(self.counts.items()))} if self.counts else {})

    def conceal(self, text: str) -> str:
        """`text` without what any step of this run redacts, nor what `secrets` and `pii` would."""
        for step in self.concealers:
            text = step.conceal(text)
        return redact(text)


class Step(Generic[Options]):
    """`options_type` is a frozen dataclass whose fields all have defaults.

    A field `max_share` is `max-share` in the step's table of a TOML file, and `--set STEP.max-share=0.1` on
    the command line. msgspec validates it. Its type is bool, int, float, str, Path, a Literal, a
    tuple[X, ...], a Mapping[str, X] or `X | None`; from Python, a Callable too. A `msgspec.Meta` gives a
    range, with a `description` for the error. `__post_init__` checks the rest, with InputError.
    """

    name: ClassVar[str]
    description: ClassVar[str]  # a sentence for the report
    options_type: ClassVar[type[Any]]
    surveys = False  # whether it needs a first pass over the corpus

    def __init__(self, options: Options) -> None:
        """Runs once, before any document is read: the place to load files, and to refuse bad ones."""
        self.options = options

    def survey(self, pages: Sequence[Page]) -> Any:
        """The first pass, in a worker, on the text as it was read. What it returns goes to `learn`."""
        return None

    def learn(self, surveyed: Any) -> None:
        """Take in each batch's survey, in reading order. `examine` sees what is stored on `self`."""

    def conclude(self) -> None:
        """The first pass is over: drop what `examine` does not need, since the step is pickled next."""

    def examine(self, pages: Sequence[Page]) -> Iterable[Finding | None]:
        """A finding, or None, for each page. It must depend on no other page and on no earlier call."""
        return map(self.examine_one, pages)

    def examine_one(self, page: Page) -> Finding | None:
        raise NotImplementedError

    def judge(self) -> Judge:
        """A fresh judge. It is asked for after the first pass."""
        return Judge()

    def conceal(self, text: str) -> str:
        """`text` without what this step redacts. All that the report quotes goes through it."""
        return text
