"""Small inputs on which tokenizer tools are known to fail, each taken through fewtok as a user would."""

import base64
import csv
import gzip
import json
import os
import random
import struct
import subprocess
import sys
from itertools import count, pairwise
from pathlib import Path

import numpy as np
import pytest
from compared import Greedy, learned, write_records
from curated import read_lines, story
from prose import prose, telugu, write_texts
from shard_samples import contents, killed, wide

import fewtok
from fewtok.dataset.shard_formats import ShardInfo, megatron_index
from fewtok.runtime.compression import zstd

pytestmark = pytest.mark.filterwarnings("ignore:The vocabulary has")

FEWTOK = [sys.executable, "-m", "fewtok"]


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """A tokenizer that has seen only ASCII."""
    path = tmp_path_factory.mktemp("ascii") / "tokenizer"
    fewtok.train(texts=[story(seed) for seed in range(20)], vocab_size=330).save(path)
    return path


@pytest.fixture(scope="module")
def tok(folder):
    return fewtok.load(folder)


@pytest.fixture
def report(cli):
    def run(*arguments):
        done = cli(*arguments, "--json")
        assert done.exit_code == 0, done.stderr
        return json.loads(done.stdout)

    return run


def jsonl(*texts, name="in.jsonl"):
    return write_texts(Path(name), texts)


def learned_tokens(tokenizer):
    return [tokenizer.token_bytes(id) for id in range(256, tokenizer.vocab_size - 1)]


def in_a_process(*arguments):
    """What a command prints with --json, and its peak memory in bytes."""
    script = (
        "import atexit, sys; from fewtok.cli.main import main\n"
        "atexit.register(lambda: print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0]))\n"
        "main()"
    )
    printed = subprocess.check_output([sys.executable, "-c", script, *arguments, "--json"], text=True)
    result, peak = printed.splitlines()
    return json.loads(result), int(peak) * 1024


@pytest.mark.skipif(sys.platform != "linux", reason="the peak is read from /proc")
def test_five_million_distinct_words_train_within_a_small_budget(report):
    size = 5_000_000
    words = np.full((size, 8), ord(" "), np.uint8)
    numbers = np.random.default_rng(0).choice(26**7, size, replace=False)
    for place in range(7):
        words[:, place + 1] = ord("a") + numbers // 26**place % 26
    words.tofile("words.txt")
    train = ["train", "--vocab-size", "400", "--memory", "600MB", "--max-passes", "10", "--threads", "1"]
    report(*train, jsonl(*prose(50)), "-o", "compiled")  # the compiler's memory is no part of the budget
    result, peak = in_a_process(*train, "words.txt", "-o", "out")
    assert peak <= 600e6
    assert result["bytes"] == 8 * size and size / 2 < result["left_out"]["distinct"] < size
    assert size <= result["lower_bound"] <= result["tokens"]
    assert report("verify", "out", "words.txt")["lower_bound"] == result["lower_bound"]


def test_a_giant_piece_trains_and_beats_bpe():
    line = "".join(random.Random(0).choices("ACGT", k=200_000))
    ours, bpe = (fewtok.train(texts=[line], vocab_size=320, method=method) for method in ("convex", "bpe"))
    assert ours.certificate.lower_bound <= len(ours.encode(line)) <= len(bpe.encode(line))


@pytest.mark.parametrize("method", ["convex", "bpe"])
def test_a_count_past_32_bits_wins(method):
    counts = fewtok.Counts.from_mapping({b"zz": 2**32 + 5, b"ab": 6, b"cd": 700}, split="words")
    tokenizer = fewtok.train(counts, vocab_size=258, method=method, certify=True)
    assert learned_tokens(tokenizer) == [b"zz"]
    assert tokenizer.certificate.tokens == tokenizer.certificate.lower_bound == 2**32 + 5 + 2 * 706


def test_tied_counts_give_the_same_bytes_on_every_run():
    jsonl("ab cd ef gh ij kl")
    for run in "12":
        command = [*FEWTOK, "train", "in.jsonl", "-o", run, "--vocab-size", "260", "--threads", run]
        subprocess.run(command, check=True, capture_output=True, env=os.environ | {"PYTHONHASHSEED": run})
    assert contents(Path("1")) == contents(Path("2"))


def test_a_long_line_is_used_to_its_last_byte(report):
    text = "short\n" * 5 + "many words " * 4_545 + "zzzz\nshort\n"
    Path("in.txt").write_text(text)
    result = report("train", "in.txt", "-o", "out", "--vocab-size", 300)
    assert result["bytes"] == len(text) > 50_000
    assert b" zzzz" in learned_tokens(fewtok.load("out"))


