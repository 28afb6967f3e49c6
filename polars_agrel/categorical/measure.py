"""A coefficient chosen by name, with its options, and the table that reports it."""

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
    NO_PAIRS,
    NOTE,
    Reasons,
    Table,
    floats,
    integers,
    notes,
)
from polars_agrel._base.vocabulary import Frame, Level, Pool, Unpaired, Weights
from polars_agrel._base.wording import FIXED_RATERS, INDEPENDENT_SUBJECTS, describe
from polars_agrel._inference.bootstrap import Keys
from polars_agrel._inference.intervals import Interval
from polars_agrel._ratings.group_scales import require_one_scale
from polars_agrel._ratings.model import Ratings
from polars_agrel._ratings.names import require_two
from polars_agrel._ratings.reduction import Detail
from polars_agrel._ratings.scale import Kind
from polars_agrel._ratings.source import Source
from polars_agrel._ratings.units import Units
from polars_agrel.categorical import chance, conger
from polars_agrel.categorical.coefficient import Coefficient
from polars_agrel.categorical.ordinal import OrdinalAlpha
from polars_agrel.categorical.profiles import Profiles
from polars_agrel.categorical.weights import Unweighted, Weighting, from_level, from_weights

MODELS: dict[str, type[Coefficient]] = {
    "agreement": chance.Agreement,
    "fleiss_kappa": chance.Fleiss,
    "conger_kappa": conger.Conger,
    "gwet_ac": chance.Gwet,
    "brennan_prediger": chance.BrennanPrediger,
    "krippendorff_alpha": chance.Alpha,
    "cohen_kappa": conger.Cohen,
}
TITLES = {
    "agreement": "Observed agreement",
    "cohen_kappa": "Cohen's kappa",
    "fleiss_kappa": "Fleiss' kappa",
    "conger_kappa": "Conger's kappa",
    "gwet_ac": "Gwet's AC1",
    "brennan_prediger": "Brennan-Prediger coefficient",
    "krippendorff_alpha": "Krippendorff's alpha",
}
DESIGN = f"{INDEPENDENT_SUBJECTS}, {FIXED_RATERS}"
COEFFICIENT_COLUMNS = (
    ESTIMATE | floats("se", "p_value", "observed", "expected") | integers("n_categories") | COUNTS | NOTE
)
POOLED_PAIRS = "each pair of ratings counts once"
ONE_CATEGORY = "only one category was used, so agreement cannot be told from chance"


def rating_kind(weights: Weights, level: str | None = None) -> Kind:
    require_choice("level", level, (*get_args(Level), None))
    if level is None:
        # A DataArray of weights names its categories, so they need no order.
        return "labels" if weights is None else "classes" if hasattr(weights, "dims") else "grades"
    return "classes" if level == "nominal" else "sets" if level in ("jaccard", "masi") else "values"


