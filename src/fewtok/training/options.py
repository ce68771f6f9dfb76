"""The options of `train`, `sweep`, `extend`, `shrink` and `certify`.

`TrainOptions` is what the trainer reads. The other commands share its groups, and make one with `part`.
"""

import hashlib
import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields
from numbers import Real
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, cast

from fewtok.domains.options import (
    AIMS,
    CONSTRAINTS,
    SPLITS,
    AimOptions,
    CorpusOptions,
    MemoryOptions,
    MinDocumentsOptions,
    PassOptions,
    SplitOptions,
    flag_name,
)
from fewtok.measure.options import Passages
from fewtok.options import (
    DEVICES,
    INPUTS,
    MODEL,
    QUALITY,
    REPORTING,
    RUNNING,
    SOLVING,
    SPECIALS,
    Checkpoints,
    Flag,
    Inputs,
    Options,
    Overwrite,
    Report,
    listing,
    output_flag,
)
from fewtok.runtime.errors import InputError
from fewtok.runtime.storage import StrPath
from fewtok.runtime.validation import as_number, check_integer, is_percent
from fewtok.verification.options import TokenizerCorpusOptions

if TYPE_CHECKING:
    from fewtok.counts import Counts
    from fewtok.split import SplitRule
    from fewtok.tokenizer import Specials
    from fewtok.tokenizer.backends import TokenizerSpec

METHODS = ("convex", "bpe", "quality")
MARKS = ("marks", "gpt2:marks")  # as the --split of a base: its own, but keeping marks with their letters
FAMILIES = ("llama3", "qwen2", "gpt2", "nanochat")
ROUNDINGS = ("dive", "det", "bias", "int")
ASSOCIATIONS = ("count", "pmi", "ratio")

DEFAULT_TOKEN_LENGTH = 32
MAX_TOKEN_LENGTH = 1024  # the certificate's limit, whose module loads NumPy
MAX_ALPHA = 16  # beyond it, the scores of the worst qualities near the smallest float
MAX_WEIGHT = 1_000_000
MAX_PASSAGES = 100
MAX_SIZES = 64
MAX_ADDED = 1 << 20

Tokens = Iterable[str | bytes] | str | bytes
Texts = Iterable[str | bytes] | None

VocabSize = Annotated[int, Flag("N", "All ids: bytes, learned tokens and specials. 32k is 32,768.")]
TokenizerOutput = Annotated[StrPath | None, output_flag("DIR", "The tokenizer folder to write.")]
_TokenFile = Annotated[
    StrPath | None, Flag("FILE", "More of them: one a line, or a JSON array.", CONSTRAINTS)
]
_SIZE = re.compile(r"([0-9]{1,12})([kK]?)")


@dataclass(frozen=True, kw_only=True)
class SpecialOptions(Options):
    special: Annotated[
        "Specials | Iterable[str] | None",
        Flag(
            "TEXT",
            "A special token. Those given replace the default.",
            SPECIALS,
            "<|endoftext|>",
            repeats=True,
        ),
    ] = None
    no_special: Annotated[bool, Flag(None, "Leave <|endoftext|> out.", SPECIALS)] = False
    bos: Annotated[str | None, Flag("TEXT", "The token that starts a sequence.", SPECIALS)] = None
    eos: Annotated[str | None, Flag("TEXT", "The token that ends a sequence.", SPECIALS)] = None
    pad: Annotated[str | None, Flag("TEXT", "The padding token.", SPECIALS)] = None
    reserved: Annotated[int | None, Flag("N", "Ids to keep free for later use.", SPECIALS)] = None
    chat: Annotated[
        bool, Flag(None, "Add ChatML's specials and template, BOS, padding and reserved ids.", SPECIALS)
    ] = False
    chat_template: Annotated[
        StrPath | None, Flag("FILE", "A Jinja chat template to carry along.", SPECIALS)
    ] = None


@dataclass(frozen=True, kw_only=True)
class SolverOptions(MemoryOptions):
    gap: Annotated[float, Flag("PERCENT", "Stop this close to the lower bound.", SOLVING)] = 0.1
    device: Annotated[
        str | None,
        Flag("NAME", "cuda or cuda:N makes the solver's passes on a GPU.", RUNNING, "cpu", choices=DEVICES),
    ] = None

    def check(self) -> None:
        if not 0 <= self.gap < math.inf:
            raise InputError(f"--gap is {self.gap}; give a percentage of 0 or more, such as 0.1.")


