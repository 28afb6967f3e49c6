"""From two raters' cross table to long ratings."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from polars_agrel._arrays.segments import Array
from polars_agrel._base.errors import AgrelError, listed
from polars_agrel._base.vocabulary import Labels, documented
from polars_agrel._ratings.columns import require_free_names
from polars_agrel._ratings.names import require_two
from polars_agrel._ratings.scale import NOT_RATED, Scale
from polars_agrel._ratings.spelling import TOTALS, fold, fold_case
from polars_agrel.reshape.sheets import repeat_cells


class _CrossTable(NamedTuple):
    counts: Array
    labels: tuple[list[Any], list[Any]] | None
    groups: dict[str, list[Any]]


@documented(
    table="Counts of subjects, the first rater in rows: a square nested list or array; a Polars frame with "
    "or without row labels in its first column; a pandas frame; or a DataArray, whose leading dimensions "
    "become columns.",
    categories="The scale, in order. A table without labels is read in this order, by default 1, 2, 3, ...",
    raters="Names for the rater in rows and the rater in columns.",
)
def from_table(
    table: Any, *, categories: Labels | None = None, raters: Sequence[str] = ("a", "b")
) -> pl.DataFrame:
    """Long ratings from two raters' cross table, as printed in a paper. Leave the totals out.

    Rows and columns that have labels are matched by label.

    Examples
    --------
    >>> ratings = from_table([[20, 5], [10, 15]], categories=["yes", "no"])
    >>> round(ratings.agrel.cohen_kappa()["estimate"].item(), 2)
    0.4
    """
    names = [str(name) for name in require_two("raters", raters) or ("a", "b")]
    counts, labels, groups = _read(table)
    require_free_names(list(groups), ("subject", "rater", "rating"))
    if labels is None:
        order = [str(number + 1) for number in range(len(counts))] if categories is None else list(categories)
        if counts.shape != (len(order), len(order)):
            raise AgrelError(
                f"a table without labels needs a row and a column for each of {len(order)} categories; "
                f"got shape {counts.shape}"
            )
        labels, categories = (order, order), order
    *place, row, column = np.unravel_index(repeat_cells(counts), counts.shape)
    scale, (row_codes, column_codes) = _match_labels(labels, categories)
    codes = np.column_stack((row_codes[row], column_codes[column])).ravel()
    if categories is None and scale.dtype == pl.String and _could_be_alphabetical(scale, codes):
        rating = scale[codes]
    else:
        rating = (scale.cast(pl.Enum(scale)) if scale.dtype == pl.String else scale)[codes]
    return pl.DataFrame(
        {
            "subject": np.arange(len(row)).repeat(2),
            # An Enum keeps the rater in rows first, whatever the names.
            "rater": pl.Series(names, dtype=pl.Enum(names))[np.arange(len(codes)) % 2],
            "rating": rating,
        }
        | {
            name: pl.Series(values)[at.repeat(2)]
            for (name, values), at in zip(groups.items(), place, strict=True)
        }
    )


def _could_be_alphabetical(scale: pl.Series, codes: Array) -> bool:
    """Programs sort a table's labels, so such an order does not count as declared."""
    return scale.is_sorted() and len(np.unique(codes)) == len(scale)


def _read(table: Any) -> _CrossTable:
    labels: tuple[list[Any], list[Any]] | None = None
    groups = {}
    if isinstance(table, pl.DataFrame):
        if table.width == table.height + 1 or not table.dtypes[0].is_numeric():
            labels, table = (table.to_series().to_list(), table.columns[1:]), table[:, 1:]
        else:
            labels = (table.columns, table.columns)
        table = table.fill_null(0).to_numpy()
    elif hasattr(table, "dims") and table.ndim >= 2 and all(dim in table.indexes for dim in table.dims):
        *leading, rows, columns = (table[dim].to_numpy().tolist() for dim in table.dims)
        labels, groups = (rows, columns), dict(zip(map(str, table.dims), leading, strict=False))
    elif hasattr(table, "index") and hasattr(table, "columns"):
        labels = (table.index.tolist(), table.columns.tolist())
    try:
        counts = np.array(table, dtype=float)
    except (TypeError, ValueError) as error:
        raise AgrelError(f"`table` must be a rectangle of counts: {error}") from error
    if counts.ndim != 2 + len(groups):
        raise AgrelError(f"`table` must have rows and columns; got shape {counts.shape}")
    return _CrossTable(counts, labels, groups)


def _match_labels(labels: tuple[list[Any], list[Any]], categories: Any) -> tuple[pl.Series, list[Array]]:
    if totals := [label for side in labels for label in side if fold_case(str(label)) in TOTALS]:
        raise AgrelError(f"`table` has a margin, {totals[0]!r}; leave the totals out")
    if categories is None:
        rows, columns = ({fold(label): label for label in side} for side in labels)
        if not rows.keys() & columns.keys():
            raise AgrelError(
                f"the rows of `table`, {listed(labels[0])}, share no label with its columns, "
                f"{listed(labels[1])}"
            )
        categories = labels[0] + [label for label in labels[1] if fold(label) not in rows]
    scale = Scale.declare("table", pl.String(), "labels", categories, ())
    assert scale.declared is not None
    codes = [scale.read([pl.Series(side)]).codes for side in labels]
    if any((side == NOT_RATED).any() for side in codes):
        raise AgrelError("`table` has a row or a column with no label; name it, or leave it out")
    return scale.declared, codes