@pytest.mark.parametrize("method", ["convex", "bpe"])
def test_one_sentence_gives_a_smaller_vocabulary_and_a_warning(method):
    with pytest.warns(fewtok.FewtokWarning, match="not 5,000"):
        tokenizer = fewtok.train(texts=["The quick brown fox."], vocab_size=5_000, method=method)
    assert tokenizer.vocab_size < 300 and len(tokenizer.encode("The quick brown fox.")) == 5


def test_a_size_below_the_alphabet_is_refused_before_any_text_is_read():
    texts = iter(["unread"])
    with pytest.raises(fewtok.InputError, match="257"):
        fewtok.train(texts=texts, vocab_size=100)
    assert list(texts) == ["unread"]


@pytest.mark.parametrize("method", ["convex", "bpe"])
def test_the_length_cap_is_exact(method):
    tokenizer = fewtok.train(texts=prose(50), vocab_size=350, max_token_length=4, method=method)
    assert max(map(len, learned_tokens(tokenizer))) == 4


def test_a_log_gets_plain_timed_lines_and_a_closed_pipe_no_traceback():
    command = [*FEWTOK, "train", jsonl(*prose(50)), "-o", "out", "--vocab-size", "300"]
    with Path("log").open("w") as log, subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log) as run:
        run.stdout.close()
    lines = Path("log").read_bytes().split(b"\n")[:-1]
    assert run.returncode == 0 and len(lines) > 1
    assert all(line.startswith(b"[") and b"s] " in line and line.decode().isprintable() for line in lines)


def test_marks_stay_with_their_letters(tok):
    assert tok.split.pieces("किताबें".encode()) == ["किताबें".encode()]


def test_two_million_spaces_overflow_no_stack_and_cost_a_peer_only_its_row(tok):
    text = " " * 2_000_000 + "x"
    assert tok.decode(tok.encode(text)) == text
    ranks = (base64.b64encode(bytes([byte])) + b" %d\n" % byte for byte in range(256))
    Path("r50k_base.tiktoken").write_bytes(b"".join(ranks))
    with pytest.warns(fewtok.FewtokWarning, match="tiktoken failed"):
        result = fewtok.compare(texts=[text], tokenizers=["r50k_base.tiktoken", tok])
    assert [row["tokens"] for row in result.tokenizers] == [None, len(tok.encode(text))]


def test_decoding_tidies_nothing_and_a_tokenizer_that_does_is_flagged(tok):
    texts = ["if a != b , stop .", "\ta\t\tb", "a\r\nb\r\n"]
    assert [tok.decode(tok.encode(text)) for text in texts] == texts
    tidy = learned()
    tidy.decode = lambda ids: Greedy.decode(tidy, ids).replace(" ,", ",")
    result = fewtok.compare(texts=texts, tokenizers=[tok, tidy])
    assert [row["lossless"] for row in result.tokenizers] == [True, False]


def test_unseen_characters_survive(tok):
    assert [tok.token_bytes(id) for id in range(256)] == [bytes([byte]) for byte in range(256)]
    assert tok.decode(tok.encode("Ω9")) == "Ω9"


def test_a_specials_spelling_stays_text(tok, folder, report):
    texts = ["a <|endoftext|> b", "<|endoftext|>"]
    report("encode", folder, jsonl(*texts), "-o", "out", "--format", "nanogpt")
    assert np.fromfile("out/train.bin", "<u2").tolist().count(tok.eos_id) == len(texts)
    assert list(fewtok.decode(tok, "out")) == texts


def test_a_lone_surrogate_is_replaced_and_counted_everywhere(tok, folder, report):
    Path("in.jsonl").write_text(r'{"text":"a\ud83dz"}')
    lone, replaced = "a\ud83dz", "a\ufffdz"
    assert tok.encode(lone) == tok.encode_batch([lone])[0].tolist() == tok.encode(replaced)
    assert fewtok.count(texts=[lone]).digest() == fewtok.count(texts=[replaced]).digest()
    for result in (
        report("count", "in.jsonl", "-o", "counts"),
        report("train", "in.jsonl", "-o", "trained", "--vocab-size", 260),
        report("encode", folder, "in.jsonl", "-o", "shards", "--format", "llmc")["parts"][0],
    ):
        assert (result["surrogates"], result["bytes"]) == (1, 5)
    report("curate", "in.jsonl", "-o", "curated", "--steps", "exact-dedup")
    assert [record["text"] for record in read_lines("curated/kept")] == [replaced]