@dataclass(frozen=True, kw_only=True)
class TimedSolverOptions(SolverOptions):
    time_limit: Annotated[float | None, Flag("SECONDS", "Start no new work after this long.", SOLVING)] = None
    max_passes: Annotated[
        int | None, Flag("N", "Stop after N passes of the solver; repeats a timed run exactly.", SOLVING)
    ] = None

    def check(self) -> None:
        if self.time_limit is not None and not 0 <= self.time_limit < math.inf:
            raise InputError(f"--time-limit is {self.time_limit}; give a number of seconds.")
        if self.max_passes is not None:
            _set(self, "max_passes", check_integer("--max-passes", self.max_passes, 1, 10**9))


@dataclass(frozen=True, kw_only=True)
class ScoreOptions(Options):
    """How much quality counts, and how `--method quality` ranks pairs."""

    alpha: Annotated[
        float | None,
        Flag(
            "NUMBER",
            "The exponent on quality. With convex, it lowers and certifies the quality-weighted count.",
            QUALITY,
            "the paper's for --method quality, else none",
        ),
    ] = None
    association: Annotated[
        str | None, Flag("|".join(ASSOCIATIONS), "What multiplies a pair's quality.", QUALITY, "count")
    ] = None
    score: Annotated[
        str | None,
        Flag(
            "NAME", "paper uses QA-Token's published score: --association ratio.", QUALITY, choices=["paper"]
        ),
    ] = None

    def check(self) -> None:
        if self.alpha is not None and not 0 <= self.alpha <= MAX_ALPHA:
            raise InputError(f"--alpha is {self.alpha}; give a number from 0 to {MAX_ALPHA}, such as 1.")


@dataclass(frozen=True, kw_only=True)
class HoldoutOptions(Options):
    holdout: Annotated[
        float | Inputs | None,
        Flag(
            "SHARE|INPUT",
            "Test beside BPE on unseen text: a share of the documents, such as 5%, or another input.",
            REPORTING,
            repeats=True,
        ),
    ] = None
    report: Report = None

    def check(self) -> None:
        if is_percent(self.holdout) and (share := as_number(self.holdout)) is not None:
            _set(self, "holdout", share)
        if (share := self.holdout_share) is not None and not 0 < share < 1:
            raise InputError(f"--holdout is {share:g}; give a share between 0 and 1, such as 0.05 or 5%.")

    @property
    def holdout_share(self) -> float | None:
        """None if `holdout` names inputs, or nothing."""
        return float(self.holdout) if isinstance(self.holdout, Real | float) else None


@dataclass(frozen=True, kw_only=True)
class ConstraintOptions(MinDocumentsOptions):
    """Once checked, `require` and `forbid` are sorted tuples of bytes, with the tokens of their files."""

    require: Annotated[Tokens, Flag("TEXT", "A token that must be there.", CONSTRAINTS, repeats=True)] = (
        field(default=(), repr=False)
    )
    require_file: _TokenFile = None
    forbid: Annotated[Tokens, Flag("TEXT", "A token that must not be there.", CONSTRAINTS, repeats=True)] = (
        field(default=(), repr=False)
    )
    forbid_file: _TokenFile = None
    forbid_pattern: Annotated[
        Iterable[str] | str,
        Flag("REGEX", "Learn no token in which this is found.", CONSTRAINTS, repeats=True),
    ] = ()
    whole_characters: Annotated[bool, Flag(None, "Learn no token that cuts a character.", CONSTRAINTS)] = (
        False
    )
    min_count: Annotated[int, Flag("N", "Learn only text that occurs this often.", CONSTRAINTS)] = 1

    def check(self) -> None:
        for name in "require", "forbid":
            _set(self, name, _tokens(name, getattr(self, name), getattr(self, f"{name}_file")))
            _set(self, f"{name}_file", None)
        patterns = self.forbid_pattern
        _set(self, "forbid_pattern", (patterns,) if isinstance(patterns, str) else (*patterns,))
        _set(self, "min_documents", int(self.min_documents))
        _set(self, "min_count", check_integer("--min-count", self.min_count, 1, 2**50))

    @property
    def required(self) -> tuple[bytes, ...]:
        """Without single bytes, which every vocabulary has."""
        return tuple(token for token in cast(tuple[bytes, ...], self.require) if len(token) > 1)

    @property
    def forbidden(self) -> tuple[bytes, ...]:
        return cast(tuple[bytes, ...], self.forbid)


def _tokens(name: str, given: Tokens, file: StrPath | None) -> tuple[bytes, ...]:
    from fewtok.corpus import to_utf8
    from fewtok.corpus.config_files import read_list

    tokens = [given] if isinstance(given, str | bytes) else [*given]
    tokens += read_list(Path(file)) if file else []
    for token in tokens:
        if not isinstance(token, str | bytes) or not 0 < len(to_utf8(token)) <= MAX_TOKEN_LENGTH:
            raise InputError(f"--{name} has {token!r:.60}. Give text of 1 to {MAX_TOKEN_LENGTH:,} bytes.")
    return tuple(sorted({*map(to_utf8, tokens)}))


