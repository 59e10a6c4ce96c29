"""Cut points in a ranking. `ranked` holds scores in descending order, and a cut never separates equal scores."""

import math
from typing import NamedTuple

import numpy as np

from triway.common.arrays import FloatArray
from triway.selection.allocation.decisions import DecisionArray
from triway.selection.allocation.density import compute_density_differences


class Cut(NamedTuple):
    """The first `accepted_count` candidates are accepted, and all after the first `kept_count` are rejected."""

    accepted_count: int
    kept_count: int


def count_above(ranked: FloatArray, score: float) -> int:
    return len(ranked) - int(np.searchsorted(ranked[::-1], score, side="right"))


def count_at_least(ranked: FloatArray, score: float) -> int:
    return len(ranked) - int(np.searchsorted(ranked[::-1], score, side="left"))


def find_final_cut(ranked: FloatArray, places: int) -> Cut:
    """Return the cut that fills `places`. Only a tie across the last place is deferred."""
    if places >= len(ranked):
        return Cut(len(ranked), len(ranked))
    if places <= 0:
        return Cut(0, 0)
    return Cut(count_above(ranked, ranked[places]), count_at_least(ranked, ranked[places - 1]))


def clamp_cut(cut: Cut, ranked: FloatArray, places: int) -> Cut:
    """Adjust `cut` so that it neither overfills nor underfills `places`, and defers only if a choice remains."""
    final = find_final_cut(ranked, places)
    accepted, kept = min(cut.accepted_count, final.accepted_count), max(cut.kept_count, final.kept_count)
    return final if accepted >= places or kept <= places else Cut(accepted, kept)


def find_shortlist_cut(ranked: FloatArray, size: int) -> Cut:
    """Return the cut that accepts nobody and defers the best `size` candidates."""
    return Cut(0, find_final_cut(ranked, size).kept_count)


def find_density_drop(ranked: FloatArray, start: int, stop: int) -> int | None:
    """Return the index, strictly between `start` and `stop`, of the score with the largest density difference."""
    segment = ranked[start:stop]
    drops = np.flatnonzero(segment[1:] < segment[:-1]) + 1
    return start + int(drops[compute_density_differences(segment)[drops].argmax()]) if len(drops) else None


def find_published_cut(ranked: FloatArray, places: int) -> Cut:
    """Cut just above the largest density difference within the first `places` scores, and again within the rest."""
    upper = find_density_drop(ranked, 0, places)
    lower = find_density_drop(ranked, places, len(ranked))
    return Cut(upper or 0, lower or places)


def find_threshold_cut(ranked: FloatArray, alpha: float, beta: float) -> Cut:
    """Return the cut that accepts scores >= `alpha` and rejects scores <= `beta`."""
    return Cut(count_at_least(ranked, alpha), count_above(ranked, beta))


def find_band_cut(ranked: FloatArray, places: int, capacity: int, errors: FloatArray | None = None) -> Cut:
    """Return the cut that defers the `capacity` candidates whose scores are nearest to the last place.

    If `errors` is given, distance is measured in those standard errors.

    Each edge then moves inward, by at most a tenth of the band, to the largest density difference: a cut at a visible
    gap is easier to defend. If a tie leaves no gap in that range, the edge moves outward to include the tie.
    """
    if capacity < 2:
        return find_final_cut(ranked, places)
    if capacity >= len(ranked):
        return Cut(0, len(ranked))
    cutoff = (ranked[places - 1] + ranked[places]) / 2
    if errors is None:
        start = count_above((ranked[:-capacity] + ranked[capacity:]) / 2, cutoff)
    else:
        totals = np.append(0, np.cumsum(np.abs(ranked - cutoff) / np.maximum(errors, errors.max() / 100)))
        start = int((totals[capacity:] - totals[:-capacity]).argmin())
    start = min(max(start, places + 1 - capacity), places - 1)
    stop, max_shift = start + capacity, capacity // 10

    upper = start and find_density_drop(ranked, start - 1, min(start + max_shift + 1, places))
    lower = stop if stop == len(ranked) else find_density_drop(ranked, max(stop - max_shift - 1, places), stop + 1)
    return Cut(upper or count_above(ranked, ranked[start]), lower or count_at_least(ranked, ranked[stop - 1]))


def apply_cut(cut: Cut, ranked: FloatArray, scores: FloatArray) -> DecisionArray:
    """Return the decision for each of `scores` under `cut`, which indexes `ranked`."""
    lowest_accepted, lowest_kept = (ranked[count - 1] if count else math.inf for count in cut)
    return (scores < lowest_accepted).astype(np.int8) + (scores < lowest_kept)
