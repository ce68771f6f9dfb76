"""Fairness on parallel text: each language's tokens over the reference's (parity), and the Gini index."""

import re
from dataclasses import dataclass
from pathlib import PurePath

import numpy as np

from fewtok.measure.bootstrap import MIN_FILLED_BUCKETS, Resampler, interval, ratio
from fewtok.runtime.arrays import Array
from fewtok.runtime.errors import InputError, warn

_ENGLISH = re.compile(r"(en|eng|english)([-_.].*)?", re.IGNORECASE)

# A language is compared if at least this share of its segments can be matched with the reference's.
_MIN_MATCHED = 0.5


@dataclass(frozen=True)
class Alignment:
    reference: int
    matched: Array  # bool [group, bucket]: the bucket holds the very segments of the reference's
    documents: Array  # per group, in matched buckets


def align(names: list[str], reference: str | None, segments: Array, documents: Array) -> Alignment | None:
    """Match each group with the reference; None if the text is not parallel. Arrays are [group, bucket]."""
    group = _find_reference(names, reference)
    if group is None:
        return None
    matched = (segments == segments[group]) & (documents == documents[group]) & (documents > 0)
    matched[(documents * matched).sum(axis=1) < _MIN_MATCHED * documents.sum(axis=1)] = False
    if np.count_nonzero(matched.any(axis=1)) > 1:
        alignment = Alignment(group, matched, (documents * matched).sum(axis=1))
        _warn_unmatched(names, alignment, documents.sum(axis=1))
        return alignment
    if reference is not None:
        raise InputError(
            f"No group holds the same segments as '{names[group]}', so the text is not parallel. "
            "Give --align the field that translations share, or leave out --reference."
        )
    return None


def costs(tokens: Array, alignment: Alignment, resampler: Resampler) -> tuple[Array, Array, dict[str, Array]]:
    """Each group's cost and its interval, and their summary over the groups; `tokens` is [group, bucket]."""
    matched = alignment.matched
    own, reference = tokens * matched, tokens[alignment.reference] * matched
    cost = ratio(own.sum(axis=1), reference.sum(axis=1))
    resampled = ratio(resampler.totals(own), resampler.totals(reference))
    enough, compared = matched.sum(axis=1) >= MIN_FILLED_BUCKETS, ~np.isnan(cost)
    summary = {}
    if compared.any():
        summary = {
            "median_cost": np.median(cost[compared]),
            "highest_cost": cost[compared].max(),
            "gini": gini(cost[compared]),
            "gini_interval": interval(gini(resampled[compared])[None], enough[[alignment.reference]])[0],
        }
    return cost, interval(resampled, enough), summary


def gini(costs: Array) -> Array:
    """Σᵢ Σⱼ |cᵢ − cⱼ| / (2n² · mean c) along the first axis, which sorting turns into one weighted sum."""
    n = len(costs)
    return ratio((2 * np.arange(n) - n + 1) @ np.sort(costs, axis=0), n * costs.sum(axis=0))


def _warn_unmatched(names: list[str], alignment: Alignment, documents: Array) -> None:
    """A mistyped label shows as a group of its own, and as a gap in the one that was meant."""
    whole = documents[alignment.reference]
    partial = np.flatnonzero(alignment.documents < np.maximum(documents, whole)).tolist()
    if partial:
        counts = [
            f"{names[g]!r} has {documents[g]:,}, and {alignment.documents[g]:,} of them count"
            for g in partial
        ]
        warn(
            f"A cost counts only documents that line up with {names[alignment.reference]!r}, which has "
            f"{whole:,}. {'; '.join(counts[:5])}{'; and others' * (len(counts) > 5)}. "
            "Check the labels and ids of these groups."
        )


def _find_reference(names: list[str], reference: str | None) -> int | None:
    """Groups that are files are also known by their file's name, with or without its suffixes."""
    short = [PurePath(name).name for name in names]
    if reference is None:
        english = [g for g, name in enumerate(short) if _ENGLISH.fullmatch(name)]
        return min(english, key=lambda g: (len(short[g]), names[g]), default=None)
    for known in (names, short, [name.partition(".")[0] for name in short]):
        if reference in known:
            return known.index(reference)
    raise InputError(
        f"No group is called '{reference}'. Give --reference one of: {', '.join(sorted(names)[:30])}."
    )
