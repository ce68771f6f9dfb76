"""Reads good files, then others with little memory to spare, and prints how each reading ended."""

import json
import resource
import sys
from pathlib import Path
from unittest import mock

from fewtok.corpus import Corpus, ReadOptions, limits
from fewtok.runtime.errors import InputError

SPARE_BYTES = 96 << 20


def outcome(path, lowered):
    try:
        with mock.patch.dict(vars(limits), lowered):
            return f"read {sum(map(len, Corpus(path, options=ReadOptions(extract_html=True)).batches()))}"
    except (InputError, MemoryError) as error:
        return f"{type(error).__name__}: {error}"


if __name__ == "__main__":
    good, cases = json.loads(sys.argv[1])
    outcomes = {path: outcome(path, {}) for path in good}  # which loads the libraries
    cap = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize() + SPARE_BYTES
    resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
    print(json.dumps(outcomes | {path: outcome(path, lowered) for path, lowered in cases.items()}))
