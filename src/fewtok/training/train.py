"""`fewtok.train`: from the inputs of any domain to a tokenizer.

It stands above the packages, because it calls on `measure` for held-out text and reports, and only for those.
"""

import os
import time
from collections.abc import Iterable
from typing import Any, Unpack

from fewtok.corpus import Inputs, expand, listed
from fewtok.counts import Counts
from fewtok.domains.keywords import QualityKeywords
from fewtok.domains.opening import DomainKeywords, domain_from
from fewtok.runtime import checkpoints as saving
from fewtok.runtime import cluster
from fewtok.runtime import progress as log
from fewtok.runtime.keywords import public
from fewtok.runtime.storage import StrPath
from fewtok.tokenizer import Tokenizer, check_output
from fewtok.tokenizer.export.runtimes import runtimes_json
from fewtok.training.building import build
from fewtok.training.figures import figures
from fewtok.training.keywords import ShapingKeywords, SpecialKeywords, shaping_of, specials_of
from fewtok.training.settings import Settings


class TrainKeywords(ShapingKeywords, SpecialKeywords, QualityKeywords, DomainKeywords, total=False):
    pass


class TrainedTokenizer(Tokenizer):
    """A tokenizer that still knows the figures of its training."""

    def __init__(self, tokenizer: Tokenizer, figures: dict[str, Any]) -> None:
        super().__init__(
            tokenizer.split,
            tokenizer.tokens,
            alphabet=tokenizer.alphabet,
            merges=tokenizer.merges,
            specials=tokenizer.specials,
            certificate=tokenizer.certificate,
            stage_certificates=tokenizer.stage_certificates,
            token_counts=tokenizer.token_counts,
            manifest=tokenizer.manifest,
        )
        self._figures = figures

    def to_json(self) -> dict[str, Any]:
        """What `fewtok train --json` prints. It is `save` that writes the tokenizer itself."""
        return self._figures | {"runtimes": runtimes_json(self)}

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"_figures": self._figures}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._figures = state.pop("_figures")
        super().__setstate__(state)


@public
def train(
    inputs: Inputs | Counts = (),
    *,
    texts: Iterable[str | bytes] | None = None,
    vocab_size: int,
    output: StrPath | None = None,
    method: str = "convex",
    certify: bool = False,
    alpha: float | None = None,
    association: str | None = None,
    score: str | None = None,
    max_token_length: int | None = None,
    gap: float = 0.1,
    rounding: str = "dive",
    time_limit: float | None = None,
    max_passes: int | None = None,
    holdout: float | Inputs | None = None,
    report: StrPath | None = None,
    passages: int = 6,
    memory: int | str | None = None,
    checkpoints: StrPath | None = None,
    device: str | None = None,
    threads: int | None = None,
    scheduler: cluster.Scheduler | None = None,
    overwrite: bool = False,
    progress: bool = False,
    **keywords: Unpack[TrainKeywords],
) -> TrainedTokenizer:
    """Train on files, folders, globs, datasets or counts, and on `texts`; save the result in `output`.

    `vocab_size` counts every id. The convex method stops within `gap` percent of its bound, after
    `time_limit` seconds, or when it no longer gains; `certify` gives the other methods a bound too.
    `holdout` is a share of the documents, or other inputs, on which the result is set beside BPE. With a
    folder for `checkpoints`, the same call goes on where an interrupted one stopped.
    """
    started = time.monotonic()
    shaping, specials = shaping_of(keywords), specials_of(keywords)
    if output is not None:
        check_output(output, overwrite)
    named = [] if isinstance(inputs, Counts) else listed(inputs)
    sources = expand(named)
    if is_judged := holdout is not None or bool(report):
        from fewtok.training.appraisal import appraise
        from fewtok.training.outputs import checked_holdout

        holdout = checked_holdout(holdout, sources, report, output, overwrite)
    apart = [path for path in (*named, *sources, output) if isinstance(path, str | os.PathLike)]

    with log.shown(progress), cluster.using(scheduler), saving.using(checkpoints, apart, shaping.identity()):
        given = inputs if isinstance(inputs, Counts) else sources
        data = domain_from(given, texts, threads, keywords, specials.texts)
        settings = Settings(
            vocab_size=vocab_size,
            specials=specials,
            symbols=data.alphabet.size,
            method=method,
            alpha=alpha,
            association=association,
            score=score,
            max_token_length=max_token_length,
            gap=gap,
            rounding=rounding,
            time_limit=time_limit,
            max_passes=max_passes,
            certify=certify,
            memory=memory,
            device=device,
            shaping=shaping,
        )
        if is_judged:
            appraisal = appraise(data, settings, holdout, passages if report else None, started)
            trained, result = appraisal.trained, appraisal.to_json()
        else:
            trained = build(data, settings, started=started)
            result = figures(trained)
        if output is not None:
            trained.tokenizer.save(output, overwrite=overwrite)
        if report:
            from fewtok.measure.report.page import report_or_warn

            report_or_warn(appraisal, report, overwrite)
    stages = trained.tokenizer.manifest["solver"] if shaping.phrases else {}
    result["stage_stops"] = {name: stage["stop"] for name, stage in stages.items()}
    return TrainedTokenizer(trained.tokenizer, trained.counts.stats.to_json() | result)
