"""Whatever a recipe or a file of curate's settings holds, the outcome is a result or an InputError."""

import random
import re
import tracemalloc
from collections import Counter

import pytest
from mutations import mutated

from fewtok import InputError
from fewtok.curation.config import describe, make_steps
from fewtok.recipe.recipe import read_recipe

RECIPE = """tokenizer = "web.txt"
tokens = "2M"
seed = 1
validation = "1%"
temperature = 2
max_synthetic = 0.9
[sources.web]
path = ["web.txt"]
weight = 0.5
by = "lang"
where = { lang = ["en"], score = { min = 0.5 } }
format = "text"
encoding = "utf-8"
on_error = "skip"
[sources.chat]
path = "ch*"
template = "{messages}"
turn = "{content}"
synthetic = true
max_epochs = 2
[[stages]]
name = "first"
tokens = "30%"
weights = { web = 3, chat = 1 }
min_length = 2
[[stages]]
sources = ["web", "chat"]
max_length = 4096
"""
SETTINGS = """steps = ["default"]
[repair]
max-lost = 0.1
nfc = true
[near-dedup]
threshold = 0.9
shingle = 4
[quality]
off = ["hashes"]
limits = { too-few-words = 20 }
[profanity]
words = "web.txt"
[license]
allow = ["BSD-*", "MIT"]
unknown = "remove"
[contamination]
benchmarks = ["ch*"]
[injection]
min-documents = 10
memory-mib = 1
[pii]
regions = ["DE"]
"""
VALUES = [
    *(
        "0",
        "-1",
        "1",
        "0.5",
        "5e-324",
        "1e308",
        "nan",
        "inf",
        "-inf",
        "9" * 18,
        "9" * 5000,
        "0x" + "f" * 5000,
    ),
    *(
        "true",
        "1979-05-27",
        "07:32:00",
        "[]",
        "[[]]",
        "[1, 'a']",
        "[{}]",
        "{}",
        "{ a = {} }",
        "{ min = nan }",
    ),
    *(
        '""',
        '" "',
        '"web"',
        '"1e99%"',
        '"0%"',
        '"1e99T"',
        '"{"',
        '"{a}{"',
        '"["',
        '"a\\u0000"',
        '"idna"',
        '"#"',
    ),
    *(
        "[" * 15 + "]" * 15,
        "[" * 400 + "]" * 400,
        "{a=" * 300 + "1" + "}" * 300,
        f'"{"x" * 300}"',
        "name",
        "path",
    ),
]
A_KEY_OR_VALUE = r"""(?<== ).*$|(?<== )[^\s,\[{]+|"[^"\n]*"|(?<=^\[)[\w.]+"""


def settings(path):
    return [describe(step) for step in make_steps("quality,near-dedup,license,pii", path)]


READERS = {"recipe": (RECIPE, read_recipe), "settings": (SETTINGS, settings)}


def cases(text, seeds):
    for seed in seeds:
        content = mutated(text, random.Random(seed), A_KEY_OR_VALUE, VALUES)
        if not re.search(rb"""/|["'][\\~.-]""", content):  # no path may lead out of the test's folder
            yield content


@pytest.fixture
def path(tmp_path):
    for name in "web.txt", "chat.jsonl":
        (tmp_path / name).write_text("x")
    return tmp_path / "a.toml"


@pytest.mark.parametrize("kind", READERS)
def test_a_damaged_file_is_read_or_refused(path, kind):
    (text, read), outcomes = READERS[kind], Counter()
    for content in cases(text, range(400)):
        path.write_bytes(content)
        try:
            read(path)
            outcomes["read"] += 1
        except InputError as error:
            outcomes["refused" if len(str(error)) < 2000 else "flooded"] += 1
    assert outcomes.keys() == {"read", "refused"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a" + ".a" * 400_000 + " = 1", "line 1: keys or lists are nested more than 16"),
        ("[a" + ' . "a"' * 100_000 + "]", "nested more than 16"),
        ("a = " + "[" * 17 + "]" * 17, "nested more than 16"),
        ("a = " + "[" * 5000, "nested more than 16"),
        ("a = [" + "1," * 50_000 + "]", "over 50,000 values"),
        ("a = 0x" + "f" * 5000, "over 64 bits"),
        ("#" * 2**20 + "\n", "larger than 1 MiB"),
    ],
    ids=lambda value: value[:12],
)
def test_limits_hold_in_little_memory(path, text, message):
    path.write_text(text)
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match=rf"a\.toml.*{message}"):
            read_recipe(path)
        assert tracemalloc.get_traced_memory()[1] < 20 << 20
    finally:
        tracemalloc.stop()
