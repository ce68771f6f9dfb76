import gzip
import io
import re
import string

import pysam
import pytest
from Bio import SeqIO
from Bio.SeqIO.QualityIO import FastqGeneralIterator
from hypothesis import given, settings
from hypothesis import strategies as st
from sequence_samples import bam, fasta, fastq, random_reads

from fewtok import FewtokWarning, InputError
from fewtok.corpus import Corpus, ReadOptions, formats, limits
from fewtok.corpus.formats import bam as bam_format
from fewtok.corpus.formats import fasta as fasta_format
from fewtok.corpus.formats import fastq as fastq_format

READS = random_reads(5)
FAULTS = {
    "diff_ids": (11, 3, "another title on its '+' line"),
    "double_qual": (13, 4, "should start with an '@' title"),
    "double_seq": (15, 4, "no '+' line"),
    "long_qual": (16, 4, "25 bases and 26 qualities"),
    "no_qual": (4, 1, "25 bases and 0 qualities"),
    "qual_del": (16, 4, r"'\x7f' among its qualities"),
    "qual_escape": (20, 5, r"'\x1b' among its qualities"),
    "qual_null": (4, 1, r"'\x00' among its qualities"),
    "qual_space": (16, 4, "' ' among its qualities"),
    "qual_tab": (20, 5, r"'\t' among its qualities"),
    "qual_unit_sep": (12, 3, r"'\x1f' among its qualities"),
    "qual_vtab": (4, 1, r"'\x0b' among its qualities"),
    "short_qual": (12, 3, "25 bases and 24 qualities"),
    "spaces": (2, 1, "' ' among its bases"),
    "tabs": (2, 1, r"'\t' among its bases"),
    "trunc_at_plus": (19, 5, "cut short"),
    "trunc_at_qual": (19, 5, "cut short"),
    "trunc_at_seq": (18, 5, "cut short"),
    "trunc_in_plus": (19, 5, "cut short"),
    "trunc_in_qual": (20, 5, "ends after 24 of its 25 qualities"),
    "trunc_in_seq": (18, 5, "cut short"),
    "trunc_in_title": (17, 5, "cut short"),
}


def read(path, content=None, **options):
    """Names, bases and qualities. Reading by document and by batch must agree."""
    if content is not None:
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    corpus = Corpus(path, options=ReadOptions(**options))
    found = [(d.fields.get("name"), d.text, d.fields.get("quality")) for d in corpus.documents()]
    stats = corpus.stats
    assert [row.decode() for batch in corpus.batches() for row in batch.to_bytes()] == [r[1] for r in found]
    assert corpus.stats == stats
    return found


def by_biopython(text):
    return [
        (title.split()[0], bases, q) for title, bases, q in FastqGeneralIterator(io.StringIO(text)) if bases
    ]


def unrated(reads):
    return [(name, bases, None) for name, bases, _ in reads]


def test_every_valid_reference_file_reads_as_in_biopython(data):
    files = [file for file in (data / "dna/fastq_format").glob("*.fastq") if "error" not in file.name]
    assert len(files) == 37
    for file in files:
        assert read(file) == by_biopython(file.read_text()), file.name


def test_each_invalid_reference_file_is_refused_with_its_record_and_cause(data):
    files = {file.stem.removeprefix("error_"): file for file in (data / "dna/fastq_format").glob("error_*")}
    assert files.keys() == FAULTS.keys()
    for name, (line, record, cause) in FAULTS.items():
        with pytest.raises(InputError) as refusal:
            read(files[name])
        assert f"{files[name]}, line {line}: record {record} " in str(refusal.value)
        assert cause in str(refusal.value)


@pytest.mark.parametrize(
    ("name", "kept", "skipped"),
    [("short_qual", 4, 1), ("double_seq", 5, 1), ("no_qual", 0, 5), ("spaces", 0, 5), ("trunc_in_seq", 4, 1)],
)
def test_skipping_loses_only_the_bad_records(data, name, kept, skipped):
    with pytest.warns(FewtokWarning, match=f"Skipped {skipped} bad"):
        found = read(data / f"dna/fastq_format/error_{name}.fastq", on_error="skip")
    assert len(found) == kept
    assert set(found) <= set(read(data / "dna/fastq_format/solexa_example.fastq"))


@st.composite
def awkward_reads(draw):
    lengths = draw(st.lists(st.integers(1, 40), min_size=1, max_size=6))
    letters = ("ACGTNacgu", "@+!I~")
    return [
        (f"r{n}", *(draw(st.text(x, min_size=size, max_size=size)) for x in letters))
        for n, size in enumerate(lengths)
    ]


