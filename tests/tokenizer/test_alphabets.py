"""Tokenizers of DNA and market events, and ids in any order."""

import json
import pickle
import random
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from encoder_twins import slow_fewest, slow_ranks
from small_tokenizers import BYTES, CHAT, of_symbols, shuffled, tiny

from fewtok import InputError, Specials, Tokenizer, load
from fewtok.certificate import Certificate
from fewtok.runtime.arrays import Ragged, offsets_of
from fewtok.tokenizer import Alphabet

FIXTURES = Path(__file__).resolve().parents[1] / "fixtures"
DNA, MARKET = Alphabet.dna(), Alphabet.market(7500, {"edges": (0.5, 1.5)})
# The market's lie either side of each change in the first and second bytes of their spelling.
USED = {DNA: [0, 1, 2, 3], MARKET: [0, 63, 64, 511, 512, 4608, 7499]}

every_alphabet = pytest.mark.parametrize("alphabet", USED, ids=str)
every_segmentation = pytest.mark.parametrize("segmentation", ["fewest", "merges"])


def ragged(rows):
    values = np.array([symbol for row in rows for symbol in row], np.int64)
    return Ragged(values, offsets_of(np.array([len(row) for row in rows])))


def test_dna_folds_case_rna_and_ambiguous_letters():
    assert (
        DNA.spell(DNA.symbols("ACGTN acgtn uU RYKMswbdhv -.*".replace(" ", "")))
        == b"ACGTN" * 2 + b"TT" + b"N" * 13
    )


@pytest.mark.parametrize(
    ("alphabet", "text", "place"), [(DNA, "AC\nGT", 3), (DNA, "ACé", 3), (MARKET, "一a", 2)]
)
def test_a_foreign_character_is_named_with_its_place(alphabet, text, place):
    tok = of_symbols(alphabet, USED[alphabet])
    with pytest.raises(InputError, match=f"^Character {place}, "):
        tok.encode(text)
    with pytest.raises(InputError, match=f"^Text 1: Character {place}, "):
        tok.encode_batch([text[:1], text])


def test_an_alphabet_equals_its_saved_copy_and_no_other():
    assert Alphabet.from_json(json.loads(json.dumps(MARKET.to_json()))) == MARKET
    assert Alphabet.market(7500, {"edges": [0.5, 1.6]}) != MARKET
    with pytest.raises(InputError, match="plain JSON"):
        Alphabet.market(10, {"edges": [float("inf")]})


@every_alphabet
@every_segmentation
def test_ids_are_those_of_the_slow_twins(alphabet, segmentation):
    tok, chance = of_symbols(alphabet, USED[alphabet], segmentation), random.Random(1)
    rows = [chance.choices([*USED[alphabet], 4], k=length) for length in (0, 1, 2, 9, 21, 22, 64, 130, 0)]
    rows += [chance.choices(USED[alphabet], k=150), [0] * 99]
    if segmentation == "fewest":
        ids = {tuple(tok.tokens[id].tolist()): id for id in range(len(tok.tokens))}
        expected = [slow_fewest(ids, tuple(row)) for row in rows]
    else:
        made = {tuple(pair): id for id, pair in enumerate(tok.merges.tolist(), alphabet.size)}
        expected = [slow_ranks(made, row) for row in rows]
    texts = [alphabet.spell(row).decode() for row in rows]
    assert sum(map(len, expected)) < 0.8 * sum(map(len, rows))
    assert tok.encode_symbols(ragged(rows)).tolist() == expected
    assert tok.encode_batch(texts, threads=2).tolist() == [*map(tok.encode, texts)] == expected
    assert [*map(tok.decode, expected)] == texts
    assert [tok.decode_symbols(row).tolist() for row in expected] == rows


@every_alphabet
def test_specials_and_offsets(alphabet):
    tok = of_symbols(alphabet, USED[alphabet], specials=CHAT)
    text = "<|user|>".join([alphabet.spell(USED[alphabet] * 3).decode()] * 2)
    ids, spans = tok.encode_with_offsets(text, allowed_special="all", add_eos=True)
    assert [text.encode()[slice(*span)] for span in spans] == [*map(tok.token_bytes, ids[:-1]), b""]
    assert tok.encode_batch([text], allowed_special="all", add_eos=True).tolist() == [ids]
    assert tok.token_lengths[ids].sum() == 6 * len(USED[alphabet])


@every_alphabet
@every_segmentation
def test_saved_and_pickled_copies_agree(alphabet, segmentation, tmp_path):
    tok = of_symbols(alphabet, USED[alphabet], segmentation)
    tok.save(tmp_path / "tok")
    text = alphabet.spell(random.Random(0).choices(USED[alphabet], k=200))
    for copy in load(tmp_path / "tok"), pickle.loads(pickle.dumps(tok)):
        assert (copy.alphabet, copy.split, copy.encode(text)) == (alphabet, None, tok.encode(text))


