"""One dtype for several columns that hold ratings on the same scale."""

from typing import Any, TypeVar

import polars as pl

from polars_agrel._base.errors import AgrelError, listed

_Values = TypeVar("_Values", pl.Expr, pl.Series)


def common_dtype(dtypes: set[Any]) -> Any:
    if len(dtypes) == 1:
        return dtypes.pop()
    if all(dtype.is_integer() or dtype == pl.Boolean for dtype in dtypes):
        return pl.Int128 if any(dtype in (pl.Int128, pl.UInt64) for dtype in dtypes) else pl.Int64
    if all(dtype.is_numeric() or dtype == pl.Boolean for dtype in dtypes):
        return pl.Float64
    if any(dtype.is_nested() for dtype in dtypes):
        raise AgrelError(
            f"the columns of ratings are {listed(sorted(map(str, dtypes)))}; cast them to one dtype"
        )
    return pl.String


def as_common(values: _Values, dtype: Any, common: Any) -> _Values:
    if dtype.is_float() and common == pl.String:
        return values.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    # Through text, so that a Float32 0.1 stays 0.1.
    return (values.cast(pl.String) if dtype == pl.Float32 != common else values).cast(common)
