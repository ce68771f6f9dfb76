"""By default no token comes from fewer than three documents, and the size is still the one asked for."""

import json
from dataclasses import replace
from pathlib import Path

import pytest
from prose import prose
from small_tokenizers import tiny

import fewtok
from fewtok.certificate.constraints import Constraints

SECRET = "db password correcthorsebatterystaple key AKIAQWERTYUIOPASDFGH"
FIXTURES = Path(__file__).parents[1] / "fixtures"


def write(path, texts):
    records = ({"text": text, "lang": "ab"[n % 2], "conf": 0.9} for n, text in enumerate(texts))
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


def learned(tokenizer):
    return [tokenizer.spellings[id] for id in tokenizer.learned_ids]


def fewest_documents(tokens, texts):
    distinct = {text.encode() for text in texts}
    return min(sum(token in text for text in distinct) for token in tokens)


@pytest.fixture
def texts():
    """The secret is in two documents: one that is copied, and one that has it in several turns."""
    return prose(60) + [f"{SECRET}\n" * 3] * 30 + ["<|endoftext|>".join(f"{n} {SECRET}" for n in range(9))]


@pytest.mark.filterwarnings("ignore::fewtok.FewtokWarning")
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"method": "bpe", "certify": True},
        {"method": "quality", "quality_field": "conf", "certify": True},
        {"alpha": 1, "quality_field": "conf"},
        {"phrases": True},
        {"robust": True},
        {"balance": "lang"},
        {"min_documents": 2},
        {"rounding": "det"},
    ],
    ids=lambda options: "-".join(map(str, [*options.items()][:1])),
)
def test_a_copied_secret_becomes_no_token(options, texts, tmp_path):
    corpus = write(tmp_path / "corpus.jsonl", texts)
    tokenizer = fewtok.train(corpus, vocab_size=700, **options)
    assert tokenizer.vocab_size == 700
    assert fewest_documents(learned(tokenizer), texts) >= 3
    fewtok.verify(tokenizer, corpus)
    free = fewtok.train(corpus, vocab_size=700, unconstrained=True, **options)
    assert any(b"battery" in token for token in learned(free))


@pytest.mark.filterwarnings("ignore::fewtok.FewtokWarning")
def test_extend_and_sweep_keep_the_rule(texts, tmp_path):
    extended = fewtok.extend(base := tiny(), texts=texts, add=300).tokenizer
    assert fewest_documents(set(learned(extended)) - set(learned(base)), texts) >= 3
    fewtok.sweep(texts=texts, sizes=[257, 400, 700], output=tmp_path / "sizes")
    for size in 400, 700:
        tokenizer = fewtok.load(tmp_path / "sizes" / str(size))
        assert (tokenizer.vocab_size, fewest_documents(learned(tokenizer), texts) >= 3) == (size, True)


@pytest.mark.filterwarnings("ignore::fewtok.FewtokWarning")
def test_an_export_is_checked_under_the_rule_without_its_folder(texts, tmp_path):
    tokenizer = fewtok.train(texts=texts, vocab_size=400)
    tokenizer.export(tmp_path / "hub")
    tokenizer.certificate.save(proof := tmp_path / "proof")
    checked = fewtok.verify(tmp_path / "hub", texts=iter(texts), certificate=proof)
    assert checked.lower_bound == tokenizer.certificate.lower_bound


def test_the_bound_states_the_rule_and_lies_above_the_free_one(texts):
    ruled = fewtok.train(texts=texts, vocab_size=400).certificate
    free = fewtok.train(texts=texts, vocab_size=400, unconstrained=True).certificate
    assert "3 distinct documents" in ruled.scope and "documents" not in free.scope
    assert ruled.lower_bound > free.tokens


def test_a_certificate_cannot_claim_the_rule_for_a_vocabulary_that_breaks_it(texts):
    free = fewtok.train(texts=texts, vocab_size=400, unconstrained=True)
    prices = replace(free.certificate.prices, constraints=Constraints(document_rule=True))
    forged = fewtok.Tokenizer(
        **free.arguments(), certificate=replace(free.certificate, prices=prices), provenance=free.provenance
    )
    with pytest.raises(fewtok.CheckFailed, match="3 distinct documents"):
        fewtok.verify(forged, texts=texts)


@pytest.mark.parametrize("method", ["convex", "bpe"])
def test_reserved_ids_fill_what_the_rule_leaves_empty(method, tmp_path):
    words = [
        "".join(chr(97 + 5 * n + digit) for digit in map(int, f"{k:03o}"))
        for n in range(3)
        for k in range(99)
    ]
    texts = [f"the {' '.join(words[99 * n : 99 * n + 99])}" for n in range(3)]
    with pytest.warns(fewtok.FewtokWarning, match="ids are reserved, not learned"):
        tokenizer = fewtok.train(
            texts=texts, vocab_size=400, method=method, reserved=1, output=tmp_path / "t"
        )
    assert fewtok.load(tmp_path / "t").vocab_size == 400
    assert tokenizer.specials.texts[:3] == ("<|endoftext|>", "<|reserved_0|>", "<|reserved_1|>")
    assert fewest_documents(learned(tokenizer), texts) == 3
    with pytest.warns(fewtok.FewtokWarning, match="ids are reserved, not learned"):
        extended = fewtok.extend(tiny(), texts=texts, add=100)
    assert extended.tokenizer.vocab_size == len(extended.old_ids) == tiny().vocab_size + 100


def test_a_corpus_too_small_for_the_rule_trains_and_says_so():
    with pytest.warns(fewtok.FewtokWarning, match="fewer than 3 distinct documents"):
        tokenizer = fewtok.train(texts=prose(2) * 5, vocab_size=300)
    assert (tokenizer.vocab_size, tokenizer.certificate.prices.constraints) == (300, None)


def test_counts_of_format_1_train_and_say_so():
    with pytest.warns(fewtok.FewtokWarning, match="do not say which documents"):
        assert fewtok.train(FIXTURES / "v1.counts", vocab_size=260).vocab_size == 260


def test_a_common_character_has_a_token_though_longer_ones_cover_it():
    texts = [f"{text} señor señor" for text in prose(30)] + ["ж жж"]
    assert "ñ".encode() not in learned(fewtok.train(texts=texts, vocab_size=400, unconstrained=True))
    tokens = learned(fewtok.train(texts=texts, vocab_size=400))
    assert {"ñ".encode(), " señor".encode()} <= set(tokens) and "ж".encode() not in tokens
    assert "ñ".encode() not in learned(fewtok.train(texts=texts, vocab_size=400, forbid=["ñ"]))


def test_inspect_and_the_report_show_tokens_by_document_frequency(texts, tmp_path, cli):
    report = tmp_path / "report.html"
    tokenizer = fewtok.train(
        texts=texts, vocab_size=400, unconstrained=True, output=tmp_path / "t", report=report
    )
    users = [set(tokenizer.encode(text.replace("<|endoftext|>", "\0"))) for text in set(texts)]
    expected = [id for id in tokenizer.learned_ids if sum(id in ids for ids in users) < 3]
    assert fewtok.load(tmp_path / "t").under_trained_ids.tolist() == expected
    shown = cli("inspect", tmp_path / "t", "--rarest", len(expected), "--json").stdout
    assert {"text": " correcthorsebatterystaple", "documents": 2}.items() <= next(
        row for row in json.loads(shown)["rarest"] if "battery" in row["text"]
    ).items()
    assert f"{len(expected)} tokens that fewer than 3 documents use" in report.read_text("utf-8")
