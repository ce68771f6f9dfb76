"""CPU time to read sequence files, beside the usual readers, and to train on them.

python -m benchmarks.dna_speed
"""

import argparse
import gzip
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import dnaio
import pysam
from Bio.SeqIO.FastaIO import SimpleFastaParser

import fewtok
from benchmarks.markdown_table import markdown
from benchmarks.peers import DATA
from fewtok.corpus import Corpus


def by_fewtok(path: Path) -> int:
    return sum(len(batch.values) for batch in Corpus(path).batches())


def by_dnaio(path: Path) -> int:
    with dnaio.open(path, open_threads=0) as file:
        return sum(len(record.sequence) for record in file)


def by_pysam(path: Path) -> int:
    with pysam.AlignmentFile(str(path)) as file:
        return sum(len(record.get_forward_sequence() or "") for record in file)


def by_biopython(path: Path) -> int:
    with gzip.open(path, "rt") as file:
        return sum(len(bases) for _, bases in SimpleFastaParser(file))


def fastest(job: Callable[[Path], int], path: Path, repeats: int) -> tuple[float, int]:
    seconds = []
    for _ in range(repeats):
        started = time.process_time()
        result = job(path)
        seconds.append(time.process_time() - started)
    return min(seconds), result


def repeated(alignments: Path, path: Path, times: int) -> Path:
    with (
        pysam.AlignmentFile(str(alignments)) as source,
        pysam.AlignmentFile(str(path), "wb", template=source) as out,
    ):
        for record in list(source) * times:
            out.write(record)
    return path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=DATA, help="the folder of real corpora")
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    folder, rows = options.data / "dna", []
    nanopore = folder / "nanopore_barcode_1k.fastq.gz"
    with tempfile.TemporaryDirectory() as scratch:
        for name, path, peer in [
            ("Illumina FASTQ, gzip", folder / "illumina_SRR059298.fastq.gz", by_dnaio),
            ("Nanopore FASTQ, gzip", nanopore, by_dnaio),
            ("E. coli FASTA, gzip", folder / "genomes/e_coli_K12_MG1655.fasta.gz", by_biopython),
            ("BAM, 30 copies", repeated(folder / "ex1.bam", Path(scratch) / "a.bam", 30), by_pysam),
        ]:
            (ours, bases), (theirs, their_bases) = (
                fastest(job, path, options.runs) for job in (by_fewtok, peer)
            )
            if bases != their_bases:
                raise SystemExit(f"{name}: {bases:,} bases, but the peer read {their_bases:,}.")
            speeds = (f"{bases / seconds / 1e6:.0f}" for seconds in (ours, theirs))
            rows.append([name, *speeds, peer.__name__.removeprefix("by_")])
    print(markdown(["File", "fewtok, Mb/s", "Peer, Mb/s", "Peer"], rows))

    def trained(path: Path) -> int:
        return fewtok.train(path, vocab_size=1024, method="quality", threads=1).vocab_size

    seconds, _ = fastest(trained, nanopore, options.runs)
    print(f"\nFrom the Nanopore file to 1,024 ids by --method quality: {seconds:.2f} s.")


if __name__ == "__main__":
    main()
