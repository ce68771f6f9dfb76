"""Running one step of curation, alone or in the whole pipeline."""

import json

from experiments import curate_checks as checks
from fewtok.curation import curate


def reasons(name, pages, **options):
    findings = checks.examine(checks.make(name, **options), pages)
    return [finding.removal and finding.removal.reason for finding in findings]


def run(name, texts, **options):
    """The step's part of the manifest."""
    return curate(texts=texts, steps=name, options={name: options}, dry_run=True, threads=1).manifest[
        "steps"
    ][name]


def rows(folder):
    return [
        json.loads(line)
        for path in sorted(folder.rglob("*.jsonl"))
        for line in path.read_bytes().splitlines()
    ]
