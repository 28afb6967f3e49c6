"""The distance between raters' shares once some ratings are taken away, without adding them up again."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from polars_agrel._arrays.keys import run_heads
from polars_agrel._arrays.segments import Array, Segments, blocks, sparse
from polars_agrel._base import size_limits
from polars_agrel._base.caching import cached_property
from polars_agrel._inference.totals import Removal
from polars_agrel._inference.vectors import Entries

if TYPE_CHECKING:
    from scipy.sparse import csr_array

    from polars_agrel.categorical._rater_counts import RaterShares


def over_pairs(total: Array, n_raters: Array) -> Array:
    return total / np.where(n_raters > 1, n_raters * (n_raters - 1), np.nan)


class SharesWithout:
    """The summed shares shift by multiples of some raters' shares, less the ratings that they lose."""

    def __init__(self, shares: RaterShares, removal: Removal, lost: Entries) -> None:
        self.shares, self.tallies, self.group, self.entries = shares, shares.tallies, removal.group, lost.rows
        self.tally, self.slot = lost.columns.ids, shares.tallies.by_slot.ids[lost.columns.ids]
        amount = removal.amount
        self.amount = lost.value * (amount[lost.rows.ids] if isinstance(amount, np.ndarray) else amount)
        rater = self.tallies.by_rater.ids[self.tally]
        heads = run_heads(rater) | run_heads(lost.rows.ids)
        # A loss is what one rater loses in one scenario.
        self.losses = Segments.of_runs(heads)
        self.scenarios, self.rater = Segments(lost.rows.ids[heads], lost.rows.n), rater[heads]
        n_lost = self.losses.sum(self.amount)
        left = shares.n[self.rater] - n_lost
        stays = left.real > 0.5
        self.per_left = stays / np.where(stays, left, 1)
        self.rater_gain = np.where(stays, n_lost * self.per_left, -1)
        self.slot_loss = self.amount * self.per_left[self.losses.ids]
        self.n_raters = shares.n_raters[self.group] - self.scenarios.sum(~stays)

    def summed_dot(self, by_slot: Array) -> Array:
        """For each scenario, the dot product of a vector with the summed shares that remain."""
        tallies = self.tallies
        by_rater = tallies.by_rater.sum(self.shares.share * by_slot[tallies.by_slot.ids])
        change = self.scenarios.sum(self.rater_gain * by_rater[self.rater])
        change -= self.entries.sum(self.slot_loss * by_slot[self.slot])
        return tallies.raters.sum(by_rater)[self.group] + change

    @cached_property
    def between_raters(self) -> Array:
        shares, tallies = self.shares, self.tallies
        to_all = tallies.spread(shares.summed)
        everyone = 2 * self.summed_dot(to_all) - tallies.slots.sum(shares.summed * to_all)[self.group]
        to_own = tallies.metric.spread(tallies.by_rater, tallies.by_slot.ids, shares.share)
        own = tallies.by_rater.sum(shares.share * to_own)
        n = shares.n[self.rater]
        remaining = n * (n * own[self.rater] - 2 * self.losses.sum(self.amount * to_own[self.tally]))
        # An imaginary amount asks only for the slope, to which the squared terms add nothing.
        if self.amount.dtype.kind != "c":
            everyone += self._shift_squared()
            if self.losses.n < len(self.tally):
                remaining += tallies.metric.total(self.losses, self.slot, self.amount)
        change = self.scenarios.sum(remaining * self.per_left**2 - own[self.rater])
        return over_pairs(everyone - tallies.raters.sum(own)[self.group] - change, self.n_raters)

    def _shift_squared(self) -> Array:
        """The metric's quadratic form of each scenario's shift, multiplied out in the cheaper order."""
        tallies, n = self.tallies, self.entries.n
        of_raters = sparse(self.rater_gain, self.scenarios.ids, self.rater, (n, tallies.by_rater.n))
        of_slots = sparse(self.slot_loss, self.entries.ids, self.slot, (n, tallies.by_slot.n))
        category_steps = self.scenarios.sum(tallies.by_rater.lengths[self.rater])
        rater_steps = len(self.rater) * float(tallies.raters.lengths.max(initial=0))
        # A step over categories is sparse, and costs about four of the dense steps over raters.
        size_limits.CONGER_STEPS.check(
            min(4 * category_steps.sum(), rater_steps),
            "Conger's kappa with this many raters and categories",
            "pass `ci=None`, or use `fleiss_kappa`",
        )
        if rater_steps < 4 * category_steps.sum() and rater_steps > size_limits.BLOCK / 16:
            return self._through_raters(of_raters, of_slots)
        parts = [
            self._squared(of_raters[rows] @ self.shares.matrix - of_slots[rows])
            for rows in blocks(category_steps)
        ]
        return np.concatenate(parts) if parts else np.zeros(0)

    def _squared(self, masses: csr_array) -> Array:
        rows = Segments.of_lengths(np.diff(masses.indptr))
        return self.tallies.metric.total(rows, masses.indices, masses.data)

    def _through_raters(self, of_raters: csr_array, of_slots: csr_array) -> Array:
        shares, tallies, total = self.shares, self.tallies, self._squared(of_slots)
        place, slots = tallies.raters.positions, tallies.by_slot
        height = max(self.entries.n, slots.n, tallies.by_rater.n)
        by_place = sparse(shares.share, slots.ids, place[tallies.by_rater.ids], (slots.n, place.max() + 1))
        order = place[self.rater].argsort(kind="stable")
        sorted_place = place[self.rater][order]
        for places in blocks(np.full(by_place.shape[1], height)):
            to_rater = tallies.spread(by_place[:, places].toarray())
            chosen = order[slice(*sorted_place.searchsorted([places.start, places.stop]))]
            scenario, row = np.unique(self.scenarios.ids[chosen], return_inverse=True)
            cross = of_raters[scenario] @ (shares.matrix @ to_rater) - 2 * (of_slots[scenario] @ to_rater)
            terms = self.rater_gain[chosen] * cross[row, place[self.rater[chosen]] - places.start]
            total[scenario] += np.bincount(row, terms)
        return total
