"""Standard streams that are closed, or that cannot carry Unicode."""

import codecs
import errno
import io
import os
import sys

_LOOKALIKES = {"−": "-", "–": "-", "×": "x", "±": "+-", "…": "..."}


def prepare_streams() -> None:
    for name, mode in ("stdin", "r"), ("stdout", "w"), ("stderr", "w"):
        if getattr(sys, name) is None:
            setattr(sys, name, open(os.devnull, mode, encoding="utf-8"))  # noqa: PTH123, SIM115
    for stream in sys.stdout, sys.stderr:
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="fewtok.lookalike")


def is_closed_pipe(error: OSError) -> bool:
    """Windows says EINVAL, as it does for much else, so there stdout is tried once more."""
    if error.errno == errno.EINVAL and error.filename is None:
        try:
            print(flush=True)
        except OSError:
            return True
    return isinstance(error, BrokenPipeError)


def drop_stdout() -> None:
    """Point a failed stdout at the null device, since Python flushes it again on exit."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def exact(text: str) -> str:
    """Text that stdout can carry, with an escape and never a lookalike for each character that it cannot."""
    encoding = sys.stdout.encoding or "utf-8"
    return text.encode(encoding, "fewtok.escape").decode(encoding)


def _register(name: str, stand_ins: dict[str, str]) -> None:
    def replace(error: UnicodeError) -> tuple[str, int]:
        assert isinstance(error, UnicodeEncodeError)
        character = error.object[error.start]
        # Not `\xe9`, as Python would write it: among tokens that is one byte.
        escape = f"\\u{ord(character):04x}" if character <= "\uffff" else f"\\U{ord(character):08x}"
        return stand_ins.get(character, escape), error.start + 1

    codecs.register_error(name, replace)


_register("fewtok.lookalike", _LOOKALIKES)
_register("fewtok.escape", {})
