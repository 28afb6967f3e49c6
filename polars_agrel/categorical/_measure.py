"""A coefficient with its options, and the table that reports it."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from typing import Any, get_args

import numpy as np

from polars_agrel._arrays.segments import Array
from polars_agrel._base.errors import AgrelError, require_choice
from polars_agrel._base.results import (
    COUNTS,
    ESTIMATE,
    NOTE,
    Reasons,
    Table,
    floats,
    integers,
    notes,
)
from polars_agrel._base.vocabulary import (
    AnyFrame,
    Labels,
    Level,
    Names,
    Pool,
    Seed,
    Unpaired,
    Weights,
)
from polars_agrel._base.wording import describe
from polars_agrel._inference.bootstrap import Keys
from polars_agrel._inference.intervals import INTERVALS, PROPORTION_INTERVALS, Interval
from polars_agrel._ratings.group_scales import require_one_scale
from polars_agrel._ratings.model import Ratings
from polars_agrel._ratings.names import require_two
from polars_agrel._ratings.reduction import Detail
from polars_agrel._ratings.scale import Kind
from polars_agrel._ratings.source import Source
from polars_agrel._ratings.units import Units
from polars_agrel.categorical._coefficient import Coefficient
from polars_agrel.categorical._leave_out import without_each_rater
from polars_agrel.categorical._profiles import Profiles
from polars_agrel.categorical._weights import Unweighted, Weighting, from_level, from_weights

COEFFICIENT_COLUMNS = (
    ESTIMATE | floats("se", "p_value", "observed", "expected") | integers("n_categories") | COUNTS | NOTE
)
POOLED_PAIRS = "each pair of ratings counts once"


def rating_kind(weights: Weights, level: str | None = None) -> Kind:
    require_choice("level", level, (*get_args(Level), None))
    if level is None:
        # A DataArray of weights names its categories, so they need no order.
        return "labels" if weights is None else "classes" if hasattr(weights, "dims") else "grades"
    return "classes" if level == "nominal" else "sets" if level in ("jaccard", "masi") else "values"


def coefficient_result(
    model: type[Coefficient],
    frame: AnyFrame,
    subject: Names,
    rater: str | None,
    rating: str,
    by: Names | None,
    categories: Labels | None,
    missing: Labels | None,
    ci: str | None,
    confidence_level: float,
    n_resamples: int,
    rng: Seed,
    weights: Weights = None,
    level: str | None = None,
    **choices: Any,
) -> Any:
    """The body of every coefficient's public function, which passes on all of its arguments."""
    source: Source[Any] = Source(
        frame, subject, rater, rating, by, categories, missing, rating_kind(weights, level)
    )
    allowed = INTERVALS if model.corrects_for_chance else PROPORTION_INTERVALS
    interval = Interval.choose(ci, confidence_level, n_resamples, rng, allowed)
    measure = Measure.choose(source, model, weights, level, **choices)
    return source.derive(
        partial(measure.table, interval=interval),
        COEFFICIENT_COLUMNS,
        measure.detail,
        in_blocks=interval.is_quick,
        check=measure.check_scales,
        description=measure.describe(interval),
    )


