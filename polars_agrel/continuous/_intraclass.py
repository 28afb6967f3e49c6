"""The three models of the intraclass correlation: the subjects' variance as a share of that plus error."""

from __future__ import annotations

from abc import abstractmethod
from typing import ClassVar, Self

import numpy as np

from polars_agrel._arrays.segments import Array, Segments
from polars_agrel._base.caching import cached_property
from polars_agrel._base.results import Reasons, Table
from polars_agrel._inference.distributions import f_test
from polars_agrel._inference.formula import Terms
from polars_agrel._inference.statistic import SampledRaters
from polars_agrel._inference.totals import Totals
from polars_agrel.continuous._components import Components, OneWayMoments, RemlStep, TwoWayMoments
from polars_agrel.continuous._icc_bounds import large_sample_bounds, ratio_bounds, satterthwaite_bounds
from polars_agrel.continuous._layout import NOT_CONVERGED, Layout, Term, TwoWay, Variances
from polars_agrel.continuous._measurement import Measurement
from polars_agrel.continuous._sampled_raters import across_sites


def spearman_brown(single: Array, k: Array | float) -> Array:
    """For a mean of k ratings. It falls without bound as a single rating's nears -1 / (k - 1)."""
    denominator = 1 + (k - 1) * single
    return np.where(denominator.real < 1e-12, -np.inf, k * single / denominator)


class Intraclass(Measurement):
    name: ClassVar[str]
    interval_name: ClassVar[str] = "f"
    is_two_way: ClassVar[bool] = True

    def __init__(self, layout: Layout, *, of_mean: bool = False) -> None:
        super().__init__(layout.ratings, layout.units, layout.subjects)
        self.layout, self.of_mean = layout, of_mean
        self.k = layout.harmonic_size if of_mean else np.ones(layout.subjects.n)

    @staticmethod
    @abstractmethod
    def error(rater: Array, residual: Array) -> Array:
        """The variance that counts against a single rating."""

    @abstractmethod
    def single_bounds(self, confidence: float | Array, inflation: float | Array) -> list[Array]: ...

    def ratio(self, subject: Array, rater: Array, residual: Array, k: Array) -> Array:
        value = subject / (subject + self.error(rater, residual))
        value = spearman_brown(value, k) if self.of_mean else value
        return value + 0 * value  # an infinite one is undefined

    @property
    def fit(self) -> Variances:
        return self.layout.variances if self.is_two_way else self.layout.one_way

    @cached_property
    def estimate(self) -> Array:
        return self.ratio(*self.fit[:3], self.k)

    def value(self, total: Totals) -> Array:
        found = [self.ratio(*own.variances(total), total.of_group(self.k)) for own in self._components]
        value = found[0] if len(found) == 1 else np.where(total.of_group(self.layout.uses_moments), *found)
        return value + total.of_group(0 * self.estimate)

    @cached_property
    def _components(self) -> list[Components]:
        """For the groups that use moments and for those that use REML, where there are any."""
        uses_moments, found = self.layout.uses_moments, list[Components]()
        if uses_moments.any():
            found.append((TwoWayMoments if self.is_two_way else OneWayMoments)(self.layout))
        if not found or not uses_moments.all():
            found.append(RemlStep(self.layout, self.fit))
        return found

    def terms(self) -> Terms:
        return {name: term for own in self._components for name, term in own.terms.items()}

    def model_bounds(self, confidence: float | Array, inflation: float | Array) -> list[Array]:
        # REML keeps variances from being negative, so its bounds are not either.
        least = np.where(self.layout.uses_moments, -np.inf, 0)
        bounds = [
            np.maximum(bound, least) for bound in self.single_bounds(confidence, self._capped(inflation))
        ]
        return [spearman_brown(bound, self.k) for bound in bounds] if self.of_mean else bounds

    def _capped(self, inflation: float | Array) -> Array:
        """Even two clusters leave a degree of freedom."""
        return np.minimum(inflation, np.maximum(np.minimum(self.test["df1"], self.test["df2"]), 1))

    def deflated_test(self, inflation: float | Array) -> Table:
        df1, df2 = (self.test[name] / self._capped(inflation) for name in ("df1", "df2"))
        return self.test | {"p_value": f_test(self.test["f"], df1, df2)}

    @cached_property
    def lowest(self) -> Array:
        return np.where(self.layout.uses_moments, -np.inf if self.of_mean else np.fmin(self.estimate, -1), 0)

    def gauge(self) -> Intraclass:
        # Intervals allow for the raters' variance by themselves, and a mean's follows from a single rating's.
        return (Consistency if self.is_two_way else OneWay)(self.layout)

    def subset(self, groups: slice) -> Self:
        return type(self)(Layout(self.ratings.subset(groups)), of_mean=self.of_mean)

    def efficiency(self, value: Array) -> Array:
        """From Fisher's variance of an ICC, 2 (1 − ρ)² (1 + (k − 1) ρ)² / (n k (k − 1))."""
        single = np.clip(spearman_brown(np.maximum(value, 0), 1 / self.k), 0, 1)
        k = 1 + self.layout.within.df / self.n_subjects
        slope = self.k / (1 + (self.k - 1) * single) ** 2
        return k * (k - 1) / (slope * (1 + (k - 1) * single)) ** 2

    @cached_property
    def test(self) -> Table:
        return self.layout.two_way.subject.test_against(self.layout.two_way.residual)

    def why_no_interval(self) -> Reasons:
        # Subjects rated once count too, so one that was rated twice can be enough.
        return []

    def why_undefined(self) -> Reasons:
        return [
            *self.layout.why_no_model(two_way=self.is_two_way),
            (np.isnan(self.test["f"]), "ratings differ only between raters"),
            (self.fit.failed, NOT_CONVERGED),
        ]


