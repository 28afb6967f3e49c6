"""Rows become units: gathered by subject, and merged as far as the statistic allows."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from polars_agrel._arrays.keys import (
    distinct_pairs,
    factorize,
    is_sorted,
    pack,
    run_heads,
    run_lengths,
    sort_order,
)
from polars_agrel._arrays.segments import Array
from polars_agrel._reduction.detail import Detail
from polars_agrel._reduction.ordering import by_subject
from polars_agrel._reduction.partition import ROWS_PER_PART, Partition
from polars_agrel._reduction.rows import Rows
from polars_agrel._reduction.threads import Threads
from polars_agrel._reduction.units import NOT_RATED, Units

PARTS_PER_MERGE = 16


class Gathered(NamedTuple):
    units: Units
    roster: tuple[Array, Array]
    """The distinct (group, rater) pairs."""
    duplicates: list[Rows]
    """The ratings beyond a rater's first of a subject on an occasion."""


@dataclass(frozen=True)
class Gathering:
    detail: Detail
    has_raters: bool
    threads: Threads

    def run(self, batches: list[Rows]) -> Gathered:
        if sum(len(rows.group) for rows in batches) < ROWS_PER_PART:
            gathered = self._gather(Rows.concatenate(batches))
        else:
            gathered = self._gather_in_parts(batches)
        if gathered.units.cluster is not None:
            gathered.units.cluster = factorize(gathered.units.cluster)[0]
        return gathered

    def _gather_in_parts(self, batches: list[Rows]) -> Gathered:
        partition = Partition.choose(batches)
        nothing = batches[0].take(np.arange(0))
        split = self.threads.map(partition.split, batches)

        def gather(part: int) -> Gathered:
            return self._gather(
                Rows.concatenate([batch.pop(part) for batch in split if part in batch] or [nothing])
            )

        parts = range(partition.n_parts)
        if partition.key == "group":
            return _joined(self.threads.map(gather, parts))
        done: list[Gathered] = []
        for first in parts[::PARTS_PER_MERGE]:
            done += self.threads.map(gather, parts[first : first + PARTS_PER_MERGE])
            # Merging whenever the new outweighs the old bounds both memory and repeated work.
            held = [len(part.units.size) for part in done]
            if first + PARTS_PER_MERGE >= len(parts) or 2 * held[0] < sum(held):
                units, roster, duplicates = _joined(done)
                done = [Gathered(self._compress(units), distinct_pairs(*roster), duplicates)]
        return done[0]

    def _compress(self, units: Units) -> Units:
        if self.detail in (Detail.COUNTS, Detail.RATERS, Detail.UNRATED_ROWS):
            return units.merged(by_rater=self.detail is not Detail.COUNTS)
        key = pack(units.group, units.origin) if self.detail is Detail.SUBJECT_IDS else units.group
        return units if is_sorted(key) else units.take(sort_order(key))

    def _gather(self, rows: Rows) -> Gathered:
        voter = rows.rater if rows.occasion is None else pack(rows.occasion, rows.rater)
        if self.detail is Detail.UNRATED_ROWS:
            voter = pack(voter, (rows.value != NOT_RATED).view(np.int8))
        ordering = by_subject(rows, voter)
        starts = np.flatnonzero(ordering.heads)
        firsts = starts if ordering.order is None else ordering.order.take(starts)
        units = Units(
            rows.group.take(firsts).astype(np.int64),
            np.ones(len(starts)),
            run_lengths(starts, len(voter)),
            rows.subject.take(firsts),
            ordering.apply(rows.rater),
            ordering.apply(rows.value),
            None if rows.truth is None else ordering.apply(rows.truth),
            None if rows.occasion is None else ordering.apply(rows.occasion),
            None if rows.cluster is None else rows.cluster.take(firsts),
        )
        duplicates = []
        if self.has_raters:
            is_new = ordering.heads | run_heads(units.rater if voter is rows.rater else ordering.apply(voter))
            if self.detail is Detail.UNRATED_ROWS:
                is_new |= units.value == NOT_RATED
            if not is_new.all():
                duplicates = [rows.take(ordering.apply(np.arange(len(voter)))[~is_new])]
        return Gathered(self._compress(units), distinct_pairs(rows.group, rows.rater), duplicates)


def _joined(parts: list[Gathered]) -> Gathered:
    group, rater = (np.concatenate(side) for side in zip(*(part.roster for part in parts), strict=True))
    duplicates = [rows for part in parts for rows in part.duplicates]
    return Gathered(Units.concatenate([part.units for part in parts]), (group, rater), duplicates)
