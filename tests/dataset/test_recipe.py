"""Recipes as people save and mistype them, and the templates of instruction data."""

from pathlib import Path

import numpy as np
import pyarrow
import pyarrow.parquet
import pytest
from compared import write_records
from shard_samples import narrow, records

import fewtok
from fewtok import FewtokWarning, InputError
from fewtok.recipe.recipe import read_recipe
from fewtok.runtime.validation import parse_amount

CLEAN = """tokens = 2_000_000
max_synthetic = 0.5
[sources.web]
path = "data/web.txt"
weight = 0.75
[sources.code]
path = "data/code.txt"
weight = 0.25
"""
CHAT = [{"role": "system", "content": ""}, {"role": "user", "content": "Hi {x}"}]


@pytest.fixture
def read(tmp_path):
    folder = tmp_path / "my [recipes]"
    (folder / "data").mkdir(parents=True)
    for name in ("web", "code"):
        (folder / f"data/{name}.txt").write_text(name)

    def read(content):
        (folder / "recipe.toml").write_bytes(content if isinstance(content, bytes) else content.encode())
        recipe = read_recipe(folder / "recipe.toml")
        return [
            (source.name, [file.path for file in source.files]) for source in recipe.sources
        ], recipe.stages

    return read


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        f"# für später\n{CLEAN}".encode("cp1252"),
        f"```toml\n{CLEAN}```\n",
        CLEAN.replace("2_000_000", '"2M"').replace("0.75", '"75%"').replace("0.25", '"25 %"'),
        CLEAN.replace("2_000_000", "2e6").replace("0.75", "3").replace("0.25", "1"),
        CLEAN.replace("max_synthetic", "Max-Synthetic").replace("path", "paths").replace("sources", "source"),
        CLEAN.replace('"data/web.txt"', "'data\\web.txt'").replace('"data/code.txt"', '["data/c*"]'),
        CLEAN.replace("[sources.web]", "[[sources]]").replace("[sources.code]", '[[sources]]\nname = "code"'),
        CLEAN + '[stages.train]\ntokens = "100%"',
        CLEAN + '[stages]\nname = "train"\nweights = { web = 3, code = 1 }',
    ],
)
def test_other_spellings_give_the_clean_recipe(read, content):
    assert read(content) == read(CLEAN)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("2_000_000", "2M", 'line 1.*quotes around.*"10B"'),
        ("2_000_000", '"2 GB"', "tokens is '2 GB'"),
        ("2_000_000", '"1,5M"', "tokens is '1,5M'"),
        ("2_000_000", "-1", "tokens is -1"),
        ("2_000_000", "true", "tokens is True"),
        ("0.75", "0,75", "line 5.*with a point"),
        ("0.75", "nan", "source 'web': weight is nan"),
        ('"data/web.txt"', "“data/web.txt”", "straight quotes"),
        ('"data/web.txt"', '"data\\web.txt"', "single quotes"),
        ("web.txt", "wbe.txt", "source 'web'.*wbe.txt.*Check the path"),
        ("weight = 0.75", "wieght = 0.75", "Did you mean weight"),
        ("weight = 0.75", "weight: 0.75", "key = value"),
        ("weight = 0.25", "weight = 0.25\nseed = 1", "goes at the top"),
        ("weight = 0.25", "weight = 0.25\nweight = 1", "each key once"),
        ("weight = 0.25", "weight = 0", "no stage draws on the source 'code'"),
        (
            "weight = 0.75",
            "weight = 0.75\nsynthetic = true",
            "75.0% of the tokens, and max_synthetic is 50.0%",
        ),
        ("weight = 0.75", 'weight = 0.75\nformat = "excel"', ": format 'excel' is unknown"),
        ("weight = 0.75", 'template = "{{ prompt }}"', "single braces"),
        ("weight = 0.75", 'where = { quality = { min = "high" } }', "min and a max"),
        ("weight = 0.75\n", "weight = 75\n[sources.more]\npath = 'data'\n", "leaves nothing for more"),
        ("sources.code", "sources.web", "its own name"),
        ("max_synthetic = 0.5", "temperature = 3", "leave the weights out"),
        ("max_synthetic = 0.5", "validation = 5", "validation is 5"),
        (
            "0.25",
            "0.25\n[[stages]]\nweights = { wbe = 1 }",
            "stage 1: there is no source 'wbe'. Did you mean web",
        ),
        ("0.25", '0.25\n[[stages]]\ntokens = "1M"', "stages ask for 1,000,000 tokens"),
        ("0.25", "0.25\n[[stages]]\nmin_length = 9\nmax_length = 3", "Swap them"),
        (CLEAN, "", "no source"),
        (CLEAN, 'sources = ["web.txt"]', "where a table of keys belongs"),
        ("2_000_000", "200.000", "tokens is 200.0.*no point"),
        ("2_000_000", "2.000.000", "line 1.*large numbers as 1_000"),
        ("0.75", '"0,750"', "weight is '0,750'"),
        ("0.75", "1e-320", "weight is 1e-320"),
        ("weight = 0.25", 'weight = 25\n[sources.more]\npath = "data"\nweight = "5%"', "'5%' and another 25"),
        ("0.25", "0.25\n[[stages]]\nweights = { web = 0,7, code = 0,3 }", "line 10.*with a point"),
        ("0.25", '0.25\n[[stages]]\nweights = { "web": 1 }', "key = value"),
        ('"data/web.txt"', '"data\\new.txt"', "control code.*single quotes"),
        ('"data/web.txt"', '"a.txt", "b.txt"', "list in brackets"),
        ("0.75", "", "line 5.*Give the key a value"),
        (CLEAN, '{"sources": {"web": {"path": "web.txt"}}}', "looks like JSON"),
        (CLEAN, "sources:\n  - path: web.txt", "looks like YAML"),
        (CLEAN, "{\\rtf1\\ansi tokens = 5}", "not plain text"),
        (CLEAN, "[[sources]]\n" * 1001, "at most 1,000"),
    ],
    ids=lambda value: value[:24],
)
def test_a_mistake_is_named_with_its_place(read, old, new, message):
    with pytest.raises(InputError, match=rf"recipe\.toml.*{message}"):
        read(CLEAN.replace(old, new))


