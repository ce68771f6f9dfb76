"""How a command's options are declared, and those that many commands share.

Each command has one frozen dataclass. A field is a keyword of its Python function, and with a `Flag` in its
annotation it is also a flag, with help and completion. This module and the `options` module of each package
load nothing heavy, since `--help` reads them.
"""

import functools
import inspect
from collections.abc import Callable, Iterable, Sequence
from dataclasses import KW_ONLY, MISSING, Field, dataclass, fields
from types import NoneType, UnionType
from typing import TYPE_CHECKING, Annotated, Any, ParamSpec, TypeVar, get_args, get_origin

from fewtok.runtime.errors import InputError
from fewtok.runtime.messages import shown, suggestion
from fewtok.runtime.storage import StrPath

if TYPE_CHECKING:
    from fewtok.runtime.cluster import Scheduler

P = ParamSpec("P")
R = TypeVar("R")
T = TypeVar("T")

# Headings of --help.
MODEL, SOLVING, READING, REPORTING, RUNNING = "The model", "Solving", "Reading", "Reporting", "Running"
SPECIALS, QUALITY = "Special tokens", "Quality"

FORMATS = (
    "text", "jsonl", "json", "csv", "tsv", "parquet", "arrow", "fastq", "fasta", "bam", "warc", "wet",
    "tesseract", "hocr", "html", "mediawiki", "wikiextractor",
)  # fmt: skip
DEVICES = ("cpu", "cuda")


@dataclass(frozen=True)
class Flag:
    """How an option looks on the command line. The metavar picks the syntax: see `cli/numbers.py`."""

    metavar: str | None  # None for a switch
    help: str
    panel: str | None = None
    default: str | None = None  # in words, where the field's own default does not say it
    _: KW_ONLY
    names: Sequence[str] = ()  # where they are not the field's
    choices: Sequence[str] = ()  # what a shell offers, unless the metavar lists them as in `stop|skip`
    least: int | None = None
    repeats: bool = False
    required: bool = False  # on the command line, though the field has a default
    positional: bool = False


def flag_of(annotation: Any) -> Flag | None:
    return get_args(annotation)[1] if get_origin(annotation) is Annotated else None


def default_of(field: Field) -> Any:
    return inspect.Parameter.empty if field.default is MISSING else field.default


@dataclass(frozen=True, kw_only=True)
class Options:
    """Groups of options are mixed in by inheritance. Making a record runs the `check` of every group."""

    def __post_init__(self) -> None:
        for field in fields(self):
            value = getattr(self, field.name)
            if isinstance(value, str) and _is_numeric(field.type):
                raise InputError(f"{field.name}= is the text {shown(value)}. In Python, give a plain number.")
        for group in reversed(type(self).__mro__):
            if check := vars(group).get("check"):
                check(self)

    def check(self) -> None:
        """Refuse bad values of this class's own fields."""

    def part(self, kind: Callable[..., T], **changes: Any) -> T:
        """Another record, from the fields that it shares with this one."""
        names = inspect.signature(kind).parameters
        return kind(**{f.name: getattr(self, f.name) for f in fields(self) if f.name in names} | changes)


def _is_numeric(annotation: Any) -> bool:
    kind = get_args(annotation)[0] if flag_of(annotation) else annotation
    return {*(get_args(kind) if isinstance(kind, UnionType) else [kind])} <= {int, float, NoneType}


def takes(record: Callable[P, T]) -> Callable[[Callable[[T], R]], Callable[P, R]]:
    """Make a function of one record into a public function of that record's fields. None is the default."""

    def decorate(function: Callable[[T], R]) -> Callable[P, R]:
        signature = inspect.signature(record)
        parameters = signature.parameters

        @functools.wraps(function)
        def call(*arguments: Any, **keywords: Any) -> R:
            if name := min(keywords.keys() - parameters.keys(), default=None):
                raise TypeError(
                    f"{function.__name__}() has no keyword {name!r}. {suggestion(name, parameters)}"
                )
            given = signature.bind(*arguments, **keywords).arguments.items()
            kept = {k: v for k, v in given if v is not None or parameters[k].default is signature.empty}
            return function(record(**kept))  # type: ignore[call-arg]

        call.__signature__ = signature.replace(  # type: ignore[attr-defined]
            parameters=[_without_flag(parameter) for parameter in parameters.values()],
            return_annotation=function.__annotations__["return"],
        )
        return call

    return decorate


