"""What the statistics for two raters' measurements share."""

from collections.abc import Callable
from typing import Any

from polars_agrel._arrays.segments import Array, Segments
from polars_agrel._base.results import (
    COUNTS,
    ESTIMATE,
    NOTE,
    Schema,
    Table,
)
from polars_agrel._base.vocabulary import Frame
from polars_agrel._inference.intervals import require_confidence
from polars_agrel._ratings.identifiers import require_two
from polars_agrel._ratings.model import Ratings
from polars_agrel._ratings.source import Source
from polars_agrel._reduction.detail import Detail


def derive_for_pair(
    source: Source[Frame],
    name: str,
    raters: Any,
    confidence_level: float,
    table: Callable[[Ratings, float], Table],
    key: Schema,
) -> Frame:
    source.require_raters(name)
    pair, confidence = require_two("raters", raters), require_confidence(confidence_level)
    schema = {**key, **ESTIMATE, **COUNTS, **NOTE}
    return source.derive(lambda ratings: table(ratings.two_raters(pair), confidence), schema, Detail.SUBJECTS)


def paired_values(ratings: Ratings) -> tuple[Segments, Array, Array]:
    """The group of each subject that both raters rated, and the first's and the second's values."""
    units = ratings.units.paired
    return Segments(units.group, ratings.n_groups), units.value[::2], units.value[1::2]
