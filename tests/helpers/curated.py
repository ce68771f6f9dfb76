"""Texts and readers for the tests of curation."""

import json
import random
from pathlib import Path

_SUBJECTS = (
    "The keeper",
    "A farmer",
    "Her brother",
    "The old captain",
    "One traveller",
    "That young painter",
)
_VERBS = ("carried", "found", "promised", "mended", "described", "borrowed", "wanted", "remembered", "sold")
_TRAITS = ("green", "heavy", "broken", "quiet", "narrow", "golden", "wooden", "foreign", "small", "curious")
_THINGS = (
    "lantern",
    "basket",
    "letter",
    "saddle",
    "window",
    "kettle",
    "ladder",
    "blanket",
    "compass",
    "bell",
)
_LINKS = ("to the", "with the", "and the", "near the", "because of the", "instead of that", "behind our")


def story(seed, paragraphs=4):
    """English that passes every rule, and shares few shingles with that of another seed."""
    pick = random.Random(seed).choice
    parts = (_SUBJECTS, _VERBS, ("a", "his", "every"), _TRAITS, _THINGS, _LINKS, _TRAITS, _THINGS)
    return "\n\n".join(
        " ".join(" ".join(map(pick, parts)) + "." for _ in range(4)) for _ in range(paragraphs)
    )


def read_lines(folder):
    files = sorted(Path(folder).glob("*.jsonl"))
    return [json.loads(line) for file in files for line in file.read_bytes().splitlines()]
