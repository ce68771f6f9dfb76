"""`verify` on folders whose files for Hugging Face were edited, with transformers as the witness."""

import json
import shutil

import pytest
import tokenizers
from prose import prose
from small_tokenizers import CHAT
from stored_files import FIXTURES
from transformers import AutoTokenizer

import fewtok
from fewtok.certificate import FILE_NAME
from fewtok.runtime.errors import CheckFailed, FewtokWarning
from fewtok.tokenizer.transformers_files import files_in
from fewtok.verification.export_files import check_export

TEXTS = prose(6)
PROBES = [f"{TEXTS[0]} Zebra cafe\u0301 <s> <|user|> x</s>", "short"]
DEFINITION, CONFIG, MAP = "tokenizer.json", "tokenizer_config.json", "special_tokens_map.json"
ZEBRA = {"content": "Zebra", "single_word": False, "lstrip": False, "rstrip": False, "normalized": False}
ZEBRA |= {"special": False}


@pytest.fixture(scope="module", params=["convex", "bpe"])
def trained(request, tmp_path_factory):
    path = tmp_path_factory.mktemp("trained")
    options = {"method": request.param, "certify": True, "special": CHAT, "threads": 1}
    fewtok.train(texts=TEXTS, vocab_size=290, **options).save(path)
    return path


@pytest.fixture
def folder(trained, tmp_path):
    return shutil.copytree(trained, tmp_path / "folder")


def behaviour(folder):
    """All the ids that the two libraries give unasked, or None if one refuses the folder."""
    try:
        auto = AutoTokenizer.from_pretrained(folder)
        plain = tokenizers.Tokenizer.from_file(str(folder / DEFINITION))
        chats = [[{"role": "user", "content": text}] for text in PROBES]
        return [
            auto(PROBES)["input_ids"],
            auto(*PROBES)["input_ids"],
            [auto.apply_chat_template(chats, tools=tools)["input_ids"] for tools in (None, [{"a": 1}])],
            [row.ids for row in plain.encode_batch(PROBES)],
            (len(auto), auto.bos_token_id, auto.eos_token_id, auto.pad_token_id),
            auto.decode(range(256, 290)),
        ]
    except Exception:  # the libraries raise plain exceptions
        return None


def edit(name, change):
    """`change` is a function that alters the file's JSON, fields to set in it, or its whole text."""

    def apply(folder):
        (path := folder / name).parent.mkdir(exist_ok=True)
        fields = json.loads(path.read_bytes()) if path.exists() and not isinstance(change, str) else {}
        fields.update(change) if isinstance(change, dict) else callable(change) and change(fields)
        path.write_text(change if isinstance(change, str) else json.dumps(fields))

    return apply


def saved_again(change=lambda auto: None, **options):
    def apply(folder):
        change(auto := AutoTokenizer.from_pretrained(folder, **options))
        auto.save_pretrained(folder)

    return apply


def removed(*names):
    return lambda folder: [(folder / name).unlink() for name in names]


def both(*changes):
    return lambda folder: [change(folder) for change in changes]


def cut_in_fours(definition):
    split = definition["pre_tokenizer"].get("pretokenizers", [definition["pre_tokenizer"]])[0]
    split["pattern"]["Regex"] = "...."


def lower_case(definition):
    steps = [{"type": "Lowercase"}, *filter(None, [definition["normalizer"]])]
    definition["normalizer"] = {"type": "Sequence", "normalizers": steps}


def swap_texts(definition):
    definition["post_processor"]["pair"].reverse()


