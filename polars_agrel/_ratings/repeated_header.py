"""A header among the rows, as files that were joined end to end have."""

from collections.abc import Iterable

import numpy as np
import polars as pl

from polars_agrel._base.errors import AgrelError
from polars_agrel._ratings.columns import Columns, is_text, unnamed
from polars_agrel._ratings.spelling import tidy, tidy_all


def reject_repeated_header(
    rows: pl.DataFrame, columns: Columns, found: Iterable[tuple[str, pl.Series]]
) -> None:
    """`found` has the values of some columns. The rows are searched only if one holds its own heading."""
    suspects = [name for name, values in found if is_text(values.dtype) and _holds(values, name)]
    if not suspects:
        return
    is_heading, is_empty = {}, {}
    for name, values in zip(columns.needed, unnamed(rows, columns.needed), strict=True):
        texts = tidy_all(values.cast(pl.String))
        is_heading[name] = texts.eq_missing(tidy(name) or "").to_numpy()
        # A heading becomes null in a column that was made to hold numbers.
        is_empty[name] = texts.is_null().to_numpy()
    fits = {name: is_heading[name] | is_empty[name] for name in columns.needed}
    n_headings = np.sum(list(is_heading.values()), axis=0)
    is_header = (n_headings > 1) | ((n_headings == 1) & np.all(list(fits.values()), axis=0))
    if (is_header & fits[columns.rating]).any():
        # The first heading of a joined file may carry a byte order mark, which the filter would miss.
        name = max(suspects, key=columns.schema.names().index)
        raise AgrelError(
            f"the header is repeated among the rows: column {name!r} holds its own heading; drop those "
            f"rows with `.filter(pl.col({name!r}).ne_missing({name!r}))`"
        )


def _holds(values: pl.Series, text: str) -> bool:
    return text in values.to_list() if len(values) < 100 else bool((values.cast(pl.String) == text).any())