@dataclass(frozen=True, kw_only=True)
class DocumentRuleOptions(Options):
    unconstrained: Annotated[
        bool,
        Flag(
            None,
            "Also learn text that fewer than 3 documents hold, secrets included: the paper's problem.",
            CONSTRAINTS,
        ),
    ] = False


@dataclass(frozen=True, kw_only=True)
class PortableOptions(Options):
    portable: Annotated[
        bool, Flag(None, "Learn merge ranks too, so that tiktoken and llama.cpp run it as ordinary BPE.")
    ] = False
    plain_merges: Annotated[
        bool, Flag(None, "With --portable: no look-up of whole pieces, for runtimes that lack one.")
    ] = False

    def check(self) -> None:
        if self.plain_merges and not (self.portable or getattr(self, "like", None)):
            raise InputError("--plain-merges belongs to --portable. Give that too, or leave it out.")


@dataclass(frozen=True, kw_only=True)
class ObjectiveOptions(AimOptions, ConstraintOptions):
    """All that changes the objective. A field that is given enters the manifest and the checkpoint key."""

    phrases: Annotated[bool, Flag(None, "Also learn tokens that span words.", AIMS)] = False
    parallel: Annotated[
        Inputs | None,
        Flag("INPUT", "With --balance: translations of one text, to measure costs on.", AIMS, repeats=True),
    ] = None
    weight: Annotated[
        Mapping[str, float] | None,
        Flag("GROUP=NUMBER", "With --balance: count a group this many times instead.", AIMS, repeats=True),
    ] = None

    def check(self) -> None:
        from fewtok.corpus import listed

        if self.parallel is not None:  # a data frame cannot be tested for truth
            _set(self, "parallel", listed(self.parallel) or None)
        for name in "parallel", "weight":
            if getattr(self, name) and not self.balance:
                raise InputError(f"--{name} needs --balance FIELD, to tell the groups apart.")
        if self.parallel and self.weight:
            raise InputError("--parallel finds the weights that --weight gives. Leave one of them out.")
        for name, weight in (self.weight or {}).items():
            if not isinstance(weight, int | float) or not 0 < weight <= MAX_WEIGHT:
                raise InputError(
                    f"--weight gives {name} {weight!r}. Give a number above 0, up to {MAX_WEIGHT:,}."
                )

    def aims(self) -> dict[str, Any]:
        """The aims and constraints that were given."""
        values = ((each, getattr(self, each.name)) for each in fields(ObjectiveOptions))
        return {each.name: value for each, value in values if value != each.default}

    def aim_flags(self) -> list[str]:
        return [*map(flag_name, self.aims())]

    def checkpoint_key(self) -> dict[str, Any]:
        """The aims as JSON, with each list of tokens as its size and hash."""
        aims = {name: value for name, value in sorted(self.aims().items()) if name != "parallel"}
        for name in aims.keys() & {"require", "forbid"}:
            digest = hashlib.sha256(b"\0".join(aims[name])).hexdigest()
            aims[name] = {"tokens": len(aims[name]), "sha256": digest}
        return aims | ({"weight": dict(self.weight)} if self.weight else {})


