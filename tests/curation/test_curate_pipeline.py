import functools
import hashlib
import json
import re
from pathlib import Path

import pytest
from compared import write_records
from curated import read_lines, story
from shard_samples import contents
from small_tokenizers import tiny

import fewtok
from fewtok import InputError
from fewtok.corpus import Corpus
from fewtok.curation import Curation, curate, executor, pipeline, stats, writer
from fewtok.runtime.processes import Processes

TESTS = Path(__file__).parents[1]
EMAIL = "hedwig.owlsworth@gmail.com"
RECORDS = [
    {"id": 0, "content": story(0), "source": "<script>a", "meta": {"tags": [1, None]}},
    {"id": 1, "content": story(1) + " CafÃ©.", "source": "b", "language": "English", "quality": "high"},
    {"id": 2, "content": story(0), "source": "b"},
    {"id": 3, "content": story(0) + " The end.", "source": "b", "removed": False},
    {"id": 4, "content": f"Write to {EMAIL} today.", "source": "b"},
    {"id": 5, "content": "", "source": "b"},
    {"id": 6, "content": f"{story(2)} Write to {EMAIL} today.", "source": "b"},
]


@pytest.fixture
def corpus(tmp_path):
    return write_records(tmp_path / "raw.jsonl", RECORDS)


def test_every_document_and_token_is_accounted_for(corpus, cli, tmp_path):
    corpus.write_text(corpus.read_text() + "\n{broken\n")
    tiny().save(tmp_path / "tok")
    run = cli(
        "curate",
        corpus,
        "-o",
        out := tmp_path / "out",
        "--json",
        "--on-error",
        "skip",
        "-t",
        tmp_path / "tok",
    )
    result = json.loads(run.stdout)
    assert [result[key] for key in ("documents", "kept", "empty", "skipped")] == [6, 3, 1, 1]
    assert {step: n for step, n in result["removed"].items() if n} == {
        "exact-dedup": 1,
        "near-dedup": 1,
        "quality": 1,
    }
    for part in (result, *result["sources"]):
        assert part["documents"] == part["kept"] + sum(part["removed"].values())
        assert part["tokens"] == part["tokens_kept"] + part["tokens_rewritten"] + sum(
            part["tokens_removed"].values()
        )

    kept = read_lines(out / "kept")
    assert result["tokens_kept"] == sum(len(tiny().encode(record["content"])) for record in kept)
    assert 0.5 < kept[0].pop("quality") <= 1
    assert kept[0] == RECORDS[0] | {"language": "en"}
    assert 0.5 < kept[1].pop("fewtok_quality") <= 1
    assert kept[1] == RECORDS[1] | {"content": story(1) + " Café."}
    assert kept[2]["content"].endswith("Write to [EMAIL] today.")

    exact, near, short = read_lines(out / "removed")
    first = {"input": "raw.jsonl", "line": 1}
    why = {"step": "exact-dedup", "reason": "exact-duplicate", "input": "raw.jsonl", "line": 3}
    assert exact == RECORDS[2] | {"removed": why | {"duplicate_of": first}}
    assert (near["removed"], near["fewtok_removed"]["duplicate_of"]) == (False, first)
    assert (short["content"], short["removed"]["reason"]) == ("Write to [EMAIL] today.", "too-few-words")

    manifest = Curation.load(out).manifest
    assert manifest.items() <= result.items()
    assert manifest["steps"]["near-dedup"]["largest_clusters"] == [first | {"documents": 2}]
    for file in manifest["files"]:
        assert hashlib.sha256((out / file["name"]).read_bytes()).hexdigest() == file["sha256"]
    assert [document.fields["id"] for document in Corpus(out).documents()] == [0, 1, 6]
    for name in ("report.html", "curation.json"):
        assert not re.search(f"owlsworth|{tmp_path}", (out / name).read_text())
    page = (out / "report.html").read_text()
    assert "<script>a" not in page
    assert all(
        text in page for text in ("&lt;script&gt;a", "Write to [EMAIL] today.", "largest cluster has 2")
    )


def test_a_quotation_never_cuts_through_what_is_redacted(tmp_path):
    texts = [f"{'x' * cut} {EMAIL} {'y' * 300}" for cut in range(205, 240)]
    curate(texts=texts, dry_run=True, steps="quality,pii", report=tmp_path / "r.html", examples=50)
    assert "x" * 205 in (page := (tmp_path / "r.html").read_text())
    assert "hedwig" not in page
    curate(texts=texts, dry_run=True, steps="quality", report=tmp_path / "none.html", examples=0)
    assert "xxx" not in (tmp_path / "none.html").read_text()


def test_workers_give_the_same_bytes(tmp_path, monkeypatch):
    texts = [story(n % 50) + " More." * (n % 3) + f" Ask {EMAIL}" * (n % 7 == 0) for n in range(200)]
    texts = [{"text": f"Home\n{text}", "url": f"https://{n % 3}.example"} for n, text in enumerate(texts)]
    steps = "repair,exact-dedup,boilerplate,near-dedup,synthetic,pii"
    monkeypatch.setattr(executor, "BATCH_DOCUMENTS", 9)
    monkeypatch.setattr(writer, "PART_BYTES", 20_000)
    alone = curate(texts=texts, output=tmp_path / "alone", steps=steps, threads=1, compress=True)
    monkeypatch.setattr(pipeline, "Processes", functools.partial(Processes, delegate=True))
    curate(texts=texts, output=tmp_path / "workers", steps=steps, threads=2, compress=True)
    assert contents(tmp_path / "alone") == contents(tmp_path / "workers")
    assert alone.manifest["steps"]["boilerplate"]["rewritten"] > 100
    assert "kept/00001.jsonl.zst" in contents(tmp_path / "alone")
    assert sum(1 for _ in Corpus(tmp_path / "alone").documents()) == alone.kept == 50


