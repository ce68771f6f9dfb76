import json
import math
import re
from collections import Counter

import numpy as np
import pytest
from Bio import SeqIO
from sequence_samples import bam, fasta, fastq, random_reads

from fewtok import FewtokWarning, InputError
from fewtok.corpus import ReadOptions, expand
from fewtok.corpus.formats import fastq as fastq_format
from fewtok.domains import DomainOptions, corpus_for, open_domain
from fewtok.domains.detection import find_domain
from fewtok.domains.dna import quality, read_sample
from fewtok.domains.dna.corpus import DnaCorpus
from fewtok.tokenizer.alphabet import Alphabet

DNA = Alphabet.dna()
FLAGS = {"sanger": "33", "illumina": "64", "solexa": "solexa"}


def opened(path, text=None, *, domain=None, on_error="stop", **flags):
    if text is not None:
        path.write_text(text)
    options, reading = DomainOptions(**flags), ReadOptions(on_error=on_error)
    return open_domain(path, domain=domain, options=options, reading=reading, threads=1)


def spelled(rows):
    return [row.decode() for row in DNA.spell_rows(rows).to_bytes()]


def table(counts):
    return dict(zip(spelled(counts.pieces), counts.counts.tolist(), strict=True))


def accuracies(path, **flags):
    return np.exp(opened(path, **flags).rated().terms[0].astype(np.float64))


def reference_files(data):
    for path in sorted((data / "dna/fastq_format").glob("*.fastq")):
        if "error" not in path.name:
            yield path, ["sanger", *re.findall("sanger|illumina|solexa", path.stem)][-1]


def test_qualities_are_biopythons_in_every_encoding(data):
    for path, variant in reference_files(data):
        expected = []
        for record in SeqIO.parse(path, f"fastq-{variant}"):
            expected += [1 - 10 ** (-q / 10) for q in record.letter_annotations.get("phred_quality", [])]
            expected += [
                1 / (1 + 10 ** (-q / 10)) for q in record.letter_annotations.get("solexa_quality", [])
            ]
        assert accuracies(path, phred=FLAGS[variant]) == pytest.approx(np.maximum(expected, 0.25)), path.name


def test_conversions_have_the_qualities_of_their_original(data):
    pairs = 0
    for path, variant in reference_files(data):
        stem, is_converted, _ = path.stem.partition("_as_")
        if is_converted:
            (original,) = path.parent.glob(f"{stem}_original_*")
            before = accuracies(original, phred=FLAGS[original.stem.rpartition("_")[2]])
            # Between Solexa and Phred, a score is rounded by up to half a point.
            assert accuracies(path, phred=FLAGS[variant]) == pytest.approx(before, abs=0.07), path.name
            assert table(opened(path).counts()) == table(opened(original).counts())
            pairs += 1
    assert pairs == 21


def test_an_encoding_is_found_rightly_or_asked_for(data):
    asked = set()
    for path, variant in reference_files(data):
        try:
            found = accuracies(path)
        except InputError as error:
            assert "Give --phred 33 or --phred" in str(error)
            asked.add((variant, "full_range" in path.name))
        else:
            assert found == pytest.approx(accuracies(path, phred=FLAGS[variant]), abs=1e-3), path.name
    assert asked == {("solexa", False), ("solexa", True), ("illumina", True)}


@pytest.mark.parametrize(
    ("ends", "encoding"), [("#J", "33"), ("II", "33"), (";S", "33"), ("Bh", "64"), ("~~", "33"), ("!~", "33")]
)
def test_the_ranges_of_real_machines(ends, encoding):
    assert quality.find_encoding(*ends.encode(), "a.fq") == encoding


