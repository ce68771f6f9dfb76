"""`--portable`, alone and with the other aims: tiktoken gives its ids, it beats BPE, and it verifies."""

import json
from dataclasses import replace

import pytest
import tiktoken
from prose import prose, telugu, write_texts

import fewtok
from fewtok import CheckFailed, InputError, Tokenizer
from fewtok.runtime.arrays import Ragged
from fewtok.tokenizer.encoder import merges_by_rank
from fewtok.training.merges.constraints import keeps_characters
from fewtok.training.ranks import search

SIZE = 600
SECRET = " hunter" + "zq" * 3
RECORDS = [
    *({"lang": "en", "quality": 1 - n % 2 / 2, "text": f"{t} in {n}.\n"} for n, t in enumerate(prose(90))),
    *({"lang": "te", "quality": 1, "text": text} for text in telugu(12)),
    {"lang": "en", "quality": 1, "text": SECRET * 200},
]
TEXTS = [record["text"] for record in RECORDS]
NEW = [*prose(5, seed=1), *telugu(14)[12:], "x = 1234567 ;\n\n  Ünïcode"]


@pytest.fixture(autouse=True)
def short_schedule(monkeypatch):
    for name, value in {"_SWEEPS": 4, "_COLD_SWEEPS": 2, "_BATCHES": 16}.items():
        monkeypatch.setattr(search, name, value)


def train(**options):
    options = {"vocab_size": SIZE, "portable": True, "threads": 1, "max_passes": 30} | options
    return fewtok.train(texts=RECORDS, **options)


def learned(tokenizer):
    return [tokenizer.token_bytes(id) for id in tokenizer.learned_ids]


def check(tokenizer, texts=RECORDS):
    ranks = {token: rank for rank, token in enumerate(tokenizer.tokens.to_bytes()) if token}
    peer = tiktoken.Encoding("", pat_str=tokenizer.split.pattern, mergeable_ranks=ranks, special_tokens={})
    assert [list(tokenizer.encode(text)) for text in NEW] == [*map(peer.encode_ordinary, NEW)]
    assert tokenizer.vocab_size == SIZE
    assert not any(b"zqz" in token for token in learned(tokenizer))
    return fewtok.verify(tokenizer, texts=texts)


def test_the_command_beats_bpe_and_verifies(cli, tmp_path):
    corpus = write_texts(tmp_path / "corpus.jsonl", TEXTS)

    def trained(name, *flags):
        result = cli(
            "train", corpus, "-o", tmp_path / name, "--vocab-size", SIZE, "--portable", *flags, "--json"
        )
        return json.loads(result.stdout)

    ours, bpe = (
        trained("one", "--threads", 1, "--holdout", "10%"),
        trained("bpe", "--method", "bpe", "--holdout", "10%"),
    )
    assert ours["lower_bound"] < ours["tokens"] < 0.99 * bpe["tokens"]
    assert ours["holdout"]["tokens"] > 0 and fewtok.load(tmp_path / "bpe").split.name == "llama3"
    assert cli("verify", tmp_path / "one", corpus).exit_code == 0
    assert check(fewtok.load(tmp_path / "one"), TEXTS).tokens == ours["tokens"]

    trained("three", "--threads", 3, "--holdout", "10%", "--report", tmp_path / "report.html")
    assert "Above the bound" in (tmp_path / "report.html").read_text()
    for name in "fewtok.json", "tokenizer.json":
        assert (tmp_path / "one" / name).read_bytes() == (tmp_path / "three" / name).read_bytes()


@pytest.mark.parametrize("form", [{}, {"plain_merges": True}, {"phrases": True}], ids=str)
def test_all_aims_at_once(form):
    aims = {"balance": "lang", "weight": {"te": 3}, "robust": True, "alpha": 1, "whole_characters": True}
    required = [b" yyxyy", *[b" ka ka"] * ("phrases" in form)]
    tokenizer = train(require=required, forbid_pattern="mur", min_count=2, **aims, **form)
    check(tokenizer)
    tokens = learned(tokenizer)
    assert all(len(tokenizer.encode(token)) == 1 for token in required)
    assert all(map(keeps_characters, tokens)) and not any(b"mur" in token for token in tokens)
    assert (tokenizer.merges.min() >= 0) == bool(form)


def test_phrases_span_words_and_their_order_is_verified():
    tokenizer = train(phrases=True)
    assert tokenizer.split.name == "superbpe" and tokenizer.merges.min() >= 0
    assert any(b" " in token[1:] for token in learned(tokenizer))
    assert check(tokenizer).uncertified_tokens == sum(len(tokenizer.encode(text)) for text in TEXTS)

    tokens = tokenizer.tokens.to_bytes()
    tokens = Ragged.of_bytes([*tokens[:256], tokens[257], tokens[256], *tokens[258:]])
    forged = Tokenizer(
        **tokenizer.arguments() | {"tokens": tokens, "merges": merges_by_rank(tokens)},
        stage_certificates=tokenizer.stage_certificates,
        provenance=tokenizer.provenance,
    )
    with pytest.raises(CheckFailed, match="another vocabulary"):
        fewtok.verify(forged, texts=RECORDS)


def test_a_certificate_that_claims_a_token_less_fails():
    tokenizer = train(robust=True)
    claim = replace(tokenizer.certificate, tokens=check(tokenizer).tokens - 1)
    with pytest.raises(CheckFailed, match="claims"):
        fewtok.verify(Tokenizer(**tokenizer.arguments(), certificate=claim), texts=RECORDS)


def test_limits_stop_it_with_a_whole_tokenizer():
    bpe = train(method="bpe", unconstrained=True).to_json()
    hurried = train(time_limit=0, unconstrained=True).to_json()
    assert (hurried["stop"], hurried["vocab_size"]) == ("time-limit", SIZE)
    assert hurried["tokens"] <= bpe["tokens"]
    loose = train(gap=40).to_json()
    assert loose["stop"] == "gap" and loose["gap_percent"] <= 40


def test_counts_keep_their_split_and_a_sweep_is_portable(tmp_path):
    assert fewtok.train(fewtok.count(texts=TEXTS), vocab_size=300, portable=True).split.name == "words"
    result = fewtok.sweep(texts=TEXTS, sizes=[257, SIZE], portable=True, output=tmp_path, threads=1, gap=1)
    assert check(fewtok.load(tmp_path / str(SIZE)), TEXTS).tokens == result[SIZE]["tokens"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"portable": False, "plain_merges": True}, "belongs to --portable"),
        ({"rounding": "det"}, "Leave --rounding out"),
        ({"phrases": True, "digits": 1}, "Leave --digits out"),
        ({"plain_merges": True, "require": " karma", "forbid": " kar"}, "' kar', which is forbidden"),
        ({"plain_merges": True, "require": " abcdefgh", "vocab_size": 262}, "takes 4 more ids"),
        ({"domain": "dna"}, "--portable"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(InputError, match=message):
        train(**options)
