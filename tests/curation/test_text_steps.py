"""Repair, language and quality, on single texts."""

import base64
import inspect
import random
from itertools import pairwise
from pathlib import Path

import pytest
from curated import story
from prose import PROSE
from py3langid.langid import MODEL_FILE, LanguageIdentifier

from fewtok.curation import language_id
from fewtok.curation.code_detection import form_of
from fewtok.curation.config import make_steps
from fewtok.curation.quality_rules import RULES
from fewtok.curation.step import Page

SOURCE = Path(language_id.__file__).read_text()
SENTENCES = {
    "de": "Der Leuchtturmwärter stieg jeden Abend die Treppe hinauf, um die Lampe anzuzünden.",
    "ru": "Смотритель маяка каждый вечер поднимался по лестнице, чтобы зажечь лампу.",
    "zh": "燈塔看守人每天晚上都爬上樓梯，點亮那盞為漁船指引方向的燈。",
    "ja": "灯台守は毎晩階段を上って、ランプに火をともしました。",
    "th": "คนเฝ้าประภาคารขึ้นบันไดทุกเย็นเพื่อจุดตะเกียง",
}


def examined(step, text, **options):
    return next(iter(make_steps([step], options=[{step: options}])[0].examine([Page(text)])))


def reason(step, text, **options):
    finding = examined(step, text, **options)
    return finding and finding.removal and finding.removal.reason


@pytest.mark.parametrize(
    ("text", "page"),
    [("It’s a café — déjà vu à Noël", "latin-1"), ("naïve “owl", "cp1252"), (SENTENCES["ru"], "cp1251")],
)
def test_mojibake_is_undone_beside_sound_lines(text, page):
    sound = "“Größe”, sagte sie. Это её дом.\r\n"
    assert examined("repair", sound + text.encode().decode(page)).text == sound + text


def test_repair_drops_controls_and_leaves_all_else():
    assert examined("repair", "\ufeffa\0 \x1b[1;31mred\x1b[0m _\bb\tc\x92s\r\n").text == "a red b\tc’s\r\n"
    for text in (*SENTENCES.values(), "IRMÃ E MÃE", "e\u0301 &amp; ﬁ", SOURCE + 'ESCAPE = "\x1b"'):
        assert examined("repair", text) is None
    assert examined("repair", "e\u0301", nfc=True).text == "é"
    assert reason("repair", "l\ufffdst \ufffd\ufffd text") == "unreadable"
    assert reason("repair", "\0\0") == "only-control-codes"


def test_the_probabilities_are_those_of_py3langid():
    reference = LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
    for text in (*SENTENCES.values(), "owl", "A LOUD OWL", "la la la la casa", story(0)):
        expected = dict.fromkeys(language_id.languages(), 0.0)
        for code, probability in reference.rank(text):
            expected[language_id._ALIASES.get(code, code)] += probability
        assert language_id.probabilities(text) == pytest.approx(list(expected.values()), abs=0.002)


def test_a_long_text_is_named_by_the_whole_of_it():
    assert {code: language_id.identify(text) for code, text in SENTENCES.items()} == {c: c for c in SENTENCES}
    assert language_id.identify(story(0) + " ".join([SENTENCES["de"]] * 200)) == "de"
    assert language_id.identify("") == language_id.identify("12 34") == "und"


def test_only_named_languages_and_code_are_kept():
    texts = (story(0), SENTENCES["de"], "12 34", SOURCE)
    assert [reason("language", text) for text in texts] == [None] * 4
    expected = ["other-language", None, "unknown-language", None]
    assert [reason("language", text, keep="DE,fr") for text in texts] == expected
    assert reason("language", SOURCE, keep_code=False) == "code"


def test_code_is_known_by_its_name_or_its_lines():
    assert [form_of(text) for text in (SOURCE, PROSE, story(0))] == ["code", "laid-out", "running"]
    assert form_of("pass", "a/b.PY") == form_of("pass", "x.jsonl", {"path": "b.rs"}) == "code"
    assert form_of(story(0), "x.jsonl", {"path": "https://example.org/index.php"}) == "running"


