"""What the files beside a tokenizer.json add to it, on disk and on a stand-in for the Hub."""

import json
import pickle
import threading
from hashlib import sha1
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from huggingface_hub import constants
from huggingface_hub.utils import _http
from small_tokenizers import CHAT, tiny
from transformers import AutoTokenizer

from fewtok.runtime.errors import InputError
from fewtok.tokenizer.backends import open_tokenizer
from fewtok.tokenizer.backends.import_vocabulary import import_vocabulary

CONFIG, MAP, ADDED = "tokenizer_config.json", "special_tokens_map.json", "added_tokens.json"
TEXT = "the zork ok, a zorks <think> the<end>"


def listed(id, text, **flags):
    return {str(id): {"content": text, "special": False, "normalized": False} | flags}


ADDITIONS = {
    "config": {CONFIG: {"added_tokens_decoder": listed(264, "<think>") | listed(263, "zork")}},
    "gap": {CONFIG: {"added_tokens_decoder": listed(900, "zork", lstrip=True, single_word=True)}},
    "known": {CONFIG: {"added_tokens_decoder": listed(263, "ok") | listed(264, "zork")}},
    "roles": {CONFIG: {"pad_token": "<pad>", "eos_token": "<end>", "image_token": "<image>"}},
    "extra": {CONFIG: {"additional_special_tokens": ["<b>", "<a>"], "unk_token": "<unk>"}},
    "older": {ADDED: {"zork": 264, "<end>": 263}, MAP: {"eos_token": {"content": "<end>"}}},
    "map": {CONFIG: {"eos_token": "<|endoftext|>"}, MAP: {"additional_special_tokens": ["<a>"]}},
    "outranked": {CONFIG: {"added_tokens_decoder": {}}, ADDED: {"zork": 263}, MAP: {"eos_token": "<end>"}},
}


@pytest.mark.parametrize("name", ADDITIONS)
@pytest.mark.parametrize("segmentation", ["fewest", "merges"])
def test_a_folder_has_the_ids_of_autotokenizer(name, segmentation, tmp_path):
    tiny(segmentation).export(tmp_path)
    for file, fields in ({CONFIG: {}} | ADDITIONS[name]).items():
        (tmp_path / file).write_text(json.dumps(fields))
    theirs, opened = AutoTokenizer.from_pretrained(tmp_path), open_tokenizer(tmp_path)
    for ours in opened, pickle.loads(pickle.dumps(opened)):
        assert ours.encode_batch([TEXT]).tolist() == [theirs.encode(TEXT, split_special_tokens=True)]
        assert ours.native.get_vocab() == theirs.get_vocab()
    assert {t["content"]: t["id"] for t in opened.config["added_tokens"]} == theirs.get_added_vocab()
    assert open_tokenizer(tmp_path / "tokenizer.json").vocabulary.size == tiny().vocab_size


@pytest.mark.parametrize("in_config", [False, True])
def test_our_own_folder_is_refused_once_tokens_are_added_to_it(in_config, tmp_path):
    tiny().save(tmp_path)
    theirs = AutoTokenizer.from_pretrained(tmp_path, pad_token="<pad>")
    theirs.save_pretrained(tmp_path)
    assert open_tokenizer(tmp_path).library == "fewtok"
    if in_config:
        (tmp_path / CONFIG).write_text(json.dumps(ADDITIONS["gap"][CONFIG]))
    else:
        theirs.add_tokens(["zork"])
        theirs.save_pretrained(tmp_path)
    with pytest.raises(InputError, match="add 'zork'"):
        open_tokenizer(tmp_path)
    assert open_tokenizer(tmp_path / "fewtok.json").vocabulary.size == tiny().vocab_size


def test_the_templates_file_outranks_the_config(tmp_path):
    tiny("merges", specials=CHAT).export(tmp_path)
    (tmp_path / "chat_template.jinja").write_text("newer {{ messages }}")
    template = import_vocabulary(open_tokenizer(tmp_path), "gpt2").tokenizer.specials.chat_template
    assert template == AutoTokenizer.from_pretrained(tmp_path).chat_template != CHAT.chat_template


def test_sentencepiece_refuses_a_token_that_it_cannot_add(tmp_path):
    import sentencepiece

    with (tmp_path / "tokenizer.model").open("wb") as file:
        options = {"vocab_size": 12, "hard_vocab_limit": False, "minloglevel": 2}
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(["a b c"]), model_writer=file, **options
        )
    size = open_tokenizer(tmp_path).vocabulary.size
    (tmp_path / ADDED).write_text(json.dumps({"zork": size}))
    with pytest.raises(InputError, match="add the token 'zork'"):
        open_tokenizer(tmp_path)
    assert open_tokenizer(tmp_path / "tokenizer.model").vocabulary.size == size


@pytest.fixture(params=["hub", "mirror"])
def failing(request, tmp_path, monkeypatch):
    """By file, the status with which a local server answers the real client in place of sending it."""
    statuses, folder = {}, tmp_path / "served"
    tiny("merges", specials=CHAT).export(folder)
    AutoTokenizer.from_pretrained(folder).save_pretrained(folder)

    class Hub(BaseHTTPRequestHandler):
        def do_GET(self):
            file = folder / self.path.partition("/resolve/main/")[2]
            status = statuses.get(file.name, 200 if file.is_file() else 404)
            content = file.read_bytes() if status == 200 else b""
            self.send_response(status)
            if status == 200 or (status == 404 and request.param == "hub"):
                self.send_header("X-Repo-Commit", "0" * 40)
                self.send_header(*("ETag", sha1(content).hexdigest()) if content else MISSING)
            self.send_header("Content-Length", len(content))
            self.end_headers()
            self.wfile.write(content * (self.command == "GET"))

        do_HEAD = do_GET

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setattr(constants, "ENDPOINT", address)
        monkeypatch.setattr(
            constants, "HUGGINGFACE_CO_URL_TEMPLATE", address + "/{repo_id}/resolve/{revision}/{filename}"
        )
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
        monkeypatch.setattr(_http.time, "sleep", lambda seconds: None)  # between the client's retries
        yield statuses
        server.shutdown()


MISSING = ("X-Error-Code", "EntryNotFound")


def specials_from_hub():
    return import_vocabulary(open_tokenizer("hf:owner/tok"), "gpt2").tokenizer.specials


@pytest.mark.parametrize("name", ["tokenizer.json", CONFIG, MAP, "chat_template.jinja"])
@pytest.mark.parametrize("status", [403, 429, 503])
def test_a_file_that_the_hub_fails_to_give_is_not_taken_for_absent(failing, name, status):
    failing[name] = status
    with pytest.raises(InputError, match=f"refused its {name}"):
        specials_from_hub()
    failing.clear()
    assert specials_from_hub() == CHAT


def test_offline_the_cache_serves_what_it_knows_and_no_more(failing, monkeypatch):
    open_tokenizer("hf:owner/tok")
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert open_tokenizer("hf:owner/tok").end_id() == tiny(specials=CHAT).eos_id
    with pytest.raises(InputError, match="not in the cache"):
        specials_from_hub()
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    specials_from_hub()
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert specials_from_hub() == CHAT
