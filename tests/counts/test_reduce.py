"""The one pass: what it gathers against a slow recount, and the same bytes however it is run."""

import json
import os
import random
import shutil
from collections import Counter, defaultdict
from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import pytest
from one_pass import AIMS, trained, write_corpus
from prose import prose, sides

import fewtok
from fewtok import Counts, InputError
from fewtok.corpus import Corpus
from fewtok.counts import MemoryLimit
from fewtok.counts.document_frequency import frequency_of
from fewtok.counts.statistics import Needs
from fewtok.counts.text_samples import passages
from fewtok.domains import open_corpus, open_domain
from fewtok.domains.options import CorpusOptions
from fewtok.runtime import array_records, checkpoints
from fewtok.runtime.arrays import Ragged
from fewtok.split import SplitRule
from fewtok.tokenizer.alphabet import BYTES
from fewtok.tokenizer.encoder import Encoder

FIXTURES = Path(__file__).parents[1] / "fixtures"
RULE, END = SplitRule.of("words"), "<|endoftext|>"
ALL = {"holdout": 0.2, "min_documents": 4, "robust": True, "balance": "lang"}


class Interrupted(BaseException):
    pass


@pytest.fixture(autouse=True)
def small_parts(monkeypatch):
    monkeypatch.setattr("fewtok.corpus.corpus.BATCH_DOCUMENTS", 7)
    monkeypatch.setattr("fewtok.counts.text_samples.PASSAGE_BYTES", 300)
    monkeypatch.setattr("fewtok.counts.counters.SECTION_BYTES", 1000)
    monkeypatch.setattr("fewtok.counts.reduce.MIN_GROUP_BYTES", 1)
    monkeypatch.setattr(checkpoints, "MIN_SECONDS", 0)
    monkeypatch.setattr(checkpoints, "WORK_PER_SAVING", 0)


@pytest.fixture
def corpus(tmp_path):
    return write_corpus(tmp_path / "corpus")


@pytest.fixture
def reads(monkeypatch):
    """The name of a file, each time that its records are read. One that is in `reads.stop` interrupts."""
    records = Corpus.records

    def noting(corpus, reading):
        if reading.source.name in names.stop:
            names.stop.clear()
            raise Interrupted
        names.append(reading.source.name)
        return records(corpus, reading)

    names = type("Names", (list,), {"stop": set()})()
    monkeypatch.setattr(Corpus, "records", noting)
    return names


def by_piece(counts, column):
    return dict(zip(counts.pieces.to_bytes(), column, strict=True))


def pieces_in(text):
    return [piece for run in text.split(END) for piece in RULE.pieces(run.encode())]


def slow_holders(units):
    holders = defaultdict(dict)
    for number, pieces in enumerate(units):
        for piece in pieces:
            holders[piece][number] = None
    return {piece: list(numbers) for piece, numbers in holders.items()}


def assert_holds(counts, frequency, units):
    holders, kept = slow_holders(units), counts.pieces.to_bytes()
    assert frequency.total == len(units)
    assert frequency.counts.tolist() == [len(holders[piece]) for piece in kept]
    stand_ins = list(range(frequency.cap))
    assert frequency.holders.tolist() == [
        holders[piece] if len(holders[piece]) < frequency.cap else stand_ins for piece in kept
    ]


@pytest.mark.parametrize("limit", [None, MemoryLimit(memory=1), MemoryLimit(memory=1, symbols=2000)])
@pytest.mark.parametrize("threads", [1, 3])
def test_frequencies_equal_a_recount(threads, limit, monkeypatch):
    monkeypatch.setattr("fewtok.corpus.corpus.BATCH_DOCUMENTS", 25)
    texts = [*prose(60), " ".join(prose(30, 1)), "x" * 40, "x" * 40]
    needs = Needs(min_documents=4, robust=True, limit=limit)
    found = open_domain(texts=texts, threads=threads).statistics(needs)
    assert bool(found.counts.left_out) == bool(limit and limit.symbols == 2000)
    assert_holds(found.counts, found.documents, [pieces_in(text) for text in texts])
    parts = passages(Ragged.of_bytes(map(str.encode, texts)), RULE).to_bytes()
    assert len(parts) > len(texts)
    assert_holds(found.counts, found.passages, [RULE.pieces(part) for part in parts])
    batches = (Ragged.of_bytes(map(str.encode, texts[i : i + 40])) for i in range(0, len(texts), 40))
    in_memory = frequency_of(found.counts, map(RULE.cut, batches), 3)
    assert_holds(found.counts, in_memory, [pieces_in(text) for text in texts])


