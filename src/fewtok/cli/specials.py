"""The options that name special tokens, shared by the commands that train."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from fewtok.cli.options import option
from fewtok.runtime.errors import InputError

if TYPE_CHECKING:
    from fewtok.tokenizer import Specials

_PANEL = "Special tokens"

Special = Annotated[
    list[str] | None, option("TEXT", "A special token in place of <|endoftext|>; repeats.", _PANEL)
]
NoSpecial = Annotated[bool, Option("--no-special", help="Leave <|endoftext|> out.", rich_help_panel=_PANEL)]
Bos = Annotated[str | None, option("TEXT", "The token that starts a sequence.", _PANEL)]
Eos = Annotated[str | None, option("TEXT", "The token that ends a sequence.", _PANEL)]
Pad = Annotated[str | None, option("TEXT", "The padding token.", _PANEL)]
Reserved = Annotated[int, option("N", "Ids to keep free for later use.", _PANEL)]
ChatTemplate = Annotated[Path | None, option("FILE", "A Jinja chat template to carry along.", _PANEL)]


def chosen(
    special: Special,
    no_special: NoSpecial,
    bos: Bos,
    eos: Eos,
    pad: Pad,
    reserved: int,
    template: ChatTemplate,
) -> "Specials":
    from fewtok.tokenizer import Specials

    if special and no_special:
        raise InputError("--special and --no-special contradict each other. Leave one out.")
    listed = () if no_special else special or None
    text = _read_template(template) if template else None
    return Specials.of(listed, bos=bos, eos=eos, pad=pad, reserved=reserved, chat_template=text)


def _read_template(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except (OSError, UnicodeDecodeError) as error:
        reason = error.strerror if isinstance(error, OSError) else "it is not UTF-8"
        raise InputError(
            f"Cannot read the chat template {path}: {reason}. Give a UTF-8 text file."
        ) from error
