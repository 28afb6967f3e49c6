"""Each category against all the others, as a group of its own with two categories."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from polars_agrel._arrays.keys import count_pairs, factorize, pack
from polars_agrel._arrays.segments import Array, Segments
from polars_agrel._base import size_limits
from polars_agrel._base.results import NO_PAIRS, Table, take
from polars_agrel._base.vocabulary import Frame
from polars_agrel._base.wording import describe
from polars_agrel._inference.intervals import Interval
from polars_agrel._ratings.model import Ratings
from polars_agrel._ratings.reduction import Detail
from polars_agrel._ratings.source import Source
from polars_agrel.categorical._coefficient import Coefficient
from polars_agrel.categorical._measure import COEFFICIENT_COLUMNS, POOLED_PAIRS, report
from polars_agrel.categorical._metrics import Nominal
from polars_agrel.categorical._profiles import Profiles


@dataclass(frozen=True)
class CategoryRows:
    """A row for each category of each group's scale."""

    groups: Segments
    category: Array

    @classmethod
    def of(cls, ratings: Ratings) -> CategoryRows:
        scales = ratings.scales
        groups, entries = scales.entries.items_of(scales.of_group)
        return cls(groups, scales.category[entries])

    def keys(self, ratings: Ratings) -> list[tuple[Any, ...]]:
        keys, labels = ratings.group_keys(), ratings.labels.to_list()
        return [
            (*keys[group], labels[code]) for group, code in zip(self.groups.ids, self.category, strict=True)
        ]


def against_the_rest(ratings: Ratings, rows: CategoryRows) -> Profiles:
    """Subjects without the category differ only in size, so the profiles stay sparse."""
    units = ratings.units.paired
    unit, category, held = count_pairs(units.rows.ids, units.value)
    row = rows.groups.starts[units.group[unit]] + ratings.scales.position(units.group[unit], category)

    # For each row, start from all of its group's subjects as lacking the category, then move the others.
    size_group, size, total = count_pairs(units.group, units.size, units.frequency)
    used = np.unique(row)
    copies, lacking = Segments(size_group, ratings.n_groups).items_of(rows.groups.ids[used])
    frequency = units.frequency[unit]
    row = np.concatenate((used[copies.ids], row, row))
    size = np.concatenate((size[lacking], units.size[unit], units.size[unit]))
    held = np.concatenate((np.zeros(len(lacking) + len(unit), np.int64), held))
    ids, examples = factorize(pack(row, size, held))
    frequency = np.bincount(ids, np.concatenate((total[lacking], -frequency, frequency)), len(examples))
    examples, frequency = examples[frequency > 0], frequency[frequency > 0]

    n_rows, size, held = len(rows.category), size[examples], held[examples]
    return Profiles(
        Segments(row[examples], n_rows),
        frequency,
        size.astype(float),
        Segments.of_lengths(np.full(len(examples), 2)),
        (2 * row[examples, None] + np.arange(2)).ravel(),
        np.column_stack((held, size - held)).ravel().astype(float),
        Segments.of_lengths(np.full(n_rows, 2)),
        np.tile(np.arange(2), n_rows),
        Nominal(),
        np.full(n_rows, 2.0),
        np.full(n_rows, 0.5),
    )


def category_result(
    source: Source[Frame], model: type[Coefficient], interval: Interval, pool_pairs: bool = False
) -> Frame:
    def compute(ratings: Ratings) -> Table:
        rows = CategoryRows.of(ratings)
        coefficient = model(against_the_rest(ratings, rows), pool_pairs=pool_pairs)
        table = take(ratings.counts | {"n_categories": ratings.scales.sizes}, rows.groups.ids)
        reasons = [
            (table["n_subjects"] == 0, NO_PAIRS),
            (coefficient.n_subjects == 0, "no subject that was rated twice was put in this category"),
        ]
        columns = report(coefficient, interval, lambda: rows.keys(ratings), reasons)
        return table | columns | {"category": ratings.labels[rows.category]}

    def check(ratings: Ratings) -> None:
        way_out = "leave out `categories=`, or use fewer groups"
        size_limits.RESULT_ROWS.check(
            ratings.scales.sizes.sum(), "a row for each group and category", way_out
        )

    schema = {"category": source.scale.category_dtype} | COEFFICIENT_COLUMNS
    description = describe(model.title, POOLED_PAIRS if pool_pairs else None, *interval.clauses)
    return source.derive(
        compute, schema, Detail.COUNTS, in_blocks=interval.is_quick, check=check, description=description
    )
