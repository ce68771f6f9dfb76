"""Training one word-pooled model on a corpus, and scoring a corpus with a model."""

from dataclasses import asdict, dataclass
from typing import Any

from fewtok.corpus import Corpus, ReadOptions
from fewtok.corpus.output_guard import find_sources, protect_inputs
from fewtok.learn.device import pick_device, torch_threads
from fewtok.learn.experiment import Experiment, ModelPlan, ModelSpec, checkpoint_folder
from fewtok.learn.models.model import LanguageModel
from fewtok.learn.models.word_pooled import WordPooledModel
from fewtok.learn.options import ScoreOptions, WordPooledOptions
from fewtok.learn.passages import TrainingText, as_corpus
from fewtok.learn.settings import Pooling
from fewtok.options import takes
from fewtok.runtime import progress
from fewtok.runtime.errors import InputError
from fewtok.runtime.outputs import check_file_output


@dataclass(frozen=True)
class CorpusScore:
    documents: int
    bytes: int
    bits_per_byte: float

    def to_json(self) -> dict[str, Any]:
        return asdict(self)


@takes(WordPooledOptions)
def train_word_pooled(options: WordPooledOptions) -> WordPooledModel:
    """Train a model that needs no tokenizer, and save it as `output`. Keywords change the preset."""
    settings, spec = options.settings(), ModelSpec.pooled("word-pooled", Pooling.of(options.pooling))
    inputs, output = options.inputs, options.output
    if output is not None:
        check_file_output(output, overwrite=options.overwrite)
    if not isinstance(inputs, Corpus):
        protect_inputs([output], inputs := find_sources(inputs, besides=output))
    target, folder = pick_device(options.device), checkpoint_folder(options.checkpoints)
    steps = settings.steps_for(settings.train_bytes)
    with progress.shown(options.progress):
        text = TrainingText.read(as_corpus(inputs, options.part(ReadOptions)), settings, steps)
        experiment, plan = (
            Experiment(text, target, folder),
            ModelPlan.of(spec.name, spec, text, settings, target),
        )
        experiment.warn_of_repeats(plan)
        with torch_threads(options.threads):
            model, _ = experiment.search(plan, options.seed)[0]
    assert isinstance(model, WordPooledModel)
    if output is not None:
        model.save(output, overwrite=options.overwrite)
    return model


@takes(ScoreOptions)
def score_corpus(options: ScoreOptions) -> CorpusScore:
    """A model's bits per byte on a corpus of any size. A word-pooled model's file is loaded onto `device`."""
    model = options.model
    if not isinstance(model, LanguageModel):
        model = WordPooledModel.load(model, options.device)
    corpus, bits = as_corpus(options.inputs, options.part(ReadOptions)), 0.0
    with (
        progress.shown(options.progress),
        torch_threads(options.threads),
        progress.task("Scoring", corpus.size) as task,
    ):
        for batch in corpus.batches():
            bits += float(model.bits(batch).sum())
            task.update(corpus.position, f"{corpus.stats.bytes:,} bytes")
    if not corpus.stats.bytes:
        raise InputError("There is no text to score. Give files that hold documents.")
    return CorpusScore(corpus.stats.documents, corpus.stats.bytes, bits / corpus.stats.bytes)
