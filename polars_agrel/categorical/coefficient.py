"""What all agreement coefficients share: one minus observed over chance disagreement."""

from __future__ import annotations

from abc import abstractmethod
from typing import TYPE_CHECKING, Self

import numpy as np

from polars_agrel._arrays.segments import Array, along
from polars_agrel._base.caching import cached_property
from polars_agrel._base.results import Reasons
from polars_agrel._inference.distributions import t_test
from polars_agrel._inference.statistic import Amount, Statistic
from polars_agrel.categorical.profiles import Profiles
from polars_agrel.categorical.pseudo import PseudoSubjects

if TYPE_CHECKING:
    from scipy.sparse import csr_array

# Where no subject is split, chance disagreement this far below the whole sample's is rounding error.
_VANISHED = 1e-7


class Coefficient(Statistic):
    """A subclass is a chance model: its value, without a subject, and from resampled sums."""

    uses_whole_scale = False
    """Whether categories that no one used move the coefficient, apart from moving the weights."""

    def __init__(self, profiles: Profiles, *, pool_pairs: bool = False) -> None:
        self.profiles = profiles
        self.pool_pairs = pool_pairs
        self.groups, self.frequency, self.n_subjects = (
            profiles.groups,
            profiles.frequency,
            profiles.n_subjects,
        )
        self._is_split = profiles.pair_distance > 0
        self._n_split = self.total(self._is_split)
        self._weight = self.total(self.weight)
        self.observed = self.distance_sum / self._weight
        self.estimate = self.combine(self.distance_sum, self._weight, self._n_split, self.chance, self.chance)

    def on(self, profiles: Profiles) -> Self:
        return type(self)(profiles, pool_pairs=self.pool_pairs)

    def total(self, values: Array) -> Array:
        return self.groups.sum(self.frequency * values)

    # Observed disagreement

    @cached_property
    def weight(self) -> Array:
        """How much each profile counts in the observed disagreement."""
        size = self.profiles.size
        return size * (size - 1) if self.pool_pairs else (size > 1).astype(float)

    @cached_property
    def _distance(self) -> Array:
        return self.weight * self.profiles.disagreement

    @cached_property
    def distance_sum(self) -> Array:
        return self.total(self._distance)

    def distance_without(self, amount: Amount) -> Array:
        return self.distance_sum[self.groups.ids] - amount * self._distance

    def distance_feature(self) -> csr_array:
        return self.groups.adder(self._distance)

    def distance_from_sums(self, distance: Array, *chance_sums: Array) -> Array:
        return distance

    # Chance disagreement

    @cached_property
    @abstractmethod
    def chance(self) -> Array: ...

    def chance_without(self, amount: Amount) -> Array:
        return self.chance[self.groups.ids]

    def chance_features(self) -> list[csr_array]:
        return []

    def chance_from_sums(self, *sums: Array) -> Array:
        return self.chance[:, None]

    # The two together

    @staticmethod
    def combine(distance: Array, weight: Array, n_split: Array, chance: Array, full_chance: Array) -> Array:
        """Perfect agreement is recognised by counting split subjects, never by a float being zero."""
        is_perfect = n_split < 1e-9
        value = 1 - np.where(is_perfect, 0, distance) / (weight * chance)
        return np.where(is_perfect & ~(chance.real > _VANISHED * full_chance), np.nan, value)

    def without(self, amount: Amount) -> Array:
        group = self.groups.ids
        distance, chance = self.distance_without(amount), self.chance_without(amount)
        weight = self._weight.take(group) - amount * self.weight
        if self._n_split.min(initial=2) >= 2:
            # No group can be left without a split subject, which is the only delicate case.
            return 1 - distance / (weight * chance)
        n_split = self._n_split[group] - np.asarray(amount).real * self._is_split
        return self.combine(distance, weight, n_split, chance, self.chance[group])

    def features(self) -> list[csr_array]:
        own = [self.distance_feature(), self.groups.adder(self.weight), self.groups.adder(self._is_split)]
        return own + self.chance_features()

    def from_sums(self, *sums: Array) -> Array:
        distance, weight, n_split, *chance_sums = sums
        return self.combine(
            self.distance_from_sums(distance, *chance_sums),
            weight,
            n_split,
            self.chance_from_sums(*chance_sums),
            along(self.chance, weight),
        )

    def slopes(self) -> Array:
        # Gwet's linearisation treats being rated twice as part of each subject's contribution.
        group = self.groups.ids
        n = self.total(np.ones(len(group)))[group]
        return super().slopes() - self.estimate[group] * (
            (self.profiles.size > 1) / self.n_subjects[group] - 1 / n
        )

    def subset(self, groups: slice) -> Statistic:
        return self.on(self.profiles.subset(groups))

    def fingerprints(self) -> Array:
        return self.profiles.fingerprints()

    def padded(self) -> Statistic:
        pseudo = PseudoSubjects.of(self.profiles)
        return self.on(pseudo.added_to(self.profiles, self.split_severity(pseudo)))

    def split_severity(self, pseudo: PseudoSubjects) -> Array:
        return pseudo.severity(self.profiles, self.profiles.metric, whole_scale=self.uses_whole_scale)

    @cached_property
    def step(self) -> Amount:
        return np.minimum(self.frequency, 1.0)

    @cached_property
    def floor(self) -> Array:
        """Kappa's floor, unless subjects rated once or odd weights let it go lower."""
        usual = -1 / (self.profiles.least_size - 1)
        holds = (self.estimate >= usual - 1e-9) & (self.total(self.profiles.size == 1) == 0)
        return np.where(holds, usual, 1 - 1 / self.chance)

    @cached_property
    def lowest(self) -> Array:
        return np.minimum(self.floor, -1.0)

    def agreements(self) -> tuple[Array, Array]:
        """Observed and expected agreement, as they are reported."""
        return 1 - self.observed, 1 - self.chance

    def cell_distances(self) -> Array:
        """For each cell, the summed distance from one of its ratings to the profile's others."""
        return self.profiles.metric.spread(self.profiles.cells, self.profiles.slot, self.profiles.count)

    def notes(self) -> Reasons:
        return []

    def p_value(self, se: Array) -> Array:
        return t_test(self.estimate, se, self.df)
