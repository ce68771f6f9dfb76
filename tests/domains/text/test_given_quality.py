import json
import random
from collections import defaultdict

import numpy as np
import pytest

import fewtok
from fewtok.corpus import ReadOptions
from fewtok.counts.accumulator import Batch
from fewtok.counts.quality_scores import EPSILON, Rated
from fewtok.counts.statistics import Needs
from fewtok.domains import DomainOptions, open_domain
from fewtok.domains.text.rating import LabelledSample
from fewtok.runtime.arrays import Ragged
from fewtok.runtime.errors import FewtokWarning, InputError
from fewtok.split import SplitRule

RULE = SplitRule.of(None)


def domain_of(records, threads=1, on_error="stop", **flags):
    reading = ReadOptions(on_error=on_error)
    return open_domain(texts=records, options=DomainOptions(**flags), reading=reading, threads=threads)


def of_bytes(record, **flags):
    return domain_of([record], **flags).rated(ordered=True).quality().tolist()


@pytest.fixture(scope="module")
def records():
    """A quality for each character, with pieces short and long, in one byte a character and more."""
    draw = random.Random(0)
    words = ["".join(draw.choices("abé語", k=draw.randint(1, 12))) for _ in range(300)]
    texts = [" ".join(draw.choices(words, k=draw.randint(2, 30))) + ".\n" for _ in range(120)]
    return [{"text": text, "quality": [draw.random() for _ in text]} for text in texts]


def occurrences(records):
    found = defaultdict(list)
    for record in records:
        spread = [q for c, q in zip(record["text"], record["quality"], strict=True) for _ in c.encode()]
        for piece in RULE.pieces(record["text"].encode()):
            found[piece].append(spread[: len(piece)])
            del spread[: len(piece)]
    return dict(sorted(found.items()))


@pytest.mark.parametrize("cell", ["[0.5, null]", "[0.5, None]", "[0.5, nan]", "[0.5\n  nan]"])
def test_a_list_in_a_cell_as_json_pandas_and_numpy_write_it(cell):
    record = {"text": "ab-c", "quality": cell, "words": '["ab", "-c"]'}
    assert of_bytes(record, missing_quality=0.25) == [0.5, 0.5, 0.25, 0.25]


def test_rated_holds_the_mean_of_each_byte_of_each_distinct_piece(records, monkeypatch):
    monkeypatch.setattr("fewtok.corpus.corpus.BATCH_BYTES", 2000)
    rated, twin = domain_of(records).rated(), occurrences(records)
    assert rated.pieces.to_bytes() == list(twin)
    assert rated.counts.tolist() == [len(rows) for rows in twin.values()]
    assert rated.quality() == pytest.approx(np.hstack([np.mean(rows, 0) for rows in twin.values()]), abs=1e-6)


def test_weighted_raises_each_occurrence_to_the_power(records):
    twin = [sum((np.mean(row) + EPSILON) ** 3 for row in rows) for rows in occurrences(records).values()]
    assert domain_of(records).statistics(Needs(alpha=3)).weighted.counts == pytest.approx(
        np.array(twin) * Rated.SCALE, abs=0.51
    )


def test_alpha_0_weighs_as_plain_counting_does_and_no_piece_is_lost():
    records = [{"text": "good good", "quality": 1}, {"text": "bad", "quality": 0}]
    plain = fewtok.count(texts=records)
    assert (domain_of(records).statistics(Needs(alpha=0)).weighted.counts == plain.counts * Rated.SCALE).all()
    assert domain_of(records).statistics(Needs(alpha=1)).weighted.counts.tolist() == [
        Rated.SCALE,
        1,
        Rated.SCALE,
    ]


def test_order_threads_and_batches_change_nothing(records, monkeypatch):
    first = domain_of(records)
    rated, weighted, ordered = (
        first.rated(),
        first.statistics(Needs(alpha=1.15)).weighted,
        first.rated(ordered=True),
    )
    monkeypatch.setattr("fewtok.corpus.corpus.BATCH_BYTES", 700)
    second = domain_of(records[::-1], threads=3)
    assert second.statistics(Needs(alpha=1.15)).weighted.digest() == weighted.digest()
    assert second.rated().terms.tobytes() == rated.terms.tobytes()
    assert second.rated(ordered=True).terms.tobytes() == ordered.terms.tobytes()


def test_one_pass_serves_weights_and_counts_and_a_second_is_refused(records):
    domain = domain_of(iter(records))
    counts = domain.statistics(Needs(alpha=1)).counts
    assert (counts.digest(), counts.stats.documents) == (fewtok.count(texts=records).digest(), len(records))
    with pytest.raises(InputError, match="only once"):
        domain.rated()


def test_a_held_out_share_has_no_weight(records):
    found = domain_of(records).statistics(Needs(alpha=2, holdout=0.3))
    held = [text for batch in found.held_out for text in batch.to_bytes()]
    kept = [record for record in records if record["text"].encode() not in held]
    assert found.weighted.digest() == domain_of(kept).statistics(Needs(alpha=2)).weighted.digest()
    assert 0 < len(held) == len(records) - len(kept)


