"""A sheet with a row for each subject, and a column for each rater or each category."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NoReturn, Self

import numpy as np
import polars as pl

from polars_agrel._base.errors import AgrelError, listed
from polars_agrel._base.vocabulary import Frame, Names
from polars_agrel._ratings.columns import unnamed
from polars_agrel._ratings.selection import at_least_one, resolve_columns, schema_of, wrong_separator
from polars_agrel.reshape._cells import as_numbers, is_empty
from polars_agrel.reshape._rows import reject_repeated_header, reject_summary_row

MEANINGS = {
    "subject": "The columns that identify a subject. `None` numbers the rows from 0, in a column `subject`.",
    "by": "Columns to carry along, such as the site, when the others are taken by default.",
}
# What readers call a column with no heading, and what they add to a heading that repeats.
NO_HEADING = re.compile(r"\s*(_duplicated_\d+)?|Unnamed: \d+|__UNNAMED__\d+")
_REPEAT = re.compile(r"_duplicated_\d+$")
NO_HEADER = "If the file has no header, read it with `has_header=False`"
TITLE = (
    "If a title was read as the header, read the file with `skip_rows=`, or a workbook with "
    "`read_options={'header_row': ...}`"
)

Strays = dict[str, str]
"""Why each of some columns does not belong, as in "is the sum of other columns"."""


@dataclass(frozen=True)
class Sheet:
    """Which column plays which role. It holds no data, so that a lazy plan can carry it."""

    schema: pl.Schema
    subject: list[str]
    spread: list[str]
    """The raters' or the categories' columns."""
    argument: str
    """The one that names them."""
    is_guess: bool
    headless: list[str]
    """Columns that were left out of a guess for want of a heading."""

    @classmethod
    def find(
        cls,
        frame: Frame,
        subject: Names | None,
        by: Names | None,
        argument: str,
        named: Names | None,
    ) -> tuple[Frame, Self]:
        """The frame with the columns that expressions compute, and the sheet that it is."""
        _require_subject(frame, subject)
        frame, names = resolve_columns(frame, subject=subject, by=by, **{argument: named})
        schema = frame.collect_schema()
        ids = [] if subject is None else at_least_one("subject", names["subject"])
        keys: list[str] = ids + names["by"]
        carried = {*keys, *_inputs(subject), *_inputs(by)}
        others = [name for name in schema if name not in carried] if named is None else []
        headless = [name for name in others if NO_HEADING.fullmatch(name)]
        if len(schema) == 1 and others and (cause := wrong_separator(others)):
            raise AgrelError(f"the sheet has only the column {others[0]!r}. {cause}")
        guessed = [name for name in others if name not in headless]
        if repeats := [_REPEAT.sub("", name) for name in guessed if _REPEAT.search(name)]:
            raise AgrelError(
                f"the heading {repeats[0]!r} stands over several columns; rename them, or list the right "
                f"ones in `{argument}=`. {NO_HEADER}"
            )
        spread = at_least_one(argument, guessed if named is None else names[argument])
        if both := [name for name in spread if name in keys]:
            raise AgrelError(f"column {both[0]!r} is both a key and one of the `{argument}`")
        return frame, cls(schema, ids, spread, argument, named is None, headless)

    @property
    def carried(self) -> list[str]:
        spread = set(self.spread)
        return [name for name in self.schema if name not in spread]

    @property
    def index(self) -> list[str]:
        """The columns that the long frame repeats for each rating."""
        return self.carried if self.subject else ["subject", *self.carried]

    def checked(self, frame: Frame, check: Callable[[Self, pl.DataFrame], None]) -> Frame:
        """The frame with a subject column, once the whole of it has passed `check` and the common checks."""
        run = partial(self._check, check)
        whole = run(frame) if isinstance(frame, pl.DataFrame) else frame.map_batches(run)
        return whole if self.subject else whole.with_row_index("subject")

    def _check(self, check: Callable[[Self, pl.DataFrame], None], rows: pl.DataFrame) -> pl.DataFrame:
        self._reject_headless(rows)
        reject_repeated_header(rows, self.subject, self.spread)
        reject_summary_row(rows, self.subject, self.spread)
        check(self, rows)
        return rows

    def _reject_headless(self, rows: pl.DataFrame) -> None:
        for name, values in zip(self.headless, unnamed(rows, self.headless), strict=True):
            if not is_empty(values) and not (name == rows.columns[0] and _is_saved_index(values)):
                raise AgrelError(
                    f"column {name!r}, number {rows.columns.index(name) + 1}, has values but no heading; "
                    f"name it, list the right columns in `{self.argument}=`, or carry it along with `by=`. "
                    + TITLE
                )

    def refuse(self, strays: Strays) -> NoReturn:
        reasons = [f"column {name!r} {strays[name]}" for name in self.spread if name in strays]
        rest = [name for name in self.spread if name not in strays]
        fix = (
            f"pass `{self.argument}={rest!r}`" if 2 <= len(rest) <= 20 else f"list them in `{self.argument}=`"
        )
        raise AgrelError(
            f"{'; '.join(reasons[:8])}{f'; and {len(reasons) - 8} more' * (len(reasons) > 8)}. "
            f"To say which columns are the {self.argument}, {fix}. Named columns are taken as they are, "
            "and the others are carried along"
            + (
                ". If the sheet holds several items, split its headings with `pattern=`"
                * (self.argument == "raters")
            )
        )

    def refuse_headings(self) -> NoReturn:
        raise AgrelError(
            f"the headings {listed(self.spread)} look like a row of data. {NO_HEADER}; "
            f"if they are headings, list them in `{self.argument}=`"
        )


def _inputs(given: Names | None) -> list[str]:
    """The columns that an argument's expressions are computed from."""
    parts = [given] if given is None or isinstance(given, str | pl.Expr) else given
    return [name for part in parts if isinstance(part, pl.Expr) for name in part.meta.root_names()]


def _require_subject(frame: Frame, subject: Names | None) -> None:
    schema = schema_of(frame)
    try:
        resolve_columns(frame, subject=subject)
    except AgrelError as error:
        if not isinstance(subject, str) or subject != "subject":
            raise
        no_ids = f"If the sheet has no ids, pass `subject=None` to number its rows. {NO_HEADER}"
        has_title = any(name.startswith("__UNNAMED__") for name in schema.names()[1:])
        raise AgrelError(f"{error}. {TITLE if has_title else no_ids}") from None


def _is_saved_index(values: pl.Series) -> bool:
    """pandas and R save their row numbers first, under no heading."""
    numbers = as_numbers(values.drop_nulls())
    return len(numbers) > 2 and numbers[0] in (0, 1) and bool((np.diff(numbers) == 1).all())