@dataclass(frozen=True)
class Measure:
    model: type[Coefficient]
    weighting: Weighting
    keep_unpaired: bool = False
    pool_pairs: bool = False
    raters: tuple[Any, Any] | None = None
    name: str = ""
    per_group: bool = False

    @classmethod
    def choose(
        cls,
        source: Source[Any],
        coefficient: str,
        weights: Weights = None,
        level: str | None = None,
        *,
        unpaired: str = "drop",
        pool: str = "subjects",
        raters: Any = None,
    ) -> Measure:
        require_choice("coefficient", coefficient, MODELS)
        require_choice("unpaired", unpaired, get_args(Unpaired))
        require_choice("pool", pool, get_args(Pool))
        model = MODELS[coefficient]
        if issubclass(model, conger.Conger):
            source.require_raters(coefficient)
        if raters is not None and model is not conger.Cohen:
            raise AgrelError(f"`raters` is for `cohen_kappa`; for `{coefficient}`, filter the frame instead")
        if model is chance.Alpha and level is None and weights is None:
            level = "nominal"
        if level is None:
            weighting = from_weights(weights, source.scale)
        elif model is not chance.Alpha or weights is not None:
            raise AgrelError(
                "`level` is for `krippendorff_alpha`, in place of `weights`; give one or the other"
            )
        else:
            weighting = from_level(level, source.scale)
        keeps = unpaired == "keep" and model in (chance.Fleiss, conger.Conger, chance.Gwet)
        model = OrdinalAlpha if level == "ordinal" else model
        return cls(
            model,
            weighting,
            keeps,
            pool == "pairs",
            require_two("raters", raters),
            coefficient,
            source.scale.per_group,
        )

    @property
    def by_rater(self) -> bool:
        return issubclass(self.model, conger.Conger)

    @property
    def detail(self) -> Detail:
        return Detail.RATERS if self.by_rater else Detail.COUNTS

    @property
    def title(self) -> str:
        title = TITLES[self.name]
        return title if isinstance(self.weighting, Unweighted) else title.replace("AC1", "AC2")

    @property
    def clauses(self) -> list[str | None]:
        return [
            self.title,
            self.weighting.clause,
            POOLED_PAIRS if self.pool_pairs else None,
            "subjects rated once count in the category shares" if self.keep_unpaired else None,
        ]

    def describe(self, interval: Interval) -> str:
        return describe(*self.clauses, interval.clause, DESIGN)

    def check_scales(self, ratings: Ratings) -> None:
        """Refuse groups with scales of their own, where those would move the result."""
        if self.model is chance.Agreement:
            is_moved = self.weighting.moves_agreement
        else:
            is_moved = self.model.uses_whole_scale or self.weighting.moves_ratios
        if is_moved and not self.per_group:
            require_one_scale(
                ratings, self.title + ("" if self.model.uses_whole_scale else " with these weights")
            )

    def select(self, ratings: Ratings) -> Ratings:
        """The ratings that this coefficient looks at."""
        return ratings.two_raters(self.raters) if self.model is conger.Cohen else ratings

    def entering(self, ratings: Ratings) -> Units:
        """The units that enter the estimate, which are the statistic's rows."""
        return ratings.units if self.keep_unpaired else ratings.units.paired

    def statistic(self, ratings: Ratings) -> Coefficient:
        profiles = Profiles.of(
            self.entering(ratings), ratings.scales, self.weighting, with_votes=self.by_rater
        )
        return self.model(profiles, pool_pairs=self.pool_pairs)

    def table(self, ratings: Ratings, interval: Interval) -> Table:
        ratings = self.select(ratings)
        columns = report(self.statistic(ratings), interval, ratings.group_keys)
        return ratings.counts | columns | {"n_categories": ratings.scales.sizes}

    def result(self, source: Source[Frame], interval: Interval) -> Frame:
        compute = partial(self.table, interval=interval)
        return source.derive(
            compute,
            COEFFICIENT_COLUMNS,
            self.detail,
            in_blocks=interval.is_quick,
            check=self.check_scales,
            description=self.describe(interval),
        )


def why_undefined(coefficient: Coefficient) -> Reasons:
    undefined, profiles = np.isnan(coefficient.estimate), coefficient.profiles
    reasons = [(coefficient.n_subjects == 0, NO_PAIRS)]
    if (undefined & (coefficient.n_subjects > 0)).any():
        n_used = profiles.slots.sum(profiles.by_slot.sum(profiles.count) > 0)
        reasons += [
            (undefined & (n_used == 1), ONE_CATEGORY),
            (undefined, "the weights give full credit to every pair of the categories used"),
        ]
    return reasons


def report(coefficient: Coefficient, interval: Interval, keys: Keys, first_reasons: Reasons = ()) -> Table:
    """The columns that describe a coefficient, as opposed to the data behind it."""
    trials = coefficient.effective_size() if isinstance(coefficient, chance.Proportion) else None
    is_tested = trials is None
    limits = interval.around(coefficient, keys, trials)
    observed, expected = coefficient.agreements()
    no_pairs: Array = np.where(coefficient.n_subjects == 0, np.nan, 0.0)
    return {
        "estimate": coefficient.estimate,
        "ci_lower": limits.lower,
        "ci_upper": limits.upper,
        "se": limits.se,
        "p_value": limits.p_value
        if is_tested and limits.p_value is not None
        else coefficient.p_value(limits.se),
        "observed": observed + no_pairs,
        "expected": expected + no_pairs,
        "note": notes([*first_reasons, *why_undefined(coefficient), *limits.reasons, *coefficient.notes()]),
    }
