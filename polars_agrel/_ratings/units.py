"""Ratings gathered by subject, where one unit stands for all subjects with the same ratings."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace

import numpy as np

from polars_agrel._arrays.keys import factorize_bags, pack
from polars_agrel._arrays.segments import Array, Segments
from polars_agrel._base.caching import cached_property


@dataclass
class Units:
    """Units are sorted by group. Their ratings follow one another, sorted by rater."""

    # For each unit
    group: Array
    frequency: Array
    size: Array
    origin: Array
    """The subject's code or, after `numbered`, the unit that this one came from."""
    # For each rating
    rater: Array
    value: Array
    """The category's code, or the measurement."""
    extra: Array | None = None

    @classmethod
    def concatenate(cls, parts: Sequence[Units]) -> Units:
        """All parts' units, in the order given."""
        present = [field.name for field in fields(cls) if getattr(parts[0], field.name) is not None]
        return cls(**{name: np.concatenate([getattr(part, name) for part in parts]) for name in present})

    @cached_property
    def rows(self) -> Segments:
        """The unit of each rating."""
        return Segments.of_lengths(self.size)

    @cached_property
    def starts(self) -> Array:
        return self.size.cumsum() - self.size

    @cached_property
    def row_group(self) -> Array:
        return self.group.repeat(self.size)

    @cached_property
    def row_frequency(self) -> Array:
        return self.frequency.repeat(self.size)

    def take(self, chosen: Array) -> Units:
        size = self.size[chosen]
        rows = (self.starts[chosen] - (size.cumsum() - size)).repeat(size)
        rows += np.arange(len(rows))
        return self._with(chosen, size, rows)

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
        size = np.bincount(self.rows.ids[keep], minlength=len(self.size))
        left = np.flatnonzero(size)
        return self._with(left, size[left], np.flatnonzero(keep))

    def _with(self, units: Array | slice, size: Array, rows: Array | slice) -> Units:
        return Units(
            self.group[units],
            self.frequency[units],
            size,
            self.origin[units],
            self.rater[rows],
            self.value[rows],
            None if self.extra is None else self.extra[rows],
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
        """One unit for each pattern of ratings. Unless `by_rater`, who gave which is forgotten."""
        if not len(self.size):
            return self
        if by_rater:
            # Keys may not be negative, and a rating or a true label that is missing is -1.
            codes = pack(self.rater, self.value.astype(np.int64) + 1 if self.value.min() < 0 else self.value)
            if self.extra is not None:
                codes = pack(self.extra.astype(np.int64) + 1, codes)
        else:
            codes = self.value
        ids, examples = factorize_bags(self.group, self.starts, codes, int(self.size.max()))
        merged = self.take(examples)
        merged.frequency = np.bincount(ids, self.frequency)
        return merged
