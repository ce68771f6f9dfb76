"""From a record of `messages` to the text that `apply_chat_template` would encode, with marks in it.

A rendered chat is UTF-8 with three more bytes, which no UTF-8 holds. `ON` and `OFF` stand where the
assistant's text begins and ends. `BREAK` stands inside each special token's spelling that came from a
message, so that the only whole spellings are the template's own. It starts with `START`.
"""

import re
import secrets
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import takewhile
from typing import Any
from unicodedata import normalize

import msgspec

from fewtok.corpus import ReadOptions
from fewtok.corpus.encodings import to_utf8
from fewtok.corpus.fields import CHAT_FIELDS, MESSAGES, texts_at
from fewtok.corpus.messages import BadChat
from fewtok.redaction.excerpts import redact
from fewtok.runtime.errors import InputError
from fewtok.runtime.imports import is_a, require
from fewtok.tokenizer import Specials
from fewtok.tokenizer import transformers_files as hf
from fewtok.tokenizer.backends import AnyTokenizer
from fewtok.tokenizer.backends.native import FewtokTokenizer
from fewtok.tokenizer.specials import END_OF_TEXT, special_pattern

ON, OFF, BREAK = b"\xff", b"\xfe", b"\xfd"
START = (ON + OFF) * 4  # long enough that no bytes from a Python caller begin so by chance

# While a template runs, a break is these digits and a code point, which `tojson` and `lower` leave alone.
_NONCE = f"{secrets.randbelow(10**20):020}"
_BROKEN = re.compile(rf"{_NONCE}(\d{{7}})".encode())
# The classes of Hugging Face's models default to these, so older repositories do not name them.
_CLASS_ROLES = {
    "bos_token": ("<s>", "<bos>", END_OF_TEXT),
    "eos_token": ("</s>", "<eos>", END_OF_TEXT),
    "pad_token": ("<pad>",),
}
_ROLES = ("user", "assistant", "system")
_REASONING = ("reasoning_content", "thinking", "reasoning")  # `transformers` fills the first two from any
_PROBE = [{"role": role, "content": f"Probe{n}"} for n, role in enumerate(["user", "assistant"] * 2)]
_CALL = {"id": "123456789", "type": "function", "function": {"name": "probe", "arguments": {}}}
_TOOL_PROBE = [
    _PROBE[0],
    {"role": "assistant", "content": "", "tool_calls": [_CALL]},
    {"role": "tool", "name": "probe", "tool_call_id": _CALL["id"], "content": "Probe2"},
    _PROBE[3],
]


class ChatText(str):
    """The text of a chat's messages, by which documents are compared."""

    rendered: list[bytes]  # by tokenizer
    fields: dict[str, Any]  # all that it is rendered from


