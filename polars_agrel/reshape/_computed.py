"""Which columns of a sheet are a formula of the raters' columns, or number its rows."""

from collections.abc import Callable, Iterator

import numpy as np

from polars_agrel._arrays.segments import Array
from polars_agrel._ratings.summary_lines import equal_within, rounding_step
from polars_agrel.reshape._cells import EMPTY, Cells

# Formulas are sought in so many columns at each side, and in all columns of a sheet of twice as many.
_SIDE = 6
# A formula is tried on a few rows first, which rules out nearly all.
_FIRST_THEN_ALL = (slice(40), slice(None))
_LEAST_DISSENT = 5
_BY_LUCK = 3e-3
# The chance that a rater gives just the right value, where that is one that no other rater ever gives.
_NOVEL = 0.03


def row_numbers(numbers: Array) -> list[int]:
    """The columns that count in even steps, unless the raters rank the subjects or nearly match them."""
    counting = [place for place, column in enumerate(numbers.T) if counts_up(column)]
    others = np.delete(numbers, counting, axis=1).T
    return [
        place
        for place in counting
        if len(others) and not any(_could_be_rated_alike(numbers[:, place], other) for other in others)
    ]


def counts_up(column: Array) -> bool:
    steps = np.diff(column[~np.isnan(column)])
    return len(steps) >= 4 and abs(steps[0]) >= 1 and steps[0] % 1 == 0 and bool((steps == steps[0]).all())


def _could_be_rated_alike(counting: Array, other: Array) -> bool:
    both = ~np.isnan(counting + other)
    if not both.any():
        return False
    counting, other = counting[both], other[both]
    is_ranking = len(np.unique(other)) > 0.8 * len(other) and np.isin(other, counting).all()
    is_short_scale = len(counting) <= 5 and np.abs(counting.max() - other.max()) <= 1
    return bool(is_ranking or is_short_scale or np.mean((counting - other) ** 2) < counting.var() / 2)


def computed_columns(cells: Cells) -> dict[int, str]:
    """What each such column is, as in "the sum"."""
    remaining = list(range(cells.labels.shape[1]))
    found: dict[int, str] = {}
    while len(remaining) > 2 and (match := _find_one(cells, remaining)):
        found[match[0]] = match[1]
        remaining.remove(match[0])
    return found


def _find_one(cells: Cells, places: list[int]) -> tuple[int, str] | None:
    rows = np.flatnonzero(~cells.is_coded)
    for place, sources in _candidates(places):
        # A real rater is less often at the side of a sheet than a formula is.
        luck = _BY_LUCK if place > max(sources) or place < min(sources) else _BY_LUCK / 20
        usable = rows[
            (cells.labels[rows, place] != EMPTY) & (cells.labels[:, sources] != EMPTY).any(axis=1)[rows]
        ]
        if len(usable) >= 3 and (formula := _formula(cells, usable, place, sources, luck)):
            return place, formula
    return None


def _candidates(places: list[int]) -> Iterator[tuple[int, list[int]]]:
    """A column and those that it may be computed from: all others, or the block before or after it."""
    order = list(dict.fromkeys([*range(len(places))[: -_SIDE - 1 : -1], *range(len(places))[:_SIDE]]))
    for at in order:
        yield places[at], places[:at] + places[at + 1 :]
    for at in order:
        if 2 <= at < len(places) - 1 and at >= len(places) - 3:
            yield places[at], places[:at]
        if 0 < at < min(3, len(places) - 2):
            yield places[at], places[at + 1 :]


