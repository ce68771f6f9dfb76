import json
from dataclasses import replace

import pytest
from prose import prose, write_texts
from transformers import AutoTokenizer

import fewtok
from fewtok import CheckFailed, FewtokWarning, InputError
from fewtok.certificate.check import issue
from fewtok.certificate.constraints import Constraints
from fewtok.corpus.config_files import read_list

TEXTS = [*prose(150), "Jane Roe, janeroe, " * 80, "中文字 中文 文字 " * 3, "call 5551234567 or 1234567 " * 9]


def learned(texts=TEXTS, vocab_size=420, **options):
    tokenizer = fewtok.train(texts=texts, vocab_size=vocab_size, max_passes=52, unconstrained=True, **options)
    assert tokenizer.vocab_size == vocab_size
    assert fewtok.verify(tokenizer, texts=texts).tokens == len(tokenizer.encode_batch(texts).values)
    return tokenizer.tokens.to_bytes()[256:]


def test_required_and_forbidden_tokens():
    assert {b" janeroe", b" Roe"} <= set(learned())
    tokens = learned(require=["zebra", "q", "x" * 50], forbid=" Roe", forbid_pattern="(?i)jane")
    assert {b"zebra", b"x" * 50} <= set(tokens)
    assert not [token for token in tokens if token == b" Roe" or b"jane" in token.lower()]


def test_whole_characters():
    texts = ["".join(chr(0x4E00 + (i * j) % 900) for i in range(30)) for j in range(99)]
    assert any("\ufffd" in token.decode(errors="replace") for token in learned(texts, 300))
    assert all("\ufffd" not in t.decode(errors="replace") for t in learned(texts, 300, whole_characters=True))


def test_least_counts_and_documents():
    whole = "\0".join(TEXTS).encode()
    assert min(map(whole.count, learned())) < 60 <= min(map(whole.count, learned(min_count=60)))
    holders = [sum(token in text.encode() for text in TEXTS) for token in learned(min_documents=4)]
    assert min(holders) >= 4


def test_robust_ignores_what_one_document_repeats_but_certifies_the_true_counts():
    plain, robust = (
        fewtok.train(texts=TEXTS, vocab_size=420, max_passes=52, robust=on, unconstrained=True)
        for on in (False, True)
    )
    assert b" janeroe" not in learned(robust=True)
    assert robust.certificate.lower_bound == plain.certificate.lower_bound
    assert robust.certificate.tokens > plain.certificate.tokens
    unseen = prose(200, seed=1)
    assert len(robust.encode_batch(unseen).values) < len(plain.encode_batch(unseen).values)


def test_robust_refuses_a_corpus_of_too_few_passages():
    with pytest.raises(InputError, match="Give more documents"):
        fewtok.train(texts=TEXTS[:2], vocab_size=300, robust=True)


def test_the_gap_of_a_robust_vocabulary_is_explained(cli, tmp_path):
    corpus, folder = write_texts(tmp_path / "corpus.jsonl", TEXTS), tmp_path / "t"
    run = cli("train", corpus, "-o", folder, "--vocab-size", 300, "--robust", "--gap", 1)
    assert "includes what --robust costs" in run.stdout
    found = fewtok.certify(folder, corpus, gap=1)
    assert found.best_tokens < found.tokens


def test_a_constrained_bound_is_not_passed_off_as_a_general_one(cli, tmp_path):
    corpus, folder, page = write_texts(tmp_path / "corpus.jsonl", TEXTS), tmp_path / "t", tmp_path / "r.html"
    options = "--forbid-pattern", "e", "--min-count", 2, "--max-passes", 30, "--report", page
    options += ("--unconstrained",)
    shown = cli("train", corpus, "-o", folder, "--vocab-size", 300, *options).stdout
    assert "learned tokens each occurring at least 2 times, avoiding" in shown
    assert "gap -" not in shown
    assert "of the fewest possible under its constraints" in page.read_text("utf-8")
    assert "BPE: -" not in page.read_text("utf-8")
    with pytest.raises(InputError, match="in its own folder"):
        fewtok.verify(folder, corpus, certificate=folder / "certificate.safetensors")
    extended = fewtok.extend(folder, corpus, add=5, max_passes=30, ordinary=corpus)
    assert "trained with --forbid-pattern, --min-count" in extended.notes[-1]


