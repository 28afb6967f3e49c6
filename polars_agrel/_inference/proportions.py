"""Intervals for a proportion of `n` trials."""

import numpy as np

from polars_agrel._arrays.segments import Array
from polars_agrel._inference.distributions import z_critical


def continuity_bounds(p: Array, n: Array, confidence: float) -> tuple[Array, Array]:
    """The normal interval, widened on both sides by half a trial."""
    reach = z_critical(confidence) * np.sqrt(p * (1 - p) / n) + 1 / (2 * n)
    return p - reach, p + reach


def wilson_bounds(p: Array, n: Array, confidence: float, *, corrected: bool = False) -> tuple[Array, Array]:
    """The score interval. The continuity correction moves the proportion half a trial outward."""
    z = z_critical(confidence)

    def limit(side: int) -> Array:
        moved = np.clip(p + side * corrected / (2 * n), 0, 1)
        root = np.sqrt(moved * (1 - moved) / n + (z / (2 * n)) ** 2)
        value = (moved + z**2 / (2 * n) + side * z * root) / (1 + z**2 / n)
        return np.where(moved == (side > 0), moved, value)

    return limit(-1), limit(1)
