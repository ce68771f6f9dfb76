import csv
import gc
import json
import tracemalloc

import pytest
from compared import Greedy, PanicException, failing_on, learned, plain, sentences, write_records
from small_tokenizers import tiny

from fewtok import compare
from fewtok.cli.commands.tokenizer import print_comparison
from fewtok.corpus import Corpus
from fewtok.measure.compare import batches, bigrams, metrics, sample
from fewtok.measure.compare.result import finding, remarks
from fewtok.runtime.errors import FewtokWarning, InputError
from fewtok.runtime.messages import percent, short_names


def figures(result):
    """All that is not a timing or a place in a file."""
    timed = {"encode_seconds", "encode_cpu_seconds", "megabytes_per_second"}
    rows = [{key: value for key, value in row.items() if key not in timed} for row in result.tokenizers]
    return rows, result.groups, result.differences, [passage["cuts"] for passage in result.passages]


def test_results_depend_on_the_seed_but_not_on_order_or_batches(tmp_path, monkeypatch):
    records = [{"text": text, "kind": i % 3} for i, text in enumerate(sentences(1_500))]
    forward, backward = (
        write_records(tmp_path / "a.jsonl", records),
        write_records(tmp_path / "b.jsonl", records[::-1]),
    )
    first = figures(compare(forward, [tiny(), tiny("merges")], by="kind", threads=1))
    monkeypatch.setattr(batches, "BATCH_DOCUMENTS", 100)
    assert figures(compare(backward, [tiny(), tiny("merges")], by="kind", threads=2)) == first
    assert figures(compare(forward, [tiny(), tiny("merges")], by="kind", seed=1)) != first


def test_memory_is_flat_at_ten_times_the_corpus(monkeypatch):
    monkeypatch.setattr(batches, "BATCH_DOCUMENTS", 500)
    monkeypatch.setattr(sample, "MAX_PASSAGES", 128)
    monkeypatch.setattr(bigrams, "SAMPLE_BYTES", 2_000)
    tokenizer, page, held = tiny(), " ".join(sentences(2)), []

    def texts():
        for i in range(30_001):
            if i in (3_000, 30_000):
                gc.collect()
                held.append(tracemalloc.get_traced_memory()[0])
            yield f"{i} {page}"

    compare(texts=[page], tokenizers=tokenizer, by="file")
    tracemalloc.start()
    try:
        compare(texts=texts(), tokenizers=tokenizer, by="file", threads=1)
    finally:
        tracemalloc.stop()
    assert held[1] - held[0] < 100_000  # 4 bytes kept per document would show


def test_one_lossy_document_among_many_is_found():
    texts = sentences(3_000)
    texts[2_345] += " Upper"
    result = compare(texts=texts, tokenizers=[learned("lower", prepare=str.lower), plain()])
    row = result["lower"]
    assert (row["lossless"], result["plain"]["lossless"], row["loss"]["line"]) == (False, True, 2_346)
    assert row["loss"]["text"].endswith("Upper") and row["loss"]["decoded"].endswith("upper")
    assert "only plain keeps all of it" in finding(result)
    assert any("lower is lossy" in remark for remark in remarks(result))


def test_a_decoder_that_tidies_is_lossy():
    tidy = learned()
    tidy.decode = lambda ids: Greedy.decode(tidy, ids).replace(" ,", ",")
    row = compare(texts=["if a != b , stop .", "fine"], tokenizers=tidy)["learned"]
    assert (row["lossless"], row["round_trip_percent"]) == (False, 50)


def test_a_tokenizer_that_drops_everything_has_no_ratios():
    result = compare(texts=sentences(20), tokenizers=[Greedy("void", prepare=lambda _: ""), plain()])
    assert (result["void"]["tokens"], result["void"]["bytes_per_token"]) == (0, None)
    assert "only plain keeps" in finding(result) and remarks(result)
    assert "NaN" not in json.dumps(result.to_json())


@pytest.mark.parametrize("error", [PanicException, ValueError])
def test_a_failure_costs_one_row(error):
    with pytest.warns(FewtokWarning, match="fragile is left out.*line 2.*stack overflow"):
        result = compare(texts=["fine", "a bomb"], tokenizers=[failing_on("bomb", error), plain()])
    assert [row["tokens"] for row in result.tokenizers] == [None, 10]
    assert result.baseline == "plain"
    with pytest.raises(InputError, match="Every tokenizer failed"):
        compare(texts=["a bomb"], tokenizers=failing_on("bomb", error))


def test_an_interrupt_is_no_failure():
    with pytest.raises(KeyboardInterrupt):
        compare(texts=["a bomb"], tokenizers=[failing_on("bomb", KeyboardInterrupt), plain()])


def test_the_sample_spans_an_ordered_mix(tmp_path):
    records = [{"text": f"{word} {i}", "kind": word} for word in ("quiet", "LOUD") for i in range(3_000)]
    records.append({"text": "Tiny", "kind": "tiny"})
    result = compare(write_records(tmp_path / "a.jsonl", records), Greedy("g", prepare=str.lower), by="kind")
    assert 35 < result["g"]["round_trip_percent"] < 65
    assert [group["tokenizers"][0]["round_trip_percent"] for group in result.groups] == [0, 100, 0]
    assert {passage["group"] for passage in result.passages[:3]} == {"quiet", "LOUD", "tiny"}


