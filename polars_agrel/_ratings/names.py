"""The names of raters and groups: tidied, sorted and checked for near misses."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from polars_agrel._arrays.keys import factorize, pack
from polars_agrel._arrays.segments import Array
from polars_agrel._base.errors import AgrelError, listed
from polars_agrel._ratings.columns import is_text
from polars_agrel._ratings.encoding import Dictionary, Encoded, encode
from polars_agrel._ratings.spelling import fold_case, lookalikes, tidy


def read_names(found: Dictionary) -> Encoded:
    return encode([_tidied(names) for names in found])


def read_ids(found: Dictionary) -> Encoded:
    """For subject ids, whose text the streaming step has tidied already."""
    return encode([_tidied(ids) if isinstance(ids.dtype, pl.Enum) else ids for ids in found])


def _tidied(names: pl.Series) -> pl.Series:
    if isinstance(names.dtype, pl.Enum):
        levels = names.dtype.categories.to_list()
        # Levels that differ only in space become the tidy one, or else the first.
        level_of = {tidy(level): level for level in reversed(levels)}
        level_of |= {level: level for level in levels if tidy(level) == level} | {None: None}
        return pl.Series([level_of[tidy(name)] for name in names.to_list()], dtype=names.dtype)
    if is_text(names.dtype):
        return pl.Series([tidy(name) for name in names.to_list()], dtype=pl.String)
    return names.fill_nan(None) if names.dtype.is_float() else names


def reject_lookalikes(column: str, names: pl.Series, together: tuple[Array, Array] | None = None) -> None:
    """Refuse names that differ only in case: any two, or two that a (group, name) list puts together."""
    if names.dtype != pl.String:
        return
    texts = names.to_list()
    alike = lookalikes(sorted(set(texts) - {None}), fold_case)
    if alike and together is not None:
        group, name = together
        spelling, _ = factorize(encode([pl.Series([fold_case(text or "") for text in texts])]).codes)
        ids, _ = factorize(pack(group, spelling[name]))
        clashing = {texts[code] for code in name[np.bincount(ids)[ids] > 1]}
        alike = lookalikes(sorted(clashing), fold_case)
    if alike:
        raise AgrelError(
            f"column {column!r} has names that differ only in case or punctuation: {listed(alike, most=4)}; "
            "spell them one way, or cast the column to an Enum to declare them distinct"
        )


def look_up(argument: str, wanted: Sequence[Any], names: pl.Series) -> list[int]:
    """The codes of the names that an argument asks for."""
    code_of = {tidy(name): code for code, name in enumerate(names.to_list())}
    if unknown := [name for name in wanted if tidy(name) not in code_of]:
        raise AgrelError(f"`{argument}` names {listed(unknown)}, but the data has only {listed(code_of)}")
    return [code_of[tidy(name)] for name in wanted]


def require_two(argument: str, names: Any) -> tuple[Any, Any] | None:
    if names is None:
        return None
    pair = list(names) if isinstance(names, list | tuple | pl.Series | np.ndarray) else []
    if len(pair) != 2 or tidy(pair[0]) == tidy(pair[1]):
        raise AgrelError(f"`{argument}` must be two different names, or None; got {names!r}")
    return pair[0], pair[1]
