"""Lines that sum up the others: a sheet's row of sums or means, and a table's margins.

An ordinary line can equal a sum or a mean by luck, so each rule also asks how likely that is.
Values are floats, with NaN for an empty cell.
"""

from collections.abc import Collection, Iterator
from typing import NamedTuple

import numpy as np

from polars_agrel._arrays.segments import Array

# So many rows at the foot of a sheet may be summaries: sum, mean, SD and the like.
FOOTER_ROWS = 5
_LEAST_ADDENDS = 4
_MOST_DECIMALS = 6
_BY_LUCK = 1e-4
# The first subtotal is looked for in so many rows.
_SUBTOTAL_ROWS = 5_000


class Summary(NamedTuple):
    row: int
    kind: str
    """A plural, such as "sums"."""


def rounding_step(values: Array) -> float:
    """The coarsest of 1, 0.1, 0.01, ... to which all the values could have been rounded."""
    values = values[~np.isnan(values)]
    for decimals in range(_MOST_DECIMALS):
        if np.all(np.abs(values - values.round(decimals)) <= 1e-12 * np.abs(values)):
            return 10.0**-decimals
    return 10.0**-_MOST_DECIMALS * min(1.0, float(np.abs(values).max()))


def equal_within(shown: Array, exact: Array, step: float = 0) -> Array:
    """Where `shown` is `exact`, rounded to `step` or stored with single precision."""
    size = np.nan_to_num(np.abs(exact))
    # Seven digits would not tell apart values such as times, which vary only in their last ones.
    slack = np.minimum(2e-7 * size, 1e-4 * np.ptp(size)) + 1e-12 * size.max()
    return np.abs(shown - exact) <= step / 2 + slack


def find_summary_row(values: Array, set_apart: Collection[int] = ()) -> Summary | None:
    """A row of a subjects-by-raters array that holds the sums or the means of other rows.

    `set_apart` are rows whose id is blank or unlike the rest. These need only match, whereas a row
    with an ordinary id must match more closely than luck would explain.
    """
    if len(values) < 3:
        return None
    for row, body in _candidates(values, set_apart):
        filled = ~np.isnan(values[row])
        if filled.sum() < min(2, values.shape[1]) or len(body) < 2:
            continue
        line, body = values[row, filled], body if filled.all() else body[:, filled]
        if kind := _kind_of_summary(line, body, row in set_apart):
            return Summary(row, kind)
    return None


def _candidates(values: Array, set_apart: Collection[int]) -> Iterator[tuple[int, Array]]:
    """Rows that could be a summary, each with the rows that it would sum up."""
    last = len(values) - 1
    for row in range(last, max(last - FOOTER_ROWS, 1), -1):
        # A footer runs to the end, and does not outnumber the subjects.
        if row == last or row in set_apart or row > 2 * FOOTER_ROWS:
            yield row, values[:row]
    yield 0, values[1:]
    top = np.nan_to_num(values[:_SUBTOTAL_ROWS]).sum(axis=1)
    for row in np.flatnonzero(equal_within(2 * top, top.cumsum()) & (top != 0))[-FOOTER_ROWS:].tolist():
        if row in set_apart or row > 2 * FOOTER_ROWS:
            yield row, values[:row]
    # Sorting a sheet by id moves its summary to any place.
    for row in {int(np.nan_to_num(values[:, 0]).argmax()), *set_apart} - {0, last}:
        yield row, np.delete(values, row, axis=0)


def _kind_of_summary(line: Array, body: Array, is_set_apart: bool) -> str | None:
    counts = np.array([len(column) - np.count_nonzero(np.isnan(column)) for column in body.T])
    if counts.min() < 2:
        return None
    sums = body.sum(axis=0) if counts.min() == len(body) else np.nansum(body, axis=0)
    step = rounding_step(line)
    if equal_within(line, sums, step).all() and (is_set_apart or _is_past_any_subject(line, body)):
        return "sums"
    if equal_within(line, sums / counts, step).all() and (is_set_apart or _is_too_central(body, step)):
        return "means"
    if is_set_apart:
        # Totals go stale when a rating is corrected or a row is added.
        if (np.abs(line - sums) < 0.2 * np.abs(sums)).all() and _is_past_any_subject(line, body):
            return "sums"
        if equal_within(line, np.nanstd(body, axis=0, ddof=1), step).all():
            return "standard deviations"
        if equal_within(line, np.nanmedian(body, axis=0), step).all():
            return "medians"
        if (line == counts).all():
            return "counts"
    return None


