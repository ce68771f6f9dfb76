"""`fewtok demo`: fewtok's token count, BPE's and the lower bound, on the Python standard library."""

import sysconfig
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import fewtok
from fewtok.cli.flags import Json, flags_of
from fewtok.cli.output import print_fields, print_json
from fewtok.options import Flag, RunOptions
from fewtok.runtime import progress

_SKIPPED_FOLDERS = {"site-packages", "dist-packages", "test", "tests", "idle_test"}


@dataclass(frozen=True, kw_only=True)
class DemoOptions(RunOptions):
    vocab_size: Annotated[int, Flag("N", "All ids. 8k is 8,192.", default="16k")] = 16384


@flags_of(DemoOptions)
def demo(json: Json = False, **keywords: Any) -> None:
    """Train on this machine's Python standard library, beside BPE. Downloads and writes nothing.

    Example: fewtok demo --vocab-size 8k
    """
    from fewtok.certificate import gap_percent

    options = DemoOptions(**keywords)
    vocab_size, threads = options.vocab_size, options.threads
    library = Path(sysconfig.get_path("stdlib"))
    files = [
        file for file in library.rglob("*.py") if _SKIPPED_FOLDERS.isdisjoint(file.relative_to(library).parts)
    ]
    with progress.shown():
        started = time.monotonic()
        counts = fewtok.count(texts=(file.read_bytes() for file in files if file.is_file()), threads=threads)
        ours = fewtok.train(counts, vocab_size=vocab_size, threads=threads).certificate
        seconds = time.monotonic() - started
        # The bound speaks of tokens up to one length, so BPE gets the same cap.
        bpe = fewtok.train(counts, vocab_size=vocab_size, method="bpe", max_token_length=32, threads=threads)

    assert ours
    bound, theirs = ours.lower_bound, bpe.to_json()["tokens"]
    if json:
        print_json(ours.summary() | {"bpe_tokens": theirs, "seconds": seconds})
        return
    stats = counts.stats
    print(f"\nThe Python standard library: {stats.documents:,} files, {stats.bytes / 1e6:.1f} MB.", end=" ")
    print(f"Tokens with {vocab_size:,} ids:\n")
    print_fields(
        (name, f"{tokens:>10,}  {note or f'{gap_percent(tokens, bound):.2f}% above the bound'}")
        for name, tokens, note in [
            ("BPE", theirs, ""),
            ("fewtok", ours.tokens, ""),
            ("Lower bound", bound, "no vocabulary of this size can do better"),
        ]
    )
