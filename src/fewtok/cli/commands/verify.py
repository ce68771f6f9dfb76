"""`fewtok verify`: check a certificate against the corpus."""

from pathlib import Path
from typing import Annotated, Unpack

import fewtok
from fewtok.cli import options
from fewtok.cli.options import option
from fewtok.cli.output import certified_fields, print_fields, print_json, print_scope, stage_fields


class Flags(options.ReadFlags, total=False):
    certificate: Annotated[
        Path,
        option(
            "FILE", "The file from `fewtok certify -o`, or from training.", None, "the fewtok folder's own"
        ),
    ]


def verify(
    tokenizer: options.AnyTokenizer,
    inputs: options.Inputs,
    json: options.Json = False,
    **flags: Unpack[Flags],
) -> None:
    """Recount the corpus and check a tokenizer's certificate in exact integers. Exits 1 if it fails.

    It also fails if the folder's files for Hugging Face would give other ids.

    Example: fewtok verify my-tokenizer corpus.jsonl
    """
    result = fewtok.verify(tokenizer, inputs, progress=True, **flags).to_json()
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
