"""The public tables: labelled arrays with a row and a column for each category."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from polars_agrel._arrays.keys import count_pairs
from polars_agrel._arrays.segments import Array, sparse
from polars_agrel._base.results import notes
from polars_agrel._base.vocabulary import AnyFrame, Labels, Names, Seed, documented
from polars_agrel._inference.intervals import Interval
from polars_agrel._ratings.columns import require_free_names
from polars_agrel._ratings.model import Ratings
from polars_agrel._ratings.names import require_two
from polars_agrel._ratings.reduction import Detail
from polars_agrel._ratings.source import Source
from polars_agrel.categorical.binary import CategoryRows, against_the_rest
from polars_agrel.categorical.category_pairs import (
    PairRows,
    PairStatistic,
    correlation,
    correlation_bounds,
    interclass,
)
from polars_agrel.categorical.chance import Fleiss
from polars_agrel.categorical.grid import DIMENSIONS, Grid, as_attribute, require_dense

if TYPE_CHECKING:
    import xarray as xr

_LAYERS = ("interclass", "correlation", "lambda_min", "lambda_max")
_INTERVAL_LAYERS = ("se", "ci_lower", "ci_upper")


@documented()
def contingency_table(
    frame: AnyFrame,
    *,
    subject: Names = "subject",
    rater: str = "rater",
    rating: str = "rating",
    by: Names | None = None,
    categories: Labels | None = None,
    missing: Labels | None = None,
    raters: Labels | None = None,
) -> xr.DataArray:
    """The subjects that the first rater put in `category_a` and the second in `category_b`.

    Without `by`, or where all groups have the same pair, the attributes `rater_a` and `rater_b` name them.

    Examples
    --------
    How many Winnipeg patients did the first neurologist call probable and the second certain?

    >>> from polars_agrel import datasets
    >>> table = datasets.load("multiple_sclerosis").agrel.contingency_table(by="site")
    >>> table.sel(site="Winnipeg", category_a="Probable", category_b="Certain").item()
    33
    """
    source: Source[Any] = Source(frame, subject, rater, rating, by, categories, missing, "classes")
    _check_room(source)
    source.require_raters("contingency_table")
    pair = require_two("raters", raters)

    def compute(ratings: Ratings) -> xr.DataArray:
        grid = Grid(ratings, source.columns.by)
        units = ratings.two_raters(pair).units.paired
        counts = grid.count(units.group, units.value[::2], units.value[1::2], units.frequency)
        table = grid.labelled("subjects", counts.astype(np.int64), 0)
        names = map(as_attribute, pair or ratings.only_pair())
        return table.assign_attrs(dict(zip(("rater_a", "rater_b"), names, strict=False)))

    return source.evaluate(compute, Detail.RATERS)


@documented()
def agreement_table(
    frame: AnyFrame,
    *,
    subject: Names = "subject",
    rater: str | None = "rater",
    rating: str = "rating",
    by: Names | None = None,
    categories: Labels | None = None,
    missing: Labels | None = None,
) -> xr.DataArray:
    """The cross tables of all pairs of raters, added up and averaged with their transpose.

    References
    ----------
    de Vet, Dikmans and Eekhout (2017), Journal of Clinical Epidemiology 83, 85-89.

    Examples
    --------
    Of 450 pairs of diagnoses, how many agree on schizophrenia?

    >>> from polars_agrel import datasets
    >>> table = datasets.load("diagnoses").agrel.agreement_table()
    >>> table.sum().item(), table.sel(category_a="Schizophrenia", category_b="Schizophrenia").item()
    (450.0, 45.0)
    """
    source: Source[Any] = Source(frame, subject, rater, rating, by, categories, missing)
    _check_room(source)

    def compute(ratings: Ratings) -> xr.DataArray:
        grid = Grid(ratings, source.columns.by)
        return grid.labelled("pairs", _ordered_pairs(grid, per_subject=False) / 2, 0)

    return source.evaluate(compute, Detail.COUNTS)


@documented(ci='`"jackknife"`, `"bootstrap"`, or `None` for no intervals.')
def kappa_matrix(
    frame: AnyFrame,
    *,
    subject: Names = "subject",
    rater: str | None = "rater",
    rating: str = "rating",
    by: Names | None = None,
    categories: Labels | None = None,
    missing: Labels | None = None,
    ci: Literal["jackknife", "bootstrap"] | None = None,
    confidence_level: float = 0.95,
    n_resamples: int = 2000,
    rng: Seed = None,
) -> xr.DataArray:
    """Which categories raters confuse: Roberts and McNamee's matrix of kappas.

    On the diagonal is each category's kappa against the rest. Above it is the interclass kappa
    1 − A_jk / (P_j P_k), which is 1 for categories that are never confused. Below it is the correlation
    λ_jk between one rater choosing j and another k. NaN marks a cell that is undefined because a
    category was used by no one or by everyone.

    The coordinate `kind` names each cell. `interclass`, `correlation`, `lambda_min` and `lambda_max`
    can be looked up in either order. With `ci` there are also `se`, `ci_lower`, `ci_upper` and `note`.

    References
    ----------
    Roberts and McNamee (1998), Statistics in Medicine 17, 471-488.

    Examples
    --------
    Is neurosis mistaken for schizophrenia? Almost never.

    >>> from polars_agrel import datasets
    >>> matrix = datasets.load("diagnoses").agrel.kappa_matrix()
    >>> round(matrix.sel(category_a="Schizophrenia", category_b="Neurosis").interclass.item(), 3)
    0.935
    """
    interval = Interval.choose(ci, confidence_level, n_resamples, rng, ("jackknife", "bootstrap", None))
    layers = ("kind", *_LAYERS, *((*_INTERVAL_LAYERS, "note") if ci else ()))
    source: Source[Any] = Source(frame, subject, rater, rating, by, categories, missing)
    _check_room(source, layers)

    def compute(ratings: Ratings) -> xr.DataArray:
        grid = Grid(ratings, source.columns.by, 1 + len(layers))
        together = _ordered_pairs(grid, per_subject=True) / ratings.counts["n_subjects"][:, None, None]
        shares = together.sum(axis=2)
        first, second = shares[:, :, None], shares[:, None, :]
        side = np.sign(np.arange(grid.q) - np.arange(grid.q)[:, None])
        kappas, lambdas = interclass(together, first, second), correlation(together, first, second)
        pairwise = (kappas, lambdas, *correlation_bounds(first, second))
        extra = {"kind": np.array(["intraclass", "interclass", "correlation"], object)[side]}
        extra |= {
            name: np.where(side == 0, np.nan, layer) for name, layer in zip(_LAYERS, pairwise, strict=True)
        }
        values = np.where(side > 0, kappas, lambdas)
        if ci:
            extra |= _cell_intervals(ratings, interval, values)
        return grid.labelled("kappa", values, np.nan, extra)

    return source.evaluate(compute, Detail.COUNTS)


def _check_room(source: Source[Any], layers: tuple[str, ...] = ()) -> None:
    require_free_names(source.columns.by, (*DIMENSIONS, *layers))
    if source.scale.declared is not None:
        require_dense(1, len(source.scale.declared), 1 + len(layers))


def _ordered_pairs(grid: Grid, *, per_subject: bool) -> Array:
    """Pairs of ratings of one subject by their two categories: counted, or as shares of each subject's."""
    units, q = grid.ratings.units.paired, grid.q
    unit, category, held = count_pairs(units.rows.ids, units.value)
    weight = units.frequency / (units.size * (units.size - 1.0)) if per_subject else units.frequency
    group, n_groups = units.group[unit], grid.ratings.n_groups
    left = sparse(held * weight[unit], group * q + category, unit, (n_groups * q, len(weight)))
    pairs = (
        (left @ sparse(held.astype(float), unit, category, (len(weight), q)))
        .toarray()
        .reshape(n_groups, q, q)
    )
    alike = np.bincount(group * q + category, held * (held - 1.0) * weight[unit], n_groups * q)
    pairs[:, np.arange(q), np.arange(q)] = alike.reshape(n_groups, q)
    return (pairs + pairs.transpose(0, 2, 1)) / 2


def _cell_intervals(ratings: Ratings, interval: Interval, values: Array) -> dict[str, Array]:
    rows, pairs = CategoryRows.of(ratings), PairRows.of(ratings)
    above, below = (
        PairStatistic(f, pairs.pairs, pairs.frequency, pairs.counts) for f in (interclass, correlation)
    )
    parts = [
        (Fleiss(against_the_rest(ratings, rows)), rows.keys, (rows.groups.ids, rows.category, rows.category)),
        (above, pairs.keys, (pairs.group, pairs.first, pairs.second)),
        (below, pairs.keys, (pairs.group, pairs.second, pairs.first)),
    ]
    layers = {name: np.full(values.shape, np.nan) for name in _INTERVAL_LAYERS}
    note = np.full(values.shape, None, object)
    for statistic, keys, cells in parts:
        found = interval.around(statistic, partial(keys, ratings))
        layers["se"][cells], layers["ci_lower"][cells], layers["ci_upper"][cells] = (
            found.se,
            found.lower,
            found.upper,
        )
        note[cells] = notes(found.reasons).to_list()
    note[np.isnan(values)] = "undefined, because a category was used by no one or by everyone"
    return layers | {"note": note}