def test_a_pattern_that_backtracks_without_end_is_refused(monkeypatch):
    monkeypatch.setattr("fewtok.training.user_tokens._SEARCH_SECONDS", 0.02)
    with pytest.raises(InputError, match="on a token of"):
        learned(["a" * 64] * 9, forbid_pattern=r"(a|aa)+\d", max_token_length=64)


def test_no_certificate_is_issued_for_a_forbidden_token_that_saves_nothing():
    tokenizer = fewtok.train(texts=TEXTS, vocab_size=300, max_passes=30, require="zzzz")
    prices = replace(
        tokenizer.certificate.prices,
        slots=43,
        constraints=Constraints(forbids=lambda token: token == b"zzzz"),
    )
    with pytest.raises(CheckFailed, match="1 in the vocabulary"):
        issue(fewtok.count(texts=TEXTS), tokenizer.tokens, tokenizer.certificate.tokens, prices)


@pytest.mark.parametrize("digits", [1, "3-right"])
def test_digit_groups_reach_hugging_face(tmp_path, digits):
    tokenizer = fewtok.train(
        texts=TEXTS, vocab_size=420, max_passes=52, digits=digits, require=["234"] * (digits != 1)
    )
    tokenizer.save(tmp_path / "t")
    texts = ["1234", "a 12345678 ٣٣٣٣ b", "7" * 80]
    assert [tokenizer.decode([i]) for i in tokenizer.encode("1234")] == (
        ["1", "234"] if digits != 1 else [*"1234"]
    )
    assert AutoTokenizer.from_pretrained(tmp_path / "t")(texts)["input_ids"] == [
        *map(tokenizer.encode, texts)
    ]
    assert fewtok.load(tmp_path / "t").split == tokenizer.split


def test_a_forbidden_list_stays_out_of_the_folder(cli, tmp_path):
    corpus, folder = write_texts(tmp_path / "corpus.jsonl", TEXTS), tmp_path / "t"
    (tmp_path / "no.txt").write_text(" janeroe\r\njaneroe\r\n", "utf-8-sig")
    options = "--forbid-file", tmp_path / "no.txt", "--require", " zebra", "--holdout", "10%", "--json"
    result = json.loads(
        cli("train", corpus, "-o", folder, "--vocab-size", 420, "--max-passes", 52, *options).stdout
    )
    checked = json.loads(cli("verify", folder, corpus, "--json").stdout)
    assert checked["lower_bound"] == result["lower_bound"]
    assert "2 required" in checked["scope"]  # with the common character ö
    assert not [file for file in folder.iterdir() if b"janeroe" in file.read_bytes()]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.txt", b" one\n\ntwo\n"),
        ("a.txt", " one\r\ntwo".encode("utf-16")),
        ("a.txt", b'[" one",\n "two"]'),
        ("a.json", '\ufeff[" one", "two"]'.encode()),
    ],
)
def test_lists_as_people_save_them(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    assert read_list(tmp_path / name) == [" one", "two"]


def test_a_list_that_may_name_other_tokens_than_were_meant(tmp_path):
    (path := tmp_path / "a.txt").write_text(" one\n\ntwo \n")
    with pytest.warns(FewtokWarning, match="line 3: the space at its end"):
        assert read_list(path) == [" one", "two "]
    path.write_text('[" one", "two "]')
    assert read_list(path) == [" one", "two "]
    path.write_text('" one"\n"two"\n')
    with pytest.raises(InputError, match="in quotes"):
        read_list(path)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"require": "two words"}, "would never be used"),
        ({"require": "<|endoftext|>"}, "is a special"),
        ({"require": "jane", "forbid_pattern": "an"}, "both required and forbidden"),
        ({"require": [f"a{chr(0x4E00 + i)}" for i in range(43)]}, "Give at least 301"),
        ({"forbid": "a"}, "single byte"),
        ({"forbid_pattern": "("}, "not a regular expression"),
        ({"forbid_pattern": "a*"}, "matches empty text"),
        ({"min_count": 0}, "--min-count is 0"),
        ({"phrases": True, "method": "bpe"}, "belongs to --method convex"),
        ({"digits": 4}, "Choose from 1, 2, 3, 3-right"),
        ({"digits": 1, "split": "gpt2"}, "cannot build on"),
        ({"memory": "lots"}, "--memory is 'lots'"),
    ],
)
def test_refusals_come_before_any_reading(options, message):
    def unread():
        raise AssertionError
        yield

    with pytest.raises(InputError, match=message):
        fewtok.train(texts=unread(), vocab_size=300, **options)
