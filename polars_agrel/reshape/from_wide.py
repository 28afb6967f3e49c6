"""From a sheet with a column for each rater to long ratings."""

import re
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from polars_agrel._base.vocabulary import AnyFrame, Frame, Names, documented
from polars_agrel._ratings.columns import literal, require_free_names, unnamed
from polars_agrel._ratings.dtypes import as_common, common_dtype
from polars_agrel.reshape._cells import EMPTY, Cells, is_readable, number_grid, read_cells, sample
from polars_agrel.reshape._computed import computed_columns, row_numbers
from polars_agrel.reshape._headings import Grid, raters_of, split_headings
from polars_agrel.reshape._likeness import unlike_raters
from polars_agrel.reshape._sheet import MEANINGS, Sheet, Strays

_FIRST_ROWS = 200
_PACKED = "\0packed"  # no column of a user starts so


@documented(
    frame="One row for each subject and one column for each rater.",
    raters="The raters' columns; all others are carried along. By default, all but `subject` and `by`, "
    "and then a column whose values do not look like a rater's is an error.",
    pattern="For a sheet with a column for each item and rater: a regular expression with the groups `item` "
    "and `rater`, which matches a whole heading. Columns that it does not match are carried along.",
    **MEANINGS,
)
def from_wide(
    frame: Frame,
    *,
    subject: Names | None = "subject",
    raters: Names | None = None,
    pattern: str | re.Pattern[str] | None = None,
    by: Names | None = None,
) -> Frame:
    """Long ratings, in columns `rater` and `rating`, from a sheet with a column for each rater.

    Columns of mixed dtypes take a common one: numbers stay numbers, and anything mixed with text
    becomes text. Empty cells become null ratings.

    Returns
    -------
    DataFrame or LazyFrame
        As given, with a row for each cell: the columns carried along, then `rater` and `rating`.
        With `pattern`, a row for each subject and rater, and a column for each item in place of `rating`.

    Examples
    --------
    >>> sheet = pl.DataFrame({"subject": [1, 2], "ann": [3, 4], "bob": [3.0, None]})
    >>> sheet.agrel.from_wide().sort("subject", "rater").rows()
    [(1, 'ann', 3.0), (1, 'bob', 3.0), (2, 'ann', 4.0), (2, 'bob', None)]
    >>> items = pl.DataFrame({"subject": [7], "size_1": 3, "size_2": 4, "shape_1": "oval", "shape_2": "flat"})
    >>> items.agrel.from_wide(pattern="(?P<item>.+)_(?P<rater>.+)").rows(named=True)
    [{'subject': 7, 'rater': '1', 'size': 3, 'shape': 'oval'},
     {'subject': 7, 'rater': '2', 'size': 4, 'shape': 'flat'}]
    """
    frame, sheet = Sheet.find(frame, subject, by, "raters", raters)
    if pattern is not None:
        return _from_items(frame, *split_headings(sheet, pattern))
    require_free_names(sheet.index, ("rater", "rating"))
    rows = sheet.checked(frame, partial(_check_guess, [sheet.spread]))
    by_name = pl.selectors.by_name
    return rows.with_columns(_in_one_dtype(frame, sheet, sheet.spread)[0]).unpivot(
        by_name(sheet.spread), index=by_name(sheet.index), variable_name="rater", value_name="rating"
    )


def _from_items(frame: Frame, sheet: Sheet, grid: Grid) -> Frame:
    """Each rater's cells are packed into a Struct, so that one `unpivot` keeps every item's dtype."""
    items = [list(columns.values()) for columns in grid.values()]
    rows = sheet.checked(frame, partial(_check_guess, items))
    cells: dict[str, list[pl.Expr]] = {rater: [] for rater in raters_of(grid)}
    for item, columns in grid.items():
        cast, dtype = _in_one_dtype(frame, sheet, list(columns.values()))
        given = dict(zip(columns, cast, strict=True))
        for rater, own in cells.items():
            own.append(given.get(rater, pl.lit(None, dtype)).alias(item))
    index = pl.selectors.by_name(sheet.index)
    return (
        rows.select(index, *(pl.struct(own).alias(_PACKED + rater) for rater, own in cells.items()))
        .unpivot(~index, index=index, variable_name="rater", value_name=_PACKED)
        .with_columns(pl.col("rater").str.strip_prefix(_PACKED))
        .unnest(_PACKED)
    )


