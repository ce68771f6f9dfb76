from collections import Counter, defaultdict

import pytest
from curated import read_lines, story
from hypothesis import given
from hypothesis import strategies as st

from fewtok.curation import curate
from fewtok.curation.steps.boilerplate import LineCounts

MENU, FOOTER = "Home\nOur Owls\nOpening Hours", "© Owl Park"


def page(number, text=None, site="owls.example"):
    text = text or f"Day {number}\n{MENU}\n{story(number)}\n\n{FOOTER}"
    return {"text": text, "url": f"https://{site}/{number}"}


def kept(tmp_path, records, steps="boilerplate", **options):
    curate(texts=records, output=tmp_path / "out", steps=steps, threads=1, overwrite=True, **options)
    return read_lines(tmp_path / "out" / "kept")


def test_the_default_steps_drop_what_recurs_on_one_site(tmp_path):
    records = [page(n, site="WWW." * (n % 2) + "owls.example") for n in range(5)]
    records[0]["text"] = records[0]["text"].replace("Day 0", "Day 0 at the CafÃ©")
    others = [page(5, site="larks.example"), {"text": page(6)["text"]}]
    texts = [record["text"] for record in kept(tmp_path, [*records, *others, records[1]], "default")]
    assert texts[0] == f"Day 0 at the Café\n{story(0)}"
    assert texts[1:] == [f"Day {n}\n{story(n)}" for n in range(1, 5)] + [other["text"] for other in others]


def test_a_page_of_nothing_else_is_removed_and_the_field_can_be_named():
    records = [{"text": text, "from": {"host": "a"}} for text in [*(page(n)["text"] for n in range(5)), MENU]]
    result = curate(texts=records, steps=[], options={"boilerplate": {"field": "from.host"}}, dry_run=True)
    figures = result.manifest["steps"]["boilerplate"]
    assert (figures["reasons"], figures["lines"], figures["with_site"]) == ({"only-boilerplate": 1}, 20, 6)


EXAMPLE = "import numpy\nX = zeros(3)\nFor(x) {\n    Show\n}\n```\nSELECT name\nFROM owls\nORDER BY age\n```"
UNHARMED = {
    "code": [page(n) | {"path": "a.py"} for n in range(9)],
    "examples": [page(n, f"{story(n)}\n{EXAMPLE}") for n in range(9)],
    "headings": [page(n, f"{story(n)}\n\nHistory\n\n{story(-n - 99)}") for n in range(9)],
    "copies": [page(n, f"{story(0)}\nSeen {n} times") for n in range(9)],
    "rare": [page(n, None if n < 9 else story(n)) for n in range(40)],
    "no site": [page(n) | {"url": url} for n, url in enumerate([None, "", 7, "/a/b"] * 6)],
}


@pytest.mark.parametrize("name", UNHARMED)
def test_what_is_no_boilerplate_stays(tmp_path, name):
    assert [record["text"] for record in kept(tmp_path, UNHARMED[name])] == [
        r["text"] for r in UNHARMED[name]
    ]


def test_a_chat_keeps_its_system_prompt(tmp_path):
    chats = [{"url": "https://a.example", "turns": [MENU, story(n)]} for n in range(9)]
    assert [record["turns"][0] for record in kept(tmp_path, chats, text_field="turns.*")] == [MENU] * 9


def slow_recurring(batches):
    counts, pages = defaultdict(Counter), Counter()
    for batch in batches:
        rows = [(site, ["".join(line.split()) for line in text.split("\n")]) for site, text in batch]
        for site, lines in rows:
            if sum(len(line) for line in lines if not counts[site][line]) >= 0.1 * len("".join(lines)):
                counts[site].update(set(lines) - {""})
                pages[site] += 1
        yield [
            [at for at, line in enumerate(lines) if counts[site][line] >= max(2, pages[site] / 2)]
            for site, lines in rows
        ]


PAGES = st.tuples(st.sampled_from("st"), st.text("abé \n\n", max_size=12))


@given(st.lists(st.lists(PAGES, min_size=1, max_size=6), max_size=3))
def test_the_counts_agree_with_slow_ones(batches):
    counts = LineCounts(1 << 16)
    assert [counts.add(*zip(*batch, strict=True), 2, 0.5) for batch in batches] == list(
        slow_recurring(batches)
    )


def test_a_full_table_still_finds_a_new_sites_lines():
    counts = LineCounts(1 << 13)
    for site in "abcdefgh":
        texts = ["\n".join([MENU, *(f"{n} {line}" for line in range(20))]) for n in range(50)]
        assert counts.add([site] * 50, texts, 5, 0.25) == [[0, 1, 2]] * 50
