"""Cohen's kappa for every two raters who share subjects."""

from dataclasses import replace

import numpy as np

from polars_agrel.arrays import Array, Segments
from polars_agrel.categorical.measure import COEFFICIENT_COLUMNS, Measure, report
from polars_agrel.inference.intervals import Interval, require_count
from polars_agrel.keys import factorize, factorize_hashes, pack, run_heads, scramble, sum_runs
from polars_agrel.ratings.model import Ratings
from polars_agrel.ratings.source import Source
from polars_agrel.ratings.units import Units
from polars_agrel.results import GROUP, Table, take
from polars_agrel.vocabulary import Frame, IntervalName, Labels, Names, Seed, Weights, documented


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
    missing: Labels = (),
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
    source = Source(frame, subject, rater, rating, by, categories, missing)
    dtype = source.require_raters("pairwise_kappa")
    measure = Measure.choose(source, "cohen_kappa", weights)
    interval = Interval.choose(ci, confidence_level, n_resamples, rng)
    least = require_count("min_subjects", min_subjects, 1)
    return source.derive(
        lambda ratings: _pairwise(ratings, measure, interval, least),
        {"rater_a": dtype, "rater_b": dtype} | COEFFICIENT_COLUMNS,
        measure.detail,
        in_blocks=interval.is_quick,
    )


def _pairwise(ratings: Ratings, measure: Measure, interval: Interval, least: int) -> Table:
    units, names = ratings.units, ratings.rater_names
    assert names is not None
    member, (group, name) = ratings.roster_entries(units), ratings.roster
    first, second = units.rows.pairs("`pairwise_kappa`")

    # The cells of each pair's cross table, sorted by pair.
    value, q = units.value.astype(np.int64), len(ratings.labels)
    pair, cell = pack(member[first], member[second]), value[first] * q + value[second]
    ids, sample = factorize(pack(pair, cell))
    count, cell, heads = (
        np.bincount(ids, units.row_frequency[first], len(sample)),
        cell[sample],
        run_heads(pair[sample]),
    )
    tables = Segments.of_runs(heads)
    a, b = member[first[sample[heads]]], member[second[sample[heads]]]
    shared = tables.sum(count)
    kept = np.flatnonzero(shared >= least)

    # In a crowd, millions of pairs have one of a few tiny tables, and each is worked out once.
    scale = ratings.scales.of_group[group[a[kept]]]
    if interval.is_quick and len(kept):
        copy_of, originals = _alike_tables(tables, cell, count, kept, scale)
    else:
        copy_of = originals = np.arange(len(kept))
    own, cells = tables.items_of(kept[originals])
    pairs = Units(
        own.ids,
        count[cells],
        np.full(len(cells), 2),
        cells,
        np.tile(np.arange(2), len(cells)),
        np.column_stack(np.divmod(cell[cells], max(q, 1))).ravel(),
    )
    scales = replace(ratings.scales, of_group=scale[originals])
    coefficient = measure.statistic(replace(ratings, n_groups=own.n, units=pairs, inherited_scales=scales))

    a, b, shared = a[kept], b[kept], shared[kept]
    given = np.bincount(member, units.row_frequency, len(group))
    labels = {GROUP: group[a], "rater_a": names[name[a]], "rater_b": names[name[b]]}

    def keys() -> list[tuple[object, ...]]:
        groups = ratings.group_keys()
        return [(*groups[g], *pair) for g, *pair in zip(*labels.values(), strict=True)]

    columns = report(coefficient, interval, keys) | {"n_categories": scales.sizes}
    n_ratings = given[a] + given[b]
    counts = {
        "n_ratings": n_ratings,
        "n_raters": np.full(len(a), 2),
        "n_unpaired": n_ratings - 2 * shared,
        "n_subjects": shared,
    }
    return labels | take(columns, copy_of) | counts


def _alike_tables(
    tables: Segments, cell: Array, count: Array, kept: Array, scale: Array
) -> tuple[Array, Array]:
    weight = count.astype(np.uint64)
    words = (sum_runs(scramble(cell, salt) * weight, tables.starts)[kept] for salt in (0, 1))
    return factorize(pack(scale, factorize_hashes(*words)[0]))
