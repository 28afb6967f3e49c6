"""The chance models that do not ask who gave which rating."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from polars_agrel._arrays.segments import Array, along, sparse
from polars_agrel._base.caching import cached_property
from polars_agrel._base.results import Reasons
from polars_agrel._inference.distributions import z_test
from polars_agrel._inference.statistic import Amount
from polars_agrel.categorical.coefficient import Coefficient
from polars_agrel.categorical.metrics import Nominal
from polars_agrel.categorical.profiles import Profiles

if TYPE_CHECKING:
    from scipy.sparse import csr_array


class Pooled:
    """The mean distance between two ratings drawn from all of a group's ratings."""

    def __init__(self, profiles: Profiles, *, per_rating: bool = False) -> None:
        """Each subject has the same say or, `per_rating`, each rating has and is drawn at most once."""
        self.profiles = profiles
        self.drawn_once = float(per_rating)
        self.rating_mass = np.ones(len(profiles.size)) if per_rating else 1 / profiles.size
        self.row_mass = profiles.size if per_rating else np.ones(len(profiles.size))
        mass = (profiles.frequency * self.rating_mass).take(profiles.cells.ids)
        self.slot_mass = profiles.by_slot.sum(np.multiply(mass, profiles.count, out=mass))
        self.mass = profiles.groups.sum(profiles.frequency * self.row_mass)

    @cached_property
    def _spread(self) -> Array:
        return self.profiles.spread(self.slot_mass)

    @cached_property
    def _total(self) -> Array:
        return self.profiles.slots.sum(self.slot_mass * self._spread)

    def mean(self, total: Array, mass: Array) -> Array:
        return total / (mass * (mass - self.drawn_once))

    @cached_property
    def value(self) -> Array:
        return self.mean(self._total, self.mass)

    def without(self, amount: Amount) -> Array:
        profiles, group = self.profiles, self.profiles.groups.ids
        to_all = profiles.cells.sum(profiles.count * self._spread.take(profiles.slot))
        lost = amount * self.rating_mass
        total = self._total.take(group) - lost * (2 * to_all - lost * profiles.pair_distance)
        return self.mean(total, self.mass[group] - amount * self.row_mass)

    def features(self) -> list[csr_array]:
        profiles = self.profiles
        mass = profiles.count * self.rating_mass[profiles.cells.ids]
        return [sparse(mass, profiles.slot, profiles.cells.ids, (len(self.slot_mass), len(self.row_mass)))]

    def from_sums(self, slot_mass: Array) -> Array:
        slots = self.profiles.slots
        return self.mean(slots.sum(slot_mass * self.profiles.spread(slot_mass)), slots.sum(slot_mass))


class Proportion(Coefficient):
    """A share of agreeing pairs, with no correction for chance and so no test."""

    @cached_property
    def floor(self) -> Array:
        return np.zeros(self.groups.n)

    @cached_property
    def lowest(self) -> Array:
        return self.floor

    def agreements(self) -> tuple[Array, Array]:
        return self.estimate, self.floor

    def p_value(self, se: Array) -> Array:
        return np.full(self.groups.n, np.nan)

    def effective_size(self) -> Array:
        """De Vet's number of independent trials."""
        return self.n_subjects * np.sqrt(self.profiles.mean_size - 1)


class Agreement(Proportion):
    uses_whole_scale = True

    @cached_property
    def chance(self) -> Array:
        return np.ones(self.groups.n)


