"""Scores given to a statistic for unordered categories, to which 71 and 72 differ as much as 0 and 100."""

import numpy as np
import polars as pl

from polars_agrel._arrays.keys import count_pairs
from polars_agrel._arrays.segments import Array
from polars_agrel._base.errors import AgrelError
from polars_agrel._ratings.text_numbers import label_numbers
from polars_agrel._reduction.units import Units

MOST_GRADES = 20
MOST_SCATTERED_GRADES = 12
"""Where the numbers are not consecutive, as in a small study on a long scale."""
LEAST_DISAGREEMENT = 0.4
"""Classes with related numbers are confused too, but their raters mostly agree exactly."""
LEAST_CORRELATION = 0.5
LEAST_Z = 2.5
_SUBJECTS_SAMPLED = 5000
_FOR_COEFFICIENTS = (
    'use `weights="quadratic"`, `krippendorff_alpha(level="interval")` or `icc`. '
    'If they are classes, declare them with `categories=`, or pass `level="nominal"` to alpha'
)


def reject_scores(column: str, units: Units, labels: pl.Series, advice: str = _FOR_COEFFICIENTS) -> None:
    if len(labels) <= MOST_SCATTERED_GRADES:
        return
    numbers = label_numbers(labels)
    if np.isnan(numbers).any() or not _are_many(numbers) or not _misses_are_near(_sample(units.paired)):
        return
    raise AgrelError(
        f"column {column!r} holds {len(numbers):,} distinct numbers from {numbers[0]:g} to {numbers[-1]:g} "
        "whose disagreements are near misses, so they look like scores, and this statistic gives no credit "
        f"for being close; {advice}"
    )


def _are_many(numbers: Array) -> bool:
    span = numbers[-1] - numbers[0]
    if span <= 10 and not (numbers % 0.5).any():
        return False
    return bool(len(numbers) > MOST_GRADES or span > 1.5 * MOST_GRADES or (numbers % 1).any())


def _sample(units: Units) -> Units:
    """Evenly spaced subjects, each as a unit of its own."""
    ends = units.frequency.cumsum()
    n_subjects = int(ends[-1:].sum())
    return units.take(
        ends.searchsorted(np.arange(0, n_subjects, n_subjects // _SUBJECTS_SAMPLED + 1), "right")
    )


def _misses_are_near(units: Units) -> bool:
    """Whether ranks correlate, within groups, over the pairs of ratings that disagree."""
    if not len(units.size):
        return False
    subject, category, count = count_pairs(units.rows.ids, units.value)
    size, group = units.size[subject], units.group[subject]
    # Each subject's ordered pairs weigh 1 in all.
    pair_weight = 1 / (size * (size - 1))
    disagreeing = count * (size - count) * pair_weight
    if disagreeing.sum() < LEAST_DISAGREEMENT * len(units.size):
        return False
    mass = np.bincount(category, disagreeing)
    rank = (mass.cumsum() - mass / 2)[category]

    def deviation(owner: Array, weight: Array) -> Array:
        return np.asarray(rank - np.bincount(owner, weight * rank)[owner] / np.bincount(owner, weight)[owner])

    with np.errstate(invalid="ignore"):
        within = (size * count * pair_weight * deviation(subject, count) ** 2).sum()
        total = np.nansum(disagreeing * deviation(group, disagreeing) ** 2)
        correlation = 1 - within / total if total else 0
    n_disagreeing = len(np.unique(subject[disagreeing > 0]))
    return bool(correlation > max(LEAST_CORRELATION, LEAST_Z / np.sqrt(n_disagreeing)))
