"""`fewtok certify`: what any tokenizer wastes on a corpus, with a proof."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Unpack

import fewtok
from fewtok.cli import options
from fewtok.cli.output import (
    amount_read,
    gap_fields,
    print_fields,
    print_folded,
    print_json,
    print_scope,
    written,
)
from fewtok.runtime.storage import path_or_url

if TYPE_CHECKING:
    from fewtok.verification.result import Certification


class Flags(options.ReadFlags, total=False):
    gap: options.Gap
    time_limit: options.TimeLimit
    memory: options.Memory
    overwrite: options.Overwrite


def certify(
    tokenizer: options.AnyTokenizer,
    inputs: options.Inputs,
    output: Annotated[Path | None, options.output("FILE", "Save the certificate.")] = None,
    json: options.Json = False,
    **flags: Unpack[Flags],
) -> None:
    """Prove how many tokens any vocabulary of a tokenizer's size needs on a corpus, and find what it wastes.

    Example: fewtok certify openai-community/gpt2 corpus.jsonl
    """
    result = fewtok.certify(tokenizer, inputs, output=output, progress=True, **flags)
    if json:
        print_json(result.to_json() | written(output=output))
        return
    print_fields(_fields(result) + ([("Saved to", path_or_url(output))] if output else []))
    if result.certificate:
        print_scope(result.certificate.scope, result.certificate.conditions)
    if result.small_corpus and result.best_tokens != result.resegmented_tokens:
        print()
        print_folded(
            "This corpus is small for a vocabulary of this size: the best one has room for pieces that are "
            "seen a few times. On new text it would save less. Give more text to measure that."
        )


def _fields(result: "Certification") -> list[tuple[str, str]]:
    from fewtok.certificate import gap_percent
    from fewtok.training.certify import STORED
    from fewtok.training.convex import Stop

    fields = [
        ("Tokenizer", f"{result.name}: {result.vocab_size:,} ids, run by {result.library}"),
        ("Corpus", amount_read(result.to_json(), result.alphabet.domain)),
    ]
    certificate, fewest, best = result.certificate, result.resegmented_tokens, result.best_tokens
    if not (certificate and fewest and best and result.stop):
        return [*fields, ("Tokens", f"{result.tokens:,}"), ("Lower bound", f"none. {result.reason}")]
    bound = certificate.lower_bound

    def part(tokens: int) -> str:
        return f"{100 * tokens / max(bound, 1):.3f}%: "

    segmentation = f"the same vocabulary, cut into its fewest tokens, saves {result.tokens - fewest:,}"
    vocabulary = f"another saves at most {fewest - bound:,} more"
    vocabulary += f"; the best found saves {fewest - best:,}" if best < fewest else ""
    stop = "the certificate from training holds" if result.stop == STORED else Stop(result.stop).reason
    return [
        *fields,
        *gap_fields(result.tokens, bound, certificate.gap_percent),
        ("  Segmentation", part(result.tokens - fewest) + segmentation),
        ("  Vocabulary", part(fewest - bound) + vocabulary),
        ("Best found", f"{best:,} tokens, {gap_percent(best, bound):.3f}% above the bound"),
        ("Stopped", f"because {stop}"),
    ]
