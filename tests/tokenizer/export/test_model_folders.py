"""Our files among a model's: beside its config.json, and over what an earlier tokenizer left."""

import json
import shutil

import pytest
from small_tokenizers import CHAT, CHAT_TEMPLATE, of_symbols, shuffled, tiny
from transformers import AutoTokenizer, PreTrainedConfig, PreTrainedTokenizerFast
from transformers.models.auto import configuration_auto, tokenization_auto

from fewtok.runtime.errors import FewtokWarning
from fewtok.tokenizer import Alphabet, Specials
from fewtok.verification.export_files import OVERRULING_NAMES, OVERRULING_TYPES

TEXT = "the ok cafe\u0301 12345 🦉<|user|>"
SHORT = " ?[a-z]+"  # a named rule's pattern takes longer to compile than all the rest
CLASSES = tokenization_auto.TOKENIZER_MAPPING_NAMES
TYPES = sorted({*configuration_auto.CONFIG_MAPPING_NAMES, *CLASSES, "not-yet-invented"})
# AutoTokenizer tells two types apart only by these.
ONE_OF_EACH = {
    (CLASSES.get(name), name in tokenization_auto.MODELS_WITH_INCORRECT_HUB_TOKENIZER_CLASS): name
    for name in TYPES
}.values()
KINDS = {
    "fewest": lambda: tiny(split=SHORT, specials=CHAT),
    "merges": lambda: tiny("merges", specials=CHAT),
    "no-specials": lambda: tiny("merges", split="gpt2", specials=Specials.of([])),
    "untranslated": lambda: tiny(split=r"(?<=a)[a-z]+| ?[a-z]+", specials=CHAT),
    "any-order": lambda: shuffled(tiny(split=SHORT, specials=CHAT)),
    "dna-fewest": lambda: of_symbols(Alphabet.dna(), [0, 1, 2, 3]),
    "dna-merges": lambda: of_symbols(Alphabet.dna(), [0, 1, 2, 3], "merges"),
}


def refusing(tok, folder, model_types):
    """The types beside which AutoTokenizer refuses the folder. Beside all others it gives our ids."""
    text, refused = TEXT if tok.split else "acgtACGTNAAAA", set()
    expected = tok.encode(text, allowed_special="all"), tok.vocab_size, tok.eos_id
    for name in model_types:
        config = PreTrainedConfig()  # importing each type's own class would take a minute
        config.model_type = name
        try:
            theirs = AutoTokenizer.from_pretrained(folder, config=config)
        except Exception:  # each class fails in its own way
            refused.add(name)
        else:
            assert (theirs.encode(text), len(theirs), theirs.eos_token_id) == expected, name
    return refused


def test_every_model_type_gives_our_ids_or_an_error(tmp_path):
    (tok := tiny(split=SHORT, specials=CHAT)).save(tmp_path)
    assert len(TYPES) > 400
    assert refusing(tok, tmp_path, TYPES) == OVERRULING_TYPES
    assert tokenization_auto.MODELS_WITH_INCORRECT_HUB_TOKENIZER_CLASS == OVERRULING_NAMES


@pytest.mark.parametrize("kind", KINDS)
def test_so_does_every_kind_of_tokenizer_also_when_saved_again(kind, tmp_path):
    (tok := KINDS[kind]()).save(tmp_path / "ours")
    assert refusing(tok, tmp_path / "ours", ONE_OF_EACH) <= OVERRULING_TYPES
    AutoTokenizer.from_pretrained(tmp_path / "ours").save_pretrained(tmp_path / "again")
    assert refusing(tok, tmp_path / "again", ["llama", "gpt2", *OVERRULING_TYPES]) == OVERRULING_TYPES


@pytest.mark.parametrize("kind", ["fewest", "merges"])
@pytest.mark.parametrize("trust", [False, True])
def test_a_config_in_the_folder(kind, trust, tmp_path):
    (tok := KINDS[kind]()).save(tmp_path)
    ids = tok.encode(TEXT, allowed_special="all")
    (tmp_path / "config.json").write_text('{"model_type": "qwen3"}')
    assert AutoTokenizer.from_pretrained(tmp_path, trust_remote_code=trust).encode(TEXT) == ids
    (tmp_path / "config.json").write_text('{"model_type": "qwen2"}')
    with pytest.raises(AttributeError, match="model conflicts with the method model in Qwen2Tokenizer"):
        AutoTokenizer.from_pretrained(tmp_path, trust_remote_code=trust)
    assert PreTrainedTokenizerFast.from_pretrained(tmp_path).encode(TEXT) == ids
    tok.export(tmp_path / "tokenizer")
    assert AutoTokenizer.from_pretrained(tmp_path, subfolder="tokenizer").encode(TEXT) == ids


STALE = {
    "chat_template.jinja": "old {{ messages }}",
    "special_tokens_map.json": json.dumps({"eos_token": "<old>", "unk_token": "<unk>"}),
    "added_tokens.json": json.dumps({"ok the": 300}),
}


def leave(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content)


def check_ours_win(tok, folder):
    theirs = AutoTokenizer.from_pretrained(folder)
    assert (len(theirs), theirs.eos_token_id, theirs.unk_token) == (tok.vocab_size, tok.eos_id, None)
    assert theirs.chat_template == tok.specials.chat_template
    assert theirs.encode("ok the") == tok.encode("ok the")


@pytest.mark.parametrize("specials", [CHAT, Specials.of([], chat_template=CHAT_TEMPLATE)])
def test_our_files_win_when_copied_over_a_models(specials, tmp_path):
    (tok := tiny(specials=specials)).save(tmp_path / "ours")
    leave(tmp_path / "model", STALE)
    check_ours_win(tok, shutil.copytree(tmp_path / "ours", tmp_path / "model", dirs_exist_ok=True))


@pytest.mark.parametrize("write", ["save", "export"])
@pytest.mark.parametrize("specials", [CHAT, Specials.of()])
def test_they_win_after_overwrite_and_the_old_ones_are_kept(write, specials, tmp_path):
    folder, stale = tmp_path / "model", STALE | {"additional_chat_templates/default.jinja": "older {{ 1 }}"}
    getattr(tiny("merges"), write)(folder)
    leave(folder, stale)
    with pytest.warns(FewtokWarning, match="is kept as"):
        getattr(tok := tiny(specials=specials), write)(folder, overwrite=True)
    check_ours_win(tok, folder)
    assert {name: (folder / f"{name}~").read_text() for name in stale} == stale


@pytest.mark.parametrize("write", ["save", "export"])
def test_our_own_template_goes_with_its_tokenizer(write, tmp_path, recwarn):
    getattr(tiny(specials=CHAT), write)(tmp_path / "out")
    getattr(tiny(), write)(tmp_path / "out", overwrite=True)
    assert not [*(tmp_path / "out").glob("chat*"), *recwarn]
