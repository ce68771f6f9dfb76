"""`fewtok tune`: learn QA-Token's merge policy and score, then build a tokenizer."""

import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Unpack

import fewtok
from fewtok.cli import options
from fewtok.cli.commands.training import summary_fields
from fewtok.cli.options import QUALITY, RUNNING, SOLVING, option
from fewtok.cli.output import print_fields, print_json, written
from fewtok.domains.keywords import LabelKeywords
from fewtok.runtime.messages import counted

if TYPE_CHECKING:
    from fewtok.learn.tuning import Tuned

_PANEL = "Learning"


class Flags(options.ReadFlags, options.SpecialFlags, LabelKeywords, total=False):
    build: Annotated[
        str, option("greedy|policy", "Merge by the learned score, or by the policy.", None, "greedy")
    ]
    policy: Annotated[Path, option("DIR", "Learn nothing: build with what this folder holds.")]
    domain: options.Domain
    split: options.Split
    digits: options.Digits
    overwrite: options.Overwrite
    rounds: Annotated[int, option("N", "Turns of both stages.", _PANEL, "12")]
    policy_steps: Annotated[int, option("N", "Merges that PPO tries in a round; 0 skips it.", _PANEL, "8192")]
    score_steps: Annotated[int, option("N", "Steps on the score in a round; 0 keeps it.", _PANEL, "40")]
    sample: Annotated[int, option("COUNT", "The most symbols to learn from.", _PANEL, "500000")]
    episode: Annotated[int, option("N", "The most merges in a vocabulary of the sample.", _PANEL, "1024")]
    alpha: Annotated[
        float, option("NUMBER", "Where the exponent on quality starts, 0 to 2.", QUALITY, "the paper's")
    ]
    association: options.Association
    score: options.Score
    max_token_length: Annotated[
        int, option("N", "The most bytes, or symbols, in a learned token.", SOLVING, "1024")
    ]
    report: options.Report
    seed: Annotated[int, option("N", "The same seed gives the same tokenizer.", RUNNING, "0")]


def tune(
    inputs: options.Inputs,
    output: options.TokenizerOutput,
    vocab_size: options.VocabSize,
    json: options.Json = False,
    **flags: Unpack[Flags],
) -> None:
    """Learn how much quality should count in merging, and a merge policy; then build the tokenizer.

    Example: fewtok tune reads.fastq.gz -o my-tokenizer --vocab-size 1024 --report tuning.html
    """
    started = time.monotonic()
    tuned = fewtok.tune(inputs, output=output, vocab_size=vocab_size, progress=True, **flags)
    result = tuned.to_json() | written(output=output, report=flags.get("report"))
    result["seconds"] = time.monotonic() - started
    if json:
        print_json(result)
    else:
        corpus, *rest = summary_fields(tuned.tokenizer, result)
        print_fields([corpus, *_learning_fields(tuned), *rest])


def _learning_fields(tuned: "Tuned") -> list[tuple[str, str]]:
    learned, last = tuned.learned, tuned.learned.rounds[-1]
    moves = zip(
        ["alpha", *learned.terms],
        [learned.start.alpha, *(learned.start.weights or ())],
        [last.alpha, *last.weights],
        strict=True,
    )
    shown = [move for move in moves if move[0] == "alpha" or move[1] != move[2]]
    rounds = counted(len(learned.rounds), "round")
    return [
        ("Learned", f"from the {learned.target} of {learned.symbols:,} symbols, in {rounds}"),
        ("Score", ", ".join(f"{name} {start:.3g} to {end:.3g}" for name, start, end in shown)),
        ("Reward", ", ".join(f"{name} {reward:+.2f}" for name, reward in last.rewards.items())),
        ("Built", "by the policy" if tuned.build == "policy" else "greedily, by the learned score"),
    ]
