"""A small corpus with groups and qualities, and the aims that one pass over it serves."""

import json
import random

from prose import prose

import fewtok

AIMS = {
    "robust": {"robust": True},
    "balance": {"balance": "lang"},
    "min-documents": {"min_documents": 3},
    "holdout": {"holdout": 0.2},
    "all": {"robust": True, "balance": "lang", "min_documents": 4, "holdout": 0.2},
}


def write_corpus(folder):
    folder.mkdir()
    draw = random.Random(0)
    for seed, name in enumerate("abcd"):
        records = (
            {"text": text, "lang": draw.choice(["en", "de"]), "quality": draw.randint(20, 100)}
            for text in prose(20, seed)
        )
        (folder / f"{name}.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))
    return folder


def trained(output, inputs, **options):
    """The bytes of each file of the tokenizer."""
    fewtok.train(
        inputs, **{"vocab_size": 300, "max_passes": 12, "output": output, "overwrite": True} | options
    )
    return {file.name: file.read_bytes() for file in output.iterdir()}
