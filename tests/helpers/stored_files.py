"""A small folder of each stored format, and a use of it that asserts what must hold if it loads at all."""

import json
import math
import pickle
import shutil
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from compared import write_records
from markets import made_up_book, write
from prose import prose
from small_tokenizers import BYTES, CHAT, tiny, with_tokens

import fewtok
from fewtok.certificate import FILE_NAME, Certificate
from fewtok.certificate.check import issue
from fewtok.corpus import ReadOptions
from fewtok.curation import Curation
from fewtok.domains import corpus_for
from fewtok.domains.market.bins import SIZE
from fewtok.runtime import checkpoints
from fewtok.runtime.arrays import Ragged
from fewtok.runtime.threads import Workers
from fewtok.tokenizer import Alphabet, Tokenizer
from fewtok.tokenizer.backends import open_tokenizer
from fewtok.tokenizer.backends.import_vocabulary import import_vocabulary
from fewtok.training.convex import Goal, Solver

FIXTURES = Path(__file__).parents[1] / "fixtures"
TEXTS = ["the ok", "🦉"]
ONE = {"threads": 1}

narrow = cache(tiny)


class Sample(NamedTuple):
    make: Callable[[Path], object]  # fills a folder; a corpus goes beside it
    use: Callable[[Path], object]
    files: tuple[str, ...]
    others: tuple[str, ...] = ()  # words of the refusals that come after loading, and so name no file


def fixture(name, target=None):
    def make(folder):
        if (FIXTURES / name).is_dir():
            return shutil.copytree(FIXTURES / name, folder)
        folder.mkdir(exist_ok=True)
        return shutil.copy(FIXTURES / name, folder / (target or name))

    return make


def encodes(folder):
    tok = pickle.loads(pickle.dumps(fewtok.load(folder)))
    text = tok.alphabet.spell(np.arange(600) ** 3 % tok.alphabet.size) + b" the ok" * tok.alphabet.is_bytes
    assert tok.decode_bytes(tok.encode(text)) == tok.decode_bytes(tok.encode_batch([text], **ONE)[0]) == text
    assert len(tok.decode_bytes(np.arange(tok.vocab_size), skip_special=True)) >= tok.alphabet.size
    tok.runtimes()
    tok.save(folder.parent / "again", overwrite=True)


def make_market(folder):
    alphabet = Alphabet.market(SIZE, json.loads((FIXTURES / "market-bins-v1.json").read_bytes()))
    Tokenizer(None, Ragged(np.arange(SIZE), np.arange(SIZE + 1)), alphabet=alphabet).save(folder)
    write(folder.parent / "book.csv", made_up_book(60, 0))


def reads_events(folder):
    tok = fewtok.load(folder)
    for document in corpus_for(tok.alphabet, folder.parent / "book.csv", ReadOptions()).documents():
        tok.alphabet.symbols(document.text)


def trained(**options):
    def make(folder):
        texts = [text[:90] for text in prose(8)]
        records = [{"text": t, "group": "ab"[n % 2], "quality": 1 / (n + 1)} for n, t in enumerate(texts)]
        corpus = write_records(folder.parent / "corpus.jsonl", records)
        fewtok.train(corpus, vocab_size=275, max_passes=16, **ONE, **options).save(folder)
        (folder.parent / "claims").write_text(json.dumps(claims(folder)))

    return make


def claims(folder):
    found = fewtok.verify(folder, folder.parent / "corpus.jsonl", **ONE)
    json.dumps([found.summary(), found.scope], allow_nan=False)
    return [found.tokens, found.lower_bound]


def verifies(folder):
    (tokens, bound), (true_tokens, _) = claims(folder), json.loads((folder.parent / "claims").read_text())
    assert 0 <= bound <= tokens == true_tokens


def make_forged(folder):
    """A poor vocabulary, whose certificate claims one token more than the best vocabulary takes."""
    counts = fewtok.Counts.from_mapping({b"banana": 5, b"bandana": 3, b"nab": 2}, split="words")
    prices = Certificate.load(FIXTURES / "certificate-v1.safetensors").prices
    true = issue(counts, Ragged.of_bytes([*BYTES, b"an", b"ba"]), 41, prices)
    with_tokens("an", "ba", certificate=replace(true, lower_bound=15)).save(folder)
    counts.save(folder.parent / "corpus.counts")


def proves_nothing_false(folder):
    """`banana` and `bandana` take 14 tokens, so no bound whose scope holds them lies above that."""
    found = fewtok.verify(folder, folder.parent / "corpus.counts", **ONE)
    assert found.lower_bound <= 14 or found.prices.max_length < len("bandana")


