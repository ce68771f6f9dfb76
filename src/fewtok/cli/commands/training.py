"""`fewtok train`, `sweep`, `extend`, `shrink` and `demo`: the commands that train a vocabulary."""

import functools
import re
import sysconfig
import time
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import fewtok
from fewtok.cli.flags import Json, flags_of
from fewtok.cli.output import (
    amount_read,
    certified_fields,
    gap_fields,
    print_fields,
    print_json,
    print_scope,
    runtime_fields,
    stage_fields,
    written,
)
from fewtok.options import Flag, RunOptions
from fewtok.runtime import progress
from fewtok.runtime.errors import InputError
from fewtok.runtime.messages import counted
from fewtok.runtime.storage import path_or_url
from fewtok.training.options import ExtendOptions, ShrinkOptions, SweepOptions, TrainOptions

if TYPE_CHECKING:
    from fewtok.tokenizer import Tokenizer
    from fewtok.training.resize import Resized
    from fewtok.training.resize.drift import Recut
    from fewtok.training.result import SweepFigures

_DEMO_SKIPS = {"site-packages", "dist-packages", "test", "tests", "idle_test"}


@flags_of(TrainOptions)
def train(json: Json = False, **keywords: Any) -> None:
    """Train the tokenizer with the fewest tokens, and prove how close to the optimum it is.

    Example: fewtok train corpus.jsonl -o my-tokenizer --vocab-size 32k
    """
    started = time.monotonic()
    tokenizer = fewtok.train(**keywords, progress=True)
    result = tokenizer.to_json() | written(output=keywords["output"], report=keywords.get("report"))
    result["seconds"] = time.monotonic() - started
    if json:
        print_json(result)
    else:
        print_fields(summary_fields(tokenizer, result))


@flags_of(SweepOptions)
def sweep(json: Json = False, **keywords: Any) -> None:
    """Choose a vocabulary size: tokens, bound and BPE at each of several, and their cost to a model.

    Example: fewtok sweep corpus.jsonl --sizes 16k,32k,64k,128k --width 2048 --holdout 5%
    """
    for name in keywords["inputs"]:
        if re.fullmatch(r"[0-9]+[kK]?,?", name) and not Path(name).exists():
            raise InputError(f"{name} is no file. Join the --sizes with commas and no spaces: 8k,16k,32k.")
    keywords["sizes"] = ",".join(keywords["sizes"])
    result = fewtok.sweep(**keywords, progress=True)
    if json:
        print_json(result.to_json() | written(output=keywords.get("output"), report=keywords.get("report")))
        return
    print_sweep(result)
    if output := keywords.get("output"):
        print_fields([("Saved to", f"{path_or_url(output)}, a folder for each size")])


def print_sweep(result: "SweepFigures") -> None:
    from fewtok.cli.tables import print_finding, print_table
    from fewtok.training.sweep_report import sweep_columns, sweep_finding, sweep_remarks

    columns = sweep_columns(result)
    print_table(
        [each.label for each in columns], ([each.text(row) for each in columns] for row in result.sizes)
    )
    print_finding(sweep_finding(result), sweep_remarks(result))


@flags_of(ExtendOptions)
def extend(json: Json = False, **keywords: Any) -> None:
    """Append the tokens that shorten a corpus most, and change nothing else.

    Example: fewtok extend openai-community/gpt2 hindi.jsonl --add 2000 -o gpt2-hindi
    """
    _print_resized(fewtok.extend(**keywords, progress=True), keywords["output"], json)


@flags_of(ShrinkOptions)
def shrink(json: Json = False, **keywords: Any) -> None:
    """Keep the tokens of a vocabulary that encode a corpus in the fewest, and map their ids.

    Example: fewtok shrink openai-community/gpt2 corpus.jsonl --vocab-size 8k -o gpt2-small
    """
    _print_resized(fewtok.shrink(**keywords, progress=True), keywords["output"], json)


