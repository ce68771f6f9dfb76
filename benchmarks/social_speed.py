"""What reading qualities costs beside plain counting, on one thread.

python -m benchmarks.social_speed
"""

import argparse
import json
import os
import random
import tempfile
import time
from pathlib import Path

from benchmarks.markdown_table import markdown
from benchmarks.peers import DATA
from fewtok.corpus import Corpus
from fewtok.counts.statistics import Needs
from fewtok.domains import DomainOptions, open_domain

SOCIAL = DomainOptions(quality_from="social")
PASSES = {
    "Plain counts": (DomainOptions(), lambda domain: domain.counts()),
    "A quality per document, for merges": (DomainOptions(), lambda domain: domain.rated()),
    "A quality per document, for the convex trainer": (
        DomainOptions(),
        lambda domain: domain.statistics(Needs(alpha=1.15)).weighted,
    ),
    "The four social scores, for merges": (SOCIAL, lambda domain: domain.rated()),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, nargs="?", default=DATA / "english.jsonl.zst")
    corpus, draw = Corpus(parser.parse_args().corpus), random.Random(0)
    os.environ["RAYON_NUM_THREADS"] = "1"
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        with (path := Path(folder, "rated.jsonl")).open("w") as file:
            for document in corpus.documents():
                print(json.dumps({"text": document.text, "quality": draw.random()}), file=file)
        for name, (options, read) in PASSES.items():
            read(open_domain(texts=[{"text": "loads the kernels", "quality": 1}], options=options))
            started = time.process_time()
            read(open_domain(path, options=options, threads=1))
            seconds = time.process_time() - started
            rows.append([name, f"{seconds:.1f}", f"{corpus.stats.bytes / 1e6 / seconds:.1f}"])
    print(markdown(["Reading", "CPU seconds", "MB/s"], rows))


if __name__ == "__main__":
    main()