WORDS = story(1, 6).split()
NOUNS = [word.strip(".") for word in WORDS if len(word) > 4]


def lines(width, pattern):
    return "\n".join(pattern.format(" ".join(WORDS[at : at + width])) for at in range(0, len(WORDS), width))


JUNK = {
    "too-few-words": "The keeper of the light went home.",
    "few-stop-words": " ".join(random.Random(0).sample(NOUNS, len(NOUNS))) + ".",
    "few-letter-words": story(1) + " " + " ".join(map(str, range(100))),
    "hashes": story(1).replace(" the ", " the #new #hot #"),
    "ellipses": story(1).replace(".", "... well... yes."),
    "bullet-lines": lines(9, "• {}."),
    "ellipsis-lines": lines(18, "{}…"),
    "repeated-paragraphs": "\n\n".join([story(1, 2)] * 3),
    "repeated-lines": "Share this with a friend today.\n".join(f"{story(n, 1)}\n" for n in range(6)),
    "top-2-gram": story(1) + " buy now" * 60,
    "repeated-5-grams": f"{story(1, 3)} {story(1, 2)}".replace("\n\n", " "),
    "lorem-ipsum": story(1) + " Lorem ipsum dolor sit amet.",
    "too-few-sentences": " ".join(WORDS).replace(".", ",") + ".",
    "unpunctuated-lines": lines(27, "{} and"),
    "short-lines": story(1, 2) + "\n" + lines(4, "{}."),
    "mostly-repeats": "    " + "    ".join([lines(8, "    {}")] * 9),
}


@pytest.mark.parametrize("rule", JUNK)
def test_each_kind_of_junk_fails_its_rule(rule):
    assert reason("quality", JUNK[rule], strict=True) == reason("quality", JUNK[rule], on=rule) == rule
    assert reason("quality", JUNK[rule], strict=True, off=rule) != rule
    assert examined("quality", JUNK[rule], remove=False).data < 0.51 or rule == "lorem-ipsum"


BORDER = f"+{'-' * 38}+{'-' * 38}+"
SOUND = {
    "table borders": story(0, 1) + "".join(f"\n{BORDER}\n| ``KEY_{n}`` | Key {n} |" for n in range(80)),
    "Markdown table": story(0, 1) + "".join(f"\n| `--flag-{n}` | - | - | {n} |" for n in range(80)),
    "C#": "C# is a language, and Gtk# binds it to GTK. Most C# programs on Linux use Gtk#, as F# ones can. "
    "You design their windows in Glade#, which C# then loads.",
    "C# in Chinese": "Gtk#是C#的函式庫，讓C#程式可以使用視窗元件。開發者也能用F#呼叫Gtk#，"
    "並且搭配Glade#來設計畫面，再交給C#處理事件。",
    "no last stop": story(0).replace("\n\n", " ").rstrip("."),
    "two sentences": " ".join(story(0).split()[:31]),
    "verse": lines(6, "{}"),
}


@pytest.mark.parametrize("name", SOUND)
def test_sound_text_is_spared(name):
    assert reason("quality", SOUND[name]) is None


def test_a_text_with_few_sentences_is_not_spared():
    menu = "\n".join(f"{one.title()} {other.title()} Of The Week" for one, other in pairwise(NOUNS[:40]))
    assert reason("quality", menu) is not None
    assert reason("quality", menu, families="fewtok") == "little-prose"
    assert reason("quality", f"{menu}\n{story(2, 6)}") is None
    assert reason("quality", JUNK["few-stop-words"]) == "keywords"
    assert reason("quality", story(1) + " buy now" * 150) == "top-2-gram"


