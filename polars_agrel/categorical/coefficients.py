"""The public agreement coefficients."""

import numpy as np
import polars as pl

from polars_agrel._base.results import ESTIMATE, Table, interleave, notes
from polars_agrel._base.vocabulary import (
    Frame,
    IntervalName,
    Labels,
    Level,
    Names,
    Pool,
    ProportionIntervalName,
    Seed,
    Unpaired,
    Weights,
    documented,
)
from polars_agrel._inference.intervals import PROPORTION_INTERVALS, Interval
from polars_agrel._ratings.model import Ratings
from polars_agrel._ratings.reduction import Detail
from polars_agrel._ratings.source import Source
from polars_agrel.categorical.measure import COEFFICIENT_COLUMNS, MODELS, TITLES, Measure, rating_kind


@documented()
def agreement(
    frame: Frame,
    *,
    subject: Names = "subject",
    rater: str | None = "rater",
    rating: str = "rating",
    by: Names | None = None,
    categories: Labels | None = None,
    missing: Labels | None = None,
    weights: Weights = None,
    pool: Pool = "subjects",
    ci: ProportionIntervalName = "adjusted",
    confidence_level: float = 0.95,
    n_resamples: int = 2000,
    rng: Seed = None,
) -> Frame:
    """Observed agreement: the share of pairs of ratings of one subject that agree.

    It is not corrected for chance, so `expected` is 0 and there is no p-value. Besides the usual
    intervals it has de Vet's, `ci="continuity"` and `ci="fleiss"`.

    References
    ----------
    de Vet, Dikmans and Eekhout (2017), Journal of Clinical Epidemiology 83, 85-89.

    Examples
    --------
    How often do two psychiatrists give the same diagnosis? A little over half of the time.

    >>> from polars_agrel import datasets
    >>> round(datasets.load("diagnoses").agrel.agreement()["estimate"].item(), 3)
    0.556
    """
    source = Source(frame, subject, rater, rating, by, categories, missing, rating_kind(weights))
    interval = Interval.choose(ci, confidence_level, n_resamples, rng, PROPORTION_INTERVALS)
    return Measure.choose(source, "agreement", weights, pool=pool).result(source, interval)


@documented()
def cohen_kappa(
    frame: Frame,
    *,
    subject: Names = "subject",
    rater: str = "rater",
    rating: str = "rating",
    by: Names | None = None,
    categories: Labels | None = None,
    missing: Labels | None = None,
    weights: Weights = None,
    raters: Labels | None = None,
    ci: IntervalName = "adjusted",
    confidence_level: float = 0.95,
    n_resamples: int = 2000,
    rng: Seed = None,
) -> Frame:
    """Cohen's kappa for two raters, on the subjects that both rated.

    Expected agreement is Σ w_kl p_k q_l, from each rater's own shares p and q.

    References
    ----------
    Cohen (1960), Educational and Psychological Measurement 20, 37-46.
    Cohen (1968), Psychological Bulletin 70, 213-220.

    Examples
    --------
    Do two neurologists agree equally well on the patients of two cities? Poorly in both.

    >>> from polars_agrel import datasets
    >>> kappas = datasets.load("multiple_sclerosis").agrel.cohen_kappa(by="site")
    >>> kappas.select("site", pl.col("estimate").round(4)).rows()
    [('New Orleans', 0.2965), ('Winnipeg', 0.2079)]
    """
    source = Source(frame, subject, rater, rating, by, categories, missing, rating_kind(weights))
    interval = Interval.choose(ci, confidence_level, n_resamples, rng)
    return Measure.choose(source, "cohen_kappa", weights, raters=raters).result(source, interval)


@documented()
def fleiss_kappa(
    frame: Frame,
    *,
    subject: Names = "subject",
    rater: str | None = "rater",
    rating: str = "rating",
    by: Names | None = None,
    categories: Labels | None = None,
    missing: Labels | None = None,
    weights: Weights = None,
    unpaired: Unpaired = "drop",
    ci: IntervalName = "adjusted",
    confidence_level: float = 0.95,
    n_resamples: int = 2000,
    rng: Seed = None,
) -> Frame:
    """Fleiss' kappa for any number of raters, who may differ from subject to subject.

    Expected agreement is Σ w_kl π_k π_l, where π_k is the mean share of a subject's ratings that are
    in category k. For two raters this is Scott's pi.

    References
    ----------
    Fleiss (1971), Psychological Bulletin 76, 378-382.

    Examples
    --------
    How reliable is a psychiatric diagnosis? Moderately.

    >>> from polars_agrel import datasets
    >>> round(datasets.load("diagnoses").agrel.fleiss_kappa()["estimate"].item(), 3)
    0.43
    """
    source = Source(frame, subject, rater, rating, by, categories, missing, rating_kind(weights))
    interval = Interval.choose(ci, confidence_level, n_resamples, rng)
    return Measure.choose(source, "fleiss_kappa", weights, unpaired=unpaired).result(source, interval)


