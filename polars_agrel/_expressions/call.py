"""A statistic with its arguments, to be run later and perhaps in several parts."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from polars_agrel._inference.intervals import generator
from polars_agrel._ratings.columns import Columns

ROLES = [name for name in inspect.signature(Columns.find).parameters if name not in ("frame", "by")]
"""The arguments that name columns."""
# These are judged against the ratings' dtype, which is not known yet. They change no column of a result.
_OF_THE_SCALE = ("categories", "missing", "weights", "level")


def with_defaults(statistic: Callable[..., Any], arguments: dict[str, Any]) -> dict[str, Any]:
    """All arguments but the frame. A bootstrap gets a generator of its own, which every part copies."""
    bound = inspect.signature(statistic).bind(None, **arguments)
    bound.apply_defaults()
    options = dict(list(bound.arguments.items())[1:])
    if options.get("ci") == "bootstrap":
        given = generator(options["rng"])
        options["rng"] = deepcopy(given)
        # The user's generator moves on, as it does in a call on a frame.
        given.integers(2**63)
    return options


def run(statistic: Callable[..., Any], frame: pl.DataFrame, options: dict[str, Any]) -> pl.DataFrame:
    return statistic(frame, **options | {name: deepcopy(options[name]) for name in options.keys() & {"rng"}})


@dataclass(frozen=True)
class Call:
    statistic: Callable[..., Any]
    options: dict[str, Any]
    """With None for each role."""
    columns: dict[str, Any]
    """What was given for each role but the rating."""
    dtype: Any
    """Of a group's result."""
    n_rows: int
    """In a group's result."""

    @classmethod
    def of(cls, statistic: Callable[..., Any], arguments: dict[str, Any]) -> Call:
        options = with_defaults(statistic, arguments)
        roles = [role for role in ROLES if role in options]
        columns = {role: options[role] for role in roles if role != "rating" and options[role] is not None}
        options |= dict.fromkeys(roles)
        # A run on no ratings checks the arguments, and shows what a result looks like.
        names = {role: role for role in ("subject", "rater", "rating", *columns)}
        plain = {name: value for name, value in options.items() if name not in _OF_THE_SCALE}
        example = run(statistic, pl.DataFrame(schema=dict.fromkeys(names, pl.Int64)), plain | names)
        row = pl.Struct(example.schema)
        return cls(statistic, options, columns, row if example.height == 1 else pl.List(row), example.height)

    @property
    def name(self) -> str:
        return self.statistic.__name__

    def without_columns(self) -> Call:
        return replace(self, columns={})
