"""The options of `export`, and the arguments by which commands name a tokenizer."""

from dataclasses import dataclass, field
from typing import Annotated

from fewtok.options import Flag, Options, Overwrite, output_flag
from fewtok.runtime.storage import StrPath

EXPORT_FORMATS = ("huggingface", "hub", "gguf", "tiktoken", "nanochat")

ANY_TOKENIZER = (
    "A fewtok folder; a Hugging Face name, folder or tokenizer.json; a SentencePiece model; "
    "a tiktoken name or file."
)
FOLDER = Flag("DIR", "A folder that `fewtok train` wrote.", positional=True)


@dataclass(frozen=True, kw_only=True)
class ExportOptions(Options):
    folder: Annotated[
        StrPath,
        Flag("DIR", "A folder that `fewtok train` wrote; for gguf, also a model's.", positional=True),
    ] = field(kw_only=False)
    output: Annotated[StrPath, output_flag("DIR", "The folder to write, or a file that ends with .gguf.")]
    format: Annotated[
        str,
        Flag(
            "|".join(EXPORT_FORMATS),
            "hub is the whole folder with a model card. The last three need --portable or --method bpe.",
        ),
    ] = EXPORT_FORMATS[0]
    progress: bool = False
    overwrite: Overwrite = False
