"""Chats in shards, against `apply_chat_template` and the masks of transformers."""

import json
import pickle
import random
import re
from functools import cache
from pathlib import Path

import families
import numpy as np
import pyarrow.parquet
import pytest
import tokenizers
from compared import write_records
from prose import prose
from shard_samples import contents, narrow, records
from small_tokenizers import with_tokens
from transformers import AutoTokenizer, PreTrainedTokenizerFast

import fewtok
from fewtok import FewtokWarning, InputError, Specials
from fewtok.dataset.chat_encoder import ChatEncoder
from fewtok.runtime.arrays import Ragged
from fewtok.tokenizer.backends import open_tokenizer
from fewtok.tokenizer.chat_renderer import ChatRenderer
from fewtok.tokenizer.chat_template import CHATML

FIXTURES = Path(__file__).parents[1] / "fixtures"
CONTROLS = [
    "<|endoftext|>",
    "<|im_start|>",
    "<|im_end|>",
    "<|user|>",
    "<|assistant|>",
    "<|system|>",
    "<|tool|>",
]
CONTROLS += ["[INST]", "[/INST]"]

# In the manner of several families. « and » enclose the assistant's text, and are either tags or nothing.
TEMPLATES = {
    "default system turn, tools": (
        "{% if messages[0].role != 'system' %}<|im_start|>system\nBe kind.{% for t in tools or [] %}"
        "{{ t | tojson }}{% endfor %}<|im_end|>\n{% endif %}{% for m in messages %}<|im_start|>{{ m.role }}\n"
        "{% set said %}{{ m.content }}{{ m.tool_calls | tojson if m.tool_calls }}<|im_end|>{% endset %}"
        "{% if m.role == 'assistant' %}«{{ said }}»{% else %}{{ said }}{% endif %}{{ '\n' }}{% endfor %}"
        "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
    ),
    "trims, builds its tokens": (
        "{{ bos_token }}{% for m in messages %}{{ '<|' + m['role'] + '|>\n\n' }}"
        "{% if m.role != 'assistant' %}{{ m.content | trim + eos_token }}{% continue %}{% endif %}"
        "«{{ m.content | trim + eos_token }}»{% endfor %}{{ '<|assistant|>\n\n' if add_generation_prompt }}"
    ),
    "no prompt, moves the system turn": (
        "{% set ns = namespace(rest=[]) %}{% for m in messages if m.role != 'system' %}"
        "{% set ns.rest = ns.rest + [dict(m)] %}{% endfor %}{% set rest = ns.rest %}{{ bos_token }}"
        "{% for m in rest %}{% if m.role == 'assistant' %}« {{ m.content }}{{ eos_token }}»{% else %}[INST] "
        "{{ messages[0].content if loop.revindex == 2 and rest != messages }}{{ m.content }}[/INST]"
        "{% endif %}{% endfor %}"
    ),
    "plain headers, drops old thoughts": (
        "{% for m in messages %}{{ m.role | upper }}: {% set text = m.content or '' %}"
        "{% if m.role == 'assistant' %}"
        "«{{ m.reasoning_content + text if loop.last and m.thinking else text.split('</think>')[-1] }}"
        "{{ eos_token }}»{% else %}{{ text }}{% endif %}{{ '\n' }}{% endfor %}"
        "{{ 'ASSISTANT: <think>' if add_generation_prompt }}"
    ),
}
TOOLS = [{"type": "function", "function": {"name": "add", "description": "<é>", "parameters": {}}}]
CALL = {"type": "function", "function": {"name": "add", "arguments": {"a": 1}}}


def chat(*texts, **fields):
    turns = [{"role": ("user", "assistant")[n % 2], "content": text} for n, text in enumerate(texts)]
    return {"messages": turns} | fields


def turn(role, content, **fields):
    return {"role": role, "content": content} | fields


CHATS = [
    chat("the ok <", "ok"),
    chat(" किताबें 🦉\r\n", "\n\n the [1] <b> \n", "", "<think>hm</think> the end"),
    {"messages": [turn("system", "Rules."), *chat("a", "<think>so</think>b", "c", "d")["messages"]]},
    {"messages": [turn("user", "a", name=None), turn("assistant", "b", reasoning="why", tool_calls=None)]},
    {
        "messages": [
            *(turn("user", "Add."), turn("assistant", None, tool_calls=[CALL])),
            *(turn("tool", "3"), turn("assistant", "It is 3.")),
        ],
        "tools": TOOLS,
    },
    *(chat(*prose(2 + 2 * (seed % 2), seed)) for seed in range(4)),
]


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def written(template, tags=False):
    marks = ("{% generation %}", "{% endgeneration %}") if tags else ("", "")
    return template.replace("«", marks[0]).replace("»", marks[1])


