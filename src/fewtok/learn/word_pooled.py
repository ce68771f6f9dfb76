"""Training one word-pooled model on a corpus, and scoring a corpus with a model."""

from dataclasses import asdict, dataclass
from typing import Any, Unpack

from fewtok.corpus import Corpus, Inputs
from fewtok.corpus.apart import check_apart, find_sources
from fewtok.corpus.keywords import ReadKeywords, read_options
from fewtok.learn.bench import Bench, Entrant, checkpoint_folder
from fewtok.learn.designs import Design
from fewtok.learn.device import pick_device, running
from fewtok.learn.keywords import ModelKeywords, settings_of
from fewtok.learn.models.model import LanguageModel
from fewtok.learn.models.pooled import Pooling, WordPooledModel
from fewtok.learn.passages import TrainingText, as_corpus
from fewtok.learn.settings import ModelSettings, check_seed
from fewtok.runtime import progress as log
from fewtok.runtime.errors import InputError
from fewtok.runtime.files import StrPath, check_file_output
from fewtok.runtime.keywords import public


@dataclass(frozen=True)
class CorpusScore:
    documents: int
    bytes: int
    bits_per_byte: float

    def to_json(self) -> dict[str, Any]:
        return asdict(self)


@public
def train_word_pooled(
    inputs: Inputs | Corpus,
    *,
    output: StrPath | None = None,
    preset: str | ModelSettings = "tiny",
    pooling: str | Pooling = "",
    seed: int = 0,
    checkpoints: StrPath | None = None,
    device: str | None = None,
    threads: int | None = None,
    overwrite: bool = False,
    progress: bool = False,
    **keywords: Unpack[ModelKeywords],
) -> WordPooledModel:
    """Train a model that needs no tokenizer, and save it as `output`. Keywords change the preset."""
    settings, design = settings_of(preset, keywords), Design.pooled("word-pooled", Pooling.of(pooling))
    seed = check_seed(seed)
    if output is not None:
        check_file_output(output, overwrite=overwrite)
    if not isinstance(inputs, Corpus):
        check_apart([output], inputs := find_sources(inputs, besides=output))
    target, folder = pick_device(device), checkpoint_folder(checkpoints)
    steps = settings.steps_for(settings.train_bytes)
    with log.shown(progress):
        text = TrainingText.read(as_corpus(inputs, read_options(keywords)), settings, steps)
        bench, entrant = Bench(text, target, folder), Entrant.of(design.name, design, text, settings, target)
        bench.warn_of_repeats(entrant)
        with running(threads):
            model, _ = bench.search(entrant, seed)[0]
    assert isinstance(model, WordPooledModel)
    if output is not None:
        model.save(output, overwrite=overwrite)
    return model


@public
def score_corpus(
    model: LanguageModel | StrPath,
    inputs: Inputs | Corpus,
    *,
    device: str | None = None,
    threads: int | None = None,
    progress: bool = False,
    **reading: Unpack[ReadKeywords],
) -> CorpusScore:
    """A model's bits per byte on a corpus of any size. A word-pooled model's file is loaded onto `device`."""
    if not isinstance(model, LanguageModel):
        model = WordPooledModel.load(model, device)
    corpus, bits = as_corpus(inputs, read_options(reading)), 0.0
    with log.shown(progress), running(threads), log.task("Scoring", corpus.size) as task:
        for batch in corpus.batches():
            bits += float(model.bits(batch).sum())
            task.update(corpus.position, f"{corpus.stats.bytes:,} bytes")
    if not corpus.stats.bytes:
        raise InputError("There is no text to score. Give files that hold documents.")
    return CorpusScore(corpus.stats.documents, corpus.stats.bytes, bits / corpus.stats.bytes)
