"""The default interval: pseudo-subjects, a jackknife, and an arcsine scale."""

from dataclasses import dataclass

import numpy as np

from polars_agrel._arrays.segments import Array
from polars_agrel._inference.distributions import t_critical
from polars_agrel._inference.jackknife import jackknife_error
from polars_agrel._inference.statistic import Statistic


@dataclass(frozen=True)
class Adjusted:
    statistic: Statistic
    centre: Array
    """The statistic with the pseudo-subjects."""
    spread: Array
    """Its jackknife standard error."""

    @classmethod
    def of(cls, statistic: Statistic) -> "Adjusted":
        padded = statistic.padded()
        return cls(statistic, padded.estimate, jackknife_error(padded))

    def limits(self, level: float | Array) -> tuple[Array, Array]:
        statistic = self.statistic
        middle, radius = (1 + statistic.lowest) / 2, (1 - statistic.lowest) / 2
        angle = np.arcsin(np.clip((self.centre - middle) / radius, -1, 1))
        reach = t_critical(statistic.n_subjects - 1, level) * self.spread / (radius * np.cos(angle))
        lower = middle + radius * np.sin(np.maximum(angle - reach, -np.pi / 2))
        upper = middle + radius * np.sin(np.minimum(angle + reach, np.pi / 2))
        lower = np.maximum(lower, statistic.floor)
        return np.minimum(lower, statistic.estimate), np.maximum(upper, statistic.estimate)
