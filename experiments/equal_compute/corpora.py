"""Each corpus as training, development and test documents, with unrelated text of its kind."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from fewtok.corpus import Corpus, Document
from fewtok.runtime.outputs import atomic_file

PARTS = ("train", "development", "test", "unrelated")
DEVELOPMENT_SHARE, TEST_SHARE = 0.06, 0.08

# The languages of `multilingual`, as the news sentences name them.
_LANGUAGES = {
    "arb", "ben", "deu", "ell", "fas", "fra", "hin", "hun", "ind", "ita", "jpn", "kor", "nld",
    "pol", "por", "ron", "rus", "spa", "swa", "tam", "tha", "tur", "vie", "zho-CN", "zho-TW",
}  # fmt: skip


def part_path(folder: Path, corpus: str, part: str) -> Path:
    return folder / "text" / f"{corpus}-{part}.jsonl"


def split(data: Path, folder: Path, corpus: str) -> None:
    if all(part_path(folder, corpus, part).exists() for part in PARTS):
        return
    texts = defaultdict(list, unrelated=list(unrelated_texts(data, corpus)))
    for document in Corpus(data / f"{corpus}.jsonl.zst").documents():
        texts[_part_of(document)].append(document.text)
    for part in PARTS:
        with atomic_file(part_path(folder, corpus, part), overwrite=True) as scratch:
            scratch.write_text("".join(json.dumps({"text": text}) + "\n" for text in texts[part]), "utf-8")


def _part_of(document: Document) -> str:
    """The chunks of a novel stay together, and so do the source files of a folder."""
    fields = document.fields
    work = fields.get("title") or fields.get("path", "").rpartition("/")[0] or document.text
    place = int.from_bytes(hashlib.sha256(work.encode()).digest()[:4]) / 2**32
    return "test" if place < TEST_SHARE else "development" if place > 1 - DEVELOPMENT_SHARE else "train"


def unrelated_texts(data: Path, corpus: str) -> Iterator[str]:
    """Web pages, programming problems with their solutions, or news."""
    if corpus == "english":
        pages = Corpus([data / "web" / f"{name}.jsonl.zst" for name in ("c4_sample", "dclm_labelled")])
        yield from (page.text for page in pages.documents())
    elif corpus == "code":
        for line in (data / "eval" / "humaneval.jsonl").read_text("utf-8").splitlines():
            problem = json.loads(line)
            yield problem["prompt"] + problem["canonical_solution"]
    else:
        sentences = defaultdict(list)
        for sentence in Corpus(data / "parallel_news.jsonl.zst").documents():
            sentences[sentence.fields["lang"]].append(sentence.text)
        yield from ("\n".join(lines) for language, lines in sentences.items() if language in _LANGUAGES)