def opens_certificate(folder):
    found = Certificate.load(folder / FILE_NAME)
    assert found.scope
    assert found.summary()
    assert found.to_bytes()


def trains(folder):
    counts = fewtok.count(folder / "v1.counts", **ONE)
    for method in "bpe", "convex":
        tok = fewtok.train(folder / "v1.counts", vocab_size=262, method=method, **ONE)
        assert tok.token_counts @ tok.tokens.lengths == counts.counts @ counts.pieces.lengths
    tok.save(folder.parent / "again", overwrite=True)


def trains_for_aims(folder):
    counts = fewtok.count(folder / "v2.counts", **ONE)
    aims = {"balance": "lang", "min_documents": 2, "holdout": 0.25}
    tok = fewtok.train(folder / "v2.counts", vocab_size=259, max_passes=4, **aims, **ONE)
    assert tok.token_counts @ tok.tokens.lengths == counts.counts @ counts.pieces.lengths
    tok.save(folder.parent / "again", overwrite=True)


def make_dna_counts(folder):
    folder.mkdir()
    (folder.parent / "reads.fasta").write_text(">a\nACGTTGCAACGGTNACCA\n>b\nTTGACGTAC\n")
    fewtok.count(folder.parent / "reads.fasta", **ONE).save(folder / "v1.counts")


def shards(format):
    return lambda folder: fewtok.encode(narrow(), output=folder, texts=TEXTS, format=format, **ONE)


def decodes_loose(folder):
    """Without checksums a changed id gives other text, so only the frame is checked."""
    return list(fewtok.decode(narrow(), folder / "train*"))


def decodes(folder):
    assert list(fewtok.decode(narrow(), folder)) == TEXTS
    assert fewtok.check(folder, **ONE).files == 2


def make_unfinished(folder):
    shards("megatron")(folder)
    manifest = json.loads((folder / "shards.json").read_bytes())
    (part,) = manifest.pop("parts")
    shard = part["shards"][0] | {"part": "train", "number": 0, "files": part["files"]}
    (folder / "shards.json").unlink()
    (folder / "unfinished.jsonl").write_text(f"{json.dumps(manifest)}\n{json.dumps(shard)}\n")


def resumes(folder):
    work = shutil.copytree(folder, folder.parent / "work")
    try:
        assert shards("megatron")(work).tokens == 7
        decodes(work)
    finally:
        shutil.rmtree(work)


def encodes_mix(folder):
    done = fewtok.encode(narrow(), folder, folder.parent / "out", format="llmc", overwrite=True, **ONE)
    assert done.parts[0]["documents"] == 3
    fewtok.check(folder, **ONE)


def reads_curation(folder):
    found = Curation.load(folder)
    assert found.documents == found.kept + sum(found.removed.values())


def solves(folder):
    counts = fewtok.Counts.from_mapping(
        {b"abcab": 9, b"bcabc": 7, b"cabca": 4, b"abab": 3, b"cbca": 2}, split="words"
    )
    work = shutil.copytree(folder, folder.parent / "work")
    try:
        with checkpoints.open_folder(work) as kept, Workers(1) as workers:
            solver = Solver(counts, 8, workers, checkpoints=kept)
            for slots, passes in (2, 8), (3, 16):
                assert (
                    len(solver.solve(slots, Goal(gap=0, rounding="det", max_passes=passes)).learned) <= slots
                )
    finally:
        shutil.rmtree(work)


def make_foreign(folder):
    tiny("merges", split="gpt2", specials=CHAT).export(folder)
    config = json.loads((folder / "tokenizer.json").read_bytes())
    config["pre_tokenizer"] = config["decoder"] | {"use_regex": True}
    (folder / "tokenizer.json").write_text(json.dumps(config))


def adopts(folder):
    tok = import_vocabulary(
        open_tokenizer(folder), "gpt2" if (folder / "encoding.json").exists() else None
    ).tokenizer
    assert tok.decode(tok.encode("the ok 🦉")) == "the ok 🦉"


def scores(folder):
    from fewtok.learn import WordPooledModel

    model = WordPooledModel.load(folder / "word-pooled-v1.safetensors", "cpu")
    model.score("the cat élan")
    model.generate("the", 4)


def goes_on_training(folder):
    from small_models import rows

    from fewtok.learn import WordPooledModel
    from fewtok.learn.models.training import ModelTrainer, Run

    model = WordPooledModel.load(FIXTURES / "word-pooled-v1.safetensors", "cpu")
    trainer = ModelTrainer(model, Run(12, 5e-3, 0))
    trainer.restore(folder / "checkpoint-v1.safetensors")
    assert 0 <= model.history.step <= 12
    trainer.step(rows("the cat"))
    assert math.isfinite(model.history.seconds)
    model.history.curve.append([0, 0])


