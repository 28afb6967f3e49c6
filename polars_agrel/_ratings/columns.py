"""Which column plays which role, checked against the schema before any data is read."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from polars_agrel._base.errors import AgrelError, listed
from polars_agrel._base.vocabulary import AnyFrame, Names

# What Polars calls a column with no heading, in a CSV file or in a workbook.
_NO_HEADING = re.compile(r"^\s*$|_duplicated_|^__UNNAMED__")


def is_text(dtype: Any) -> bool:
    return isinstance(dtype, pl.String | pl.Categorical | pl.Enum)


def is_free_text(dtype: Any) -> bool:
    """An Enum's levels are declared, so they are never taken for misspellings of each other."""
    return isinstance(dtype, pl.String | pl.Categorical)


def literal(name: str) -> pl.Expr:
    """The column of exactly this name, even one that looks like a pattern."""
    return pl.selectors.by_name(name).as_expr()


def unnamed(frame: pl.DataFrame, names: Sequence[str]) -> list[pl.Series]:
    """These columns without their names, which some Series methods would read as patterns."""
    return [frame.get_column(name).alias("") for name in names]


def schema_of(frame: AnyFrame) -> pl.Schema:
    if not isinstance(frame, pl.DataFrame | pl.LazyFrame):
        raise AgrelError(
            f"expected a Polars DataFrame or LazyFrame, got {type(frame)}; "
            "convert it first, for example with `pl.from_pandas`"
        )
    schema = frame.collect_schema()
    if sum("\r" in name and "\n" not in name for name in schema) > 1:
        raise AgrelError("the whole file was read as a header: read it with `eol_char='\\r'`")
    return schema


def find_columns(schema: pl.Schema, argument: str, names: Names | None, *, at_least: int = 0) -> list[str]:
    """The names given for one argument, as a list of columns that exist."""
    wanted = [] if names is None else [names] if isinstance(names, str) else names
    if not isinstance(wanted, Sequence) or not all(isinstance(name, str) for name in wanted):
        raise AgrelError(f"`{argument}` takes column names; got {names!r}")
    if len(wanted) < at_least:
        raise AgrelError(f"`{argument}` must name a column; got {names!r}")
    if len(set(wanted)) < len(wanted):
        raise AgrelError(f"`{argument}` names a column twice: {listed(wanted)}")
    for name in wanted:
        if name not in schema:
            raise AgrelError(
                f"no column {name!r} for `{argument}`; the columns are {listed(schema, most=12)}. "
                + _likely_cause(name, argument, schema.names())
            )
    return list(wanted)


def find_column(schema: pl.Schema, argument: str, name: str) -> str:
    if not isinstance(name, str):
        raise AgrelError(f"`{argument}` takes one column name; got {name!r}")
    return find_columns(schema, argument, name)[0]


def _likely_cause(name: str, argument: str, present: list[str]) -> str:
    if near := [found for found in present if found.strip().casefold() == name.strip().casefold()]:
        return f"Pass `{argument}={near[0]!r}`, or rename that column"
    if cause := wrong_separator(present):
        return cause
    if len(present) == 1 or any(map(_NO_HEADING.search, present[1:])):
        return (
            "A title row may have been read as the header: read the file with `skip_rows=`, "
            "or a workbook with `read_options={'header_row': n}`"
        )
    wide = "" if argument not in ("rater", "rating") else "; for one column per rater, call `from_wide` first"
    return f"Name the right one with `{argument}=`{wide}"


def wrong_separator(present: list[str]) -> str | None:
    """How to read the file, if its columns show that it was not split."""
    if len(present) == 1 and present[0].lower().startswith("sep="):
        return (
            f"The file starts with a separator line: read it with `skip_rows=1, separator={present[0][4:]!r}`"
        )
    if len(present) == 1 and (separators := [mark for mark in ";\t|," if mark in present[0]]):
        return f"The file was read as one column: read it with `separator={separators[0]!r}`"
    return None


def require_free_names(carried: Sequence[str], own: Iterable[str]) -> None:
    """The user's columns that go into a result may not clash with its own, or with each other."""
    taken = set(own)
    for name in carried:
        if name in taken:
            raise AgrelError(f"the result has its own column {name!r}; rename yours first")
        taken.add(name)


@dataclass(frozen=True)
class Columns:
    schema: pl.Schema
    subject: list[str]
    """All that identifies a subject within a group, so the cluster's columns too."""
    rater: str | None
    rating: str
    by: list[str]
    truth: str | None
    between: str | None
    replicate: str | None
    cluster: list[str]

    @classmethod
    def find(
        cls,
        frame: AnyFrame,
        subject: Names,
        rater: str | None,
        rating: str,
        by: Names | None,
        *,
        truth: str | None = None,
        between: str | None = None,
        replicate: str | None = None,
        cluster: Names | None = None,
    ) -> Columns:
        schema = schema_of(frame)

        def optional(argument: str, name: str | None) -> str | None:
            return None if name is None else find_column(schema, argument, name)

        subjects = find_columns(schema, "subject", subject, at_least=1)
        clusters = find_columns(schema, "cluster", cluster)
        columns = cls(
            schema,
            [name for name in clusters if name not in subjects] + subjects,
            optional("rater", rater),
            find_column(schema, "rating", rating),
            find_columns(schema, "by", by),
            optional("truth", truth),
            optional("between", between),
            optional("replicate", replicate),
            clusters,
        )
        # `from_counts` marks anonymous ratings with a rater column of dtype Null.
        if columns.rater is not None and schema[columns.rater] == pl.Null:
            columns = replace(columns, rater=None)
        columns._check_roles()
        return columns

    def within_rounds(self) -> Columns:
        """Each round of a subject is a subject of its own, and the subject or its cluster is the cluster."""
        if self.replicate is None:
            return self
        return replace(self, subject=[*self.subject, self.replicate], cluster=self.cluster or self.subject)

    @property
    def occasion(self) -> str | None:
        """The column that tells apart one rater's ratings of a subject."""
        if self.between is not None:
            return self.between
        return None if self.replicate in self.subject else self.replicate

    @property
    def needed(self) -> list[str]:
        named = (*self.by, *self.subject, self.rater, self.rating, self.truth, self.between, self.replicate)
        return [name for name in dict.fromkeys(named) if name is not None]

    def _check_roles(self) -> None:
        # A group may be part of a subject's key, and a rater may be a group of their own.
        own = [name for name in (self.rating, self.truth, self.between, self.replicate) if name is not None]
        clashes = [name for name in own if [*own, *self.subject, *self.by, self.rater].count(name) > 1]
        clashes += [name for name in self.subject if name == self.rater]
        if clashes:
            raise AgrelError(f"column {clashes[0]!r} was given two roles; each needs a column of its own")
        for name in self.needed:
            dtype = self.schema[name]
            if name != self.rating and (dtype.is_nested() or dtype.is_object()):
                raise AgrelError(f"column {name!r} is {dtype}, which cannot be a key; unnest or cast it")