def _formula(cells: Cells, rows: Array, place: int, sources: list[int], luck: float) -> str | None:
    column, numbers = cells.numbers[rows, place], cells.numbers[rows][:, sources]
    labels = cells.labels[rows][:, [place, *sources]]
    # A real rater can match a formula on a few rows, but then has a heading like the others'.
    is_doubted = cells.is_set_apart[place] and not cells.is_set_apart[sources].any() and _dissent(labels) > 0
    is_numeric = ~np.isnan(column) & ~np.isnan(numbers).all(axis=1)
    if is_numeric.mean() > 0.8:
        column, numbers, step = column[is_numeric], numbers[is_numeric], rounding_step(column)
        for name in _FORMULAS:
            follows = all(_follows(name, column[part], numbers[part], step) for part in _FIRST_THEN_ALL)
            if follows and (is_doubted or _is_beyond_luck(name, column, numbers, labels[is_numeric], luck)):
                return name
        if _is_rescaled_mean(column, numbers, step):
            return "a rescaled mean"
        if _differ_only_by_bias(column, numbers):
            return None
    is_majority = all(_is_majority(labels[part]) for part in _FIRST_THEN_ALL)
    return "the majority" if is_majority and (is_doubted or _never_dissents(labels, luck)) else None


def _median(numbers: Array) -> Array:
    ordered, size = np.sort(numbers, axis=1), np.count_nonzero(~np.isnan(numbers), axis=1)
    rows = np.arange(len(size))
    return (ordered[rows, (size - 1) // 2] + ordered[rows, size // 2]) / 2


def _range(numbers: Array) -> Array:
    return np.fmax.reduce(numbers, axis=1) - np.fmin.reduce(numbers, axis=1)


_FORMULAS: dict[str, Callable[[Array], Array]] = {
    "the sum": lambda numbers: np.nansum(numbers, axis=1),
    "the mean": lambda numbers: np.nanmean(numbers, axis=1),
    "the median": _median,
    "the maximum": lambda numbers: np.fmax.reduce(numbers, axis=1),
    "the minimum": lambda numbers: np.fmin.reduce(numbers, axis=1),
    "the range": _range,
    "the difference": lambda numbers: numbers[:, 0] - numbers[:, -1],
    "the reverse difference": lambda numbers: numbers[:, -1] - numbers[:, 0],
    "the count": lambda numbers: np.count_nonzero(~np.isnan(numbers), axis=1),
    "a mark for the agreement": lambda numbers: 1.0 * (_range(numbers) == 0),
}
# These give a value on the raters' own scale, which a good rater often gives too.
_AVERAGES = ("the mean", "the median", "the maximum", "the minimum")
_REVERSIBLE = ("the sum", "the range", "the difference", "the reverse difference")


def _follows(name: str, column: Array, numbers: Array, step: float) -> bool:
    exact = _FORMULAS[name](numbers)
    # Sums that were added by hand may have slips.
    needed = 0.9 if name == "the sum" else 1
    is_right = equal_within(column, exact, step if name in _AVERAGES[:2] else 0) | np.isnan(exact)
    return bool(is_right.mean() >= needed and np.count_nonzero(~np.isnan(exact)) >= 3)


def _is_beyond_luck(name: str, column: Array, numbers: Array, labels: Array, luck: float) -> bool:
    if name in _AVERAGES:
        if _differ_only_by_bias(column, numbers):
            return False
        n_off_grid = np.count_nonzero(~equal_within(column, _snapped(column, rounding_step(numbers))))
        return (
            bool(_NOVEL**n_off_grid < luck) or _never_dissents(labels, luck) or _always_echoes(labels, luck)
        )
    if name in _REVERSIBLE and numbers.shape[1] == 2:
        # Each of a, b and a + b is a formula of the other two. The raters are the two that are most alike.
        first, second = numbers.T
        is_unused = np.isnan(first).all() or np.isnan(second).all()
        if is_unused or min(_gap(column, first), _gap(column, second)) < _gap(first, second):
            return False
    # Had a rater given these values, in line with the others or at random, how often would they be right?
    in_row = np.mean(labels[:, 1:] == labels[:, :1], axis=1, where=labels[:, 1:] != EMPTY)
    uses = np.bincount(labels[labels != EMPTY])
    return bool(np.log(np.maximum(in_row, uses[labels[:, 0]] / uses.sum())).sum() < np.log(luck / 10))


def _is_rescaled_mean(column: Array, numbers: Array, step: float) -> bool:
    """Such as a percentage of the top score: in line with the mean, and far from so with any one rater."""
    mean = np.nanmean(numbers, axis=1)
    if len(column) < 8 or _off_line(column, mean) > step:
        return False
    return all(_off_line(column, one) > 4 * step for one in np.where(np.isnan(numbers.T), mean, numbers.T))


def _off_line(values: Array, predictor: Array) -> float:
    """The largest residual from the least-squares line."""
    values, predictor = values - values.mean(), predictor - predictor.mean()
    slope = values @ predictor / (predictor @ predictor or 1)
    return float(np.abs(values - slope * predictor).max())


def _snapped(values: Array, step: float) -> Array:
    return np.rint(values / step) * step


def _gap(one: Array, other: Array) -> float:
    return float(abs(np.nanmean(one) - np.nanmean(other)) + abs(np.nanstd(one) - np.nanstd(other)))


def _differ_only_by_bias(column: Array, numbers: Array) -> bool:
    """Among raters who differ only by offsets or by their cuts between grades, one is always the median."""
    if (_range(numbers.T - column) <= 1e-12 * np.nanmax(np.abs(numbers))).any():
        return True
    ordered = numbers[np.lexsort((np.nansum(numbers, axis=1), column))]
    never_falls = ~(ordered < np.fmax.accumulate(ordered)).any(axis=0)
    are_grades = 2 * len(np.unique(column)) < len(column)
    return bool(are_grades and never_falls.mean() > 0.7 and rounding_step(column) >= rounding_step(numbers))


def _always_echoes(labels: Array, luck: float) -> bool:
    """Whether the first column always repeats a value of its row, where the others seldom do."""
    is_same = (labels[:, 1:] == labels[:, :1]) | (labels[:, 1:] == EMPTY)
    votes = np.sort(labels[:, 1:], axis=1)
    n_repeats = np.count_nonzero((np.diff(votes) == 0) & (votes[:, 1:] != EMPTY))
    chance = min((4 * n_repeats + 2) / np.count_nonzero(votes != EMPTY), 1)
    echoes = (labels[:, 1:] == labels[:, :1]).any(axis=1)
    return bool(echoes.all() and not is_same.all(axis=0).any() and chance ** len(labels) < luck / 10)


def _is_majority(labels: Array) -> bool:
    """Whether no label is more common among the other columns than the first column's."""
    votes = labels[:, 1:]
    own = np.count_nonzero(votes == labels[:, :1], axis=1)
    ordered = np.sort(votes, axis=1)
    # A label with more votes fills a longer run of the sorted row.
    later = np.arange(votes.shape[1]) + own[:, None]
    same = np.take_along_axis(ordered, np.minimum(later, votes.shape[1] - 1), axis=1) == ordered
    return not (same & (later < votes.shape[1]) & (ordered != EMPTY)).any()


def _never_dissents(labels: Array, luck: float) -> bool:
    """Whether the first column is in the middle more surely than even the best rater would be."""
    is_filled = labels != EMPTY
    differs = (labels != labels[:, :1]) & is_filled
    # Were the columns exchangeable, any of a row's cells could have been this column's.
    log_chance = np.log(1 - differs.sum(axis=1) / is_filled.sum(axis=1)).sum()
    is_novel = np.all(differs[:, 1:] | ~is_filled[:, 1:], axis=1)
    return bool(log_chance < np.log(luck) and _dissent(labels) + is_novel.sum() / 2 >= _LEAST_DISSENT)


def _dissent(labels: Array) -> int:
    """In how many rows the first column differs from the column that is most like it."""
    is_filled = labels[:, 1:] != EMPTY
    return int(((labels[:, 1:] != labels[:, :1]) & is_filled).sum(axis=0)[is_filled.any(axis=0)].min())