def test_a_near_copy_of_a_removed_document_is_judged_on_its_own():
    result = curate(texts=[story(0) + " Lorem ipsum here.", story(0), story(0) + " Yes."], dry_run=True)
    assert (result.kept, result.removed["quality"], result.removed["near-dedup"]) == (1, 1, 1)


def test_odd_records_keep_their_shape(tmp_path):
    records = [
        {"messages": [{"content": "CafÃ©"}], "big": 1 << 70, "odd": "\ud83d"},
        {"messages": [{"content": "a\ud83dz"}], "raw": b"\xff"},
        "bare",
    ]
    curate(
        texts=records,
        output=tmp_path / "out",
        steps="repair",
        text_field="messages.0.content",
        options={"repair": {"max_lost": 1}},
    )
    assert read_lines(tmp_path / "out" / "kept") == [
        records[0] | {"messages": [{"content": "Café"}], "source": "<texts>"},
        {"messages": [{"content": "a\ufffdz"}], "raw": "/w==", "source": "<texts>"},
        {"text": "bare", "source": "<texts>"},
    ]


def test_the_kept_documents_have_the_sources_of_the_report(tmp_path):
    for name in ("web", "books"):
        (tmp_path / "raw" / name).mkdir(parents=True)
    write_records(tmp_path / "raw/web/0.jsonl", [{"text": story(0)}, {"text": story(1), "source": "own"}])
    (tmp_path / "raw/books/a.txt").write_text(story(2))
    (tmp_path / "raw/books/b.txt").write_text(story(3))
    result = curate(tmp_path / "raw", tmp_path / "out", steps="exact-dedup")
    counted = fewtok.budget(tiny(), tmp_path / "out").tokenizers[0]["sources"]
    reported = {source["name"]: source["kept"] for source in result.manifest["sources"]}
    assert {s["name"]: s["documents"] for s in counted} == reported == {"books": 2, "web": 1, "own": 1}
    assert read_lines(tmp_path / "out" / "kept")[0]["path"] == "books/a.txt"


def test_check_finds_a_changed_file(corpus, cli, tmp_path):
    curate(corpus, tmp_path / "out", steps="exact-dedup")
    assert json.loads(cli("check", tmp_path / "out", "--json").stdout)["files"] == 2
    kept = tmp_path / "out/kept/00000.jsonl"
    kept.write_bytes(kept.read_bytes().swapcase())
    run = cli("check", tmp_path / "out")
    assert (run.exit_code, "00000.jsonl does not match" in run.stderr) == (1, True)


def test_a_dry_run_gives_the_figures_and_writes_nothing(corpus, cli, tmp_path):
    run = cli("curate", corpus, "-o", tmp_path / "out", "--dry-run")
    assert "Would keep 3 of 6 documents (50.0%)" in run.stdout
    assert "estimated at 4 bytes" in run.stdout
    assert list(tmp_path.iterdir()) == [corpus]


def test_sources_are_a_bounded_number_of_groups(monkeypatch):
    monkeypatch.setattr(stats, "MAX_SOURCES", 2)
    records = [{"text": "a", "meta": {"site": n}} for n in range(9)]
    result = curate(texts=records, steps=[], by="meta.site", dry_run=True).manifest
    assert {source["name"]: source["documents"] for source in result["sources"]} == {
        "0": 1,
        "1": 1,
        "(others)": 7,
    }


def test_nothing_is_replaced_unasked(corpus, tmp_path):
    out, job = tmp_path / "out", functools.partial(curate, steps="exact-dedup")
    job(tmp_path, out)
    before = contents(out)
    for arguments, options, message in [
        ((corpus, out), {}, "already exists"),
        ((out, out), {"overwrite": True}, "lies in the output folder"),
        ((corpus, tmp_path), {"overwrite": True}, "this command did not write"),
        ((corpus,), {"dry_run": True, "report": corpus, "overwrite": True}, "also an input"),
        ((corpus,), {}, "--dry-run"),
        (((), out), {"texts": [""], "overwrite": True}, "no text"),
    ]:
        with pytest.raises(InputError, match=message):
            job(*arguments, **options)
    job(tmp_path, out, overwrite=True)
    assert contents(out) == before
    assert sorted(tmp_path.iterdir()) == [out, corpus]


def test_the_first_format_still_opens(tmp_path):
    assert Curation.load(TESTS / "fixtures" / "curation-v1").removed == {"exact-dedup": 1}
    (tmp_path / "curation.json").write_text('{"format": "fewtok-curation", "version": 2}')
    with pytest.raises(InputError, match="Upgrade"):
        Curation.load(tmp_path)


@pytest.mark.parametrize("step", ["exact-dedup", "near-dedup"])
def test_a_copy_that_a_later_step_removes_does_not_take_the_allowed_one_with_it(step):
    code = "def add(one, other):\n    return one + other\n"
    texts = [{"text": code, "path": "a.py", "license": name} for name in ("GPL-3.0", "MIT", "MIT")]
    result = curate(texts=texts, steps=[step], licenses="MIT", dry_run=True, threads=1)
    assert (result.kept, result.removed) == (1, {step: 1, "license": 1})


def test_a_classifier_scores_the_repaired_text():
    seen = []
    curate(texts=["CafÃ© au lait"], steps="repair", classifier=lambda t: seen.append(t) or 0, dry_run=True)
    assert seen == ["Café au lait"]
