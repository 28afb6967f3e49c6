"""From a sheet with a column of counts for each category to long ratings."""

from functools import partial

import numpy as np
import polars as pl

from polars_agrel._arrays.segments import Array
from polars_agrel._base import size_limits
from polars_agrel._base.errors import AgrelError, listed
from polars_agrel._base.vocabulary import Frame, Names, documented
from polars_agrel._ratings.columns import is_text, require_free_names, unnamed
from polars_agrel._ratings.spelling import fold, is_number, lookalikes, sounding_missing
from polars_agrel.reshape._cells import number_grid, sample, without_blanks
from polars_agrel.reshape._sheet import MEANINGS, Sheet
from polars_agrel.reshape._stray_counts import unlike_counts


@documented(
    frame="One row for each subject and one column of counts for each category.",
    categories="The count columns, in the scale's order. By default, all but `subject` and `by`, and then a "
    "column whose values do not look like a category's is an error.",
    **MEANINGS,
)
def from_counts(
    frame: Frame,
    *,
    subject: Names | None = "subject",
    categories: Names | None = None,
    by: Names | None = None,
) -> Frame:
    """Long ratings from a table of how many raters chose each category. An empty cell counts 0.

    Returns
    -------
    DataFrame or LazyFrame
        As given, with a row for each rating: the columns carried along, then `rater` and `rating`.
        `rating` is an Enum of the columns' names. Counts do not say who gave a rating, so `rater` has
        the dtype Null, which every statistic reads as anonymous.

    Examples
    --------
    >>> counts = pl.DataFrame({"subject": [1, 2, 3], "no": [3, 0, 1], "yes": [0, 3, 2]})
    >>> round(counts.agrel.from_counts().agrel.fleiss_kappa()["estimate"].item(), 2)
    0.55
    """
    frame, sheet = Sheet.find(frame, subject, by, "categories", categories)
    require_free_names(sheet.index, ("rater", "rating"))
    rows = sheet.checked(frame, _check_guess)
    # A pivot lists its columns as it meets them, but numbers have an order of their own.
    are_numbers = sheet.is_guess and all(map(is_number, sheet.spread))
    scale = pl.Enum(sorted(sheet.spread, key=fold) if are_numbers else sheet.spread)
    if isinstance(rows, pl.DataFrame):
        return _expand(sheet.index, scale, rows)
    found = rows.collect_schema()
    schema = {name: found[name] for name in sheet.index} | {"rater": pl.Null(), "rating": scale}
    return rows.map_batches(partial(_expand, sheet.index, scale), schema=schema)


def _expand(index: list[str], scale: pl.Enum, rows: pl.DataFrame) -> pl.DataFrame:
    counts = np.column_stack([read_counts(rows.get_column(name), _FIX) for name in scale.categories])
    require_room(counts.sum())
    counts = counts.astype(np.int64)
    row = np.arange(rows.height, dtype=np.uint32).repeat(counts.sum(axis=1))
    codes = np.arange(counts.shape[1], dtype=np.min_scalar_type(counts.shape[1]))
    rating = scale.categories.cast(scale).gather(np.tile(codes, rows.height).repeat(counts.ravel()))
    return rows.select(pl.selectors.by_name(index))[row].with_columns(rater=None, rating=rating)


_FIX = "correct it, or list only the columns of counts in `categories=`"


def read_counts(column: pl.Series, fix: str) -> Array:
    """Whole numbers as floats, with 0 for an empty cell."""
    values = without_blanks(column.alias(""))
    if values.null_count() == len(values):
        return np.zeros(len(values))
    if not (values.dtype.is_numeric() or is_text(values.dtype)):
        raise AgrelError(f"column {column.name!r} is of the dtype {values.dtype}, not counts; {fix}")
    counts = values.cast(pl.Float64, strict=False)
    if len(unread := values.filter(counts.is_null() & values.is_not_null())):
        raise AgrelError(f"column {column.name!r} holds {listed(unread.head(3))}, not counts; {fix}")
    numbers = counts.fill_null(0).to_numpy()
    if len(wrong := numbers[~are_counts(numbers)]):
        raise AgrelError(
            f"column {column.name!r} holds {listed(wrong[:3].tolist())}, but counts must be whole numbers "
            f"of zero or more, not shares; {fix}"
        )
    return numbers


def are_counts(numbers: Array) -> Array:
    return np.isfinite(numbers) & (numbers >= 0) & (numbers == np.floor(numbers))


def require_room(n_ratings: float) -> None:
    size_limits.EXPANDED_RATINGS.check(n_ratings, "a row for each rating", "check that these are counts")


def _check_guess(sheet: Sheet, rows: pl.DataFrame) -> None:
    if not sheet.is_guess:
        return
    strays = dict.fromkeys(sounding_missing(sheet.spread), "may count the ratings that are missing")
    for alike in lookalikes(sheet.spread, fold):
        strays |= dict.fromkeys(alike[1:], f"may be another spelling of {alike[0]!r}")
    if strays:
        sheet.refuse(strays)
    some = sample(unnamed(rows, sheet.spread))
    counts = np.column_stack(
        [read_counts(values.alias(name), _FIX) for name, values in zip(sheet.spread, some, strict=True)]
    )
    counts = counts[counts.any(axis=1)]
    if not sheet.subject and _headings_are_counts(sheet.spread, counts):
        sheet.refuse_headings()
    if reasons := unlike_counts(counts):
        sheet.refuse({sheet.spread[place]: reason for place, reason in reasons.items()})


def _headings_are_counts(names: list[str], counts: Array) -> bool:
    """Categories may be called 0, 1, 2 or 1, 2, 3, which are no less likely to add up to a row's total."""
    headings = number_grid([pl.Series([name]) for name in names])[0]
    is_run = (np.diff(np.sort(headings)) == 1).all() and headings.min() in (0, 1)
    return bool(not is_run and are_counts(headings).all() and headings.sum() in counts.sum(axis=1))