def test_a_whole_file_decides_its_encoding_and_each_file_its_own(tmp_path, monkeypatch):
    monkeypatch.setattr(fastq_format, "BLOCK", 16)
    (tmp_path / "new.fq").write_text(fastq([("a", "AC", "Bh")] * 9 + [("b", "AC", "#h")]))
    (tmp_path / "old.fq").write_text(fastq([("a", "AC", "Bh")]))
    assert opened(tmp_path).encodings == {"new.fq": "33", "old.fq": "64"}
    with pytest.raises(InputError, match=r"new\.fq has the quality '#', below --phred 64"):
        opened(tmp_path, phred=64).rated()


def test_quality_follows_the_papers_formula(tmp_path):
    reads = [*random_reads(3, 9, letters="ACGTN"), ("one", "A", "+"), ("two", "AC", "5I")]
    expected = []
    for _, bases, scores in reads:
        middle = (len(bases) - 1) / 2
        for place, score in enumerate(scores):
            accuracy = 1 - 10 ** ((33 - ord(score)) / 10)
            expected.append(accuracy * math.exp(-0.5 * abs(place - middle) / (middle + 1e-6)))
    rated = opened(tmp_path / "a.fq", fastq(reads), position_decay=0.5).rated()
    assert rated.quality() == pytest.approx(expected, rel=1e-5)
    assert opened(tmp_path / "a.fq").rated().weights == (1, 0.014)


def test_case_is_ignored_u_is_t_and_any_other_base_stands_alone_as_n(tmp_path):
    reads = [("a", "acguNNRACGT.", "I" * 12), ("b", "N", "I"), ("c", "ACGT", "IIII")]
    domain = opened(tmp_path / "a.fq", fastq(reads))
    rated = domain.rated(ordered=True)
    assert spelled(rated.pieces) == ["ACGT", "N", "N", "N", "ACGT", "N", "N", "ACGT"]
    assert rated.documents.tolist() == [0, 0, 0, 0, 0, 0, 1, 2]
    assert table(domain.counts()) == table(rated.to_counts()) == {"ACGT": 3, "N": 5}
    assert [d.text for d in corpus_for(DNA, tmp_path / "a.fq").documents()] == ["ACGTNNNACGTN", "N", "ACGT"]


def test_every_format_gives_the_same_counts(tmp_path):
    reads = random_reads(30, 12, letters="ACGTACGTN")
    expected = Counter(piece for _, bases, _ in reads for piece in re.findall("[ACGT]+|N", bases))
    records = "".join(json.dumps({"text": bases.lower()}) + "\n" for _, bases, _ in reads)
    for domain in (
        opened(tmp_path / "a.fq", fastq(reads)),
        opened(tmp_path / "a.fa", fasta(reads, 5)),
        opened(bam(tmp_path / "a.bam", [(name, 4, bases, q) for name, bases, q in reads])),
        opened(tmp_path / "a.jsonl", records, domain="dna"),
        opened(tmp_path / "a.txt", "\r\n".join(bases for _, bases, _ in reads), domain="dna"),
        open_domain(texts=[bases for _, bases, _ in reads], domain="dna"),
    ):
        assert table(domain.counts()) == expected
        assert (domain.counts().stats.documents, domain.counts().stats.bytes) == (30, 360)


def test_bases_without_quality_are_trusted_beside_others_and_refused_alone(tmp_path):
    path = bam(tmp_path / "a.bam", [("a", 4, "ACG", None), ("b", 4, "A", "+")])
    with pytest.warns(FewtokWarning, match="1 of 2 sequences have no qualities"):
        assert opened(path).rated().quality() == pytest.approx([1, 1, 1, 0.9])
    for domain in opened(tmp_path / "a.fa", ">a\nACGT\n"), opened(bam(path, [("a", 4, "ACG", None)])):
        with pytest.raises(InputError, match="no qualities to weigh them by"):
            domain.rated()


