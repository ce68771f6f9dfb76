import pytest
from corpus_samples import TEXTS, jsonl, read, records, save, table

from fewtok.corpus import ReadOptions, to_utf8
from fewtok.runtime.errors import InputError

FILES = {
    "a.jsonl": (jsonl(records()), TEXTS),
    "a.csv": (table(records()), TEXTS),
    "a.txt": (TEXTS[0], TEXTS[:1]),
}
RUSSIAN = "Все счастливые семьи похожи друг на друга, а несчастливые несчастливы по-своему.\n" * 5


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
def test_a_byte_order_mark_gives_the_encoding(tmp_path, name, encoding):
    content, texts = FILES[name]
    path = save(tmp_path / name, ("\ufeff" + content).encode(encoding))
    assert read(path) == read(path, encoding="cp1252") == texts


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_utf16_needs_no_mark(tmp_path, name, encoding):
    content, texts = FILES[name]
    path = save(tmp_path / name, content.encode(encoding))
    assert read(path) == read(path, encoding="utf-16") == texts


@pytest.mark.parametrize("name", FILES)
def test_other_encodings_must_be_named(tmp_path, name):
    content, texts = FILES[name]
    path = save(tmp_path / name, content.encode("cp1252"))
    with pytest.raises(InputError, match=r"not valid UTF-8.*--encoding"):
        read(path)
    assert read(path, encoding="windows-1252") == texts


def test_the_encoding_is_suggested_or_guessed_on_request(tmp_path):
    path = save(tmp_path / "a.txt", RUSSIAN.encode("cp1251"))
    with pytest.raises(InputError, match="looks like cp1251"):
        read(path)
    assert (
        read(path, encoding="auto") == read(save(tmp_path / "b.txt", RUSSIAN), encoding="auto") == [RUSSIAN]
    )


def test_a_fault_in_another_encoding_has_a_line(tmp_path):
    with pytest.raises(InputError, match="line 2: the text is not valid cp1252"):
        read(save(tmp_path / "a.txt", b"one\n\x81\n"), encoding="cp1252")


@pytest.mark.parametrize("options", [{"encoding": "klingon"}, {"encoding": "base64"}, {"on_error": "ignore"}])
def test_bad_options_are_refused(options):
    with pytest.raises(InputError, match=next(iter(options.values()))):
        ReadOptions(**options)


def test_surrogate_policy():
    assert to_utf8("a\ud83dz") == "a\ufffdz".encode()
    assert to_utf8("\udd89" + "\ud83e" + "\udd89" + "\ud83e") == "\ufffd🦉\ufffd".encode()
    assert to_utf8(b"\xff") == b"\xff"


@pytest.mark.parametrize(
    ("encoding", "start", "addition"),
    [
        ("cp932", "川の近くに住むカワウソは、毎朝魚を食べてから眠ります。\n", "①"),
        ("cp949", "강가에 사는 수달은 아침마다 물고기를 먹고 잠을 잡니다.\n", "똠"),
        ("cp1252", "La loutre déjeune près de la rivière, même à Noël.\n", "€"),
    ],
)
def test_a_guess_covers_what_windows_added_to_the_encoding(tmp_path, encoding, start, addition):
    text = start * 5000 + addition
    assert read(save(tmp_path / "a.txt", text.encode(encoding)), encoding="auto") == [text]
