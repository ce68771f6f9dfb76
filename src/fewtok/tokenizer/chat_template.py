"""The chat template of `--chat`, or one from a user's file, which is checked now since it runs much later."""

import json
import re
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from fewtok.corpus.config_files import read_text, unfenced
from fewtok.runtime.errors import InputError
from fewtok.runtime.storage import StrPath
from fewtok.tokenizer.specials import END_OF_TEXT, ROLES, special_pattern

MAX_MIB = 1

# What `--chat` gives. The end of a turn is its eos_token, at which generation stops.
CHAT_SPECIALS = (END_OF_TEXT, "<|im_start|>", "<|im_end|>")
CHAT_ROLES: dict[str, Any] = {"bos": "<|bos|>", "eos": "<|im_end|>", "pad": "<|pad|>", "reserved": 27}
CHATML = r"""{{- bos_token }}
{%- if tools %}
    {{- '<|im_start|>system\nThese tools can be called:' }}
    {%- for tool in tools %}
        {{- '\n' + tool | tojson }}
    {%- endfor %}
    {{- '<|im_end|>\n' }}
{%- endif %}
{%- for message in messages %}
    {%- set content = message.content or '' %}
    {%- if content is not string %}
        {%- if content is not mapping and content is iterable and content[0].type is defined %}
            {%- set content = content | selectattr('text') | map(attribute='text') | join %}
        {%- else %}
            {%- set content = content | tojson %}
        {%- endif %}
    {%- endif %}
    {{- '<|im_start|>' + message.role + '\n' }}
    {%- if message.role == 'assistant' %}
        {%- generation %}
        {%- if 'reasoning_content' in message and message.reasoning_content %}
            {{- '<think>\n' + message.reasoning_content + '\n</think>\n' }}
        {%- endif %}
        {{- content }}
        {%- if 'tool_calls' in message and message.tool_calls %}
            {%- for call in message.tool_calls %}
                {%- set call = call.function or call %}
                {%- set arguments = call.arguments or {} %}
                {{- '<tool_call>\n{"name": ' + call.name | tojson + ', "arguments": ' }}
                {{- arguments if arguments is string else arguments | tojson }}
                {{- '}\n</tool_call>' }}
            {%- endfor %}
        {%- endif %}
        {{- '<|im_end|>' }}
        {%- endgeneration %}
    {%- else %}
        {{- content + '<|im_end|>' }}
    {%- endif %}
    {{- '\n' }}
{%- endfor %}
{%- if add_generation_prompt %}
    {{- '<|im_start|>assistant\n' }}
{%- endif %}
"""

_WANTED = "a chat template in Jinja, or a tokenizer_config.json that holds one"
# `transformers` adds this tag to Jinja. It encloses a block, as `with` does.
_GENERATION = re.compile(r"(\{%[-+]?\s*+(?:end)?)generation\b")
_COMMENT = re.compile(r"\{#.*?(?:#\}|\Z)", re.DOTALL)
# A message's role that is put into the text, as in <|{{ m.role }}|> and '<|' + m['role'] + '|>'.
_ROLE = re.compile(
    r"""(?:\{\{-?|['"]\s*+[+~])\s*+(?:\w{1,30}\.role|\w{1,30}\[['"]role['"]\]|role)\s*+(?:-?\}\}|[+~]\s*+['"])"""
)
_CONTROL_TOKEN = re.compile(r"<<?[/|｜]?\w[\w▁]{0,60}[|｜]?>>?|\[/?[A-Z][A-Z_]{1,30}\]")


def read_chat_template(path: StrPath) -> str:
    text = read_text(path, _WANTED, MAX_MIB)
    template: Any = text if (inner := unfenced(text)) == text else inner[1:]
    with suppress(ValueError, RecursionError):
        value = json.loads(template)
        template = value.get("chat_template") if isinstance(value, dict) else value
    if not isinstance(template, str) or not re.search(r"\{[{%]", template):
        raise InputError(f"{path} holds no single template with {{{{ }}}} or {{% %}} in it. Give {_WANTED}.")
    _check_syntax(path, template)
    return template


def plain_control_tokens(template: str, specials: Iterable[str]) -> list[str]:
    """The strings in a template that look like control tokens but are not among `specials`."""
    source, known = _COMMENT.sub("", template), tuple(specials)
    written = " ".join(_ROLE.sub(role, source) for role in ("user", "assistant")).encode()
    rest = special_pattern(known).sub(b" ", written) if known else written
    return list(dict.fromkeys(_CONTROL_TOKEN.findall(rest.decode())))


def roles_used(template: str) -> set[str]:
    return set(re.findall(rf"\b({'|'.join(ROLES)})_token\b", _COMMENT.sub("", template)))


def _check_syntax(path: StrPath, template: str) -> None:
    """Parsing runs nothing. Jinja is no part of the core install, and without it the check is left out."""
    try:
        import jinja2
    except ModuleNotFoundError:
        return
    try:
        jinja2.Environment(extensions=["jinja2.ext.loopcontrols"]).parse(_GENERATION.sub(r"\1with", template))
    except jinja2.TemplateSyntaxError as error:
        problem = str(error.message)[:200].rstrip(".")
        remedy = "Use straight quotes, not curly ones" if re.search("[“”„‘’]", problem) else "Mend it"
        raise InputError(f"{path}, line {error.lineno}: not valid Jinja ({problem}). {remedy}.") from None
    except (RecursionError, ValueError):
        raise InputError(f"{path} is nested too deeply, or has too long a number. Give {_WANTED}.") from None
