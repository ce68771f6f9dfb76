"""Running llama.cpp's programs, whose folder the fixture `llama_cpp` finds."""

import json
import subprocess


def token_ids(programs, model, text):
    """Special tokens' spellings become their ids."""
    command = [programs / "llama-tokenize", "-m", model, "--stdin", "--ids", "--no-escape", "--log-disable"]
    return json.loads(subprocess.check_output(command, input=text.encode()))


def generated(programs, model, *options):
    """What greedy decoding prints, as bytes."""
    command = [programs / "llama-completion", "-m", model, "--temp", "0", "-t", "1", "--no-display-prompt"]
    command += ["--no-warmup", "--fit", "off", *options]
    return printed_by(command)


def printed_by(command):
    """llama-completion prints from a thread that it does not wait for, so a busy machine can lose the end."""
    for _ in range(20):
        printed = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, check=True).stdout
        if printed.endswith(b"\n\n"):
            break
    return printed
