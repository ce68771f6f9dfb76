"""Input past each limit is refused by a process that could not hold it."""

import gzip
import io
import json
import lzma
import os
import re
import struct
import subprocess
import sys
import tarfile
import zlib
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from corpus_samples import read, save, tarred, zipped

from fewtok.corpus import limits
from fewtok.runtime.compression import zstd
from fewtok.runtime.errors import InputError

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the cap is set from /proc")

MIB = 1 << 20
RECORD, EXPANSION, REAL = {"RECORD_BYTES": 4 * MIB}, {"EXPANSION_FREE_BYTES": 16 * MIB}, {}
TOO_LARGE, EXPANDS = "a record is larger than 4 MiB", "expands to more than 1,000 times"
FEW_VALUES, VALUES = {"RECORD_VALUES": 100_000}, "a record has more than [0-9,]+ values"
BAM = b"BAM\1" + bytes(8)
WARC = b"WARC/1.0\r\nWARC-Type: response\r\nContent-Type: application/http\r\nContent-Length: %d\r\n\r\n"


def endless(start, filler=b"a", mebibytes=128):
    return zstd.compress(start) + zstd.compress(filler * (MIB // len(filler))) * mebibytes


def parquet(column, **options):
    pq.write_table(pa.table({"text": column}), out := io.BytesIO(), compression="zstd", **options)
    return out.getvalue()


def repeated(text, rows):
    """As Parquet stores repeats: the text once, and a run of its number."""
    return parquet(pa.DictionaryArray.from_arrays(np.zeros(rows, np.int8), [text]), store_schema=False)


def one_text(size):
    offsets, values = pa.py_buffer(struct.pack("<ii", 0, size)), pa.py_buffer(bytes(size))
    return parquet(
        pa.StringArray.from_buffers(1, offsets, values), use_dictionary=False, write_statistics=False
    )


def arrow_stream(batches):
    batch, out = pa.record_batch({"text": ["a" * MIB]}), io.BytesIO()
    with pa.ipc.new_stream(out, batch.schema, options=pa.ipc.IpcWriteOptions(compression="zstd")) as writer:
        for _ in range(batches):
            writer.write(batch)
    return out.getvalue()


def xz_with_a_window_of_4_gib():
    packed = bytearray(lzma.compress(b"text", preset=0))
    packed[16] = 40
    packed[20:24] = zlib.crc32(packed[12:20]).to_bytes(4, "little")
    return bytes(packed)


def zip_that_states_4_gb():
    packed = bytearray(zipped({"a.txt": "a"}))
    struct.pack_into("<I", packed, packed.index(b"PK\x01\x02") + 24, 4_000_000_000)
    return bytes(packed)


def tar_with_a_long_name():
    about = tarfile.TarInfo("name")
    about.type, about.size = tarfile.GNUTYPE_LONGNAME, 128 * MIB
    return endless(about.tobuf(tarfile.GNU_FORMAT))


def crawl(body):
    reply = b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\nContent-Encoding: zstd\r\n\r\n" + body
    return WARC % len(reply) + reply + b"\r\n\r\n"


def cases():
    """By the file's name: its bytes, the limits that are lowered, and how reading must end."""
    part, page = endless(b"", b"word ", 4), {"PAGE_BYTES": 4 * MIB}
    return {
        "unlimited.jsonl.zst": (endless(b'{"text":"'), REAL, "^MemoryError"),  # the cap does bite
        "line.jsonl.zst": (endless(b'{"text":"'), RECORD, TOO_LARGE),
        "item.json.zst": (endless(b'[{"text":"'), RECORD, TOO_LARGE),
        "cell.csv.zst": (endless(b"id,text\n1,"), RECORD, TOO_LARGE),
        "open-quote.csv.zst": (endless(b'id,text\n1,"', b"a" * 1023 + b"\n"), RECORD, TOO_LARGE),
        "word.txt.zst": (endless(b""), RECORD, TOO_LARGE),
        "read.fastq.zst": (endless(b"@a\n", b"A"), RECORD, TOO_LARGE),
        "title.fasta.zst": (endless(b">"), RECORD, TOO_LARGE),
        "record.bam": (endless(BAM + struct.pack("<I", 1 << 30), b"\1"), REAL, "do not fit its size"),
        "cell.parquet": (one_text(128 * MIB), RECORD, TOO_LARGE),
        "member.zip": (zipped({"a.jsonl.zst": endless(b'{"text":"')}), RECORD, TOO_LARGE),
        "page.html.zst": (endless(b"<html>"), page, "larger than 4 MiB"),
        "page.hocr.zst": (endless(b"<div class='ocr_page'><a b='"), page, "larger than 4 MiB"),
        "page.warc": (crawl(zstd.compress(bytes(128 * MIB))), page, "larger than 4 MiB"),
        "header.warc.zst": (endless(b"WARC/1.0\r\n"), REAL, "header is larger than 1 MiB"),
        "header.tar.zst": (tar_with_a_long_name(), REAL, "header is larger than 1 MiB"),
        "values.jsonl.zst": (endless(b'{"text":"a","b":[', b"{},", 16), REAL, VALUES),
        "values.json.zst": (endless(b'[{"text":"a","b":[', b"{},", 16), FEW_VALUES, VALUES),
        "values.csv.zst": (endless(b"id,text\n1,a\n1,a", b"ab, ", 4), FEW_VALUES, VALUES),
        "values.parquet": (parquet(pa.array([[None] * 200_000], pa.list_(pa.string()))), FEW_VALUES, VALUES),
        "deep.jsonl.zst": (endless(b'{"text":', b"[", 1), REAL, "nested too deeply"),
        "deep.json.zst": (endless(b"", b"["), REAL, "nested too deeply"),
        "deep.html": (b"<html>" + b"<div>" * 100_000, REAL, "nest"),
        "deep.hocr": (b"<div class='ocr_page'>" + b"<div>" * 100_000, REAL, "nested too deeply"),
        "bomb.txt.zst": (endless(b"", b"word ", 2000), REAL, EXPANDS),
        "bomb.txt.gz": (gzip.compress(gzip.compress(b"word " * (MIB // 4)) * 1000), EXPANSION, EXPANDS),
        "bomb.txt.xz": (lzma.compress(b"word " * MIB, preset=0) * 100, EXPANSION, EXPANDS),
        "bomb.zip": (zip_that_states_4_gb(), REAL, EXPANDS),
        "members.tar": (
            tarred({f"{n}.txt.zst": part for n in range(10)}),
            EXPANSION | {"EXPANSION_RATIO": 100},
            "expands to more than 100 times",
        ),
        "repeats.parquet": (repeated("a" * MIB, 100_000), RECORD | EXPANSION, EXPANDS),
        "rows.parquet": (repeated("", 6 * MIB), EXPANSION, EXPANDS),
        "bomb.arrow": (arrow_stream(40), EXPANSION, EXPANDS),
        "layers.gz": (gzip.compress(gzip.compress(gzip.compress(endless(b"")))), REAL, "3 times over"),
        "window.zst": (b"\x28\xb5\x2f\xfd\0" + bytes([(32 - 10) << 3]) + b"\x09\0\0a", REAL, "2 GiB"),
        "window.xz": (xz_with_a_window_of_4_gib(), REAL, "2 GiB"),
    }


def test_input_past_each_limit_is_refused_under_a_cap_on_memory(tmp_path):
    good = {
        "good.bam": BAM + struct.pack("<I8xB5xHI12x", 36, 2, 4, 1) + b"a\0\x10\x20",
        "good.fastq": b"@a\nA\n+\nI\n",
        "good.parquet": repeated("a", 1),
        "good.arrow": arrow_stream(1),
        "good.html": b"<p>a</p>",
    }
    bad = cases()
    for name, content in (good | {name: case[0] for name, case in bad.items()}).items():
        save(tmp_path / name, content)
    order = json.dumps([list(good), {name: case[1] for name, case in bad.items()}])
    done = subprocess.run(
        [sys.executable, Path(__file__).parents[1] / "helpers" / "capped_reader.py", order],
        cwd=tmp_path,
        env=os.environ | {"ARROW_DEFAULT_MEMORY_POOL": "system"},  # the others reserve addresses ahead
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    wanted = dict.fromkeys(good, "^read 1$") | {name: case[2] for name, case in bad.items()}
    outcomes = json.loads(done.stdout)
    assert {name: outcomes[name] for name in wanted if not re.search(wanted[name], outcomes[name])} == {}


@pytest.mark.parametrize("suffix", ["zst", "xz"])
def test_the_window_is_refused_by_the_limit_and_not_by_the_cap(tmp_path, monkeypatch, suffix):
    monkeypatch.setattr(limits, "WINDOW_BYTES", MIB)
    packer = zstd.ZstdCompressor(9) if suffix == "zst" else lzma.LZMACompressor(preset=3)
    with pytest.raises(InputError, match="needs more memory"):
        read(save(tmp_path / f"a.{suffix}", packer.compress(b"text") + packer.flush()))


@pytest.mark.parametrize("kind", ["new_file", "new_stream"])
@pytest.mark.parametrize("codec", ["zstd", "lz4"])
@pytest.mark.parametrize("in_dictionary", [False, True])
def test_an_arrow_batch_is_judged_before_it_is_decompressed(
    kind, codec, in_dictionary, tmp_path, monkeypatch
):
    texts = pa.array(["a" * 1_000_000, "b" * 1_000_000])
    table = pa.table({"text": texts.dictionary_encode() if in_dictionary else texts})
    path, options = tmp_path / "a.arrow", pa.ipc.IpcWriteOptions(compression=codec)
    with getattr(pa.ipc, kind)(path, table.schema, options=options) as writer:
        writer.write_table(table)
    assert len(read(path)) == 2
    monkeypatch.setattr(pa.ipc, kind.replace("new", "open"), None)
    monkeypatch.setattr("fewtok.corpus.formats.arrow_ipc.machine_memory", lambda: 3_000_000)
    with pytest.raises(InputError, match=r"has a batch of 2(\.\d+)?MB"):
        read(path)
    monkeypatch.setattr(limits, "EXPANSION_FREE_BYTES", 1000)
    monkeypatch.setattr(limits, "EXPANSION_RATIO", 10)
    with pytest.raises(InputError, match="expands to more than"):
        read(path)
