"""The last step of the plan: batches become checked ratings, gathered by subject and compressed."""

from __future__ import annotations

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from enum import Enum, auto
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl

from polars_agrel.arrays import Array
from polars_agrel.keys import (
    count_pairs,
    factorize,
    factorize_hashes,
    pack,
    run_heads,
    run_lengths,
    sort_order,
)
from polars_agrel.ratings.batches import Batch
from polars_agrel.ratings.columns import Columns
from polars_agrel.ratings.faults import Duplicates, check_ids, check_names
from polars_agrel.ratings.model import Ratings
from polars_agrel.ratings.recoding import Codebook, Rows, recode
from polars_agrel.ratings.scale import Scale
from polars_agrel.ratings.units import Units

# Work on a part of this size stays in the processor's cache, and its temporaries are small.
ROWS_PER_PART = 250_000
MOST_PARTS = 128
PARTS_PER_MERGE = 16


class Detail(Enum):
    """How much a statistic needs to know; the less, the more the ratings compress."""

    COUNTS = auto()
    RATERS = auto()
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
    extra_is_label: bool
    report: Callable[[Duplicates], None]

    def run(self, batches: list[Batch]) -> Ratings:
        codebook = Codebook.read(batches, self.scale, self.extra_is_label)
        height = sum(batch.height for batch in batches)
        n_parts = min(MOST_PARTS, 1 << (height // ROWS_PER_PART).bit_length()) if self._merges else 1
        rows_of = partial(self._checked_rows, codebook, batches)
        if n_parts == 1:
            gathered = self._gather(Rows.concatenate([rows_of(number) for number in range(len(batches))]))
        else:
            gathered = self._gather_in_parts(rows_of, len(batches), n_parts)
        if gathered.duplicates:
            self.report(Duplicates(Rows.concatenate(gathered.duplicates), codebook))
        check_names(self.columns, codebook, gathered.roster)
        return codebook.ratings(gathered.units, gathered.roster, self.scale.declared is not None)

    @property
    def _merges(self) -> bool:
        return self.detail in (Detail.COUNTS, Detail.RATERS)

    def _checked_rows(self, codebook: Codebook, batches: list[Batch], number: int) -> Rows:
        rows, rated = recode(batches[number], number, codebook, self.scale)
        check_ids(self.columns, codebook, rows, rated, batches[number].no_subject)
        batches[number].release()
        return rows if rated.all() else rows.take(np.flatnonzero(rated))

    def _gather_in_parts(self, rows_of: Callable[[int], Rows], n_batches: int, n_parts: int) -> _Gathered:
        """All ratings of a subject go to one part, so parts can be gathered apart and then added."""
        with ThreadPoolExecutor(pl.thread_pool_size()) as pool:
            split = list(pool.map(lambda number: rows_of(number).split(n_parts), range(n_batches)))

            def gather(part: int) -> _Gathered:
                return self._gather(Rows.concatenate([batch[part] for batch in split]))

            done: list[_Gathered] = []
            for first in range(0, n_parts, PARTS_PER_MERGE):
                done += pool.map(gather, range(first, min(first + PARTS_PER_MERGE, n_parts)))
                # Merging pays only while it shrinks what is held.
                if first + PARTS_PER_MERGE >= n_parts or len(done[0].units.size) < sum(
                    len(part.units.size) for part in done[1:]
                ):
                    done = [self._add(done)]
        return done[0]

    def _add(self, parts: list[_Gathered]) -> _Gathered:
        group, rater = (np.concatenate(side) for side in zip(*(part.roster for part in parts), strict=True))
        return _Gathered(
            self._compress(Units.concatenate([part.units for part in parts])),
            count_pairs(group, rater)[:2],
            [rows for part in parts for rows in part.duplicates],
        )

    def _compress(self, units: Units) -> Units:
        return units.merged(by_rater=self.detail is Detail.RATERS) if self._merges else units

    def _gather(self, rows: Rows) -> _Gathered:
        subject = _subject_numbers(rows)
        unit = pack(rows.group, subject)
        # The same rater may rate a subject once in each round, but not once for each true label.
        voter = rows.rater if rows.extra is None or self.extra_is_label else pack(rows.extra, rows.rater)
        order = sort_order(pack(unit, voter))
        heads = run_heads(unit[order])
        starts = np.flatnonzero(heads)
        firsts = order[starts]
        units = Units(
            rows.group[firsts].astype(np.int64),
            np.ones(len(starts)),
            run_lengths(starts, len(order)),
            rows.subject[firsts],
            rows.rater[order],
            rows.value[order],
            None if rows.extra is None else rows.extra[order],
        )
        duplicates = []
        if self.columns.rater is not None:
            is_new = heads | run_heads(units.rater if voter is rows.rater else voter[order])
            duplicates = [] if is_new.all() else [rows.take(order[~is_new])]
        return _Gathered(self._compress(units), count_pairs(rows.group, rows.rater)[:2], duplicates)


def _subject_numbers(rows: Rows) -> Array:
    """Non-negative integers that tell subjects apart."""
    if rows.subject_check is not None:
        # Ratings of one subject often arrive together, and then only the first needs looking up.
        starts = np.flatnonzero(run_heads(rows.subject) | run_heads(rows.subject_check))
        ids, _ = factorize_hashes(rows.subject[starts].view(np.uint64), rows.subject_check[starts])
        return ids.repeat(run_lengths(starts, len(rows.subject)))
    least = int(rows.subject.min()) if len(rows.subject) else 0
    if int(rows.subject.max(initial=0)) - least >= 2**62:
        return factorize(rows.subject.view(np.uint64))[0]
    return rows.subject - least
