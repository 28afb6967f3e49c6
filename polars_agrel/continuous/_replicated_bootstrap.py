"""The variance components of resampled subjects, each drawn with all its readings."""

from __future__ import annotations

import hashlib
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from polars_agrel._arrays.segments import Array, Segments
from polars_agrel._inference.statistic import Statistic
from polars_agrel._ratings.model import Ratings
from polars_agrel.continuous._measurement import fingerprints
from polars_agrel.continuous._replicated import Replicated


class Resamples:
    """A study's statistics see the same draws, so each draw is fitted once."""

    def __init__(self, ratings: Ratings) -> None:
        self.ratings = ratings
        self._fitted: dict[bytes, Array] = {}
        self._subsets: dict[tuple[int, int], Resamples] = {}

    def components(self, frequency: Array) -> Array:
        """By component, group and resample. `frequency` has a row for each subject."""
        key = hashlib.blake2b(frequency.tobytes()).digest()
        if key not in self._fitted:
            found = np.array(Replicated(self._as_groups(frequency)).components[:4])
            self._fitted[key] = found.reshape(4, frequency.shape[1], -1).transpose(0, 2, 1)
        return self._fitted[key]

    def _as_groups(self, frequency: Array) -> Ratings:
        ratings, times = self.ratings, frequency.shape[1]
        drawn = np.arange(frequency.size).repeat(frequency.T.ravel().astype(np.int64))
        resample, subject = np.divmod(drawn, max(len(frequency), 1))
        units = ratings.units.take(subject)
        units = replace(units, group=resample * ratings.n_groups + units.group)
        return replace(ratings, n_groups=times * ratings.n_groups, groups=[]).with_units(units)

    def subset(self, groups: slice) -> Resamples:
        return self._subsets.setdefault((groups.start, groups.stop), Resamples(self.ratings.subset(groups)))


class Refitted(Statistic):
    """A function of the components, for the bootstrap alone."""

    def __init__(self, resamples: Resamples, value: Callable[[Array], Array]) -> None:
        self._resamples, self._value, self._units = resamples, value, resamples.ratings.units
        self.groups, self.frequency = (
            Segments(self._units.group, resamples.ratings.n_groups),
            self._units.frequency,
        )

    def reweighted(self, frequency: Array) -> Array:
        return self._value(self._resamples.components(frequency))

    def subset(self, groups: slice) -> Refitted:
        return Refitted(self._resamples.subset(groups), self._value)

    def fingerprints(self) -> Array:
        return fingerprints(self._resamples.ratings, self._units)

    @property
    def height(self) -> int:
        return 8 * len(self._units.value)

    @property
    def changes(self) -> Array:
        raise NotImplementedError

    def slopes(self) -> Array:
        raise NotImplementedError
