"""What the ICCs and the concordance correlation share, as statistics of the common inference."""

from __future__ import annotations

from abc import abstractmethod
from typing import NamedTuple

import numpy as np
from scipy import special

from polars_agrel._arrays.keys import scramble
from polars_agrel._arrays.segments import Array, Segments
from polars_agrel._inference.clusters import Clustered
from polars_agrel._inference.difference import inverted_p_value
from polars_agrel._inference.distributions import t_quantile
from polars_agrel._inference.formula import Formula
from polars_agrel._inference.intervals import Interval
from polars_agrel._inference.statistic import Bounds
from polars_agrel._ratings.model import Ratings
from polars_agrel._reduction.units import Units

# The values of `ci` that ask for a statistic's own interval.
MODEL_INTERVALS = ("adjusted", "mls", "classic", "fisher")
# Quantiles of chi-square on one degree of freedom are too far apart to combine beyond this tail.
_LEAST_TAIL = 1e-6
# What is left of a sum of squares after a subtraction is rounding, if it is below this share of the sum.
_ROUNDING = 1e-13


def sum_of_squares(squares: Array, correction: Array, whole: Array) -> Array:
    """About a mean of its own. `whole` is that of the whole sample."""
    left = squares - correction
    return np.where(left.real > _ROUNDING * whole, left, 0.0)


def fingerprints(ratings: Ratings, units: Units) -> Array:
    """A hash of each subject's values and of their raters' places in the group."""
    bits, roster = (units.value + 0.0).view(np.uint64), Segments(ratings.roster[0], ratings.n_groups)
    rater = roster.positions[ratings.roster_entries(units)]
    return np.add.reduceat(scramble((bits ^ (bits >> 32)) + scramble(rater, 0), 1), units.starts)


class Measurement(Formula):
    """A statistic with a row for each subject, whose default interval comes from a normal model."""

    def __init__(self, ratings: Ratings, units: Units, groups: Segments) -> None:
        self.ratings, self.units, self.groups, self.frequency = ratings, units, groups, units.frequency
        self.n_subjects = ratings.counts["n_subjects"]

    @abstractmethod
    def model_bounds(self, confidence: float | Array, inflation: float | Array) -> list[Array]:
        """With the degrees of freedom that come from subjects divided by `inflation`."""

    def default_interval(self) -> ModelInterval:
        return ModelInterval(self, None)

    def clustered_interval(self, clusters: Clustered) -> ModelInterval:
        return ModelInterval(self, clusters)

    def bounds(self, interval: Interval, clusters: Clustered | None) -> Bounds:
        """As `interval.around`, but the model's interval goes without a standard error, which takes time."""
        if interval.method not in MODEL_INTERVALS:
            return interval.around(clusters or self, self.ratings.group_keys)
        inflation = 1.0 if clusters is None else _inflation(clusters, (1 - interval.confidence) / 2)
        reasons = (clusters or self).why_no_interval()
        blank = sum(np.where(applies, np.nan, 0.0) for applies, _ in reasons)
        lower, upper = (bound + blank for bound in self.model_bounds(interval.confidence, inflation))
        return Bounds(lower, upper, np.nan * lower, reasons)

    def fingerprints(self) -> Array:
        return fingerprints(self.ratings, self.units)


def _inflation(clusters: Clustered, tail: float | Array) -> Array:
    """How many subjects tell as much as one independent one; NaN with a single cluster.

    It is the design effect, made larger as Korn and Graubard do where few clusters estimate it.
    """
    effect = np.maximum(clusters.design_effect, 1)
    effect = np.where(np.isfinite(effect), effect, clusters.typical_size)
    tail = np.minimum(tail, 0.4) if isinstance(tail, np.ndarray) else min(tail, 0.4)
    few, many = (t_quantile(n - 1, tail) for n in (clusters.n_units, clusters.inner.n_units))
    return effect * (few / many) ** 2


class ModelInterval(NamedTuple):
    statistic: Measurement
    clusters: Clustered | None

    def bounds(self, tail: float | Array) -> tuple[Array, Array]:
        estimate, reached = self.statistic.estimate, np.maximum(tail, _LEAST_TAIL)
        inflation = 1.0 if self.clusters is None else _inflation(self.clusters, reached)
        lower, upper = self.statistic.model_bounds(1 - 2 * reached, inflation)
        # Further out, which only a tiny p-value asks for, the interval grows as a normal one would.
        stretch = np.maximum(special.ndtri(tail) / special.ndtri(_LEAST_TAIL), 1)
        return (
            estimate - stretch * np.maximum(estimate - lower, 0),
            estimate + stretch * np.maximum(upper - estimate, 0),
        )

    def p_value(self) -> Array:
        return inverted_p_value(self.bounds, self.statistic.groups.n)
