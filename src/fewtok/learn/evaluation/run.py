"""`fewtok.evaluate`: the same model trained with each tokenizer, and scored on the same held-out bytes."""

import statistics
from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from fewtok.corpus import Corpus, Inputs, ReadOptions, listed
from fewtok.corpus.output_guard import protect_inputs
from fewtok.corpus.sources import list_sources
from fewtok.dataset.manifests import MixFolder
from fewtok.learn.device import pick_device, torch_threads
from fewtok.learn.evaluation.report import evaluation_page
from fewtok.learn.evaluation.result import EvaluationData, paired_t_test
from fewtok.learn.evaluation.tasks import TASKS, MinimalPairs, Task
from fewtok.learn.experiment import Experiment, FittedModel, ModelPlan, checkpoint_folder, open_model_specs
from fewtok.learn.options import EvaluateOptions
from fewtok.learn.passages import Passages, StagedText, TrainingText, as_corpus, as_mix, sample
from fewtok.learn.settings import ModelSettings
from fewtok.measure.metric import Record
from fewtok.measure.report import check_report_output, report_or_warn
from fewtok.options import takes
from fewtok.runtime import progress
from fewtok.runtime.arrays import Array, Ragged
from fewtok.runtime.errors import InputError, warn
from fewtok.runtime.storage import StrPath
from fewtok.tokenizer.backends import common_alphabet

_BYTES_TO_FIT_UNIGRAM = 1 << 24


class Evaluation(EvaluationData):
    def save_report(self, path: StrPath, *, overwrite: bool = False) -> None:
        """Write the report, one HTML file that needs no network."""
        evaluation_page(self).save(path, overwrite=overwrite)


@takes(EvaluateOptions)
def evaluate(options: EvaluateOptions) -> Evaluation:
    """Train the same model with each tokenizer, and compare bits per byte on held-out text.

    The first tokenizer is the baseline. `train` and `test` are inputs or a `Corpus` each.

    `train` may be a folder that `mix` wrote: its stages come in order, and its validation documents are
    the `test` unless one is given.

    With `budget="flops"`, every model gets `flops`, or else what the baseline spends on `train_bytes`.
    Keywords such as `seeds` and `depth` change the preset.
    """
    settings, reading, report = options.settings(), options.part(ReadOptions), options.report
    train, test, blimp = map(_given, (options.train, options.test, options.blimp))
    if report:
        check_report_output(report, overwrite=options.overwrite)
        read = [item for part in (train, test, blimp) if isinstance(part, list) for item in part]
        protect_inputs([report], list_sources(read), options.tokenizers)
    target, folder = pick_device(options.device), checkpoint_folder(options.checkpoints)
    specs = open_model_specs(options.tokenizers)
    alphabet = common_alphabet({name: spec.alphabet for name, spec in specs.items() if spec.alphabet})
    if (blimp or options.task) and not alphabet.is_bytes:
        raise InputError(
            f"--blimp and --task are for text, and these tokenizers read {alphabet}. Leave them out."
        )
    tasks: list[Task] = [MinimalPairs.read(blimp)] if blimp else []

    mix = as_mix(train)
    if not test and not (mix and mix.validation):
        raise InputError(
            "There is no held-out text. Give --test, or train on a mix that has a validation split."
        )
    source = mix or as_corpus(train, reading, alphabet)
    testing = as_corpus(mix.validation if mix and not test else test, reading if test else None, alphabet)
    with progress.shown(options.progress):
        held_out = sample(testing, settings.context, settings.test_bytes, what="held-out")
        text = _read(source, settings, held_out.keys)
        plans = [ModelPlan.of(name, spec, text, settings, target) for name, spec in specs.items()]
        if options.equal == "flops":
            plans = [plan.at_equal_flops(plans[0], options.flops) for plan in plans]
        cheapest = max(plans, key=lambda plan: plan.bytes_to_read)
        if options.equal == "flops" and cheapest.bytes_to_read > text.train.size and not text.train.whole:
            text = _read(source, cheapest.settings, held_out.keys)
        experiment = Experiment(text, target, folder)
        experiment.warn_of_repeats(cheapest)
        tasks += [TASKS[name](held_out, text.train) for name in options.task]

        texts = held_out.texts()
        lossless = [_check_lossless(plan, texts) for plan in plans]
        with torch_threads(options.threads):
            models = [_measure(experiment, plan, options.seed, texts, tasks) for plan in plans]
    for model, kept in zip(models, lossless, strict=True):
        model["lossless"] = kept
        if isinstance(text, StagedText):
            model["stage_steps"] = text.steps_by_stage(model["steps"])
        model[f"bits_per_{alphabet.unit}"] = model["bits_per_byte"] * alphabet.width
        model |= asdict(paired_t_test(model, models[0]))
    result = Evaluation(
        test_bytes=len(texts.values),
        test_sampled=not held_out.whole,
        unigram_bits_per_byte=_unigram_bits(text.train, texts),
        budget=options.equal,
        device=str(target),
        settings=asdict(settings),
        cases={key: count for task in tasks for key, count in task.cases.items()},
        models=models,
        unit=alphabet.unit,
    )
    if report:
        report_or_warn(result, report, options.overwrite)
    return result