@settings(max_examples=60)
@given(awkward_reads(), st.integers(1, 50), st.integers(1, 90))
def test_no_wrapping_or_block_size_changes_the_records(tmp_path_factory, reads, width, block):
    folder = tmp_path_factory.mktemp("blocks")
    with pytest.MonkeyPatch.context() as patch:
        for module in fastq_format, fasta_format:
            patch.setattr(module, "BLOCK", block)
        assert read(folder / "a.fq", fastq(reads, width)) == reads
        assert read(folder / "a.fasta", fasta(reads, width)) == unrated(reads)
        for name, mark in ("a.fq", "@r"), ("a.fasta", ">r"):
            lines = (folder / name).read_text().split("\n")
            starts = [number for number, line in enumerate(lines, 1) if line.startswith(mark)]
            assert [document.line for document in Corpus(folder / name).documents()] == starts


@pytest.mark.parametrize("name", ["reads.fq.gz", "s_1_sequence.txt", "reads"])
@pytest.mark.parametrize(
    "saved",
    [
        str.encode,
        lambda text: gzip.compress(text.encode()),
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.replace("\n", "\r").encode(),
        lambda text: text.replace("\n", " \n").encode("utf-16"),
        lambda text: f"\n{text}".rstrip().encode(),
    ],
)
def test_files_are_known_by_content_however_they_were_saved(tmp_path, name, saved):
    assert read(tmp_path / name, saved(fastq(READS, 25))) == READS
    assert read(tmp_path / name.replace("fq", "fa"), saved(fasta(READS, 25))) == unrated(READS)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.md", "> Quoted\n----------------------------------------\n"),
        ("a.txt", "@ann hello\nthanks\n+ more\n"),
        ("train.fa", "سلام دنیا\n"),
    ],
)
def test_prose_is_not_taken_for_sequences(tmp_path, name, text):
    assert read(tmp_path / name, text) == [(None, text, None)]


def test_titles_give_fields(tmp_path):
    (path := tmp_path / "a.fq").write_text("@r1 ch=7 barcode=barcode02\nAC\n+\nII\n")
    (document,) = Corpus(path).documents()
    expected = {"name": "r1", "description": "ch=7 barcode=barcode02", "ch": "7", "barcode": "barcode02"}
    assert document.fields == expected | {"quality": "II"}


def test_a_genome_reads_as_in_biopython(data):
    path = data / "dna/genomes/v_cholerae_O395.fasta.gz"
    with gzip.open(path, "rt") as file:
        assert read(path) == [(record.id, str(record.seq), None) for record in SeqIO.parse(file, "fasta")]


@pytest.mark.parametrize("width", [7, 10**9])
def test_a_chromosome_is_cut_into_even_parts(tmp_path, monkeypatch, width):
    for name, value in {"BLOCK": 64, "PART_BASES": 100, "WHOLE_BASES": 250}.items():
        monkeypatch.setattr(fasta_format, name, value)
    monkeypatch.setattr(limits, "RECORD_BYTES", 300)
    reads = [random_reads(1, length)[0] for length in (250, 930, 300)]
    found = [bases for _, bases, _ in read(tmp_path / "a.fa", fasta(reads, width))]
    assert [len(bases) for bases in found] == [250, *[100] * 9, 30, 100, 100, 100]
    assert "".join(found) == "".join(bases for _, bases, _ in reads)


def test_fasta_drops_comments_and_the_gaps_of_an_alignment(tmp_path):
    text = ";old\n>a\nAC--GT\n;note\nac..gu\n\n>empty\n>b\nNN RY\n"
    assert read(tmp_path / "a.fasta", text) == [("a", "ACGTacgu", None), ("b", "NNRY", None)]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.fasta", ">a\nACGT\nACGT>b\nAC\n", "line 3: record 1 (a) has a '>' inside a line"),
        ("a.fasta", ">a\nAC\n>b\nAC\n1 AC\n", "line 5: record 2 (b) has '1' among its bases"),
        ("a.fasta", "\nACGT\n>a\nAC\n", "line 2: FASTA starts with a '>' title"),
        ("a.fasta", fastq(READS), "give --format fastq"),
        ("a.fastq", fasta(READS), "give --format fasta"),
        ("a.fastq", "@a\nT0123\n+\nIIIII\n", "colour space"),
        ("a.sam", "@HD\tVN:1.6\n", "samtools view -b"),
        ("a.sam", "@PG\tID:bwa\n", "is a SAM file"),
        ("reads.sam", "r0\t4\t*\t0\t0\t*\t*\t0\t0\tACGTTGCAAC\tIIIIIIIIII\n", "is a SAM file"),
        ("a.tsv", "r/1\t99\tchr1\t7\t30\t2M1I1M\t=\t37\t-39\tTTAG\t*\tNM:i:1\r\n", "is a SAM file"),
        pytest.param("long", "r\t0\tc\t7\t30\t" + "12M1I" * 20_000, "is a SAM file", id="a long CIGAR"),
        pytest.param(
            "long", "r\t4\t*\t0\t0\t*\t*\t0\t0\t" + "ACGT" * 20_000, "is a SAM file", id="a long read"
        ),
        ("a.cram", "CRAM\3\0\0\0", "samtools view -b"),
        ("a.bam", fasta(READS), "not a BAM file"),
    ],
)
def test_faults_name_the_place_and_the_remedy(tmp_path, name, text, message):
    with pytest.raises(InputError, match=re.escape(message)):
        read(tmp_path / name, text)