def test_offsets_tile_the_bytes(tok):
    ids, spans = tok.encode_with_offsets("a🦉b")
    assert ["a🦉b".encode()[start:end] for start, end in spans] == [tok.token_bytes(id) for id in ids]
    assert (spans[0][0], spans[-1][1]) == (0, 6) and all(a[1] == b[0] for a, b in pairwise(spans))


def test_a_stream_holds_back_part_of_a_character(tok):
    stream = tok.decode_stream()
    chunks = [stream.step(id) for id in tok.encode("🦉 ok")]
    assert chunks[:4] == ["", "", "", "🦉"] and "".join(chunks) + stream.finish() == "🦉 ok"


def test_an_unknown_id_is_an_error(tok):
    for decode in tok.decode, tok.decode_bytes:
        with pytest.raises(fewtok.InputError, match=r"1,?000,?000"):
            decode([1_000_000])


def test_extending_leaves_old_ids_their_bytes(tok):
    more = fewtok.extend(tok, texts=telugu(100), add=200).tokenizer
    assert more.vocab_size == tok.vocab_size + 200
    assert all(more.token_bytes(id) == tok.token_bytes(id) for id in range(tok.vocab_size))


def test_token_lengths_are_bytes_and_specials_have_none(tok):
    assert tok.token_lengths[tok.encode("é 🦉", add_eos=True)].sum() == 7


def test_a_saved_length_limit_cuts_no_count(tok, folder):
    import tokenizers

    limited = tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json"))
    limited.enable_truncation(4)
    limited.enable_padding(length=4)
    limited.save("tokenizer.json")
    texts = [story(0), "a"]
    result = fewtok.compare(texts=texts, tokenizers="tokenizer.json")
    assert result.tokenizers[0]["tokens"] == len(tok.encode_batch(texts).values)


def test_ids_past_16_bits_are_refused_before_any_work():
    texts = iter(["unread"])
    with pytest.raises(fewtok.InputError, match="65,536"):
        fewtok.encode(wide(), texts=texts, output="out", format="nanogpt")
    assert list(texts) == ["unread"] and not Path("out").exists()


def test_byte_offsets_have_64_bits():
    index = megatron_index(ShardInfo(np.full(3, 2**30), 3 * 2**30, 4, ""))
    assert struct.unpack_from("<3i3q", index, 34) == (*[2**30] * 3, 0, 2**32, 2**33)


def test_empty_records_are_skipped_and_counted(folder, report):
    Path("in").mkdir()
    jsonl("", None, "ok", name="in/a.jsonl")
    Path("in/b.jsonl").touch()
    for result in (
        report("train", "in", "-o", "trained", "--vocab-size", 258),
        report("encode", folder, "in", "-o", "shards", "--format", "llmc")["parts"][0],
    ):
        assert (result["documents"], result["empty"]) == (1, 3)


def test_a_run_killed_after_two_of_five_shards_goes_on(tok):
    corpus = jsonl(*(story(seed) for seed in range(5)))

    def encode(output):
        return fewtok.encode(tok, corpus, output, format="llmc", shard_size=100, threads=1)

    encode("whole")
    whole = contents(Path("whole"))
    for step in count(0, 2):
        assert killed(lambda out=f"out{step}": encode(out), step)
        if len(shards := list((out := Path(f"out{step}")).glob("*.bin"))) == 2:
            break
    assert all(shard.read_bytes() == whole[shard.name] for shard in shards)
    assert encode(out).kept_shards == 2
    assert contents(out) == whole and len(list(out.glob("*.bin"))) == 5


def wet(text):
    head = f"WARC/1.0\r\nWARC-Type: conversion\r\nContent-Type: text/plain\r\nContent-Length: {len(text)}"
    return f"{head}\r\n\r\n{text}\r\n\r\n".encode()


