"""Each rater's own category shares, and their mean distance when some ratings are taken away."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from polars_agrel._arrays.keys import factorize, pack, run_heads
from polars_agrel._arrays.segments import Array, Segments, blocks, sparse
from polars_agrel._base import size_limits
from polars_agrel._base.caching import cached_property
from polars_agrel.categorical.profiles import Profiles

if TYPE_CHECKING:
    from scipy.sparse import csr_array


class RaterShares:
    """A tally is one category of one rater; tallies are sorted by both."""

    def __init__(self, profiles: Profiles) -> None:
        assert profiles.votes is not None
        self.profiles, self.votes = profiles, profiles.votes
        self.raters = self.votes.raters
        self.tally_of_vote, examples = factorize(pack(self.votes.rater, self.votes.slot))
        self.tallies = Segments(self.votes.rater[examples], len(self.raters.ids))
        self.slot = self.votes.slot[examples]
        self.by_slot = Segments(self.slot, len(profiles.category))
        self.count = np.bincount(
            self.tally_of_vote, profiles.frequency[self.votes.profiles.ids], len(examples)
        )
        self.n = self.tallies.sum(self.count)
        self.share = self.count / self.n[self.tallies.ids]
        self.summed = self.by_slot.sum(self.share)
        self.mean_distance = self.from_counts(self.count)

    def from_counts(self, count: Array) -> Array:
        """The mean, over pairs of raters, of the distance between a draw from each one's shares."""
        n = self.tallies.sum(count)
        share = count / np.maximum(n, 1)[self.tallies.ids]
        summed = self.by_slot.sum(share)
        everyone = self.profiles.slots.sum(summed * self.profiles.spread(summed))
        themselves = self.raters.sum(self.profiles.metric.total(self.tallies, self.slot, share))
        return _over_pairs(everyone - themselves, self.raters.sum((n > 0).astype(float)))

    def sides(self) -> tuple[Array, Array]:
        """By slot, the two raters' shares where a group has two, and else the mean shares twice."""
        n_raters = self.raters.lengths[self.profiles.slots.ids]
        is_first = self.raters.positions[self.tallies.ids] == 0
        first, second = (self.by_slot.sum(self.share * side) for side in (is_first, ~is_first))
        mean = self.summed / n_raters
        return np.where(n_raters == 2, first, mean), np.where(n_raters == 2, second, mean)

    @cached_property
    def matrix(self) -> csr_array:
        return sparse(self.share, self.tallies.ids, self.slot, (self.tallies.n, self.by_slot.n))


class _Shift(NamedTuple):
    """A change in the summed shares: multiples of some raters' shares, less some single ratings."""

    of_raters: csr_array
    of_slots: csr_array


