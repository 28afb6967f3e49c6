"""A coefficient with its options, and the table that reports it."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, get_args

import numpy as np
import polars as pl

from polars_agrel._arrays.keys import factorize, pack
from polars_agrel._arrays.segments import Array, Segments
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
    LevelName,
    Name,
    Names,
    Pool,
    Seed,
    Unpaired,
    Weights,
)
from polars_agrel._base.wording import KEPT_UNPAIRED, POOLED_PAIRS, describe
from polars_agrel._inference.bootstrap import Keys
from polars_agrel._inference.clusters import Clustered
from polars_agrel._inference.design import PLAIN, Allowance, Design, RaterDeletions
from polars_agrel._inference.distributions import t_test
from polars_agrel._inference.intervals import INTERVALS, PROPORTION_INTERVALS, Interval
from polars_agrel._inference.statistic import Statistic
from polars_agrel._ratings.group_scales import require_one_scale
from polars_agrel._ratings.identifiers import require_two
from polars_agrel._ratings.model import Ratings
from polars_agrel._ratings.scale import Kind
from polars_agrel._ratings.source import Source
from polars_agrel._reduction.detail import Detail
from polars_agrel._reduction.units import Units
from polars_agrel.categorical._coefficient import Coefficient
from polars_agrel.categorical._leave_out import without_each_rater
from polars_agrel.categorical._moments import Moments, coded_if_few
from polars_agrel.categorical._profiles import Profiles
from polars_agrel.categorical._sampling import (
    by_round,
    check_population,
    choose_design,
    design_columns,
    design_counts,
    in_clusters,
)
from polars_agrel.categorical._weights import Unweighted, Weighting, from_level, from_weights

COEFFICIENT_COLUMNS = (
    ESTIMATE | floats("se", "p_value", "observed", "expected") | integers("n_categories") | COUNTS | NOTE
)


def rating_kind(weights: Weights, level: Level | None = None) -> Kind:
    require_choice("level", level, (*get_args(LevelName), None))
    if level is None:
        # A DataArray of weights names its categories, so they need no order.
        return "labels" if weights is None else "classes" if hasattr(weights, "dims") else "grades"
    return "classes" if level == "nominal" else "sets" if level in ("jaccard", "masi") else "values"


def coefficient_result(
    model: type[Coefficient],
    frame: AnyFrame,
    subject: Names,
    rater: Name | None,
    rating: Names,
    by: Names | None,
    categories: Labels | None = None,
    missing: Labels | None = None,
    ci: str | None = "adjusted",
    confidence_level: float = 0.95,
    n_resamples: int = 2000,
    rng: Seed = None,
    cluster: Names | None = None,
    replicate: Name | None = None,
    population: int | None = None,
    random_raters: bool = False,
    weights: Weights = None,
    level: Level | None = None,
    **choices: Any,
) -> Any:
    """The body of every coefficient's public function, which passes on all of its arguments."""
    kind = rating_kind(weights, level)
    source: Source[Any] = Source(
        frame, subject, rater, rating, by, categories, missing, kind, cluster=cluster, replicate=replicate
    )
    design = choose_design(source, random_raters, population)
    allowed = INTERVALS if model.corrects_for_chance else PROPORTION_INTERVALS
    interval = Interval.choose(ci, confidence_level, n_resamples, rng, allowed, design)
    measure = Measure.choose(source, model, weights, level, design=design, **choices)
    detail = measure.detail
    is_continuous = level == "interval" and source.scale.declared is None and source.scale.dtype == pl.Float64
    # The other designs and the bootstrap need to know which subjects are alike.
    if is_continuous and interval.is_quick and replace(design, population=None) == PLAIN:
        source.scale, detail = replace(source.scale, kind="measurements"), Detail.SUBJECTS
    return source.derive(
        partial(measure.table, interval=interval),
        {**COEFFICIENT_COLUMNS, **design_columns(design)},
        detail,
        in_blocks=interval.is_quick,
        check=measure.check,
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
    design: Design

    @classmethod
    def choose(
        cls,
        source: Source[Any],
        model: type[Coefficient],
        weights: Weights = None,
        level: Level | None = None,
        *,
        unpaired: str = "drop",
        pool: str = "subjects",
        raters: Any = None,
        design: Design = PLAIN,
    ) -> Measure:
        require_choice("unpaired", unpaired, get_args(Unpaired))
        require_choice("pool", pool, get_args(Pool))
        if model.uses_raters:
            source.require_raters(model.name)
        if raters is not None and not model.uses_two_raters:
            raise AgrelError(f"`raters` is for `cohen_kappa`; for `{model.name}`, filter the frame instead")
        if design.random_raters and model.uses_two_raters:
            raise AgrelError(
                f"`random_raters` needs three raters, and `{model.name}` has two; use `conger_kappa`"
            )
        if level is not None and (model.default_level is None or weights is not None):
            raise AgrelError(
                "`level` is for `krippendorff_alpha`, in place of `weights`; give one or the other"
            )
        if weights is None and (chosen := level or model.default_level):
            model, weighting = model.at_level(str(chosen)), from_level(str(chosen), source.scale)
        else:
            weighting = from_weights(weights, source.scale)
        keeps = unpaired == "keep" and model.uses_unpaired
        return cls(
            model,
            weighting,
            keeps,
            pool == "pairs",
            require_two("raters", raters),
            source.scale.per_group,
            design,
        )

    @property
    def uses_raters(self) -> bool:
        return self.model.uses_raters

    @property
    def detail(self) -> Detail:
        return (
            Detail.RATERS
            if self.uses_raters or self.design.random_raters or self.design.replicated
            else Detail.COUNTS
        )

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
            KEPT_UNPAIRED if self.keep_unpaired else None,
        ]

    def samples_raters(self, ci: str | None) -> bool:
        return self.design.random_raters

    def describe(self, interval: Interval) -> str:
        return describe(*self.clauses, *interval.clauses)

    @property
    def scale_dependent(self) -> str | None:
        """What to call the coefficient in an error, if its groups need one scale."""
        model, weighting = self.model, self.weighting
        by_itself = model.corrects_for_chance and model.uses_whole_scale
        by_weights = weighting.moves_ratios if model.corrects_for_chance else weighting.moves_agreement
        if self.per_group or not (by_itself or by_weights):
            return None
        return self.title + ("" if by_itself else " with these weights")

    def check_scales(self, ratings: Ratings) -> None:
        """Refuse groups with scales of their own, where those would move the result."""
        if self.scale_dependent is not None:
            require_one_scale(ratings, self.scale_dependent)

    def check(self, ratings: Ratings) -> None:
        self.check_scales(ratings)
        check_population(ratings, self.design)

    def select(self, ratings: Ratings) -> Ratings:
        """The ratings that this coefficient looks at."""
        ratings = by_round(ratings)
        return ratings.two_raters(self.raters) if self.model.uses_two_raters else ratings

    def entering(self, ratings: Ratings) -> Units:
        """The units that enter the estimate, which are the statistic's rows."""
        return ratings.units if self.keep_unpaired else ratings.units.paired

    def coefficient(self, ratings: Ratings, units: Units | None = None) -> Coefficient:
        """With the subjects as its rows, whatever the design."""
        units = self.entering(ratings) if units is None else units
        if units.value.dtype.kind == "f":
            return self.model(Moments(ratings))
        subjects = Profiles.of(units, ratings.scales, self.weighting, with_votes=self.uses_raters)
        return self.model(subjects, pool_pairs=self.pool_pairs)

    def statistic(self, ratings: Ratings, *, labelled: bool = False) -> Statistic:
        """With the design's sampling units as its rows. Unless `labelled`, alike clusters share a row."""
        units = self.entering(ratings)
        statistic: Statistic
        if units.cluster is None:
            statistic = self.coefficient(ratings)
        else:
            merged, row = units.merged_across_clusters(by_rater=self.uses_raters)
            statistic = in_clusters(
                self.coefficient(ratings, merged), self.design, units.cluster, row, units.frequency
            )
            statistic = statistic if labelled else statistic.merged()
        statistic.allowance = self._allowance(ratings)
        return statistic

    def _allowance(self, ratings: Ratings) -> Allowance | None:
        design, raters = self.design, None
        if design.population is None and not design.random_raters:
            return None
        if design.random_raters:
            # A rater who shares no subject takes no part.
            member = np.unique(ratings.roster_entries(ratings.units.paired))
            group, rater = (values[member] for values in ratings.roster)
            raters = RaterDeletions.of(
                Segments(group, ratings.n_groups), rater, self.without_each_rater(ratings)[member]
            )
        counts = design_counts(ratings, design)
        n_sampled = counts["n_subjects"] + self.keep_unpaired * counts["n_unpaired"]
        return Allowance.of(1 - n_sampled / (design.population or np.inf), raters)

    def agreement_of_each_rater(self, ratings: Ratings, is_peer: Array) -> Array:
        """For each entry of the roster, the mean share of the peers' ratings that agree with the rater's."""
        units, coefficient = ratings.units.paired, self.coefficient(ratings)
        member, subjects = (
            Segments(ratings.roster_entries(units), len(ratings.roster[0])),
            coefficient.subjects,
        )
        cell = factorize(pack(units.rows.ids, units.value))[0]
        spread = coefficient.metric.spread(subjects.cells, subjects.slot, np.bincount(cell, is_peer))
        n_peers = units.rows.sum(is_peer)[units.rows.ids] - is_peer
        weight = units.row_frequency * (n_peers > 0)
        return 1 - member.sum(weight * spread[cell] / np.maximum(n_peers, 1)) / member.sum(weight)

    def remarks_on_each_rater(self, ratings: Ratings) -> Reasons:
        return []

    def without_each_rater(self, ratings: Ratings) -> Array:
        """A value for each entry of the roster, on the scale as it is with all raters."""
        model = partial(self.model, pool_pairs=self.pool_pairs)
        return without_each_rater(ratings, model, self.weighting, uses_raters=self.uses_raters)

    def table(self, ratings: Ratings, interval: Interval) -> Table:
        ratings = self.select(coded_if_few(ratings) if ratings.units.value.dtype.kind == "f" else ratings)
        statistic = self.statistic(ratings)
        columns = report(statistic, interval, ratings.group_keys)
        return (
            design_counts(ratings, self.design)
            | columns
            | {"n_categories": _coefficient_in(statistic).subjects.scale_size}
        )


