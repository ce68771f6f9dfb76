"""The `README.md` that the Hugging Face Hub shows for a tokenizer."""

import json
import textwrap
from typing import TYPE_CHECKING

from fewtok.runtime.errors import InputError
from fewtok.tokenizer.definition import TokenizerDefinition
from fewtok.tokenizer.export.compatibility import runtimes
from fewtok.tokenizer.manifest import Manifest

if TYPE_CHECKING:
    from fewtok.certificate import Certificate

_MAX_SPECIALS = 20
_VERDICTS = {True: "Yes", False: "No", None: "May differ"}
_HEAD = """\
---
library_name: transformers
tags:
- tokenizer
- fewtok
---

# A tokenizer of {size:,} ids

{kind} It was made with fewtok.

```python
from transformers import AutoTokenizer

tokenizer = AutoTokenizer.from_pretrained("OWNER/NAME")
```"""


def files(
    tokenizer: TokenizerDefinition, manifest: Manifest, certificates: "list[Certificate]"
) -> dict[str, bytes]:
    if tokenizer.alphabet.name == "market":
        raise InputError("Hugging Face cannot run a market tokenizer. Publish its folder as it is.")
    sections = [_HEAD.format(size=tokenizer.vocab_size, kind=_kind(tokenizer))]
    if corpus := manifest.corpus:
        sections += [
            "## Training",
            f"The corpus has {corpus.documents:,} documents and {corpus.bytes:,} bytes, "
            f"and takes {corpus.tokens:,} tokens.",
        ]
    for certificate in certificates:
        sections += [
            "## Certificate",
            _verbatim(textwrap.fill(certificate.scope, 100)),
            f"This vocabulary is within {certificate.gap_percent:.3f}% of that bound. With the training "
            "corpus, `fewtok verify FOLDER CORPUS` checks it. The bound says nothing of other text.",
        ]
    rows = (f"| {each.name} | {_VERDICTS[each.works]} | {each.note} |" for each in runtimes(tokenizer))
    sections += ["## Where it runs", "\n".join(["| Runtime | Same ids | Note |", "|---|---|---|", *rows])]
    if tokenizer.split:
        normalizer = "put in Unicode's normal form C and " if tokenizer.split.normalizes else ""
        sections += ["## Pre-tokenizer", f"Text is {normalizer}cut by:", _verbatim(tokenizer.split.pattern)]
    if tokenizer.specials:
        sections += ["## Special tokens", _verbatim(_specials(tokenizer))]
    return {"README.md": ("\n\n".join(sections) + "\n").encode()}


def _kind(tokenizer: TokenizerDefinition) -> str:
    if tokenizer.merges is None:
        return "It cuts text into the fewest tokens, as a Unigram model whose scores are all equal."
    lookup = ", which looks each piece up whole before it merges (`ignore_merges`)" * tokenizer.looks_up
    return f"It is an ordinary BPE{lookup}."


def _specials(tokenizer: TokenizerDefinition) -> str:
    lines, roles = [], tokenizer.specials.roles
    for special, id in list(tokenizer.special_ids.items())[:_MAX_SPECIALS]:
        own = (role for role in roles if roles[role] == special)
        lines.append(" ".join([str(id), json.dumps(special, ensure_ascii=False), *own]))
    more = len(tokenizer.specials) - len(lines)
    return "\n".join([*lines, f"and {more:,} more"] if more else lines)


def _verbatim(content: str) -> str:
    """An indented block, which nothing inside can close."""
    return "\n".join(f"    {line}" for line in content.splitlines())
