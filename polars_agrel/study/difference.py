"""The difference between two statistics, as a statistic whose rows are the subjects of both."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from scipy import special

from polars_agrel._arrays.keys import factorize, pack, scramble
from polars_agrel._arrays.segments import Array, Segments, sparse
from polars_agrel._base.caching import cached_property
from polars_agrel._inference.adjusted import Adjusted
from polars_agrel._inference.distributions import z_test
from polars_agrel._inference.jackknife import covariance
from polars_agrel._inference.statistic import Amount, Statistic

if TYPE_CHECKING:
    from scipy.sparse import csr_array

# Beyond this many standard deviations, at a p-value of 1e-197, the quantiles of t lose their accuracy.
_GREATEST_Z = 30.0


class Arm(NamedTuple):
    statistic: Statistic
    rows: Array
    """For each row of the statistic, the row of the difference that holds the same subjects."""


class Difference(Statistic):
    """Even if paired, a subject may be in only one arm; deleting it then leaves the other as it is."""

    def __init__(
        self, groups: Segments, frequency: Array, strata: Array | None, first: Arm, second: Arm
    ) -> None:
        self.groups, self.frequency, self.strata, self.arms = groups, frequency, strata, (first, second)
        self.estimate = second.statistic.estimate - first.statistic.estimate
        self.n_subjects = np.minimum(first.statistic.n_subjects, second.statistic.n_subjects)

    @classmethod
    def of(cls, first: Arm, second: Arm, *, paired: bool) -> Difference:
        """The arms' `rows` may be any labels that are equal for the same subjects."""
        statistics = (first.statistic, second.statistic)
        group = np.concatenate([statistic.groups.ids for statistic in statistics])
        frequency = np.concatenate([statistic.frequency for statistic in statistics])
        cut = len(first.rows)
        label = np.concatenate((first.rows, second.rows)) if paired else np.arange(len(group))
        rows, examples = factorize(pack(group, label))
        return cls(
            Segments(group[examples], first.statistic.groups.n),
            frequency[examples],
            None if paired else (examples >= cut).astype(np.int64),
            Arm(first.statistic, rows[:cut]),
            Arm(second.statistic, rows[cut:]),
        )

    @property
    def df(self) -> Array:
        return self.n_subjects - 1

    @cached_property
    def lowest(self) -> Array:
        return self.arms[1].statistic.lowest - 1

    @cached_property
    def highest(self) -> Array:
        return 1 - self.arms[0].statistic.lowest

    def _spread_out(self, arm: Arm, values: Array) -> Array:
        result = np.zeros(len(self.frequency), values.dtype)
        result[arm.rows] = values
        return result

    def without(self, amount: Amount) -> Array:
        first, second = (
            self._spread_out(
                arm, arm.statistic.without(amount) - arm.statistic.estimate[arm.statistic.groups.ids]
            )
            for arm in self.arms
        )
        return self.estimate[self.groups.ids] + second - first

    def slopes(self) -> Array:
        first, second = (self._spread_out(arm, arm.statistic.slopes()) for arm in self.arms)
        return second - first

    def correlation(self) -> Array:
        """The jackknife correlation of the two arms, or 0 where that is undefined."""
        first, second = (self._spread_out(arm, arm.statistic.changes) for arm in self.arms)
        across, *own = (
            covariance(self.groups, self.frequency, *pair)
            for pair in ((first, second), (first, first), (second, second))
        )
        return np.where(np.minimum(*own) > 1e-26, np.clip(across / np.sqrt(own[0] * own[1]), -1, 1), 0.0)

    @cached_property
    def _features(self) -> list[list[csr_array]]:
        def picker(rows: Array) -> csr_array:
            return sparse(np.ones(len(rows)), np.arange(len(rows)), rows, (len(rows), len(self.frequency)))

        return [[matrix @ picker(arm.rows) for matrix in arm.statistic.features()] for arm in self.arms]

    def features(self) -> list[csr_array]:
        return self._features[0] + self._features[1]

    def from_sums(self, *sums: Array) -> Array:
        cut = len(self._features[0])
        return self.arms[1].statistic.from_sums(*sums[cut:]) - self.arms[0].statistic.from_sums(*sums[:cut])

    def subset(self, groups: slice) -> Statistic:
        rows, kept = self.groups.cut(groups)
        first, second = (
            Arm(arm.statistic.subset(groups), arm.rows[arm.statistic.groups.cut(groups)[0]] - rows.start)
            for arm in self.arms
        )
        strata = None if self.strata is None else self.strata[rows]
        return Difference(kept, self.frequency[rows], strata, first, second)

    def fingerprints(self) -> Array:
        first, second = (self._spread_out(arm, arm.statistic.fingerprints()) for arm in self.arms)
        return scramble(first, 0) + second


class Mover:
    """An interval for a difference, from each side's own limits (Zou and Donner 2008)."""

    def __init__(self, first: Adjusted, second: Adjusted, correlation: Array) -> None:
        self.sides, self.correlation = (first, second), correlation

    def limits(self, tail: float | Array) -> tuple[Array, Array]:
        (first_down, first_up), (second_down, second_up) = (
            np.abs(np.array(side.limits(tail)) - side.estimate) for side in self.sides
        )

        def combined(a: Array, b: Array) -> Array:
            return np.sqrt(np.maximum(a * a + b * b - 2 * self.correlation * a * b, 0))

        estimate = self.sides[1].estimate - self.sides[0].estimate
        return estimate - combined(second_down, first_up), estimate + combined(second_up, first_down)

    def p_value(self) -> Array:
        """One minus the confidence at which the interval reaches zero, so that the two always agree."""
        from scipy.optimize.elementwise import find_root

        def clearance(z: Array, group: Array) -> Array:
            first, second = (Adjusted(*(values[group] for values in side)) for side in self.sides)
            lower, upper = Mover(first, second, self.correlation[group]).limits(special.ndtr(-z))
            return np.maximum(lower, -upper)

        every = np.arange(len(self.correlation))
        found = find_root(clearance, (0.0, _GREATEST_Z), args=(every,), tolerances={"xatol": 1e-11})
        at_zero, at_greatest = (clearance(np.full(len(every), z), every) for z in (0.0, _GREATEST_Z))
        return z_test(np.where(at_zero <= 0, 0, np.where(at_greatest > 0, np.inf, found.x)))