def _in_one_dtype(frame: AnyFrame, sheet: Sheet, names: list[str]) -> tuple[list[pl.Expr], Any]:
    filled = names
    if isinstance(frame, pl.DataFrame):
        # An empty column is read as text, which must not turn the others into text.
        filled = [name for name in names if frame.get_column(name).null_count() < frame.height] or names
    dtype = common_dtype({sheet.schema[name] for name in filled} - {pl.Null()})
    return [as_common(literal(name), sheet.schema[name], dtype) for name in names], dtype


def _check_guess(items: list[list[str]], sheet: Sheet, rows: pl.DataFrame) -> None:
    if not sheet.is_guess:
        return
    strays: Strays = {}
    for names in items:
        columns = dict(zip(names, unnamed(rows, names), strict=True))
        if not sheet.subject and _headings_are_ratings(columns):
            sheet.refuse_headings()
        strays |= find_strays(columns)
    if strays:
        sheet.refuse(strays)


def find_strays(columns: dict[str, pl.Series]) -> Strays:
    """Of columns that should all rate one item, those that do not look like a rater's."""
    odd = {
        name: "holds dates or times" if values.dtype.is_temporal() else f"is of the dtype {values.dtype}"
        for name, values in columns.items()
        if not is_readable(values.dtype) and values.null_count() < len(values)
    }
    # Sets of labels are ratings too, and these rules have nothing to say about them.
    has_sets = any(isinstance(values.dtype, pl.List | pl.Array) for values in columns.values())
    strays = {} if has_sets or len(odd) == len(columns) else odd
    names = [name for name in columns if name not in strays]
    if len(names) < 2:
        return strays
    for place in row_numbers(number_grid([columns[name].head(_FIRST_ROWS) for name in names])):
        strays[names[place]] = "numbers the rows, so it may belong in `subject=`"
    names = [name for name in names if name not in strays]
    cells = read_cells(names, sample([columns[name] for name in names]))
    return strays | {names[place]: reason for place, reason in _judge(cells).items()}


def _judge(cells: Cells) -> dict[int, str]:
    places = np.flatnonzero((cells.labels != EMPTY).any(axis=0)).tolist()

    def unlike(among: list[int]) -> list[int]:
        return [among[at] for at in unlike_raters(cells.columns(among))]

    def computed(among: list[int]) -> dict[int, str]:
        return {among[at]: formula for at, formula in computed_columns(cells.columns(among)).items()}

    # Each kind of stray can hide the other: it spoils a formula's inputs, or passes for the scale.
    apart = unlike(places)
    formulas = computed(places)
    if apart and not formulas:
        formulas = computed([place for place in places if place not in apart])
    if formulas:
        apart = unlike([place for place in places if place not in formulas])
    return dict.fromkeys(apart, "neither tracks the other columns nor uses their scale") | {
        place: f"is {formula} of other columns" for place, formula in formulas.items()
    }


def _headings_are_ratings(columns: dict[str, pl.Series]) -> bool:
    """Raters may be called 1, 2, 3 or A, B, C, but hardly 4, 4.5, 3 or yes, no."""
    names = list(columns)
    if len(names) < 2 or names in ([chr(ord(first) + at) for at in range(len(names))] for first in "Aa"):
        return False
    if not all(is_readable(values.dtype) for values in columns.values()):
        return False
    headed = [
        pl.concat([pl.Series([name]), values.head(_FIRST_ROWS).cast(pl.String)])
        for name, values in columns.items()
    ]
    numbers, labels, *_ = read_cells(names, headed)
    if np.isnan(numbers[0]).any() or np.isnan(numbers[1:]).all():
        return bool((labels[0] != EMPTY).any() and np.isin(labels[0], [EMPTY, *labels[1:].ravel()]).all())
    if np.array_equal(np.sort(numbers[0]) - numbers[0].min(), range(len(names))) and numbers[0].min() in (
        0,
        1,
    ):
        return False
    low, high = np.nanmin(numbers[1:]), np.nanmax(numbers[1:])
    return bool((np.abs(numbers[0] - (low + high) / 2) <= high - low).all())
