"""Whatever quotes a corpus leaves out what the redacting steps would find, wherever it cuts."""

import json
import random
import re

import pytest
import tokenizers
from compared import write_records
from prose import prose
from small_tokenizers import tiny

import fewtok
from experiments import curate_planted as planted
from fewtok.redaction.excerpts import Quote, quoted

EMAIL = "ines.qzqz@qzqz-mail.org"
PRIVATE_KEY = "\n".join([f"-----BEGIN PRIVATE{' '}KEY-----", *["qzqz" * 16] * 200])


def test_a_quote_may_start_and_end_anywhere():
    secrets = [EMAIL, "+44 20 7946 0958", "password = 'qzqz19!'", planted.web_token(random.Random(0))]
    text = " and ".join(secrets)
    whole = Quote.of(text, 0, len(text)).redacted()
    assert whole == "[EMAIL] and [PHONE] and password = '[PASSWORD]' and [JWT]"
    for cut in range(len(text)):
        halves = Quote.of(text, 0, cut).redacted() + Quote.of(text, cut, len(text)).redacted()
        assert re.sub(r"(\[\w+\])\1", r"\1", halves) == whole
    assert Quote.of(PRIVATE_KEY, 9000, 9100).redacted() == "[PRIVATE_KEY]"
    assert quoted("x" * 50 + " " + EMAIL) == repr("x" * 50 + " [EMAIL]")


@pytest.fixture
def corpus(tmp_path):
    texts = [f"{EMAIL} " * 90 + text[:200] for text in prose(8)] + [PRIVATE_KEY]
    records = [{"text": text, "author": f"{n % 2}{EMAIL}"} for n, text in enumerate(texts)]
    return write_records(tmp_path / f"{EMAIL}.jsonl", records)


def test_the_report_of_training(corpus, cli, tmp_path):
    report = tmp_path / "r.html"
    cli("train", corpus, "-o", tmp_path / "t", "--vocab-size", "260", "--report", report, "--passages", "100")
    passages = re.sub("<[^>]*>", "", report.read_text().partition("<h2>Passages")[2])
    assert "[EMAIL]" in passages and "[PRIVATE_KEY]" in passages and "qz" not in passages


def test_a_comparison_and_a_budget(corpus, cli, tmp_path):
    tiny().save(tmp_path / "own")
    lossy = tokenizers.BertWordPieceTokenizer()  # which puts spaces into an address
    lossy.train_from_iterator(prose(8) + list("@.-0123456789[]_qz"), 200, 1, show_progress=False)
    lossy.save(str(tmp_path / "lossy.json"))
    flags = ["--by", "author", "--passages", "100", "--json", "--report", report := tmp_path / "r.html"]
    run = cli("compare", corpus, "-t", tmp_path / "own", "-t", tmp_path / "lossy.json", *flags)
    result = json.loads(run.stdout)
    assert [group["name"] for group in result["groups"]] == ["[EMAIL]", "[EMAIL] (2)"]
    assert result["tokenizers"][1]["loss"] and len(result["passages"]) > 20
    budget = cli("budget", tmp_path / "own", corpus, "--by", "author").stdout
    assert "[EMAIL] (2)" in budget
    assert "qzq" not in run.stdout + run.stderr + re.sub("<[^>]*>", "", report.read_text()) + budget


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", f"1,{'x' * 30} {EMAIL}\n2,b\n"),
        ("a.jsonl", json.dumps({EMAIL: 1, "b": 2})),
        ("a.zip", f"Ask {'x' * 25} {EMAIL}"),
    ],
)
def test_a_message_about_a_file(tmp_path, name, content):
    (tmp_path / name).write_text(content)
    with pytest.raises(fewtok.InputError, match=r"\[EMAIL\]"):
        fewtok.count(tmp_path / name)
