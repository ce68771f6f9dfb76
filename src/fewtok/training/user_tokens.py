"""The tokens that a user names: special ones, required ones, and forbidden ones by list or by pattern."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import fields
from typing import Any

import regex

from fewtok.certificate.constraints import Constraints
from fewtok.runtime.arrays import Ragged
from fewtok.runtime.errors import InputError, warn
from fewtok.runtime.messages import some_of
from fewtok.split import SplitRule
from fewtok.tokenizer import Specials
from fewtok.tokenizer.chat_template import (
    CHAT_ROLES,
    CHAT_SPECIALS,
    CHATML,
    plain_control_tokens,
    read_chat_template,
    roles_used,
)
from fewtok.tokenizer.specials import END_OF_TEXT
from fewtok.training.options import ConstraintOptions, SpecialOptions

# `regex` counts the time of all the process's threads, so one search that runs out proves nothing.
_SEARCH_SECONDS, _SEARCH_TRIES = 1.0, 3


def special_tokens(options: SpecialOptions, family: Specials | None = None) -> Specials:
    """`family` holds those of `--like`."""
    names = {each.name for each in fields(SpecialOptions)} - {"special", "no_special", "chat"}
    roles: dict[str, Any] = {name: value for name in names if (value := getattr(options, name)) is not None}
    if "chat_template" in roles:
        roles["chat_template"] = read_chat_template(roles["chat_template"])
    if options.chat or family is not None:
        specials = _preset_specials(options, roles, family or Specials(()))
    elif not isinstance(options.special, Specials) or options.no_special:
        specials = Specials.given(options.special, options.no_special, **roles)
    elif roles:
        raise InputError(f"A Specials holds its own roles. Give {min(roles)}= to Specials.of instead.")
    else:
        specials = options.special
    _warn_of_missing(specials, wants_end=bool(specials) and not options.no_special)
    return specials


def _preset_specials(options: SpecialOptions, roles: dict[str, Any], family: Specials) -> Specials:
    """Those of `--like`, then of `--chat`. `--special` adds to them, and other flags replace their part."""
    if options.no_special or isinstance(options.special, Specials):
        other = "--no-special" if options.no_special else "a Specials"
        flag = "--chat" if options.chat else "--like"
        raise InputError(f"{flag} and {other} both choose the special tokens. Leave one out.")
    given = [options.special] if isinstance(options.special, str) else options.special or ()
    texts, chat = (CHAT_SPECIALS, CHAT_ROLES | {"chat_template": CHATML}) if options.chat else ((), {})
    roles = family.roles | {"chat_template": family.chat_template} | chat | roles
    return Specials.of(dict.fromkeys([*family, *texts, *given]), **roles)


def _warn_of_missing(specials: Specials, wants_end: bool) -> None:
    """No id can be added once a model is trained, so this comes before the work."""
    if wants_end and specials.eos is None:
        warn(
            "There is no end token, which `encode` and most trainers need: --special replaces "
            f"{END_OF_TEXT}. Name one with --eos."
        )
    if specials.chat_template is None or specials.chat_template == CHATML:
        return
    if plain := plain_control_tokens(specials.chat_template, specials):
        warn(
            f"The chat template writes {some_of(plain, 20)} as plain text, in several ids. "
            "Give each with --special if it is a control token."
        )
    for role in sorted(roles_used(specials.chat_template) - specials.roles.keys()):
        warn(f"The chat template uses {role}_token, and there is none. Name one with --{role}.")


def constraints_of(options: ConstraintOptions, required: Iterable[bytes]) -> Constraints:
    """Not yet fitted to counts. `required` is the part of the user's list that this objective must add."""
    forbids = _forbidden_test(options)
    if forbids and (clash := next(filter(forbids, options.required), None)):
        raise InputError(f"{shown_token(clash)} is both required and forbidden. Leave one of them out.")
    return Constraints(
        required=Ragged.of_bytes(required) or None,
        whole_characters=bool(options.whole_characters),
        min_count=options.min_count,
        min_documents=int(options.min_documents),
        forbids=forbids,
    )


def check_required(tokens: Iterable[bytes], split: SplitRule, specials: Specials, remedy: str) -> None:
    """Refuse one that could never be used. `remedy` is for one that the split rule cuts."""
    for token in tokens:
        if token.decode(errors="replace") in specials:
            raise InputError(f"{shown_token(token)} is a special token. Leave it out of --require.")
        if len(pieces := split.pieces(token)) > 1:
            raise InputError(
                f"The required token {shown_token(token)} would never be used: the split cuts it into "
                f"{', '.join(map(shown_token, pieces[:5]))}. {remedy}."
            )


def shown_token(token: bytes) -> str:
    return repr(token[:60].decode(errors="backslashreplace"))


def _forbidden_test(options: ConstraintOptions) -> Callable[[bytes], bool] | None:
    listed, patterns = frozenset(options.forbidden), [*map(_compiled, options.forbid_pattern)]
    if single := next((token for token in options.forbidden if len(token) == 1), None):
        raise InputError(
            f"--forbid names the single byte {shown_token(single)}, which every vocabulary needs. "
            "To keep it out of longer tokens, use --forbid-pattern."
        )

    def forbids(token: bytes) -> bool:
        text = token.decode(errors="replace") if patterns else ""
        return token in listed or any(_is_found(pattern, text) for pattern in patterns)

    return forbids if listed or patterns else None


def _compiled(pattern: str) -> "regex.Pattern[str]":
    try:
        compiled = regex.compile(pattern)
    except (regex.error, TypeError, OverflowError, RecursionError) as error:
        raise InputError(
            f"--forbid-pattern {pattern} is not a regular expression: {error}. Correct it."
        ) from None
    if _is_found(compiled, ""):
        raise InputError(f"--forbid-pattern {pattern} matches empty text. Make it need a character.")
    return compiled


def _is_found(pattern: "regex.Pattern[str]", text: str) -> bool:
    for _ in range(_SEARCH_TRIES):
        with suppress(TimeoutError):
            return bool(pattern.search(text, timeout=_SEARCH_SECONDS))
    raise InputError(
        f"--forbid-pattern {pattern.pattern} takes over {_SEARCH_SECONDS:g} s on a token of {len(text):,} "
        "characters. Simplify it: a repeated group whose branches can match the same text is the usual cause."
    )
