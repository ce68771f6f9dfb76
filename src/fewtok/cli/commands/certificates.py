"""`fewtok verify`, which checks a certificate, and `fewtok certify`, which gives any tokenizer one."""

from typing import TYPE_CHECKING, Any

import fewtok
from fewtok.cli.flags import Json, flags_of
from fewtok.cli.output import (
    amount_read,
    certified_fields,
    gap_fields,
    print_fields,
    print_folded,
    print_json,
    print_scope,
    stage_fields,
    written,
)
from fewtok.runtime.storage import path_or_url
from fewtok.training.options import CertifyOptions
from fewtok.verification.options import VerifyOptions

if TYPE_CHECKING:
    from fewtok.training.certify import Certification


@flags_of(VerifyOptions)
def verify(json: Json = False, **keywords: Any) -> None:
    """Recount the corpus and check a tokenizer's certificate in exact integers. Exits 1 if it fails.

    It also fails if the folder's files for Hugging Face would give other ids.

    Example: fewtok verify my-tokenizer corpus.jsonl
    """
    result = fewtok.verify(**keywords, progress=True).to_json()
    if json:
        print_json(result)
        return
    fields = certified_fields(result) if result["scope"] else [("Tokens", f"{result['tokens']:,}")]
    if share := result["holdout_share"]:
        fields.append(("Held out", f"{100 * share:g}% of the documents, which these figures do not cover"))
    fields += stage_fields(result["stages"])
    if result["unchecked"]:
        fields.append(("Not checked", result["unchecked"]))
    print_fields(fields)
    for proof in (result, *result["stages"].values()):
        if proof["scope"]:
            print_scope(f"Verified. {proof['scope']}", proof["conditions"])


@flags_of(CertifyOptions)
def certify(json: Json = False, **keywords: Any) -> None:
    """Prove how many tokens any vocabulary of a tokenizer's size needs on a corpus, and find what it wastes.

    Example: fewtok certify openai-community/gpt2 corpus.jsonl
    """
    result = fewtok.certify(**keywords, progress=True)
    output = keywords.get("output")
    if json:
        print_json(result.to_json() | written(output=output))
        return
    print_fields(_certification_fields(result) + ([("Saved to", path_or_url(output))] if output else []))
    if result.certificate:
        print_scope(result.certificate.scope, result.certificate.conditions)
    if result.small_corpus and result.best_tokens != result.resegmented_tokens:
        print()
        print_folded(
            "This corpus is small for a vocabulary of this size: the best one has room for pieces that are "
            "seen a few times. On new text it would save less. Give more text to measure that."
        )


def _certification_fields(result: "Certification") -> list[tuple[str, str]]:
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
