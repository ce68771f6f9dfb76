"""`fewtok evaluate`: judge tokenizers by what a model learns with them."""

from typing import TYPE_CHECKING, Any

import fewtok
from fewtok.cli.flags import Json, flags_of
from fewtok.cli.output import print_json, written
from fewtok.learn.options import EvaluateOptions
from fewtok.runtime.messages import counted

if TYPE_CHECKING:
    from fewtok.learn import Evaluation


@flags_of(EvaluateOptions)
def evaluate(json: Json = False, **keywords: Any) -> None:
    """Train the same small model with each tokenizer, and compare held-out bits per byte.

    Example: fewtok evaluate -t bytes -t my-tokenizer --train corpus.jsonl --test test.jsonl
    """
    result = fewtok.evaluate(**keywords, progress=True)
    if json:
        print_json(result.to_json() | written(report=keywords.get("report")))
    else:
        _print_table(result)


def _print_table(result: "Evaluation") -> None:
    from fewtok.cli.tables import print_finding, print_table
    from fewtok.learn.evaluation.result import COSTS, SCORES, TASK_SCORES

    rows = []
    for topic, metrics in ("Held out", SCORES), ("Tasks", TASK_SCORES), ("Cost", COSTS):
        if shown := result.measured(metrics):
            rows.append([topic])
        for metric in shown:
            cases = f" ({result.cases[metric.key]:,})" if metric.key in result.cases else ""
            rows.append([f"  {metric.label}{cases}", *map(metric.text, result.models)])
    title = f"{result.budget_name}, {counted(result.settings['seeds'], 'seed')}"
    print_table([title, *result.labels.values()], rows)
    print_finding(result.finding(), result.remarks())
