"""`fewtok.sweep`: several vocabulary sizes from one pass over the corpus, each beside BPE."""

import time
from dataclasses import replace
from pathlib import Path

from fewtok.measure.flops import Model
from fewtok.measure.metric import Record
from fewtok.measure.report import report_or_warn
from fewtok.options import takes
from fewtok.runtime import progress
from fewtok.runtime.storage import StrPath, path_or_url
from fewtok.tokenizer import check_output
from fewtok.tokenizer.alphabet import BYTES
from fewtok.tokenizer.encoder import LARGEST_VOCABULARY
from fewtok.tokenizer.manifest import SweepEntry
from fewtok.training.assembly import certified_tokenizer, record, sorted_by_use
from fewtok.training.holdout import Holdout
from fewtok.training.messages import warn_if_smaller
from fewtok.training.methods import Trainer
from fewtok.training.options import SweepOptions, TrainOptions
from fewtok.training.result import SweepFigures, Vocabulary
from fewtok.training.sweep_report import sweep_page
from fewtok.training.train import check_aims, open_trainer, plain_objective, read_corpus
from fewtok.training.user_tokens import special_tokens


class Sweep(SweepFigures):
    @classmethod
    def of(cls, corpus: Record, rows: list[Record], model: Model | None, seconds: float) -> "Sweep":
        rows = [row | {"bytes_per_token": corpus["bytes"] / row["tokens"]} for row in rows]
        if model is None:
            rows = [row | {"flops_per_byte": None, "extra_flops_percent": None} for row in rows]
            return cls(corpus, rows, None, None, seconds)
        # A large vocabulary fits its training text too well, so held-out text decides where there is any.
        rates = [(row["holdout"] or row)["bytes_per_token"] for row in rows]
        flops = [
            model.flops_per_token(row["vocab_size"]) / rate for row, rate in zip(rows, rates, strict=True)
        ]
        for row, cost in zip(rows, flops, strict=True):
            row |= {"flops_per_byte": cost, "extra_flops_percent": 100 * (cost / min(flops) - 1)}
        return cls(corpus, rows, model, rows[flops.index(min(flops))]["size"], seconds)

    def save_report(self, path: StrPath, *, overwrite: bool = False) -> None:
        """Write the report, one HTML file that needs no network."""
        sweep_page(self).save(path, overwrite=overwrite)


@takes(SweepOptions)
def sweep(options: SweepOptions) -> Sweep:
    """Train a certified tokenizer and BPE at each of `sizes`. The options are those of `fewtok sweep`.

    `holdout` is a share of the documents, or other inputs. With `width`, the result names the size at which
    a model trains on the text in the fewest FLOPs. With `output`, each tokenizer is saved as `output/SIZE`.
    """
    started, specials = time.monotonic(), special_tokens(options)
    sizes = options.rising_sizes(BYTES.size + len(specials), LARGEST_VOCABULARY)
    model = Model.of(options.width, options.depth, options.context)
    folders = {} if options.output is None else {size: Path(options.output) / str(size) for size in sizes}
    for folder in folders.values():
        check_output(folder, options.overwrite)
    training = options.part(TrainOptions, vocab_size=sizes[-1], domain="text", passages=0)

    with progress.shown(options.progress), open_trainer(training, specials) as largest:
        check_aims(largest)
        holdout = Holdout(largest)
        statistics, fixed = holdout.after_reading(read_corpus(largest)), sizes[-1] - largest.slots
        objective = plain_objective(largest, statistics, sizes[0] - fixed)
        counts, solver, rows = objective.counts, largest.solver(objective), []
        required = largest.slots - objective.slots
        for done, size in enumerate(sizes):
            progress.note(f"Size {done + 1} of {len(sizes)}: {size:,} ids")
            trainer = Trainer(replace(training, vocab_size=size), specials, largest.domain, largest.workers)
            own, slots = objective, trainer.slots - required
            if not trainer.slots:  # the bytes alone, to which the document rule does not apply
                own = plain_objective(trainer, statistics)
                chosen = trainer.fit(own)
            elif ranker := trainer.ranker:
                optimum = solver.solve(slots, ranker.solver_goal(trainer.goal))
                chosen = ranker.words(own, optimum, slots, trainer.goal)
            else:
                solution = solver.solve(slots, trainer.goal)
                chosen = Vocabulary(own.vocabulary(solution.learned), solution=solution)
            tokens, uses = sorted_by_use(trainer, own, chosen)
            trained = certified_tokenizer(trainer, own, tokens, uses, chosen.solution, merges=chosen.merges)
            warn_if_smaller(trained.tokenizer, trainer.options)
            # Each solve starts from the last, so the sizes before it belong to what replays it.
            record(trained.tokenizer, sweep=SweepEntry(after_sizes=sizes[:done]))
            trained = holdout.beside_bpe(trained, trainer.slots)
            if folders:
                trained.tokenizer.save(folders[size], overwrite=options.overwrite)
            output = path_or_url(folders[size]) if folders else None
            rows.append({"size": size, **trained.to_json(), "output": output})

    corpus = counts.stats.to_json() | {"split": str(counts.split), "max_token_length": training.max_length}
    result = Sweep.of(corpus, rows, model, time.monotonic() - started)
    if options.report:
        report_or_warn(result, options.report, options.overwrite)
    return result