class SpecificAgreement(Proportion):
    """For profiles of one category against the rest: splits, out of pairs that hold the category."""

    @cached_property
    def _share(self) -> Array:
        profiles = self.profiles
        return profiles.cells.sum(profiles.count * (profiles.slot % 2 == 0)) / profiles.size

    @cached_property
    def chance(self) -> Array:
        return 2 * self.total(self.weight * self._share) / self._weight

    def chance_without(self, amount: Amount) -> Array:
        group, held = self.groups.ids, self.weight * self._share
        return 2 * (self.total(held)[group] - amount * held) / (self._weight[group] - amount * self.weight)

    def chance_features(self) -> list[csr_array]:
        return [self.groups.adder(self.weight * self._share), self.groups.adder(self.weight)]

    def chance_from_sums(self, *sums: Array) -> Array:
        return 2 * sums[0] / sums[1]

    def effective_size(self) -> Array:
        return super().effective_size() * self.total(self._share) / self.n_subjects


class BrennanPrediger(Coefficient):
    uses_whole_scale = True

    @cached_property
    def chance(self) -> Array:
        return self.profiles.scale_distance

    @cached_property
    def floor(self) -> Array:
        return 1 - 1 / self.profiles.scale_distance


class _FromPooled(Coefficient):
    @cached_property
    def pooled(self) -> Pooled:
        return Pooled(self.profiles)

    def convert(self, pooled: Array, group: Array | slice) -> Array:
        return pooled

    @cached_property
    def chance(self) -> Array:
        return self.convert(self.pooled.value, slice(None))

    def chance_without(self, amount: Amount) -> Array:
        return self.convert(self.pooled.without(amount), self.groups.ids)

    def chance_features(self) -> list[csr_array]:
        return self.pooled.features()

    def chance_from_sums(self, *sums: Array) -> Array:
        return self.convert(self.pooled.from_sums(*sums), slice(None))


class Fleiss(_FromPooled):
    def p_value(self, se: Array) -> Array:
        profiles = self.profiles
        shares = self.pooled.slot_mass / self.pooled.mass[profiles.slots.ids]
        per_pair = self.total(2 * self.weight / np.maximum(profiles.size * (profiles.size - 1), 1))
        variance = profiles.metric.interaction(profiles.slots, shares, shares) * per_pair
        return null_test(self, variance / self.n_subjects**2)


class Gwet(_FromPooled):
    uses_whole_scale = True

    @cached_property
    def pooled(self) -> Pooled:
        return Pooled(replace(self.profiles, metric=Nominal()))

    def convert(self, pooled: Array, group: Array | slice) -> Array:
        size = self.profiles.scale_size
        factor = (1 - self.profiles.scale_distance) * size / (size - 1)
        return 1 - along(factor[group], pooled) * pooled

    @cached_property
    def floor(self) -> Array:
        return 1 - 1 / self.profiles.scale_distance


class Alpha(_FromPooled):
    @cached_property
    def weight(self) -> Array:
        return self.profiles.size

    @cached_property
    def pooled(self) -> Pooled:
        return Pooled(self.profiles, per_rating=True)

    def notes(self) -> Reasons:
        is_heavy = self.profiles.size > 3 * self.profiles.mean_size[self.groups.ids]
        n_heavy, held = self.total(is_heavy), self.total(is_heavy * self.weight) / self.pooled.mass
        sways = held > 1 / 3
        percent = np.round(100 * held)
        return [
            (
                sways & (n_heavy == n) & (percent == share),
                f"{n:,.0f} subject(s) hold {share:.0f}% of the ratings and have as much say in alpha; "
                "`fleiss_kappa` gives each subject the same say",
            )
            for n, share in set(zip(n_heavy[sways], percent[sways], strict=True))
        ]

    def slopes(self) -> Array:
        # Gwet linearises alpha without its small-sample factor, (N - 1) / N.
        group = self.groups.ids
        n = self.pooled.mass[group]
        return (super().slopes() * n - (1 - self.estimate[group]) * self.weight / (n - 1)) / (n - 1)


def null_test(coefficient: Coefficient, variance_of_observed: Array) -> Array:
    """The two-sided test that uses the variance under chance agreement."""
    error = np.sqrt(np.where(variance_of_observed > 0, variance_of_observed, np.nan)) / coefficient.chance
    return z_test(coefficient.estimate / error)