@cache
def ours(template=CHATML):
    specials = Specials.of(CONTROLS, bos="<s>", eos="</s>", pad="<pad>", chat_template=template)
    return with_tokens("\n\n", " the", "the", "ok", " ok", ": ", split="llama3", specials=specials)


def save_foreign(folder, template):
    """As Llama 2 and Phi-3 have it: a space before the first text only, and tokens that swallow spaces."""
    model = tokenizers.Tokenizer(tokenizers.models.BPE(byte_fallback=True))
    model.pre_tokenizer = tokenizers.pre_tokenizers.Metaspace(prepend_scheme="first", split=False)
    model.decoder = tokenizers.decoders.Metaspace()
    texts = [json.dumps(CHATS, ensure_ascii=False), *TEMPLATES.values(), "\r\nSYSTEM USER ASSISTANT TOOL"]
    model.train_from_iterator(texts, tokenizers.trainers.BpeTrainer(vocab_size=160, show_progress=False))
    model.add_special_tokens(
        [tokenizers.AddedToken(text, rstrip="|>" in text, lstrip=text == "[/INST]") for text in CONTROLS]
    )
    roles = {"bos_token": "<s>", "eos_token": "</s>"}
    PreTrainedTokenizerFast(tokenizer_object=model, chat_template=template, **roles).save_pretrained(folder)


def edit(path, **changes):
    Path(path).write_text(json.dumps(json.loads(Path(path).read_text()) | changes))


def rows_of(tokenizer, inputs=(), **options):
    shards = fewtok.encode(tokenizer, inputs, "out", format="parquet", overwrite=True, **options)
    return [row for file in shards.files for row in pyarrow.parquet.read_table(file).to_pylist()]


def expected(theirs, record, template=None):
    masked = {"return_assistant_tokens_mask": True, "chat_template": template}
    found = theirs.apply_chat_template(record["messages"], tools=record.get("tools"), **masked)
    labels = np.where(found["assistant_masks"], found["input_ids"], -100).tolist()
    return {"input_ids": found["input_ids"], "labels": labels}


@pytest.mark.parametrize("save", [lambda folder, template: ours(template).save(folder), save_foreign])
@pytest.mark.parametrize("name", TEMPLATES)
def test_ids_and_labels_are_those_of_transformers_with_tags_or_without(name, save):
    save("tok", written(TEMPLATES[name]))
    theirs, tagged = AutoTokenizer.from_pretrained("tok"), written(TEMPLATES[name], tags=True)
    wanted = [expected(theirs, record, tagged) for record in CHATS]
    plain = [theirs.apply_chat_template(c["messages"], tools=c.get("tools"))["input_ids"] for c in CHATS]
    assert [row["input_ids"] for row in rows_of("tok", texts=CHATS)] == plain
    Path("tok/chat_template.jinja").write_text(tagged)
    assert rows_of("tok", texts=CHATS) == wanted
    Path("tok/chat_template.jinja").write_text(written(TEMPLATES[name]))
    assert rows_of("tok", texts=CHATS) == wanted


@pytest.mark.parametrize(("model_type", "legacy"), [("llama", True), ("llama", False), ("phi3", False)])
def test_llamas_class_has_its_own_spaces_where_it_is_used(model_type, legacy):
    save_foreign("tok", written(TEMPLATES["no prompt, moves the system turn"], tags=True))
    spaces = [
        {"type": "Prepend", "prepend": "▁"},
        {"type": "Replace", "pattern": {"String": " "}, "content": "▁"},
    ]
    edit("tok/tokenizer.json", pre_tokenizer=None, normalizer={"type": "Sequence", "normalizers": spaces})
    edit("tok/tokenizer_config.json", tokenizer_class="LlamaTokenizer", legacy=legacy, unk_token=None)
    Path("tok/config.json").write_text(json.dumps({"model_type": model_type}))
    theirs = AutoTokenizer.from_pretrained("tok")
    wanted, tokenizer = [expected(theirs, record) for record in CHATS], open_tokenizer("tok")
    assert rows_of("tok", texts=CHATS) == wanted
    on_a_worker = pickle.loads(pickle.dumps(ChatEncoder(tokenizer, None)))
    rendered = Ragged.of_bytes(map(ChatRenderer.of(tokenizer), CHATS))
    assert on_a_worker.encode(rendered).tolist() == [row["input_ids"] for row in wanted]