def test_protein_and_prose_are_refused(tmp_path):
    text = ">gene\nACGTIACGT\n>sp|P69905\nMVLSPADKTNVKAAWGKVGAHAGEYGAEALERMFLSFPTTK*\n"
    with pytest.raises(InputError, match=r"line 3: the sequence looks like protein.*--domain text"):
        opened(tmp_path / "a.faa", text).counts()
    with pytest.warns(FewtokWarning, match="Skipped 1 bad record"):
        assert table(opened(tmp_path / "a.faa", on_error="skip").counts()) == {"ACGT": 2, "N": 1}
    with pytest.raises(InputError, match="line 2: the text has ' ', which is no base"):
        opened(tmp_path / "a.txt", "ACGT\nTwo words\n", domain="dna").counts()
    with pytest.raises(InputError, match="line 1: 'seq' is a word, not a sequence"):
        opened(tmp_path / "a.txt", "seq\nACGT\n", domain="dna").counts()


def test_labels_as_a_table_spells_them(tmp_path):
    (tmp_path / "a.csv").write_text("text,kind\nAC,1\nGT,1.0\nAA,\nCC,NaN\nGG, 1\n")
    ((_, labels),) = DnaCorpus(tmp_path / "a.csv").sequences("kind")
    assert labels == ["1", "1", None, None, "1"]


def test_labels_come_from_titles_fields_or_files(tmp_path):
    (tmp_path / "a.fq").write_text(
        fastq([("r kind=x", "ANC", "III"), ("r", "A", "I"), ("r kind=y", "A", "I")])
    )
    (tmp_path / "b.fq").write_text(fastq([("r kind=x", "A", "I")]))
    assert opened(tmp_path, label_field="kind").rated(True).labels.tolist() == [0, 0, 0, -1, 1, 0]
    assert opened(tmp_path, label_field="file").rated(True).labels.tolist() == [0, 0, 0, 0, 0, 1]
    with pytest.raises(InputError, match="No record has 'barcode'"):
        opened(tmp_path, label_field="barcode").rated(True)
    (tmp_path / "c.jsonl").write_text('{"text": "AC", "kind": "y"}\n{"text": "G"}\n')
    with pytest.warns(FewtokWarning, match="no qualities"):
        assert opened(tmp_path, domain="dna", label_field="kind").rated(True).labels.tolist()[-2:] == [1, -1]


def test_a_sample_spans_the_input_and_ignores_how_it_is_read(tmp_path, monkeypatch):
    reads = random_reads(400, 20)
    whole = opened(tmp_path / "a.fq", fastq(reads), sample_bases=990).rated()
    monkeypatch.setattr(fastq_format, "BLOCK", 500)
    assert spelled(opened(tmp_path / "a.fq", sample_bases=990).rated().pieces) == spelled(whole.pieces)
    assert (whole.stats.documents, whole.stats.bytes) == (50, 1000)
    places = [[bases for _, bases, _ in reads].index(bases) for bases in spelled(whole.pieces)]
    assert {place // 100 for place in places} == {0, 1, 2, 3}
    monkeypatch.setattr(read_sample, "MAX_BASES", 3000)
    assert opened(tmp_path / "a.fq", sample_bases=990).counts().total == 50
    with pytest.raises(InputError, match="Give --sample-bases"):
        opened(tmp_path / "a.fq").counts()


def test_the_domain_is_found_from_the_files(tmp_path):
    (reads := tmp_path / "lane1.txt").write_text(fastq(random_reads(3)))
    (tmp_path / "lane1.bai").write_bytes(b"BAI\1" + bytes(5000))
    assert find_domain(expand(tmp_path)) == "dna"
    assert find_domain(expand(tmp_path), ReadOptions(format="text")) == "text"
    assert find_domain(expand("-"), ReadOptions(format="bam")) == "dna"
    (notes := tmp_path / "notes.md").write_text("A few words.")
    with pytest.raises(InputError, match=r"lane1\.txt belongs to the domain dna, and .*notes\.md to text"):
        find_domain(expand(tmp_path))
    notes.write_text("Many more words. " * 100)
    assert find_domain(expand(tmp_path)) == "text"
    with pytest.raises(InputError, match="give --domain"):
        find_domain(expand([notes, reads]))
