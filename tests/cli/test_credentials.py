"""No message, manifest or record holds the user part or the signed query of a URL."""

import json
import traceback
from pathlib import Path

import pytest
from small_tokenizers import tiny

import fewtok
from fewtok.runtime.messages import without_secrets
from fewtok.runtime.storage import url_of

SECRET = "hunter2"
# Each is refused before anything is sent.
URLS = [
    "https://hunter2@127.0.0.1:9/a.jsonl",
    "https://hunter2:hunter2/+@hunter2@127.0.0.1:9/a.jsonl",
    "https://127.0.0.1:9/a.jsonl?sv=1&sig=hunter2",
    "https://" + "hunter2." * 80 + "@127.0.0.1:9/a.jsonl",
    "s3://hunter2@bucket/a.jsonl",
]
COMMANDS = [
    "train URL -o out --vocab-size 270",
    "train a.txt -o URL --vocab-size 270",
    "train a.txt -o out --vocab-size URL",
    *(
        f"train a.txt -o out --vocab-size 270 {flag} URL"
        for flag in ("--chat-template", "--checkpoints", "--holdout", "--report")
    ),
    "curate a.txt -o out --config URL",
    "curate a.txt -o out --benchmark URL",
    "curate a.txt -o out --set URL",
    "encode URL a.txt -o out --format llmc",
    "encode tok a.txt -o out --format llmc --validation URL",
    "decode tok URL",
    "check URL",
    "check tok URL",
    "export URL -o out",
    "verify tok a.txt --certificate URL",
    "mix URL -o out",
    "mix recipe.toml -o out",
    "URL",
]


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("a.txt").write_text("the otter swims and the heron wades")
    tiny().save("tok")
    return tmp_path


@pytest.mark.parametrize("command", COMMANDS)
def test_a_refusal_hides_it_wherever_it_was_given(command, cli, folder):
    for url in URLS:
        Path("recipe.toml").write_text(f"tokenizer = 'tok'\n[sources.a]\npath = '{url}'\n")
        result = cli(*command.replace("URL", url).split())
        assert result.exit_code == 2
        assert SECRET not in result.stdout + result.stderr


@pytest.mark.parametrize(
    "url", [*URLS, "https://a hunter2:hunter2?#@127.0.0.1:9/", "https://127.0.0.1:9/a?hunter2"]
)
@pytest.mark.parametrize("call", [fewtok.count, fewtok.load, fewtok.mix, fewtok.Counts.load, fewtok.check])
def test_a_traceback_hides_it(call, url):
    with pytest.raises(fewtok.InputError) as caught:
        call(url)
    assert SECRET not in "".join(traceback.format_exception(caught.value))


def test_a_download_that_is_named_after_its_signed_url(cli, folder):
    Path("in").mkdir()
    for number in range(2):
        lines = [json.dumps({"text": "the otter swims"})] * 2 + ["{"]
        Path(f"in/a.jsonl?X-Amz-Expires=60&X-Amz-Signature={SECRET}{number}").write_text("\n".join(lines))
    Path("recipe.toml").write_text("tokenizer = 'tok'\n[sources.a]\npath = 'in'\non_error = 'skip'\n")
    for command in (
        "curate in -o curated --steps exact-dedup --threads 1 --on-error skip",
        "mix recipe.toml -o mixed",
        "encode tok in -o shards --format llmc --on-error skip",
        "train in -o trained --vocab-size 260 --on-error skip",
    ):
        result = cli(*command.split())
        assert (result.exit_code, SECRET in result.stdout + result.stderr) == (0, False), result.stderr
    assert not [file for file in folder.rglob("*") if file.is_file() and SECRET.encode() in file.read_bytes()]
    inputs = json.loads(Path("curated/curation.json").read_text())["inputs"]
    assert [entry["name"] for entry in inputs] == ["a.jsonl?...", "a.jsonl?... 2"]


@pytest.mark.parametrize(
    "url",
    [
        "s3://bucket/year=202?/month=1/part-?.jsonl",
        "s3://bucket/me@home/a b.txt",
        "abfss://container@account.dfs.core.windows.net/a.jsonl",
        "file:///me@home/a.txt",
    ],
)
def test_what_holds_no_credential_stays(url):
    assert url_of(url) == without_secrets(url) == url


def test_a_curated_record_holds_no_token_or_signature_of_a_url(tmp_path):
    token = "Zk3q9Qw8Er7Ty6Ui5Op4As3Df2Gh1"
    urls = [
        f"https://{token}@files.not-example.org/a",
        f"https://{token}:x-oauth-basic@git.not-example.org/a.git",
        f"https://not-example.org/a?X-Amz-Expires=60&X-Amz-Signature={token}&b=1",
        f"https://not-example.org/a?sv=1&amp;sig={token}%2B%3D",
    ]
    plain = "ssh://continuous-integration@git.not-example.org/a?sig=none&design=Zk3q9Qw8Er7Ty6Ui5Op4"
    records = [{"text": f"See {url} now.", "url": url} for url in [*urls, plain]]
    fewtok.curate(output=tmp_path / "out", texts=records, steps="secrets", threads=1)
    kept = (tmp_path / "out/kept/00000.jsonl").read_text()
    assert token not in kept and kept.count(plain) == kept.count("Signature=[SECRET]&b=1") == 2
