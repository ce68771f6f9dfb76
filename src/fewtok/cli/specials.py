"""The options that name special tokens, shared by the commands that train."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from fewtok.runtime.errors import InputError

if TYPE_CHECKING:
    from fewtok.tokenizer import Specials

_PANEL = "Special tokens"


def _option(help: str, metavar: str = "TEXT") -> Any:
    return Option(metavar=metavar, help=help, rich_help_panel=_PANEL)


Special = Annotated[list[str] | None, _option("A special token in place of <|endoftext|>; repeats.")]
NoSpecial = Annotated[bool, Option("--no-special", help="Leave <|endoftext|> out.", rich_help_panel=_PANEL)]
Bos = Annotated[str | None, _option("The token that starts a sequence.")]
Eos = Annotated[str | None, _option("The token that ends a sequence.")]
Pad = Annotated[str | None, _option("The padding token.")]
Reserved = Annotated[int, _option("Ids to keep free for later use.", "N")]
ChatTemplate = Annotated[Path | None, _option("A Jinja chat template to carry along.", "FILE")]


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
