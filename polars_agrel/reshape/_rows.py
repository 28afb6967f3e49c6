"""Rows of a sheet that are no subject: a repeated header, or a summary of the other rows."""

import numpy as np
import polars as pl

from polars_agrel._arrays.segments import Array
from polars_agrel._base.errors import AgrelError
from polars_agrel._ratings.columns import is_text, unnamed
from polars_agrel._ratings.spelling import fold
from polars_agrel._ratings.summary_lines import FOOTER_ROWS, find_summary_row
from polars_agrel.reshape._cells import (
    as_numbers,
    is_readable,
    number_grid,
    sample,
    without_blanks,
    without_codes,
)

# A summary is sought in the first few columns of numbers, and in fewer of them if they are long.
_MOST_COLUMNS = 30
_MOST_CELLS = 1_000_000
# Among more rows than this, only those at the ends are looked at for an unusual id.
_MOST_IDS = 20_000


def reject_repeated_header(rows: pl.DataFrame, subject: list[str], spread: list[str]) -> None:
    names = [*subject, spread[-1]] if subject else spread
    if not is_text(rows.schema[names[0]]) or not all(is_readable(rows.schema[name]) for name in names):
        return
    first = rows.get_column(names[0]).alias("").cast(pl.String)
    places = first.str.contains(names[0].strip(), literal=True).arg_true()
    for name, values in zip(names, unnamed(rows, names), strict=True):
        # The last column is the quickest to rule rows out, so long ids need not be folded.
        if not len(places):
            return
        found = values[places]
        spellings = [text for text in _distinct(found, name) if fold(text) == fold(name)]
        places = places.filter(found.cast(pl.String).is_in(spellings))
    # Raters A and B may both give grades A and B.
    is_grade = not subject and any(
        (other.cast(pl.String) == names[0]).any() for other in unnamed(rows, names[1:])
    )
    if len(places) and not is_grade:
        raise AgrelError(
            f"the row at index {places[0]:,} repeats the header; filter it out, for example with "
            f"`.filter(pl.col({names[0]!r}).ne_missing({first[places[0]]!r}))`"
        )


def _distinct(values: pl.Series, heading: str) -> list[str]:
    """The values that are about as long as the heading."""
    texts = values.cast(pl.String).drop_nulls().unique()
    return texts.filter(texts.str.strip_chars().str.len_chars() <= len(heading) + 2).to_list()


def reject_summary_row(rows: pl.DataFrame, subject: list[str], spread: list[str]) -> None:
    if rows.height < 3:
        return
    columns = unnamed(rows, spread[:_MOST_COLUMNS])
    ids = unnamed(rows, subject)
    set_apart = _rows_set_apart(ids[-1]) if ids else []
    numeric = [
        column
        for column, some in zip(columns, sample(columns), strict=True)
        if np.count_nonzero(~np.isnan(as_numbers(some))) > 2
    ]
    if not numeric:
        for row in set_apart:
            if not np.isnan(number_grid([column.slice(row, 1) for column in columns])).any():
                _refuse(row, "numbers, where the other rows hold words", ids)
        return
    numeric = numeric[: max(2, _MOST_CELLS // rows.height)]
    values = number_grid(numeric)
    is_blank: Array = np.logical_and.reduce(np.isnan(values.T))
    kept = np.flatnonzero(~is_blank) if is_blank.any() else None
    if kept is not None:
        values = values[kept]
        set_apart = np.searchsorted(kept, [row for row in set_apart if not is_blank[row]]).tolist()
    summary = find_summary_row(values, set_apart)
    # A spreadsheet adds up missing codes with the rest, and a careful person leaves them out.
    if summary is None and (uncoded := without_codes(values)) is not values:
        summary = find_summary_row(uncoded, set_apart)
    if summary is not None:
        row = summary.row if kept is None else int(kept[summary.row])
        _refuse(row, f"the {summary.kind} of other rows", ids)


def _rows_set_apart(ids: pl.Series) -> list[int]:
    """The few rows whose id is blank, or is a word where all others hold a digit."""
    places = (
        np.arange(len(ids)) if len(ids) <= _MOST_IDS else np.r_[:FOOTER_ROWS, len(ids) - _MOST_IDS : len(ids)]
    )
    ids = without_blanks(ids[places])
    is_blank = ids.is_null().to_numpy()
    is_word = ~ids.str.contains(r"\d").fill_null(True).to_numpy() if is_text(ids.dtype) else is_blank
    are_few = 2 * is_word.sum() < len(ids)
    return places[is_blank | (is_word & are_few)][-4 * FOOTER_ROWS :].tolist()


def _refuse(row: int, what: str, ids: list[pl.Series]) -> None:
    label = ", ".join(repr(part[row]) for part in ids if part[row] is not None)
    named = f", {label}," if label else ""
    raise AgrelError(
        f"the row at index {row:,}{named} holds {what}, so it is a row of totals and no subject; "
        f"leave it out, for example with `.filter(pl.row_index() != {row})`"
    )
