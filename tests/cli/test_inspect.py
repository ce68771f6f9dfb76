import json
import os
import pty
import re
import subprocess
import sys

import numpy as np
import pytest
from small_tokenizers import tiny, with_tokens

import fewtok
from fewtok.measure.inspection import MAX_TEXT_BYTES

HOSTILE = ["\x1b[2J", "[bold red]", "<script>", "=1+1", "\u202e", "\x9b", ":owl:"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    counts = np.zeros(262, int)
    counts[[32, 256, 257, 258, 259, 260, 261]] = [50, 3, 40, 9000, 2, 7, 1]
    path = tmp_path_factory.mktemp("inspect")
    tiny(token_counts=counts).save(path)
    return path


def test_off_a_terminal_bars_part_the_tokens(cli, folder):
    lines = cli("inspect", folder, "the ok\n|\\🦉").stdout.splitlines()
    assert lines[:2] == [r"|the| ok|\n|", r"|\||\\|\xf0\x9f|\xa6|\x89|"]
    assert lines[-1].split() == ["Ids", "257", "260", "10", "124", "92", "261", "166", "137"]


@pytest.mark.parametrize(("no_color", "coloured"), [("", True), ("1", False)])
def test_on_a_terminal_colours_do(folder, no_color, coloured):
    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "fewtok", "inspect", folder, "the ok"]
    subprocess.run(
        command, stdout=theirs, env=os.environ | {"NO_COLOR": no_color, "TERM": "xterm"}, check=True
    )
    line = os.read(ours, 4096).decode().splitlines()[0]
    os.close(ours)
    os.close(theirs)
    assert re.sub("\x1b[^m]*m", "", line) == ("the ok" if coloured else "|the| ok|")
    assert len(set(re.findall(r"48;5;\d+", line))) == 2 * coloured


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32"])
def test_text_comes_from_an_argument_a_file_or_a_pipe(cli, folder, tmp_path, encoding):
    text, file = "the é", tmp_path / "text.txt"
    file.write_text(text, encoding)
    expected = cli("inspect", folder, text).stdout
    assert expected.startswith("|the|")
    assert cli("inspect", folder, "--file", file).stdout == expected
    assert cli("inspect", folder, stdin=file.read_bytes()).stdout == expected
    assert cli("inspect", folder, "--file", "-", stdin=file.read_bytes()).stdout == expected


def test_json_gives_ids_bytes_and_offsets(cli, folder):
    result = json.loads(cli("inspect", folder, "the<|endoftext|>", "--allow-special", "--json").stdout)
    assert (result["bytes"], result["tokens"], result["ids"]) == (16, 2, [257, 262])
    assert result["cut"][0] == {"id": 257, "text": "the", "hex": "746865", "start": 0, "end": 3}
    assert json.loads(cli("inspect", folder, "", "--json").stdout)["ids"] == []


@pytest.mark.parametrize(
    ("arguments", "keywords"),
    [([], {}), (["the é"], {"text": "the é"}), (["--top", 2, "--id", 9], {"top": 2, "ids": [9]})],
)
def test_python_gives_what_json_prints(cli, folder, arguments, keywords):
    printed = json.loads(cli("inspect", folder, *arguments, "--json").stdout)
    assert fewtok.inspect(folder, **keywords).to_json() == printed


def test_lists(cli, folder):
    options = ["--top", 2, "--rarest", 2, "--longest", 1, "--search", "o", "--json"]
    result = json.loads(cli("inspect", folder, *options).stdout)
    assert {name: [(row["id"], row["count"]) for row in rows] for name, rows in result.items()} == {
        "top": [(258, 9000), (32, 50)],
        "rarest": [(261, 1), (259, 2)],
        "longest": [(258, 9000)],
        "search": [(260, 7), (259, 2), (111, 0), (262, None)],
    }
    assert re.search(r'258 +9,000 +- +4  " the"', cli("inspect", folder, "--top", 1).stdout)
    assert cli("inspect", folder, "--search", "zebra").stdout == "Found: none\n"


def test_with_nothing_asked_there_is_an_overview(cli, folder):
    shown = cli("inspect", folder).stdout
    for part in ("263 ids", "<|endoftext|> (id 262)", "Does not run in", '" the"'):
        assert part in shown
    assert json.loads(cli("inspect", folder, "--json").stdout)["vocab_size"] == 263


@pytest.mark.parametrize("options", [["--longest", 7], [" ".join(HOSTILE)], [" ".join(HOSTILE), "--color"]])
def test_token_text_stays_text(cli, tmp_path, options):
    with_tokens(*HOSTILE, split="(?s).+").save(tmp_path)
    shown = re.sub("\x1b\\[[0-9;]+m", "", cli("inspect", tmp_path, *options).stdout)
    assert all(line.isprintable() for line in shown.split("\n"))
    for token in (r"\x1b[2J", "[bold red]", "<script>", "=1+1", r"\u202e", ":owl:"):
        assert token in shown


def test_bad_requests_exit_2(cli, folder, tmp_path):
    tiny().save(tmp_path / "uncounted")
    (tmp_path / "big").write_bytes(b"a" * (MAX_TEXT_BYTES + 1))
    for arguments, message in [
        ([tmp_path / "absent"], "no such tokenizer"),
        ([folder, "--file", tmp_path / "absent"], "Cannot read"),
        ([folder, "--file", tmp_path / "big"], "too much to show"),
        ([folder, "text", "--file", tmp_path / "big"], "Give one of them"),
        ([tmp_path / "uncounted", "--top", 3], "without token counts"),
    ]:
        result = cli("inspect", *arguments)
        assert (result.exit_code, result.stdout, message in result.stderr) == (2, "", True)