def summary_fields(tokenizer: "Tokenizer", result: dict[str, Any]) -> list[tuple[str, str]]:
    from fewtok.training.convex import Stop
    from fewtok.training.messages import balance_verdict, held_out_verdict
    from fewtok.training.result import RARE

    manifest = tokenizer.provenance
    size = f"{result['vocab_size']:,} ids"
    if rare := result["rare_tokens"]:
        size += f"; {rare:,} {'is' if rare == 1 else 'are'} used fewer than {RARE} times"
    fields = [("Corpus", amount_read(result, result["domain"])), ("Vocabulary", size)]
    if result["memory"]:
        fields.append(("Memory", f"not all fitted at once; --memory {result['memory']} replays this run"))
    if left_out := result["left_out"]:
        said = "{distinct:,} pieces seen at most {times:,} times ({occurrences:,} occurrences) have no prices"
        fields.append(("Left out", said.format(**left_out) + ", which widens the gap"))
    fields += _quality_fields(tokenizer, result)
    if result["stop"]:
        fields += certified_fields(result)
        if result["constraints"]:
            fields.append(("Bound is for", f"learned tokens {result['constraints']}"))
        stopped = f"because {Stop(result['stop']).reason}"
        if aims := [f"--{aim}" for aim in ("balance", "robust") if manifest.option(aim)]:
            aims[0] = "the recipe" if manifest.balance and manifest.balance.measure == "recipe" else aims[0]
            stopped += f" in the run for the bound; the gap above includes what {' with '.join(aims)} costs"
        elif result["stop"] == "time-limit" and not manifest.option("portable"):
            stopped += f"; --max-passes {result['passes']} replays this run"
        fields.append(("Stopped", stopped))
    else:
        fields.append(("Tokens", f"{result['tokens']:,}"))
    fields += stage_fields(result["stages"])
    if stops := result.get("stage_stops"):
        fields.append(
            ("Stopped", "; ".join(f"{name} because {Stop(stop).reason}" for name, stop in stops.items()))
        )
    if manifest.balance:
        fields.append(("Balance", balance_verdict(manifest.balance)))
    if result["bpe_tokens"]:
        gap = "" if result["bpe_gap_percent"] is None else ", gap {bpe_gap_percent:.3f}%".format(**result)
        free = ", without those constraints" * bool(result["constraints"] and not gap)
        fields.append(("BPE", f"{result['bpe_tokens']:,} tokens{gap}{free}"))
    if held_out := result["holdout"]:
        fields.append(("Held out", amount_read(held_out, result["domain"])))
        fields.append(("", held_out_verdict(held_out, tokenizer.alphabet.unit)))
    fields.append(("Saved to", "{output}, after {seconds:.1f} s".format(**result)))
    fields += [("Report", result["report"])] if result["report"] else []
    return fields + runtime_fields(tokenizer.runtimes())


def _quality_fields(tokenizer: "Tokenizer", result: dict[str, Any]) -> list[tuple[str, str]]:
    if result["alpha"] is None:
        return []
    manifest = tokenizer.provenance
    said = [f"alpha {result['alpha']:g}"]
    said += [f"association {name}"] if (name := manifest.option("association")) else []
    encodings = (manifest.domain and manifest.domain.phred) or ()
    said += ["Solexa scores" if name == "solexa" else f"Phred+{name}" for name in encodings]
    fields = [("Quality", ", ".join(said))]
    if result["objective"]:
        parts = (
            "{total:,.0f}: likelihood {likelihood:,.0f}, complexity {complexity:,.0f}, quality {quality:.4f}"
        )
        fields.append(("Objective", parts.format(**result["objective"])))
    return fields