class OneWay(Intraclass):
    """Raters are not in the model, so all variation within a subject is error."""

    name = "one-way random, absolute agreement"
    is_two_way = False

    @staticmethod
    def error(rater: Array, residual: Array) -> Array:
        return residual

    def single_bounds(self, confidence: float | Array, inflation: float | Array) -> list[Array]:
        layout = self.layout
        df = layout.between.df / inflation, layout.within.df / inflation
        return ratio_bounds(self.fit.subject, self.fit.residual, layout.typical_size, df, confidence)

    @cached_property
    def test(self) -> Table:
        return self.layout.between.test_against(self.layout.within)


class Consistency(Intraclass):
    """The raters' offsets are forgiven."""

    name = "two-way mixed, consistency"

    @staticmethod
    def error(rater: Array, residual: Array) -> Array:
        return residual

    def single_bounds(self, confidence: float | Array, inflation: float | Array) -> list[Array]:
        table, size = self.layout.two_way, self.layout.effective_sizes[0]
        df = table.subject.df / inflation, table.residual.df / inflation
        return ratio_bounds(self.fit.subject, self.fit.residual, size, df, confidence)


class Absolute(Intraclass):
    """The raters' offsets are error."""

    name = "two-way random, absolute agreement"
    interval_name = "mls"

    @staticmethod
    def error(rater: Array, residual: Array) -> Array:
        return rater + residual

    def _deflated(self, inflation: float | Array) -> TwoWay:
        """The same mean squares. Clusters leave the number of raters as it is."""
        subject, rater, residual = self.layout.two_way
        subject, residual = (
            Term(term.sum_sq / inflation, term.df / inflation) for term in (subject, residual)
        )
        return TwoWay(subject, rater, residual)

    @cached_property
    def _single(self) -> Array:
        return self.fit.subject / (self.fit.subject + self.error(*self.fit[1:3]))

    def single_bounds(self, confidence: float | Array, inflation: float | Array) -> list[Array]:
        sizes = self.layout.effective_sizes
        lower, upper = large_sample_bounds(self._deflated(inflation), self.fit, sizes, confidence)
        return [np.minimum(lower, self._single), np.maximum(upper, self._single)]

    def unseen_variance(self) -> Array:
        subject, rater, residual = self.fit[:3]
        share = np.maximum(rater, 0) / (self.k * subject + self.error(rater, residual))
        return 2 * (self.estimate * share) ** 2 / self.layout.two_way.rater.df

    def sampled_raters(self, studies: Segments, confidence: float) -> SampledRaters:
        return across_sites(self.layout, self.k, self.estimate, studies, confidence)


class ClassicAbsolute(Absolute):
    """With Shrout and Fleiss' interval."""

    interval_name = "satterthwaite"

    def single_bounds(self, confidence: float | Array, inflation: float | Array) -> list[Array]:
        bounds = satterthwaite_bounds(self.layout.two_way, self._single, confidence, inflation)
        return [np.where(self.layout.is_complete, bound, np.nan) for bound in bounds]

    def why_no_interval(self) -> Reasons:
        return [(~self.layout.is_complete, 'no classic interval, because the design has gaps; use ci="mls"')]