@pytest.mark.parametrize("family", [*families.BYTE_LEVEL, *families.SENTENCEPIECE])
def test_each_family_of_tokenizers_gives_its_own_ids(family):
    families.save(family, Path("tok"))
    template = written(TEMPLATES["trims, builds its tokens"], tags=True)
    Path("tok/chat_template.jinja").write_text(template.replace("eos_token", "(eos_token or '.')"))
    if family == "gpt2":  # whose repository leaves the roles to its class
        Path("tok/tokenizer_config.json").write_text('{"tokenizer_class": "GPT2Tokenizer"}')
    theirs, chats = AutoTokenizer.from_pretrained("tok"), [*CHATS, chat("a\n\n  2025", "  1 cafe\u0301")]
    assert rows_of("tok", texts=chats) == [expected(theirs, record) for record in chats]


def test_a_tokenizer_from_the_hub(hub):
    name = "HuggingFaceTB/SmolLM2-135M-Instruct"
    theirs, chats = AutoTokenizer.from_pretrained(name), [*CHATS[:4], *CHATS[5:], chat("2  +  31?", "=  33")]
    rows = rows_of(name, texts=chats)
    assert [row["input_ids"] for row in rows] == theirs.apply_chat_template(
        [each["messages"] for each in chats], return_dict=False
    )
    assert theirs.decode([id for id in rows[0]["labels"] if id >= 0]) == "ok<|im_end|>"


@pytest.mark.parametrize("save", [lambda folder, template: ours(template).save(folder), save_foreign])
def test_control_ids_come_only_from_the_template(save):
    template = "{% for m in messages %}<|user|>{{ m.content }}{{ m.more }}{{ tools }}</s>{% endfor %}"
    save("tok", template)
    tokenizer, pieces = open_tokenizer("tok"), [*CONTROLS, "</s>", "<|im_", "end|>", "<", "[", "INST]", " a"]
    specials, chance = tokenizer.vocabulary.specials, random.Random(0)

    def text():
        return "".join(chance.choices(pieces, k=4))

    chats = [
        {"messages": [turn("assistant", text(), more=text())], "tools": [{text(): text()}]}
        for _ in range(200)
    ]
    for row, record in zip(rows_of("tok", texts=chats), chats, strict=True):
        controls = [id for id in row["input_ids"] if id in specials.values()]
        assert controls == [specials["<|user|>"], specials["</s>"]]
        said = record["messages"][0]
        text_of_row = tokenizer.vocabulary.tokens.take(np.array(row["input_ids"])).values.tobytes().decode()
        assert (said["content"] + said["more"] + str(record["tools"])).strip() in text_of_row


def test_a_spelling_in_a_message_is_encoded_as_in_any_text():
    (row,) = rows_of(ours(), texts=[chat("the</s>\n\n", "ok\udcff")])
    ids = ours().special_ids
    assert row["input_ids"] == [
        *(ids["<s>"], ids["<|im_start|>"], *ours().encode("user\nthe</s>\n\n"), ids["<|im_end|>"], 10),
        *(ids["<|im_start|>"], *ours().encode("assistant\nok\ufffd"), ids["<|im_end|>"], 10),
    ]


def test_the_chat_flag_gives_a_whole_set_up(cli):
    write_records(Path("text.jsonl"), [{"text": text} for text in prose(20)])
    flags = "--vocab-size", 330, "--method", "bpe", "--chat", "--special", "<|x|>"
    run = cli("train", "text.jsonl", "-o", "tok", *flags)
    assert (run.exit_code, "warning" in run.stderr) == (0, False)
    theirs, own = AutoTokenizer.from_pretrained("tok"), fewtok.load("tok")
    assert (theirs.bos_token, theirs.eos_token, theirs.pad_token) == ("<|bos|>", "<|im_end|>", "<|pad|>")
    assert {"<|x|>", "<|im_start|>", "<|reserved_26|>"} < own.special_ids.keys()
    parts = chat([{"type": "text", "text": "a"}, {"type": "image"}, {"type": "text", "text": "b"}], {"n": 1})
    rows = rows_of("tok", texts=[*CHATS, parts, "plain"], add_bos=True)
    assert rows[:-1] == [expected(theirs, record) for record in [*CHATS, parts]]
    assert own.decode(rows[-1]["labels"]) == "<|bos|>plain<|endoftext|>"
    assert own.decode(rows[-2]["input_ids"]) == (
        '<|bos|><|im_start|>user\nab<|im_end|>\n<|im_start|>assistant\n{"n": 1}<|im_end|>\n'
    )
    assert own.decode([id for id in rows[4]["labels"] if id >= 0]) == (
        '<tool_call>\n{"name": "add", "arguments": {"a": 1}}\n</tool_call><|im_end|>It is 3.<|im_end|>'
    )
    with pytest.raises(InputError, match="--chat and --no-special"):
        fewtok.train("text.jsonl", vocab_size=330, chat=True, no_special=True)