@dataclass(frozen=True)
class Measure:
    model: type[Coefficient]
    weighting: Weighting
    keep_unpaired: bool
    pool_pairs: bool
    raters: tuple[Any, Any] | None
    per_group: bool

    @classmethod
    def choose(
        cls,
        source: Source[Any],
        model: type[Coefficient],
        weights: Weights = None,
        level: str | None = None,
        *,
        unpaired: str = "drop",
        pool: str = "subjects",
        raters: Any = None,
    ) -> Measure:
        require_choice("unpaired", unpaired, get_args(Unpaired))
        require_choice("pool", pool, get_args(Pool))
        if model.uses_raters:
            source.require_raters(model.name)
        if raters is not None and not model.uses_two_raters:
            raise AgrelError(f"`raters` is for `cohen_kappa`; for `{model.name}`, filter the frame instead")
        if level is not None and (model.default_level is None or weights is not None):
            raise AgrelError(
                "`level` is for `krippendorff_alpha`, in place of `weights`; give one or the other"
            )
        if weights is None and (level := level or model.default_level):
            model, weighting = model.at_level(level), from_level(level, source.scale)
        else:
            weighting = from_weights(weights, source.scale)
        keeps = unpaired == "keep" and model.uses_unpaired
        return cls(
            model, weighting, keeps, pool == "pairs", require_two("raters", raters), source.scale.per_group
        )

    @property
    def uses_raters(self) -> bool:
        return self.model.uses_raters

    @property
    def detail(self) -> Detail:
        return Detail.RATERS if self.uses_raters else Detail.COUNTS

    @property
    def title(self) -> str:
        is_weighted = not isinstance(self.weighting, Unweighted)
        return (is_weighted and self.model.weighted_title) or self.model.title

    @property
    def clauses(self) -> list[str | None]:
        return [
            self.title,
            self.weighting.clause,
            POOLED_PAIRS if self.pool_pairs else None,
            "subjects rated once count in the category shares" if self.keep_unpaired else None,
        ]

    def describe(self, interval: Interval) -> str:
        return describe(*self.clauses, *interval.clauses)

    def check_scales(self, ratings: Ratings) -> None:
        """Refuse groups with scales of their own, where those would move the result."""
        model, weighting = self.model, self.weighting
        by_itself = model.corrects_for_chance and model.uses_whole_scale
        by_weights = weighting.moves_ratios if model.corrects_for_chance else weighting.moves_agreement
        if (by_itself or by_weights) and not self.per_group:
            require_one_scale(ratings, self.title + ("" if by_itself else " with these weights"))

    def select(self, ratings: Ratings) -> Ratings:
        """The ratings that this coefficient looks at."""
        return ratings.two_raters(self.raters) if self.model.uses_two_raters else ratings

    def entering(self, ratings: Ratings) -> Units:
        """The units that enter the estimate, which are the statistic's rows."""
        return ratings.units if self.keep_unpaired else ratings.units.paired

    def statistic(self, ratings: Ratings) -> Coefficient:
        subjects = Profiles.of(
            self.entering(ratings), ratings.scales, self.weighting, with_votes=self.uses_raters
        )
        return self.model(subjects, pool_pairs=self.pool_pairs)

    def without_each_rater(self, ratings: Ratings) -> Array:
        """A value for each entry of the roster, on the scale as it is with all raters."""
        model = partial(self.model, pool_pairs=self.pool_pairs)
        return without_each_rater(ratings, model, self.weighting, uses_raters=self.uses_raters)

    def table(self, ratings: Ratings, interval: Interval) -> Table:
        ratings = self.select(ratings)
        columns = report(self.statistic(ratings), interval, ratings.group_keys)
        return ratings.counts | columns | {"n_categories": ratings.scales.sizes}


def report(coefficient: Coefficient, interval: Interval, keys: Keys, first_reasons: Reasons = ()) -> Table:
    """The columns that describe a coefficient, as opposed to the data behind it."""
    bounds = interval.around(coefficient, keys, coefficient.trials)
    observed, expected = coefficient.agreements()
    no_pairs: Array = np.where(coefficient.n_subjects == 0, np.nan, 0.0)
    if not coefficient.corrects_for_chance:
        p_value = no_pairs * np.nan
    elif bounds.default is not None:
        p_value = bounds.default.p_value()
    else:
        p_value = coefficient.published_p_value(bounds.se, coefficient.df if bounds.df is None else bounds.df)
    return {
        "estimate": coefficient.estimate,
        "ci_lower": bounds.lower,
        "ci_upper": bounds.upper,
        "se": bounds.se,
        "p_value": p_value,
        "observed": observed + no_pairs,
        "expected": expected + no_pairs,
        "note": notes(
            [*first_reasons, *coefficient.why_undefined(), *bounds.reasons, *coefficient.remarks()]
        ),
    }
