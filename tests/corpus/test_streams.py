import bz2
import gzip
import lzma
import random
import tracemalloc

import pytest
from corpus_samples import TEXTS, jsonl, opened, read, records, save, table

from fewtok.corpus import limits, streams
from fewtok.runtime.compression import zstd
from fewtok.runtime.errors import InputError

CLEAN = jsonl(records()).encode()
PACKERS = {
    "gz": gzip.compress,
    "zst": lambda data: zstd.compress(data, options={zstd.CompressionParameter.checksum_flag: 1}),
    "xz": lzma.compress,
    "bz2": bz2.compress,
}
packers = pytest.mark.parametrize("pack", PACKERS.values(), ids=PACKERS)


@pytest.mark.parametrize("suffix", PACKERS)
def test_compression_is_known_by_content_and_the_format_by_name(tmp_path, suffix):
    packed = PACKERS[suffix](("Title\n" + table(records())).encode())
    assert read(save(tmp_path / f"a.csv.{suffix}", packed)) == read(save(tmp_path / "a.csv", packed)) == TEXTS
    assert read(save(tmp_path / f"a.jsonl.{suffix}", CLEAN)) == TEXTS


@packers
@pytest.mark.parametrize("block", [1, 7, 1 << 20])
def test_every_frame_is_read(tmp_path, monkeypatch, pack, block):
    monkeypatch.setattr(streams, "BLOCK", block)
    packed = pack(CLEAN[:50]) + pack(b"") + pack(CLEAN[50:]) + bytes(4) + pack(CLEAN)
    assert read(save(tmp_path / "a.jsonl", packed)) == TEXTS * 2


def test_zstd_with_a_skippable_frame_and_a_long_window(tmp_path):
    packer = zstd.ZstdCompressor(options={zstd.CompressionParameter.window_log: 28})
    packed = b"\x50\x2a\x4d\x18\x02\0\0\0hi" + packer.compress(CLEAN) + packer.flush()
    assert read(save(tmp_path / "a.jsonl.zst", packed)) == TEXTS


@packers
def test_a_cut_archive_is_an_error_wherever_it_is_cut(tmp_path, pack):
    frame = pack(CLEAN)
    for end in [*range(10, len(frame)), *range(len(frame) + 1, len(frame) + 30)]:
        with pytest.raises(InputError, match=r"a\.txt: this \w+ archive is (cut short|damaged)"):
            read(save(tmp_path / "a.txt", (frame * 2)[:end]), on_error="skip")


@packers
def test_a_damaged_later_frame_is_an_error(tmp_path, pack):
    second = bytearray(pack(CLEAN))
    second[len(second) // 2] ^= 0x55
    with pytest.raises(InputError, match="archive is"):
        read(save(tmp_path / "a.txt", pack(CLEAN) + second))


def test_layers_of_compression_are_limited(tmp_path):
    packed = gzip.compress(lzma.compress(gzip.compress(CLEAN)))
    assert read(save(tmp_path / "a.jsonl", packed)) == TEXTS
    with pytest.raises(InputError, match="more than 3 times over"):
        read(save(tmp_path / "a.jsonl", gzip.compress(packed)))


def test_an_archive_that_expands_too_far_is_refused_before_it_is_parsed(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "EXPANSION_FREE_BYTES", 32 << 20)
    corpus = opened(
        save(tmp_path / "a.jsonl.zst", zstd.compress(jsonl(records(["a" * 999])).encode() * 40_000))
    )
    with pytest.raises(InputError, match="expands to more than 1,000 times"):
        list(corpus.batches())
    assert corpus.stats.bytes < 8 << 20


@pytest.mark.parametrize("name", ["a.jsonl", "a.json", "a.csv", "a.txt"])
def test_memory_does_not_grow_with_the_file(tmp_path, name):
    text = " ".join(random.Random(0).choices(["red", "fox", "blue", "owl"], k=2500))
    peaks = []
    for rows in 1200, 3600:
        content = table(records([text] * rows)) if name == "a.csv" else jsonl(records([text]) * rows)
        content = f"[{content.replace(chr(10), ',')[:-1]}]" if name == "a.json" else content
        corpus = opened(
            save(tmp_path / name, gzip.compress(content.encode(), 1)), format=name[2:].replace("txt", "text")
        )
        tracemalloc.start()
        size = sum(len(batch.values) for batch in corpus.batches())
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
        assert size >= rows * len(text)
    assert peaks[1] < peaks[0] + (3 << 20)
