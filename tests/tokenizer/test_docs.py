import re
import shlex
from pathlib import Path

import pytest
from small_tokenizers import tiny

DOCS = Path(__file__).resolve().parents[2] / "docs"


@pytest.mark.parametrize("page", ["tokenizer.md", "export.md"])
def test_the_examples_run(page, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TIKTOKEN_CACHE_DIR", "")
    tiny(token_counts=range(262)).save("my-tokenizer")
    tiny("merges").save("my-bpe")
    text = (DOCS / page).read_text("utf-8")
    commands = re.findall(r"^\$ fewtok (.*)", text, re.MULTILINE)
    examples = re.findall(r"```python\n(.*?)```", text, re.DOTALL)
    assert commands and examples
    for command in commands:
        assert cli(*shlex.split(command, comments=True)).exit_code == 0
    exec("\n".join(examples), {})