@documented()
def conger_kappa(
    frame: Frame,
    *,
    subject: Names = "subject",
    rater: str = "rater",
    rating: str = "rating",
    by: Names | None = None,
    categories: Labels | None = None,
    missing: Labels | None = None,
    weights: Weights = None,
    unpaired: Unpaired = "drop",
    ci: IntervalName = "adjusted",
    confidence_level: float = 0.95,
    n_resamples: int = 2000,
    rng: Seed = None,
) -> Frame:
    """Conger's kappa: Cohen's kappa for a fixed panel of any size.

    Expected agreement is the mean over pairs of raters of Σ w_kl p_k q_l, from each rater's own shares.

    References
    ----------
    Conger (1980), Psychological Bulletin 88, 322-328.

    Examples
    --------
    Does allowing for each rater's habits change the picture? Hardly: Fleiss' kappa is 0.430.

    >>> from polars_agrel import datasets
    >>> round(datasets.load("diagnoses").agrel.conger_kappa()["estimate"].item(), 3)
    0.442
    """
    source = Source(frame, subject, rater, rating, by, categories, missing, rating_kind(weights))
    interval = Interval.choose(ci, confidence_level, n_resamples, rng)
    return Measure.choose(source, "conger_kappa", weights, unpaired=unpaired).result(source, interval)


@documented()
def gwet_ac(
    frame: Frame,
    *,
    subject: Names = "subject",
    rater: str | None = "rater",
    rating: str = "rating",
    by: Names | None = None,
    categories: Labels | None = None,
    missing: Labels | None = None,
    weights: Weights = None,
    unpaired: Unpaired = "drop",
    ci: IntervalName = "adjusted",
    confidence_level: float = 0.95,
    n_resamples: int = 2000,
    rng: Seed = None,
) -> Frame:
    """Gwet's AC1 or, with weights, AC2, which stays high when one category dominates.

    Expected agreement is Σw · Σ π_k (1 − π_k) / (q (q − 1)). It depends on the number of categories q,
    so declare the scale if some may be unused.

    References
    ----------
    Gwet (2008), British Journal of Mathematical and Statistical Psychology 61, 29-48.

    Examples
    --------
    With no dominant diagnosis, is AC1 close to Fleiss' 0.430? It is.

    >>> from polars_agrel import datasets
    >>> round(datasets.load("diagnoses").agrel.gwet_ac()["estimate"].item(), 3)
    0.448
    """
    source = Source(frame, subject, rater, rating, by, categories, missing, rating_kind(weights))
    interval = Interval.choose(ci, confidence_level, n_resamples, rng)
    return Measure.choose(source, "gwet_ac", weights, unpaired=unpaired).result(source, interval)


@documented()
def brennan_prediger(
    frame: Frame,
    *,
    subject: Names = "subject",
    rater: str | None = "rater",
    rating: str = "rating",
    by: Names | None = None,
    categories: Labels | None = None,
    missing: Labels | None = None,
    weights: Weights = None,
    ci: IntervalName = "adjusted",
    confidence_level: float = 0.95,
    n_resamples: int = 2000,
    rng: Seed = None,
) -> Frame:
    """Brennan and Prediger's coefficient, also known as Bennett's S, free-marginal kappa and PABAK.

    Expected agreement is Σw / q², as if raters picked among the q categories at random, so declare
    the scale if some may be unused.

    References
    ----------
    Brennan and Prediger (1981), Educational and Psychological Measurement 41, 687-699.

    Examples
    --------
    How far is agreement from guessing among five diagnoses to perfect? Under halfway.

    >>> from polars_agrel import datasets
    >>> round(datasets.load("diagnoses").agrel.brennan_prediger()["estimate"].item(), 3)
    0.444
    """
    source = Source(frame, subject, rater, rating, by, categories, missing, rating_kind(weights))
    interval = Interval.choose(ci, confidence_level, n_resamples, rng)
    return Measure.choose(source, "brennan_prediger", weights).result(source, interval)


