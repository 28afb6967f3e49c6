"""Krippendorff's ordinal alpha: interval alpha on mid-ranks, which move when a subject is deleted."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from polars_agrel._arrays.keys import bound, factorize, pack
from polars_agrel._arrays.segments import Array, Segments, sparse
from polars_agrel._base.caching import cached_property
from polars_agrel._inference.statistic import Amount
from polars_agrel.categorical.chance import Alpha
from polars_agrel.categorical.metrics import Quadratic
from polars_agrel.categorical.pseudo import PseudoSubjects

if TYPE_CHECKING:
    from scipy.sparse import csr_array


class OrdinalAlpha(Alpha):
    """Distances here are in squared ranks; `agreements` scales them for the report."""

    is_biased = True

    @cached_property
    def _rank(self) -> Array:
        return self.profiles.slots.midsum(self.pooled.slot_mass)

    @cached_property
    def _cell_pairs(self) -> tuple[Array, Array, Segments]:
        """Every two cells of a profile, and that profile."""
        cells = self.profiles.cells
        low, high = cells.pairs("ordinal alpha")
        return low, high, Segments(cells.ids[low], cells.n)

    @cached_property
    def _coincidence(self) -> Array:
        low, high, owners = self._cell_pairs
        profiles = self.profiles
        return (
            2
            * profiles.count[low]
            * profiles.count[high]
            * (profiles.severity / (profiles.size - 1))[owners.ids]
        )

    @cached_property
    def _slot_pairs(self) -> tuple[Array, Array, Segments]:
        """The distinct pairs of slots that coincide, and which of them each pair of cells is."""
        low, high = (self.profiles.slot[cells] for cells in self._cell_pairs[:2])
        ids, examples = factorize(pack(low, high))
        return low[examples], high[examples], Segments(ids, len(examples))

    @cached_property
    def _coincidences(self) -> Array:
        return self._slot_pairs[2].sum(self._coincidence * self.frequency[self._cell_pairs[2].ids])

    def _distance_sum(self, coincidences: Array, rank: Array) -> Array:
        low, high, _ = self._slot_pairs
        groups = Segments(self.profiles.slots.ids[low], self.groups.n)
        return groups.sum(coincidences * (rank[high] - rank[low]) ** 2)

    @cached_property
    def distance_sum(self) -> Array:
        return self._distance_sum(self._coincidences, self._rank)

    def distance_without(self, amount: Amount) -> Array:
        """Ranks fall by `amount` times the profile's own mid-ranks, so the sum is a quadratic in it."""
        profiles, (low, high, owners) = self.profiles, self._cell_pairs
        slope, bend_alone, bend_together = self._response
        linear = profiles.cells.sum(profiles.count * slope[profiles.slot])
        quadratic = profiles.cells.sum(profiles.count**2 * bend_alone[profiles.slot]) + owners.sum(
            2 * profiles.count[low] * profiles.count[high] * bend_together[self._slot_pairs[2].ids]
        )
        cell_amount = amount[profiles.cells.ids] if isinstance(amount, np.ndarray) else amount
        rank = self._rank[profiles.slot] - cell_amount * profiles.cells.midsum(profiles.count)
        own = owners.sum(self._coincidence * (rank[high] - rank[low]) ** 2)
        return self.distance_sum[self.groups.ids] - amount * (2 * linear - amount * quadratic + own)

    @cached_property
    def _response(self) -> tuple[Array, Array, Array]:
        """With L the Laplacian of the coincidences and s the ranks' response to one rating: sLr and sLs."""
        slots, (low, high, _), weight = self.profiles.slots, self._slot_pairs, self._coincidences
        every = self.profiles.every_slot
        ends = Segments(np.concatenate((low, high)), len(every))
        pull = weight * (self._rank[high] - self._rank[low])
        slope = -slots.midsum(ends.sum(np.concatenate((-pull, pull))))
        bend = _signed_sums(
            np.concatenate((every, low, high)),
            slots.positions[np.concatenate((every, high, low))],
            np.concatenate((ends.sum(np.concatenate((weight, weight))), -weight, -weight)),
        )
        return slope, bend[: len(every)] / 4, bend[len(every) : len(every) + len(low)] / 4

    def distance_feature(self) -> csr_array:
        pairs, owners = self._slot_pairs[2], self._cell_pairs[2]
        return sparse(self._coincidence, pairs.ids, owners.ids, (pairs.n, owners.n))

    def distance_from_sums(self, distance: Array, *chance_sums: Array) -> Array:
        return self._distance_sum(distance, self.profiles.slots.midsum(chance_sums[0]))

    @staticmethod
    def _rank_spread(n: Array, cubes: Array) -> Array:
        """The mean squared difference of two mid-ranks, from the sum of the cubed category totals."""
        return (n**3 - cubes) / (6 * (n - 1))

    @cached_property
    def chance(self) -> Array:
        return self.chance_from_sums(self.pooled.slot_mass)

    def chance_without(self, amount: Amount) -> Array:
        profiles, totals, group = self.profiles, self.pooled.slot_mass, self.groups.ids
        cell_amount = amount[profiles.cells.ids] if isinstance(amount, np.ndarray) else amount
        before, lost = totals[profiles.slot], cell_amount * profiles.count
        change = profiles.cells.sum(lost * (3 * before * (before - lost) + lost**2))
        cubes = profiles.slots.sum(totals**3)[group] - change
        return self._rank_spread(self.pooled.mass[group] - amount * profiles.size, cubes)

    def chance_from_sums(self, *sums: Array) -> Array:
        return self._rank_spread(self.profiles.slots.sum(sums[0]), self.profiles.slots.sum(sums[0] ** 3))

    @cached_property
    def _greatest(self) -> Array:
        slots = self.profiles.slots
        return (slots.max(self._rank) - slots.min(self._rank)) ** 2

    def agreements(self) -> tuple[Array, Array]:
        return 1 - self.observed / self._greatest, 1 - self.chance / self._greatest

    @cached_property
    def _metric(self) -> Quadratic:
        return Quadratic(self._rank / np.sqrt(self._greatest)[self.profiles.slots.ids])

    def cell_distances(self) -> Array:
        return self._metric.spread(self.profiles.cells, self.profiles.slot, self.profiles.count)

    def split_severity(self, pseudo: PseudoSubjects) -> Array:
        return pseudo.severity(self.profiles, self._metric, whole_scale=False)


def _signed_sums(row: Array, column: Array, weight: Array) -> Array:
    """For each point, the sum of weight × sign(row difference) × sign(column difference) over all.

    The weights of each column must add up to zero within a group. Two columns first differ in one
    bit, so one sorted pass for each bit visits every pair, in place of a dense square.
    """
    sums = np.zeros(len(row))
    for bit in range(bound(column).bit_length()):
        is_right = (column >> bit) & 1 == 1
        ids, examples = factorize(pack(column >> (bit + 1), row))
        left, right = (np.bincount(ids, weight * side, len(examples)) for side in (~is_right, is_right))
        sums += np.where(is_right, (2 * left.cumsum() - left)[ids], (right - 2 * right.cumsum())[ids])
    return sums
