"""Errors and warnings on the command line: exit codes, and advice on a mistyped command or flag."""

import errno
import re
import sys
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NoReturn

import typer

from fewtok.cli.help import example
from fewtok.cli.streams import drop_stdout, is_closed_pipe
from fewtok.runtime.errors import FewtokError, FewtokWarning
from fewtok.runtime.messages import nearest, printable, without_secrets

# Click's, which Typer keeps private in the releases that bring their own copy of Click.
_UsageError: Any = typer.BadParameter.__base__

# What SentencePiece, Hugging Face's trainers, Megatron's preprocessing and common habit call our flags.
_OTHER_NAMES = {
    "--output": "model-prefix output-prefix output-dir out-dir out",
    "--method": "model-type algorithm",
    "--threads": "num-threads workers num-workers num-proc jobs j",
    "--special": "special-tokens user-defined-symbols control-symbols",
    "--min-count": "min-frequency",
    "--max-token-length": "max-sentencepiece-length",
    "--digits": "split-digits",
    "--text-field": "json-keys text-key text-column column field",
    "--overwrite": "force f",
    "--tokenizer": "tokenizer-model tokenizer-name-or-path model",
    "--share": "weight",
    "--context-bytes": "context",
    "--vocab-size": "vocab size num-merges",
}
_NOT_NEEDED = {
    "input inputs i files": "Give the inputs without a flag.",
    "tokenizer tokenizer-model tokenizer-name-or-path t": "Give the tokenizer first, without a flag.",
    "character-coverage byte-fallback": "Every byte has a token, so no text is ever unknown. Leave it out.",
    "append-eod": "Every document gets an end token, which --eos names. Leave it out.",
    "quiet q verbose": "Progress goes to stderr and results to stdout. Redirect either one.",
}
_OTHER_COMMANDS = {
    "tokenize": "encode",
    "dedup": "curate",
    "clean": "curate",
    "help": "--help",
    "version": "--version",
}


def _report(label: str, message: object) -> None:
    lines = without_secrets(str(message)).split("\n")
    print(f"{label}:", "\n".join(map(printable, lines)), file=sys.stderr)


@contextmanager
def exit_codes(ctx: typer.Context) -> Iterator[None]:
    """Print a command's warnings and errors on stderr, and exit with the error's code."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("always", FewtokWarning)
            warnings.showwarning = lambda message, *_, **__: _report("warning", message)
            yield
        sys.stdout.flush()
    except FewtokError as error:
        _report("error", f"{error}{_choice_advice(ctx, str(error))}")
        raise typer.Exit(error.exit_code) from None
    except OSError as error:
        if is_closed_pipe(error):  # the reader has seen enough, as `head` does
            drop_stdout()
            return
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        drop_stdout()
        _report("error", f"Cannot write {error.filename or 'the output'}: {error.strerror}. Free some space.")
        raise typer.Exit(2) from None
    except MemoryError:
        _report("error", "Out of memory. Give less text, or run on a machine with more.")
        raise typer.Exit(2) from None


@contextmanager
def usage_errors(ctx: Any, commands: Callable[[], Mapping[str, Any]]) -> Iterator[None]:
    """Explain a wrong command line. An unknown flag is looked for in all `commands`."""
    try:
        yield
    except _UsageError as error:
        if ctx.resilient_parsing:
            raise
        if hasattr(error, "possibilities"):
            _usage_error(
                ctx, f"There is no {error.option_name}. {_flag_advice(ctx, error.option_name, commands)}"
            )
        _usage_error(ctx, error.format_message())


def no_such_command(ctx: Any, word: str) -> NoReturn:
    names = list(ctx.command.commands)
    close = _OTHER_COMMANDS.get(word) or nearest(word, names)
    advice = f"Did you mean `{ctx.command_path} {close}`?" if close else f"Choose from {', '.join(names)}."
    _usage_error(ctx, f"There is no command {word!r}. {advice}")


def _choice_advice(ctx: Any, message: str) -> str:
    """The nearest choice, where the library has refused a flag's value and has named none."""
    if "Did you mean" in message:
        return ""
    for param in (param for param in ctx.command.params if param.opts[0].lstrip("-") in message):
        choices = [item.value for item in param.shell_complete(ctx, "")]
        # Not a word with a colon: cuda:1 and gpt2:marks are right, though no shell offers them.
        for word in re.findall(r"[\w.:-]+", str(ctx.params.get(param.name) or "")):
            is_refused = word in message and word not in choices and ":" not in word
            if is_refused and (close := nearest(word, choices)):
                return f" Did you mean {close}?"
    return ""


def _flag_advice(ctx: Any, flag: str, commands: Callable[[], Mapping[str, Any]]) -> str:
    word = flag.lstrip("-").lower().replace("_", "-")
    own = [name for param in ctx.command.get_params(ctx) for name in param.opts if name.startswith("--")]
    for name in own:
        if word in (name[2:], *_OTHER_NAMES.get(name, "").split()):
            return f"Did you mean {name}?"
    takes_tokenizer = any(param.metavar in ("TOKENIZER", "BASE") for param in ctx.command.params)
    for words, advice in _NOT_NEEDED.items():
        if word in words.split() and (takes_tokenizer or "tokenizer" not in words):
            return advice
    if owners := [
        name for name, each in commands().items() if any(f"--{word}" in p.opts for p in each.params)
    ]:
        return f"It belongs to {', '.join(owners)}."
    close = nearest(word, [name[2:] for name in own])
    return f"Did you mean --{close}?" if close else "Leave it out."


def _usage_error(ctx: Any, message: str) -> NoReturn:
    lines = [f"Example: {line}"] if (line := example(ctx.command)) else []
    _report("error", "\n".join([message, *lines, f"See `{ctx.command_path} --help`."]))
    raise typer.Exit(2)
