"""`fewtok encode`: from a corpus to the shards that a trainer reads."""

import time
from pathlib import Path
from typing import Annotated, Unpack

import fewtok
from fewtok.cli import choices, options
from fewtok.cli.options import option
from fewtok.cli.output import amount_read, print_fields, print_json
from fewtok.corpus.ranks import Rank
from fewtok.runtime.messages import counted, printable
from fewtok.runtime.storage import path_or_url


class Flags(options.RecordFlags, options.ClusterFlags, total=False):
    validation: Annotated[
        list[str], option("INPUT", "Documents for validation shards, kept out of training.")
    ]
    shard_size: Annotated[
        int, option("COUNT", "The tokens in a shard, such as 500M.", None, "1B; 100M for llmc")
    ]
    id_bytes: Annotated[int, option("2|4", "The width of an id.", None, "the least that fits")]
    eos: options.EndToken
    input_format: options.InputFormat
    overwrite: options.Overwrite


def encode(
    tokenizer: options.AnyTokenizer,
    inputs: options.Inputs,
    output: Annotated[Path, options.output("DIR", "The folder of shards to write.")],
    format: Annotated[
        str,
        option(
            "NAME",
            f"The shards' format: {options.listing(choices.SHARD_FORMATS)}.",
            choices=choices.SHARD_FORMATS,
        ),
    ],
    json: options.Json = False,
    **flags: Unpack[Flags],
) -> None:
    """Write a corpus, or a mix's stages, as a trainer's shards. The same command resumes a stopped run.

    Example: fewtok encode my-tokenizer corpus.jsonl -o shards --format megatron
    """
    started = time.monotonic()
    result = fewtok.encode(tokenizer, inputs, output, format=format, progress=True, **flags)
    seconds = time.monotonic() - started
    ranked = Rank.of(flags.get("rank"), flags.get("world_size"))
    saved = path_or_url(ranked.output(output, inputs) if ranked else output)
    if json:
        print_json(result.to_json() | {"seconds": seconds, "output": saved})
        return
    fields = [
        (
            part["name"],
            f"{part['tokens']:,} tokens in {counted(len(part['files']), 'file')}, from {amount_read(part)}",
        )
        for part in result.parts
    ]
    fields.append(
        ("Ids", f"{result.vocab_size:,}, in {8 * result.id_bytes} bits; the end id is {result.end_id}")
    )
    fields += (
        [("Kept", f"{counted(result.kept_shards, 'shard')} of an earlier run")] if result.kept_shards else []
    )
    if repeats := result.duplicates_of_held_out:
        fields.append(("Left out", f"{counted(repeats, 'training document')} that the validation set holds"))
    print_fields([*fields, ("Saved to", f"{saved}, after {seconds:.1f} s")])
    print("\nTo train:", *map(printable, result.advice.split("\n")), sep="\n")  # unfolded, to be copied
