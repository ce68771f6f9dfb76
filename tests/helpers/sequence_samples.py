"""Small sequence files."""

import random


def random_reads(count, length=60, seed=0, letters="ACGT"):
    rng = random.Random(seed)
    return [
        (f"read{number}", "".join(rng.choices(letters, k=length)), "".join(rng.choices("#+5?I", k=length)))
        for number in range(count)
    ]


def wrapped(text, width):
    return "\n".join(text[start : start + width] for start in range(0, len(text), width))


def fastq(reads, width=10**9):
    return "".join(f"@{name}\n{wrapped(bases, width)}\n+\n{wrapped(q, width)}\n" for name, bases, q in reads)


def fasta(reads, width=10**9):
    return "".join(f">{name}\n{wrapped(bases, width)}\n" for name, bases, _ in reads)


def bam(path, records, references=1):
    """Write (name, flag, bases, qualities) records with htslib."""
    import pysam

    header = {"HD": {"VN": "1.6"}, "SQ": [{"SN": f"contig{n}", "LN": 10**6} for n in range(references)]}
    with pysam.AlignmentFile(path, "wb", header=header) as file:
        for name, flag, bases, qualities in records:
            read = pysam.AlignedSegment(file.header)
            read.query_name, read.flag, read.query_sequence = name, flag, bases
            read.query_qualities = qualities and pysam.qualitystring_to_array(qualities)
            if not flag & 4:
                read.reference_id, read.reference_start, read.cigarstring = 0, 5, f"{len(bases or 'A')}M"
            read.set_tag("RG", "group")
            file.write(read)
    return path