@pytest.mark.parametrize("format", ["megatron", "llmc"])
def test_in_a_stream_of_ids_the_end_token_sets_a_chat_apart(format):
    documents, end = [CHATS[0], "the ok", CHATS[1]], ours().special_ids["<|endoftext|>"]
    first, _, last = (row["input_ids"] for row in rows_of(ours(), texts=documents))
    shards = fewtok.encode(ours(), output="flat", texts=documents, format=format, add_bos=True)
    wanted = [*first, end, *ours().encode("the ok", add_bos=True), end, *last]
    ids = np.fromfile(shards.files[0], "<u2", offset=1024 * (format == "llmc")).tolist()
    assert ids == ([end, *wanted] if format == "llmc" else [*wanted, end])
    assert (shards.chats, "no loss masks" in shards.advice) == (2, True)
    assert shards.bytes == len(ours().decode_bytes([*first, *last])) + len("the ok")
    assert list(fewtok.decode(ours(), "flat"))[1] == "the ok"
    with pytest.raises(InputError, match="no BOS token"):
        fewtok.encode(narrow(), output="none", texts=["a"], format=format, add_bos=True)


def test_tables_and_curated_folders_hold_chats_too():
    chats = CHATS[5:]
    wanted = rows_of(ours(), texts=chats)
    titled = [each | {"text": "A title", "tools": None} for each in chats]
    as_json = [{"messages": json.dumps(each["messages"]), "tools": "[]"} for each in chats]
    for name, table in (
        ("titled", titled),
        ("json", as_json),
        ("alone", [{"messages": json.dumps(c["messages"])} for c in chats]),
    ):
        pyarrow.parquet.write_table(pyarrow.Table.from_pylist(table), f"{name}.parquet")
        assert rows_of(ours(), f"{name}.parquet") == wanted
    assert rows_of(ours(), pyarrow.Table.from_pylist(chats).to_pandas()) == wanted
    fewtok.curate(texts=titled, output="turns", steps=["secrets"], text_field="messages.*.content")
    assert rows_of(ours(), "turns") == wanted
    # Only the field that was curated is used.
    fewtok.curate(texts=titled, output="titles", steps=["secrets"], text_field="text")
    assert rows_of(ours(), "titles") == rows_of(ours(), texts=titled, text_field="text") != wanted


def test_a_mix_keeps_its_chats_and_counts_their_ids():
    chats = [*CHATS, chat("\ud83e", "<|im_end|>"), {"messages": json.dumps(chat("a", "b")["messages"])}]
    Path("chat.jsonl").write_text("".join(json.dumps(each) + "\n" for each in chats))
    write_records(Path("web.jsonl"), [{"text": text} for text in prose(5, 9)])
    recipe = {"sources": {"chat": {"path": "chat.jsonl"}, "web": {"path": "web.jsonl"}}}
    mix = fewtok.mix(recipe, "mixed", tokenizer=ours())
    rows, lines = rows_of(ours(), "mixed"), records(Path("mixed/1-train/000000.jsonl"))
    assert sorted(map(str, rows)) == sorted(map(str, rows_of(ours(), ["chat.jsonl", "web.jsonl"])))
    assert [len(row["input_ids"]) + ("messages" in line) for row, line in zip(rows, lines, strict=True)] == [
        line["tokens"] for line in lines
    ]
    flat = fewtok.encode(ours(), "mixed", "flat", format="megatron")
    assert (flat.chats, flat.tokens) == (mix.sources[0]["chats"], mix.tokens)
    assert (flat.chats, fewtok.budget([ours(), narrow()], "mixed").tokens) == (len(chats), mix.tokens)
    with pytest.raises(InputError, match="holds chats, and fewtok has no chat template"):
        rows_of(narrow(), "mixed")


def test_threads_batches_and_resuming_change_no_byte(monkeypatch):
    options = {"texts": [*CHATS, "plain"] * 3, "format": "parquet", "shard_size": 2000}
    fewtok.encode(ours(), output="one", threads=1, **options)
    monkeypatch.setattr("fewtok.corpus.corpus.BATCH_BYTES", 300)
    fewtok.encode(ours(), output="two", threads=3, **options)
    Path("two/train_000001.parquet").unlink()
    assert fewtok.encode(ours(), output="two", **options).kept_shards == 1
    assert contents("one") == contents("two")
    with pytest.raises(InputError, match="has changed"):
        fewtok.encode(ours("<s>" + CHATML), output="two", **options)
    renderer = ChatRenderer.of(open_tokenizer(ours()))
    assert renderer(CHATS[0]) == pickle.loads(pickle.dumps(renderer))(CHATS[0])


