"""Rewrite the shipped Unicode classes from the installed `regex`: python tools/update_unicode.py"""

import json
from importlib import metadata
from pathlib import Path

from fewtok.runtime.outputs import atomic_file
from fewtok.split.unicode import format_ranges, installed_classes

SHIPPED = Path(__file__).parents[1] / "src" / "fewtok" / "split" / "unicode.json"

if __name__ == "__main__":
    classes = {name: format_ranges(ranges) for name, ranges in installed_classes().items()}
    with atomic_file(SHIPPED, overwrite=True) as scratch:
        scratch.write_text(
            json.dumps({"regex": metadata.version("regex"), "classes": classes}, indent=1) + "\n"
        )
