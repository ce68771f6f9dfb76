import json
import random
from itertools import combinations

import pytest
from compared import write_records
from convex_twins import edges_of, fewest_tokens
from msgspec.structs import replace

import fewtok
from fewtok import CheckFailed, FewtokWarning, InputError
from fewtok.corpus import Corpus, ReadOptions
from fewtok.tokenizer.manifest import BalanceEntry, GroupEntry
from fewtok.training.messages import balance_verdict
from fewtok.training.parallel_text import ParallelText, same_language

LETTERS = {"de": "abcdef", "zh-Hant": "ghijkl", "sw": "mnopqr"}
SPELLED = {"de": "deu_Latn", "zh-Hant": "cmn_Hant", "sw": "swh_Latn"}


def say(language, seed):
    """The same content in any of the languages, word for word."""
    chance = random.Random(0)
    words = ["".join(chance.choices(LETTERS[language], k=chance.randint(3, 7))) for _ in range(300)]
    return " ".join(random.Random(seed).choices(words, [1 / rank for rank in range(1, 301)], k=60))


RECORDS = [
    {"lang": language, "text": say(language, seed)}
    for language, documents in (("de", 300), ("zh-Hant", 60), ("sw", 15))
    for seed in range(documents)
]


def costs(tokenizer):
    return [sum(len(tokenizer.encode(say(language, 900 + i))) for i in range(30)) for language in LETTERS]


def train(**options):
    return fewtok.train(texts=RECORDS, vocab_size=420, max_passes=52, **options)


def misstate(tokenizer, group, **claims):
    balance = tokenizer.provenance.balance
    groups = balance.groups | {group: replace(balance.groups[group], **claims)}
    tokenizer.provenance = replace(tokenizer.provenance, balance=replace(balance, groups=groups))


@pytest.fixture
def parallel(tmp_path):
    records = [
        {"lang": SPELLED[name], "id": i, "text": say(name, 500 + i)} for name in LETTERS for i in range(30)
    ]
    return write_records(tmp_path / "parallel.jsonl", records)


def test_parallel_text_levels_the_costs_on_other_text(parallel):
    plain, fair = train(), train(balance="lang", parallel=parallel)
    account = fair.manifest["balance"]
    assert max(costs(plain)) > 1.5 * min(costs(plain))
    assert max(costs(fair)) < min(1.1 * min(costs(fair)), 0.8 * max(costs(plain)))
    assert account["plain_tokens"] == pytest.approx(plain.certificate.tokens, rel=0.003)
    assert account["price_percent"] == pytest.approx(
        100 * (fair.certificate.tokens / plain.certificate.tokens - 1)
    )
    assert fewtok.verify(fair, texts=RECORDS).lower_bound == plain.certificate.lower_bound


def test_each_group_against_what_it_reaches_alone():
    account = train(balance="lang").manifest["balance"]
    before = max(group["plain_cost"] for group in account["groups"].values())
    assert (
        1 < account["worst_cost_bound"] <= account["worst_cost"] < 1.1 * account["worst_cost_bound"] < before
    )


@pytest.mark.filterwarnings("ignore:The vocabulary has")
def test_a_language_without_spaces_is_set_against_a_good_vocabulary_of_its_own(data):
    documents = [d.fields for d in Corpus(data / "multilingual.jsonl.zst").documents()]
    ja, de = ([record for record in documents if record["lang"] == lang][:12] for lang in ("ja", "de"))
    balanced = fewtok.train(texts=ja + de, vocab_size=4096, balance="lang", gap=3)
    account = balanced.manifest["balance"]
    group = account["groups"]["ja"]
    alone = fewtok.train(texts=ja, vocab_size=4096).certificate.tokens
    assert group["tokens"] / group["cost"] == pytest.approx(alone, rel=0.06)
    assert account["worst_cost"] < 1.15 * account["worst_cost_bound"]


@pytest.mark.parametrize("seed", range(4))
def test_the_bound_on_the_worst_group_never_exceeds_brute_force(seed):
    chance = random.Random(seed)
    texts = {g: ["".join(chance.choices(g, k=4)) for _ in range(5)] * 2 for g in ("ab", "bc")}
    records = [{"g": group, "text": text} for group, own in texts.items() for text in own]
    trained = fewtok.train(texts=records, vocab_size=259, balance="g", max_token_length=3, max_passes=80)
    account, counts = trained.manifest["balance"], {g: fewtok.count(texts=own) for g, own in texts.items()}
    alone = {g: group["tokens"] / group["cost"] for g, group in account["groups"].items()}
    candidates = {token for each in counts.values() for token, _, _ in edges_of(each, 3)}
    best = min(
        max(fewest_tokens(counts[g], set(choice)) / alone[g] for g in texts)
        for choice in combinations(candidates, 2)
    )
    assert account["worst_cost_bound"] <= best + 1e-9 <= account["worst_cost"] + 2e-9


def test_a_weight_counts_as_repeating_the_group():
    weighted = train(balance="lang", weight={"swa": 20}, min_count=2)
    repeated = [*RECORDS, *[record for record in RECORDS if record["lang"] == "sw"] * 19]
    expected = fewtok.train(texts=repeated, vocab_size=420, max_passes=52).certificate.tokens
    assert len(weighted.encode_batch(r["text"] for r in repeated).values) == pytest.approx(expected, rel=0.02)
    assert costs(weighted)[2] < 0.7 * costs(train())[2]
    assert fewtok.verify(weighted, texts=RECORDS)
    claims = weighted.provenance.balance.groups["sw"]
    misstate(weighted, "sw", tokens=claims.tokens - 1)
    with pytest.raises(CheckFailed, match="tokens for the group 'sw'"):
        fewtok.verify(weighted, texts=RECORDS)
    misstate(weighted, "sw", tokens=claims.tokens, multiplier=claims.multiplier + 1)
    with pytest.raises(CheckFailed):
        fewtok.verify(weighted, texts=RECORDS)