def _given(inputs: Inputs | Corpus | None) -> Any:
    """A list, which can be read twice and is false when empty; or the `Corpus`."""
    return inputs if isinstance(inputs, Corpus) else [] if inputs is None else listed(inputs)


def _read(source: MixFolder | Corpus, settings: ModelSettings, avoid: Array) -> TrainingText:
    steps = settings.steps_for(settings.train_bytes)
    if isinstance(source, MixFolder):
        return StagedText.of(source, settings, steps, avoid)
    return TrainingText.read(source, settings, steps, avoid)


def _check_lossless(plan: ModelPlan, texts: Ragged) -> bool:
    if not (kept := plan.meta_model.units.is_lossless(texts)):
        warn(f"{plan.name} is lossy on the held-out text: its score looks too good, and gets no verdict.")
    return kept


def _measure(
    experiment: Experiment, plan: ModelPlan, seed: int, texts: Ragged, tasks: Sequence[Task]
) -> Record:
    """One model at every seed. The first seed chooses the learning rate for all."""
    trained, rates = experiment.search(plan, seed)
    first, runs = trained.run, [_score(plan, trained, texts, tasks)]
    del trained  # frees the device for the next
    for later in range(seed + 1, seed + plan.settings.seeds):
        runs.append(_score(plan, experiment.train(plan, replace(first, seed=later)), texts, tasks))
    scores = [run["bits_per_byte"] for run in runs]
    size = statistics.fmean(run["train_bytes"] for run in runs)
    return {
        "name": plan.name,
        "bits_per_byte": statistics.fmean(scores),
        "spread": statistics.stdev(scores) if len(scores) > 1 else None,
        "vocab_size": len(plan.meta_model.units),
        "parameters": plan.meta_model.parameter_count,
        "steps": plan.steps,
        "epochs": experiment.epochs(plan),
        "train_bytes": round(size),
        "flops": size * plan.flops_per_byte,
        "flops_per_byte": plan.flops_per_byte,
        "train_bytes_per_second": size / statistics.fmean(run["seconds"] for run in runs),
        "learning_rate": first.rate,
        "rates_tried": [{"rate": rate, "validation_bits_per_byte": bits} for rate, bits in rates.items()],
        "tasks": {key: _mean([run["tasks"][key] for run in runs]) for key in runs[0]["tasks"]},
        "runs": runs,
    }


def _score(plan: ModelPlan, trained: FittedModel, texts: Ragged, tasks: Sequence[Task]) -> Record:
    model, run = trained
    results: Record = {}
    with progress.task(f"{plan.name}, seed {run.seed}, held out", 1 + len(tasks)) as bar:
        bits = float(model.bits(texts).sum()) / len(texts.values)
        bar.status = f"{bits:.3f} bits per byte"
        for done, task in enumerate(tasks, 1):
            bar.update(done)
            results |= task.run(model)
    return {
        "seed": run.seed,
        "bits_per_byte": bits,
        "train_bytes": model.history.bytes,
        "seconds": model.history.seconds,
        "curve": model.history.curve,
        "tasks": results,
    }


def _mean(values: list[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return statistics.fmean(known) if known else None


def _unigram_bits(train: Passages, texts: Ragged) -> float:
    """The bits per byte of a unigram byte model of the training text."""
    counts = 1 + np.bincount(train.head(_BYTES_TO_FIT_UNIGRAM).texts().values, minlength=256)
    bits = np.bincount(texts.values, minlength=256) @ np.log2(counts.sum() / counts)
    return float(bits) / len(texts.values)
