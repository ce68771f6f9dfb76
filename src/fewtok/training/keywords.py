"""The keywords that name special tokens, and those that shape a vocabulary."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TypedDict

from fewtok.corpus import Inputs
from fewtok.corpus.side_files import read_list
from fewtok.runtime.errors import InputError, warn
from fewtok.runtime.keywords import given
from fewtok.runtime.messages import some_of
from fewtok.runtime.storage import StrPath
from fewtok.tokenizer import Specials
from fewtok.tokenizer.chat_template import plain_control_tokens, read_chat_template, roles_used
from fewtok.tokenizer.specials import END_OF_TEXT
from fewtok.training.shaping import Shaping, Tokens


class SpecialKeywords(TypedDict, total=False):
    special: Specials | Iterable[str] | None
    no_special: bool
    bos: str | None
    eos: str | None
    pad: str | None
    reserved: int
    chat_template: StrPath | None


class ShapingKeywords(TypedDict, total=False):
    phrases: bool
    robust: bool
    balance: str | None
    parallel: Inputs | None
    weight: Mapping[str, float] | None
    require: Tokens
    require_file: StrPath | None
    forbid: Tokens
    forbid_file: StrPath | None
    forbid_pattern: Iterable[str] | str
    whole_characters: bool
    min_count: int
    min_documents: int


def specials_of(keywords: SpecialKeywords) -> Specials:
    roles = given(keywords, SpecialKeywords)
    special, none = roles.pop("special", None), roles.pop("no_special", False)
    if "chat_template" in roles:
        roles["chat_template"] = read_chat_template(roles["chat_template"])
    if not isinstance(special, Specials) or none:
        specials = Specials.given(special, none, **roles)
    elif roles:
        raise InputError(f"A Specials holds its own roles. Give {min(roles)}= to Specials.of instead.")
    else:
        specials = special
    _warn_of_gaps(specials, wants_end=bool(specials) and not none)
    return specials


def _warn_of_gaps(specials: Specials, wants_end: bool) -> None:
    """No id can be added once a model is trained, so this comes before the work."""
    if wants_end and specials.eos is None:
        warn(
            "There is no end token, which `encode` and most trainers need: --special replaces "
            f"{END_OF_TEXT}. Name one with --eos."
        )
    if specials.chat_template is None:
        return
    if plain := plain_control_tokens(specials.chat_template, specials):
        warn(
            f"The chat template writes {some_of(plain, 20)} as plain text, in several ids. "
            "Give each with --special if it is a control token."
        )
    for role in sorted(roles_used(specials.chat_template) - specials.roles.keys()):
        warn(f"The chat template uses {role}_token, and there is none. Name one with --{role}.")


def shaping_of(keywords: ShapingKeywords) -> Shaping:
    fields = given(keywords, ShapingKeywords)
    for name in "require", "forbid":
        if file := fields.pop(f"{name}_file", None):
            tokens = fields.get(name, ())
            fields[name] = [
                *([tokens] if isinstance(tokens, str | bytes) else tokens),
                *read_list(Path(file)),
            ]
    return Shaping(**fields)
