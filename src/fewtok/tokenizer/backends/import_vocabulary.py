"""Importing another tokenizer's vocabulary, with its ids, as one that encodes by fewest tokens: `--recut`."""

from dataclasses import dataclass
from itertools import count
from typing import Any

import numpy as np

from fewtok.runtime.arrays import Ragged
from fewtok.runtime.errors import InputError
from fewtok.split import SplitRule
from fewtok.tokenizer import Specials, Tokenizer
from fewtok.tokenizer.backends.base import AnyTokenizer, Kind
from fewtok.tokenizer.backends.huggingface import HuggingFaceTokenizer, stages
from fewtok.tokenizer.backends.native import FewtokTokenizer
from fewtok.tokenizer.backends.pre_tokenizer import rule_of
from fewtok.tokenizer.backends.tiktoken import TiktokenTokenizer
from fewtok.tokenizer.specials import END_OF_TEXT, ROLES
from fewtok.tokenizer.transformers_files import Files, no_files, read_chat_template, read_settings

_BYTE_LEVEL = "Give a fewtok folder, or a byte-level tokenizer such as GPT-2's or Llama 3's."
# Hugging Face's model classes default to these, so older repositories do not name them.
_USUAL_ROLES = {"bos": ("<s>",), "eos": (END_OF_TEXT, "</s>"), "pad": ("<pad>",)}


@dataclass(frozen=True)
class ImportedVocabulary:
    """`tokenizer` has the `size` ids of `original`, and after them any bytes that it lacked."""

    original: AnyTokenizer
    tokenizer: Tokenizer
    size: int
    notes: tuple[str, ...] = ()  # how the two differ, besides their segmentation


def import_vocabulary(original: AnyTokenizer, split: SplitRule | str | None = None) -> ImportedVocabulary:
    """`split` takes the place of the original's own split rule."""
    rule = None if split is None else SplitRule.of(split)
    if isinstance(original, FewtokTokenizer):
        own = original.native
        if rule and not own.split:
            raise InputError(f"--split is for text, and {original.name} reads {own.alphabet}. Leave it out.")
        same = Tokenizer(
            rule or own.split, own.tokens, alphabet=own.alphabet, specials=own.specials, retired=own.retired
        )
        return ImportedVocabulary(original, same, own.vocab_size)
    try:
        return _from_other_library(original, rule)
    except InputError as error:
        raise InputError(f"Cannot build on {original.name}. {error}") from None


def _from_other_library(original: AnyTokenizer, rule: SplitRule | None) -> ImportedVocabulary:
    spellings, kinds = original.vocabulary.tokens.to_bytes(), original.vocabulary.kinds.copy()
    notes: list[str] = []
    kinds[original.vocabulary.tokens.lengths == 0] = Kind.ABSENT
    if isinstance(original, TiktokenTokenizer):
        rule = rule or SplitRule.of(original.pattern)
    elif isinstance(original, HuggingFaceTokenizer):
        notes += _stage_notes(original.config)
        try:
            rule = rule or rule_of(original)
        except InputError as error:
            raise InputError(f"Its split cannot be carried over: {error}. Choose one with --split.") from None
        if crossing := _added_across_pieces(original.config, rule):
            kinds[crossing] = Kind.SPECIAL
            notes.append(
                f"Added tokens that the split rule would cut, such as {spellings[crossing[0]].decode()!r}, "
                f"become special tokens ({len(crossing):,} in all)."
            )
    else:
        raise InputError(f"It is a SentencePiece model, whose tokens are not bytes. {_BYTE_LEVEL}")
    if rule.name is None:
        notes.append("The split is a custom pattern, which fewtok encodes far more slowly than a named one.")

    if holes := np.flatnonzero(kinds == Kind.ABSENT).tolist():
        taken = set(spellings)
        names = (name for number in count() if (name := b"<|reserved_%d|>" % number) not in taken)
        for id in holes:
            spellings[id] = next(names)
        notes.append(
            f"Ids that the base leaves unused become reserved special tokens ({len(holes):,} in all)."
        )
    ordinary = (kinds == Kind.ORDINARY).tolist()
    rows = [token if kept else b"" for token, kept in zip(spellings, ordinary, strict=True)]
    texts = tuple(token.decode() for token, kept in zip(spellings, ordinary, strict=True) if not kept)
    # An added token may repeat one of the model's. It comes later, and is the one that the library writes.
    written = {token: id for id, token in enumerate(rows)}
    retired = {id: row.decode(errors="replace") for id, row in enumerate(rows) if row and written[row] != id}
    for id in retired:
        rows[id] = b""
    if missing := sorted({bytes([byte]) for byte in range(256)} - set(rows)):
        notes.append(f"The base has no token for {len(missing)} of the 256 bytes, so each is given an id.")
    files = original.files if isinstance(original, HuggingFaceTokenizer) else no_files
    specials = Specials(texts, **special_roles(texts, files), chat_template=read_chat_template(files))
    tokenizer = Tokenizer(rule, Ragged.of_bytes(rows + missing), specials=specials, retired=retired)
    return ImportedVocabulary(original, tokenizer, len(rows), tuple(notes))


def _stage_notes(config: dict[str, Any]) -> list[str]:
    """Refuses what would change the meaning of the tokens, and names what is merely left out."""
    model, notes = config["model"], []
    if not any(part["type"] == "ByteLevel" for part in stages(config)):
        raise InputError(f"Its tokens are characters, not bytes. {_BYTE_LEVEL}")
    if model.get("continuing_subword_prefix") or model.get("end_of_word_suffix"):
        raise InputError(f"Its tokens mark the edges of words, so they are not plain bytes. {_BYTE_LEVEL}")
    normalizers = {part["type"] for part in stages({"normalizer": config.get("normalizer")})}
    if lossy := sorted(normalizers - {"Sequence", "ByteLevel", "NFC"}):
        raise InputError(
            f"It rewrites text before cutting it ({', '.join(lossy)}), which fewtok never does. Set "
            '"normalizer" to null in a copy of its tokenizer.json, and normalise your text beforehand.'
        )
    if "NFC" in normalizers:
        notes.append("The base normalises text to NFC and the result does not. Do so before you encode.")
    if any(part.get("add_prefix_space") for part in stages({"pre_tokenizer": config.get("pre_tokenizer")})):
        notes.append(
            "The base puts a space before each text and the result does not. Add it before you encode."
        )
    processors = stages({"decoder": config.get("post_processor")})
    if any(part.get("special_tokens") or part.get("cls") for part in processors):
        notes.append("The base adds special tokens around each text, and the result adds them only if asked.")
    for token in config.get("added_tokens") or ():
        if token.get("lstrip") or token.get("rstrip"):
            notes.append(f"Added tokens such as {token['content']!r} no longer swallow spaces beside them.")
            break
    return notes


def _added_across_pieces(config: dict[str, Any], rule: SplitRule) -> list[int]:
    """Hugging Face finds added tokens before it splits. One that fits in no piece has to be a special."""
    plain = (token for token in config.get("added_tokens") or () if not token.get("special"))
    return [token["id"] for token in plain if len(rule.pieces(token["content"].encode())) > 1]


def special_roles(texts: tuple[str, ...], files: Files) -> dict[str, Any]:
    roles, settings = {}, read_settings(files)
    for role in ROLES:
        named = settings.get(f"{role}_token")
        named = named.get("content") if isinstance(named, dict) else named
        wanted = (named,) if f"{role}_token" in settings else _USUAL_ROLES[role]
        roles[role] = next((text for text in wanted if text in texts), None)
    return roles
