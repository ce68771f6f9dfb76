import json
import random
import subprocess
from collections import defaultdict
from pathlib import Path

import pytest
from small_tokenizers import merges_across_pieces

from fewtok.corpus import Corpus

TESTS = Path(__file__).resolve().parents[2]
SPACES = (
    "\t\n\v\f\r\x1c\x1d\x1e\x1f \x85\xa0\u1680\u180e\u2000\u2007\u200a\u200b\u2028\u2029\u202f\u3000\ufeff"
)
FRAGMENTS = [
    *SPACES,
    *"aZ09'/.<Ġ\0\xadſKİıǅʰ\u0301٣½Ⅷ",
    "  ",
    "\r\n",
    "'s",
    "'S",
    "'ſ",
    "'LL",
    "'Ve",
    "12345",
    "the",
]


@pytest.fixture(scope="package")
def generated():
    """Code points of every plane, assigned or not, among the characters at which split rules turn."""
    chance = random.Random(0)

    def fragment():
        if chance.random() < 0.6:
            return chance.choice(FRAGMENTS)
        point = chance.choice([0, 0, 0, 1, 1, chance.randrange(17)]) << 16 | chance.randrange(1 << 16)
        return "\U0010ffff" if 0xD800 <= point <= 0xDFFF else chr(point)

    texts = ["".join(fragment() for _ in range(chance.randrange(40))) for _ in range(1200)]
    return [*texts, "", "if a != b , stop .", "a \n", "a  \n\n b", "#version 330", " " * 5000 + "x"]


@pytest.fixture(scope="package")
def real(data):
    """Excerpts of English, of each programming language and of each human one."""
    excerpts = defaultdict(list)
    for name, field in (("english", "source"), ("code", "language"), ("multilingual", "lang")):
        for place, document in enumerate(Corpus(data / f"{name}.jsonl.zst").documents()):
            if name == "english" and place == 500:
                break
            excerpts[name, document.fields[field]].append(document.text[:1200])
    assert sum(name == "multilingual" for name, _ in excerpts) == 25
    return [text for texts in excerpts.values() for text in texts[:2]]


@pytest.fixture(scope="package", params=["generated", "real"])
def texts(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="package")
def merges(texts):
    return merges_across_pieces(texts, 4000)


@pytest.fixture(scope="package")
def tokenizers1(unavailable):
    """Ids and decoded texts from `tokenizers` 1.0, which cannot share an environment with transformers."""
    python = TESTS.parent / ".venv-tokenizers1" / "bin" / "python"
    if not python.exists():
        unavailable("the environment of tokenizers 1.0 (.venv-tokenizers1) is absent")

    def run(folder, texts, specials_as_text=False):
        job = {"file": str(folder / "tokenizer.json"), "texts": texts, "specials_as_text": specials_as_text}
        command = [python, "-I", TESTS / "helpers" / "tokenizers1_runner.py"]
        return json.loads(subprocess.check_output(command, input=json.dumps(job), text=True))

    return run
