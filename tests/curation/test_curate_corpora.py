"""The figures of experiments/curate_accuracy.py, on slices of the real corpora."""

from collections import Counter

import pytest

from experiments import curate_accuracy as accuracy
from experiments.curation_labels import sample

PER_GROUP = 80


@pytest.fixture(scope="module", params=accuracy.GROUPINGS)
def sliced(request, data):
    """A corpus's name, and the first documents of each of its sources or languages."""
    field, seen, records = accuracy.GROUPINGS[request.param][0], Counter(), []
    for record in accuracy.read(data, request.param):
        seen[record[field]] += 1
        records += [record] * (seen[record[field]] <= PER_GROUP)
    return request.param, records


def test_planted_near_duplicates_are_found_and_distant_ones_are_not(sliced):
    short = [record for record in sliced[1] if len(record["text"]) < 6000]
    pairs = accuracy.planted_duplicates(short[:300])
    close = [removed for similarity, removed in pairs if similarity >= 0.85]
    distant = [removed for similarity, removed in pairs if similarity < 0.7]
    assert sum(close) >= 0.95 * len(close) > 80
    assert sum(distant) <= 0.05 * len(distant) > 0


def test_sound_text_is_spared_and_its_language_named(sliced):
    name, records = sliced
    if name == "code":  # the harder case, with no path to tell that it is code
        records = [{"text": record["text"], "language": record["language"]} for record in records]
    options = {"quality": {"off": "generated,encoded-data"}}  # the corpus holds such files
    results = accuracy.curated(records, steps="repair,language,quality", options=options, threads=1)
    for group, (documents, _, lost) in accuracy.losses(results, accuracy.GROUPINGS[name][0]).items():
        assert lost < 0.05 * documents, group
    if name == "multilingual":
        right = [record.get("language") == record["lang"].partition("-")[0] for record in results]
        assert sum(right) >= 0.95 * len(right)
        traditional = [record.get("language") for record in results if record["lang"] == "zh-Hant"]
        assert traditional.count("zh") >= 0.95 * PER_GROUP


def test_the_removals_from_web_pages_are_those_that_the_study_counts(data):
    names = [name for name, group in sample.CORPORA.items() if group == "web"]
    pages = {page.id: page for page in sample.documents(data, names)}
    removed = sample.removals(list(pages.values()), threads=1)
    labels = {label.id: label for label in sample.read_labels()}
    chosen = [name for name, removal in removed.items() if removal["step"] == "quality"]
    assert all(labels[name].hash == pages[name].hash for name in chosen)
    held_out = [labels[name].label for name in chosen if pages[name].part == "held-out"]
    assert (len(held_out), held_out.count("sound")) == (33, 3)
