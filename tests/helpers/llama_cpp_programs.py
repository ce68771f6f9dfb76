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
    return subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, check=True).stdout
