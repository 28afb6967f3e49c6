"""A quality gate for a pipeline."""

import math
import numbers
from functools import partial

import polars as pl

from polars_agrel._base.errors import AgreementTooLowError, AgrelError, listed
from polars_agrel._base.vocabulary import Frame, documented
from polars_agrel._ratings.selection import schema_of
from polars_agrel.report._columns import unnested

_ROWS_SHOWN = 10


@documented(
    frame="A result with a column `ci_lower`, or with the Structs that aggregating expressions give.",
    at_least="The value that the lower bound of every row must reach.",
)
def require(frame: Frame, *, at_least: float) -> Frame:
    """Pass a result on only if it shows that agreement is high enough.

    The gate is on the lower bound, so too few ratings fail as poor ones do. A null bound fails, and so
    does a result with no rows. A lazy result raises when it is collected, and the gate sees every row,
    whatever the query filters or selects afterwards.

    Returns
    -------
    DataFrame or LazyFrame
        The result, unchanged.

    Raises
    ------
    AgreementTooLowError
        Naming the rows that fail.

    Examples
    --------
    >>> from polars_agrel import datasets
    >>> kappa = datasets.load("diagnoses").agrel.fleiss_kappa()
    >>> kappa.agrel.require(at_least=0.2).height
    1
    >>> kappa.agrel.require(at_least=0.6)
    Traceback (most recent call last):
    polars_agrel._base.errors.AgreementTooLowError: `ci_lower` must be at least 0.6, but 1 of 1 rows ...
    """
    schema = schema_of(frame)
    if "ci_lower" not in schema:
        schema = unnested(frame.lazy()).collect_schema()
    if isinstance(at_least, bool) or not isinstance(at_least, numbers.Real) or not math.isfinite(at_least):
        raise AgrelError(f"`at_least` must be a number, such as 0.6; got {at_least!r}")
    if "ci_lower" not in schema or not schema["ci_lower"].is_numeric():
        raise AgrelError(
            f"`require` needs numbers in a column `ci_lower`; the columns are {listed(schema, most=12)}. "
            "Call it on a statistic's result"
        )
    gate = partial(_checked, float(at_least))
    return gate(frame) if isinstance(frame, pl.DataFrame) else frame.map_batches(gate)


def _checked(at_least: float, given: pl.DataFrame) -> pl.DataFrame:
    result = given if "ci_lower" in given.columns else unnested(given.lazy()).collect()
    demand = f"`ci_lower` must be at least {at_least:g}"
    if result.is_empty():
        raise AgreementTooLowError(f"{demand}, but the result has no rows: there were no ratings")
    # In Polars, NaN is greater than any number.
    passes = (result["ci_lower"].cast(pl.Float64).fill_nan(None) >= at_least).fill_null(False)
    if passes.all():
        return given
    failing = result.filter(~passes)
    keys = result.columns[: min(map(result.columns.index, {"estimate", "ci_lower"} & set(result.columns)))]
    lines = []
    for place, row in zip((~passes).arg_true(), failing.head(_ROWS_SHOWN).to_dicts(), strict=False):
        where = ", ".join(f"{key} {_shown(row[key])}" for key in keys) or f"row {place}"
        note = f" ({row['note']})" if row.get("note") else ""
        lines.append(f"{where}: {_bound(row['ci_lower'], at_least)}{note}")
    if failing.height > _ROWS_SHOWN:
        lines.append(f"and {failing.height - _ROWS_SHOWN:,} more")
    counts = f"{failing.height:,} of {result.height:,} rows fall short"
    raise AgreementTooLowError("\n  ".join([f"{demand}, but {counts}:", *lines]))


def _shown(key: object) -> str:
    return repr(key) if isinstance(key, str) else "null" if key is None else str(key)


def _bound(lower: float | None, at_least: float) -> str:
    if lower is None or math.isnan(lower):
        return "no interval"
    # A bound that only just fails is not rounded up to one that passes.
    return f"{lower:.3f}" if round(lower, 3) < at_least else str(lower)