@pytest.mark.parametrize(("most", "sizes"), [(1_024, range(250, 350)), (200, [200])])
def test_the_sample_is_a_share_up_to_its_limit_in_any_order(monkeypatch, most, sizes):
    monkeypatch.setattr(sample, "MAX_PASSAGES", most)
    texts = [f"word {i}" for i in range(20_000)]

    def drawn(texts):
        kept, grouping = sample.Sample(grouped=False), batches.Grouping(None, "id", by_position=False, seed=0)
        for batch in grouping.batches(Corpus(texts=texts).documents()):
            kept.add(batch)
        return [passage.text for passage in kept.rows()[0]]

    forward = drawn(texts)
    assert len(forward) in sizes and drawn(texts[::-1]) == forward
    assert len(drawn(texts[:1_000])) == 128


def test_one_huge_document_is_sampled_all_along():
    text = "".join(f"{word} {i}\n" for word in ("quiet", "LOUD") for i in range(8_000))
    assert (
        35 < compare(texts=[text], tokenizers=Greedy("g", prepare=str.lower))["g"]["round_trip_percent"] < 65
    )


def test_passages_join_tokens_that_share_a_character():
    (passage,) = compare(texts=["the🦉"], tokenizers=learned()).passages
    assert [(piece["text"], piece["tokens"]) for piece in passage["cuts"]["learned"]] == [
        ("the", 1),
        ("🦉", 4),
    ]


def test_groups_by_nested_missing_and_odd_values(tmp_path):
    values = ["en", 3, True, None, ["a"], "\ud83d", ""]
    path = write_records(tmp_path / "a.jsonl", [{"text": "x", "meta": {"lang": value}} for value in values])
    result = compare(path, plain(), by="meta.lang")
    assert [group["name"] for group in result.groups] == ["(none)", "3", "True", '["a"]', "en", "\ufffd"]
    with pytest.raises(InputError, match=r"'language'.*one of: text, meta, file"):
        compare(path, plain(), by="language")


def test_a_field_that_is_unique_to_each_document_is_refused(tmp_path):
    path = write_records(tmp_path / "a.jsonl", [{"text": "x", "id": i} for i in range(2_500)])
    with pytest.raises(InputError, match=r"a.jsonl, line 2001.*more than 2,000"):
        compare(path, plain(), by="id")


def test_findings():
    texts = sentences(100)
    assert "learned needs" in finding(compare(texts=texts, tokenizers=[plain(), learned()]))
    assert "same number" in finding(compare(texts=texts, tokenizers=[plain(), plain()]))
    close = [f"{i} {'ab' if i % 2 else 'cd'}" for i in range(101)]
    assert "cannot be told apart" in finding(
        compare(texts=close, tokenizers=[Greedy("a", "ab"), Greedy("c", "cd")])
    )


def test_a_small_percentage_keeps_two_digits():
    changes = (-12.34, 0.5, -0.0567, 0.00002, 0)
    assert list(map(percent, changes)) == ["12.3%", "0.50%", "0.057%", "0.000020%", "0%"]


def test_csv_holds_every_group_and_no_formula(tmp_path):
    kinds = ["=1+1", "-2", "@a", " +x", "ok"]
    path = write_records(tmp_path / "a.jsonl", [{"text": t, "kind": k} for k in kinds for t in sentences(30)])
    result = compare(path, {"plain": plain(), "=cmd()": learned()}, by="kind")
    result.save_csv(tmp_path / "out.csv")
    with (tmp_path / "out.csv").open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    assert [row["group"] for row in rows[::2]] == ["", "'+x", "'-2", "'=1+1", "'@a", "ok"]
    assert rows[1]["name"] == "'=cmd()"
    assert float(rows[1]["vs_baseline_percent"]) == result["=cmd()"]["vs_baseline_percent"] < 0
    assert float(rows[3]["fertility_low"]) < float(rows[3]["fertility"]) < float(rows[3]["fertility_high"])


def test_short_names_stay_distinct():
    names = ["/a/b/tok", "/a/c/tok", "owner/gpt2", "/x/y/tokenizer.json"]
    assert list(short_names(names).values()) == ["b/tok", "c/tok", "gpt2", "y/tokenizer.json"]


def test_a_new_metric_of_a_new_topic_shows_in_every_output(tmp_path, monkeypatch, capsys):
    metric = metrics.Metric("twice", "Twice the tokens", "{:,} in all", "low", "Tokens times two")
    monkeypatch.setitem(metrics.TOPICS, "Doubles", (metric,))
    monkeypatch.setitem(metrics.METRICS, metric.key, metric)
    usual = metrics.measure
    monkeypatch.setattr(
        metrics, "measure", lambda *sums: usual(*sums) | {"twice": 2 * usual(*sums)["tokens"]}
    )
    result = compare(texts=["abcdef"], tokenizers=plain(), csv=tmp_path / "a.csv", report=tmp_path / "a.html")
    print_comparison(result)
    assert result.to_json()["tokenizers"][0]["twice"] == 12
    assert next(csv.DictReader((tmp_path / "a.csv").read_text().splitlines()))["twice"] == "12"
    for shown in capsys.readouterr().out, (tmp_path / "a.html").read_text("utf-8"):
        assert "Doubles" in shown and "12 in all" in shown


def test_a_failed_report_does_not_cost_the_result(tmp_path):
    def texts():
        yield "abc"
        (tmp_path / "a.html").write_text("somebody else's")

    with pytest.warns(FewtokWarning, match="There is no report.*a.html"):
        assert compare(texts=texts(), tokenizers=plain(), report=tmp_path / "a.html")["plain"]["tokens"] == 3
    assert (tmp_path / "a.html").read_text() == "somebody else's"