def _is_past_any_subject(sums: Array, body: Array) -> bool:
    addends = np.count_nonzero(np.nan_to_num(body).any(axis=1))
    if addends >= _LEAST_ADDENDS - 1 and (np.abs(sums) > 2 * np.nanmax(np.abs(body), axis=0)).any():
        return bool(addends >= _LEAST_ADDENDS or len(body) == addends)
    is_beyond = (np.abs(sums) > np.nanmax(np.abs(body), axis=0)).all()
    return bool(is_beyond and addends > _LEAST_ADDENDS) or _is_too_central(body, rounding_step(sums))


def _is_too_central(body: Array, step: float) -> bool:
    """Whether a subject would hardly hit a given point in every column, to within `step`."""
    sample = body[:_SUBTOTAL_ROWS]
    if step < rounding_step(sample):
        return True
    # Raters agree, so after the first column only their differences are left to luck.
    complete = sample[~np.isnan(sample).any(axis=1)]
    if len(complete) < _LEAST_ADDENDS:
        return False
    steps = np.column_stack((complete[:, 0], np.diff(complete, axis=1) / np.sqrt(2)))
    spreads = 1.48 * np.median(np.abs(steps - np.median(steps, axis=0)), axis=0)
    return bool(np.prod(step / np.maximum(np.sqrt(2 * np.pi) * spreads, step)) < _BY_LUCK)


def find_margin(
    counts: Array, lone_rows: Collection[int], lone_columns: Collection[int]
) -> tuple[int, int] | None:
    """The axis and the place of a line of a cross table that adds up the other lines.

    A lone line has no partner on the other side, as a category would, so less evidence will do.
    """
    if not counts.size:
        return None
    if min(counts.shape) > 2 and counts[-1, -1] == 0:
        # People often leave the grand total out.
        counts = counts.copy()
        counts[-1, -1] = counts[:-1, :-1].sum() * (counts[-1].sum() == counts[:-1, :-1].sum())
    sides = (counts, counts.T)
    row, column = places = [len(lines) - 1 - int(lines.sum(axis=1)[::-1].argmax()) for lines in sides]
    luck = [_luck_of_margin(lines, at) for lines, at in zip(sides, places, strict=True)]
    if max(luck) < 1 and luck[0] * luck[1] < 10 * _BY_LUCK:
        return 0, row
    # One mistyped count spoils a cell of each margin.
    slipped = [_luck_of_margin(lines, at, slips=1) for lines, at in zip(sides, places, strict=True)]
    if max(slipped) < 1 and slipped[0] * slipped[1] < _BY_LUCK / 5:
        return 0, row
    for axis, (at, lone) in enumerate(((row, lone_rows), (column, lone_columns))):
        if luck[axis] < (0.03 if at in lone else 10 * _BY_LUCK) or (at in lone and slipped[axis] < 0.01):
            return axis, at
    return None


def _luck_of_margin(counts: Array, row: int, slips: int = 0) -> float:
    """The chance that a row of real counts would add up the other rows as this one does; 1 if it does not.

    It may be wrong in `slips` cells. Two Poisson counts of mean m are equal with chance about 1 / √(4πm).
    """
    others = np.delete(counts, row, axis=0)
    adds_up = counts[row] == others.sum(axis=0)
    if np.count_nonzero(others.any(axis=1)) < 2 or np.count_nonzero(~adds_up) > slips:
        return 1.0
    return float(np.prod(1 / np.sqrt(1 + 4 * np.pi * counts[row, adds_up])))