TRUNCATION = {"direction": "Right", "max_length": 4, "strategy": "LongestFirst", "stride": 0}
HARMFUL = {
    "pattern": (DEFINITION, edit(DEFINITION, cut_in_fours)),
    "pre-tokenizer": (DEFINITION, edit(DEFINITION, {"pre_tokenizer": {"type": "FixedLength", "length": 3}})),
    "normalizer": (DEFINITION, edit(DEFINITION, lower_case)),
    "truncation": (DEFINITION, edit(DEFINITION, {"truncation": TRUNCATION})),
    "padding": (DEFINITION, saved_again(lambda auto: auto(PROBES, padding=True))),
    "added": (DEFINITION, saved_again(lambda auto: auto.add_tokens(["Zebra"]))),
    "stripping": (DEFINITION, edit(DEFINITION, lambda d: d["added_tokens"][0].update(lstrip=True))),
    "reordered": (DEFINITION, edit(DEFINITION, lambda d: d["added_tokens"].reverse())),
    "bos": (DEFINITION, saved_again(add_bos_token=True)),
    "pair": (DEFINITION, both(saved_again(), edit(DEFINITION, swap_texts))),
    "decoder": (DEFINITION, edit(DEFINITION, {"decoder": None})),
    "unknown-key": (DEFINITION, edit(DEFINITION, {"note": 1})),
    "no-definition": (DEFINITION, removed(DEFINITION)),
    "no-config": (CONFIG, removed(CONFIG)),
    "class": (CONFIG, edit(CONFIG, {"tokenizer_class": "GPT2Tokenizer"})),
    "code": (CONFIG, edit(CONFIG, {"auto_map": {"AutoTokenizer": [None, None]}})),
    "other-file": (CONFIG, edit(CONFIG, {"fast_tokenizer_files": ["tokenizer.4.0.json"]})),
    "split-specials": (CONFIG, edit(CONFIG, {"split_special_tokens": True})),
    "sanitized": (CONFIG, edit(CONFIG, {"sanitize_control_tokens": True})),
    "other-end": (CONFIG, edit(CONFIG, {"eos_token": "<s>"})),
    "end-by-name": (CONFIG, edit(CONFIG, {"extra_special_tokens": {"eos_token": "<s>"}})),
    "no-end": (CONFIG, edit(CONFIG, {"eos_token": None})),
    "new-role": (CONFIG, edit(CONFIG, {"image_token": "Zebra"})),
    "new-special": (CONFIG, edit(CONFIG, {"extra_special_tokens": ["Zebra"]})),
    "listed": (CONFIG, edit(CONFIG, lambda c: c["added_tokens_decoder"].update({"290": ZEBRA}))),
    "listed-flag": (CONFIG, edit(CONFIG, lambda c: c["added_tokens_decoder"]["283"].update(rstrip=True))),
    "map": (MAP, both(saved_again(), edit(MAP, {"eos_token": "<old>"}))),
    "setting-in-map": (MAP, both(saved_again(), edit(MAP, {"split_special_tokens": True}))),
    "older-list": ("added_tokens.json", both(saved_again(), edit("added_tokens.json", {"Zebra": 290}))),
    "template": ("chat_template.jinja", edit("chat_template.jinja", "{{ messages[0].content }}")),
    "no-template": ("chat_template.jinja", both(saved_again(), removed("chat_template.jinja"))),
    "in-config": (CONFIG, both(removed("chat_template.jinja"), edit(CONFIG, {"chat_template": "{{ 1 }}"}))),
    "default": ("default.jinja", edit("additional_chat_templates/default.jinja", "{{ 1 }}")),
    "tools": ("tool_use.jinja", edit("additional_chat_templates/tool_use.jinja", "{{ 1 }}")),
    "qwen": ("config.json", edit("config.json", {"model_type": "qwen2"})),
    "model-name": ("config.json", edit("config.json", {"model_type": "gpt2", "model_name": "phi3"})),
}


def reformatted(folder):
    for path in folder / DEFINITION, folder / CONFIG:
        text = json.dumps(json.loads(path.read_bytes()), indent="\t", sort_keys=True)
        path.write_text(text.replace("-1.0", "-1"), newline="\r\n")


def as_older_libraries_save(definition):
    model = definition["model"]
    model.pop("byte_fallback"), model.pop("ignore_merges", None)
    if "merges" in model:
        model["merges"] = [" ".join(pair) for pair in model["merges"]]


HARMLESS = {
    "saved-again": saved_again(),
    "saved-with-limits": saved_again(model_max_length=2048, padding_side="left", unk_token="</s>"),
    "reformatted": reformatted,
    "older": edit(DEFINITION, as_older_libraries_save),
    "note": edit(
        CONFIG, {"description": "ours", "add_bos_token": False, "auto_map": {"AutoProcessor": "a.B"}}
    ),
    "map": both(saved_again(), edit(MAP, {"eos_token": ZEBRA | {"content": "</s>", "special": True}})),
    "last-line": edit("chat_template.jinja", CHAT.chat_template + "\r\n"),
    "named": edit("additional_chat_templates/rag.jinja", "{{ 1 }}"),
    "llama": edit("config.json", {"model_type": "llama", "tokenizer_class": "LlamaTokenizer"}),
    "unread": both(edit("vocab.json", {"a": 0}), edit("tokenizer.model", "stale")),
}


