"""The options of `evaluate` and of the word-pooled model's commands."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Annotated

from fewtok.learn.settings import PRESETS, ModelSettings, Pooling, check_seed
from fewtok.options import (
    DEVICES,
    INPUTS,
    MODEL,
    RUNNING,
    Checkpoints,
    Flag,
    InputOptions,
    Inputs,
    Overwrite,
    Report,
    RunOptions,
    listing,
    output_flag,
    tokenizers_flag,
)
from fewtok.runtime.errors import InputError
from fewtok.runtime.storage import StrPath
from fewtok.runtime.validation import check_known

if TYPE_CHECKING:
    from fewtok.corpus import Corpus
    from fewtok.learn.models.model import LanguageModel
    from fewtok.tokenizer.backends import TokenizerSpecs

TASKS = ("next-word", "numbers", "typos", "cost")
_PRESET = "the preset's"
_MODEL_FILE = Flag("MODEL", "A file that `fewtok word-pooled train` wrote.", positional=True)

Seed = Annotated[int, Flag("N", "Seeds the weights and the order of text.", RUNNING)]


@dataclass(frozen=True, kw_only=True)
class DeviceOptions(RunOptions):
    device: Annotated[
        str | None, Flag("NAME", "cpu, cuda or cuda:N.", RUNNING, "cuda if there is one", choices=DEVICES)
    ] = None


@dataclass(frozen=True, kw_only=True)
class ModelOptions(DeviceOptions, InputOptions):
    """The options of every command that trains a language model."""

    preset: Annotated[
        str | ModelSettings,
        Flag("NAME", "tiny or small for a CPU; d8, d12 or d24 for a GPU.", choices=tuple(PRESETS)),
    ] = "tiny"
    depth: Annotated[int | None, Flag("N", "The model's layers.", MODEL, _PRESET)] = None
    width: Annotated[
        int | None, Flag("N", "The hidden size, a multiple of the preset's head size.", MODEL, _PRESET)
    ] = None
    context_bytes: Annotated[int | None, Flag("SIZE", "The context length.", MODEL, _PRESET)] = None
    train_bytes: Annotated[
        int | None, Flag("SIZE", "How much text to train on, such as 50MB.", MODEL, _PRESET)
    ] = None
    batch_bytes: Annotated[int | None, Flag("SIZE", "The text in one optimizer step.", MODEL, _PRESET)] = None
    pass_bytes: Annotated[
        int | None, Flag("SIZE", "The text in one forward pass; lower it to save memory.", MODEL, _PRESET)
    ] = None
    lr: Annotated[
        float | Iterable[float] | None,
        Flag(
            "RATE",
            "The peak learning rate; of several, the best on validation text is kept.",
            MODEL,
            _PRESET,
            repeats=True,
        ),
    ] = None
    seed: Seed = 0
    checkpoints: Checkpoints = None
    overwrite: Overwrite = False

    def check(self) -> None:
        object.__setattr__(self, "seed", check_seed(self.seed))

    def settings(self) -> ModelSettings:
        """The preset, with what the other options change of it."""
        changes = {name: value for name, value in vars(self).items() if name in ModelSettings.__annotations__}
        rates = [self.lr] if isinstance(self.lr, int | float) else self.lr
        return ModelSettings.of(self.preset, context=self.context_bytes, learning_rates=rates, **changes)


@dataclass(frozen=True, kw_only=True)
class EvaluateOptions(ModelOptions):
    tokenizers: Annotated[
        "TokenizerSpecs",
        tokenizers_flag(
            "Any tokenizer that compare takes, or bytes, characters, words or word-pooled. "
            "The first is the baseline."
        ),
    ] = field(kw_only=False)
    train: Annotated[
        "Inputs | Corpus", Flag("INPUT", "Text to train the models on, or a mix's folder.", repeats=True)
    ] = field(kw_only=False)
    test: Annotated[
        "Inputs | Corpus | None",
        Flag(
            "INPUT",
            "Documents that no model or tokenizer trained on.",
            default="a mix's validation documents",
            repeats=True,
        ),
    ] = field(default=None, kw_only=False)
    budget: Annotated[
        str | None,
        Flag("bytes|flops", "Give all models equal training text, or equal compute.", "The budget", "bytes"),
    ] = None
    flops: Annotated[
        float | None, Flag("AMOUNT", "The budget of FLOPs.", "The budget", "the baseline's, on --train-bytes")
    ] = None
    seeds: Annotated[
        int | None,
        Flag("N", "Runs of each model; a verdict needs 2, and 3 or more are better.", default=_PRESET),
    ] = None
    test_bytes: Annotated[
        int | None, Flag("SIZE", "The most held-out text to score; more is sampled.", MODEL, _PRESET)
    ] = None
    task: Annotated[
        Iterable[str],
        Flag("A,B", f"Also measure {listing([*TASKS, 'all'])}.", choices=(*TASKS, "all"), repeats=True),
    ] = ()
    blimp: Annotated[Inputs | None, Flag("INPUT", "BLiMP's minimal pairs, as JSON Lines.", repeats=True)] = (
        None
    )
    report: Report = None

    def check(self) -> None:
        if self.budget not in (None, "bytes", "flops"):
            raise InputError(f"--budget {self.budget} is unknown. Give bytes or flops.")
        if self.flops is not None and self.budget == "bytes":
            raise InputError("--flops sets a budget of FLOPs. Leave it out, or leave out --budget bytes.")
        if self.flops is not None and not 0 < self.flops < 1e24:
            raise InputError(
                f"--flops is {self.flops:g}; give a number above 0 and below 1e24, such as 5e12."
            )
        lists = [self.task] if isinstance(self.task, str) else self.task
        asked = {name.strip() for names in lists for name in names.split(",")}
        for name in sorted(asked):
            check_known(name, [*TASKS, "all"], "--task")
        object.__setattr__(self, "task", tuple(name for name in TASKS if asked & {name, "all"}))

    @property
    def equal(self) -> str:
        """The budget that is held equal across models: bytes or flops."""
        return "flops" if self.flops else self.budget or "bytes"


@dataclass(frozen=True, kw_only=True)
class WordPooledOptions(ModelOptions):
    inputs: Annotated["Inputs | Corpus", INPUTS] = field(kw_only=False)
    output: Annotated[StrPath | None, output_flag("FILE", "The model's safetensors file.")] = None
    pooling: Annotated[
        str | Pooling,
        Flag(
            "OPTIONS",
            "paper, or a list of settings, such as vectors=2,width=full. "
            "Others are units, decoder-depth and longest.",
            MODEL,
        ),
    ] = ""


@dataclass(frozen=True, kw_only=True)
class ScoreOptions(DeviceOptions, InputOptions):
    model: Annotated["LanguageModel | StrPath", _MODEL_FILE] = field(kw_only=False)
    inputs: Annotated["Inputs | Corpus", INPUTS] = field(kw_only=False)


@dataclass(frozen=True, kw_only=True)
class GenerateOptions(DeviceOptions):
    model: Annotated[StrPath, _MODEL_FILE]
    prompt: Annotated[str, Flag("TEXT", "The text to continue.", positional=True)] = ""
    size: Annotated[int, Flag("SIZE", "How much to write.", names=["--bytes"])] = 200
    temperature: Annotated[float, Flag("NUMBER", "0 takes the likeliest unit each time.")] = 0.8
    top_k: Annotated[int | None, Flag("N", "Draw from the N likeliest units only.", least=1)] = None
    seed: Annotated[int, Flag("N", "Seeds the draws.", RUNNING)] = 0