def _print_resized(result: "Resized", output: Path, json: bool) -> None:
    from fewtok.tokenizer.folder import ID_MAP

    tokenizer, certificate = result.tokenizer, result.certificate
    if json:
        print_json(result.to_json() | written(output=output))
        return
    for_bound = " in the run for the bound" * (tokenizer.segmentation == "merges")
    change = 100 * (certificate.tokens / result.tokens_before - 1)
    print_fields(
        [
            ("Base", f"{result.base}: {result.base_size:,} ids"),
            ("Corpus", amount_read(result.to_json(), tokenizer.alphabet.domain)),
            ("Vocabulary", f"{tokenizer.vocab_size:,} ids ({tokenizer.vocab_size - result.base_size:+,})"),
            *gap_fields(certificate.tokens, certificate.lower_bound, certificate.gap_percent),
            ("Change", f"{change:+.2f}%, from {result.tokens_before:,} with the base's tokens"),
            ("Stopped", f"because {result.stop.reason}{for_bound}"),
            *(_recut_fields(result.recut) if result.recut else ()),
            *(("Mind", note) for note in result.notes),
            ("Saved to", f"{path_or_url(output)}, with {ID_MAP}"),
            *runtime_fields(tokenizer.runtimes()),
        ]
    )
    print_scope(certificate.scope, certificate.conditions)


def _recut_fields(recut: "Recut") -> Iterable[tuple[str, str]]:
    if recut.documents:
        new = f", {recut.new_tokens_percent:.2f}% by new tokens" if recut.bytes_in_new_tokens else ""
        yield "Cut differently", f"{recut.percent:.2f}% of {recut.text}{new}"
        yield "", f"{recut.tokens:,} tokens there, against the base's {recut.base_tokens:,}"
    else:
        yield "Cut differently", f"unknown: {recut.text} holds nothing to measure"
    if recut.left_out:
        yield "", f"without {counted(recut.left_out, 'document')} that the base does not keep byte for byte"


@dataclass(frozen=True, kw_only=True)
class DemoOptions(RunOptions):
    vocab_size: Annotated[int, Flag("N", "All ids. 8k is 8,192.", default="16k")] = 16384


@flags_of(DemoOptions)
def demo(json: Json = False, **keywords: Any) -> None:
    """Train both forms on this machine's Python standard library, beside BPE. Downloads and writes nothing.

    Example: fewtok demo --vocab-size 8k
    """
    from fewtok.certificate import gap_percent

    options = DemoOptions(**keywords)
    vocab_size, threads = options.vocab_size, options.threads
    library = Path(sysconfig.get_path("stdlib"))
    files = [
        file for file in library.rglob("*.py") if _DEMO_SKIPS.isdisjoint(file.relative_to(library).parts)
    ]
    with progress.shown():
        started = time.monotonic()
        texts = (file.read_bytes() for file in files if file.is_file())
        counts = fewtok.count(texts=texts, split="llama3", threads=threads)
        # Without the document rule, so that BPE is the usual one and the bound covers every vocabulary.
        train = functools.partial(
            fewtok.train, counts, vocab_size=vocab_size, threads=threads, unconstrained=True
        )
        ours = train().certificate
        seconds = time.monotonic() - started
        # The bound speaks of tokens up to one length, so BPE gets the same cap.
        bpe = train(method="bpe", max_token_length=32)
        portable = train(portable=True).to_json()["tokens"]

    assert ours
    bound, theirs = ours.lower_bound, bpe.to_json()["tokens"]
    if json:
        print_json(ours.summary() | {"bpe_tokens": theirs, "portable_tokens": portable, "seconds": seconds})
        return
    stats = counts.stats
    print(f"\nThe Python standard library: {stats.documents:,} files, {stats.bytes / 1e6:.1f} MB.", end=" ")
    print(f"Tokens with {vocab_size:,} ids:\n")
    rows = [
        (name, f"{tokens:>10,}  {gap_percent(tokens, bound):.2f}% above the bound{note}")
        for name, tokens, note in [
            ("BPE", theirs, ""),
            ("fewtok --portable", portable, "; runs wherever BPE does"),
            ("fewtok", ours.tokens, "; runs in transformers and tokenizers"),
        ]
    ]
    print_fields([*rows, ("Lower bound", f"{bound:>10,}  no vocabulary of this size can do better")])