@pytest.mark.parametrize("name", HARMFUL)
def test_what_changes_the_ids_fails(name, trained, folder):
    file, change = HARMFUL[name]
    change(folder)
    assert behaviour(folder) != behaviour(trained)
    with pytest.raises(CheckFailed, match=file):
        fewtok.verify(folder, texts=TEXTS)


@pytest.mark.parametrize("name", HARMLESS)
def test_what_leaves_them_passes(name, trained, folder, recwarn):
    HARMLESS[name](folder)
    assert behaviour(folder) == behaviour(trained) is not None
    assert fewtok.verify(folder, texts=TEXTS).tokens == fewtok.load(folder).certificate.tokens
    assert not [each for each in recwarn if each.category is FewtokWarning]


@pytest.mark.parametrize("name", ["truncation", "added", "split-specials", "new-role", "qwen"])
@pytest.mark.parametrize("whole", [True, False], ids=["folder", "export"])
@pytest.mark.parametrize("moved", [True, False], ids=["moved", "in-place"])
def test_a_given_certificate_vouches_for_the_files_too(name, whole, moved, trained, folder, tmp_path):
    proof = shutil.copy(trained / FILE_NAME, tmp_path) if moved else trained / FILE_NAME
    if not whole:
        removed("fewtok.json", "manifest.json", FILE_NAME)(folder)
    assert fewtok.verify(folder, texts=TEXTS, certificate=proof).lower_bound
    HARMFUL[name][1](folder)
    with pytest.raises(CheckFailed):
        fewtok.verify(folder, texts=TEXTS, certificate=proof)


def test_the_export_of_a_phrase_tokenizer_is_checked_by_its_folder(tmp_path):
    tok = fewtok.train(texts=TEXTS, vocab_size=290, phrases=True, output=tmp_path / "ours", threads=1)
    tok.export(copy := tmp_path / "copy")
    proof = tmp_path / "ours" / "certificate-phrases.safetensors"
    assert fewtok.verify(copy, texts=TEXTS, certificate=proof).stages
    edit(DEFINITION, cut_in_fours)(copy)
    with pytest.raises(CheckFailed, match="pre_tokenizer"):
        fewtok.verify(copy, texts=TEXTS, certificate=proof)


@pytest.mark.parametrize("form", ["{}", "file://{}"])
def test_the_command_exits_1(cli, form, folder, tmp_path):
    (corpus := tmp_path / "corpus.jsonl").write_text("".join(json.dumps({"text": t}) + "\n" for t in TEXTS))
    assert cli("verify", form.format(folder), corpus).exit_code == 0
    HARMFUL["tools"][1](folder)
    assert cli("verify", form.format(folder), corpus).exit_code == 1


def test_files_that_cannot_change_ids_now_are_warned_of(trained, folder):
    edit(MAP, {"eos_token": "<old>"})(folder)
    assert behaviour(folder) == behaviour(trained)
    with pytest.warns(FewtokWarning, match="special_tokens_map.json adds.*'<old>'"):
        fewtok.verify(folder, texts=TEXTS)
    removed(MAP)(folder)
    (folder / CONFIG).write_text((folder / CONFIG).read_text(), "utf-8-sig")
    with pytest.warns(FewtokWarning, match="byte-order mark"):
        fewtok.verify(folder, texts=TEXTS)


def test_a_vacant_role_may_go_to_a_special_that_the_template_does_not_write(tmp_path):
    specials = fewtok.Specials.of(chat_template="{{ bos_token }}{{ messages }}")
    with pytest.warns(FewtokWarning, match="uses bos_token"):
        fewtok.train(texts=TEXTS, vocab_size=270, special=specials, output=tmp_path, threads=1)
    saved_again(pad_token="<|endoftext|>")(tmp_path)
    fewtok.verify(tmp_path, texts=TEXTS)
    saved_again(bos_token="<|endoftext|>")(tmp_path)
    with pytest.raises(CheckFailed, match="bos_token"):
        fewtok.verify(tmp_path, texts=TEXTS)


def test_the_files_of_earlier_releases_pass():
    folder = FIXTURES / "tokenizer-v1-exported"
    check_export(own := fewtok.load(folder), files_in(folder))
    assert "added_tokens_decoder" not in (folder / CONFIG).read_text()
    assert own.specials.chat_template and not (folder / "chat_template.jinja").exists()
