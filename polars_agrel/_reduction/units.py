"""Ratings gathered by subject, where one unit stands for all subjects with the same ratings."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace

import numpy as np

from polars_agrel._arrays.keys import factorize, factorize_bags, pack, sort_order, sum_runs
from polars_agrel._arrays.segments import Array, Segments, pick
from polars_agrel._base.caching import cached_property

NOT_RATED = -1
"""In place of a category's code."""


@dataclass
class Units:
    """Units are sorted by group. Their ratings follow one another, sorted by occasion and then rater,
    except under `Detail.COUNTS`."""

    # For each unit
    group: Array
    frequency: Array
    size: Array
    origin: Array
    """The subject's code, if ids are kept; or, after `numbered`, the unit that this one came from."""
    # For each rating
    rater: Array
    value: Array
    """The category's code, or the measurement."""
    truth: Array | None = None
    occasion: Array | None = None
    # For each unit
    cluster: Array | None = None
    """A code that has a meaning only within the unit's group."""

    @classmethod
    def concatenate(cls, parts: Sequence[Units]) -> Units:
        """All parts' units, in the order given."""
        present = [field.name for field in fields(cls) if getattr(parts[0], field.name) is not None]
        return cls(**{name: np.concatenate([getattr(part, name) for part in parts]) for name in present})

    @cached_property
    def rows(self) -> Segments:
        """The unit of each rating."""
        return Segments.of_lengths(self.size)

    @property
    def starts(self) -> Array:
        return self.rows.starts

    @cached_property
    def row_group(self) -> Array:
        return self.rows.per_item(self.group)

    @cached_property
    def row_frequency(self) -> Array:
        return self.rows.per_item(self.frequency)

    def take(self, chosen: Array) -> Units:
        taken, rows = self.rows.items_of(chosen)
        units = self._with(chosen, taken.lengths, rows)
        units.rows = taken
        return units

    def subset(self, groups: slice) -> Units:
        """The units of a run of groups, which are numbered from zero."""
        units = slice(*self.group.searchsorted([groups.start, groups.stop]).tolist())
        size, first_row = self.size[units], int(self.starts[units][:1].sum())
        part = self._with(units, size, slice(first_row, first_row + int(size.sum())))
        return replace(part, group=part.group - groups.start)

    def numbered(self) -> Units:
        return replace(self, origin=np.arange(len(self.size)))

    def where(self, keep: Array) -> Units:
        """Only these ratings, and only the units that still have one."""
        if keep.all():
            return self
        size = sum_runs(keep.astype(np.int32), self.starts).astype(np.int64)
        left = np.flatnonzero(size)
        return self._with(left, size[left], np.flatnonzero(keep))

    def _with(self, units: Array | slice, size: Array, rows: Array | slice) -> Units:
        return Units(
            pick(self.group, units),
            pick(self.frequency, units),
            size,
            pick(self.origin, units),
            pick(self.rater, rows),
            pick(self.value, rows),
            None if self.truth is None else pick(self.truth, rows),
            None if self.occasion is None else pick(self.occasion, rows),
            None if self.cluster is None else pick(self.cluster, units),
        )

    @property
    def paired(self) -> Units:
        """Without the subjects that were rated once."""
        return self._without_single_ratings or self

    @cached_property
    def _without_single_ratings(self) -> Units | None:
        is_paired = self.size > 1
        return None if is_paired.all() else self.take(np.flatnonzero(is_paired))

    def merged(self, *, by_rater: bool) -> Units:
        """One unit for each pattern of ratings in a cluster. Unless `by_rater`, raters are forgotten."""
        return self._merged(by_rater)[0]

    def merged_across_clusters(self, *, by_rater: bool) -> tuple[Units, Array]:
        """One unit for each pattern of ratings in a group, and the new unit of each of these."""
        return replace(self, cluster=None)._merged(by_rater)

    def _merged(self, by_rater: bool) -> tuple[Units, Array]:
        if not len(self.size):
            return self, np.arange(0)
        codes = self.value
        if by_rater:
            # Keys may not be negative, and a rating or a true label that is missing is -1.
            parts = (self.occasion, self.truth, self.rater, self.value)
            codes = pack(*(p.astype(np.int64) + 1 if p.min() < 0 else p for p in parts if p is not None))
        apart = self.group if self.cluster is None else pack(self.group, factorize(self.cluster)[0])
        ids, examples = factorize_bags(apart, self.starts, codes, int(self.size.max()))
        if 2 * len(examples) > len(ids):
            # Where few merge, they keep their order, so that their ratings are read straight through.
            place = np.full(len(ids), -1)
            place[examples] = 0
            kept = np.flatnonzero(place == 0)
            kept = kept.take(sort_order(apart.take(kept)))
            place[kept] = np.arange(len(kept))
            ids, examples = place.take(examples).take(ids), kept
        merged = self.take(examples)
        merged.frequency = np.bincount(ids, self.frequency)
        return merged, ids
