"""`train recipe.toml`, and `verify` of its certificate."""

import json
import shutil
from pathlib import Path

import pytest
from compared import write_records
from manual import write_chat
from prose import prose, telugu, write_texts

import fewtok
from fewtok import CheckFailed, InputError

RECIPE = """
tokens = "60k"
temperature = 2
[sources.web]
path = "web.jsonl"
by = "kind"
where = { keep = true }
[sources.telugu]
path = "telugu.jsonl"
max_epochs = 1
[sources.chat]
path = "chat.jsonl"
[[stages]]
tokens = "70%"
sources = ["web", "telugu"]
[[stages]]
weights = { web = 0.2, chat = 0.8 }
"""
OPTIONS = {"vocab_size": 400, "chat": True, "gap": 2, "threads": 1}


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("recipe")
    web = [{"text": t, "kind": "ab"[n % 5 > 0], "keep": n > 9} for n, t in enumerate(prose(300))]
    write_records(folder / "web.jsonl", web)
    write_texts(folder / "telugu.jsonl", telugu(20))
    write_chat(folder / "chat.jsonl")
    (folder / "recipe.toml").write_text(RECIPE)
    fewtok.train(folder / "recipe.toml", output=folder / "tok", **OPTIONS)
    return folder


@pytest.fixture(autouse=True)
def _in_a_copy(trained, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(trained, tmp_path / "copy"))


def test_each_source_weighs_what_the_mix_takes_from_it():
    mix, groups = fewtok.mix("recipe.toml", tokenizer="tok"), fewtok.load("tok").manifest["balance"]["groups"]
    assert groups.keys() == {"web/a", "web/b", "telugu", "chat"}
    assert mix.sources[1]["epochs"] == pytest.approx(1, abs=0.05)  # so its cap decides its share
    drawn = {
        name: [s for stage in mix.stages for s in stage["sources"] if s["name"] == name] for name in groups
    }
    rate = groups["chat"]["multiplier"] / drawn["chat"][0]["epochs"]
    for name, group in groups.items():
        share = sum(each["planned_tokens"] for each in drawn[name]) / 60_000
        assert (group["share"], group["weighted_share"]) == pytest.approx((share, share), abs=0.005)
        assert group["multiplier"] == pytest.approx(rate * sum(s["epochs"] for s in drawn[name]), rel=0.05)


def test_verify_checks_the_weighted_certificate_against_the_recipe():
    checked = fewtok.verify("tok", "recipe.toml").stages["balance"]
    assert 0 <= checked["gap_percent"] < 5
    assert "telugu" in checked["conditions"][0]
    Path("other.toml").write_text(RECIPE.replace("web = 0.2, chat = 0.8", "web = 0.8, chat = 0.2"))
    with pytest.raises(CheckFailed, match="Give the recipe that it was trained for"):
        fewtok.verify("tok", "other.toml")
    Path("other.toml").write_text(RECIPE.replace("where = { keep = true }", ""))
    with pytest.raises(CheckFailed):
        fewtok.verify("tok", "other.toml")
    manifest = json.loads(Path("tok/manifest.json").read_text())
    manifest["balance"]["groups"]["chat"]["multiplier"] += 1
    Path("tok/manifest.json").write_text(json.dumps(manifest))
    with pytest.raises(CheckFailed):
        fewtok.verify("tok", "recipe.toml")


@pytest.mark.parametrize("options", [{"holdout": 0.2}, {"phrases": True}])
def test_other_aims_combine_and_a_budget_may_exceed_the_files(options):
    Path("large.toml").write_text(RECIPE.replace("60k", "60B"))
    tokenizer = fewtok.train("large.toml", **OPTIONS | {"gap": 10} | options)
    assert tokenizer.manifest["balance"]["groups"]["chat"]["share"] == pytest.approx(0.24)
    fewtok.verify(tokenizer, "large.toml")


def test_one_source_needs_no_weights():
    Path("one.toml").write_text('[sources.web]\npath = "web.jsonl"')
    one, plain = (fewtok.train(name, vocab_size=300, gap=10) for name in ("one.toml", "web.jsonl"))
    assert one.id_to_bytes() == plain.id_to_bytes()
    assert fewtok.verify(one, "one.toml").tokens == plain.certificate.tokens


def test_a_recipe_is_never_taken_for_text():
    for inputs, options, message in [
        (["recipe.toml", "web.jsonl"], {}, "is a recipe. Give it alone"),
        ("recipe.toml", {"balance": "kind"}, "Leave --balance"),
        ("recipe.toml", {"text_field": "text"}, "A recipe says how each source is read"),
        ("recipe.toml", {}, "source 'chat'.*train --chat"),
    ]:
        with pytest.raises(InputError, match=message):
            fewtok.train(inputs, vocab_size=300, **options)
    with pytest.raises(InputError, match="only `train` and `verify`"):
        fewtok.count("recipe.toml")
    Path("settings.toml").write_text("name = 'no recipe'")
    assert fewtok.count("recipe.toml", format="text").stats.documents == 1
    assert fewtok.count(["settings.toml", "telugu.jsonl"]).stats.documents == 21