def test_an_endless_record_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "RECORD_BYTES", 1 << 20)
    with pytest.raises(InputError, match="line 1: a record is larger than 1 MiB"):
        read(tmp_path / "a.fq", "@a\n" + "A" * (3 << 20))


def test_a_real_alignment_reads_as_in_htslib(data, monkeypatch):
    monkeypatch.setattr(bam_format, "BLOCK", 1000)
    with pysam.AlignmentFile(data / "dna/ex1.bam") as file:
        records = list(file)
    assert {record.is_reverse for record in records} == {True, False}
    assert read(data / "dna/ex1.bam") == [
        (r.query_name, r.get_forward_sequence(), pysam.qualities_to_qualitystring(r.get_forward_qualities()))
        for r in records
    ]


@pytest.mark.parametrize("references", [1, 300])
def test_bam_gives_each_read_once_and_as_it_was_sequenced(tmp_path, monkeypatch, references):
    monkeypatch.setattr(bam_format, "BLOCK", 50)
    records = [
        ("turned", 16, "ACMGRSVTWYHKDBN", string.ascii_uppercase[:15]),
        ("turned", 256, None, None),
        ("turned", 2048 + 16, "ACG", "III"),
        ("unmapped", 4, "GATTACA", "!+5?I~I"),
        ("bare", 0, "AC", None),
        ("empty", 4, None, None),
    ]
    assert read(bam(tmp_path / "reads", records, references)) == [
        ("turned", "NVHMDRWABSYCKGT", "ONMLKJIHGFEDCBA"),
        ("unmapped", "GATTACA", "!+5?I~I"),
        ("bare", "AC", None),
    ]


def test_unaligned_bam_has_no_references(tmp_path):
    assert read(bam(tmp_path / "a.bam", [(name, 4, bases, q) for name, bases, q in READS], 0)) == READS


def test_a_cut_or_damaged_bam_is_refused(tmp_path):
    whole = bam(tmp_path / "a.bam", [(name, 0, bases, q) for name, bases, q in READS]).read_bytes()
    plain = gzip.decompress(whole)
    length_field = plain.index(b"read3") - 16
    for content, message in [
        (whole[:-60], "cut short"),
        (whole[:-28], "record 6: the file lacks BAM's end marker"),
        (gzip.compress(plain[:-10]), "record 5: the file is cut short"),
        (plain[:20], "header is cut short"),
        (plain[:length_field] + b"\xff\xff" + plain[length_field + 2 :], "record 4: its fields do not fit"),
    ]:
        with pytest.raises(InputError, match=message):
            read(tmp_path / "b.bam", content)
    with pytest.raises(InputError, match="record 1: the read has '='"):
        read(bam(tmp_path / "c.bam", [("a", 0, "A==T", "IIII")]))


def test_the_formats_can_be_named(tmp_path):
    assert {"fastq", "fasta", "bam"} <= formats.FORMATS.keys()
    assert read(tmp_path / "a.json", ">a\nAC\n", format="fasta") == [("a", "AC", None)]
    assert read(tmp_path / "a.fasta", ">a\nAC\n", format="text") == [(None, ">a\nAC\n", None)]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_what_samtools_prints_without_a_header_is_not_trained_on_as_text(encoding, data, cli, tmp_path):
    printed = pysam.view(str(data / "dna" / "ex1.bam"))
    (path := tmp_path / "reads.txt.gz").write_bytes(gzip.compress(printed[:20_000].encode(encoding)))
    result = cli("train", path, "-o", tmp_path / "out", "--vocab-size", 270)
    assert (result.exit_code, "is a SAM file" in result.stderr) == (2, True)