def test_groups_qualities_samples_and_tokens_equal_a_recount_from_one_reading_of_a_pipe():
    draw = random.Random(0)
    texts = [*prose(60), END, f"one{END}two two"]
    records = [{"text": text, "lang": draw.choice("abc"), "quality": draw.choice([0.5, 1])} for text in texts]
    kept = [record for record in records if record["text"] in sides(texts, 0.2)[0]]
    domain = open_domain(texts=iter(records), specials=[END], threads=2)
    found = domain.statistics(Needs(**ALL, alpha=2, sample_bytes=4000, excerpts=2))
    assert_holds(found.counts, found.documents, [pieces_in(record["text"]) for record in kept])
    encoder = Encoder(RULE, BYTES.with_tokens(Ragged.of_bytes([b"th"])))
    assert list(found.groups) == ["a", "b", "c"]
    for name, group in found.groups.items():
        counts, weights = Counter(), Counter()
        for record in (record for record in kept if record["lang"] == name):
            for piece in pieces_in(record["text"]):
                counts[piece] += 1
                weights[piece] += int(1024 * record["quality"] ** 2)
        assert by_piece(group, group.counts) == counts
        assert by_piece(group, found.weighted_groups[name].counts) == weights
    assert found.weighted.digest() == Counts.merge(found.weighted_groups.values()).digest()
    assert (
        Counts.merge(
            replace(group, counts=found.group_passages[name]) for name, group in found.groups.items()
        ).counts.tolist()
        == found.passages.counts.tolist()
    )
    assert domain.count_tokens(encoder)[256] == sum(record["text"].count("th") for record in kept)
    assert 0 < found.sample.bytes <= 4000
    for batch in found.sample.batches:
        for part, group, quality in zip(batch.parts.to_bytes(), batch.groups, batch.quality, strict=True):
            assert (group, quality) in [(r["lang"], r["quality"]) for r in kept if part in r["text"].encode()]
    assert len(found.excerpts) == 2
    assert all(any(text in held for held in sides(texts, 0.2)[1]) for text in found.excerpts)


@pytest.mark.parametrize("aim", AIMS)
def test_an_aim_reads_once_and_gives_the_same_bytes_however_it_runs(aim, corpus, reads, tmp_path):
    """tests/cluster adds Dask."""
    options, names = AIMS[aim], sorted(file.name for file in corpus.iterdir())
    train = partial(trained, tmp_path / "out", **options)
    expected = train(corpus, threads=1)
    assert reads == names
    assert train(corpus, threads=3) == expected

    reads.clear()
    reads.stop.add(names[2])
    with pytest.raises(Interrupted):
        train(corpus, checkpoints=tmp_path / "kept")
    assert train(corpus, checkpoints=tmp_path / "kept") == expected
    assert reads == names

    fewtok.count(corpus, output=tmp_path / "whole.counts", **options)
    for rank in range(2):
        fewtok.count(corpus, output=tmp_path / "ranks", rank=rank, world_size=2, **options)
    fewtok.count(tmp_path / "ranks", output=tmp_path / "joined.counts")
    assert (tmp_path / "joined.counts").read_bytes() == (tmp_path / "whole.counts").read_bytes()
    reads.clear()
    assert train(tmp_path / "ranks") == train(tmp_path / "whole.counts") == expected
    assert train(Counts.load(tmp_path / "whole.counts")) == expected
    assert fewtok.verify(tmp_path / "out", tmp_path / "whole.counts")
    assert not reads
    assert fewtok.verify(tmp_path / "out", corpus)
    assert reads == names


