"""The `ci` argument: which interval to give, and its limits for any statistic."""

from __future__ import annotations

import numbers
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from polars_agrel._arrays.segments import Array
from polars_agrel._base.errors import AgrelError, require_choice
from polars_agrel._base.results import ONE_SUBJECT, Reasons
from polars_agrel._base.vocabulary import Seed
from polars_agrel._base.wording import interval_clause
from polars_agrel._inference.adjusted import Adjusted
from polars_agrel._inference.bootstrap import Bootstrap, Keys
from polars_agrel._inference.distributions import t_critical, z_critical
from polars_agrel._inference.jackknife import jackknife_error, linearised_error
from polars_agrel._inference.proportions import continuity_limits, wilson_limits
from polars_agrel._inference.statistic import Statistic

INTERVALS = ("adjusted", "jackknife", "wald", "bootstrap", None)
PROPORTION_INTERVALS = (*INTERVALS, "continuity", "fleiss")
MOST_RESAMPLES = 1_000_000
RESTS_ON_ONE_SUBJECT = "no standard error, because the statistic is undefined without one of the subjects"


class Limits(NamedTuple):
    lower: Array
    upper: Array
    se: Array
    reasons: Reasons
    p_value: Array | None = None
    """Against zero, where the interval brings its own test."""


def require_level(confidence_level: Any) -> float:
    if not isinstance(confidence_level, numbers.Real) or not 0 < float(confidence_level) < 1:
        raise AgrelError(
            f"`confidence_level` must be between 0 and 1, such as 0.95; got {confidence_level!r}"
        )
    return float(confidence_level)


def require_count(name: str, value: Any, least: int, most: float = np.inf) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or not least <= int(value) <= most:
        allowed = f"of at least {least}" if most == np.inf else f"from {least} to {most:,}"
        raise AgrelError(f"`{name}` must be a whole number {allowed}; got {value!r}")
    return int(value)


def generator(rng: Seed) -> np.random.Generator:
    try:
        return np.random.default_rng(rng)
    except (TypeError, ValueError) as error:
        raise AgrelError(f"`rng` must be a non-negative integer or a NumPy Generator; got {rng!r}") from error


@dataclass(frozen=True)
class Interval:
    method: str | None
    level: float
    bootstrap: Bootstrap | None

    @classmethod
    def choose(
        cls,
        ci: str | None,
        confidence_level: float,
        n_resamples: int,
        rng: Seed,
        allowed: Collection[str | None] = INTERVALS,
    ) -> Interval:
        require_choice("ci", ci, allowed)
        n_resamples = require_count("n_resamples", n_resamples, 2, MOST_RESAMPLES)
        # The seed is drawn now, so that a query gives the same answer each time it is collected.
        bootstrap = Bootstrap(n_resamples, int(generator(rng).integers(2**63))) if ci == "bootstrap" else None
        return cls(ci, require_level(confidence_level), bootstrap)

    @property
    def clause(self) -> str:
        resamples = "" if self.bootstrap is None else f" from {self.bootstrap.n_resamples:,} resamples"
        return interval_clause(self.method, self.level) + resamples

    @property
    def is_quick(self) -> bool:
        return self.bootstrap is None

    def around(self, statistic: Statistic, keys: Keys, effective_size: Array | None = None) -> Limits:
        """`effective_size` is the number of trials for the intervals that only proportions have."""
        estimate, n = statistic.estimate, statistic.n_subjects
        lower = upper = se = np.full(len(estimate), np.nan)
        if self.method is None:
            return Limits(lower, upper, se, [])
        reasons: Reasons = []
        p_value = None
        if self.bootstrap is not None:
            lower, upper, se, reasons = self.bootstrap.percentiles(statistic, keys, self.level)
        elif self.method in ("continuity", "fleiss"):
            assert effective_size is not None
            if self.method == "continuity":
                lower, upper = continuity_limits(estimate, effective_size, self.level)
            else:
                lower, upper = wilson_limits(estimate, effective_size, self.level, corrected=True)
        else:
            se = linearised_error(statistic) if self.method == "wald" else jackknife_error(statistic)
            reasons = [(np.isnan(se), RESTS_ON_ONE_SUBJECT)]
            if self.method == "adjusted":
                adjusted = Adjusted.of(statistic)
                (lower, upper), p_value = adjusted.limits((1 - self.level) / 2), adjusted.p_value()
            else:
                reach = se * (
                    t_critical(statistic.df, self.level) if self.method == "wald" else z_critical(self.level)
                )
                lower, upper = estimate - reach, estimate + reach
        blank = np.where((n < 2) | np.isnan(estimate), np.nan, 0.0)
        lower, upper = (
            np.minimum(np.maximum(limit, statistic.lowest), statistic.highest) + blank
            for limit in (lower, upper)
        )
        return Limits(
            lower, upper, se + blank, [(n == 1, f"no interval, because {ONE_SUBJECT}"), *reasons], p_value
        )
