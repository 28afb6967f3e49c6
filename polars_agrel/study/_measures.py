"""The `coefficient=` argument, with the options that go with it."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, Protocol

from polars_agrel._arrays.segments import Array
from polars_agrel._base.errors import AgrelError, require_choice
from polars_agrel._base.results import Reasons, Table
from polars_agrel._base.vocabulary import Frame, Labels, Level, Name, Names, Weights
from polars_agrel._inference.design import Design
from polars_agrel._inference.intervals import Interval
from polars_agrel._inference.statistic import Statistic
from polars_agrel._ratings.model import Ratings
from polars_agrel._ratings.source import Source
from polars_agrel._reduction.detail import Detail
from polars_agrel._reduction.units import Units
from polars_agrel.categorical import _measure as categorical
from polars_agrel.categorical._coefficient import COEFFICIENTS
from polars_agrel.categorical._sampling import choose_design
from polars_agrel.continuous._icc_forms import choose_forms
from polars_agrel.continuous.concordance import PairConcordance

_OF_MEASUREMENTS = ("icc", "concordance")


class Measure(Protocol):
    """A statistic with its options: all that the study functions ask of one."""

    @property
    def title(self) -> str: ...

    @property
    def clauses(self) -> list[str | None]: ...

    @property
    def detail(self) -> Detail: ...

    def samples_raters(self, ci: str | None) -> bool:
        """Whether this kind of interval takes the raters for a sample."""

    def check_scales(self, ratings: Ratings) -> None: ...

    def select(self, ratings: Ratings) -> Ratings:
        """The ratings that it looks at, which are what `entering` and `statistic` take."""

    def entering(self, ratings: Ratings) -> Units: ...

    def statistic(self, ratings: Ratings, *, labelled: bool = False) -> Statistic: ...

    def table(self, ratings: Ratings, interval: Interval) -> Table:
        """As its own public function reports it."""

    def agreement_of_each_rater(self, ratings: Ratings, is_peer: Array) -> Array:
        """With those paired ratings that `is_peer` marks. This and the next two follow the roster."""

    def without_each_rater(self, ratings: Ratings) -> Array: ...

    def remarks_on_each_rater(self, ratings: Ratings) -> Reasons: ...


def design_clause(measure: Measure, design: Design, ci: str | None) -> str:
    return replace(design, random_raters=measure.samples_raters(ci)).clause


def choose_measure(
    frame: Frame,
    coefficient: str,
    subject: Names,
    rater: Name | None,
    rating: Names,
    by: Names | None,
    categories: Labels | None,
    missing: Labels | None,
    weights: Weights,
    level: Level | None,
    raters: Labels | None = None,
    between: Name | None = None,
    *,
    form: str | None = None,
    cluster: Names | None = None,
    random_raters: bool = False,
) -> tuple[Source[Frame], Measure]:
    require_choice("coefficient", coefficient, (*COEFFICIENTS, *_OF_MEASUREMENTS))
    if form is not None and coefficient != "icc":
        raise AgrelError('`form` is for the ICC; add `coefficient="icc"`, or leave it out')
    is_measured = coefficient in _OF_MEASUREMENTS
    for name, value in {"categories": categories, "weights": weights, "level": level}.items():
        if is_measured and value is not None:
            raise AgrelError(
                f"`{name}` is for categories, and `{coefficient}` takes measurements; leave it out"
            )
    kind = "measurements" if is_measured else categorical.rating_kind(weights, level)
    source = Source(
        frame, subject, rater, rating, by, categories, missing, kind, between=between, cluster=cluster
    )
    design = choose_design(source, random_raters)
    if is_measured and random_raters:
        raise AgrelError(
            '`random_raters` is for categories; for measurements, sampled raters are `form="ICC(2,1)"`'
        )
    if is_measured:
        return source, _of_measurements(source, coefficient, form, raters)
    return source, categorical.Measure.choose(
        source, COEFFICIENTS[coefficient], weights, level, raters=raters, design=design
    )


def _of_measurements(
    source: Source[Any], coefficient: str, form: str | None, raters: Labels | None
) -> Measure:
    if coefficient == "concordance":
        return PairConcordance.choose(source, raters)
    if raters is not None:
        raise AgrelError(
            "`raters` is for `cohen_kappa` and `concordance`; for `icc`, filter the frame instead"
        )
    if form is None:
        raise AgrelError(
            '`coefficient="icc"` needs a form, such as `form="ICC(2,1)"` for absolute agreement or '
            '`form="ICC(3,1)"` for consistency; `icc` describes all six'
        )
    (chosen,) = choose_forms(form)
    if chosen.model.is_two_way:
        source.require_raters(form)
    return chosen
