"""Special tokens, which no ordinary text produces, and their roles: BOS, EOS and padding."""

import functools
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from fewtok.runtime.errors import InputError
from fewtok.tokenizer.alphabet import BYTE_CHARACTERS

if TYPE_CHECKING:
    from fewtok.split import SplitRule

END_OF_TEXT = "<|endoftext|>"
NANOCHAT_SPECIALS = (
    "<|bos|>",
    *(
        f"<|{part}_{edge}|>"
        for part in ("user", "assistant", "python", "output")
        for edge in ("start", "end")
    ),
)
ROLES = ("bos", "eos", "pad")
MAX_SPECIALS = 1 << 16


@dataclass(frozen=True)
class Specials:
    """The special tokens in the order of their ids. Build with `of`."""

    texts: tuple[str, ...]
    bos: str | None = None
    eos: str | None = None
    pad: str | None = None
    chat_template: str | None = None

    @classmethod
    def of(
        cls,
        texts: Iterable[str] | None = None,
        *,
        bos: str | None = None,
        eos: str | None = None,
        pad: str | None = None,
        reserved: int = 0,
        chat_template: str | None = None,
    ) -> "Specials":
        """`texts`, then each role's token that is not among them, then `reserved` placeholders.

        `texts=None` asks for an end token alone. `<|endoftext|>` is the end token unless `eos` names another.
        """
        if not 0 <= reserved <= MAX_SPECIALS:
            raise InputError(f"Cannot reserve {reserved:,} ids; give a number from 0 to {MAX_SPECIALS:,}.")
        if texts is None:
            texts = END_OF_TEXT if eos is None else eos
        listed = [texts] if isinstance(texts, str) else list(texts)
        for text in (bos, eos, pad):
            if text is not None and text not in listed:
                listed.append(text)
        if eos is None and END_OF_TEXT in listed:
            eos = END_OF_TEXT
        listed += (f"<|reserved_{number}|>" for number in range(reserved))
        return cls(tuple(listed), bos, eos, pad, chat_template)

    @classmethod
    def given(cls, special: Iterable[str] | None, no_special: bool, **roles: Any) -> "Specials":
        """The special tokens that `--special` and `--no-special` ask for."""
        if special and no_special:
            raise InputError("--special and --no-special contradict each other. Leave one out.")
        return cls.of(() if no_special else special, **roles)

    def __post_init__(self) -> None:
        if len(self.texts) > MAX_SPECIALS:
            raise InputError(f"There are {len(self.texts):,} special tokens; give at most {MAX_SPECIALS:,}.")
        for text in self.texts:
            _check_spelling(text)
        for text, times in Counter(self.texts).most_common(1):
            if times > 1:
                raise InputError(f"The special token {text!r} is given {times} times. Give it once.")
        for role, text in self.roles.items():
            if text not in self.texts:
                raise InputError(f"The {role} token {text!r} is not a special token. Add it to them.")
        if self.chat_template is not None and not _is_text(self.chat_template):
            raise InputError("The chat template is not text. Give the Jinja source as a UTF-8 string.")

    def __len__(self) -> int:
        return len(self.texts)

    def __iter__(self) -> Iterator[str]:
        return iter(self.texts)

    @property
    def roles(self) -> dict[str, str]:
        """The token of each role that has one."""
        return {role: getattr(self, role) for role in ROLES if getattr(self, role) is not None}

    def check_split(self, split: "SplitRule") -> None:
        """Refuse, before training, a spelling such as `END` that could be learned as an ordinary token.

        A custom pattern may keep any spelling whole, so there only the finished vocabulary can tell.
        """
        for text in self.texts if split.name else ():
            if len(split.pieces(text.encode())) == 1:
                raise clash(text, "could become")


@functools.lru_cache(maxsize=64)
def special_pattern(texts: tuple[str, ...]) -> re.Pattern[bytes]:
    """A regex whose `split` gives ordinary text at the even indices and special tokens between.

    As in Hugging Face, the leftmost special wins and then the longest.
    """
    longest_first = sorted((text.encode() for text in texts), key=len, reverse=True)
    return re.compile(b"(" + b"|".join(map(re.escape, longest_first)) + b")")


def clash(text: str, verb: str) -> InputError:
    return InputError(
        f"The special token {text!r} {verb} an ordinary token too, and Hugging Face would give both one id. "
        "Mix letters and punctuation in its spelling, as in <|end|>."
    )


def _check_spelling(text: str) -> None:
    if not _is_text(text) or not text:
        raise InputError(f"{text!r} cannot be a special token. Give some UTF-8 text, such as <|end|>.")
    if len(text.encode()) == 1:
        raise clash(text, "is")
    # Hugging Face decodes a token through the byte alphabet whenever all its characters are in it.
    if not text.isascii() and set(text) <= set(BYTE_CHARACTERS):
        letter = next(character for character in text if not character.isascii())
        raise InputError(
            f"Hugging Face would decode the {letter!r} in the special token {text!r} as a raw byte. "
            "Spell the token in ASCII."
        )


def _is_text(value: object) -> bool:
    return isinstance(value, str) and not any("\ud800" <= character <= "\udfff" for character in value)
