"""Coded ratings, before they are gathered by subject."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from polars_agrel._arrays.segments import Array


class Rows(NamedTuple):
    subject: Array
    """A number for the subject, or the first word of its hash."""
    subject_check: Array | None
    """The second word of the subject's hash."""
    group: Array
    rater: Array
    value: Array
    truth: Array | None
    occasion: Array | None
    cluster: Array | None

    @classmethod
    def concatenate(cls, parts: Sequence[Rows]) -> Rows:
        if len(parts) == 1:
            return parts[0]
        return cls._make(
            None if pieces[0] is None else np.concatenate(pieces) for pieces in zip(*parts, strict=True)
        )

    def reordered(self, order: Array) -> Rows:
        """In place where the arrays are our own: memory that one thread frees, another cannot reuse."""

        def move(values: Array) -> Array:
            if not values.flags.writeable:
                return values.take(order)
            values[:] = values.take(order)
            return values

        return Rows._make([None if values is None else move(values) for values in self])

    def take(self, rows: Array | slice) -> Rows:
        if isinstance(rows, slice):
            return Rows._make([None if values is None else values[rows] for values in self])
        return Rows._make([None if values is None else values.take(rows) for values in self])