@pytest.mark.parametrize(
    ("record", "template", "message"),
    [
        ({"messages": [{"from": "human", "value": "a"}]}, CHATML, "a message has no role"),
        ({"messages": [{"role": "user", "text": "a"}]}, CHATML, "a message has no content"),
        ({"messages": [turn("Assistant ", "a")]}, CHATML, "Write 'assistant'"),
        (chat("a"), "{{ namespace(__html__=1) if messages | length < 2 }}" + CHATML, "unsafe"),
        (chat("a"), "{{ dict.clear(dict(a=1)) if messages | length < 2 }}" + CHATML, "no attribute 'clear'"),
        ({"messages": "hello"}, CHATML, "'messages' holds text that is not JSON"),
        (chat("a", "b", tools={"a": 1}), CHATML, "'tools' is not a list"),
        (chat("a", Path()), CHATML, "holds a PosixPath"),
        (
            chat("a"),
            "{{ raise_exception('Two turns, please') if messages | length < 2 }}" + CHATML,
            "Two turns",
        ),
        (chat("a"), "{{ messages.__class__.__mro__ if messages | length < 2 }}" + CHATML, "unsafe"),
        (chat("a"), "{{ messages[0].clear() if messages | length < 2 }}" + CHATML, "unsafe"),
    ],
)
def test_a_bad_chat_is_named_or_skipped(record, template, message):
    with pytest.raises(InputError, match=f"item 2: .*{re.escape(message)}.*--on-error skip"):
        rows_of(ours(template), texts=[CHATS[0], record])
    with pytest.warns(FewtokWarning, match="Skipped 1"):
        assert len(rows_of(ours(template), texts=[CHATS[0], record, {"messages": []}], on_error="skip")) == 1


def test_labels_are_never_guessed():
    joined = "{{ messages | map(attribute='content') | join(eos_token) }}"
    with pytest.raises(InputError, match="does not set the assistant's text apart"):
        rows_of(ours(joined), texts=CHATS[:1])
    assert fewtok.encode(ours(joined), output="flat", texts=CHATS[:1], format="megatron").chats == 1
    ahead = "{% for m in messages %}{{ m.content if m.role != 'tool' }}"
    ahead += "{{ loop.nextitem.content if m.tool_calls }}</s>{% endfor %}"
    with pytest.raises(InputError, match="does not set the results of tools apart"):
        rows_of(ours(ahead), texts=CHATS)
    with pytest.warns(FewtokWarning, match="No token has a label in 1 chat"):
        rows_of(ours(), texts=[{"messages": [turn("user", "a"), turn("gpt", "b")]}])
    with pytest.raises(InputError, match="needs a chat template"):
        rows_of(narrow(), texts=CHATS)
    with pytest.raises(InputError, match="is not valid Jinja"):
        rows_of(ours("{% for %}"), texts=CHATS, on_error="skip")


def test_a_turn_without_an_end_token_ends_with_the_start_of_the_next():
    template = "{% for m in messages %}<|{{ m.role }}|>{{ m.content }}{% endfor %}"
    tokenizer = ours(template + "{{ '<|assistant|>' if add_generation_prompt }}")
    (row,) = rows_of(tokenizer, texts=[chat("a", "b", "c", "d")])
    assert tokenizer.decode([id for id in row["labels"] if id >= 0]) == "b<|user|>d"


def test_a_named_template_serves_chats_with_tools():
    named = [{"name": name, "template": name + CHATML} for name in ("default", "tool_use")]
    ours().export("tok")
    Path("tok/chat_template.jinja").unlink()
    edit("tok/tokenizer_config.json", chat_template=named)
    theirs = AutoTokenizer.from_pretrained("tok")
    assert rows_of("tok", texts=CHATS[3:5]) == [expected(theirs, record) for record in CHATS[3:5]]


def test_version_2_of_a_mix_and_of_shards_opens():
    assert fewtok.check(FIXTURES / "mix-v2").files == fewtok.check(FIXTURES / "shards-v2").files == 1
    stored = pyarrow.parquet.read_table(FIXTURES / "shards-v2/train_000000.parquet").to_pylist()
    assert rows_of(ours(), FIXTURES / "mix-v2", pack=48, add_bos=True) == stored
    assert "the ok" in fewtok.decode(ours(), FIXTURES / "shards-v2")
