"""The kernels that look at single texts, each against a slow twin."""

import re
from collections import Counter

import regex
from hypothesis import example, given
from hypothesis import strategies as st

from fewtok.curation import code_detection
from fewtok.curation.steps.repair import CODE_PAGES, damage_counts
from fewtok.curation.text_stats import STOP_WORDS, statistics


def texts(*parts, size=60):
    return st.lists(st.sampled_from(parts), max_size=size).map("".join)


def repeats(items, sizes):
    again = [size for at, size in enumerate(sizes) if items[at] in items[:at]]
    return len(again), sum(again)


def slow_grams(words, n):
    grams = [tuple(words[at : at + n]) for at in range(len(words) - n + 1)]
    if n <= 4:
        gram, times = max(Counter(grams).items(), key=lambda pair: pair[1], default=((), 0))
        return len(" ".join(gram)) * times * (times > 1)
    characters = free = 0
    for at, gram in enumerate(grams):
        if at >= free and gram in grams[:at]:
            characters, free = characters + len("".join(gram)), at + n
    return characters


def words_of(text):
    return re.findall(r"[^\s。，]*[。，]|[^\s。，]+", text.lower())


def is_stopped(text):
    return bool(re.search(r'[.!。][")\s]*$', text))


def slow_statistics(text):
    blocks = re.findall(r"(?m)(?:^.*\S.*$\n?)+", text)
    paragraphs = [[line.strip() for line in block.split("\n") if line.strip()] for block in blocks]
    lines = [line for paragraph in paragraphs for line in paragraph]
    words = words_of(text)
    real = [word for word in words if regex.search(r"[\p{L}\p{N}]", word)]
    short = [line for line in lines if len(line) <= 30]
    sentences = 0
    for line in (words_of(line) for line in lines if len(words_of(line)) >= 5):
        sentences += sum(is_stopped(" ".join(line[: at + 1])) for at in range(len(line)))
        sentences += not is_stopped(" ".join(line))
    return [
        len(text),
        len(regex.findall(r"\p{L}", text)),
        text.count("中"),
        text.count("#"),
        text.count("...") + text.count("…"),
        text.count("{"),
        len(words),
        len(real),
        len("".join(real)),
        sum(bool(regex.search(r"\p{L}", word)) for word in words),
        len(set(STOP_WORDS) & set(words)),
        sum(words[at : at + 2] == ["lorem", "ipsum"] for at in range(len(words))),
        sentences,
        len(lines),
        sum(line[0] in "-•" for line in lines),
        sum(line.endswith(("...", "…")) for line in lines),
        sum(map(is_stopped, lines)),
        len(short),
        len("".join(short)),
        len(paragraphs),
        *repeats([words_of(line) for line in lines], [len(line) for line in lines]),
        *repeats([list(map(words_of, p)) for p in paragraphs], [len("\n".join(p)) for p in paragraphs]),
        *(slow_grams(words, n) for n in range(2, 11)),
    ]


MIXED = texts(
    *'aÉ1 \n\n#{.…!")-•中。，🦉', "...", " the ", " With ", "\r\n", " Lorem ipsum ", "x" * 29, " a b c "
)
REPETITIVE = texts("a ", "bb ", "a bb a ccc a ", "\n", "\n\n")


@given(st.lists(MIXED | REPETITIVE, max_size=3))
@example(["a " * 500, "a\n\n" * 300, ""])
def test_the_statistics_agree_with_slow_ones(batch):
    assert statistics(batch).tolist() == [slow_statistics(text) for text in batch]


def slow_layout(text):
    sums, in_comment, in_docstring = Counter(), False, False
    rows = text.split("\n")
    for row, following in zip(rows, [*rows[1:], ""], strict=True):
        line = row.strip()
        sums["total"] += (size := len(line))
        if not line or len(row) > code_detection.MAX_CODE_LINE:
            continue
        indented = row.startswith("\t") or row.index(line) > 1
        in_comment |= line.startswith("/*")
        quotes = len(re.findall('"{3,}', line))
        comment = in_comment or in_docstring or quotes > 0 or line.startswith(("#", "//"))
        in_comment, in_docstring = in_comment and "*/" not in line, in_docstring ^ quotes % 2
        signs = [r"[{}(\[]$| \\$|\w\(.|[a-z]_\w|[^=]=[^=]|.\$[\w{(]| &&|\w::\w|\w\.\w.*;$|\W;$"]
        signs += [r"^#[!\w]|;$"] * (size < 40) + [",$" if size < 30 else r"\W,$"] * indented
        statement = bool(re.search("|".join(signs), line))
        sums["statements" if statement else "comments" if comment else "plain"] += size
        sums["fragments"] += size * (indented and size < 30 and not (statement or comment))
        sums["indented"] += size * (indented and size >= 30)
        sums["wrapped"] += size * bool(
            following and 50 <= len(row.rstrip()) <= 100 and re.search(r"[\w,]$", line)
        )
    return tuple(sums[name] for name in code_detection.Layout._fields)


@given(
    texts(*"a \n\n\t#!{(=$_.;,\\", "//", "/*", "*/", '"""', "::", " &&", "word " * 7, "word" * 13, size=25)
)
def test_the_layout_agrees_with_a_slow_one(text):
    assert code_detection.layout_of(text) == slow_layout(text)


def looks_misread(text, page):
    def byte(character):
        return next((b for b in range(256) if (bytes([b]).decode(page, "ignore") or chr(b)) == character), 0)

    data = bytes(map(byte, text))
    return {m.end() for m in re.finditer(rb"(?:[\xc2-\xdf]|[\xe0-\xf4][\x80-\xbf])[\x80-\xbf]", data)}


@given(texts(*"a Ãâ€©Рџé√\x00\n\x9d\ufffd\ufeff🦉", size=8))
def test_the_damage_agrees_with_a_slow_count(text):
    ends = set().union(*(looks_misread(text, page) for page in CODE_PAGES))
    expected = [len(ends) + text.count("Ã "), len(re.findall("[\0\x9d\ufeff]", text)), text.count("\ufffd")]
    assert damage_counts([text]).tolist() == [expected]
