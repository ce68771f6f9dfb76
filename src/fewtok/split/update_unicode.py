"""Rewrite unicode.json from the installed `regex`: python -m fewtok.split.update_unicode"""

import json
from importlib import metadata
from pathlib import Path

import regex

from fewtok.runtime.files import atomic_file
from fewtok.split.unicode import CODE_POINTS, Ranges, format_ranges

_PROPERTIES = ("L", "Lu", "Ll", "Lt", "Lm", "Lo", "M", "N")


def installed_classes() -> dict[str, Ranges]:
    everything = "".join(map(chr, range(CODE_POINTS)))
    patterns = {name: rf"\p{{{name}}}+" for name in _PROPERTIES} | {"whitespace": r"\s+"}
    return {
        name: tuple((run.start(), run.end() - 1) for run in regex.finditer(pattern, everything))
        for name, pattern in patterns.items()
    }


def main() -> None:
    classes = {name: format_ranges(ranges) for name, ranges in installed_classes().items()}
    with atomic_file(Path(__file__).with_name("unicode.json"), overwrite=True) as scratch:
        scratch.write_text(
            json.dumps({"regex": metadata.version("regex"), "classes": classes}, indent=1) + "\n"
        )


if __name__ == "__main__":
    main()
