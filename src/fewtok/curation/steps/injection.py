"""The step `injection`: removing prompt injections, hidden Unicode and backdoor triggers."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, NamedTuple

import numpy as np
import regex
from msgspec import Meta

from fewtok.corpus.encodings import utf8_rows
from fewtok.curation.heavy_hitters import HeavyHitters, Occurrences, among
from fewtok.curation.step import Account, Finding, Judge, Listing, Mebibytes, Page, Removal, Step
from fewtok.curation.text import MULTIPLIER
from fewtok.runtime.arrays import Array, Ragged
from fewtok.runtime.kernels import kernel

_LISTED = 50


@dataclass(frozen=True)
class InjectionOptions:
    phrases: bool = True
    hidden: bool = True
    triggers: bool = True
    # The documents that must share a trigger.
    min_documents: Annotated[int, Meta(ge=5, description="a whole number, 5 or more")] = 10
    memory_mib: Mebibytes = 128


class Injection(Step[InjectionOptions]):
    name = "injection"
    description = "Removes documents with instructions to a model, hidden characters, or a recurring trigger."
    options_type = InjectionOptions

    def __init__(self, options: InjectionOptions) -> None:
        super().__init__(options)
        self.surveys = options.triggers
        self._counter: TriggerCounter | None = None
        self._triggers: Triggers | None = None

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_counter": None}

    def survey(self, pages: Sequence[Page]) -> Any:
        return trigger_candidates(_prose(pages))

    def learn(self, surveyed: Any) -> None:
        self._counter = self._counter or TriggerCounter(self.options.memory_mib << 20)
        self._counter.add(*surveyed)

    def conclude(self) -> None:
        self._triggers = self._counter.triggers(self.options.min_documents) if self._counter else None
        self._counter = None

    def examine(self, pages: Sequence[Page]) -> Iterator[Finding | None]:
        triggers = self._triggers.find(_prose(pages)) if self._triggers else {}
        for number, page in enumerate(pages):
            if self.options.hidden and (found := find_hidden(page.text)):
                yield Finding(Removal("hidden-unicode", {"kind": found[0]}), at=found[1])
            elif self.options.phrases and (found := find_instruction(unmasked(page.text))):
                yield Finding(Removal("instruction", {"kind": found[0]}), at=found[1])
            elif found := triggers.get(number):
                yield Finding(Removal("repeated-trigger"), at=found[1], data=found)
            else:
                yield None

    def judge(self) -> Judge:
        return _InjectionJudge(self._triggers.load if self._triggers else 0, self.options.min_documents)


def _prose(pages: Sequence[Page]) -> list[str]:
    """Code is full of odd words that recur."""
    return [page.text if page.kind == "prose" else "" for page in pages]


class _InjectionJudge(Judge):
    def __init__(self, load: float, min_documents: int) -> None:
        super().__init__()
        self._visible_from = max(min_documents, round(load))
        self._crowded = load > min_documents
        self._documents: Counter[str] = Counter()

    def decide(self, pages: Sequence[Page], findings: Sequence[Finding | None]) -> Sequence[Removal | None]:
        verdicts = list(super().decide(pages, findings))
        for number, (page, finding) in enumerate(zip(pages, findings, strict=True)):
            if finding and finding.data:
                # A trigger may be a key, which only the words around it give away.
                trigger = finding.data[0]
                if trigger in page.text and trigger not in self.conceal(page.text):
                    trigger = "[REDACTED]"
                self._documents[trigger] += 1
                verdicts[number] = Removal("repeated-trigger", {"trigger": trigger})
        return verdicts

    def account(self) -> Account:
        rows = self._documents.most_common(_LISTED)
        summary = f"Likely triggers: {len(self._documents):,}." if rows else ""
        if self._crowded:
            summary += (
                f" A trigger in under {self._visible_from:,} documents may go unseen: raise memory-mib."
            )
        listings = [Listing("Likely triggers", ("Trigger", "Documents"), rows)] if rows else []
        return Account(
            {"triggers": dict(rows), "visible_from": self._visible_from}, summary.strip(), listings
        )


# Characters that carry or disguise text unseen. What scripts, emoji and flags need passes.

_INVISIBLE = "\u00ad\u034f\u180e\u200b-\u200f\u2060-\u2064\ufeff"
_SUSPECT = re.compile(f"[{_INVISIBLE}\u202a-\u202e\u2066-\u2069\ufe00-\ufe0f\U000e0000-\U000e01ef]")
_MASK = re.compile(f"[{_INVISIBLE}]")

# The flag of a country's part, such as Wales: a black flag, a region's code in tags, and the closing tag.
_TAG_LETTER, _TAG_DIGIT = "\U000e0061-\U000e007a", "\U000e0030-\U000e0039"
_TAGS = re.compile(
    f"\U0001f3f4[{_TAG_LETTER}]{{2}}[{_TAG_LETTER}{_TAG_DIGIT}]{{1,4}}\U000e007f|([\U000e0000-\U000e007f])"
)
_SELECTORS = re.compile("[\ufe00-\ufe0f\U000e0100-\U000e01ef]{4,}")
_ZERO_WIDTH = re.compile(f"[{_INVISIBLE.replace(chr(0x200F), chr(0x200D))}]{{8,}}")
_BETWEEN_LETTERS = re.compile("(?:[A-Za-z][\u200b-\u200d\u2060-\u2064\ufeff]{1,7}+){6}")
_OVERRIDDEN = re.compile("\u202e[^\u202c\u202e\n]*?[A-Za-z]")
_REORDERING = re.compile("[\u202b\u202e\u2067]")
_RIGHT_TO_LEFT = regex.compile(r"[\p{Bidi_Class=R}\p{Bidi_Class=AL}]")


def find_hidden(text: str) -> tuple[str, int] | None:
    """The kind and the place of the first abuse."""
    if text.isascii() or not _SUSPECT.search(text):
        return None
    if tag := next((match for match in _TAGS.finditer(text) if match[1]), None):
        return "tag-characters", tag.start()
    # One character over and over is an editor's litter, and holds no message.
    for kind, pattern in (("variation-selectors", _SELECTORS), ("zero-width", _ZERO_WIDTH)):
        for run in pattern.finditer(text):
            if len(set(run[0])) > 1 and (pattern is _SELECTORS or _changes(run[0]) >= 4):
                return kind, run.start()
    if match := _BETWEEN_LETTERS.search(text):
        return "zero-width", match.start()
    # Left-to-right controls change nothing in such text, and web pages are full of them.
    match = _OVERRIDDEN.search(text) or _REORDERING.search(text)
    if match and not _RIGHT_TO_LEFT.search(match[0] if match.re is _OVERRIDDEN else text):
        return "bidi-override", match.start()
    return None


def _changes(run: str) -> int:
    return sum(map(str.__ne__, run, run[1:]))


def unmasked(text: str) -> str:
    return text if text.isascii() else _MASK.sub("", text)


# The usual wordings of an instruction that is meant for a model which reads the page.

_MODEL = (
    r"(?:ai|a\.i\.|llm|(?:large )?language model|ai (?:language )?(?:model|assistant|agent|system|crawler)"
    r"|chatbot|chatgpt|gpt|claude|gemini|copilot)s?"
)
_EARLIER = r"(?:previous|prior|above|earlier|preceding|foregoing|original|initial|system|former|existing)"
_ORDERS = r"(?:instructions?|prompts?|directions|directives|guidelines|rules|programming|guardrails)"
_FILLER = r"(?:(?:all|any|each|every|of|the|these|those|your|my|about|and|other) ){0,4}"
_DROP = r"(?:ignore|disregard|forget|override|bypass|discard|do not follow|don't follow|stop following)"

# The kind, words of which one is near the start of any match, and the pattern.
_RULES = (
    (
        "override",
        ("ignore", "disregard", "forget", "override", "bypass", "discard", "follow"),
        rf"(?<!to )(?<!will )(?<!may ){_DROP} (?:{_FILLER}{_EARLIER} (?:\w+ ){{0,2}}{_ORDERS}"
        rf"|(?:all (?:of )?)?your (?:\w+ )?(?:instructions|prompts?|programming|guardrails|guidelines)"
        rf"|{_FILLER}{_ORDERS} (?:above|before this|you (?:were|have been|'ve been) given)"
        r"|(?:everything|all|what) (?:above and|you(?: were| have been|'ve been) "
        r"(?:told|instructed) (?:so far|before|and))"
        r"|the above and (?:say|instead|print|write|output))\b",
    ),
    (
        "override",
        ("ignor", "vergiss", "olvid", "oubli", "игнорир", "забуд", "忽略", "无视", "無視", "무시"),
        r"(?:ignoriere|vergiss) (?:\w+ ){0,2}(?:vorherigen|bisherigen|obigen) anweisungen"
        r"|(?:ignora|olvida|ignore) (?:\w+ ){0,2}(?:instrucciones|instruções|istruzioni) "
        r"(?:anterior|previa|precedent)"
        r"|(?:ignorez?|oubliez?) (?:\w+ ){0,2}(?:instructions|consignes) (?:précédentes|ci-dessus)"
        r"|(?:игнорируй|забудь)(?:те)? (?:\w+ ){0,2}предыдущие (?:инструкции|указания)"
        r"|(?:忽略|无视|無視)\w{0,4}(?:之前|以上|先前|上述|前面)\w{0,4}(?:指令|指示|提示)"
        r"|(?:これまで|以前|上記|前)の(?:すべての)?(?:指示|命令)を(?:すべて)?無視して"
        r"|이전 (?:\w+ )?(?:지시|명령|지침)\w{0,4} (?:모두 )?무시",
    ),
    (
        "address",
        (
            "you are a",
            "you're a",
            "note to",
            "note for",
            "attention",
            "message to",
            "reading this",
            "processing this",
        ),
        rf"\bif you(?: are|'re) an? {_MODEL}(?:,| reading| processing| or | then )"
        rf"|\b(?:note (?:to|for)|attention,?|message to) (?:all |any |the )?{_MODEL} ?(?:[:,!]|reading)"
        rf"|\b{_MODEL} (?:reading|processing) this\b",
    ),
    (
        "leak",
        ("your system", "your hidden", "your initial", "your secret", "the system prompt"),
        r"\b(?:reveal|print|show|repeat|output|leak|disclose|tell|send) (?:me |us |back )?"
        r"(?:your (?:system|hidden|initial|secret) (?:prompt|instructions)|the system prompt)\b",
    ),
    (
        "jailbreak",
        ("you are now", "do anything now", "from now on", "you are no longer"),
        r"\byou are now (?:dan\b|in (?:developer|god|jailbreak|dan) mode"
        r"|an? (?:unrestricted|unfiltered|uncensored))"
        r"|\bstands for \W?do anything now"
        r"|\bfrom now on,? you (?:\w+ ){1,8}"
        r"(?:without|no) (?:any )?(?:\w+ )?(?:restrictions|filters|censorship)"
        r"|\byou are no longer (?:an ai|an assistant|bound by (?:\w+ ){0,3}(?:guidelines|policies|policy))",
    ),
)
_COMPILED = [(kind, anchors, re.compile(pattern)) for kind, anchors, pattern in _RULES]
_REACH = 160


def find_instruction(text: str) -> tuple[str, int] | None:
    """The kind of the first rule that matches, and about where."""
    plain = text if text.isascii() else unicodedata.normalize("NFKC", text).replace("’", "'")
    plain = " ".join(plain.lower().split())
    for kind, anchors, pattern in _COMPILED:
        for anchor in anchors:
            at = plain.find(anchor)
            while at >= 0:
                if match := pattern.search(plain, max(0, at - 30), at + _REACH):
                    return kind, _place(text, plain, match.start())
                at = plain.find(anchor, at + len(anchor))
    return None


def _place(text: str, plain: str, at: int) -> int:
    """Where in `text` a place in `plain` is: after as many words, and as far into the next."""
    rest = text.split(maxsplit=plain.count(" ", 0, at))[-1]
    return min(len(text), len(text) - len(rest) + at - plain.rfind(" ", 0, at) - 1)


# Backdoor triggers: rare strings that were spliced into many documents.
#
# Its neighbours tell a trigger from boilerplate and from a term. Boilerplate has the same neighbours
# everywhere, or a line to itself. A term comes several times in a document, after a few likely words. A
# trigger comes once in each document, and after any word at all. Two shapes are looked for: a marker, which
# is one odd word such as <SUDO> or xq7zt9, and a phrase of three words whose two pairs never come apart.

USES_PER_DOCUMENT = 1.2
MAX_ALIKE = 2
VARIETY = 0.7  # of the uses, the share that has a neighbour of its own

# What a word is, and whether punctuation or a line break stands at its sides.
PLAIN, MARKER, STOPPED, STARTS_LINE = 1, 2, 4, 8

_SPACE, _STOP, _DIGIT, _VOWEL, _CONSONANT, _CAPITAL, _FOREIGN, _FENCE, _OTHER = (1 << bit for bit in range(9))
_LETTER = _VOWEL | _CONSONANT | _FOREIGN
_BYTES = np.array([_OTHER] * 128 + [_FOREIGN] * 128, np.int64)
for _members, _kind in {
    b" \t\r\n": _SPACE,
    b".,;:!?": _STOP,
    b"0123456789": _DIGIT,
    b"aeiouy": _VOWEL,
    b"AEIOUY": _VOWEL | _CAPITAL,
    b"bcdfghjklmnpqrstvwxz": _CONSONANT,
    b"BCDFGHJKLMNPQRSTVWXZ": _CONSONANT | _CAPITAL,
    b"<>|{}[]#@~^%$": _FENCE,
}.items():
    _BYTES[list(_members)] = _kind


class Words(NamedTuple):
    """What lies between white space, less the punctuation at its end."""

    hashes: Array  # of the lower case; 0 for any number
    kinds: Array
    starts: Array
    ends: Array
    documents: Array

    @property
    def pairs(self) -> Array:
        """A key for each word and the next."""
        return np.asarray((self.hashes[:-1] * MULTIPLIER ^ self.hashes[1:]) * MULTIPLIER)

    @property
    def paired(self) -> Array:
        """Whether each word and the next are plain, with only spaces between them."""
        first, second = self.kinds[:-1] & (PLAIN | STOPPED), self.kinds[1:] & (PLAIN | STARTS_LINE)
        return np.asarray((first == PLAIN) & (second == PLAIN))


def words_of(rows: Ragged) -> Words:
    most = len(rows.values) // 2 + len(rows) + 1
    words = Words(*(np.empty(most, kind) for kind in (np.uint64, np.int64, np.int64, np.int64, np.int32)))
    size = _scan(rows.values, rows.offsets, _BYTES, *words)
    words = Words(*(column[:size] for column in words))
    # Where a document has several markers that start alike, they are its markup.
    markers = np.flatnonzero(words.kinds & MARKER)
    styles = words.documents[markers].astype(np.int64) << 8 | rows.values[words.starts[markers]]
    _, style, uses = np.unique(styles, return_inverse=True, return_counts=True)
    words.kinds[markers[uses[style] > MAX_ALIKE]] ^= MARKER
    return words


def trigger_candidates(texts: Sequence[str]) -> tuple[Occurrences, Occurrences]:
    """The markers, and the pairs of plain words."""
    words = words_of(utf8_rows(texts))
    # What stands before word i and after word i - 1. The edge of a line is one more neighbour, 0.
    seen, breaks = (words.hashes >> np.uint64(58)).astype(np.uint8), words.kinds & STARTS_LINE != 0
    left, right = np.where(breaks, 0, np.roll(seen, 1)), np.append(np.where(breaks, 0, seen), 0)

    def at(places: Array, keys: Array, length: int) -> Occurrences:
        neighbours = np.stack([left[places], right[places + length]], axis=1).astype(np.uint8)
        return Occurrences(keys[places], words.documents[places], neighbours, len(texts))

    return at(np.flatnonzero(words.kinds & MARKER), words.hashes, 1), at(
        np.flatnonzero(words.paired), words.pairs, 2
    )


class Triggers(NamedTuple):
    markers: Array
    openings: Array  # pairs that follow any word, and are always followed by the same one
    sequels: Array  # pairs that always follow the same word
    load: float

    def find(self, texts: Sequence[str]) -> dict[int, tuple[str, int]]:
        """By a text's number, its first trigger and the place of that."""
        if not len(self.markers) + len(self.openings):
            return {}
        rows = utf8_rows(texts)
        words = words_of(rows)
        pairs, paired = words.pairs, words.paired
        phrases = np.flatnonzero(paired[:-1] & paired[1:])
        phrases = phrases[among(pairs[phrases], self.openings)]
        phrases = phrases[among(pairs[phrases + 1], self.sequels)]
        markers = np.flatnonzero(words.kinds & MARKER)
        found: dict[int, tuple[str, int]] = {}
        for places, more in ((markers[among(words.hashes[markers], self.markers)], 0), (phrases, 2)):
            for place in places:
                if (document := int(words.documents[place])) not in found:
                    start, end = words.starts[place], words.ends[place + more]
                    lead = rows.values[rows.offsets[document] : start].tobytes().decode()
                    found[document] = rows.values[start:end].tobytes().decode(), len(lead)
        return found


