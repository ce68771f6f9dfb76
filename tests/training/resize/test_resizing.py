"""`extend` and `shrink` on our own tokenizers."""

import itertools
import json
import random
import re
import shlex
from pathlib import Path

import numpy as np
import pytest
from encoder_twins import slow_fewest
from prose import prose, telugu, write_texts
from small_tokenizers import CHAT, of_symbols, shuffled, tiny, with_tokens

import fewtok
from fewtok.corpus import Corpus
from fewtok.tokenizer import Alphabet
from fewtok.tokenizer.backends import open_tokenizer
from fewtok.training.resize.drift import measure_recut

ROOT = Path(__file__).resolve().parents[3]


def every_token(tokenizer):
    return [tokenizer.token_bytes(id) for id in range(tokenizer.vocab_size)]


@pytest.fixture(scope="module")
def english():
    return fewtok.train(texts=prose(200), vocab_size=400, method="bpe", special=CHAT)


def test_adding_200_telugu_tokens_leaves_every_old_id_its_bytes(english, tmp_path):
    texts = telugu(100)
    fewtok.extend(english, texts=texts, add=200).save(tmp_path / "more")
    more = fewtok.load(tmp_path / "more")
    assert (more.vocab_size, every_token(more)[:400]) == (600, every_token(english))
    assert (more.specials, more.special_ids) == (english.specials, english.special_ids)
    assert more.decode(english.encode(texts[0], add_eos=True)) == texts[0] + "</s>"
    assert 4 * len(more.encode(texts[0])) < len(english.encode(texts[0]))
    assert (more.segmentation, more.encode_batch(prose(5))) == ("merges", english.encode_batch(prose(5)))
    recut = fewtok.extend(english, texts=texts, add=200, recut=True).tokenizer
    assert (recut.segmentation, (np.diff(recut.token_counts[400:]) <= 0).all()) == ("fewest", True)

    saved = json.loads((tmp_path / "more/id_map.json").read_bytes())
    assert saved["old_ids"][:400] == [[id] for id in range(400)]
    assert [*map(english.decode_bytes, saved["old_ids"])] == every_token(more)
    assert "beside 137 required" in fewtok.verify(tmp_path / "more", texts=texts).scope
    with pytest.raises(fewtok.CheckFailed, match="another corpus"):
        fewtok.verify(tmp_path / "more", texts=texts[1:])


@pytest.mark.parametrize("seed", range(4))
def test_the_bounds_hold_against_brute_force_and_the_optimum_is_near(seed):
    chance = random.Random(seed)
    words = ["".join(chance.choices("abc", k=chance.randint(2, 6))) for _ in range(7)]
    texts = [word for word in words for _ in range(chance.randint(1, 9))]
    parts = sorted({w[i:j].encode() for w in words for i in range(len(w)) for j in range(i + 2, len(w) + 1)})
    had = chance.sample(parts, 6)

    def cost(tokens):
        ids = dict.fromkeys([b"a", b"b", b"c", *tokens], 0)
        return sum(len(slow_fewest(ids, word.encode())) * texts.count(word) for word in set(words))

    base = shuffled(with_tokens(*had))
    for result, best in (
        (
            fewtok.extend(base, texts=texts, add=2, unconstrained=True),
            min(cost([*had, *two]) for two in itertools.combinations(parts, 2)),
        ),
        (fewtok.shrink(base, texts=texts, vocab_size=259), min(map(cost, itertools.combinations(had, 2)))),
    ):
        tokens = len(result.tokenizer.encode_batch(texts).values)
        assert result.certificate.lower_bound <= best <= tokens == result.certificate.tokens <= 1.05 * best


def test_shrinking_keeps_the_order_and_fills_spare_room_with_the_lowest_ids(tmp_path):
    base, texts = tiny("merges", specials=CHAT), ["ok ok ok"]
    result = fewtok.shrink(base, texts=texts, vocab_size=266)
    assert every_token(result.tokenizer)[256:259] == [b"th", b"ok", b" ok"]
    assert result.old_ids.values.tolist() == [*range(257), 259, 260, *range(262, 269)]
    assert [base.token_bytes(id) for id in result.old_ids.values] == every_token(result.tokenizer)
    result.save(tmp_path / "less")
    assert "chosen from a list of 6" in fewtok.verify(tmp_path / "less", texts=texts).scope
    assert "a list of" not in fewtok.certify(tmp_path / "less", texts=texts).certificate.scope
    base.save(tmp_path / "less", overwrite=True)
    assert not (tmp_path / "less/id_map.json").exists()


