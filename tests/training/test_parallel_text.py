"""Parallel text with the slips of a table that people keep."""

import pytest
from compared import write_records

from fewtok import FewtokWarning, InputError
from fewtok.corpus import ReadOptions
from fewtok.training.parallel_text import ParallelText

RECORDS = [{"id": id, "lang": lang, "text": f"{lang} {id}\n"} for lang in ("de", "fr") for id in range(4)]


def texts(path):
    found = ParallelText(path, "lang", ReadOptions()).texts(["de", "fr"])
    return {name: text.to_bytes() for name, text in found.items()}


def changed(tmp_path, records=RECORDS, **change):
    return write_records(tmp_path / "a.jsonl", [*records[:6], records[6] | change, *records[7:]])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("change", [{"lang": "FR"}, {"lang": "ｆｒ "}, {"id": 2.0}, {"text": "fr 2\r\n"}])
def test_another_spelling_changes_nothing(tmp_path, change):
    assert texts(changed(tmp_path, **change)) == texts(changed(tmp_path))


def test_a_repeated_row_counts_once(tmp_path):
    assert texts(changed(tmp_path, [*RECORDS, RECORDS[0]])) == texts(changed(tmp_path))


def test_a_mistyped_label_is_named(tmp_path):
    with pytest.warns(FewtokWarning, match=r"Only 3 of 4.*'fr' lacks the id '2'.*'fe' \(a\.jsonl, line 7\)"):
        assert texts(changed(tmp_path, lang="fe"))["de"] == [b"de 0\n", b"de 1\n", b"de 3\n"]
    unnumbered = [{"lang": record["lang"], "text": record["text"]} for record in RECORDS]
    with pytest.warns(FewtokWarning, match=r"'fr' has 3.*paired in order.*'fe' \(a\.jsonl, line 7\)"):
        texts(changed(tmp_path, unnumbered, lang="fe"))


@pytest.mark.parametrize("id", [22, None])
def test_a_mistyped_id_is_named(tmp_path, id):
    with pytest.warns(FewtokWarning, match="Only 3 of 5 segments"):
        texts(changed(tmp_path, id=id))


def test_a_short_plain_file_is_named(tmp_path):
    (tmp_path / "de.txt").write_text("eins\nzwei\ndrei\n")
    (tmp_path / "fr.txt").write_text("un\n")
    with pytest.warns(FewtokWarning, match=r"fr\.txt.* has 1 lines.*de\.txt.* has 3"):
        texts(tmp_path)


def test_a_column_for_each_language_is_refused_with_the_layout(tmp_path):
    (tmp_path / "a.csv").write_text("de;fr\neins;un\n")
    with pytest.raises(InputError, match="a record for each segment in each language"):
        texts(tmp_path)