def merges_by_policy(folder):
    from fewtok.learn.tuning.result import Learned

    learned = Learned.load(folder / "policy-v1.safetensors")
    reads = folder.parent / "reads.fastq"
    reads.write_text("@r\nACGTACGTTTGA\n+\nII55++##IIII\n")
    fewtok.tune(reads, vocab_size=8, policy=learned, build="policy", **ONE).save(
        folder.parent / "again", True
    )


_JSON, _MANIFEST = ("fewtok.json",), ("manifest.json", FILE_NAME)
_SAVED = tuple(sorted(path.name for path in (FIXTURES / "training-checkpoints-v1").iterdir()))
_FOREIGN_COUNTS = ("These counts have no split rule", "There is no --domain")
_OTHER_AIMS = (*_FOREIGN_COUNTS, "not made for", "was counted with --holdout", "--holdout takes whole")
_LIMITS = {"min_count": 2, "min_documents": 2, "require": ["ka"], "forbid": ["st"], "whole_characters": True}

SAMPLES = {
    "tokenizer-1": Sample(fixture("tokenizer-v1"), encodes, ("fewtok.json", "manifest.json")),
    **{
        f"tokenizer-2-{name}": Sample(fixture(f"tokenizer-v2/{name}.json", *_JSON), encodes, _JSON)
        for name in ("any-order", "dna", "market")
    },
    "tokenizer-3": Sample(fixture("tokenizer-v3/ranks.json", *_JSON), encodes, _JSON),
    "bins": Sample(make_market, reads_events, _JSON),
    "plain": Sample(trained(), verifies, (*_MANIFEST, "tokenizer.json")),
    "constrained": Sample(trained(**_LIMITS), verifies, (FILE_NAME,)),
    "weighted": Sample(trained(alpha=1.0), verifies, _MANIFEST),
    "balanced": Sample(
        trained(balance="group"),
        verifies,
        ("manifest.json", "certificate-balance.safetensors"),
        ("corpus.jsonl",),
    ),
    "phrases": Sample(
        trained(phrases=True),
        verifies,
        ("manifest.json", "certificate-words.safetensors", "certificate-phrases.safetensors"),
    ),
    "forged": Sample(make_forged, proves_nothing_false, (FILE_NAME,)),
    "certificate-2": Sample(
        fixture("certificate-v2.safetensors", FILE_NAME), opens_certificate, (FILE_NAME,)
    ),
    "certificate-3": Sample(
        fixture("certificate-v3.safetensors", FILE_NAME), opens_certificate, (FILE_NAME,)
    ),
    "counts": Sample(fixture("v1.counts"), trains, ("v1.counts",), _FOREIGN_COUNTS),
    "counts-2": Sample(fixture("v2.counts"), trains_for_aims, ("v2.counts",), _OTHER_AIMS),
    "dna-counts": Sample(make_dna_counts, trains, ("v1.counts",), _FOREIGN_COUNTS),
    "megatron": Sample(shards("megatron"), decodes_loose, ("train_000000.idx", "train_000000.bin")),
    "datatrove": Sample(
        shards("datatrove"), decodes_loose, ("train_000000.ds.index", "train_000000.ds.metadata")
    ),
    "llmc": Sample(shards("llmc"), decodes_loose, ("train_000000.bin",)),
    "nanogpt": Sample(shards("nanogpt"), decodes_loose, ("train.bin",)),
    "shards": Sample(fixture("shards-v1"), decodes, ("shards.json", "train_000000.idx")),
    "shards-again": Sample(shards("megatron"), resumes, ("shards.json",)),
    "shards-unfinished": Sample(make_unfinished, resumes, ("unfinished.jsonl",)),
    "mix": Sample(fixture("mix-v1"), encodes_mix, ("mix.json",)),
    "curation": Sample(fixture("curation-v1"), reads_curation, ("curation.json",)),
    "solver": Sample(fixture("training-checkpoints-v1"), solves, _SAVED),
    "huggingface": Sample(make_foreign, adopts, ("tokenizer.json", "tokenizer_config.json")),
    "tiktoken": Sample(
        partial(tiny("merges").export, format="tiktoken"), adopts, ("ranks.tiktoken", "encoding.json")
    ),
    "word-pooled": Sample(fixture("word-pooled-v1.safetensors"), scores, ("word-pooled-v1.safetensors",)),
    "checkpoint": Sample(
        fixture("checkpoint-v1.safetensors"), goes_on_training, ("checkpoint-v1.safetensors",)
    ),
    "policy": Sample(
        fixture("policy-v1.safetensors"),
        merges_by_policy,
        ("policy-v1.safetensors",),
        ("The policy was learned on",),
    ),
}
