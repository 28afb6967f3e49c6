"""Roberts and McNamee's kappas and correlations for pairs of categories, and their intervals."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from polars_agrel._arrays.keys import count_pairs, factorize, pack, scramble
from polars_agrel._arrays.segments import Array, Segments
from polars_agrel._base import size_limits
from polars_agrel._base.caching import cached_property
from polars_agrel._inference.statistic import Amount, Statistic
from polars_agrel._ratings.model import Ratings

if TYPE_CHECKING:
    from scipy.sparse import csr_array

# A share this close to 0 or 1 is exactly that, less rounding: one rating in a billion is further away.
_EDGE = 1e-13


def _inside(share: Array) -> Array:
    return np.where((share > _EDGE) & (share < 1 - _EDGE), share, np.nan)


def interclass(together: Array, first: Array, second: Array) -> Array:
    return 1 - together / (_inside(first) * _inside(second))


def correlation(together: Array, first: Array, second: Array) -> Array:
    """Of a category with itself, this is its kappa."""
    first, second = _inside(first), _inside(second)
    return (together - first * second) / np.sqrt((first * (1 - first)) * (second * (1 - second)))


def correlation_bounds(first: Array, second: Array) -> tuple[Array, Array]:
    odds = [_inside(share) / (1 - share) for share in (first, second)]
    return -np.sqrt(odds[0] * odds[1]), np.sqrt(np.minimum(*odds) / np.maximum(*odds))


@dataclass(frozen=True)
class PairRows:
    """For each two categories that a group used, its subjects by size and ratings in each of the two."""

    group: Array
    first: Array
    second: Array
    pairs: Segments
    frequency: Array
    counts: Array
    """Three rows: the subject's ratings in all, in the first category and in the second."""

    @classmethod
    def of(cls, ratings: Ratings) -> PairRows:
        units = ratings.units.paired
        unit, category, held = count_pairs(units.rows.ids, units.value)
        size, frequency = units.size[unit], units.frequency[unit]
        slot, examples = factorize(pack(units.group[unit], category))
        slots = Segments(units.group[unit][examples], ratings.n_groups)
        low, high = slots.pairs("the intervals of the kappa matrix")
        first_pair = np.searchsorted(low, np.arange(len(examples)))

        def rows(a: Array, b: Array, weight: Array, size: Array, in_a: Array, in_b: Array) -> Array:
            lesser, greater = np.minimum(a, b), np.maximum(a, b)
            pair = first_pair[lesser] + greater - lesser - 1
            return np.stack(
                (pair, weight, size, np.where(a < b, in_a, in_b), np.where(a < b, in_b, in_a))
            ).astype(np.int64)

        # Count each category's subjects as lacking every other category, then move those that hold both.
        kind, sample = factorize(pack(slot, size, held))
        size_limits.PAIRS.check(
            slots.lengths[slots.ids[slot[sample]]].sum(),
            "the intervals of the kappa matrix",
            "pass `ci=None`",
        )
        copies, other = slots.items_of(slots.ids[slot[sample]])
        is_other = other != slot[sample][copies.ids]
        kinds, other = copies.ids[is_other], other[is_other]
        one, two = Segments(unit, len(units.size)).pairs("the intervals of the kappa matrix")
        alone, moved, sizes, none = sample[kinds], frequency[one], size[one], np.zeros(len(one), np.int64)
        of_kind = np.bincount(kind, frequency)[kinds]
        found = np.hstack(
            (
                rows(slot[alone], other, of_kind, size[alone], held[alone], 0 * alone),
                rows(slot[one], slot[two], moved, sizes, held[one], held[two]),
                rows(slot[one], slot[two], -moved, sizes, held[one], none),
                rows(slot[one], slot[two], -moved, sizes, none, held[two]),
            )
        )
        # Subjects with neither category are alike whatever their size.
        neither = ratings.counts["n_subjects"][slots.ids[low]] - np.bincount(found[0], found[1], len(low))
        zero = np.zeros(len(low), np.int64)
        found = np.hstack((found, rows(low, high, neither, zero + 2, zero, zero)))
        ids, merged = factorize(pack(found[0], *found[2:]))
        total = np.bincount(ids, found[1], len(merged))
        found = found[:, merged[total > 0]]
        return cls(
            slots.ids[low],
            category[examples][low],
            category[examples][high],
            Segments(found[0], len(low)),
            total[total > 0],
            found[2:],
        )

    def keys(self, ratings: Ratings) -> list[tuple[Any, ...]]:
        keys, labels = ratings.group_keys(), ratings.labels.to_list()
        return [
            (*keys[g], labels[a], labels[b])
            for g, a, b in zip(self.group, self.first, self.second, strict=True)
        ]


class PairStatistic(Statistic):
    def __init__(
        self, formula: Callable[..., Array], groups: Segments, frequency: Array, counts: Array
    ) -> None:
        self.formula, self.groups, self.frequency, self.counts = formula, groups, frequency, counts
        size, first, second = counts.astype(float)
        self.terms = [np.ones(len(size)), first * second / (size * (size - 1)), first / size, second / size]
        self.sums = [groups.sum(frequency * term) for term in self.terms]
        self.n_subjects = self.sums[0]
        self.estimate = self.from_sums(*self.sums)

    @cached_property
    def lowest(self) -> Array:
        return np.full(self.groups.n, -1.0 if self.formula is correlation else -np.inf)

    def from_sums(self, *sums: Array) -> Array:
        return self.formula(*(total / sums[0] for total in sums[1:]))

    def without(self, amount: Amount) -> Array:
        return self.from_sums(
            *(
                total[self.groups.ids] - amount * term
                for total, term in zip(self.sums, self.terms, strict=True)
            )
        )

    def features(self) -> list[csr_array]:
        return [self.groups.adder(term) for term in self.terms]

    def subset(self, groups: slice) -> Statistic:
        rows, kept = self.groups.cut(groups)
        return PairStatistic(self.formula, kept, self.frequency[rows], self.counts[:, rows])

    def fingerprints(self) -> Array:
        return scramble(self.counts[0] << 40 | self.counts[1] << 20 | self.counts[2], 0)