@dataclass(frozen=True)
class ChatRenderer:
    """A tokenizer's chat templates. Jinja is imported when the first chat is met."""

    name: str  # of the tokenizer, for messages
    templates: dict[str, Any]  # `default`, and perhaps `tool_use`
    tokens: dict[str, str]  # such as bos_token
    specials: tuple[str, ...]
    needs_marks: bool = False  # whether to refuse a template in which the assistant's text cannot be found

    @classmethod
    def of(cls, tokenizer: AnyTokenizer) -> "ChatRenderer | None":
        """None without a template. Files override one another as they do in `transformers`."""
        if not tokenizer.alphabet.is_bytes:
            return None
        found = {name: hf.read_template(tokenizer.files, file) for name, file in hf.NAMED_TEMPLATES.items()}
        found["default"] = found["default"] or hf.read_template(tokenizer.files, hf.TEMPLATE)
        templates = {name: text for name, text in found.items() if text}
        templates = templates or hf.templates_in(hf.read_settings(tokenizer.files))
        if isinstance(tokenizer, FewtokTokenizer) and not templates:
            return cls.of_specials(tokenizer.native.specials, tokenizer.name)
        if "default" not in templates:
            return None
        specials = tuple(filter(None, tokenizer.vocabulary.specials))
        return cls(tokenizer.name, templates, role_tokens(tokenizer), specials)

    @classmethod
    def of_specials(cls, specials: Specials, name: str = "the tokenizer") -> "ChatRenderer | None":
        if specials.chat_template is None:
            return None
        return cls(name, {"default": specials.chat_template}, _own_roles(specials), specials.texts)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.name, self.templates, self.tokens, self.specials, self.needs_marks)

    def __call__(self, record: Mapping[str, Any]) -> bytes:
        """Empty for a record without messages. Raises `BadChat`."""
        try:
            variables = self._variables(record)
        except RecursionError:
            raise BadChat("the chat is nested too deeply. Flatten it") from None
        if not variables[MESSAGES]:
            return b""
        template = self._with_tools if "tools" in variables else self._default
        if template.marks_tool_results and any(each["role"] == "tool" for each in variables[MESSAGES]):
            raise _needs_tags(self, "the results of tools")
        try:
            text = template.render(variables)
        except Exception as error:  # a template is a program, and may fail in any way
            reason = redact(str(error)[:200]).rstrip(".") or type(error).__name__
            raise BadChat(f"the chat template of {self.name} fails on it ({reason}). Mend the chat") from None
        return START + _BROKEN.sub(_restored, text)

    @cached_property
    def _default(self) -> "_Template":
        return _Template(self, self.templates["default"])

    @cached_property
    def _with_tools(self) -> "_Template":
        return _Template(self, self.templates["tool_use"]) if "tool_use" in self.templates else self._default

    def _variables(self, record: Mapping[str, Any]) -> dict[str, Any]:
        """As TRL reads a record, and as `apply_chat_template` then prepares its messages."""
        variables = {}
        if (others := record.get("chat_template_kwargs")) is not None:
            variables = self._field("chat_template_kwargs", others, dict)
        if (tools := record.get("tools")) is not None and (tools := self._field("tools", tools, list)):
            variables["tools"] = tools
        if type(messages := record[MESSAGES]) is list:
            variables[MESSAGES] = [*map(self._message, messages)]
        else:
            variables[MESSAGES] = [*map(_prepared, self._field(MESSAGES, messages, list))]
        return variables

    def _message(self, message: Any) -> dict[str, Any]:
        """Most have only a usual role and a text, and this is the quick way for those."""
        if type(message) is dict and len(message) == 2:
            role, content = message.get("role"), message.get("content")
            if type(content) is str and type(role) is str and role in _ROLES:
                return message | {"content": self._with_breaks(content)}
        return _prepared(self._copied(message))

    def _field(self, name: str, value: Any, kind: type) -> Any:
        if (value := self._copied(_parsed(name, value))) is None:
            return kind()
        if type(value) is not kind:
            raise BadChat(f"{name!r} is not {'a list' if kind is list else 'an object'}. Mend it")
        return value

    def _copied(self, value: Any) -> Any:
        """As plain JSON values, with a break in each spelling of a special token."""
        if type(value) is str:
            return self._with_breaks(value)
        if type(value) is dict or isinstance(value, Mapping):
            return {self._with_breaks(str(key)): self._copied(item) for key, item in value.items()}
        if type(value) is list or isinstance(value, tuple):
            return [*map(self._copied, value)]
        if value is None or type(value) in (bool, int, float):
            return value if value == value else None  # pandas writes NaN for a missing value
        if is_a(value, "numpy", "ndarray", "generic"):
            return self._copied(value.tolist())
        raise BadChat(f"the chat holds a {type(value).__name__}, which is not text. Leave it out")

    @cached_property
    def _with_breaks(self) -> Callable[[str], str]:
        """A spelling that is cut off at the end gets one too, since the next text might complete it."""
        whole, firsts = set(self.specials), {text[0] for text in self.specials}
        lengths, starts = {*map(len, whole)}, {text[:n] for text in whole for n in range(1, len(text))}
        longest, candidates = max(lengths, default=0), re.compile("|".join(map(re.escape, firsts)))

        def replaced(match: re.Match[str]) -> str:
            text, at = match.string, match.start()
            rest = text[at : at + longest]
            is_spelling = rest.rstrip() in starts or any(rest[:length] in whole for length in lengths)
            return f"{_NONCE}{ord(match[0]):07}" if is_spelling else match[0]

        def with_breaks(text: str) -> str:
            if not text.isascii():
                try:
                    text.encode()
                except UnicodeEncodeError:  # a lone surrogate, which could pass for a mark
                    text = to_utf8(text).decode()
            for first in firsts:
                if first in text:
                    return candidates.sub(replaced, text)
            return text

        return with_breaks


class _Template:
    """A compiled template. Where its loops give the marks, a probe shows how to move them.

    The assistant's text then begins after what the generation prompt gives the model, and ends with the
    token that ends the turn.
    """

    def __init__(self, chats: ChatRenderer, source: Any) -> None:
        jinja2 = require("jinja2", extra="chat", purpose="A record of messages")
        from fewtok.tokenizer.chat_sandbox import SandboxedTemplate

        try:
            self._compiled = SandboxedTemplate(str(source), chats.tokens)
        except (jinja2.TemplateSyntaxError, RecursionError, SyntaxError) as error:
            raise InputError(
                f"The chat template of {chats.name} is not valid Jinja ({str(error)[:200]}). Mend it."
            ) from None
        self._moves: list[tuple[bytes, bytes]] = []
        is_inferred = chats.needs_marks and not self._compiled.has_generation_tags
        if is_inferred and not self._probe(chats.specials):
            raise _needs_tags(chats, "the assistant's text")
        self.marks_tool_results = is_inferred and self._marks_tool_results()

    def render(self, variables: dict[str, Any]) -> bytes:
        text = self._compiled.render(variables).encode(errors="surrogateescape")
        for old, new in self._moves:
            text = text.replace(old, new)
        return text

    def _probe(self, specials: tuple[str, ...]) -> bool:
        try:
            whole = self.render({MESSAGES: _PROBE})
            prompt = unmarked(self.render({MESSAGES: _PROBE[:1], "add_generation_prompt": True}))
        except Exception:
            return False
        before, found, after = whole.partition(_PROBE[1]["content"].encode())
        (before, on, header), (footer, _, after) = before.rpartition(ON), after.partition(OFF)
        if not (found and on) or OFF in header:
            return False
        pairs = zip(_units(header, specials), _units(prompt[len(unmarked(before)) :], specials), strict=False)
        header = b"".join(unit for unit, _ in takewhile(lambda pair: pair[0] == pair[1], pairs))
        self._moves.append((ON + header, header + ON))
        if footer.strip():
            spaces = footer[len(footer.rstrip()) :]
            self._moves.append((spaces + OFF, OFF + spaces))
        elif (first := b"".join(_units(after, specials)[:1])).decode(errors="replace") in specials:
            self._moves.append((OFF + first, first + OFF))  # the next turn's start is all that ends this one
        return True

    def _marks_tool_results(self) -> bool:
        """Some templates write a tool's result while they pass over the message that called it."""
        try:
            before, found, _ = self.render({MESSAGES: _TOOL_PROBE}).partition(b"Probe2")
        except Exception:
            return False
        return bool(found) and before.rfind(ON) > before.rfind(OFF)