def test_counts_for_every_aim_are_one_file_however_they_are_made(corpus, tmp_path):
    def saved(counts):
        counts.save(tmp_path / "out", overwrite=True)
        return (tmp_path / "out").read_bytes()

    files = sorted(corpus.iterdir())
    whole = saved(fewtok.count(corpus, threads=1, **ALL))
    assert saved(Counts.load(tmp_path / "out")) == whole
    assert saved(fewtok.count(corpus, threads=4, checkpoints=tmp_path / "kept", **ALL)) == whole
    assert saved(Counts.merge(fewtok.count(file, **ALL) for file in files)) == whole
    fewtok.count(files[0], output=tmp_path / "first.counts", **ALL)
    assert saved(fewtok.count([tmp_path / "first.counts", *files[1:]])) == whole


def test_counts_serve_fewer_aims_than_they_were_made_for(corpus, tmp_path):
    counts = fewtok.count(corpus, min_documents=5, robust=True, balance="lang")
    for options in {}, {"min_documents": 2}:
        assert trained(tmp_path / "a", counts, **options) == trained(tmp_path / "b", corpus, **options)


@pytest.mark.parametrize(
    ("made", "asked", "message"),
    [
        ({}, {"robust": True}, "not made for --robust. Make them with `fewtok count --robust`"),
        ({"min_documents": 2}, {"min_documents": 3}, "not made for --min-documents 3"),
        ({"balance": "file"}, {"balance": "lang"}, "not made for --balance lang"),
        ({"robust": True}, {"robust": True, "holdout": 0.2}, "`fewtok count --holdout 0.2 --robust`"),
        ({"holdout": 0.2}, {}, "was counted with --holdout 0.2.* Give the corpus itself"),
        ({}, {"phrases": True}, "--phrases needs documents"),
        ({}, {"alpha": 1}, "counts hold no qualities"),
    ],
)
def test_counts_that_lack_what_an_aim_needs_are_refused(made, asked, message, corpus, tmp_path):
    fewtok.count(corpus, output=tmp_path / "a.counts", **made)
    with pytest.raises(InputError, match=rf"a\.counts .*{message}"):
        trained(tmp_path / "out", tmp_path / "a.counts", **asked)


@pytest.mark.parametrize("change", ["longer", "as long", "added"])
def test_an_input_that_changes_between_ranks_is_noticed(change, corpus, tmp_path):
    count = partial(fewtok.count, corpus, output=tmp_path / "ranks", world_size=2, overwrite=True)
    os.utime(file := corpus / "a.jsonl", (0, 0))
    count(rank=0)
    data = file.read_bytes()
    (corpus / "e.jsonl" if change == "added" else file).write_bytes(
        data.replace(b"st", b"ts" if change == "as long" else b"sst")
    )
    count(rank=1)
    with pytest.raises(InputError, match=r"An input changed between .*rank-00000.* Run every rank again"):
        fewtok.count(tmp_path / "ranks")
    count(rank=0)
    assert fewtok.count(tmp_path / "ranks").digest() == fewtok.count(corpus).digest()


def test_the_ranks_of_one_array_may_hold_copies_and_two_arrays_may_not(corpus, tmp_path):
    shutil.copy(corpus / "a.jsonl", corpus / "z.jsonl")
    for folder, rank in product(("one", "two"), range(2)):
        fewtok.count(corpus, output=tmp_path / folder, rank=rank, world_size=2)
    assert fewtok.count(tmp_path / "one").digest() == fewtok.count(corpus).digest()
    with pytest.raises(InputError, match="would count twice"):
        fewtok.count([tmp_path / "one", tmp_path / "two"])


@pytest.mark.parametrize("needs", [Needs(alpha=1.5, rated=True, excerpts=3), Needs(sample_bytes=5000)])
def test_qualities_samples_and_a_second_pass_resume(needs, corpus, reads, tmp_path):
    def gathered(**options):
        with open_corpus(CorpusOptions(**options), corpus) as domain:
            found = domain.statistics(needs)
            uses = domain.count_tokens(Encoder(RULE, BYTES.with_tokens(Ragged.of_bytes([b"th"]))))
        if found.sample:
            return found.sample.share, sorted(p for batch in found.sample for p in batch.to_bytes()), [*uses]
        return found.weighted.digest(), found.rated.terms.tobytes(), found.excerpts, [*uses]

    expected = gathered(quality_scale=100)
    assert gathered(quality_scale=100, checkpoints=tmp_path / "kept") == expected
    reads.clear()
    assert gathered(quality_scale=100, checkpoints=tmp_path / "kept") == expected
    assert not reads


