"""The `coefficient=` argument, with the options that go with it."""

from __future__ import annotations

from polars_agrel._base.errors import require_choice
from polars_agrel._base.vocabulary import (
    Frame,
    Labels,
    Names,
    Weights,
)
from polars_agrel._ratings.source import Source
from polars_agrel.categorical._coefficient import COEFFICIENTS
from polars_agrel.categorical._measure import Measure, rating_kind


def choose_measure(
    frame: Frame,
    coefficient: str,
    subject: Names,
    rater: str | None,
    rating: str,
    by: Names | None,
    categories: Labels | None,
    missing: Labels | None,
    weights: Weights,
    level: str | None,
    raters: Labels | None = None,
    between: str | None = None,
) -> tuple[Source[Frame], Measure]:
    require_choice("coefficient", coefficient, COEFFICIENTS)
    source = Source(
        frame, subject, rater, rating, by, categories, missing, rating_kind(weights, level), between=between
    )
    return source, Measure.choose(source, COEFFICIENTS[coefficient], weights, level, raters=raters)