@dataclass(frozen=True, kw_only=True)
class TrainOptions(
    ObjectiveOptions,
    PortableOptions,
    DocumentRuleOptions,
    TimedSolverOptions,
    ScoreOptions,
    HoldoutOptions,
    SpecialOptions,
    CorpusOptions,
):
    inputs: Annotated["Inputs | Counts", INPUTS] = field(default=(), kw_only=False)
    texts: Texts = None
    output: TokenizerOutput = None
    vocab_size: VocabSize
    method: Annotated[str, Flag("|".join(METHODS), "The fewest tokens, BPE, or QA-Token's merges.")] = (
        "convex"
    )
    like: Annotated[
        StrPath | None,
        Flag(
            "MODEL",
            f"Be portable, with the split, merge rules and specials of a model, or of {listing(FAMILIES)}.",
            choices=FAMILIES,
        ),
    ] = None
    certify: Annotated[bool, Flag(None, "Give bpe or quality a certificate too.")] = False
    overwrite: Overwrite = False
    max_token_length: Annotated[
        int | None,
        Flag("N", "The most bytes, or symbols, in a learned token.", SOLVING, "32; 1024 for merges"),
    ] = None
    rounding: Annotated[
        str,
        Flag(
            "|".join(ROUNDINGS),
            "How the LP solution becomes a vocabulary. All but dive are ConvexTok's.",
            SOLVING,
        ),
    ] = "dive"
    passages: Passages = 6

    def check(self) -> None:
        for flag, value, choices in (
            ("--method", self.method, METHODS),
            ("--rounding", self.rounding, ROUNDINGS),
        ):
            if value not in choices:
                raise InputError(f"There is no {flag} {value!r}. Choose from {', '.join(choices)}.")
        if self.max_token_length is not None:
            check_integer("--max-token-length", self.max_token_length, 2, MAX_TOKEN_LENGTH)
        if self.report and not 0 <= self.passages <= MAX_PASSAGES:
            raise InputError(f"--passages is {self.passages}; give a number from 0 to {MAX_PASSAGES}.")
        self._check_method()

    def _check_method(self) -> None:
        if self.method != "convex" and (self.phrases or self.rounding != "dive"):
            flag = "--phrases" if self.phrases else "--rounding"
            raise InputError(f"{flag} belongs to --method convex. Leave one of them out.")
        if self.portable and self.rounding != "dive":
            raise InputError("--portable chooses its tokens by a search of its own. Leave --rounding out.")
        if self.portable and self.phrases and self.digits is not None:
            raise InputError("--portable --phrases groups digits as llama.cpp does. Leave --digits out.")
        if self.method == "bpe" and self.alpha is not None:
            raise InputError("--alpha belongs to --method quality or convex; bpe ignores quality.")
        for name in "association", "score":
            if self.method != "quality" and getattr(self, name) is not None:
                raise InputError(f"--{name} belongs to --method quality. Give that, or leave it out.")
        if self.device not in (None, "cpu") and not self.runs_solver:
            raise InputError("--device runs the solver of --method convex or --certify. Leave it out.")

    @property
    def runs_solver(self) -> bool:
        return self.method == "convex" or self.certify

    @property
    def searches_ranks(self) -> bool:
        """The other methods give ordinary BPE anyway, and take only their split from `portable`."""
        return self.portable and self.method == "convex"

    @property
    def looks_up(self) -> bool:
        """llama.cpp has no look-up under its split for phrases."""
        return not (self.plain_merges or self.phrases)

    @property
    def default_split(self) -> str | None:
        return ("llama3:digits=3-right" if self.phrases else "llama3") if self.portable else None

    @property
    def uses_quality(self) -> bool:
        return self.method == "quality" or bool(self.alpha)

    @property
    def max_length(self) -> int:
        """BPE as others train it has no cap, so by default it gets the widest that a certificate covers."""
        default = DEFAULT_TOKEN_LENGTH if self.method == "convex" else MAX_TOKEN_LENGTH
        return int(self.max_token_length or default)

    def manifest_entry(self) -> dict[str, Any]:
        """The manifest is published. What is forbidden may be secret, and a hash of it could be guessed."""
        entry: dict[str, Any] = {"vocab_size": int(self.vocab_size), "method": self.method}
        entry["max_token_length"] = self.max_length
        entry |= {"alpha": self.alpha} if self.alpha else {}
        entry |= {name: True for name in ("unconstrained", "portable", "plain_merges") if getattr(self, name)}
        if self.runs_solver:
            entry |= {name: getattr(self, name) for name in ("gap", "rounding", "time_limit", "max_passes")}
        entry |= {"device": self.device} if self.device not in (None, "cpu") else {}
        aims, secret = self.checkpoint_key(), {"require": "tokens", "forbid": "tokens"}
        secret["forbid_pattern"] = "patterns"
        sizes = {name: {unit: len(getattr(self, name))} for name, unit in secret.items() if name in aims}
        return entry | aims | sizes