@pytest.mark.filterwarnings("ignore:Most values of")
def test_the_first_batch_decides_the_scale_of_every_part(corpus, tmp_path):
    (corpus / "z.jsonl").write_text(json.dumps({"text": "so poor", "quality": 1}))
    found = []
    for folder in None, tmp_path / "kept":
        with open_corpus(CorpusOptions(checkpoints=folder), corpus) as domain:
            found.append(domain.statistics(Needs(alpha=1)).weighted)
    assert found[0].digest() == found[1].digest()
    assert by_piece(found[1], found[1].counts)[b" poor"] == 10


def test_dna_resumes_with_its_qualities_and_its_held_out_share(reads, tmp_path):
    draw = random.Random(0)
    (folder := tmp_path / "reads").mkdir()
    for name in "ab":
        rows = (("".join(draw.choices("ACGT", k=40)), "".join(draw.choices("#5?I", k=40))) for _ in range(30))
        (folder / f"{name}.fq").write_text("".join(f"@r\n{bases}\n+\n{scores}\n" for bases, scores in rows))
    train = partial(trained, tmp_path / "out", folder, vocab_size=30, method="quality", holdout=0.2)
    expected = train()
    assert train(checkpoints=tmp_path / "kept") == expected
    reads.clear()
    assert (train(checkpoints=tmp_path / "kept"), reads) == (expected, [])


@pytest.mark.parametrize(("specials", "read_again"), [((), []), ([END], ["b.txt"])])
def test_the_counted_groups_of_release_095758f_serve_where_they_hold(specials, read_again, reads, tmp_path):
    """That release counted the specials' spellings."""
    shutil.copytree(FIXTURES / "counting-checkpoints-v1", tmp_path / "kept")
    (corpus := tmp_path / "corpus").mkdir()
    for name, text in ("a.txt", "To be, or not to be"), ("b.txt", f"one{END}two"):
        (corpus / name).write_text(text)
        os.utime(corpus / name, (1, 1))
    split = Counts.load(FIXTURES / "v1.counts").split
    with open_corpus(
        CorpusOptions(checkpoints=tmp_path / "kept", split=split), corpus, None, specials
    ) as domain:
        counts = domain.counts()
    assert reads == read_again
    fresh = open_domain(corpus, split=split, specials=specials).counts()
    assert (counts.digest(), counts.stats, counts.inputs) == (fresh.digest(), fresh.stats, fresh.inputs)


@pytest.mark.parametrize("offsets", [[0, 9], [1, 2], [0, 2, 1]])
def test_a_stored_record_whose_rows_would_mislead_a_kernel_is_refused(offsets):
    data = array_records.to_bytes(("\udcff", Ragged(np.zeros(2, np.uint8), np.array([0, 2]))))
    assert array_records.from_bytes(data, tuple[str, Ragged])[0] == "\udcff"
    data = array_records.to_bytes([Ragged(np.zeros(2, np.uint8), np.array(offsets))])
    with pytest.raises(ValueError, match="offsets"):
        array_records.from_bytes(data, list[Ragged])


@pytest.mark.parametrize("name", ["a.counts", "z.counts"])
def test_counts_with_different_aims_merge_only_if_flags_choose(name, tmp_path):
    fewtok.count(texts=prose(9), output=tmp_path / name, min_documents=4)
    fewtok.count(texts=prose(9, 1), output=tmp_path / "m.counts", min_documents=2)
    with pytest.raises(InputError, match="Count both with the same flags"):
        fewtok.count(tmp_path)
    assert fewtok.count(tmp_path, min_documents=2).extras.aims.flags == "--min-documents 2"