class Removal:
    """Scenarios that each take away some ratings. Entries are sorted by scenario and then by tally."""

    def __init__(
        self, shares: RaterShares, group: Array, entries: Segments, tally: Array, amount: Array
    ) -> None:
        self.shares, self.group, self.entries, self.tally, self.amount = shares, group, entries, tally, amount
        rater = shares.tallies.ids[tally]
        heads = run_heads(rater) | run_heads(entries.ids)
        # A loss is what one rater loses in one scenario.
        self.losses = Segments.of_runs(heads)
        self.scenarios, self.rater = Segments(entries.ids[heads], entries.n), rater[heads]
        lost = self.losses.sum(amount)
        left = shares.n[self.rater] - lost
        self.stays = left.real > 0.5
        self.per_left = self.stays / np.where(self.stays, left, 1)
        self.rater_gain = np.where(self.stays, lost * self.per_left, -1)
        self.slot_loss = amount * self.per_left[self.losses.ids]
        self.n_raters = shares.raters.lengths[group] - self.scenarios.sum(~self.stays)

    def summed_dot(self, by_slot: Array) -> Array:
        """For each scenario, the dot product of a vector with the summed shares that remain."""
        shares = self.shares
        by_tally = by_slot[shares.slot]
        by_rater = shares.tallies.sum(shares.share * by_tally)
        change = self.scenarios.sum(self.rater_gain * by_rater[self.rater])
        return (
            shares.raters.sum(by_rater)[self.group]
            + change
            - self.entries.sum(self.slot_loss * by_tally[self.tally])
        )

    @cached_property
    def mean_distance(self) -> Array:
        shares, profiles = self.shares, self.shares.profiles
        to_all = profiles.spread(shares.summed)
        everyone = 2 * self.summed_dot(to_all) - profiles.slots.sum(shares.summed * to_all)[self.group]
        to_own = profiles.metric.spread(shares.tallies, shares.slot, shares.share)
        own = shares.tallies.sum(shares.share * to_own)
        n = shares.n[self.rater]
        remaining = n * (n * own[self.rater] - 2 * self.losses.sum(self.amount * to_own[self.tally]))
        # An imaginary amount asks only for the slope, to which the squared terms add nothing.
        if self.amount.dtype.kind != "c":
            everyone += self._shift_squared()
            if self.losses.n < len(self.tally):
                remaining += profiles.metric.total(self.losses, shares.slot[self.tally], self.amount)
        change = self.scenarios.sum(remaining * self.per_left**2 - own[self.rater])
        return _over_pairs(everyone - shares.raters.sum(own)[self.group] - change, self.n_raters)

    def _shift_squared(self) -> Array:
        """The metric's quadratic form of each scenario's shift, multiplied out in the cheaper order."""
        shares, n = self.shares, self.entries.n
        shift = _Shift(
            sparse(self.rater_gain, self.scenarios.ids, self.rater, (n, shares.tallies.n)),
            sparse(self.slot_loss, self.entries.ids, shares.slot[self.tally], (n, shares.by_slot.n)),
        )
        category_steps = self.scenarios.sum(shares.tallies.lengths[self.rater])
        rater_steps = len(self.rater) * float(shares.raters.lengths.max(initial=0))
        # A step over categories is sparse, and costs about four of the dense steps over raters.
        size_limits.CONGER_STEPS.check(
            min(4 * category_steps.sum(), rater_steps),
            "Conger's kappa with this many raters and categories",
            "pass `ci=None`, or use `fleiss_kappa`",
        )
        if rater_steps < 4 * category_steps.sum() and rater_steps > size_limits.BLOCK / 16:
            return self._through_raters(shift)
        parts = [
            self._squared(shift.of_raters[rows] @ shares.matrix - shift.of_slots[rows])
            for rows in blocks(category_steps)
        ]
        return np.concatenate(parts) if parts else np.zeros(0)

    def _squared(self, masses: csr_array) -> Array:
        rows = Segments.of_lengths(np.diff(masses.indptr))
        return self.shares.profiles.metric.total(rows, masses.indices, masses.data)

    def _through_raters(self, shift: _Shift) -> Array:
        shares, total = self.shares, self._squared(shift.of_slots)
        place = shares.raters.positions
        height = max(self.entries.n, shares.by_slot.n, shares.tallies.n)
        by_place = sparse(
            shares.share, shares.slot, place[shares.tallies.ids], (shares.by_slot.n, place.max() + 1)
        )
        order = place[self.rater].argsort(kind="stable")
        sorted_place = place[self.rater][order]
        for places in blocks(np.full(by_place.shape[1], height)):
            to_rater = shares.profiles.spread(by_place[:, places].toarray())
            chosen = order[slice(*sorted_place.searchsorted([places.start, places.stop]))]
            scenario, row = np.unique(self.scenarios.ids[chosen], return_inverse=True)
            cross = shift.of_raters[scenario] @ (shares.matrix @ to_rater) - 2 * (
                shift.of_slots[scenario] @ to_rater
            )
            terms = self.rater_gain[chosen] * cross[row, place[self.rater[chosen]] - places.start]
            total[scenario] += np.bincount(row, terms)
        return total


def _over_pairs(total: Array, n_raters: Array) -> Array:
    return total / np.where(n_raters > 1, n_raters * (n_raters - 1), np.nan)
