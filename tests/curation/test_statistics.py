"""The kernels that look at single texts, each against a slow twin."""

import re
from collections import Counter
from itertools import pairwise

import regex
from hypothesis import example, given
from hypothesis import strategies as st

from fewtok.curation import code_detection
from fewtok.curation.generated_code import packed_bytes
from fewtok.curation.sentences import SITE_PHRASES
from fewtok.curation.steps.repair import CODE_PAGES, damage_counts
from fewtok.curation.text_stats import STOP_WORDS, statistics


def texts(*parts, size=60):
    return st.lists(st.sampled_from(parts), max_size=size).map("".join)


def repeats(items, sizes):
    again = [size for at, size in enumerate(sizes) if items[at] in items[:at]]
    return len(again), sum(again)


def size(words):
    return sum(len(word) for word in words if regex.search(r"[\p{L}\p{N}]", word))


def slow_grams(words, n):
    grams = [tuple(words[at : at + n]) for at in range(len(words) - n + 1)]
    if n <= 4:
        gram, times = max(Counter(grams).items(), key=lambda pair: pair[1], default=((), 0))
        return (size(gram) + n - 1) * times * (times > 1)
    characters = free = 0
    for at, gram in enumerate(grams):
        if at >= free and gram in grams[:at]:
            characters, free = characters + size(gram), at + n
    return characters


def words_of(text):
    return re.findall(r"[^\s。，]*[。，]|[^\s。，]+", text)


def is_stopped(text):
    return bool(re.search(r'[.!。][")\s]*$', text))


def slow_passages(text):
    """Each passage's words, those that are not set apart, and whether it stops and trails off."""
    passage, body, lines = [], [], text.split("\n")
    for line, following in zip(lines, [*lines[1:], ""], strict=True):
        words, trails_off = words_of(line), line.rstrip().endswith(("...", "…"))
        ends = trails_off or len(words) + line.count("中") // 3 < 4 or not following.strip()
        for count, word in enumerate(words, 1):
            passage.append(word)
            body += [] if re.match(r"\s\s|.*\|\s*$", line) else [word]
            stops, is_last = is_stopped(" ".join(words[:count])), count == len(words)
            if (stops and not (word != word.lower() and len(word) <= 4)) or (is_last and ends):
                yield passage, body, stops, is_last and trails_off
                passage, body = [], []


def slow_prose(text):
    plain_words, prose, other, seen = 0, 0, 0, []
    for words, body, stops, trails_off in slow_passages(text):
        units = [(len(w) + 2) // 3 if "中" in w else bool(regex.search(r"\p{L}", w)) for w in words]
        titled = [w != w.lower() and w != w.upper() and "中" not in w for w in words]
        length, plain = (
            sum(units),
            sum(n for n, is_titled in zip(units, titled, strict=True) if not is_titled),
        )
        least, share = (4, 0.3) if stops and length <= 40 else (8, 0.6)
        stems = [regex.sub(r"[^\p{L}\p{N}]+$", "", word.lower()) for word in words]
        is_notice = any(" ".join(pair) in SITE_PHRASES for pair in pairwise(stems))
        plain_words += plain
        if length < least or plain < share * length or is_notice or (trails_off and length <= 40):
            other += size(body)
        else:
            prose, other = (prose, other + size(words)) if stems in seen else (prose + size(words), other)
            seen.append(stems)
    return plain_words, prose, other


def slow_statistics(text):
    prose, text = slow_prose(text), text.lower()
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
        sum(word in STOP_WORDS for word in words),
        *prose,
        *(slow_grams(words, n) for n in range(2, 11)),
    ]


MIXED = texts(
    *'aÉ1 \n\n#{.…!")-•中。，🦉', "...", " the ", " With ", "\r\n", " Lorem ipsum ", "x" * 29, " a b c "
)
REPETITIVE = texts("a ", "bb ", "a bb a ccc a ", "\n", "\n\n")

PROSE = texts(
    "An owl saw it", " owl" * 9, " Big Owl", " J.", ". ", "…", "\n", "\n  ", " |", " Log in,", "中" * 7
)


@given(st.lists(MIXED | REPETITIVE | PROSE, max_size=3))
@example(["a " * 500, "a\n\n" * 300, ""])
@example([f"You may {phrase} today." for phrase in SITE_PHRASES])
def test_the_statistics_agree_with_slow_ones(batch):
    assert statistics(batch).tolist() == [slow_statistics(text) for text in batch]


def slow_packing(text):
    def filled(part):
        return len(re.sub(r"\s", "", part))

    runs = [
        run
        for run in re.findall(r"[A-Za-z\d+/]{48,}", text)
        if re.search(r"\d", run) and re.search("[A-Za-z]", run)
    ]
    number = r"(?:(?<!\w)\d|(?<=\\)[xu])\w*+"
    runs += re.findall(rf"{number}(?:\W+{number}){{15,}}", text)
    dense = [
        line
        for line in text.split("\n")
        if len(line) >= 500
        and filled(line) >= 0.9 * len(line)
        and 25 * len(re.findall("[;{}()=]", line)) >= len(line)
    ]
    return filled(text), min(sum(map(filled, runs)), filled(text)), sum(map(filled, dense))


@given(texts(*"a_ \n;", "Qk9x" * 7, "0x1f, " * 9, "\\x00" * 9, "f(a);" * 60, "word " * 40, size=12))
def test_the_packed_bytes_agree_with_a_slow_count(text):
    assert packed_bytes(text) == slow_packing(text)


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