@pytest.mark.parametrize("space", [" ", "፡", " ፡ "])
def test_ethiopic_words_end_at_their_word_space(space):
    text = "ዛሬ ጠዋት ልጆቹ ወደ ትምህርት ቤት ሄዱ።".replace(" ", space)
    limits = [{"too-few-words": words} for words in (7, 8)]
    assert [reason("quality", text, limits=each, strict=True) for each in limits] == [None, "too-few-words"]


BLOB = base64.encodebytes(random.Random(0).randbytes(3000)).decode()
MINIFIED = "".join(f"function f{n}(a,b){{return a*{n}+b}};" for n in range(60))
PROGRAM = "def add(one, other):\n    return one + other\n"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (f'{PROGRAM}ICON = """{BLOB}"""', "encoded-data"),
        (f"{PROGRAM}TABLE = {list(range(500))}", "encoded-data"),
        (f"/*! Licence */\n{MINIFIED}", "minified"),
        (f"// Copyright\r\n\r\n// Code generated by stringer; DO NOT EDIT.\r\n{PROGRAM}", "generated"),
        (f'#!/bin/python\n"""This file was automatically generated."""\n{PROGRAM}', "generated"),
        (f"/*\n * @generated\n */\n{PROGRAM}", "generated"),
        (f"# Generated by Django 5.1\n{PROGRAM}", "generated"),
        (f'{SOURCE}KEY = "{BLOB[:400]}"', None),
        (f'{PROGRAM}print("// Code generated by add; DO NOT EDIT.")', None),
        (f"# Adds the numbers that are\n# generated by a counter, or auto-generated ids.\n{PROGRAM}", None),
    ],
    ids=range(10),
)
def test_code_that_no_person_wrote_is_removed(text, expected):
    (finding,) = make_steps(["quality"])[0].examine([Page(text, "a.py")])
    assert (finding.removal and finding.removal.reason) == expected


def test_packed_text_needs_no_file_name():
    assert [reason("quality", text) for text in (BLOB, MINIFIED)] == ["encoded-data", "minified"]


def test_rules_apply_only_to_what_they_suit():
    assert examined("quality", story(0, 12)).data > 0.8
    for text in (
        story(0),
        PROSE,
        SOURCE,
        "x = f(1)",
        SENTENCES["zh"] + "他說明天會下雨，所以我們早點回家吃飯，不要在外面等了。",
    ):
        assert reason("quality", text) is None
    assert reason("quality", SENTENCES["zh"] * 30) is not None
    braces = story(0) + " A set is written {so}."
    assert [reason("quality", braces), reason("quality", braces, on="curly-bracket")] == [
        None,
        "curly-bracket",
    ]
    assert reason("quality", story(0), limits={"too-few-words": 500}) == "too-few-words"
    assert reason("quality", story(0), min_score=0.99) == "low-score"
    assert reason("quality", JUNK["lorem-ipsum"], families="gopher") is None


def test_the_limits_are_those_in_datatroves_source():
    from datatrove.pipeline import filters

    theirs = {
        name: parameter.default
        for kind in (
            filters.GopherQualityFilter,
            filters.GopherRepetitionFilter,
            filters.FineWebQualityFilter,
        )
        for name, parameter in inspect.signature(kind).parameters.items()
    }
    names = (
        "min_doc_words max_doc_words min_avg_word_length max_avg_word_length min_stop_words "
        "max_non_alpha_words_ratio max_symbol_word_ratio max_symbol_word_ratio max_bullet_lines_ratio "
        "max_ellipsis_lines_ratio dup_para_frac dup_para_char_frac dup_line_frac dup_line_char_frac"
    )
    grams = [limit for _, limit in theirs["top_n_grams"] + theirs["dup_n_grams"]]
    gopher = [theirs[name] for name in names.split()] + grams
    assert [rule.limit for rule in RULES if rule.family == "gopher"] == gopher
    fineweb = [rule.limit for rule in RULES if rule.family == "fineweb" and rule.name != "boilerplate-lines"]
    assert fineweb == [theirs[name] for name in ("line_punct_thr", "short_line_thr", "new_line_ratio")]
