"""The options of `budget`, `mix`, `encode`, `decode` and `check`."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Annotated, Any

from fewtok.options import (
    FORMATS,
    INPUTS,
    MODEL,
    RUNNING,
    SPECIALS,
    ClusterOptions,
    Compress,
    Flag,
    InputFormat,
    InputOptions,
    Inputs,
    Options,
    Overwrite,
    RecordOptions,
    RunOptions,
    SourceField,
    listing,
    output_flag,
    tokenizers_flag,
)
from fewtok.runtime.errors import InputError
from fewtok.runtime.storage import StrPath
from fewtok.runtime.validation import check_integer
from fewtok.tokenizer.options import ANY_TOKENIZER

if TYPE_CHECKING:
    from fewtok.tokenizer.backends import TokenizerSpec, TokenizerSpecs

SHARD_FORMATS = ("megatron", "datatrove", "nanogpt", "llmc", "parquet")
MAX_PACK = 1 << 20
DUPLICATES = ("exact", "near", "none")

_BUDGET, _RATES = "The budget", "Your rates"  # headings of --help
_TOKENIZER = Flag("TOKENIZER", ANY_TOKENIZER, positional=True)
_SHARD_FORMAT = Flag("NAME", f"The shards' format: {listing(SHARD_FORMATS)}.", choices=SHARD_FORMATS)
_AMOUNTS = ("parameters", "tokens", "flops", "gpu_hours", "tokens_per_parameter", "gpu_flops", "mfu", "price")

EndToken = Annotated[
    str | int | None,
    Flag(
        "TEXT",
        "The token that ends a document, or its id. In `encode`, the next free id adds one.",
        SPECIALS,
        "the tokenizer's",
    ),
]


@dataclass(frozen=True, kw_only=True)
class BudgetOptions(RunOptions, InputOptions):
    """A run is a model (`parameters` or `width`), a budget (`tokens`, `flops` or `gpu_hours`), or both."""

    tokenizers: Annotated["TokenizerSpecs", _TOKENIZER] = field(kw_only=False)
    inputs: Annotated[Inputs, INPUTS] = field(default=(), kw_only=False)
    texts: Iterable[str | bytes] | None = None
    by: SourceField = None
    duplicates: Annotated[str, Flag("|".join(DUPLICATES), "Which duplicates to count apart.")] = "exact"
    identify_language: Annotated[bool, Flag(None, "Find the language of documents that name none.")] = False
    parameters: Annotated[
        float | None, Flag("AMOUNT", "Its size, such as 7B; --width gives a closer count.", MODEL)
    ] = None
    width: Annotated[int | None, Flag("N", "Its hidden size.", MODEL)] = None
    depth: Annotated[int | None, Flag("N", "Its layers.", MODEL, "width / 128")] = None
    context: Annotated[int | None, Flag("N", "Its context, in tokens.", MODEL, "2048")] = None
    tokens: Annotated[float | None, Flag("AMOUNT", "Tokens, such as 2T.", _BUDGET)] = None
    flops: Annotated[float | None, Flag("AMOUNT", "Or compute, such as 1e21.", _BUDGET)] = None
    gpu_hours: Annotated[float | None, Flag("AMOUNT", "Or time on your GPUs.", _BUDGET)] = None
    tokens_per_parameter: Annotated[
        float, Flag("AMOUNT", "Gives the budget from the model, or the model from the budget.", _BUDGET)
    ] = 20.0  # the compute-optimal ratio of Hoffmann et al.
    share: Annotated[
        Mapping[str, float] | None,
        Flag(
            "SOURCE=SHARE",
            "A source's share of the run, such as code=20%.",
            _BUDGET,
            "by its size",
            repeats=True,
        ),
    ] = None
    gpu_flops: Annotated[
        float | None, Flag("AMOUNT", "A GPU's peak FLOPs a second, such as 989T.", _RATES)
    ] = None
    mfu: Annotated[float, Flag("SHARE", "How much of the peak training reaches.", _RATES)] = 0.4
    price: Annotated[float | None, Flag("PRICE", "The price of a GPU-hour, in any currency.", _RATES)] = None

    @property
    def has_run(self) -> bool:
        return any((self.parameters, self.width, self.tokens, self.flops, self.gpu_hours))

    def check(self) -> None:
        self._check_amounts()
        if self.duplicates not in DUPLICATES:
            raise InputError(
                f"--duplicates {self.duplicates} is unknown. Give one of: {', '.join(DUPLICATES)}."
            )
        if self.parameters and self.width:
            raise InputError("--parameters and --width both give the model's size. Leave one out.")
        if sum(budget is not None for budget in (self.tokens, self.flops, self.gpu_hours)) > 1:
            raise InputError("--tokens, --flops and --gpu-hours each give the budget. Give one of them.")
        if (self.gpu_hours or self.price) and not self.gpu_flops:
            raise InputError("GPU-hours need a GPU's peak speed. Give --gpu-flops, such as 989T for an H100.")
        if self.gpu_flops and not self.has_run:
            raise InputError(
                "Rates need something to price. Give --parameters, --width, --tokens or --flops."
            )
        shares = list((self.share or {}).values())
        if shares and not self.has_run:
            raise InputError(
                "--share divides a run among the sources. Give --parameters, --tokens or --flops too."
            )
        if not all(0 <= share <= 1 for share in shares) or sum(shares) > 1 + 1e-9:
            raise InputError("--share gives shares of the run. Give numbers from 0 that add up to at most 1.")

    def _check_amounts(self) -> None:
        for name in _AMOUNTS:
            if (value := getattr(self, name)) is not None and not 1e-6 <= value <= 1e40:
                raise InputError(
                    f"--{name.replace('_', '-')} is {value:g}; give a number above 0, up to 1e40."
                )
        if self.mfu > 1:
            raise InputError(
                f"--mfu is {self.mfu:g}; give the share of the peak that is reached, such as 0.4."
            )
        if self.gpu_flops and self.gpu_flops < 1e6:
            raise InputError(
                f"--gpu-flops is {self.gpu_flops:g} a second. For teraFLOPs, write {self.gpu_flops:g}T."
            )
        if self.parameters and self.parameters < 1e3:
            raise InputError(
                f"--parameters is {self.parameters:g}. For billions, write {self.parameters:g}B."
            )


@dataclass(frozen=True, kw_only=True)
class MixOptions(RunOptions):
    recipe: Annotated[
        StrPath | Mapping[str, Any],
        Flag("RECIPE.toml", "The sources, their weights and the stages.", positional=True),
    ] = field(kw_only=False)
    output: Annotated[StrPath | None, output_flag("DIR", "The folder to write.", required=False)] = field(
        default=None, kw_only=False
    )
    tokenizer: Annotated[
        "TokenizerSpec | None",
        replace(tokenizers_flag("Count tokens with it.", "the recipe's"), repeats=False),
    ] = None
    seed: Annotated[int | None, Flag("N", "Seeds the draw and the shuffle.", RUNNING, "the recipe's")] = None
    dry_run: Annotated[bool, Flag(None, "Show the plan, and write nothing.")] = False
    compress: Compress = False
    overwrite: Overwrite = False


@dataclass(frozen=True, kw_only=True)
class EncodeOptions(ClusterOptions, RunOptions, RecordOptions):
    tokenizer: Annotated["TokenizerSpec", _TOKENIZER] = field(kw_only=False)
    inputs: Annotated[Inputs, INPUTS] = field(default=(), kw_only=False)
    output: Annotated[StrPath | None, output_flag("DIR", "The folder of shards to write.")] = field(
        default=None, kw_only=False
    )
    format: Annotated[str, _SHARD_FORMAT]
    texts: Iterable[str | bytes] | None = None
    validation: Annotated[
        Inputs, Flag("INPUT", "Documents for validation shards, kept out of training.", repeats=True)
    ] = ()
    shard_size: Annotated[
        int | None,
        Flag("COUNT", "The tokens in a shard, such as 500M.", None, "1B; 100M for llmc and parquet"),
    ] = None
    id_bytes: Annotated[int | None, Flag("2|4", "The width of an id.", None, "the least that fits")] = None
    eos: EndToken = None
    add_bos: Annotated[
        bool,
        Flag(None, "Put the BOS token before each document. A chat has what its template gives.", SPECIALS),
    ] = False
    pack: Annotated[
        int | None, Flag("N", "With parquet: pack documents by best fit into rows of this many tokens.")
    ] = None
    input_format: InputFormat = None
    overwrite: Overwrite = False

    def check(self) -> None:
        if self.format in FORMATS and self.format not in SHARD_FORMATS:
            raise InputError(
                f"--format names the shards' format here: {', '.join(SHARD_FORMATS)}. "
                f"Give {self.format} to --input-format."
            )
        if self.id_bytes not in (None, 2, 4):
            raise InputError(f"--id-bytes is {self.id_bytes}; give 2 (16 bits) or 4 (32 bits).")
        if self.pack is not None:
            check_integer("--pack", self.pack, 2, MAX_PACK)


@dataclass(frozen=True, kw_only=True)
class DecodeOptions(Options):
    tokenizer: Annotated["TokenizerSpec", _TOKENIZER] = field(kw_only=False)
    shards: Annotated[
        Inputs, Flag("SHARDS", "Shard files, folders or globs.", repeats=True, positional=True)
    ] = field(kw_only=False)
    output: Annotated[
        StrPath | None,
        output_flag("FILE", "The JSON Lines file to write.", "standard output", required=False),
    ] = None
    format: Annotated[str | None, replace(_SHARD_FORMAT, default="by the files")] = None
    limit: Annotated[int | None, Flag("N", "Only the first documents, and no checksums.", least=0)] = None
    eos: EndToken = None
    verify: bool = True
    overwrite: Overwrite = False
    progress: bool = False

    def check(self) -> None:
        if self.limit is not None:
            check_integer("--limit", self.limit, 0, 10**15)


@dataclass(frozen=True, kw_only=True)
class CheckOptions(RunOptions):
    folder: Annotated[StrPath, Flag("DIR", "A folder that encode, mix or curate wrote.", positional=True)] = (
        field(kw_only=False)
    )
