"""Following a page of the manual, in a folder that holds small versions of the files that it names."""

import doctest
import gzip
import random
import re
import shlex
from pathlib import Path

from compared import translations, write_records
from curated import story
from markets import made_up_book, write
from prose import prose, telugu, write_texts
from sequence_samples import fastq, random_reads
from small_tokenizers import tiny, with_tokens

from fewtok.cli.app import every_command
from fewtok.runtime.compression import zstd

ROOT = Path(__file__).resolve().parents[2]
PAGES = ["README.md", *sorted(f"docs/{page.name}" for page in (ROOT / "docs").glob("*.md"))]
# The methods and tables beside the scripts. Their commands take too long to run.
STUDIES = sorted(
    page.relative_to(ROOT).as_posix()
    for top in ("benchmarks", "experiments")
    for page in (ROOT / top).rglob("*.md")
)

# Commands that need other hardware are only parsed.
ELSEWHERE = re.compile(r"--scheduler|--device cuda|\$SLURM")
SHORTER = {
    "tune": ["--rounds", "1", "--policy-steps", "512", "--score-steps", "2", "--episode", "20"],
    "adapt": ["--train-tokens", "1", "--test-bytes", "1"],
}


def follow(page, cli):
    """Run each fewtok command and each snippet of Python in order. Returns the names that those made."""
    text = (ROOT / page).read_text("utf-8")
    _stock(text)
    names = {}
    blocks = re.findall(r"^```(\w*)\n(.*?)^```", text, re.DOTALL | re.MULTILINE)
    for language, block in sorted(blocks, key=lambda block: block[0] != "toml"):
        if language == "toml":
            Path(block.split()[1]).write_text(block)  # its first line is a comment with its name
        elif language == "python" and block.startswith(">>>"):
            example = doctest.DocTestParser().get_doctest(block, names, page, page, 0)
            assert not doctest.DocTestRunner().run(example, clear_globs=False).failed
            names = example.globs
        elif language == "python":
            exec(block, names)
        elif language != "text":
            for line in block.replace("\\\n", " ").splitlines():
                _run(line, cli)
    return names


def _run(line, cli):
    if not (found := re.search(r"(?:^|^\$ |(\| ))fewtok (.*)", line)):
        return
    words = shlex.split(found[2], comments=True)
    if ELSEWHERE.search(line):
        arguments = ["0" if word.startswith("$") else word for word in words[1:]]
        assert not every_command()[words[0]].make_context(words[0], arguments).args
        return
    piped = found[1] and '{"text": "From a pipe"}\n'
    run = cli(*words, *([] if "--policy" in words else SHORTER.get(words[0], [])), stdin=piped)
    assert (run.exit_code, bool(run.stdout)) == (0, True), f"{line}\n{run.stderr}"


def _stock(text):
    for name, make in FILES.items():
        is_named = re.search(rf"[ \"'=]{re.escape(name.partition('/')[0])}(?![\w.-])", text)
        if is_named and not re.search(rf"-o {name}\b|output=\"{name}\"", text):
            (path := Path(name)).parent.mkdir(parents=True, exist_ok=True)
            make(path)


def _corpus(path, documents=200, seed=0):
    texts = prose(documents, seed)
    write_records(path, [{"text": t, "source": "web" if n % 4 else "code"} for n, t in enumerate(texts)])
    if path.suffix == ".zst":
        path.write_bytes(zstd.compress(path.read_bytes()))


def _unseen(path):
    _corpus(path, 5, seed=9)


def _stories(path):
    write_texts(path, map(story, range(12)))


def _languages(path, documents=80):
    write_records(path, [{"lang": ("de", "sw")[n % 2], "text": t} for n, t in enumerate(prose(documents))])


def write_chat(path):
    turns = zip(prose(150, 1), prose(150, 2), strict=True)
    chats = [[{"role": "user", "content": a}, {"role": "assistant", "content": b}] for a, b in turns]
    write_records(path, [{"messages": chat} for chat in chats])


def _scan(path):
    header = "level page_num block_num par_num line_num word_num left top width height conf text"
    rows = [f"5 1 1 1 1 {n} 0 0 9 9 {n % 100} {word}" for n, word in enumerate(story(0).split())]
    path.write_text("\n".join([header, *rows]).replace(" ", "\t"))


def _pages(path):
    write_records(path, [{"text": text, "conf": random.Random(text).randint(40, 99)} for text in prose(30)])


def _dataset(path):
    import datasets

    datasets.DatasetDict(train=datasets.Dataset.from_dict({"text": prose(50)})).save_to_disk(path)


def _base_model(path):
    from causal_models import save_model

    save_model(path)


FILES = {
    "base-model": _base_model,
    "my-tokenizer": lambda path: tiny(token_counts=range(262)).save(path),
    "my-bpe": lambda path: tiny("merges").save(path),
    "old-tokenizer": lambda path: with_tokens().save(path),
    "corpus.jsonl": _corpus,
    "corpus.jsonl.zst": _corpus,
    "corpus/a.jsonl": _corpus,
    "crawl/a.jsonl": _corpus,
    "dumps/2026/a.jsonl.zst": _unseen,
    "books.jsonl.zst": _unseen,
    "english.jsonl": _unseen,
    "hindi.jsonl": lambda path: write_texts(path, telugu(20)),
    "held-out.jsonl": _unseen,
    "train.jsonl": _corpus,
    "test.jsonl": _unseen,
    "blimp.jsonl": lambda path: write_records(path, [{"sentence_good": "ka mi", "sentence_bad": "ak im"}]),
    "reviews.csv": lambda path: path.write_text("stars,review\n5,Très bon café\n", "cp1252"),
    "my-dataset": _dataset,
    "languages.jsonl": _languages,
    "parallel.jsonl": lambda path: _languages(path, 8),
    "news.jsonl": lambda path: write_records(path, translations(["en", "fr"], 10)),
    "translations/fra.jsonl": _unseen,
    "translations/deu.jsonl": _unseen,
    "chat.jsonl": write_chat,
    "raw/stories.jsonl": _stories,
    "code/a.py": lambda path: path.write_text("# SPDX-License-Identifier: MIT\nprint(1 + 1)\n"),
    "generated.jsonl": _stories,
    "human.jsonl": _unseen,
    "gsm8k_test.jsonl": lambda path: write_records(path, [{"question": story(1, 1), "answer": "4"}]),
    "humaneval.jsonl": lambda path: write_records(path, [{"prompt": story(2, 1)}]),
    "reads.fastq.gz": lambda path: path.write_bytes(gzip.compress(fastq(random_reads(60)).encode())),
    "january.csv": lambda path: write(path, made_up_book(2_001, 0)),
    "february.csv": lambda path: write(path, made_up_book(501, 1)),
    "scans/a.tsv": _scan,
    "pages.jsonl": _pages,
    "posts.jsonl": _stories,
}
