"""`fewtok verify`: check a certificate against the corpus."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from fewtok.cli import options
from fewtok.cli.output import gap_fields, print_fields, print_json
from fewtok.runtime import progress
from fewtok.runtime.display import printable


def verify(
    tokenizer: Annotated[Path, Argument(metavar="DIR", help="The folder that `fewtok train` wrote.")],
    inputs: options.Inputs,
    text_field: options.TextField = None,
    on_error: options.OnErrorOption = options.OnError.stop,
    encoding: options.Encoding = None,
    format: options.Format = None,
    threads: options.Threads = None,
    json: options.Json = False,
) -> None:
    """Recount the corpus and check a tokenizer's certificate in exact integers. Exits 1 if it fails."""
    from fewtok.corpus import ReadOptions
    from fewtok.tokenizer.verification import verify as check

    reading = ReadOptions(text_field=text_field, on_error=on_error.value, encoding=encoding, format=format)
    with progress.shown():
        certificate = check(tokenizer, inputs, options=reading, threads=threads)
    if json:
        print_json(certificate.summary())
    else:
        print_fields(gap_fields(certificate.tokens, certificate.lower_bound, certificate.gap_percent))
        print(f"Verified. {printable(certificate.scope)}")
