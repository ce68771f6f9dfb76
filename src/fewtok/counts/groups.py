from fewtok.corpus.groups import one_group_of  # noqa: F401
from fewtok.runtime.errors import no_text


def count_groups(text, field, split, workers):
    found = text.statistics(split, workers, balance=field)
    if not found.groups:
        raise no_text()
    return found.counts, found.groups
