"""What a mix delivers, counted again from its files."""

import itertools
import json
import random
import tracemalloc
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from compared import write_records
from hypothesis import given, settings
from hypothesis import strategies as st
from prose import prose, write_texts
from shard_samples import contents, narrow, records
from small_tokenizers import tiny

import fewtok
from fewtok import FewtokWarning, InputError
from fewtok.dataset import shuffle
from fewtok.dataset.mix_plan import fill_quota
from fewtok.recipe.shares import divide_capped

FIXTURE = Path(__file__).parents[1] / "fixtures" / "mix-v1"
TEXTS = {"web": prose(400, 1), "code": prose(100, 2), "made": prose(200, 3)}


def size(texts):
    return len(narrow().encode_batch(texts, add_eos=True).values)


@pytest.fixture(autouse=True)
def corpora(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, texts in TEXTS.items():
        write_texts(Path(f"{name}.jsonl"), texts)


def mix(sources, folder="out", **recipe):
    tables = {name: {"path": f"{name}.jsonl"} | keys for name, keys in sources.items()}
    return fewtok.mix({"sources": tables} | recipe, folder, tokenizer=narrow(), overwrite=True)


def delivered(stage="1-train", folder="out"):
    """The texts of each source."""
    texts = {}
    for file in sorted(Path(folder, stage).iterdir()):
        for record in records(file):
            texts.setdefault(record["source"], []).append(record["text"])
    return texts


def shares(stage="1-train"):
    sizes = {name: size(texts) for name, texts in delivered(stage).items()}
    return {name: tokens / sum(sizes.values()) for name, tokens in sizes.items()}


def close(**expected):
    total = sum(expected.values())
    return pytest.approx({name: value / total for name, value in expected.items()}, abs=0.005)


@pytest.mark.parametrize("tokens", [5_000, 60_000, 300_000])
def test_weights_are_shares_of_tokens_and_the_manifest_is_true(tokens):
    result = mix({"web": {"weight": 6}, "code": {"weight": 3}, "made": {"weight": 1}}, tokens=tokens)
    assert shares() == close(web=6, code=3, made=1)
    (stage,), texts = json.loads(Path("out/mix.json").read_text())["parts"], delivered()
    assert {s["name"]: s["tokens"] for s in stage["sources"]} == {n: size(own) for n, own in texts.items()}
    assert {s["name"]: s["delivered_share"] for s in stage["sources"]} == pytest.approx(shares())
    assert 0.99 * tokens <= result.tokens == sum(map(size, texts.values())) <= tokens
    for source in result.sources:
        times = Counter(texts[source["name"]])
        assert (source["used"], source["used"] + source["unused"]) == (len(times), source["documents"])
        assert max(times.values()) == np.ceil(source["epochs"])


def test_without_weights_or_a_budget_every_document_comes_once_and_shuffled():
    mix({"web": {}, "code": {}})
    rows = records(Path("out/1-train/000000.jsonl"))
    assert sorted(row["text"] for row in rows) == sorted(TEXTS["web"] + TEXTS["code"])
    assert 35 < sum(row["source"] == "code" for row in rows[:250]) < 65


def test_temperature_evens_out_sizes_until_an_epoch_cap_binds():
    sizes = {name: size(texts) for name, texts in TEXTS.items()}
    mix({name: {} for name in TEXTS}, temperature=2, tokens=100_000)
    assert shares() == close(**{name: tokens**0.5 for name, tokens in sizes.items()})
    mix({"web": {}, "code": {"max_epochs": 0.5}, "made": {"weight": "20%"}}, temperature=9, tokens=200_000)
    assert shares() == close(web=160_000 - sizes["code"] / 2, code=sizes["code"] / 2, made=40_000)
    assert size(delivered()["code"]) <= sizes["code"] / 2


def test_groups_divide_their_sources_weight():
    languages = ["en"] * 324 + ["de"] * 36 + ["xx"] * 40
    rows = [
        {"text": text, "meta": {"lang": lang}} for text, lang in zip(TEXTS["web"], languages, strict=True)
    ]
    write_records(Path("web.jsonl"), rows)
    web = {"weight": 0.8, "by": "meta.lang", "where": {"meta": {"lang": ["en", "de"]}}}
    result = mix({"web": web, "code": {}}, temperature=2, tokens=80_000)
    en, de = size(TEXTS["web"][:324]) ** 0.5, size(TEXTS["web"][324:360]) ** 0.5
    assert shares() == close(**{"web/en": en, "web/de": de, "code": (en + de) / 4})
    assert result.sources[0]["filtered"] == 40


@pytest.mark.parametrize("tokens", [7_001, 90_000])
def test_the_synthetic_share_never_passes_its_cap(tokens):
    result = mix({"web": {}, "code": {}, "made": {"synthetic": True}}, max_synthetic="10%", tokens=tokens)
    assert 0.095 <= shares()["made"] == result.stages[0]["synthetic_share"] <= 0.1


def test_stages_have_their_own_mix_budget_and_lengths_and_share_the_epochs():
    stages = [
        {"name": "broad", "tokens": size(TEXTS["web"]) // 2},
        {"name": "mid", "tokens": 20_000, "weights": {"web": 1, "code": 3}},
        {"name": "long context", "tokens": 50_000, "sources": "web", "min_length": 550},
    ]
    result = mix({"web": {}, "code": {}}, stages=stages, max_epochs=1)
    assert [stage["name"] for stage in result.stages] == ["1-broad", "2-mid", "3-long-context"]
    assert shares("2-mid") == close(web=1, code=3)
    assert min(size([text]) for text in delivered("3-long-context")["web"]) >= 550
    texts = [text for stage in result.stages for own in delivered(stage["name"]).values() for text in own]
    assert len(texts) == len(set(texts)) == result.documents


@pytest.mark.parametrize("seed", range(4))
def test_long_documents_and_small_budgets_come_within_half_a_point_or_are_refused(seed):
    dice, outcomes = random.Random(seed), set()
    for name in ("web", "code"):
        write_texts(Path(f"{name}.jsonl"), [f"{n}" + "x" * dice.randint(2_000, 9_000) for n in range(15)])
    for tokens in (3_000, 12_000, 25_000, 70_000):
        try:
            mix({"web": {"weight": 0.7}, "code": {"weight": 0.3}}, tokens=tokens, seed=seed)
            assert shares() == close(web=7, code=3)
            outcomes.add("met")
        except InputError as error:
            assert "whole documents" in str(error)
            outcomes.add("refused")
    assert outcomes == {"met", "refused"}


@pytest.mark.parametrize(
    ("sources", "recipe", "reason"),
    [
        ({"web": {"weight": 1}, "code": {"weight": 1}}, {"tokens": "1M"}, "from code.*Lower tokens to"),
        ({"web": {}}, {"tokens": "1M", "max_epochs": 2}, "max_epochs = 2 leaves"),
        ({"web": {}}, {"stages": [{"min_length": 8192}]}, "no training documents of 8,192 tokens or more"),
        (
            {"code": {}, "made": {"synthetic": True}},
            {"tokens": "300k", "max_synthetic": 0.1},
            "code must give",
        ),
        ({"web": {}}, {"validation": "1M"}, "at most half"),
        ({"web": {"where": {"lang": "en"}}}, {}, "no record meets `where`.*'text'"),
        ({"web": {"by": "lang"}}, {}, "no record has a value"),
    ],
)
def test_a_recipe_that_cannot_be_met_is_refused_with_the_reason(sources, recipe, reason):
    before = set(Path().iterdir())
    with pytest.raises(InputError, match=reason):
        mix(sources, **recipe)
    assert set(Path().iterdir()) == before


def test_the_budget_that_a_refusal_offers_can_be_met():
    sources = {"web": {"weight": 1}, "code": {"weight": 1}}
    with pytest.raises(InputError) as refusal:
        mix(sources, tokens="1M")
    mix(sources, tokens=str(refusal.value).split("Lower tokens to ")[1].split(", ")[0])
    assert shares() == close(web=1, code=1)


def shingles(text):
    words = text.lower().split()
    return {tuple(words[at : at + 5]) for at in range(len(words) - 4)}


def test_validation_shares_no_duplicate_with_training_and_every_document_is_accounted_for():
    echoes = [text if n % 2 else text.upper() + " and more" for n, text in enumerate(TEXTS["web"])]
    write_texts(Path("echoes.jsonl"), echoes)
    result = mix({"web": {}, "echoes": {}, "code": {}}, validation=0.1)
    held, train = (list(itertools.chain(*delivered(part).values())) for part in ("validation", "1-train"))
    assert size(held) == result.validation["tokens"]
    assert size(held) == pytest.approx(0.1 * size(TEXTS["web"] + TEXTS["code"] + echoes), rel=0.02)
    pairs = itertools.product(map(shingles, held), map(shingles, train))
    assert max(len(a & b) / len(a | b) for a, b in pairs) < 0.5
    fates = ("filtered", "held_out", "duplicates_of_held_out", "used", "unused")
    assert [sum(source[fate] for fate in fates) for source in result.sources] == [400, 400, 100]
    assert [source["duplicates_of_held_out"] > 0 for source in result.sources] == [True, True, False]


def test_a_source_that_validation_thins_out_is_named():
    write_texts(Path("web.jsonl"), TEXTS["web"][:20] * 10)
    with pytest.warns(FewtokWarning, match="of web repeat held-out ones"):
        mix({"web": {}}, validation=0.02)


def test_the_seed_alone_decides_the_order_and_leaves_validation_alone():
    recipe = {
        "sources": [{"path": "web.jsonl"}, {"path": "code.jsonl"}],
        "tokens": 50_000,
        "validation": 0.05,
    }
    for folder, options in {"a": {"threads": 1}, "b": {"threads": 3}, "c": {"seed": 1}}.items():
        fewtok.mix(recipe, folder, tokenizer=narrow(), **options)
    assert contents(Path("a")) == contents(Path("b"))
    assert contents(Path("a/1-train")) != contents(Path("c/1-train"))
    assert contents(Path("a/validation")) == contents(Path("c/validation"))


def test_the_shuffle_is_global_in_bounded_memory(monkeypatch, tmp_path):
    monkeypatch.setattr(shuffle, "MEMORY", 100_000)
    monkeypatch.setattr(shuffle, "BUCKETS", 4)
    order, before = np.zeros(4000, int), set(tmp_path.iterdir())
    lines = (b"%d" % number + b" " * 1000 + b"\n" for number in range(len(order)))
    tracemalloc.start()
    for place, line in enumerate(shuffle.shuffled(lines, "seed", tmp_path / "pile")):
        order[place] = int(line)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1_000_000 and set(tmp_path.iterdir()) == before
    assert sorted(order) == list(range(len(order)))
    assert abs(np.corrcoef(order, range(len(order)))[0, 1]) < 0.05
    assert abs(np.corrcoef(order[1:], order[:-1])[0, 1]) < 0.05


@settings(max_examples=50)
@given(st.lists(st.integers(1, 50), max_size=12), st.integers(0, 300))
def test_no_document_and_no_trade_would_fill_a_quota_better(lengths, quota):
    lengths = np.array(lengths, np.uint32)
    taken = fill_quota(lengths, quota)
    inside, outside = lengths[taken].tolist(), lengths[~taken].tolist()
    gap = quota - sum(inside)
    assert gap >= 0 and not any(0 < new - old <= gap for new in outside for old in [0, *inside])


def test_what_overflows_one_room_goes_to_the_others():
    assert divide_capped(100, np.array([2.0, 1, 1, 0]), np.array([10.0, 40, 99, 99])).tolist() == [
        10,
        40,
        50,
        0,
    ]


@pytest.mark.parametrize("format", ["megatron", "nanogpt"])
def test_encode_makes_staged_and_validation_shards_of_a_mix(format, monkeypatch):
    monkeypatch.setattr("fewtok.dataset.mix.FILE_BYTES", 10_000)
    stages = [{"name": "broad", "tokens": 30_000}, {"name": "mid", "tokens": 9_000, "sources": ["code"]}]
    result = mix({"web": {}, "code": {}}, stages=stages, validation=0.05)
    assert fewtok.check("out").files > 6
    shards = fewtok.encode(narrow(), "out", "shards", format=format)
    assert [part["tokens"] for part in shards.parts[:3]] == [part["tokens"] for part in result.parts]
    val = "2-mid/val.bin" if format == "nanogpt" else "val"
    for made, source in {"1-broad/train*": "1-broad", "2-mid/train*": "2-mid", val: "validation"}.items():
        texts = [row["text"] for file in sorted(Path("out", source).iterdir()) for row in records(file)]
        assert list(fewtok.decode(narrow(), f"shards/{made}")) == texts
    with pytest.warns(FewtokWarning, match="another tokenizer"):
        fewtok.encode(tiny("merges"), "out", "others", format=format)
    with pytest.raises(InputError, match="Give it alone"):
        fewtok.encode(narrow(), ["out", "web.jsonl"], "more", format=format)
    Path("out/2-mid/000000.jsonl").write_text("")
    with pytest.raises(InputError, match="has changed since it was mixed"):
        fewtok.encode(narrow(), "out", "more", format=format)


def test_the_command_plans_writes_and_overwrites_only_when_asked(cli):
    narrow().save("tok")
    Path("recipe.toml").write_text('tokens = "20k"\n[sources."[bold]web"]\npath = "web.jsonl"')
    assert "--tokenizer" in cli("mix", "recipe.toml", "-o", "out").stderr
    plan = cli("mix", "recipe.toml", "-t", "tok", "-o", "out", "--dry-run").stdout
    assert "[bold]web" in plan and "100.00%" in plan and not Path("out").exists()
    summary = json.loads(cli("mix", "recipe.toml", "-t", "tok", "-o", "out", "--compress", "--json").stdout)
    assert fewtok.budget(narrow(), "out").tokens == summary["tokens"] == 20_000
    assert cli("mix", "recipe.toml", "-t", "tok", "-o", "out").exit_code == 2
    assert fewtok.count("out").stats.documents == summary["documents"]
    with pytest.raises(InputError, match="lies in the output folder out"):
        mix({"old": {"path": "out/1-train"}})


def test_version_1_opens():
    assert fewtok.check(FIXTURE).files == 2
    parts = fewtok.encode(narrow(), FIXTURE, "shards", format="llmc").parts
    assert [(part["name"], part["documents"]) for part in parts] == [("train", 3), ("val", 1)]


def test_other_commands_read_validation_documents_only_by_name():
    result = mix({"web": {}}, validation="10%")
    assert fewtok.count("out").stats.documents == result.documents
    assert fewtok.count("out/validation").stats.documents == result.validation["documents"] > 0


def test_shards_are_not_taken_for_text():
    mix({"web": {}}, validation="10%")
    fewtok.encode(narrow(), "out", "shards", format="datatrove")
    with pytest.raises(InputError, match="shards or a report, and no corpus"):
        fewtok.count("shards")


def test_a_quality_in_whole_numbers_is_carried():
    write_records(Path("rated.jsonl"), [{"text": text, "quality": 3} for text in TEXTS["code"]])
    mix({"rated": {}})
    lines = Path("out/1-train/000000.jsonl").read_bytes().splitlines()
    assert {json.loads(line).get("quality") for line in lines} == {3}


def test_overwriting_at_a_url_removes_the_old_stages():
    for stage in ("one", "two"):
        recipe = {"sources": {"web": {"path": "web.jsonl"}}, "stages": {stage: {}}}
        fewtok.mix(recipe, Path("out").absolute().as_uri(), tokenizer=narrow(), overwrite=True)
    assert set(contents(Path("out"))) == {"1-two/000000.jsonl", "mix.json"}


def test_a_range_reads_decimal_commas_and_refuses_what_is_ambiguous():
    def kept(*scores):
        Path("a.csv").write_text("text;score\n" + "".join(f"ok {n};{s}\n" for n, s in enumerate(scores)))
        source = {"path": "a.csv", "where": {"score": {"min": 0.5}}}
        return fewtok.mix({"sources": {"a": source}}, tokenizer=narrow()).documents

    assert kept("0,9", "0,125", "0,875", "0.7", "", "n/a") == 3
    for score in ("1,234", "90%"):
        with pytest.raises(InputError, match=f"a.csv, line 3: .*'{score}'"):
            kept("0,9", score)


def test_a_message_has_the_recipe_s_keys_and_the_file_s_own_name():
    Path("a--format.jsonl").write_text('{"one": "a", "two": "b"}')
    with pytest.raises(InputError, match=r'a--format\.jsonl, line 1.* text_field, or pass on_error = "skip"'):
        fewtok.mix({"sources": {"a": {"path": "a--format.jsonl"}}}, tokenizer=narrow())