def test_text_in_an_old_encoding_is_not_guessed(read):
    with pytest.raises(InputError, match="under 'name' is not UTF-8"):
        read(f'{CLEAN}[[stages]]\nname = "früh"'.encode("cp1252"))


def test_a_recipe_from_python_takes_paths_and_numpy_numbers(tmp_path):
    (path := tmp_path / "a.txt").write_text("a")
    recipe = read_recipe(
        {"tokens": np.int64(5000), "sources": {"a": {"path": path, "weight": np.float32(2)}}}
    )
    assert (recipe.stages[0].tokens, recipe.stages[0].shares) == (5000, {"a": 1})


def test_a_tiny_weight_does_not_hide_a_stage_without_documents(tmp_path):
    (path := tmp_path / "a.txt").write_text("a")
    sources = {"a": {"path": path, "weight": 1e-9}, "b": {"path": path}}
    with pytest.raises(InputError, match="no training documents of 99 tokens or more"):
        fewtok.mix({"sources": sources, "stages": [{"tokens": 2000, "min_length": 99}]}, tokenizer=narrow())


def test_a_stages_folder_keeps_letters_and_marks_and_no_path(read):
    _, (stage,) = read(CLEAN + '[[stages]]\nname = "../e\u0301 किताबें!"')
    assert stage.name == "1-é-किताबें"


def test_amounts():
    spellings = ["1.5B", "1.5 billion", "1500M tokens", "1,500,000,000", "1_500_000k", "15e8"]
    assert set(map(parse_amount, spellings)) == {1.5e9}
    assert parse_amount(".5B") == 5e8
    assert set(map(parse_amount, ["", ".", "1,5B", "1.5GB", "-1", "B", "1.500.000"])) == {None}


def spelled(path, **keys):
    fewtok.mix({"sources": {"chat": {"path": str(path)} | keys}}, path.parent / "out", tokenizer=narrow())
    return sorted(row["text"] for row in records(path.parent / "out/1-train/000000.jsonl"))


@pytest.mark.parametrize(
    ("record", "keys", "text"),
    [
        ({"messages": CHAT}, {"template": "{messages}"}, "system: \nuser: Hi {x}\n"),
        ({"messages": CHAT}, {"template": "{messages}", "turn": "<{role}>{content}"}, "<system><user>Hi {x}"),
        ({"c": [{"from": "gpt", "value": "Yes"}]}, {"template": "{c}"}, "gpt: Yes\n"),
        (
            {"m": [{"role": "user", "content": [{"text": "a"}, {"text": "b"}]}]},
            {"template": "{m}"},
            "user: ab\n",
        ),
        ({"prompt": "2+2?", "chosen": 4, "rejected": 5}, {"template": "{prompt} {{{chosen}}}"}, "2+2? {4}"),
        ({"prompt": "", "chosen": CHAT}, {"template": "{prompt}{chosen.-1.content}"}, "Hi {x}"),
    ],
)
@pytest.mark.parametrize("suffix", ["jsonl", "parquet"])
def test_a_template_spells_instruction_and_preference_records(record, keys, text, suffix, tmp_path):
    path = write_records(tmp_path / f"data.{suffix}", [record])
    if suffix == "parquet":
        pyarrow.parquet.write_table(pyarrow.Table.from_pylist([record]), path)
    assert spelled(path, **keys) == [text]


def test_a_table_takes_a_template_and_a_range(tmp_path):
    (path := tmp_path / "data.csv").write_text("Prompt;chosen;score\na;b;0.9\nc;d;0.2\n")
    assert spelled(path, template="{prompt}: {chosen}", where={"score": {"min": 0.5}}) == ["a: b"]


def test_a_record_that_does_not_fit_is_named_or_skipped(tmp_path):
    path = write_records(tmp_path / "data.jsonl", [{"prompt": "a", "chosen": "b"}, {"prompt": "c"}])
    with pytest.raises(InputError, match="need a template"):
        spelled(path)
    with pytest.raises(InputError, match=r"line 2: there is no field 'chosen'.*on_error = \"skip\""):
        spelled(path, template="{prompt}{chosen}")
    with pytest.warns(FewtokWarning, match="Skipped 1"):
        assert spelled(path, template="{prompt}{chosen}", on_error="skip") == ["ab"]


def test_a_folder_is_no_recipe():
    with pytest.raises(InputError, match="Give a TOML file"):
        read_recipe(Path())
