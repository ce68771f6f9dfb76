"""The options of `export`, and the arguments by which commands name a tokenizer."""

from dataclasses import dataclass
from typing import Annotated

from fewtok.options import Flag, Options, Overwrite, output_flag
from fewtok.runtime.storage import StrPath

EXPORT_FORMATS = ("huggingface", "tiktoken")

ANY_TOKENIZER = (
    "A fewtok folder; a Hugging Face name, folder or tokenizer.json; a SentencePiece model; "
    "a tiktoken name or file."
)
FOLDER = Flag("DIR", "A folder that `fewtok train` wrote.", positional=True)


@dataclass(frozen=True, kw_only=True)
class ExportOptions(Options):
    folder: Annotated[StrPath, FOLDER]
    output: Annotated[StrPath, output_flag("DIR", "The folder to write.")]
    format: Annotated[
        str, Flag("|".join(EXPORT_FORMATS), "The format to write; tiktoken takes BPE only.")
    ] = EXPORT_FORMATS[0]
    overwrite: Overwrite = False
