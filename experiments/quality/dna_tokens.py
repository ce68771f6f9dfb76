"""Bases per token on held-out real reads.

python -m experiments.quality.dna_tokens
"""

import itertools
import tempfile
import zlib
from pathlib import Path

import numpy as np

import fewtok
from experiments.quality import shared
from experiments.quality.dna_cutters import merged, rated_of, rows_of
from experiments.quality.dna_simulation import DNA
from fewtok import Specials, Tokenizer
from fewtok.corpus import Corpus, Document
from fewtok.domains.dna import DnaDomain
from fewtok.tokenizer.alphabet import BASES

FILES = {"Illumina": "illumina_SRR059298.fastq.gz", "Nanopore": "nanopore_barcode_1k.fastq.gz"}
K = 5
HELD_OUT_BASES = 1_000_000


def divided(reads: list[Document], bases: int, seed: int) -> tuple[bytes, list[bytes]]:
    """FASTQ to train on, and reads to test on. The reads of a pair, SRR.n.1 and SRR.n.2, stay together."""
    fragments = [zlib.crc32(".".join(read.fields["name"].split(".")[:2]).encode()) for read in reads]
    distinct, owners = np.unique(fragments, return_inverse=True)
    order = np.argsort(np.random.default_rng(seed).permutation(len(distinct))[owners], kind="stable")
    lengths = np.array([len(read.text) for read in reads])
    first, last = order[np.cumsum(lengths[order]) <= bases], order[::-1]
    last = last[(np.cumsum(lengths[last]) <= HELD_OUT_BASES) & ~np.isin(owners[last], owners[first])]
    fastq = "".join(f"@\n{reads[row].text}\n+\n{reads[row].fields['quality']}\n" for row in first)
    return fastq.encode(), [reads[row].text.encode() for row in last]


def kmers() -> Tokenizer:
    """Every k-mer, and single bases for what is left at an N or the end of a read."""
    tokens = [bytes([base]) for base in BASES] + [bytes(row) for row in itertools.product(b"ACGT", repeat=K)]
    return Tokenizer(None, rows_of(tokens), alphabet=DNA, specials=Specials.of([]))


def tokenizers(fastq: bytes, size: int, seed: int, convex: bool) -> dict[str, Tokenizer]:
    found = merged(rated_of(fastq), size - DNA.size, seed) | {f"{K}-mers": kmers()}
    found["BPE's tokens, fewest"] = Tokenizer(None, found[shared.BASELINE].tokens, alphabet=DNA)
    if not convex:
        return found
    with tempfile.TemporaryDirectory() as scratch:
        (path := Path(scratch) / "reads.fastq").write_bytes(fastq)
        for name, alpha in {"Convex": None, f"Convex, α = {DnaDomain.alpha}": DnaDomain.alpha}.items():
            found[name] = fewtok.train(path, vocab_size=size, special=[], alpha=alpha, threads=1)
    return found


def main() -> None:
    parser = shared.parser(__doc__)
    parser.add_argument("--bases", type=int, default=150_000, help="to train on")
    parser.add_argument("--no-convex", action="store_true", help="leave out the slowest two tokenizers")
    options = parser.parse_args()
    runs = {name: list(Corpus(options.data / "dna" / file).documents()) for name, file in FILES.items()}
    results = shared.Results()
    for seed in shared.seeds(options.seeds):
        for run, reads in runs.items():
            fastq, held_out = divided(reads, options.bases, seed)
            rows = rows_of(held_out)
            for name, tokenizer in tokenizers(fastq, DNA.size + 4**K, seed, not options.no_convex).items():
                tokens = len(tokenizer.encoder.encode_pieces(rows, 1).values)
                results.add(name, {f"{run}, bases per token": len(rows.values) / tokens})
    print(results.table())


if __name__ == "__main__":
    main()
