"""From a sheet with a column for each rater to long ratings."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from polars_agrel._base.vocabulary import Frame, Names, documented
from polars_agrel._ratings.columns import literal, unnamed
from polars_agrel._ratings.dtypes import as_common, common_dtype
from polars_agrel.reshape._cells import EMPTY, Cells, is_readable, number_grid, read_cells, sample
from polars_agrel.reshape._computed import computed_columns, row_numbers
from polars_agrel.reshape._likeness import unlike_raters
from polars_agrel.reshape._sheet import MEANINGS, Sheet, Strays

_FIRST_ROWS = 200


@documented(
    frame="One row for each subject and one column for each rater.",
    raters="The raters' columns; all others are carried along. By default, all but `subject` and `by`, "
    "and then a column whose values do not look like a rater's is an error.",
    **MEANINGS,
)
def from_wide(
    frame: Frame,
    *,
    subject: Names | None = "subject",
    raters: Sequence[str] | None = None,
    by: Names | None = None,
) -> Frame:
    """Long ratings, in columns `rater` and `rating`, from a sheet with a column for each rater.

    Columns of mixed dtypes take a common one: numbers stay numbers, and anything mixed with text
    becomes text. Empty cells become null ratings.

    Returns
    -------
    DataFrame or LazyFrame
        As given, with a row for each cell: the columns carried along, then `rater` and `rating`.

    Examples
    --------
    >>> sheet = pl.DataFrame({"subject": [1, 2], "ann": [3, 4], "bob": [3.0, None]})
    >>> sheet.agrel.from_wide().sort("subject", "rater").rows()
    [(1, 'ann', 3.0), (1, 'bob', 3.0), (2, 'ann', 4.0), (2, 'bob', None)]
    """
    sheet = Sheet.find(frame, subject, by, "raters", raters)
    rows = sheet.checked(frame, _check_guess)
    filled = sheet.spread
    if isinstance(frame, pl.DataFrame):
        # An empty column is read as text, which must not turn the others into text.
        filled = [name for name in filled if frame.get_column(name).null_count() < frame.height] or filled
    dtype = common_dtype({sheet.schema[name] for name in filled} - {pl.Null()})
    cast = rows.with_columns(as_common(literal(name), sheet.schema[name], dtype) for name in sheet.spread)
    by_name = pl.selectors.by_name
    return cast.unpivot(
        by_name(sheet.spread), index=by_name(sheet.index), variable_name="rater", value_name="rating"
    )


def _check_guess(sheet: Sheet, rows: pl.DataFrame) -> None:
    if not sheet.is_guess:
        return
    columns = dict(zip(sheet.spread, unnamed(rows, sheet.spread), strict=True))
    if not sheet.subject and _headings_are_ratings(columns):
        sheet.refuse_headings()
    if strays := find_strays(columns):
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