@pytest.mark.parametrize(
    ("wanted", "names", "found"),
    [
        ("ar", ["arb_Arab", "arl_Latn"], "arb_Arab"),
        ("zh", ["cmn_Hant", "cmn_Hans", "cjy_Hans", "yue"], "cmn_Hans"),
        ("zh-Hant", ["zho-CN", "zho-TW", "yue"], "zho-TW"),
        ("pt", ["por", "spa"], "por"),
        ("es", ["spa-MX", "spa"], "spa"),
        ("vi", ["vie_Hani", "vie_Latn"], "vie_Latn"),
        ("ko", ["kor_Hang"], "kor_Hang"),
        ("pt", ["por-BR"], "por-BR"),
        ("fa", ["prs", "fas"], "fas"),
        ("de", ["ger"], "ger"),
        ("data/fr.txt", ["fra"], "fra"),
        ("Python", ["python", "go"], "python"),
        ("id", ["msa", "zlm_Latn"], None),
        ("sr-Latn", ["srp_Cyrl"], None),
    ],
)
def test_the_usual_spellings_of_a_language(wanted, names, found):
    assert same_language(wanted, names) == found


def test_a_tiny_group_with_a_large_weight_verifies():
    records = [*RECORDS, {"lang": "fi", "text": "yksi"}]
    tokenizer = fewtok.train(texts=records, vocab_size=270, max_passes=30, balance="lang", weight={"fi": 1e6})
    assert tokenizer.manifest["balance"]["groups"]["fi"]["multiplier"] > 2**24
    assert fewtok.verify(tokenizer, texts=records)
    misstate(tokenizer, "de", multiplier=2**50)
    with pytest.raises(CheckFailed, match="damaged"):
        fewtok.verify(tokenizer, texts=records)


def test_the_bound_on_the_worst_group_is_rounded_down():
    balance = BalanceEntry("alone", 9, 1, {"a": GroupEntry(1, 9, 9, 1.5, 2)}, 1.5, worst_cost_bound=1.3769)
    assert balance_verdict(balance).endswith("below 1.376")


def test_parallel_text_in_a_file_for_each_language(tmp_path):
    (tmp_path / "deu_Latn.txt").write_text("Grüße", "cp1252")
    (tmp_path / "fr.txt").write_text("Amitiés", "cp1252")
    texts = ParallelText(tmp_path, "lang", ReadOptions(encoding="cp1252")).texts(["de", "fr"])
    assert [text.to_bytes()[0].decode() for text in texts.values()] == ["Grüße", "Amitiés"]


def test_parallel_text_in_a_data_frame(parallel):
    import pandas as pd

    framed = train(balance="lang", parallel=pd.read_json(parallel, lines=True))
    assert framed.tokens.to_bytes() == train(balance="lang", parallel=parallel).tokens.to_bytes()


def test_a_short_translation_is_named(tmp_path):
    records = [{"lang": name, "line": "x"} for name in ["de"] * 9 + ["fr"]]
    parallel = ParallelText(
        write_records(tmp_path / "p.jsonl", records), "lang", ReadOptions(text_field="line")
    )
    with pytest.warns(FewtokWarning, match="Only 1 of 9 segments.*'fr'"):
        parallel.texts(["de", "fr"])


def test_a_language_without_a_translation_is_named(parallel):
    records = [*RECORDS, {"lang": "fi", "text": "yksi kaksi kolme"}]
    with pytest.warns(FewtokWarning, match="no text for 'fi'"):
        tokenizer = fewtok.train(
            texts=records, vocab_size=330, max_passes=30, balance="lang", parallel=parallel
        )
    assert tokenizer.manifest["balance"]["groups"]["fi"]["cost"] is None


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"balance": "topic"}, "line 1: the field 'topic' names no group"),
        ({"balance": "lang", "weight": {"fi": 2}}, "Choose from 'de', 'sw', 'zh-Hant'"),
        ({"balance": "lang", "weight": {"de": 0}}, "above 0"),
        ({"balance": "lang", "weight": {"de": 1e308}}, "up to 1,000,000"),
        ({"weight": {"de": 2}}, "needs --balance"),
        ({"balance": "file"}, "a field that varies"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(InputError, match=message):
        train(**options)


def test_the_report_shows_what_balance_costs(cli, tmp_path, parallel):
    corpus = write_records(tmp_path / "corpus.jsonl", RECORDS)
    options = "--balance", "lang", "--parallel", parallel, "--max-passes", 52, "--report", tmp_path / "r.html"
    run = cli("train", corpus, "-o", tmp_path / "t", "--vocab-size", 330, *options)
    price = json.loads((tmp_path / "t" / "manifest.json").read_text())["balance"]["price_percent"]
    for shown in run.stdout, (tmp_path / "r.html").read_text("utf-8"):
        assert f"{price:.1f}% tokens overall" in shown or f"{price:.2f}% tokens overall" in shown
    verified = cli("verify", tmp_path / "t", corpus).stdout
    assert "multiplier" in verified
    assert "Not checked" in verified
