"""Assemble over a gigabyte of packaged text, none of it twice, for `scaling.py`.

    python -m benchmarks.large_corpus [--output build/large]

It takes the Linux source and five dictionaries from Debian, with `apt-get download`, and the shared
English and multilingual corpora. Documents are dealt into 16 files, so each file is a fair sample.
"""

import argparse
import gzip
import hashlib
import subprocess
import tarfile
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

import orjson

from benchmarks.peers import corpus_path
from fewtok.corpus import Corpus
from fewtok.runtime.compression import zstd
from fewtok.runtime.outputs import FolderKind, atomic_folder

DICTIONARIES = ["deu-eng", "fin-eng", "jpn-eng", "pol-eng"]
PACKAGES = ["linux-source-6.1", "dict-wn", *(f"dict-freedict-{pair}" for pair in DICTIONARIES)]
FILES, LINES = 16, 1000
LARGEST_SOURCE = 1_000_000  # larger files are generated tables of registers


def package_texts(package: Path) -> Iterator[bytes]:
    unpacking = subprocess.Popen(["dpkg-deb", "--fsys-tarfile", package], stdout=subprocess.PIPE)
    with unpacking, tarfile.open(fileobj=unpacking.stdout, mode="r|") as files:
        for file in (file for file in files if file.isfile()):
            if file.name.endswith(".dict.dz"):
                lines = gzip.decompress(files.extractfile(file).read()).splitlines(keepends=True)
                yield from (b"".join(lines[first : first + LINES]) for first in range(0, len(lines), LINES))
            elif file.name.endswith("linux-source-6.1.tar.xz"):
                with tarfile.open(fileobj=files.extractfile(file), mode="r|xz") as sources:
                    for source in sources:
                        if source.isfile() and source.size <= LARGEST_SOURCE:
                            yield sources.extractfile(source).read()


def texts(packages: Path) -> Iterator[bytes]:
    for name in PACKAGES:
        if not any(packages.glob(f"{name}_*.deb")):
            subprocess.run(["apt-get", "download", name], cwd=packages, check=True)
        yield from package_texts(max(packages.glob(f"{name}_*.deb")))
    for batch in Corpus([corpus_path("english"), corpus_path("multilingual")]).batches():
        yield from batch.to_bytes()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--output", type=Path, default=Path("build/large"))
    parser.add_argument("--packages", type=Path, default=Path("build/packages"), help="where downloads go")
    arguments = parser.parse_args()
    arguments.packages.mkdir(parents=True, exist_ok=True)
    seen, size = set(), 0
    with atomic_folder(arguments.output, FolderKind("00.jsonl.zst")) as folder, ExitStack() as stack:
        files = [
            stack.enter_context(zstd.open(folder / f"{i:02}.jsonl.zst", "wb", level=1)) for i in range(FILES)
        ]
        for text in texts(arguments.packages):
            digest = hashlib.sha256(text).digest()
            if text and digest not in seen and b"\0" not in text:
                seen.add(digest)
                size += len(text)
                files[digest[0] % FILES].write(orjson.dumps({"text": text.decode(errors="replace")}) + b"\n")
    print(f"{len(seen):,} documents, {size:,} bytes")


if __name__ == "__main__":
    main()