def _without_flag(parameter: inspect.Parameter) -> inspect.Parameter:
    kind = parameter.annotation
    return parameter.replace(annotation=get_args(kind)[0]) if flag_of(kind) else parameter


def output_flag(metavar: str, help: str, default: str | None = None, *, required: bool = True) -> Flag:
    return Flag(metavar, help, None, default, names=("--output", "-o"), required=required)


def tokenizers_flag(help: str, default: str | None = None) -> Flag:
    return Flag("TOKENIZER", help, None, default, names=("--tokenizer", "-t"), repeats=True)


def listing(words: Sequence[str]) -> str:
    return f"{', '.join(words[:-1])} or {words[-1]}"


Inputs = StrPath | Iterable[Any]  # a path, a dataset, or several of those

INPUTS = Flag(
    "INPUT",
    "Files, folders or globs, local or at URLs; - reads standard input.",
    repeats=True,
    required=True,
    positional=True,
)
Overwrite = Annotated[bool, Flag(None, "Replace the output if it exists.")]
Compress = Annotated[bool, Flag(None, "Write .jsonl.zst files.")]
SourceField = Annotated[
    str | None, Flag("FIELD", "The field that names the source.", None, "source, or else the file")
]
Report = Annotated[StrPath | None, Flag("FILE.html", "Write a report, one offline HTML file.", REPORTING)]
Checkpoints = Annotated[
    StrPath | None,
    Flag("DIR", "Keep finished work here; after an interruption, the same command goes on.", RUNNING),
]
InputFormat = Annotated[
    str | None,
    Flag("NAME", f"The inputs' format: {listing(FORMATS)}.", READING, "by name and content", choices=FORMATS),
]


@dataclass(frozen=True, kw_only=True)
class RunOptions(Options):
    threads: Annotated[int | None, Flag("N", "Threads to use.", RUNNING, "all cores", least=1)] = None
    progress: bool = False


@dataclass(frozen=True, kw_only=True)
class SchedulerOptions(Options):
    scheduler: Annotated[
        "Scheduler | None",
        Flag("ADDRESS", "Run on the Dask cluster of this address or scheduler file.", RUNNING),
    ] = None


@dataclass(frozen=True, kw_only=True)
class ClusterOptions(SchedulerOptions):
    """With those of a job array."""

    rank: Annotated[
        int | None,
        Flag("N", "Do this share of the inputs, from 0, and write it inside -o.", RUNNING, least=0),
    ] = None
    world_size: Annotated[int | None, Flag("N", "How many shares --rank counts.", RUNNING, least=1)] = None


@dataclass(frozen=True, kw_only=True)
class RecordOptions(Options):
    """`encode` takes these without `format`, which there is the shards'."""

    text_field: Annotated[
        str | Sequence[str] | None,
        Flag(
            "FIELD",
            "The field, column or path with the text, such as 'messages.*.content'.",
            READING,
            "found among the usual names",
            repeats=True,
        ),
    ] = None
    on_error: Annotated[str, Flag("stop|skip", "Stop at a bad record, or skip and count it.", READING)] = (
        "stop"
    )
    encoding: Annotated[
        str | None,
        Flag(
            "NAME",
            "The encoding of files that are not UTF-8 or UTF-16, such as cp1252; auto guesses it.",
            READING,
        ),
    ] = None


@dataclass(frozen=True, kw_only=True)
class InputOptions(RecordOptions):
    """Of every command that reads a corpus."""

    format: InputFormat = None
