"""Scores given to a statistic for unordered categories, to which 71 and 72 differ as much as 0 and 100."""

import numpy as np
import polars as pl

from polars_agrel._arrays.keys import count_pairs, factorize, pack
from polars_agrel._arrays.segments import Array, Segments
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
SUBJECTS_SAMPLED = 5000
_FOR_COEFFICIENTS = (
    'use `weights="quadratic"`, `krippendorff_alpha(level="interval")` or `icc`. '
    'If they are classes, declare them with `categories=`, or pass `level="nominal"` to alpha'
)


def reject_scores(column: str, units: Units, labels: pl.Series, advice: str = _FOR_COEFFICIENTS) -> None:
    if len(labels) <= MOST_SCATTERED_GRADES:
        return
    numbers = label_numbers(labels)
    if np.isnan(numbers).any() or not _are_many(numbers) or not _look_like_scores(_sample(units.paired)):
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
        ends.searchsorted(np.arange(0, n_subjects, n_subjects // SUBJECTS_SAMPLED + 1), "right")
    )


def _look_like_scores(units: Units) -> bool:
    one_study = Segments(np.zeros(len(units.size), np.int64), 1)
    return bool(len(units.size) and misses_are_near(units.rows.ids, units.value, units.group, one_study)[0])


def misses_are_near(subject: Array, category: Array, group: Array, studies: Segments) -> Array:
    """For each study, whether ranks correlate, within groups, over the pairs of ratings that disagree.

    `subject` and `category` have an item for each rating; `group` and `studies`, for each subject.
    """
    size = np.bincount(subject)
    subject, category, count = count_pairs(subject, category)
    size, group, cells = size[subject], group[subject], Segments(studies.ids[subject], studies.n)
    # Each subject's ordered pairs weigh 1 in all.
    pair_weight = 1 / (size * (size - 1))
    disagreeing = count * (size - count) * pair_weight
    often_disagree = cells.sum(disagreeing) >= LEAST_DISAGREEMENT * studies.lengths
    if not often_disagree.any():
        return often_disagree
    # A study's ranks go on from those of the last, which no deviation notices.
    place, _ = factorize(pack(cells.ids, category))
    mass = np.bincount(place, disagreeing)
    rank = (mass.cumsum() - mass / 2)[place]

    def deviation(owner: Array, weight: Array) -> Array:
        return np.asarray(rank - np.bincount(owner, weight * rank)[owner] / np.bincount(owner, weight)[owner])

    with np.errstate(invalid="ignore", divide="ignore"):
        within = cells.sum(size * count * pair_weight * deviation(subject, count) ** 2)
        total = cells.sum(np.nan_to_num(disagreeing * deviation(group, disagreeing) ** 2))
        n_disagreeing = studies.sum(np.bincount(subject, disagreeing) > 0)
        least = np.maximum(LEAST_CORRELATION, LEAST_Z / np.sqrt(n_disagreeing))
        return np.asarray(often_disagree & (1 - within / total > least))
