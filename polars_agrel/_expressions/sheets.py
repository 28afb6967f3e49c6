"""Groups that are sheets, with a column for each rater, as long ratings."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from polars_agrel._arrays.segments import Array, Segments
from polars_agrel._ratings.columns import is_text
from polars_agrel._ratings.dtypes import as_common, common_dtype
from polars_agrel._ratings.summary_lines import FOOTER_ROWS
from polars_agrel.reshape._cells import as_numbers
from polars_agrel.reshape._rows import reject_repeated_header, reject_summary_row

_LEAST_BODY = 3
# A mean is shown with at least one decimal.
_ROUNDING = 0.0501


def melted(
    groups: Segments, raters: list[pl.Series], roles: Mapping[str, list[pl.Series]]
) -> tuple[Segments, dict[str, list[pl.Series]]]:
    """The groups and the columns for each role, with a row for each cell, a subject at a time."""
    names = [values.name for values in raters]
    raters = [values.alias("") for values in raters]
    _reject_rows_that_are_no_subject(groups, dict(zip(names, raters, strict=True)))
    dtype = common_dtype({values.dtype for values in raters} - {pl.Null()} or {pl.Null()})
    cells = pl.concat([as_common(values, values.dtype, dtype) for values in raters], rechunk=True)
    height, width = len(raters[0]), len(raters)
    row = np.arange(height, dtype=np.uint32).repeat(width)
    column = np.tile(np.arange(width, dtype=np.uint32), height)
    repeated = {role: [values.alias("")[row].alias(values.name) for values in roles[role]] for role in roles}
    return Segments.of_lengths(groups.lengths * width), {
        "subject": [pl.Series("row", row)],
        **repeated,
        "rater": [pl.Series("rater", names, pl.Enum(names))[column]],
        "rating": [cells[column * np.uint32(height) + row].alias("rating")],
    }


def _reject_rows_that_are_no_subject(groups: Segments, raters: dict[str, pl.Series]) -> None:
    """As `from_wide` does, for the groups that show a sign of one."""
    names = list(raters)
    suspects = _with_footer(groups, list(raters.values()))
    if is_text((last := raters[names[-1]]).dtype):
        is_heading = last.cast(pl.String).eq_missing(names[-1]).to_numpy()
        suspects = np.union1d(suspects, groups.ids[is_heading])
    for group in suspects.tolist():
        sheet = pl.DataFrame(raters).slice(int(groups.starts[group]), int(groups.lengths[group]))
        reject_repeated_header(sheet, [], names)
        reject_summary_row(sheet, [], names)


def _with_footer(groups: Segments, raters: list[pl.Series]) -> Array:
    """The groups in which one of the last rows holds the sums or the means of the rows above it."""
    group = np.arange(groups.n).repeat(FOOTER_ROWS)
    above = groups.lengths[group] - np.tile(np.arange(1, FOOTER_ROWS + 1), groups.n)
    group, above = group[above >= _LEAST_BODY], above[above >= _LEAST_BODY]
    is_sum, is_mean, is_fraction = (
        np.ones(len(group), bool),
        np.ones(len(group), bool),
        np.zeros(len(group), bool),
    )
    for values in raters[:2]:
        numbers, starts = as_numbers(values), groups.starts[group]
        footer = numbers[starts + above]
        if np.isnan(footer).all():
            return group[:0]
        bounds = np.column_stack((starts, starts + above)).ravel()
        total = np.add.reduceat(np.nan_to_num(numbers), bounds)[::2]
        count = np.add.reduceat(~np.isnan(numbers), bounds, dtype=np.int64)[::2]
        is_sum &= (np.abs(footer - total) <= _ROUNDING) & (total != 0)
        is_mean &= np.abs(footer * count - total) <= _ROUNDING * count
        is_fraction |= footer % 1 > 0
        if not (is_sum | is_mean).any():
            break
    return np.unique(group[is_sum | (is_mean & is_fraction)])
