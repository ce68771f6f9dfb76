"""Writing one file of a curated folder or a mix."""

import hashlib
from contextlib import suppress
from pathlib import Path

from fewtok.corpus.output_manifests import OutputFile
from fewtok.runtime.compression import zstd


class LinesFile:
    """STEM.jsonl or STEM.jsonl.zst, hashed as it is written.

    It gets its name only when it is whole, so that no glob finds half a file in a killed run's scratch.
    """

    def __init__(self, folder: Path, stem: str, *, compress: bool) -> None:
        self._name = f"{stem}.jsonl{'.zst' * compress}"
        self.path = folder / self._name
        self.size = 0  # before compression
        self._compressor = (
            zstd.ZstdCompressor(options={zstd.CompressionParameter.checksum_flag: 1}) if compress else None
        )
        self._digest = hashlib.sha256()
        self._partial = folder / f"{self._name}.partial"
        self._file = self._partial.open("wb", 1 << 20)

    def write(self, lines: bytes) -> None:
        self.size += len(lines)
        self._store(self._compressor.compress(lines) if self._compressor else lines)

    def finish(self) -> OutputFile:
        """Returns the file's entry in the manifest."""
        self._store(self._compressor.flush() if self._compressor else b"")
        size = self._file.tell()
        self._file.close()
        self._partial.rename(self.path)
        return OutputFile(name=self._name, size=size, sha256=self._digest.hexdigest())

    def close(self) -> None:
        """After a failure, which a second one should not hide."""
        with suppress(OSError):
            self._file.close()

    def _store(self, data: bytes) -> None:
        self._digest.update(data)
        self._file.write(data)
