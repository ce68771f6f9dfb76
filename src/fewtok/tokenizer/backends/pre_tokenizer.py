"""Converting the pre-tokenizer of a `tokenizer.json` to a `SplitRule`, and testing that both agree."""

from typing import Any

import numpy as np

from fewtok.runtime.arrays import Array
from fewtok.runtime.errors import InputError
from fewtok.split import SplitRule
from fewtok.split.unicode import CODE_POINTS
from fewtok.tokenizer.backends.huggingface import HuggingFaceTokenizer, stages

# What regex engines read differently: counted repeats before `+`, anchors at lines, and case folding.
_PROBE_TEXT = " It's  1234567 o'Clock,I'LL go.\r\n\n\tx_y   9 \nnaïve किताबें 中文。 ½ --/\n  \nend  "
# Between them, these tell apart every class that a named rule uses, and both readings of `{1,3}+`.
CHARACTER_PROBE = "a{0}a A{0}A a{0}A A{0}a 1{0}1 .{0}. x{0} {0}{0}x '{0}x 12345\n"

_UNTESTED, _SAME, _DIFFERENT = range(3)


class PreTokenizerCheck:
    """Tests a `SplitRule` against the library's pre-tokenizer, whose Unicode version may differ."""

    def __init__(self, tokenizer: HuggingFaceTokenizer, rule: SplitRule) -> None:
        self._tokenizer, self._rule = tokenizer, rule
        self._verdicts = np.full(CODE_POINTS, _UNTESTED, np.uint8)

    def agrees_on(self, text: str) -> bool:
        theirs = self._tokenizer.native.pre_tokenizer.pre_tokenize_str(text)
        return [text[slice(*span)].encode() for _, span in theirs] == self._rule.pieces(text.encode())

    def differing_characters(self, text: str) -> set[str]:
        """The characters of `text` on which the two disagree. Each is tested once."""
        points = np.frombuffer(text.encode("utf-32-le"), "<u4")
        self._test(np.unique(points[self._verdicts[points] == _UNTESTED]))
        return set(map(chr, np.unique(points[self._verdicts[points] == _DIFFERENT]).tolist()))

    def _test(self, points: Array) -> None:
        probes = (CHARACTER_PROBE.format(chr(point)) for point in points.tolist())
        if not len(points) or self.agrees_on("".join(probes)):
            self._verdicts[points] = _SAME
        elif len(points) == 1:
            self._verdicts[points] = _DIFFERENT
        else:
            for half in np.array_split(points, 2):
                self._test(half)


def splitting_stages(config: dict[str, Any]) -> list[dict[str, Any]]:
    """The stages of the pre-tokenizer that can cut a text."""
    normalizers = stages({"normalizer": config.get("normalizer")})
    replaced = [part["pattern"] for part in normalizers if part["type"] == "Replace"]
    return [
        part
        for part in stages({"pre_tokenizer": config.get("pre_tokenizer")})
        if part["type"] != "Sequence"
        and part.get("use_regex") is not False
        and part.get("split") is not False
        and not (part.get("pattern") == {"String": " "} and part["pattern"] in replaced)
    ]


def rule_of_stage(part: dict[str, Any]) -> SplitRule | None:
    """The rule that cuts as a stage does, if there is one."""
    if part["type"] == "ByteLevel":
        return SplitRule.of("gpt2")
    if part["type"] == "Digits":
        return SplitRule.of(r"\p{N}" if part.get("individual_digits") else r"\p{N}+")
    pattern = part["pattern"].get("Regex") if part["type"] == "Split" else None
    behavior = part.get("behavior", "Isolated")
    if not pattern or not (behavior == "Isolated" or (behavior == "Removed" and part.get("invert"))):
        return None
    pattern = pattern["pattern"] if isinstance(pattern, dict) else pattern
    try:
        rule = SplitRule.of(pattern)
    except InputError:  # a syntax that `regex` lacks
        return None
    return rule if rule.pattern == pattern else None


def rule_of(tokenizer: HuggingFaceTokenizer) -> SplitRule:
    """The one rule that cuts as the whole pre-tokenizer does. The error gives the reason if there is none."""
    if any(
        part["type"] == "ByteLevel" for part in stages({"normalizer": tokenizer.config.get("normalizer")})
    ):
        raise InputError("its split pattern is written over mapped bytes, as in a fewtok export")
    parts = splitting_stages(tokenizer.config)
    kinds = [part["type"] for part in parts]
    if not parts:
        raise InputError("it has no split rule, so its pieces are whole documents")
    if kinds == ["Digits", "ByteLevel"]:
        rule: SplitRule | None = SplitRule.of(
            SplitRule.of("smollm2").pattern.replace(r"|\p{N}|", f"|{rule_of_stage(parts[0])}|")
        )
    else:
        rule = rule_of_stage(parts[0]) if len(parts) == 1 else None
    if rule is None:
        raise InputError(
            f"its pre-tokenizer ({', then '.join(kinds)}) is not one pattern that fewtok can run"
        )
    # `tokenizers` 1.0 does not tell its pieces.
    tells = hasattr(getattr(tokenizer.native, "pre_tokenizer", None), "pre_tokenize_str")
    if tells and not PreTokenizerCheck(tokenizer, rule).agrees_on(_PROBE_TEXT):
        raise InputError("Hugging Face's regex engine reads its split pattern otherwise than fewtok's does")
    return rule
