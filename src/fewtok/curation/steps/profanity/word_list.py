"""The user's own words and phrases, in any language."""

import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import regex

from fewtok.corpus import expand
from fewtok.corpus.side_files import read_entries
from fewtok.curation.characters import UNSPACED_PATTERN
from fewtok.runtime.errors import InputError

# In a script without spaces each letter stands alone, so that an entry is found inside a sentence.
_WORD = regex.compile(rf"(?V1)[[\p{{L}}\p{{M}}\p{{N}}]--{UNSPACED_PATTERN}]+|\S")


class WordList:
    """Entries that match as whole words in any case. One that starts with # is a comment."""

    def __init__(self, path: Path) -> None:
        found = (_words(_bare(entry)) for source in expand(path) for entry in read_entries(source.path))
        self._entries = {words for words in found if words and words[0] != "#"}
        if not self._entries:
            raise InputError(f"The word list {path} is empty. Put a word or a phrase on each line.")
        self._lengths: defaultdict[str, set[int]] = defaultdict(set)  # of the entries, by their first word
        for words in self._entries:
            self._lengths[words[0]].add(len(words))

    def __call__(self, passages: Sequence[str]) -> list[float]:
        return [float(self._is_in(_words(passage))) for passage in passages]

    def _is_in(self, words: tuple[str, ...]) -> bool:
        return not self._lengths.keys().isdisjoint(words) and any(
            words[at : at + length] in self._entries
            for at, word in enumerate(words)
            for length in self._lengths.get(word, ())
        )


def _bare(entry: str) -> str:
    """Without a list's bullet, a comment after it, or the quotes that a spreadsheet puts around a cell."""
    return regex.sub(r"^[-*•]\s|\s#\s.*", "", entry.strip()).strip().strip('"')


def _words(text: str) -> tuple[str, ...]:
    return tuple(_WORD.findall(unicodedata.normalize("NFKC", text).casefold().replace("’", "'")))