@dataclass(frozen=True, kw_only=True)
class SweepOptions(
    SolverOptions,
    PortableOptions,
    DocumentRuleOptions,
    HoldoutOptions,
    SpecialOptions,
    SplitOptions,
    PassOptions,
):
    inputs: Annotated[Inputs, INPUTS] = field(default=(), kw_only=False)
    texts: Texts = None
    sizes: Annotated[
        Iterable[int] | str, Flag("A,B", "Vocabulary sizes, such as 8k,16k,50000; k is 1,024.", repeats=True)
    ]
    output: Annotated[
        StrPath | None, output_flag("DIR", "Save each tokenizer as DIR/SIZE.", required=False)
    ] = None
    overwrite: Overwrite = False
    width: Annotated[
        int | None, Flag("N", "Its hidden size. Names the size that takes the fewest FLOPs.", MODEL)
    ] = None
    depth: Annotated[int | None, Flag("N", "Its layers.", MODEL, "width / 128")] = None
    context: Annotated[int | None, Flag("N", "Its context, in tokens.", MODEL, "2048")] = None
    max_token_length: Annotated[
        int | None, Flag("N", "The most bytes in a learned token.", SOLVING, "32")
    ] = None

    def rising_sizes(self, least: int, most: int) -> list[int]:
        distinct = set()
        for size in parse_sizes(self.sizes) if isinstance(self.sizes, str) else self.sizes:
            if not hasattr(size, "__index__") or not least <= size <= most:
                raise InputError(
                    f"--sizes holds {size!r}; give whole numbers from {least:,} to {most:,}, such "
                    "as 8k,16k,50000. The bytes and the special tokens take an id each."
                )
            distinct.add(int(size))
            if len(distinct) > MAX_SIZES:
                break
        if not 1 <= len(distinct) <= MAX_SIZES:
            raise InputError(f"--sizes must list from 1 to {MAX_SIZES} sizes, such as 8k,16k,32k.")
        return sorted(distinct)


def parse_sizes(text: str) -> list[int]:
    """`8k,16k,50000`, where k is 1,024."""
    sizes = []
    for word in text.replace(",", " ").split():
        if not (match := _SIZE.fullmatch(word)) or (word.startswith("0") and len(word) == 3):
            raise InputError(
                f"--sizes: cannot read {word[:40]!r}. Give a list such as 8k,16k,50000, "
                "with commas only between the sizes."
            )
        sizes.append(int(match[1]) * (1024 if match[2] else 1))
    return sizes


@dataclass(frozen=True, kw_only=True)
class ResizeOptions(ConstraintOptions, TimedSolverOptions, SplitOptions, PassOptions):
    base: Annotated[
        "TokenizerSpec",
        Flag(
            "BASE",
            "A fewtok folder, or a BPE of Hugging Face, SentencePiece or tiktoken, by name or path.",
            positional=True,
        ),
    ] = field(kw_only=False)
    inputs: Annotated[Inputs, INPUTS] = field(default=(), kw_only=False)
    texts: Texts = None
    output: TokenizerOutput = None
    split: Annotated[
        "SplitRule | str | None",
        Flag(
            "NAME",
            "marks keeps combining marks with their letters. Or a whole rule, by name or as a pattern.",
            default="the base's",
            choices=(MARKS[0], *SPLITS),
        ),
    ] = None
    ordinary: Annotated[
        Inputs | None,
        Flag(
            "INPUT",
            "Text like the model's own, which should be cut as before.",
            default="Python's help texts",
            repeats=True,
        ),
    ] = None
    recut: Annotated[
        bool, Flag(None, "Drop the base's merges and settings, and cut all text into the fewest tokens.")
    ] = False
    overwrite: Overwrite = False


@dataclass(frozen=True, kw_only=True)
class ExtendOptions(ResizeOptions, DocumentRuleOptions):
    add: Annotated[int, Flag("N", "How many ids to add. 2k is 2,048.")]
    special: Annotated[
        Iterable[str] | str | None,
        Flag("TEXT", "A special token to add, as one of those ids.", SPECIALS, repeats=True),
    ] = None
    continued_bpe: Annotated[bool, Flag(None, "Only continue the base's BPE, as a baseline.")] = False
    max_recut: Annotated[
        float, Flag("PERCENT", "The most of the ordinary text that the search's tokens may recut.")
    ] = 0.05
    max_token_length: Annotated[
        int | None, Flag("N", "The most bytes, or symbols, in a new token.", SOLVING, "32")
    ] = None

    def check(self) -> None:
        _set(self, "add", check_integer("--add", self.add, 1, MAX_ADDED))
        if self.recut and self.continued_bpe:
            raise InputError("--recut leaves no merges for --continued-bpe. Leave one of them out.")
        if not 0 <= self.max_recut <= 100:
            raise InputError(
                f"--max-recut is {self.max_recut}; give a percentage from 0 to 100, such as 0.05."
            )


@dataclass(frozen=True, kw_only=True)
class ShrinkOptions(ResizeOptions):
    vocab_size: VocabSize


@dataclass(frozen=True, kw_only=True)
class CertifyOptions(TimedSolverOptions, TokenizerCorpusOptions):
    output: Annotated[StrPath | None, output_flag("FILE", "Save the certificate.", required=False)] = None
    checkpoints: Checkpoints = None
    overwrite: Overwrite = False


def _set(options: Options, name: str, value: Any) -> None:
    """Store a field in its checked form, in spite of the record being frozen."""
    object.__setattr__(options, name, value)