def _needs_tags(chats: ChatRenderer, what: str) -> InputError:
    return InputError(
        f"The chat template of {chats.name} does not set {what} apart. For labels, put "
        "{% generation %} and {% endgeneration %} around the assistant's text, outside any macro."
    )


def unmarked(chat: bytes) -> bytes:
    return chat.translate(None, ON + OFF + BREAK)


def reading_chats(reading: ReadOptions, renderers: Iterable[ChatRenderer | None]) -> ReadOptions:
    """For `Corpus.documents`, which then gives a chat as a `ChatText`. A named text field rules chats out."""
    every = list(renderers)

    def chat_text(record: Mapping[str, Any]) -> ChatText:
        rendered = [render(record) if render else b"" for render in every]
        fields = {name: _parsed(name, record[name]) for name in CHAT_FIELDS if name in record}
        contents = to_utf8(texts_at(fields, [f"{MESSAGES}.*.content"]).joined)
        text = ChatText((contents or unmarked(max(rendered))).decode())
        text.rendered, text.fields = [each or contents for each in rendered], fields
        return text

    return replace(reading, chats=chat_text) if any(every) and not reading.text_fields else reading


def _prepared(message: Any) -> dict[str, Any]:
    if type(message) is not dict or type(message.get("role")) is not str:
        raise BadChat("a message has no role. Give each a role and its content")
    role = message["role"]
    if role not in _ROLES and (meant := normalize("NFKC", role).strip(" .").lower()) in _ROLES:
        raise BadChat(f"templates do not know the role {role!r}. Write {meant!r}")
    message = {key: value for key, value in message.items() if value is not None}
    if thoughts := [message[name] for name in _REASONING if name in message]:
        return {"thinking": thoughts[0], **message, "reasoning_content": thoughts[0]}
    if not message.keys() & {"content", "tool_calls"}:
        raise BadChat("a message has no content. Give each a role and its content")
    return message


def _parsed(name: str, value: Any) -> Any:
    """Tables often hold such a field as JSON."""
    if not isinstance(value, str):
        return value
    try:
        return msgspec.json.decode(to_utf8(value).strip() or b"null")
    except msgspec.DecodeError:
        raise BadChat(f"{name!r} holds text that is not JSON. Mend it") from None


def _restored(match: re.Match[bytes]) -> bytes:
    character = chr(int(match[1])).encode()
    return character[:1] + BREAK + character[1:]


def role_tokens(tokenizer: AnyTokenizer) -> dict[str, str]:
    """Such as `bos_token`, by those names."""
    if isinstance(tokenizer, FewtokTokenizer):
        return _own_roles(tokenizer.native.specials)
    settings, specials = hf.read_settings(tokenizer.files), tokenizer.vocabulary.specials
    is_generic = settings.get("tokenizer_class") in ("PreTrainedTokenizerFast", "TokenizersBackend")
    usual = {} if is_generic else {key: texts for key, texts in _CLASS_ROLES.items() if key not in settings}
    tokens = {key: text for key, texts in usual.items() for text in reversed(texts) if text in specials}
    return tokens | {
        key: each["content"] for key, each in hf.named_tokens(settings) if key.endswith("_token")
    }


def _own_roles(specials: Specials) -> dict[str, str]:
    return {f"{role}_token": text for role, text in specials.roles.items()}


def _units(text: bytes, specials: tuple[str, ...]) -> list[bytes]:
    """Special tokens, tags such as <think>, and single characters."""
    parts = special_pattern(specials).split(text) if specials else [text]
    return [
        unit
        for place, part in enumerate(parts)
        for unit in ([part] if place % 2 else re.findall(rb"(?s)</?\w+>|.[\x80-\xbf]*", part))
    ]
