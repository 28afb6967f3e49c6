"""A sheet's cells as plain arrays, read leniently, as evidence of what its rows and columns are.

Nothing read here becomes a rating: the statistics apply the input rules to the cells as they were.
"""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from polars_agrel._arrays.segments import Array
from polars_agrel._ratings.columns import is_text
from polars_agrel._ratings.missing_codes import doubtful_codes
from polars_agrel._ratings.spelling import fold, sounding_missing, tidy

EMPTY = -1
# Smaller codes are too often real values, and are too near the scale to mislead.
_LEAST_CODE = 9
_TOO_LARGE_TO_SQUARE = 1e50
_SAMPLE_ROWS = 2_000
_SAMPLE_CELLS = 400_000
_LEAST_ROWS = 200
# In sheets of up to so many columns, each is sure of a few values in the sample, however sparse it is.
_NARROW_SHEET = 50
_VALUES_EACH = 20
# The 2 of "rater2", or the B of "Rater B" and "raterB".
_SERIAL = re.compile(r"\d+|(?<=[ _.])\w$|(?<=[a-z])[A-Z]$")


class Cells(NamedTuple):
    """Rows by columns."""

    numbers: Array
    """NaN for an empty cell, a word or a missing code."""
    labels: Array
    """Equal for equal numbers or words, and `EMPTY` for an empty cell or a missing code."""
    is_coded: Array
    """For each row, whether it held a numeric missing code, which a formula may have taken for a value."""
    is_set_apart: Array
    """For each column, whether its heading breaks a series, as `age` does after `r1` and `r2`."""

    def columns(self, chosen: Sequence[int]) -> "Cells":
        return Cells(
            self.numbers[:, chosen], self.labels[:, chosen], self.is_coded, self.is_set_apart[chosen]
        )


def is_readable(dtype: Any) -> bool:
    return bool(is_text(dtype) or dtype.is_numeric() or dtype in (pl.Boolean, pl.Null))


def as_numbers(values: pl.Series) -> Array:
    """Floats, with NaN for whatever is not a finite number."""
    if not is_readable(values.dtype):
        return np.full(len(values), np.nan)
    if is_text(values.dtype):
        values = values.cast(pl.String)
    numbers = values.cast(pl.Float64, strict=False)
    if numbers.null_count() > values.null_count():
        numbers = values.str.strip_chars().str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    if values.dtype.is_integer():
        return numbers.to_numpy()
    return np.where(np.abs(numbers.to_numpy()) < _TOO_LARGE_TO_SQUARE, numbers.to_numpy(), np.nan)


def number_grid(columns: Sequence[pl.Series]) -> Array:
    return np.array([as_numbers(column) for column in columns]).T


def without_blanks(values: pl.Series) -> pl.Series:
    if is_text(values.dtype):
        return values.cast(pl.String).str.strip_chars().replace("", None)
    return values.fill_nan(None) if values.dtype.is_float() else values


def is_empty(values: pl.Series) -> bool:
    return values.null_count() == len(values) or without_blanks(values).null_count() == len(values)


def without_codes(numbers: Array) -> Array:
    """With NaN for what may be a missing code. The same array if there is none."""
    some = numbers[:: len(numbers) // _SAMPLE_ROWS + 1]
    ends = [extreme.reduce(numbers, initial=np.nan) for extreme in (np.fmin, np.fmax)]
    some = np.vstack((some, *ends))
    # A column of ids would hide a code from the whole sheet, and a column of nothing else from itself.
    parts = [part[~np.isnan(part)] for part in (some, *some.T[:_NARROW_SHEET])]
    codes = [code for part in parts if len(part) for code in doubtful_codes(part) if abs(code) >= _LEAST_CODE]
    return np.where(np.isin(numbers, codes), np.nan, numbers) if codes else numbers


def sample(columns: Sequence[pl.Series]) -> list[pl.Series]:
    """All rows of a small sheet, or the same scattered rows of a large one each time, in order."""
    height = len(columns[0])
    size = int(np.clip(_SAMPLE_CELLS // len(columns), _LEAST_ROWS, _SAMPLE_ROWS))
    if height <= size:
        return list(columns)
    rows = np.unique(np.random.default_rng(0).integers(height, size=size))
    for column in columns if len(columns) <= _NARROW_SHEET else ():
        if without_blanks(column[rows]).count() < _VALUES_EACH:
            filled = without_blanks(column).is_not_null().arg_true()
            rows = np.union1d(rows, filled.head(_VALUES_EACH).to_numpy())
    return [column[rows] for column in columns]


def read_cells(headings: Sequence[str], columns: Sequence[pl.Series]) -> Cells:
    stored = number_grid(columns)
    numbers = without_codes(stored)
    is_number = ~np.isnan(numbers)
    labels = np.full(numbers.shape, EMPTY)
    distinct, labels[is_number] = np.unique(numbers[is_number], return_inverse=True)
    words = {
        place: column.cast(pl.String).to_numpy()[np.isnan(stored[:, place])].tolist()
        for place, column in enumerate(columns)
        if is_text(column.dtype)
    }
    code_of = _word_codes(set().union(*words.values()), first=len(distinct))
    for place, found in words.items():
        labels[np.isnan(stored[:, place]), place] = [code_of.get(word, EMPTY) for word in found]
    is_coded = np.count_nonzero(~np.isnan(stored) & ~is_number, axis=1) > 0
    return Cells(numbers, labels, is_coded, _break_a_series(headings))


def _break_a_series(headings: Sequence[str]) -> Array:
    stems = [_SERIAL.sub("#", heading.strip()).casefold() for heading in headings]
    uses = Counter(stems)
    has_series = max(uses.values(), default=0) > 1
    return np.array([has_series and uses[stem] == 1 and "#" not in stem for stem in stems], bool)


def _word_codes(found: set[str | None], first: int) -> dict[str | None, int]:
    tidied = {word: tidy(word) for word in found if tidy(word) is not None}
    unrated = set(sounding_missing(list(tidied.values())))
    spelling = {word: str(fold(text)) for word, text in tidied.items() if text not in unrated}
    codes = {text: code for code, text in enumerate(sorted(set(spelling.values())), first)}
    return {word: codes[text] for word, text in spelling.items()}
