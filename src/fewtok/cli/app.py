"""The `fewtok` command: lists the subcommands, and builds the one that is asked for."""

import importlib
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperGroup
from typer.main import get_command

from fewtok.cli import errors
from fewtok.cli.flags import Subcommands, typer_command
from fewtok.cli.help import command_help, group_help
from fewtok.version import __version__

# The commands, by the question that they answer. They import the library only when they run.
QUESTIONS = {
    "What does my tokenizer waste on my data?": {
        "certify": "Prove how far any tokenizer is from the fewest tokens",
        "compare": "Measure tokenizers side by side, overall and by language",
    },
    "How do I get the best one?": {
        "demo": "Try it on the Python standard library, beside BPE",
        "train": "Train the tokenizer with the fewest tokens, with a proof",
        "verify": "Check that proof against the corpus",
        "inspect": "Show how a text is tokenized, or list tokens",
        "export": "Write it in Hugging Face's or tiktoken's format",
        "sweep": "Choose a vocabulary size",
        "count": "Count a corpus once, to train many times",
        "extend": "Add tokens to a tokenizer, and keep its ids",
        "shrink": "Keep the best part of a vocabulary",
        "tune": "Learn how much the data's quality should count",
    },
    "How do I teach my model a new language or domain?": {
        "adapt": "Add tokens to a pretrained model, and train their rows",
    },
    "Does a model learn better with it?": {
        "evaluate": "Train a small model with each tokenizer, and compare",
        "word-pooled": "Train and use a model that needs no tokenizer",
    },
    "Is my corpus clean, and how much of it is there?": {
        "curate": "Repair, deduplicate, filter and redact a corpus",
        "budget": "Count tokens, and work out the compute and cost of a run",
    },
    "How do I get shards for my trainer?": {
        "mix": "Draw sources into shuffled stages by weight",
        "encode": "Write shards for Megatron, datatrove, nanoGPT or llm.c",
        "decode": "Turn shards back into documents",
        "check": "Check shards, a mix or a curated corpus by their checksums",
    },
}
COMMANDS = {name: summary for commands in QUESTIONS.values() for name, summary in commands.items()}

# The module of commands/ that defines each command, as the function or the `Subcommands` of its name.
_MODULES = {
    "training": ("train", "sweep", "extend", "shrink", "demo"),
    "certificates": ("verify", "certify"),
    "tokenizer": ("compare", "inspect", "export"),
    "models": ("adapt", "evaluate", "word-pooled", "tune"),
    "corpus": ("count", "curate"),
    "dataset": ("budget", "mix", "encode", "decode", "check"),
}

_STYLE: dict[str, Any] = {
    "rich_markup_mode": None,
    "pretty_exceptions_enable": False,
    "context_settings": {"help_option_names": ["-h", "--help"]},
}


class _Command(TyperCommand):
    def format_help(self, ctx: Any, formatter: Any) -> None:
        formatter.write(command_help(ctx))

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        with errors.usage_errors(ctx, every_command):
            return super().parse_args(ctx, args)


class _Group(TyperGroup):
    def format_help(self, ctx: Any, formatter: Any) -> None:
        sections = QUESTIONS
        if ctx.parent:
            inner = ctx.command.commands
            sections = {"Commands:": {name: inner[name].help.partition(".\n")[0] for name in inner}}
        formatter.write(group_help(ctx, sections))

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        with errors.usage_errors(ctx, lambda: {}):
            return super().parse_args(ctx, args if args or ctx.resilient_parsing else ["--help"])

    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        if args[0] not in self.commands and not ctx.resilient_parsing:
            errors.no_such_command(ctx, args[0])
        name, command, rest = super().resolve_command(ctx, args)  # at the top, only a placeholder
        return name, _build_command(name) if name and not ctx.parent else command, rest


def build_app() -> typer.Typer:
    """The top-level app. It holds only the commands' names, so that it starts at once."""
    app = typer.Typer(name="fewtok", cls=_Group, **_STYLE)
    app.callback()(_root)
    for name, summary in COMMANDS.items():
        app.command(name, short_help=summary)(lambda: None)
    return app


def every_command() -> dict[str, Any]:
    """Every command and subcommand, by the words that follow `fewtok`."""
    found: dict[str, Any] = {}
    for name in COMMANDS:
        command = _build_command(name)
        inner = getattr(command, "commands", {"": command})
        found |= {f"{name} {word}".strip(): each for word, each in inner.items()}
    return found


def _build_command(name: str) -> Any:
    module = next(module for module, names in _MODULES.items() if name in names)
    command = getattr(importlib.import_module(f"fewtok.cli.commands.{module}"), name.replace("-", "_"))
    help, functions = command if isinstance(command, Subcommands) else (None, [command])
    app = typer.Typer(name=name, cls=_Group, help=help, add_completion=False, **_STYLE)
    for function in functions:
        app.command(cls=_Command)(typer_command(function))
    return get_command(app)


def _print_version(ctx: typer.Context, asked: bool) -> None:
    if asked and not ctx.resilient_parsing:
        print(f"fewtok {__version__}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Train the tokenizer with the fewest tokens for a corpus, and prove how little is left to gain.

    Example: fewtok train corpus.jsonl -o my-tokenizer --vocab-size 32k
    """
