"""The chance model in which each rater has their own shares: Conger's kappa, and Cohen's for two."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from polars_agrel._arrays.segments import Array, sparse
from polars_agrel._base.caching import cached_property
from polars_agrel._inference.statistic import Amount, Statistic
from polars_agrel.categorical.chance import null_test
from polars_agrel.categorical.coefficient import Coefficient
from polars_agrel.categorical.pseudo import PseudoSubjects
from polars_agrel.categorical.rater_shares import RaterShares, Removal

if TYPE_CHECKING:
    from scipy.sparse import csr_array


class Conger(Coefficient):
    @cached_property
    def shares(self) -> RaterShares:
        return RaterShares(self.profiles)

    @cached_property
    def chance(self) -> Array:
        return self.shares.mean_distance

    def _removal(self, amount: Amount) -> Removal:
        shares = self.shares
        each_vote = np.full(len(shares.tally_of_vote), amount)
        return Removal(shares, self.groups.ids, shares.votes.profiles, shares.tally_of_vote, each_vote)

    @cached_property
    def one_subject_less(self) -> Removal:
        return self._removal(1.0)

    def chance_without(self, amount: Amount) -> Array:
        return (self._removal(amount) if isinstance(amount, complex) else self.one_subject_less).mean_distance

    def chance_features(self) -> list[csr_array]:
        shares, owners = self.shares, self.shares.votes.profiles
        return [
            sparse(np.ones(len(owners.ids)), shares.tally_of_vote, owners.ids, (len(shares.count), owners.n))
        ]

    def chance_from_sums(self, *sums: Array) -> Array:
        return self.shares.from_counts(sums[0])

    def padded(self) -> Statistic:
        return _PaddedConger(self)


class Cohen(Conger):
    def p_value(self, se: Array) -> Array:
        profiles = self.profiles
        return null_test(
            self, profiles.metric.interaction(profiles.slots, *self.shares.sides()) / self.n_subjects
        )


class _PaddedConger(Conger):
    """Pseudo-subjects take the same share of every rater's ratings.

    Of two raters, the first gives a split subject its first category and the second the other.
    Chance disagreement is then a mixture of real with real, real with pseudo and pseudo with pseudo.
    """

    def __init__(self, real: Conger) -> None:
        self.real, self.pseudo = real, PseudoSubjects.of(real.profiles)
        self.n_real = real.total(np.ones(len(real.frequency)))
        slots = real.profiles.slots
        self.pseudo_mass = np.bincount(self.pseudo.first, self.pseudo.frequency, len(slots.ids))
        self.to_pseudo = real.profiles.spread(self.pseudo_mass)
        self.pseudo_total = slots.sum(self.pseudo_mass * self.to_pseudo)
        super().__init__(self.pseudo.added_to(real.profiles, real.split_severity(self.pseudo)))

    def _mixture(self, n: Array, among_real: Array, real_to_pseudo: Array, among_pseudo: Array) -> Array:
        return (n * (n * among_real + 2 * real_to_pseudo) + among_pseudo) / (n + 2) ** 2

    @cached_property
    def chance(self) -> Array:
        shares = self.real.shares
        to_pseudo = self.profiles.slots.sum(shares.summed * self.to_pseudo) / shares.raters.lengths
        return self._mixture(self.n_real, shares.mean_distance, to_pseudo, self.pseudo_total)

    def chance_without(self, amount: Amount) -> Array:
        removal, group = self.real.one_subject_less, self.real.groups.ids
        to_pseudo = removal.summed_dot(self.to_pseudo) / removal.n_raters
        real = self._mixture(
            self.n_real[group] - 1, removal.mean_distance, to_pseudo, self.pseudo_total[group]
        )

        pseudo, profiles = self.pseudo, self.real.profiles
        to_first, to_second = (
            self.n_real[profiles.slots.ids] * profiles.spread(side) + self.to_pseudo
            for side in self.real.shares.sides()
        )
        n, part = self.n_real[pseudo.group] + 2, pseudo.frequency
        lost = (
            to_second[pseudo.first]
            + to_first[pseudo.second]
            - part * profiles.metric.between(pseudo.first, pseudo.second)
        )
        return np.concatenate((real, (n**2 * self.chance[pseudo.group] - part * lost) / (n - part) ** 2))
