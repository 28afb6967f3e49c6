"""Cohen's kappa for every two raters who share subjects."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from polars_agrel._arrays.keys import factorize, factorize_hashes, pack, run_heads, scramble, sum_runs
from polars_agrel._arrays.segments import Array, Segments, blocks
from polars_agrel._base.results import GROUP, Table, stack, take
from polars_agrel._base.vocabulary import Frame, IntervalName, Labels, Names, Seed, Weights, documented
from polars_agrel._inference.intervals import Interval, require_count
from polars_agrel._ratings.model import Ratings
from polars_agrel._ratings.source import Source
from polars_agrel._ratings.units import Units
from polars_agrel._reduction.threads import Threads
from polars_agrel.categorical.measure import COEFFICIENT_COLUMNS, Measure, rating_kind, report

_CELLS_PER_BLOCK = 30_000


@documented(min_subjects="Leave out pairs that share fewer subjects than this.")
def pairwise_kappa(
    frame: Frame,
    *,
    min_subjects: int = 1,
    subject: Names = "subject",
    rater: str = "rater",
    rating: str = "rating",
    by: Names | None = None,
    categories: Labels | None = None,
    missing: Labels | None = None,
    weights: Weights = None,
    ci: IntervalName = "adjusted",
    confidence_level: float = 0.95,
    n_resamples: int = 2000,
    rng: Seed = None,
) -> Frame:
    """Cohen's kappa for each pair of raters who share subjects, keyed by `rater_a` < `rater_b`.

    Each row is what `cohen_kappa(raters=[rater_a, rater_b])` gives. In a crowd most pairs share only a
    subject or two, so raise `min_subjects`.

    Examples
    --------
    Which two psychiatrists agree best?

    >>> from polars_agrel import datasets
    >>> pairs = datasets.load("diagnoses").agrel.pairwise_kappa()
    >>> pairs.sort("estimate").select("rater_a", "rater_b").row(-1)
    ('rater4', 'rater5')
    """
    source = Source(frame, subject, rater, rating, by, categories, missing, rating_kind(weights))
    dtype = source.require_raters("pairwise_kappa")
    measure = Measure.choose(source, "cohen_kappa", weights)
    interval = Interval.choose(ci, confidence_level, n_resamples, rng)
    least = require_count("min_subjects", min_subjects, 1)
    return source.derive(
        lambda ratings: _pairwise(ratings, measure, interval, least, source.threads),
        {"rater_a": dtype, "rater_b": dtype} | COEFFICIENT_COLUMNS,
        measure.detail,
        in_blocks=interval.is_quick,
    )


class _CrossTables(NamedTuple):
    """The cells of each pair's cross table, sorted by pair. Raters are entries of the roster."""

    first: Array
    second: Array
    pairs: Segments
    cell: Array
    n_subjects: Array

    @classmethod
    def of(cls, units: Units, member: Array, n_categories: int) -> "_CrossTables":
        one, other = units.rows.pairs("`pairwise_kappa`")
        first, second = member.take(one), member.take(other)
        cell = np.multiply(units.value.take(one), n_categories, dtype=np.int64) + units.value.take(other)
        pair = pack(first, second)
        ids, examples = factorize(pack(pair, cell))
        count = np.bincount(ids, units.row_frequency.take(one), len(examples))
        heads = run_heads(pair.take(examples))
        leaders = examples[heads]
        return cls(
            first.take(leaders), second.take(leaders), Segments.of_runs(heads), cell.take(examples), count
        )

    def alike(self, kept: Array, scale: Array) -> tuple[Array, Array]:
        """Like `factorize`, for the kept pairs' tables and scales."""
        weight = self.n_subjects.astype(np.uint64)
        words = (sum_runs(scramble(self.cell, salt) * weight, self.pairs.starts)[kept] for salt in (0, 1))
        return factorize(pack(scale, factorize_hashes(*words)[0]))

    def as_ratings(self, chosen: Array, scale: Array, like: Ratings) -> Ratings:
        """With a group for each chosen pair, on the scale of the group that it came from."""
        pairs, cells = self.pairs.items_of(chosen)
        values = np.column_stack(np.divmod(self.cell[cells], max(len(like.labels), 1))).ravel()
        units = Units(
            pairs.ids,
            self.n_subjects[cells],
            np.full(len(cells), 2),
            cells,
            np.arange(len(values)) % 2,
            values,
        )
        return replace(
            like, n_groups=pairs.n, units=units, inherited_scales=replace(like.scales, of_group=scale)
        )


def _pairwise(ratings: Ratings, measure: Measure, interval: Interval, least: int, threads: Threads) -> Table:
    units, names, (group, name) = ratings.units, ratings.rater_names, ratings.roster
    assert names is not None
    member = ratings.roster_entries(units)
    tables = _CrossTables.of(units, member, len(ratings.labels))
    shared = tables.pairs.sum(tables.n_subjects)
    kept = np.flatnonzero(shared >= least)
    a, b, shared = tables.first[kept], tables.second[kept], shared[kept]
    labels: Table = {GROUP: group[a], "rater_a": names[name[a]], "rater_b": names[name[b]]}
    scale = ratings.scales.of_group[labels[GROUP]]

    def keys() -> list[tuple[object, ...]]:
        groups = ratings.group_keys()
        return [(*groups[g], *pair) for g, *pair in zip(*labels.values(), strict=True)]

    def describe(rows: Array) -> Table:
        pairs = tables.as_ratings(kept[rows], scale[rows], ratings)
        return report(measure.statistic(pairs), interval, keys) | {"n_categories": pairs.scales.sizes}

    if interval.is_quick and len(kept):
        # In a crowd, millions of pairs have one of a few tiny tables, and each is worked out once.
        copy_of, originals = tables.alike(kept, scale)
        parts = [
            originals[block] for block in blocks(tables.pairs.lengths[kept[originals]], _CELLS_PER_BLOCK)
        ]
        columns = take(stack(threads.map(describe, parts)), copy_of)
    else:
        columns = describe(np.arange(len(kept)))
    given = np.bincount(member, units.row_frequency, len(group))
    n_ratings = given[a] + given[b]
    counts = {"n_ratings": n_ratings, "n_raters": np.full(len(a), 2), "n_unpaired": n_ratings - 2 * shared}
    return labels | columns | counts | {"n_subjects": shared}
