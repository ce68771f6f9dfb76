"""`fewtok train`: from a corpus to a tokenizer folder."""

import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from fewtok.cli import options, specials
from fewtok.cli.judging import check_report, read_holdout
from fewtok.cli.output import amount, gap_fields, print_fields, print_json
from fewtok.cli.tokens import runtime_fields
from fewtok.corpus import ReadOptions, expand
from fewtok.runtime import progress

if TYPE_CHECKING:
    from fewtok.training.trainer import Trained


def train(
    inputs: options.Inputs,
    output: Annotated[Path, Option("--output", "-o", metavar="DIR", help="The tokenizer folder to write.")],
    vocab_size: options.VocabSize,
    method: Annotated[str, Option(metavar="NAME", help="convex (fewest tokens) or bpe.")] = "convex",
    split: options.Split = None,
    certify: Annotated[bool, Option("--certify", help="Give a bpe tokenizer a certificate too.")] = False,
    holdout: options.Holdout = None,
    report: options.Report = None,
    passages: options.Passages = 6,
    special: specials.Special = None,
    no_special: specials.NoSpecial = False,
    bos: specials.Bos = None,
    eos: specials.Eos = None,
    pad: specials.Pad = None,
    reserved: specials.Reserved = 0,
    chat_template: specials.ChatTemplate = None,
    gap: options.Gap = 0.1,
    time_limit: options.TimeLimit = None,
    max_passes: options.MaxPasses = None,
    max_token_length: options.MaxTokenLength = None,
    rounding: options.Rounding = "dive",
    text_field: options.TextField = None,
    on_error: options.OnErrorOption = options.OnError.stop,
    encoding: options.Encoding = None,
    format: options.Format = None,
    threads: options.Threads = None,
    overwrite: options.Overwrite = False,
    json: options.Json = False,
) -> None:
    """Train the tokenizer with the fewest tokens, and prove how close to the optimum it is.

    Example: fewtok train corpus.jsonl.zst -o my-tokenizer --vocab-size 32768
    """
    started = time.monotonic()
    from fewtok.tokenizer import check_output
    from fewtok.training.figures import figures
    from fewtok.training.settings import Settings
    from fewtok.training.trainer import count_and_train

    settings = Settings(
        vocab_size=vocab_size,
        specials=specials.chosen(special, no_special, bos, eos, pad, reserved, chat_template),
        method=method,
        max_token_length=max_token_length,
        gap=gap,
        rounding=rounding,
        time_limit=time_limit,
        max_passes=max_passes,
        certify=certify,
    )
    reading = ReadOptions(text_field=text_field, on_error=on_error, encoding=encoding, format=format)
    check_output(output, overwrite)
    sources, held = expand(inputs), read_holdout(holdout)
    if report:
        check_report(report, output, sources, held, overwrite)
    with progress.shown():
        if report or holdout:
            from fewtok.measure.study.appraisal import train_and_appraise

            shown = passages if report else 0
            appraisal = train_and_appraise(
                sources, settings, split=split, holdout=held, passages=shown, options=reading, threads=threads
            )
            trained, result = appraisal.trained, appraisal.to_json()
        else:
            trained = count_and_train(sources, None, split, reading, settings, threads)
            result = figures(trained)
        trained.tokenizer.save(output, overwrite=overwrite)
        if report:
            appraisal.save_report(report, overwrite=overwrite)

    result = trained.counts.stats.to_json() | result
    result["runtimes"] = [runtime._asdict() for runtime in trained.tokenizer.runtimes()]
    result |= {"seconds": time.monotonic() - started, "output": str(output), "report": report and str(report)}
    if json:
        print_json(result)
    else:
        print_fields(_fields(trained, result))


def _fields(trained: "Trained", result: dict[str, Any]) -> list[tuple[str, str]]:
    from fewtok.training.figures import RARE

    size = f"{result['vocab_size']:,} ids"
    size += f"; {result['rare_tokens']:,} are used fewer than {RARE} times" if result["rare_tokens"] else ""
    fields = [("Corpus", amount(result)), ("Vocabulary", size)]
    if solution := trained.solution:
        replay = f"; --max-passes {solution.passes} replays this run" if solution.stop == "time-limit" else ""
        fields += gap_fields(result["tokens"], result["lower_bound"], result["gap_percent"])
        fields.append(("Stopped", f"because {solution.stop.reason}{replay}"))
    else:
        fields.append(("Tokens", f"{result['tokens']:,}"))
    if result["bpe_tokens"]:
        fields.append(("BPE", "{bpe_tokens:,} tokens, gap {bpe_gap_percent:.3f}%".format(**result)))
    if held_out := result["holdout"]:
        from fewtok.measure.study.wording import held_out_verdict

        fields.append(("Held out", amount(held_out)))
        fields.append(("", held_out_verdict(held_out)))
    fields.append(("Saved to", "{output}, after {seconds:.1f} s".format(**result)))
    fields += [("Report", result["report"])] if result["report"] else []
    return fields + runtime_fields(trained.tokenizer.runtimes())
