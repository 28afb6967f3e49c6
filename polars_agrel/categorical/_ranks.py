"""Mid-ranks as a term. Every rank moves when a subject is deleted, so its totals have their own updates."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from polars_agrel._arrays.keys import bound, factorize, pack
from polars_agrel._arrays.segments import Array, Segments, blocks, sparse
from polars_agrel._inference.totals import Amount, Removal
from polars_agrel._inference.vectors import Entries
from polars_agrel.categorical._profiles import Profiles


class RankTotal(NamedTuple):
    squared_differences: Array
    """Σ o_kl (r_k − r_l)², over the coincidences o and the mid-ranks r."""
    cubes: Array
    """Σ n_k³, over the categories' counts."""


class Ranks:
    def __init__(self, subjects: Profiles) -> None:
        self.subjects, self.counts = subjects, subjects.counts.entries
        self._cells = low, high = subjects.cells.pairs("ordinal alpha")
        owners = Segments(subjects.cells.ids[low], subjects.cells.n)
        per_pair = 2 * subjects.severity / (subjects.size - 1)
        pair, examples = factorize(pack(subjects.slot[low], subjects.slot[high]))
        self.coincidences = Entries(
            owners,
            Segments(pair, len(examples)),
            subjects.count[low] * subjects.count[high] * per_pair[owners.ids],
        )
        # The distinct pairs of slots that coincide.
        self.low, self.high = subjects.slot[low[examples]], subjects.slot[high[examples]]
        self._groups = Segments(subjects.slots.ids[self.low], subjects.groups.n)
        self.height = len(examples) + self.counts.columns.n

    def _from_sums(self, counts: Array, coincidences: Array) -> RankTotal:
        slots = self.subjects.slots
        rank = slots.midsum(counts)
        differences = self._groups.sum(coincidences * (rank[self.high] - rank[self.low]) ** 2)
        return RankTotal(differences, slots.sum(counts**3))

    def total(self, frequency: Array) -> RankTotal:
        return self._from_sums(self.counts.total(frequency), self.coincidences.total(frequency))

    def without(self, whole: RankTotal, removal: Removal) -> RankTotal:
        if removal.rows is not None:
            return self._without_sets(removal)
        subjects, amount = self.subjects, removal.amount
        cell_amount = amount[subjects.cells.ids] if isinstance(amount, np.ndarray) else amount
        before, lost = subjects.uses[subjects.slot], cell_amount * subjects.count
        return RankTotal(
            whole.squared_differences[removal.group] - self._lost_differences(amount, cell_amount),
            whole.cubes[removal.group] - subjects.cells.sum(lost * (3 * before * (before - lost) + lost**2)),
        )

    def _without_sets(self, removal: Removal) -> RankTotal:
        """Ranked afresh. A column of sums serves one scenario of every group at once."""
        order = removal.group.argsort(kind="stable")
        place = np.empty(len(order), np.int64)
        place[order] = Segments(removal.group[order], self.subjects.groups.n).positions
        amount, sides = np.broadcast_to(removal.amount, len(place)), []
        for term in (self.counts, self.coincidences):
            lost = term.lost_in(removal)
            scenario, shape = lost.rows.ids, (bound(place), term.columns.n)
            by_place = sparse(lost.value * amount[scenario], place[scenario], lost.columns.ids, shape)
            sides.append((term.total(self.subjects.frequency)[:, None], by_place))
        found = np.empty((2, len(place)))
        for places in blocks(np.full(bound(place), self.height)):
            totals = self._from_sums(*(whole - lost[places].T.toarray(order="C") for whole, lost in sides))
            chosen = np.flatnonzero((place >= places.start) & (place < places.stop))
            found[:, chosen] = np.array(totals)[:, removal.group[chosen], place[chosen] - places.start]
        return RankTotal(*found)

    def _lost_differences(self, amount: Amount, cell_amount: Amount) -> Array:
        """Ranks fall by `amount` times the subject's own mid-ranks, so the sum is a quadratic in it."""
        subjects, (low, high), pairs = self.subjects, self._cells, self.coincidences
        slope, bend_alone, bend_together = self._response()
        linear = subjects.cells.sum(subjects.count * slope[subjects.slot])
        quadratic = subjects.cells.sum(subjects.count**2 * bend_alone[subjects.slot]) + pairs.rows.sum(
            2 * subjects.count[low] * subjects.count[high] * bend_together[pairs.columns.ids]
        )
        rank = subjects.rank[subjects.slot] - cell_amount * subjects.cells.midsum(subjects.count)
        own = pairs.rows.sum(pairs.value * (rank[high] - rank[low]) ** 2)
        return amount * (2 * linear - amount * quadratic + own)

    def _response(self) -> tuple[Array, Array, Array]:
        """With L the Laplacian of the coincidences and s the ranks' response to one rating: sLr and sLs."""
        slots, low, high = self.subjects.slots, self.low, self.high
        every, weight = np.arange(len(slots.ids)), self.coincidences.total(self.subjects.frequency)
        ends = Segments(np.concatenate((low, high)), len(every))
        pull = weight * (self.subjects.rank[high] - self.subjects.rank[low])
        slope = -slots.midsum(ends.sum(np.concatenate((-pull, pull))))
        bend = _signed_sums(
            np.concatenate((every, low, high)),
            slots.positions[np.concatenate((every, high, low))],
            np.concatenate((ends.sum(np.concatenate((weight, weight))), -weight, -weight)),
        )
        return slope, bend[: len(every)] / 4, bend[len(every) : len(every) + len(low)] / 4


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