@pytest.mark.parametrize("name", ["in.jsonl.zst", "in.jsonl.gz", "in.warc.gz"])
def test_half_an_archive_is_an_error(name, cli, report):
    texts = [story(seed) for seed in range(101)]
    if "warc" in name:
        whole = b"".join(gzip.compress(wet(text)) for text in texts)
    else:
        whole = (zstd if "zst" in name else gzip).compress(jsonl(*texts).read_bytes())
    Path(name).write_bytes(whole)
    assert report("count", name, "-o", "whole")["documents"] == len(texts)
    Path(name).write_bytes(whole[: len(whole) // 2])
    run = cli("count", name, "-o", "half", "--on-error", "skip")
    assert (run.exit_code, name in run.stderr, Path("half").exists()) == (2, True, False)


def test_joined_archives_are_both_read():
    frames = [zstd.compress(jsonl(text).read_bytes()) for text in ("first", "second")]
    Path("both.jsonl.zst").write_bytes(b"".join(frames))
    assert fewtok.count("both.jsonl.zst").digest() == fewtok.count(texts=["first", "second"]).digest()


def test_a_sample_draws_on_all_of_an_ordered_mix():
    records = [{"text": f"{word} {i}", "source": word} for word in ("quiet", "LOUD") for i in range(3_000)]
    corpus = write_records(Path("in.jsonl"), records)
    result = fewtok.compare(corpus, Greedy("lower", prepare=str.lower), by="source")
    assert 35 < result["lower"]["round_trip_percent"] < 65
    assert {passage["group"] for passage in result.passages} == {"quiet", "LOUD"}


def test_short_documents_do_not_all_look_alike(report):
    texts = ["red fox", "blue owl", "red fox", "今天天气很好。", "他在图书馆看书。"]
    assert report("curate", jsonl(*texts), "-o", "out", "--steps", "near-dedup")["kept"] == 4


def test_a_shared_header_and_a_chain_wipe_out_no_source(report):
    chance = random.Random(0)
    words = ["".join(chance.choices("abcdefghij", k=6)) for _ in range(3_000)]
    headed = [" ".join(words[:100] + words[at : at + 60]) for at in range(100, 1_900, 60)]
    chained = [" ".join(words[at : at + 200]) for at in range(2_000, 2_800, 10)]
    corpora = jsonl(*headed, name="headed.jsonl"), jsonl(*chained, name="chained.jsonl")
    result = report("curate", *corpora, "-o", "out", "--steps", "near-dedup")
    kept = {source["name"]: source["kept"] for source in result["sources"]}
    assert kept["headed.jsonl"] == len(headed) and kept["chained.jsonl"] >= len(chained) / 4
    assert result["steps"]["near-dedup"]["largest_clusters"][0]["documents"] == 3


LINES = '{"text": "köln"}\n{"text": "b, c"}\n'
AS_SAVED = {
    "bom.jsonl": LINES.encode("utf-8-sig"),
    "crlf.jsonl": LINES.replace("\n", "\r\n").encode(),
    "utf16.jsonl": LINES.encode("utf-16"),
    "blank.jsonl": ("\n" + LINES.replace("\n", "\n\n")).encode(),
    "array.json": json.dumps([{"text": "köln"}, {"text": "b, c"}], indent=2).encode(),
    "capital.jsonl": LINES.replace("text", "Text").encode(),
    "content.jsonl": LINES.replace("text", "content").encode(),
    "semicolons.csv": "text;score\r\nköln;0,5\r\nb, c;1,25\r\n".encode(),
    "title.csv": 'Survey of 2026\n\nid,text\n1,köln\n2,"b, c"\n'.encode(),
}


@pytest.mark.parametrize("name", AS_SAVED)
def test_a_file_as_people_save_it_gives_the_clean_result(name):
    Path(name).write_bytes(AS_SAVED[name])
    assert fewtok.count(name).digest() == fewtok.count(texts=["köln", "b, c"]).digest()


def test_token_text_never_becomes_markup(cli, report):
    hostile = ["<script>alert(1)</script>", "=1+1", "\x1b[2J"]
    corpus = write_records(Path("in.jsonl"), [{"text": text, "source": text} for text in hostile * 3])
    options = "--split", r"[\s\S]+", "--report", "train.html", "--unconstrained"
    report("train", corpus, "-o", "tok", "--vocab-size", 270, *options)
    assert set(learned_tokens(fewtok.load("tok"))) == {text.encode() for text in hostile}
    shown = cli(
        "compare", corpus, "-t", "tok", "--by", "source", "--report", "compare.html", "--csv", "a.csv"
    )
    for page in "train.html", "compare.html":
        html = Path(page).read_text("utf-8")
        assert "&lt;script&gt;alert" in html and "<script>alert" not in html
    with Path("a.csv").open(encoding="utf-8-sig", newline="") as file:
        cells = {cell for row in csv.reader(file) for cell in row}
    assert "'=1+1" in cells and "=1+1" not in cells
    for printed in shown.stdout, cli("inspect", "tok").stdout:
        assert r"\x1b[2J" in printed and "\x1b" not in printed
