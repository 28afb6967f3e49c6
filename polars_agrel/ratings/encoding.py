"""Columns as a dictionary of distinct values and a small integer code for each row."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from polars_agrel.arrays import Array
from polars_agrel.keys import factorize, pack

Dictionary = list[pl.Series]
"""Distinct combinations of values, as one Series for each column."""


class Encoded(NamedTuple):
    dictionary: Dictionary
    codes: Array


def narrow(codes: Array, size: int) -> Array:
    """Codes from -1 up to `size`, in the fewest bytes."""
    return codes.astype(np.min_scalar_type(-max(size, 1)), copy=False)


def sort_key(values: pl.Series) -> Array:
    """Small non-negative integers in the order of the physical values, null first."""
    physical = values if values.dtype.is_integer() or values.dtype.is_nested() else values.to_physical()
    if physical.dtype.is_integer() and physical.null_count() < len(physical):
        least, greatest = physical.min(), physical.max()
        assert isinstance(least, int)
        assert isinstance(greatest, int)
        if -(2**40) < least <= greatest < 2**40:
            numbers = physical.cast(pl.Int64)
            if physical.null_count():
                least -= 1
                numbers = numbers.fill_null(least)
            return numbers.to_numpy() - least if least else numbers.to_numpy()
    if physical.null_count() == len(physical):
        return np.zeros(len(physical), np.int64)
    return physical.rank("dense").fill_null(0).to_numpy()


def encode(columns: Sequence[pl.Series]) -> Encoded:
    ids, examples = factorize(pack(*map(sort_key, columns)))
    return Encoded([values[examples] for values in columns], narrow(ids, len(examples)))


def unify(
    dictionaries: Sequence[Dictionary], read: Callable[[Dictionary], Encoded]
) -> tuple[Dictionary, list[Array]]:
    """One dictionary for all batches, cleaned by `read`, and the table into it from each batch."""
    if len(dictionaries) == 1:
        dictionary, codes = read(dictionaries[0])
        return dictionary, [codes]
    found = encode([pl.concat(pieces, rechunk=True) for pieces in zip(*dictionaries, strict=True)])
    dictionary, codes = read(found.dictionary)
    ends = np.cumsum([len(batch[0]) for batch in dictionaries])
    return dictionary, np.split(codes[found.codes], ends[:-1])
