"""From marked spans, such as named entities, to a rating of each position."""

from __future__ import annotations

from typing import Any

import numpy as np
import polars as pl

from polars_agrel._arrays.segments import Segments
from polars_agrel._base import size_limits
from polars_agrel._base.errors import AgrelError
from polars_agrel._base.results import Schema
from polars_agrel._base.vocabulary import Frame, Name, Names, documented
from polars_agrel._ratings.columns import require_free_names
from polars_agrel._ratings.selection import at_least_one, exactly_one, resolve_columns
from polars_agrel._ratings.spelling import tidy
from polars_agrel.annotation._spans import OUTSIDE, Export, Spans


@documented(
    frame="One row for each span. A row with no `start`, `end` or `label` says that the rater saw the "
    "document and marked nothing.",
    document="The column, or the columns that together, identify a document within a group.",
    start="The span's first position, counted from 0, in characters, tokens or any other unit.",
    end="The position after the span's last.",
    label="The span's label.",
    length="The number of positions in the document, given on any or all of its rows.",
    rater="The column that names the rater.",
    outside="The rating of positions in no span. By default `O`, and then no span may have that label.",
)
def from_spans(
    frame: Frame,
    *,
    document: Names = "document",
    start: Name = "start",
    end: Name = "end",
    label: Name = "label",
    length: Name = "length",
    rater: Name = "rater",
    by: Names | None = None,
    outside: str | None = None,
) -> Frame:
    """Long ratings of every position of a document, by each rater who has a row for that document.

    A rater's spans may overlap if they have the same label. Positions in one document are not independent,
    so give its column to a statistic as `cluster=`.

    Returns
    -------
    DataFrame or LazyFrame
        As given, with a row for each document, position and rater: the `by` and `document` columns, the
        position as `subject`, `rater`, and the label as `rating`, which is text.

    Examples
    --------
    Ann marked a person, and Bob read the same four words and marked nothing.

    >>> spans = pl.DataFrame(
    ...     {"document": 1, "length": 4, "rater": ["ann", "bob"]}
    ...     | {"start": [1, None], "end": [3, None], "label": ["PER", None]}
    ... )
    >>> spans.agrel.from_spans().agrel.to_wide().rows()
    [(0, 'O', 'O'), (1, 'PER', 'O'), (2, 'PER', 'O'), (3, 'O', 'O')]
    """
    single = {"start": start, "end": end, "label": label, "length": length, "rater": rater}
    frame, found = resolve_columns(frame, by=by, document=document, **single)
    if outside is not None and not (isinstance(outside, str) and tidy(outside)):
        raise AgrelError(f"`outside` must be text that is not blank; got {outside!r}")
    roles = {role: exactly_one(role, found[role]) for role in single}
    export = Export.of(
        frame.collect_schema(), found["by"], at_least_one("document", found["document"]), roles
    )
    require_free_names(export.keys, ("subject", "rater", "rating"))
    labels: Any = export.schema[roles["label"]]
    scale: Any = pl.String
    if isinstance(labels, pl.Enum):
        scale = pl.Enum(list(dict.fromkeys([outside or OUTSIDE, *labels.categories])))
    schema = {name: export.schema[name] for name in export.keys}
    schema |= {"subject": pl.Int64(), "rater": export.schema[roles["rater"]], "rating": scale}

    def expand(rows: pl.DataFrame) -> pl.DataFrame:
        return _expand(export.read(rows, outside), outside or OUTSIDE, schema)

    rows = frame.select(pl.selectors.by_name(*export.keys, *roles.values()))
    return expand(rows) if isinstance(rows, pl.DataFrame) else rows.map_batches(expand, schema=schema)


def _expand(spans: Spans, outside: str, schema: Schema) -> pl.DataFrame:
    """A document's rows are a table of its positions by its raters, read row by row."""
    n_raters = spans.readings.lengths
    size_limits.EXPANDED_RATINGS.check(
        float(spans.length @ n_raters),
        "a row for each position and rater",
        "count positions in tokens, not characters, or take fewer documents at a time",
    )
    length = spans.length.astype(np.int64) * (n_raters > 0)
    positions = Segments.of_lengths(length)
    width = n_raters[positions.ids]
    label = np.full(int(width.sum()), len(spans.labels), np.uint32)
    document = spans.readings.ids[spans.reading]
    marked = Segments.of_lengths(spans.end - spans.start)
    first_row = ((length * n_raters).cumsum() - length * n_raters)[document] + spans.start * n_raters[
        document
    ]
    first_row += spans.readings.positions[spans.reading]
    label[first_row[marked.ids] + marked.positions * n_raters[document][marked.ids]] = spans.label[marked.ids]

    *keys, _, rater_dtype, scale = schema.values()
    of_row = pl.Series(np.arange(len(length), dtype=np.uint32).repeat(length * n_raters))
    columns = [
        *(ids.cast(dtype)[of_row] for ids, dtype in zip(spans.documents, keys, strict=True)),
        pl.Series(positions.positions.repeat(width)),
        spans.raters.cast(rater_dtype)[spans.readings.items_of(positions.ids)[1]],
        spans.labels.cast(pl.String).extend_constant(outside, 1).cast(scale)[label],
    ]
    return pl.DataFrame([values.alias(name) for name, values in zip(schema, columns, strict=True)])
