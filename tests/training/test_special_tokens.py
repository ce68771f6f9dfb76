"""Special tokens that the corpus spells out, or that the options leave out."""

import json
import shutil

import pytest
from prose import prose
from small_tokenizers import CHAT, with_tokens

import fewtok
from fewtok.certificate import FILE_NAME
from fewtok.runtime.errors import CheckFailed, FewtokWarning

END, TURN = "<|endoftext|>", "<|im_start|>"
STORIES = [
    f"{TURN}{first}.{END}\n{second}{END}" for first, second in zip(prose(20), prose(20, 1), strict=True)
]
FOUND = {END: 40, TURN: 20}
SPELLED = "contains .* as literal text 60 times.*encodes as ordinary text"


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    path = tmp_path_factory.mktemp("corpus") / "stories.jsonl"
    records = ({"text": text, "kind": "ab"[n % 2], "q": 0.5 + n / 50} for n, text in enumerate(STORIES))
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


def fragments(tok):
    learned = map(tok.token_bytes, tok.learned_ids.tolist())
    return [token for token in learned if set(token) & set(b"<|>_") or b"endof" in token or b"start" in token]


def test_the_command_learns_no_fragment_and_says_why(cli, tmp_path):
    (corpus := tmp_path / "sp.txt").write_text(f"the otter swims{END}the heron wades{END}" * 50)
    run = cli("train", corpus, "-o", tmp_path / "t", "--vocab-size", 265, "--json")
    tok, result = fewtok.load(tmp_path / "t"), json.loads(run.stdout)
    assert {*map(tok.token_bytes, range(256, 261))} == {b"the", b" otter", b" swims", b" heron", b" wades"}
    assert (fragments(tok), result["tokens"], result["specials_in_corpus"]) == ([], 300, {END: 100})
    assert "encodes as ordinary text" in run.stderr
    assert tok.eos_id not in tok.encode(END)
    assert f"without its 100 spellings of '{END}'" in " ".join(
        cli("verify", tmp_path / "t", corpus).stdout.split()
    )


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"method": "bpe", "certify": True},
        {"method": "quality", "quality_field": "q", "certify": True},
        {"alpha": 1.0, "quality_field": "q"},
        {"phrases": True, "min_documents": 2},
        {"balance": "kind", "weight": {"a": 2}},
        {"robust": True},
        {"min_documents": 3},
        {"split": r"\S+|\s"},
    ],
    ids=lambda options: "-".join(options) or "plain",
)
def test_no_method_learns_one(options, corpus, tmp_path):
    with pytest.warns(FewtokWarning, match=SPELLED):
        tok = fewtok.train(corpus, vocab_size=330, special=[END, TURN], threads=1, gap=5, **options)
    assert (fragments(tok), tok.to_json()["specials_in_corpus"]) == ([], FOUND)
    ids = tok.encode_batch(STORIES, allowed_special="all").values
    assert tok.to_json()["tokens"] == len(ids) - 60
    tok.save(tmp_path)
    fewtok.verify(tmp_path, corpus)


@pytest.mark.filterwarnings("ignore::fewtok.FewtokWarning")
def test_nor_do_the_other_ways_to_train(corpus, tmp_path):
    options, base = (
        {"special": [END, TURN], "threads": 1},
        with_tokens(specials=fewtok.Specials.of([END, TURN])),
    )
    fewtok.count(corpus, output=(counts := tmp_path / "stories.counts"), **options)
    fewtok.sweep(corpus, sizes=[330], output=tmp_path / "sizes", **options)
    plain = fewtok.train(corpus, vocab_size=330, **options)
    for tok in (
        fewtok.load(tmp_path / "sizes" / "330"),
        fewtok.train(counts, vocab_size=330, **options),
        fewtok.train(corpus, vocab_size=330, checkpoints=tmp_path / "kept", **options),
        fewtok.train(corpus, vocab_size=330, holdout=0.2, **options),
        fewtok.extend(base, corpus, add=70, threads=1).tokenizer,
    ):
        assert not fragments(tok)
        assert fewtok.verify(tok, corpus).specials.keys() == FOUND.keys()
    assert fewtok.verify(plain, counts).specials == FOUND
    with pytest.raises(fewtok.CheckFailed, match="These counts leave out"):
        fewtok.verify(fewtok.train(corpus, vocab_size=270, no_special=True, threads=1), counts)
    assert fewtok.count(counts, texts=[f"a{END}"], **options).specials == {END: 41, TURN: 20}
    assert fragments(fewtok.train(corpus, vocab_size=330, no_special=True, checkpoints=tmp_path / "kept"))


