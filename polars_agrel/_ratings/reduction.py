"""The last step of the plan: batches become checked ratings, gathered by subject and compressed."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto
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
from polars_agrel._ratings.batches import Batch
from polars_agrel._ratings.columns import Columns
from polars_agrel._ratings.faults import Duplicates, check_ids, check_names
from polars_agrel._ratings.model import Ratings
from polars_agrel._ratings.ordering import by_subject
from polars_agrel._ratings.partition import ROWS_PER_PART, Partition
from polars_agrel._ratings.recoding import Codebook, Rows, recode
from polars_agrel._ratings.scale import NOT_RATED, Scale
from polars_agrel._ratings.units import Units
from polars_agrel._reduction.threads import Threads

PARTS_PER_MERGE = 16


class Detail(Enum):
    """How much a statistic needs to know; the less, the more the ratings compress."""

    COUNTS = auto()
    RATERS = auto()
    UNRATED_ROWS = auto()
    """As `RATERS`, and a subject's rows with no rating stay, each before any rating by its rater."""
    SUBJECTS = auto()
    SUBJECT_IDS = auto()


class _Gathered(NamedTuple):
    units: Units
    roster: tuple[Array, Array]
    duplicates: list[Rows]


@dataclass(frozen=True)
class Reduction:
    columns: Columns
    scale: Scale
    detail: Detail
    report: Callable[[Duplicates], None]
    threads: Threads

    def run(self, batches: list[Batch]) -> Ratings:
        codebook = Codebook.read(batches, self.scale)
        rows = [self._checked_rows(codebook, batch, number) for number, batch in enumerate(batches)]
        if sum(len(part.value) for part in rows) < ROWS_PER_PART:
            gathered = self._gather(Rows.concatenate(rows))
        else:
            gathered = self._gather_in_parts(rows)
        if gathered.duplicates:
            self.report(Duplicates(Rows.concatenate(gathered.duplicates), codebook))
        check_names(self.columns, codebook, gathered.roster)
        units = gathered.units
        if units.cluster is not None:
            units.cluster = factorize(units.cluster)[0]
        return codebook.ratings(units, gathered.roster, self.scale.declared is not None)

    def _checked_rows(self, codebook: Codebook, batch: Batch, number: int) -> Rows:
        rows, rated, codes = recode(batch, number, codebook, self.scale)
        check_ids(self.columns, codebook, codes, rated, batch.blanks)
        if self.columns.occasion is None:
            rows = rows._replace(occasion=None)
        kept = rated
        if self.detail is Detail.UNRATED_ROWS:
            kept = ~np.logical_or.reduce([np.zeros_like(rated), *batch.blanks.values()])
        batch.release()
        return rows if kept.all() else rows.take(np.flatnonzero(kept))

    def _gather_in_parts(self, batches: list[Rows]) -> _Gathered:
        partition = Partition.choose(batches)
        nothing = batches[0].take(np.arange(0))
        split = self.threads.map(partition.split, batches)

        def gather(part: int) -> _Gathered:
            return self._gather(
                Rows.concatenate([batch.pop(part) for batch in split if part in batch] or [nothing])
            )

        parts = range(partition.n_parts)
        if partition.key == "group":
            return _joined(self.threads.map(gather, parts))
        done: list[_Gathered] = []
        for first in parts[::PARTS_PER_MERGE]:
            done += self.threads.map(gather, parts[first : first + PARTS_PER_MERGE])
            # Merging whenever the new outweighs the old bounds both memory and repeated work.
            held = [len(part.units.size) for part in done]
            if first + PARTS_PER_MERGE >= len(parts) or 2 * held[0] < sum(held):
                units, roster, duplicates = _joined(done)
                done = [_Gathered(self._compress(units), distinct_pairs(*roster), duplicates)]
        return done[0]

    def _compress(self, units: Units) -> Units:
        if self.detail in (Detail.COUNTS, Detail.RATERS, Detail.UNRATED_ROWS):
            return units.merged(by_rater=self.detail is not Detail.COUNTS)
        key = pack(units.group, units.origin) if self.detail is Detail.SUBJECT_IDS else units.group
        return units if is_sorted(key) else units.take(sort_order(key))

    def _gather(self, rows: Rows) -> _Gathered:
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
        if self.columns.rater is not None:
            is_new = ordering.heads | run_heads(units.rater if voter is rows.rater else ordering.apply(voter))
            if self.detail is Detail.UNRATED_ROWS:
                is_new |= units.value == NOT_RATED
            if not is_new.all():
                duplicates = [rows.take(ordering.apply(np.arange(len(voter)))[~is_new])]
        return _Gathered(self._compress(units), distinct_pairs(rows.group, rows.rater), duplicates)


def _joined(parts: list[_Gathered]) -> _Gathered:
    group, rater = (np.concatenate(side) for side in zip(*(part.roster for part in parts), strict=True))
    duplicates = [rows for part in parts for rows in part.duplicates]
    return _Gathered(Units.concatenate([part.units for part in parts]), (group, rater), duplicates)
