from types import SimpleNamespace

from fewtok.counts.frequency import frequency_of, rows_among  # noqa: F401


def spread(counts, batches, listed=0):
    found = frequency_of(counts, batches, listed)
    return SimpleNamespace(documents=found.counts, first=found.holders)