def test_a_market_says_that_it_has_no_export(cli, tmp_path):
    tiny().save(tmp_path / "tok")
    of_symbols(MARKET, USED[MARKET]).save(tmp_path / "tok", overwrite=True)
    assert not (tmp_path / "tok" / "tokenizer.json").exists()
    run = cli("export", tmp_path / "tok", "-o", tmp_path / "out")
    assert (run.exit_code, "has no export" in run.stderr, (tmp_path / "out").exists()) == (2, True, False)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (
            lambda: Tokenizer(None, ragged([[0], [1], [2], [3], [4], [0, 4]]), alphabet=DNA),
            "Token 5 holds an N",
        ),
        (lambda: Tokenizer(None, ragged([[0], [1], [2], [3], [5]]), alphabet=DNA), "not bases"),
        (lambda: Tokenizer("words", ragged([[0], [1], [2], [3], [4]]), alphabet=DNA), "no split rule"),
        (lambda: of_symbols(DNA, [0, 1]).encode_symbols(ragged([[0, 5]])), "from 0 to 4"),
        (lambda: Tokenizer(None, ragged([[4], [3], [2], [1], [0]]), alphabet=DNA, merges=[]), "must be the"),
        (lambda: Tokenizer("words", Ragged.of_bytes([b"", *BYTES]), retired={0: "no"}), "retired id 0"),
    ],
)
def test_what_does_not_fit_the_alphabet_is_refused(build, message):
    with pytest.raises(InputError, match=message):
        build()


def test_ids_in_any_order_cut_as_the_usual_order_does(tmp_path):
    usual, text = tiny(specials=CHAT), "the ok the<|user|>then 🦉 the</s>"
    shuffled(usual).save(tmp_path / "tok")
    tok = pickle.loads(pickle.dumps(load(tmp_path / "tok")))
    assert min(tok.special_ids.values()) < 256 and tok.vocab_size == usual.vocab_size
    expected = [*map(usual.token_bytes, usual.encode(text, allowed_special="all"))]
    for _ in range(2):  # the second time from the cache
        assert [*map(tok.token_bytes, ids := tok.encode(text, allowed_special="all"))] == expected
    assert tok.decode(ids, skip_special=True) == "the ok thethen 🦉 the"
    assert tok.token_lengths[ids].sum() == len("the ok thethen 🦉 the".encode())


def test_version_1_is_saved_again_as_version_3_and_nothing_else_changes(tmp_path):
    load(FIXTURES / "tokenizer-v1").save(tmp_path / "plain")
    old = (FIXTURES / "tokenizer-v1/fewtok.json").read_bytes()
    assert (tmp_path / "plain/fewtok.json").read_bytes() == old.replace(b'"version": 1', b'"version": 3')
    shuffled(tiny()).save(tmp_path / "other")
    assert json.loads((tmp_path / "other/fewtok.json").read_bytes())["version"] == 3


def test_the_fixtures_of_version_2_open():
    dna, market, mixed = (
        load(FIXTURES / f"tokenizer-v2/{name}.json") for name in ("dna", "market", "any-order")
    )
    assert dna.encode("acguNAC", add_eos=True) == [7, 4, 5, 8]
    assert market.encode_symbols(ragged([[2, 0, 1, 1]])).tolist() == [[3, 1]]
    assert market.alphabet.settings == {"edges": [0.5]}
    assert mixed.encode("<s>ok  ", allowed_special="all") == [0, 259, 258]
    assert (mixed.decode([1, 2]), mixed.vocab_size) == ("  \x00", 260)


def test_the_fixture_of_version_3_opens():
    tok = load(FIXTURES / "tokenizer-v3/ranks.json")
    assert tok.looks_up and tok.encode("then the owl owls") == [
        256,
        110,
        32,
        256,
        258,
        32,
        111,
        119,
        108,
        115,
    ]


def test_stage_certificates_are_saved_read_on_first_use_and_replaced(tmp_path):
    proof, folder = Certificate.load(FIXTURES / "certificate-v1.safetensors"), tmp_path / "tok"
    tiny(stage_certificates={"words": proof, "phrases": replace(proof, tokens=7)}).save(folder)
    tok = pickle.loads(pickle.dumps(load(folder)))
    assert {name: each.tokens for name, each in tok.stage_certificates.items()} == {
        "phrases": 7,
        "words": proof.tokens,
    }
    assert tok.certificate is None

    (folder / "certificate-words.safetensors").write_bytes(b"damaged")
    assert load(folder).encode("ok") == [259]
    with pytest.raises(InputError, match="certificate-words"):
        dict(load(folder).stage_certificates)
    tiny(specials=Specials.of()).save(folder, overwrite=True)
    assert not list(folder.glob("certificate*"))
    with pytest.raises(InputError, match="cannot name a stage"):
        tiny(stage_certificates={"../words": proof})


def test_inspect_shows_bases_and_symbol_numbers(cli, tmp_path):
    (tmp_path / "reads.fastq").write_text("@first\nacguNAC\n+\nIIIIIII\n@second\nAA\n+\nII\n")
    dna, market = (FIXTURES / f"tokenizer-v2/{name}.json" for name in ("dna", "market"))
    for arguments in ["acgu\nNAC\n"], ["--file", tmp_path / "reads.fastq"]:
        shown = cli("inspect", dna, *arguments).stdout
        assert "|ACGT|N|AC|" in shown and "Bases per token  2.33" in shown
    assert "|2+0+1|1|" in cli("inspect", market, "2 0 1 1").stdout
    assert "no export" in cli("inspect", market).stdout
