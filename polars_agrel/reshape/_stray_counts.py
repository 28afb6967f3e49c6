"""Which columns of a sheet of counts are no category.

Categories share out a subject's raters, so one gains what the others lose. A stray column does not:
the total rises with it, and the others add up more evenly without it.
"""

import numpy as np
from scipy.special import chdtr, gammaln

from polars_agrel._arrays.segments import Array
from polars_agrel.reshape._computed import counts_up

_MOST_STRAYS = 6
_LEAST_ROWS = 5
_BY_LUCK = 2e-4
# A sum is usually the last column, where less evidence will do.
_BY_LUCK_AT_THE_END = 8e-3


def unlike_counts(counts: Array) -> dict[int, str]:
    """Why each stray column is one."""
    if len(counts) < 2 or counts.shape[1] < 3:
        return {}
    strays = {
        place: "numbers the rows, so it may belong in `subject=`"
        for place, column in enumerate(counts.T)
        if len(column) > _LEAST_ROWS and counts_up(column) and not _trades_off(column, counts.sum(axis=1))
    }
    for rule in (_sums, _adding_to_the_total, _sums, _steady):
        kept = [place for place in range(counts.shape[1]) if place not in strays]
        if len(kept) > 2:
            strays |= {kept[at]: reason for at, reason in rule(counts[:, kept]).items()}
    return strays


def _trades_off(column: Array, total: Array) -> bool:
    return bool(total.var() < column.var() / 4)


def _luck_of(column: Array, counts: Array) -> float:
    """The chance of just these counts, if raters chose this category as often as a typical one."""
    total = counts.sum(axis=1)
    n_used = np.count_nonzero(counts.any(axis=0))
    if n_used < 3:
        return 1.0
    ways = gammaln(total + 1) - gammaln(column + 1) - gammaln(total - column + 1)
    share = (1 / 3 + column.sum() / total.sum()) / 2 if len(column) > 3 else 1 / 3
    return float(np.exp(np.sum(ways + column * np.log(share) + (total - column) * np.log1p(-share))))


def _sums(counts: Array) -> dict[int, str]:
    total, last = counts.sum(axis=1), counts.shape[1] - 1
    for place in range(last, -1, -1):
        is_sum = 2 * counts[:, place] == total
        luck = _BY_LUCK_AT_THE_END if place == last and total.min() > 2 else _BY_LUCK
        if (
            is_sum.mean() >= 0.9
            and _luck_of(counts[is_sum, place], counts[is_sum]) < luck * is_sum.all() + 1e-9
        ):
            return {place: "is the sum of other columns"}
    return {}


def _steady(counts: Array) -> dict[int, str]:
    """A category's count varies at least as a binomial does, and more so where raters agree."""
    total = counts.sum(axis=1)
    share = counts.sum(axis=0) / total.sum()
    binomial = np.maximum(total.mean() * share * (1 - share), 1e-9)
    ratio = (counts.var(axis=0) + 0.1 / len(counts)) / binomial
    is_steady = (
        (counts.min(axis=0) > 0) & (ratio < 0.35) & (chdtr(len(counts) - 1, len(counts) * ratio) < _BY_LUCK)
    )
    # Raters who each keep to a category of their own make all counts steady.
    places = np.flatnonzero(is_steady & (np.median(ratio) > 0.8)).tolist()
    return dict.fromkeys(places, "hardly varies, and is never 0")


def _adding_to_the_total(counts: Array) -> dict[int, str]:
    if len(counts) < _LEAST_ROWS:
        return {}
    centred = counts - counts.mean(axis=0)
    kept, rest = list(range(counts.shape[1])), centred.sum(axis=1)
    removed: list[int] = []
    # Take out whichever column leaves the most even totals, for as long as that evens them.
    while len(kept) > 2 and len(removed) < _MOST_STRAYS:
        spreads = ((rest[:, None] - centred[:, kept]) ** 2).sum(axis=0)
        if spreads.min() >= rest @ rest - 1e-9:
            break
        removed.append(kept.pop(int(spreads.argmin())))
        rest = rest - centred[:, removed[-1]]
    # The last to go may be real categories, which go back until all that are out are surely strays.
    while removed and not _adds_to(counts[:, removed[-1]], counts[:, kept].sum(axis=1)):
        kept.append(removed.pop())
    return dict.fromkeys(removed, "does not share out the raters with the other columns")


def _adds_to(column: Array, rest: Array) -> bool:
    """Whether the other columns' total holds steady as this one rises, where a category makes it fall."""
    if np.median(rest) < 2 or np.count_nonzero(column != np.median(column)) < 3:
        return False
    squares = column.var() * len(column)
    slope = np.dot(column - column.mean(), rest) / squares
    residual = max(rest.var() * len(rest) - slope**2 * squares, 0) / (len(rest) - 2)
    # A category's slope is -1, plus about this much where the number of raters varies.
    dispersion = rest.var() / rest.mean()
    error = np.sqrt((residual + 1 / len(rest)) / squares)
    is_independent = dispersion < 0.4 and slope - (dispersion - 0.8) > 4 * error
    is_out_of_scale = column.min() > rest.max() and rest.min() > 0 and squares > residual and len(rest) > 8
    return bool(slope > -0.25 and (is_independent or is_out_of_scale))