@documented()
def krippendorff_alpha(
    frame: Frame,
    *,
    subject: Names = "subject",
    rater: str | None = "rater",
    rating: str = "rating",
    by: Names | None = None,
    categories: Labels | None = None,
    missing: Labels | None = None,
    level: Level | None = None,
    ci: IntervalName = "adjusted",
    confidence_level: float = 0.95,
    n_resamples: int = 2000,
    rng: Seed = None,
) -> Frame:
    """Krippendorff's alpha: one minus observed over expected disagreement, at any level of measurement.

    Both come from the coincidences of subjects rated twice or more. `observed` and `expected` are one
    minus those disagreements, as shares of the greatest distance. In a List column each rating is a
    set: order and repeats do not matter, and an empty list is a rating.

    References
    ----------
    Krippendorff (2004), Content Analysis, 2nd edition, chapter 11.
    Passonneau (2006), Proceedings of LREC, 831-836.

    Examples
    --------
    Do the judges give the same scores? Barely more than by chance.

    >>> from polars_agrel import datasets
    >>> round(datasets.load("judges").agrel.krippendorff_alpha(level="interval")["estimate"].item(), 3)
    0.147
    """
    source = Source(frame, subject, rater, rating, by, categories, missing, rating_kind(None, level))
    interval = Interval.choose(ci, confidence_level, n_resamples, rng)
    return Measure.choose(source, "krippendorff_alpha", level=level).result(source, interval)


@documented()
def summary(
    frame: Frame,
    *,
    subject: Names = "subject",
    rater: str | None = "rater",
    rating: str = "rating",
    by: Names | None = None,
    categories: Labels | None = None,
    missing: Labels | None = None,
    weights: Weights = None,
    unpaired: Unpaired = "drop",
    ci: IntervalName = "adjusted",
    confidence_level: float = 0.95,
    n_resamples: int = 2000,
    rng: Seed = None,
) -> Frame:
    """All coefficients side by side, from one pass over the data, keyed by `coefficient`.

    Alpha's distance is one minus the weight. Cohen's kappa is the two-rater case of Conger's, which
    is null for anonymous ratings.

    Examples
    --------
    Does the choice of coefficient matter for these diagnoses? Not much.

    >>> from polars_agrel import datasets
    >>> datasets.load("diagnoses").agrel.summary()["estimate"].round(2).to_list()
    [0.56, 0.43, 0.44, 0.45, 0.44, 0.43]
    """
    source = Source(frame, subject, rater, rating, by, categories, missing, rating_kind(weights))
    interval = Interval.choose(ci, confidence_level, n_resamples, rng)
    is_anonymous = source.columns.rater is None
    names = [name for name in MODELS if name != "cohen_kappa"]
    measures = {
        name: Measure.choose(source, name, weights, unpaired=unpaired)
        for name in names
        if not is_anonymous or name != "conger_kappa"
    }

    def compute(ratings: Ratings) -> Table:
        anonymous = ratings.anonymous()
        tables = {
            name: measure.table(ratings if measure.by_rater else anonymous, interval)
            for name, measure in measures.items()
        }
        if is_anonymous:
            tables["conger_kappa"] = _without_raters(tables["agreement"])
        for name, table in tables.items():
            text = measures[name].describe(interval) if name in measures else TITLES[name]
            table["description"] = pl.Series([text]).new_from_index(0, ratings.n_groups)
        return interleave("coefficient", {name: tables[name] for name in names})

    schema = {"coefficient": pl.Enum(names)} | COEFFICIENT_COLUMNS | {"description": pl.String}
    detail = Detail.COUNTS if is_anonymous else Detail.RATERS
    return source.derive(
        compute, schema, detail, in_blocks=interval.is_quick, check=measures["gwet_ac"].check_scales
    )


def _without_raters(like: Table) -> Table:
    blank = like["estimate"] * np.nan
    note = notes([(np.isnan(blank), "the raters are anonymous")])
    return like | dict.fromkeys((*ESTIMATE, "se", "p_value", "expected"), blank) | {"note": note}
