"""Chat templates in Jinja's sandbox, set up as `transformers` sets it up, with the assistant's text marked.

A compiled template writes `ON` where the assistant's text begins and `OFF` where it ends. They stand around
each `{% generation %}` block or, if there is none, around each pass of a loop over an assistant's message.
They are only ever written straight to the output, so the template's own logic never meets them.
"""

import json
from collections.abc import Iterator
from datetime import datetime
from typing import Any, NoReturn

from jinja2 import TemplateError, nodes
from jinja2.ext import Extension, loopcontrols
from jinja2.parser import Parser
from jinja2.runtime import LoopContext
from jinja2.sandbox import ImmutableSandboxedEnvironment, SecurityError
from jinja2.utils import Namespace

# Lone surrogates, which no valid text holds. With `surrogateescape` they are bytes that no UTF-8 holds.
ON, OFF = "\udcff", "\udcfe"

_DICT_ATTRIBUTES = frozenset(dir(dict))
_LOOP_ATTRIBUTES = frozenset(("first", "last", "index", "index0", "length"))
_BUFFERED = nodes.Macro, nodes.CallBlock, nodes.FilterBlock, nodes.AssignBlock  # their output is a value


class _Generation(Extension):
    """The tag that `transformers` adds. It becomes a scope, which no tag of Jinja's own does."""

    tags = {"generation"}  # noqa: RUF012

    def parse(self, parser: Parser) -> nodes.Scope:
        line = next(parser.stream).lineno
        return nodes.Scope(parser.parse_statements(("name:endgeneration",), drop_needle=True), lineno=line)


class _Sandbox(ImmutableSandboxedEnvironment):
    def getattr(self, obj: Any, attribute: str) -> Any:
        """`message.role` and `loop.first` give what the base class gives, several times as fast."""
        if type(obj) is dict and attribute not in _DICT_ATTRIBUTES:
            return obj[attribute] if attribute in obj else self.undefined(obj=obj, name=attribute)
        if type(obj) is LoopContext and attribute in _LOOP_ATTRIBUTES:
            return getattr(obj, attribute)
        return super().getattr(obj, attribute)


class _Namespace(Namespace):
    """Python looks some names up on any object, such as `__html__`. A template may not supply them."""

    def __init__(self, /, *items: Any, **values: Any) -> None:
        super().__init__()
        for name, value in dict(*items, **values).items():
            self[name] = value

    def __setitem__(self, name: str, value: Any) -> None:
        if str(name).startswith("_"):
            raise SecurityError(f"the name {name!r} in a namespace is unsafe")
        super().__setitem__(name, value)


class _Dict:
    """In place of the class itself, through which a template would reach the methods that change a dict."""

    __call__: Any = staticmethod(dict)
    fromkeys = staticmethod(dict.fromkeys)


class SandboxedTemplate:
    """`tokens` are variables such as `bos_token`. Raises Jinja's `TemplateSyntaxError`."""

    def __init__(self, source: str, tokens: dict[str, str]) -> None:
        sandbox = _Sandbox(trim_blocks=True, lstrip_blocks=True, extensions=[_Generation, loopcontrols])
        sandbox.filters.update(tojson=_to_json, turn_mark=_turn_mark)
        tree = sandbox.parse(source)
        blocks = list(_outermost(tree, nodes.Scope))
        for block in blocks:
            block.body = [_output(nodes.Const(ON)), *block.body, _output(nodes.Const(OFF))]
        if not blocks:
            _mark_loops(tree)
        self.has_generation_tags = bool(blocks)
        self._template = sandbox.from_string(tree)
        self._variables = {
            **sandbox.globals,
            "dict": _Dict(),
            "namespace": _Namespace,
            "raise_exception": _raise,
            "strftime_now": datetime.now().strftime,
            "tools": None,
            "documents": None,
            "add_generation_prompt": False,
            **tokens,
        }

    def render(self, variables: dict[str, Any]) -> str:
        """They must be plain JSON values, since the sandbox lets a template call their methods."""
        context = self._template.new_context(self._variables | variables, shared=True)
        return "".join(self._template.root_render_func(context))


def _outermost(node: nodes.Node, kind: type[Any]) -> Iterator[Any]:
    for child in node.iter_child_nodes():
        if isinstance(child, kind):
            yield child
        elif not isinstance(child, _BUFFERED):
            yield from _outermost(child, kind)


def _mark_loops(tree: nodes.Template) -> None:
    """A pass may end in `continue`, so its mark is closed by the next one's, or after the loop."""
    loops = {id(loop) for loop in _outermost(tree, nodes.For) if isinstance(loop.target, nodes.Name)}

    def marked(statement: Any) -> list[nodes.Node]:
        if id(statement) not in loops:
            return [statement]
        item = nodes.Name(statement.target.name, "load")
        statement.body.insert(0, _output(nodes.Filter(item, "turn_mark", [], [], None, None)))
        return [statement, _output(nodes.Const(OFF))]

    for parent in [tree, *tree.find_all(nodes.Stmt)]:
        for name, body in list(parent.iter_fields(only=("body", "else_"))):
            setattr(parent, name, [each for statement in body for each in marked(statement)])


def _output(value: nodes.Expr) -> nodes.Output:
    return nodes.Output([value], lineno=1)


def _turn_mark(item: Any) -> str:
    return OFF + ON if type(item) is dict and item.get("role") == "assistant" else OFF


def _to_json(
    value: Any,
    ensure_ascii: bool = False,
    indent: int | None = None,
    separators: tuple[str, str] | None = None,
    sort_keys: bool = False,
) -> str:
    """Jinja's own filter would escape HTML."""
    return json.dumps(
        value, ensure_ascii=ensure_ascii, indent=indent, separators=separators, sort_keys=sort_keys
    )


def _raise(message: str) -> NoReturn:
    raise TemplateError(message)