def _coefficient_in(statistic: Statistic) -> Coefficient:
    coefficient = statistic.inner if isinstance(statistic, Clustered) else statistic
    assert isinstance(coefficient, Coefficient)
    return coefficient


def report(statistic: Statistic, interval: Interval, keys: Keys, first_reasons: Reasons = ()) -> Table:
    """The columns that describe a coefficient, in clusters or not, as opposed to the data behind it."""
    coefficient = _coefficient_in(statistic)

    def trials() -> Array:
        return coefficient.trials() / (
            coefficient.subjects_per_draw(statistic) if isinstance(statistic, Clustered) else 1
        )

    bounds = interval.around(statistic, keys, trials)
    observed, expected = coefficient.agreements()
    no_pairs: Array = np.where(coefficient.n_subjects == 0, np.nan, 0.0)
    if not coefficient.corrects_for_chance:
        p_value = no_pairs * np.nan
    elif bounds.default is not None:
        p_value = bounds.default.p_value() + 0 * bounds.lower
    elif statistic is coefficient and statistic.allowance is None:
        p_value = coefficient.published_p_value(bounds.se)
    else:
        # The variances under chance are for independent subjects and fixed raters.
        p_value = t_test(statistic.estimate, bounds.se, statistic.df if bounds.df is None else bounds.df)
    return {
        "estimate": coefficient.estimate,
        "ci_lower": bounds.lower,
        "ci_upper": bounds.upper,
        "se": bounds.se,
        "n_clusters": statistic.n_units,
        "p_value": p_value,
        "observed": observed + no_pairs,
        "expected": expected + no_pairs,
        "note": notes(
            [*first_reasons, *coefficient.why_undefined(), *bounds.reasons, *coefficient.remarks()]
        ),
    }