@pytest.mark.filterwarnings("ignore::fewtok.FewtokWarning")
def test_the_certificate_states_the_spellings_for_an_export_too(corpus, tmp_path):
    tok = fewtok.train(corpus, vocab_size=330, special=[END, TURN], output=tmp_path / "ours", threads=1)
    tok.export(tmp_path / "copy")
    proof = shutil.copy(tmp_path / "ours" / FILE_NAME, tmp_path)
    for folder in "ours", "copy":
        assert fewtok.verify(tmp_path / folder, corpus, certificate=proof).specials == FOUND
        with pytest.raises(CheckFailed, match="other special tokens"):
            fewtok.verify(tmp_path / folder, texts=[*STORIES, END], certificate=proof)


def test_counts_that_may_hold_a_spelling_are_warned_of(corpus):
    with pytest.warns(FewtokWarning, match="40 times"):
        counts = fewtok.count(corpus)
    with pytest.warns(FewtokWarning) as caught:
        fewtok.train(counts, vocab_size=300, special=[END, TURN, "<|tool|>"], threads=1)
    assert f"hold the pieces of '{TURN}', and" in str(caught[0].message)


def warnings_before_reading(cli, tmp_path, template, *flags):
    (tmp_path / "chat.jinja").write_text(template)
    (tmp_path / "bad.jsonl").write_text("{")
    flags = "--vocab-size", 300, "--chat-template", tmp_path / "chat.jinja", *flags
    run = cli("train", tmp_path / "bad.jsonl", "-o", tmp_path / "out", *flags)
    assert (run.exit_code, "bad.jsonl" in run.stderr) == (2, True)
    return " ".join(run.stderr.split())


@pytest.mark.parametrize(
    ("template", "named"),
    [
        ("<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>", "'<|im_end|>'"),
        ("{{ '<|' + m['role'] + '|>' }}", "'<|user|>', '<|assistant|>'"),
        ("<|{{ m.role }}|>{# <|old|> #}", "'<|user|>', '<|assistant|>'"),
        ("{{ '[INST] <<SYS>>' + x + ' [/INST]</s>' }}", "'[INST]', '<<SYS>>', '[/INST]', '</s>'"),
        ("<start_of_turn>{{ x }}<｜end▁of▁sentence｜>", "'<start_of_turn>', '<｜end▁of▁sentence｜>'"),
    ],
)
def test_control_tokens_and_a_missing_end_are_named_before_the_work(cli, tmp_path, template, named):
    said = warnings_before_reading(cli, tmp_path, template, "--special", TURN)
    assert f"template writes {named} as plain text" in said
    assert "There is no end token" in said


def test_a_role_that_the_template_lacks_is_named_and_a_whole_set_is_quiet(cli, tmp_path):
    flags = "--special", "<|user|>", "--special", "<|assistant|>", "--eos", "</s>"
    assert "uses bos_token, and there is none" in warnings_before_reading(
        cli, tmp_path, CHAT.chat_template, *flags
    )
    assert "warning" not in warnings_before_reading(cli, tmp_path, CHAT.chat_template, *flags, "--bos", "<s>")
    assert "warning" not in warnings_before_reading(cli, tmp_path, "{{ a < b or c > d }}", "--no-special")