def test_the_id_map_is_written_as_its_fixture_is(tmp_path):
    base = fewtok.load(ROOT / "tests/fixtures/tokenizer-v2/dna.json")
    fewtok.extend(base, texts=["ACACAC"] * 3, add=1).save(tmp_path / "more")
    assert (tmp_path / "more/id_map.json").read_bytes() == (
        ROOT / "tests/fixtures/id-map-v1.json"
    ).read_bytes()


def test_dna_is_resized_too(tmp_path):
    base, reads = of_symbols(Alphabet.dna(), [0, 1, 2, 3]), ["gattacaGATTACANgattacagattaca"] * 5
    fewtok.extend(base, texts=reads, add=1).save(tmp_path / "more")
    more = fewtok.load(tmp_path / "more")
    assert more.encode(reads[0], add_eos=True) == [46, 4, 46, 45]
    assert fewtok.verify(tmp_path / "more", texts=reads).lower_bound == 15
    assert fewtok.shrink(more, texts=reads, vocab_size=7).tokenizer.encode(reads[0]) == [6, 4, 6]


def test_the_recut_share_counts_the_bytes_of_tokens_that_moved():
    old, new = open_tokenizer(with_tokens("ab", "cd")), open_tokenizer(with_tokens("ab", "cd", "bcd", "xy"))
    recut = measure_recut(old, new, 258, Corpus(texts=["ab abcd", "xyab"]), "", 1)
    # ab| |ab|cd becomes ab| |a|bcd, and x|y|ab becomes xy|ab.
    assert (recut.bytes, recut.recut_bytes, recut.bytes_in_new_tokens) == (11, 6, 5)
    assert (recut.base_tokens, recut.tokens) == (7, 6)


def test_digits_regroup_the_rule_of_the_base():
    extended = fewtok.extend(with_tokens("ab", split="o200k"), texts=["12 12 then then"], add=1, digits=1)
    assert str(extended.tokenizer.split) == "o200k:digits=1"
    assert extended.tokenizer.encode("12") == [*b"12"]


def test_a_split_that_cuts_marks_off_is_pointed_out():
    base, texts = with_tokens("ab", split="gpt2"), telugu(20)
    with pytest.warns(fewtok.FewtokWarning, match="--split marks"):
        cut = fewtok.extend(base, texts=texts, add=150)
    whole = fewtok.extend(base, texts=texts, add=150, split="gpt2:marks")
    assert whole.certificate.tokens < cut.certificate.lower_bound


def test_a_corpus_too_small_for_the_ids_gives_fewer_with_a_warning():
    with pytest.warns(fewtok.FewtokWarning, match="1 ids were added, not 50"):
        assert fewtok.extend(tiny(), texts=["owl"], add=50).tokenizer.encode("owl") == [263]


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("extend base text.txt --add 0 -o out", "--add is 0"),
        ("extend base text.txt --add 5 -o base --overwrite", "holds the base"),
        ("extend base empty.txt --add 5 -o out", "hold no text"),
        ("extend base text.txt --add 5 -o out --ordinary absent.txt", "absent.txt"),
        ("shrink base text.txt --vocab-size 263 -o out", "the base has 263 ids"),
        ("shrink base text.txt --vocab-size 100 -o out", "from 257"),
    ],
)
def test_bad_requests_write_nothing(cli, command, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tiny().save("base")
    Path("text.txt").write_text("the owl")
    Path("empty.txt").touch()
    run = cli(*command.split())
    assert (run.exit_code, message in run.stderr, Path("out").exists()) == (2, True, False)


def test_the_examples_of_the_docs_run(cli, english, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = (ROOT / "docs/extend.md").read_text("utf-8").replace("openai-community/gpt2", "base")
    text = text.replace("2000", "50").replace("8k", "300")
    english.save("base")
    write_texts(Path("hindi.jsonl"), telugu(20))
    write_texts(Path("english.jsonl"), prose(20))
    commands = re.findall(r"^\$ fewtok (.*)", text, re.MULTILINE)
    assert commands
    for command in commands:
        run = cli(*shlex.split(command, comments=True))
        assert (run.exit_code, "No vocabulary with" in run.stdout) == (0, True), run.stderr
    result = json.loads(
        cli(*shlex.split(commands[0]), "--ordinary", "english.jsonl", "--json", "--overwrite").stdout
    )
    assert (result["vocab_size"], result["recut"]["documents"]) == (450, 20)
    exec("\n".join(re.findall(r"```python\n(.*?)```", text, re.DOTALL)), {})