@pytest.mark.parametrize(
    ("record", "expected"),
    [
        ({"text": "é b", "quality": 0.5}, [0.5] * 4),
        ({"text": "é b", "Quality": "0,5"}, [0.5] * 4),
        ({"text": " é\n\nb ", "quality": [0.25, 1]}, [0.25] * 3 + [1] * 4),
        ({"text": "é b", "quality": "[0.25, 1]"}, [0.25, 0.25, 1, 1]),
        ({"text": "é b", "quality": [0.25, 0, 1]}, [0.25, 0.25, 0, 1]),
        ({"text": "a,b c", "words": ["a", ",", "b c"], "quality": [0.25, 0, 1]}, [0.25, 0, 1, 1, 1]),
        ({"text": "aa b", "words": ["", "aa", " ", "b"], "quality": [-1, 0.5, -1, 1]}, [0.5, 0.5, 1, 1]),
        ({"text": "a b", "words": ["x", "y"], "quality": [0.5, 1]}, [0.5, 1, 1]),
        ({"text": " \n", "quality": []}, [1, 1]),
    ],
)
def test_a_quality_is_for_the_document_each_word_or_each_character(record, expected):
    assert of_bytes(record) == expected


def test_the_scale_is_stated_or_announced():
    record = {"text": "a b c", "ocr": {"conf": [50, 1, 100]}}
    with pytest.warns(FewtokWarning, match="0 to 100"):
        assert of_bytes(record, quality_field="ocr.conf") == pytest.approx([0.5, 0.01, 0.01, 1, 1])
    assert of_bytes({"text": "a", "quality": 4}, quality_scale=8) == [0.5]


@pytest.mark.parametrize(
    ("field", "message"),
    [
        ({}, "no field 'quality' .found: 'text'.*--quality-field"),
        ({"quality": None}, "null, NaN.*--missing-quality"),
        ({"quality": float("nan")}, "null, NaN"),
        ({"quality": [0.5, None]}, "null, NaN"),
        ({"quality": 4.5}, "4.5, outside 0 to 1.*--quality-scale"),
        ({"quality": 80}, "80, outside 0 to 1"),
        ({"quality": float("inf")}, "inf, outside"),
        ({"quality": 10**400}, "inf, outside"),
        ({"quality": [1, -1]}, "-1, outside 0 to 1.*null"),
        ({"quality": [1, 1, 1]}, "3 values, and the text has 2 words and 7 characters"),
        ({"quality": "high"}, "'high', not a number"),
        ({"quality": True}, "True, not a number"),
        ({"quality": [[1], [1]]}, r"\[1\], not a number"),
    ],
)
def test_a_bad_quality_is_refused_with_its_place_and_remedy(tmp_path, field, message):
    rows = [{"text": "fine", "quality": 0.9}, {"text": "one two"} | field]
    (path := tmp_path / "a.jsonl").write_text("\n".join(map(json.dumps, rows)))
    with pytest.raises(InputError, match=f"a.jsonl, line 2: .*{message}"):
        open_domain(path).rated()


def test_gaps_take_the_stated_quality_and_skipped_records_weigh_nothing():
    assert of_bytes({"text": "a b", "quality": [None, 1]}, missing_quality=0.5) == [0.5, 1, 1]
    records = [{"text": "a", "quality": 1}, {"text": "b", "quality": "high"}]
    with pytest.warns(FewtokWarning, match="1 of 2 records got the quality 0.*line 2"):
        assert domain_of(records, on_error="skip").rated().quality().tolist() == [1, 0]
    with pytest.raises(InputError, match="Every record"):
        domain_of(["a", "b"], on_error="skip").rated()


def test_ordered_rows_spell_their_documents_and_carry_their_classes():
    labels = {"b b b": "no", "a, a": ["yes"], "c": ["yes", "no"], "d d": None}
    records = [{"text": text, "quality": 1, "class": label} for text, label in labels.items()]
    rated = domain_of(records, label_field="class").rated(ordered=True)
    rows = [rated.take(rated.documents == document) for document in range(4)]
    classes = {row.pieces.values.tobytes().decode(): set(row.labels.tolist()) for row in rows}
    assert classes == {"b b b": {0}, "a, a": {1}, "c": {-1}, "d d": {-1}}
    with pytest.raises(InputError, match="--label-field"):
        domain_of(records, label_field="kind").rated(ordered=True)


def test_the_sample_is_bounded_and_ignores_order(records):
    def sampled(rows):
        sample = LabelledSample(RULE, 1, None, size=1000)
        for row in rows:
            batch = Batch(Ragged.of_bytes([row["text"].encode()]), [None])
            batch.terms = np.ones((1, len(batch.texts.values)), np.float32)
            sample.add(batch)
        return sample.result()[0].values.tobytes()

    assert sampled(records) == sampled(records[::-1])
    assert 1000 <= len(sampled(records)) < 2000
    assert 1000 <= len(sampled([{"text": "word " * 1000}])) < 1010


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"quality_from": "stars"}, "field or social"),
        ({"dictionary": "words.txt"}, "belongs to --quality-from social"),
        ({"quality_from": "social", "quality_field": "q"}, "belongs to --quality-from field"),
        ({"quality_from": "social", "time_reference": "2024-01-01"}, "needs --time-field"),
        ({"quality_scale": 0}, "--quality-scale"),
        ({"missing_quality": 50}, "0 to 1"),
    ],
)
def test_flags_that_would_do_nothing_are_refused(flags, message):
    with pytest.raises(InputError, match=message):
        DomainOptions(**flags)


def test_qualities_of_parts_are_refused_where_a_normalizer_would_shift_them():
    records = [{"text": "e\u0301 b", "quality": 0.5}, {"text": "e\u0301 a", "quality": [0.1, 0.9]}]
    assert open_domain(texts=records[:1], split="qwen2").rated().pieces.to_bytes() == [b" b", "é".encode()]
    with pytest.raises(InputError, match="in NFC first"):
        open_domain(texts=records, split="qwen2").rated()
