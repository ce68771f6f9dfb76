"""Run in the environment of `tokenizers` 1.0: encodes and decodes the jobs that arrive as JSON on stdin."""

import json
import sys

import tokenizers


def run(job):
    try:
        tokenizer = tokenizers.Tokenizer.from_file(job["file"]).compile()
    except Exception as error:  # the library raises plain exceptions
        return {"refused": str(error)}
    encodings = tokenizer.encode_batch(job["texts"], encode_special_tokens=job["specials_as_text"])
    ids = [encoding.ids for encoding in encodings]
    return {"ids": ids, "decoded": [tokenizer.decode(row, skip_special_tokens=False) for row in ids]}


if __name__ == "__main__":
    if not tokenizers.__version__.startswith("1."):
        sys.exit(f"expected tokenizers 1.x, found {tokenizers.__version__}")
    json.dump(run(json.load(sys.stdin)), sys.stdout)
