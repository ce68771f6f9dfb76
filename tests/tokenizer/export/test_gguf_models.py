"""From a model's folder to a GGUF that generates in llama.cpp what the model does in transformers."""

import json
import shutil

import gguf
import pytest
import torch
import transformers
from llama_cpp_programs import generated, token_ids
from small_tokenizers import CHAT, tiny

import fewtok

TOK = tiny("merges", split="llama3", specials=CHAT)
SHAPE = {"hidden_size": 32, "intermediate_size": 48, "num_hidden_layers": 2, "max_position_embeddings": 256}
SHAPE |= {"num_attention_heads": 4, "num_key_value_heads": 2, "initializer_range": 0.3}
LLAMA_3_1 = {"rope_type": "llama3", "rope_theta": 500.0, "original_max_position_embeddings": 32}
LLAMA_3_1 |= {"factor": 8.0, "low_freq_factor": 1.0, "high_freq_factor": 4.0}
PROMPT = "the ok theme, " * 4


def saved_model(folder, kind="llama", tok=TOK, dtype=torch.float32, shard="1GB", **settings):
    """As `Trainer` leaves it: without fewtok.json."""
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(kind, **{"vocab_size": tok.vocab_size, **SHAPE, **settings})
    model = transformers.AutoModelForCausalLM.from_config(config, dtype=dtype)
    for weight in model.parameters():
        if weight.ndim == 1:  # biases start at 0 and norms at 1, which would hide a mix-up
            weight.data += 0.2 * torch.randn_like(weight)
    model.generation_config.eos_token_id = [tok.eos_id, tok.special_ids["<|user|>"]]
    model.save_pretrained(folder, max_shard_size=shard)
    tok.save(folder / "ours")
    transformers.AutoTokenizer.from_pretrained(folder / "ours").save_pretrained(folder)
    return model


def continued(model, ids):
    ids = torch.tensor([ids])
    new = model.float().generate(ids, do_sample=False, max_new_tokens=10)[0, ids.shape[1] :].tolist()
    assert len(set(new)) > 4
    printable = [id for id in new if 0 < id < TOK.vocab_size]  # llama.cpp prints C strings
    return TOK.decode_bytes(printable, skip_special=True)


@pytest.fixture(scope="module")
def llama(tmp_path_factory):
    folder = tmp_path_factory.mktemp("llama")
    return folder, saved_model(folder, vocab_size=272, shard="40KB")


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        ("llama", {"rope_parameters": LLAMA_3_1, "tie_word_embeddings": True, "attention_bias": True}),
        ("qwen2", {"dtype": torch.bfloat16}),
        ("qwen3", {"head_dim": 16, "dtype": torch.float16}),
    ],
)
def test_llama_cpp_continues_a_text_as_the_model_does(kind, settings, llama_cpp, tmp_path):
    model = saved_model(tmp_path / "model", kind, **settings)
    (file,) = fewtok.export(tmp_path / "model", output=tmp_path / "out", format="gguf").files
    printed = generated(llama_cpp, file, "-no-cnv", "-n", "10", "-p", PROMPT)
    assert printed.startswith(continued(model, TOK.encode(PROMPT)))


def test_a_chat_gets_the_ids_of_its_template(llama, llama_cpp, cli, tmp_path):
    folder, model = llama
    result = cli("export", folder, "--format", "gguf", "-o", file := tmp_path / "chat.gguf")
    assert (result.exit_code, file.is_file()) == (0, True)
    ids = TOK.encode(f"<s><|user|>{PROMPT}</s><|assistant|>", allowed_special="all")
    printed = generated(llama_cpp, file, "--jinja", "--single-turn", "-n", "10", "-p", PROMPT)
    assert continued(model, ids) in printed
    fields = gguf.GGUFReader(file).fields
    roles = [
        fields[f"tokenizer.ggml.{role}_token_id"].contents() for role in ("bos", "eos", "padding", "eot")
    ]
    assert roles == [TOK.bos_id, TOK.eos_id, TOK.pad_id, TOK.special_ids["<|user|>"]]


def test_a_saved_tokenizer_keeps_its_added_bos_and_tokens(llama, llama_cpp, tmp_path):
    folder = tmp_path / "tokenizer"
    theirs = transformers.AutoTokenizer.from_pretrained(llama[0], add_bos_token=True)
    theirs.add_tokens(["<tool>"])
    theirs.save_pretrained(folder)
    (file,) = fewtok.export(folder, output=tmp_path / "out", format="gguf").files
    assert token_ids(llama_cpp, file, "the<tool>") == theirs.encode("the<tool>") == [TOK.bos_id, 257, 269]


def edited(name, **changes):
    def edit(folder):
        (folder / name).write_text(json.dumps(json.loads((folder / name).read_text()) | changes))

    return edit


def cut_short(folder):
    file = max(folder.glob("*.safetensors"))
    file.write_bytes(file.read_bytes()[:-9])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (edited("config.json", model_type="gpt2"), "type 'gpt2'.*convert_hf_to_gguf"),
        (edited("config.json", rope_parameters={"rope_type": "yarn"}), "RoPE type 'yarn'"),
        (edited("config.json", hidden_act="gelu"), "activation"),
        (edited("config.json", vocab_size=260), "269 ids, and the model 260"),
        (edited("config.json", hidden_size=None), "config.json is damaged"),
        (edited("config.json", num_hidden_layers=1), "the tensor 'model.layers.1"),
        (edited("tokenizer.json", normalizer={"type": "Lowercase"}), "does not know the normalizer"),
        (edited("tokenizer.json", model={"type": "Unigram"}), "Train with --portable"),
        (lambda folder: (folder / "tokenizer.json").unlink(), "tokenizer.json is missing"),
        (lambda folder: min(folder.glob("*.safetensors")).unlink(), "safetensors is missing"),
        (cut_short, "safetensors is damaged"),
    ],
)
def test_what_cannot_be_converted_is_named_and_nothing_is_written(change, message, llama, tmp_path):
    change(folder := shutil.copytree(llama[0], tmp_path / "model"))
    with pytest.raises(fewtok.InputError, match=message):
        fewtok.export(folder, output=tmp_path / "out.gguf", format="gguf")
    assert [*tmp_path.iterdir()] == [folder]
