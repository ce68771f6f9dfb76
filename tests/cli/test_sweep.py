import json
import os
import re
import sys

import pytest
from prose import prose, write_texts

import fewtok
from fewtok.cli.commands.training import print_sweep

SWEEP = ("sweep", "corpus.jsonl", "--sizes", "300,400")


@pytest.fixture(autouse=True)
def corpus(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_texts(tmp_path / "corpus.jsonl", prose(200))


def test_the_table_and_json_agree_and_nothing_is_written(cli, tmp_path):
    options = (*SWEEP, "--sizes", "500", "--width", 16)
    result, table = json.loads(cli(*options, "--json").stdout), cli(*options).stdout
    assert [row["size"] for row in result["sizes"]] == [300, 400, 500]
    starts = [line.split()[:3] for line in table.splitlines()]
    for row in result["sizes"]:
        assert [f"{row[key]:,}" for key in ("size", "tokens", "lower_bound")] in starts
    assert f"{result['optimal_size']} takes the fewest FLOPs" in table
    assert [path.name for path in tmp_path.iterdir()] == ["corpus.jsonl"]


def test_a_narrow_terminal_gets_several_tables(capsys, monkeypatch):
    result = fewtok.sweep("corpus.jsonl", sizes=[300, 400], holdout=0.2, width=16)
    print_sweep(result)
    *wide, _ = capsys.readouterr().out.split("\n\n")
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    monkeypatch.setitem(os.environ, "COLUMNS", "40")
    print_sweep(result)
    *narrow, _ = re.sub("\x1b.*?m", "", capsys.readouterr().out).split("\n\n")
    assert len(wide) == 1 < len(narrow)
    assert max(len(line) for table in narrow for line in table.splitlines()) <= 40
    assert [cell for t in narrow for cell in t.splitlines()[-1].split()[1:]] == wide[0].splitlines()[
        -1
    ].split()[1:]


def test_saved_tokenizers_carry_their_specials_and_are_not_replaced_unasked(cli, tmp_path):
    assert cli(*SWEEP, "-o", "out", "--bos", "<s>").exit_code == 0
    saved = fewtok.load("out/400")
    assert (saved.vocab_size, saved.token_bytes(saved.bos_id)) == (400, b"<s>")
    again = cli("sweep", "corpus.jsonl", "--sizes", "280,400", "-o", "out")
    assert (again.exit_code, "400 already exists" in again.stderr) == (2, True)
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == ["300", "400"]
    assert cli("sweep", ".", "--sizes", "400", "-o", "out", "--overwrite").exit_code == 0
    assert cli("verify", "out/400", "corpus.jsonl").exit_code == 0


def test_a_counts_file_stands_for_its_corpus(cli):
    fewtok.count("corpus.jsonl").save("corpus.counts")
    runs = (cli("sweep", name, "--sizes", "300", "--json") for name in ("corpus.jsonl", "corpus.counts"))
    one, other = (json.loads(run.stdout)["sizes"] for run in runs)
    assert one == other


def test_sizes_parted_by_spaces_get_the_remedy(cli):
    run = cli("sweep", "corpus.jsonl", "--sizes", "8k", "16k")
    assert (run.exit_code, "with commas" in run.stderr) == (2, True)


def test_a_url_is_reported_as_it_was_given(tmp_path):
    url = (tmp_path / "out").as_uri()
    assert fewtok.sweep("corpus.jsonl", sizes=[300], output=url).sizes[0]["output"] == f"{url}/300"
