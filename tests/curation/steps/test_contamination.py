import json

import numpy as np
import pytest
from checked import reasons, rows, run
from corpus_samples import jsonl, save, table
from hypothesis import given
from hypothesis import strategies as st

from fewtok.curation.steps.contamination import _best_window, read_benchmarks
from fewtok.runtime.errors import InputError

LONG = (
    "A baker fills 12 trays with rolls each morning, and sells three trays before noon. "
    "If a tray holds 1,200 rolls, how many are left for the afternoon?"
)
SHORT, CHINESE = "Who wrote Hamlet in 1600?", "小明有五个苹果，他吃了两个，还剩几个？"
ITEMS = [{"Question": text, "answer": "9"} for text in (LONG, SHORT, CHINESE, "2+2?")]


@pytest.fixture
def quiz(tmp_path):
    return save(tmp_path / "quiz.jsonl", jsonl(ITEMS))


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (f"Task 7 {LONG.upper()} 9 rolls", "benchmark-item"),
        (LONG.replace(" ", ""), "benchmark-item"),
        (LONG.replace("three", "3").replace("1,200", "1200").replace("baker", "cook"), "benchmark-item"),
        (LONG.replace("12 ", "15 "), "changed-numbers"),
        (LONG.replace("three", "five"), "changed-numbers"),
        (LONG[:50], None),
        (" and so on,".join(LONG[at : at + 30] + " filler" * 60 for at in range(0, 150, 25)), None),
        ("Quiz: ｗｈｏ WROTE\nhamlet in 1600 - do you know", "benchmark-item"),
        ("Who wrote Hamlet in 1601?", None),
        ("Somewho wrote Hamlet in 1600?", None),
        (f"第一题{CHINESE}答", "benchmark-item"),
        ("2+2?", None),
    ],
    ids=range(12),
)
def test_what_counts_as_a_hit(quiz, text, reason):
    assert reasons("contamination", ["", text, "x"], benchmarks=(quiz,)) == [None, reason, None]


def test_a_short_item_is_found_when_its_last_number_meets_another(tmp_path):
    item = "Return the Fibonacci number that comes after 21"
    path = save(tmp_path / "a.txt", item)
    assert reasons("contamination", [f"{item}\n\n2. Next task"], benchmarks=(path,)) == ["benchmark-item"]


def test_an_item_is_not_found_across_two_documents(quiz):
    assert reasons("contamination", [SHORT[:17], SHORT[17:]], benchmarks=(quiz,)) == [None, None]


def test_a_benchmarks_own_preamble_is_no_hit(tmp_path):
    items = [
        {"prompt": f"{LONG} Name the {letter * 9} of {letter * 7}."} for letter in "bcdfghjklmnpqrstvwxz"
    ]
    path = save(tmp_path / "a.jsonl", jsonl(items))
    assert reasons("contamination", [LONG, items[3]["prompt"]], benchmarks=(path,)) == [
        None,
        "benchmark-item",
    ]


def test_the_account_by_benchmark(quiz, tmp_path, cli):
    other = save(tmp_path / "other.txt", "Which river runs through Vienna?\nWhich sea lies east of Italy?\n")
    texts = [LONG.replace("12 ", "15 "), f"{SHORT} which sea lies east of Italy", "Clean."]
    corpus = save(tmp_path / "a.jsonl", jsonl(texts))
    flags = "--steps", "contamination", "--benchmark", quiz, "--benchmark", other, "--threads", 1
    result = cli("curate", corpus, "-o", tmp_path / "out", *flags, "--json")
    account = json.loads(result.stdout)["steps"]["contamination"]["benchmarks"]
    assert account["quiz.jsonl"] == {
        **{"items": 4, "too_short": 1, "items_hit": 1, "items_with_changed_numbers": 1, "documents": 2},
        **{"hit": ["line 2"], "changed_numbers": ["line 1"]},
    }
    assert account["other.txt"]["hit"] == ["line 2"]
    assert [row["text"] for row in rows(tmp_path / "out" / "kept")] == ["Clean."]
    kept = run("contamination", texts[:1], benchmarks=[quiz], variants="keep")
    assert (kept["reasons"], kept["benchmarks"]["quiz.jsonl"]["changed_numbers"]) == ({}, ["line 1"])


def test_benchmark_files(tmp_path):
    path = save(tmp_path / "a.csv", table(ITEMS, ";").encode("utf-16"))
    assert reasons("contamination", [LONG], benchmarks=(path,)) == ["benchmark-item"]
    path = save(tmp_path / "a.json", json.dumps([{"frage": LONG, "wahl": [SHORT, "no"]}]))
    with pytest.raises(InputError, match=r"a\.json.*'frage'.*contamination\.fields"):
        reasons("contamination", [], benchmarks=(path,))
    assert all(reasons("contamination", [LONG, SHORT], benchmarks=(path,), fields=("frage", "wahl")))
    with pytest.raises(InputError, match=r"No item of b\.jsonl has the 12 letters"):
        reasons("contamination", [], benchmarks=(save(tmp_path / "b.jsonl", jsonl(ITEMS[3:])),))
    with pytest.raises(InputError, match="--benchmark FILE"):
        reasons("contamination", [])


def test_a_mistyped_field_and_an_old_encoding_are_named(tmp_path):
    path = save(tmp_path / "a.json", json.dumps([{"question": LONG, "choices": [SHORT]}]))
    with pytest.raises(InputError, match=r"field 'choises' \(found: 'question', 'choices'\)"):
        read_benchmarks([path], ("question", "choises"))
    with pytest.raises(InputError, match=r"a\.csv, line 2: .* Save it as UTF-8\.$"):
        read_benchmarks([save(tmp_path / "a.csv", "id;question\n1;Wie viele Vögel?\n".encode("cp1252"))], ())


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_a_stray_blank_line_does_not_join_a_list_of_items(tmp_path, end):
    lines = [f"Question {number}?" for number in range(60)]
    path = save(tmp_path / "a.txt", end.join([*lines[:30], "", *lines[30:]]).encode())
    assert [item.questions[0].strip() for item in read_benchmarks([path], ())] == lines


@given(st.dictionaries(st.integers(0, 60), st.integers(0, 5), min_size=1), st.integers(0, 20))
def test_the_best_window_agrees_with_its_slow_twin(hits, width):
    places, tiles = np.array(sorted(hits.items())).T.copy()
    found, first, last = _best_window(places, tiles, width, np.zeros(6, np.int64))
    assert found == len(set(tiles[first:last]))
    assert found == max(
        len({tile for at, tile in hits.items() if 0 <= at - start <= width}) for start in hits
    )