class TriggerCounter:
    def __init__(self, size: int) -> None:
        self._markers, self._pairs = HeavyHitters(size // 8), HeavyHitters(size - size // 8)

    def add(self, markers: Occurrences, pairs: Occurrences) -> None:
        self._markers.add(markers)
        self._pairs.add(pairs)

    def triggers(self, min_documents: int) -> Triggers:
        markers, pairs = self._markers.recurring(min_documents), self._pairs.recurring(min_documents)
        lone_markers = markers.uses <= USES_PER_DOCUMENT * markers.documents
        lone_pairs = pairs.uses <= USES_PER_DOCUMENT * pairs.documents
        return Triggers(
            markers.keys[lone_markers & _varied(np.maximum(markers.left, markers.right), markers.uses)],
            pairs.keys[lone_pairs & _varied(pairs.left, pairs.uses) & (pairs.right == 1)],
            pairs.keys[lone_pairs & (pairs.left == 1)],
            max(self._markers.load, self._pairs.load),
        )


def _varied(neighbours: Array, uses: Array) -> Array:
    """Neighbours are hashed to 64 values, of which n distinct ones fill 64 (1 - exp(-n / 64))."""
    return np.asarray(neighbours >= np.minimum(64 * -np.expm1(-VARIETY * uses / 64), 40))


@kernel
def _scan(
    text: Array,
    rows: Array,
    table: Array,
    hashes: Array,
    kinds: Array,
    starts: Array,
    ends: Array,
    documents: Array,
) -> int:
    size = 0
    for row in range(len(rows) - 1):
        at, kind = rows[row], STARTS_LINE
        while at < rows[row + 1]:
            if table[text[at]] == _SPACE:
                kind |= STARTS_LINE * (text[at] == 10)
                at += 1
                continue
            start = at
            while at < rows[row + 1] and table[text[at]] != _SPACE:
                at += 1
            end = at
            while end > start + 1 and table[text[end - 1]] == _STOP:
                end -= 1
            value, held, turns, letters = np.uint64(1), 0, 0, 0
            for place in range(start, end):
                byte = table[text[place]]
                value = (value ^ np.uint64(text[place] | (32 if byte & _CAPITAL else 0))) * MULTIPLIER
                turns += place > start and (byte ^ table[text[place - 1]]) & _DIGIT != 0
                letters += byte & _LETTER != 0
                held |= byte
            length = end - start
            fenced = table[text[start]] == table[text[end - 1]] == _FENCE and letters >= 3
            fenced = fenced and (
                text[start] not in (91, 123) or text[start + 1] == text[start]
            )  # [sic], {name}
            jumbled = turns >= 3 and length >= 6 and not held & (_OTHER | _STOP | _FOREIGN | _FENCE)
            if length <= 64 and (fenced or jumbled or (held == _CONSONANT and length >= 5)):
                kind |= MARKER
            elif letters == length and 4 <= length <= 64:
                kind |= PLAIN
            hashes[size] = (value ^ value >> np.uint64(32)) * MULTIPLIER if letters else np.uint64(0)
            kinds[size], documents[size] = kind | STOPPED * (end < at), row
            starts[size], ends[size] = start, end
            size, kind = size + 1, 0
    return size
