"""The public statistics that have a row for each category."""

from functools import partial
from typing import get_args

from polars_agrel._base.errors import require_choice
from polars_agrel._base.vocabulary import (
    Frame,
    IntervalName,
    Labels,
    Names,
    Pool,
    ProportionIntervalName,
    Seed,
    documented,
)
from polars_agrel._base.wording import describe
from polars_agrel._inference.intervals import PROPORTION_INTERVALS, Interval
from polars_agrel._ratings.reduction import Detail
from polars_agrel._ratings.source import Source
from polars_agrel.categorical.binary import category_table, require_room_for_rows
from polars_agrel.categorical.chance import Fleiss, SpecificAgreement
from polars_agrel.categorical.coefficient import Coefficient
from polars_agrel.categorical.measure import COEFFICIENT_COLUMNS, DESIGN, POOLED_PAIRS


@documented()
def specific_agreement(
    frame: Frame,
    *,
    subject: Names = "subject",
    rater: str | None = "rater",
    rating: str = "rating",
    by: Names | None = None,
    categories: Labels | None = None,
    missing: Labels | None = None,
    pool: Pool = "subjects",
    ci: ProportionIntervalName = "adjusted",
    confidence_level: float = 0.95,
    n_resamples: int = 2000,
    rng: Seed = None,
) -> Frame:
    """For each `category`: if one rater chose it, the chance that another did too.

    It is A_jj / Σ_k A_jk, where A_jk is the share of ordered pairs of ratings in categories j and k.
    With two categories these are positive and negative agreement. `pool="pairs"` is Uebersax's form,
    in which subjects with many ratings count for more.

    References
    ----------
    Uebersax (1982), Journal of Psychiatric Research 17, 335-342.
    de Vet, Dikmans and Eekhout (2017), Journal of Clinical Epidemiology 83, 85-89.

    Examples
    --------
    Which diagnoses is a colleague least likely to repeat?

    >>> from polars_agrel import datasets
    >>> by_category = datasets.load("diagnoses").agrel.specific_agreement()
    >>> by_category.filter(by_category["estimate"] < 0.5)["category"].to_list()
    ['Depression', 'Personality Disorder']
    """
    source = Source(frame, subject, rater, rating, by, categories, missing)
    require_choice("pool", pool, get_args(Pool))
    interval = Interval.choose(ci, confidence_level, n_resamples, rng, PROPORTION_INTERVALS)
    return _by_category(source, SpecificAgreement, interval, pool_pairs=pool == "pairs")


@documented()
def category_kappa(
    frame: Frame,
    *,
    subject: Names = "subject",
    rater: str | None = "rater",
    rating: str = "rating",
    by: Names | None = None,
    categories: Labels | None = None,
    missing: Labels | None = None,
    ci: IntervalName = "adjusted",
    confidence_level: float = 0.95,
    n_resamples: int = 2000,
    rng: Seed = None,
) -> Frame:
    """For each `category`: Fleiss' kappa of that category against all the others together.

    References
    ----------
    Fleiss (1971), Psychological Bulletin 76, 378-382.

    Examples
    --------
    How reliably is schizophrenia told from everything else? Moderately.

    >>> from polars_agrel import datasets
    >>> kappas = datasets.load("diagnoses").agrel.category_kappa()
    >>> round(kappas.filter(category="Schizophrenia")["estimate"].item(), 3)
    0.52
    """
    source = Source(frame, subject, rater, rating, by, categories, missing)
    return _by_category(source, Fleiss, Interval.choose(ci, confidence_level, n_resamples, rng))


def _by_category(
    source: Source[Frame], model: type[Coefficient], interval: Interval, pool_pairs: bool = False
) -> Frame:
    title = "Specific agreement" if model is SpecificAgreement else "Kappa of one category against the rest"
    description = describe(title, POOLED_PAIRS if pool_pairs else None, interval.clause, DESIGN)
    compute = partial(category_table, model=model, interval=interval, pool_pairs=pool_pairs)
    schema = {"category": source.scale.category_dtype} | COEFFICIENT_COLUMNS
    return source.derive(
        compute,
        schema,
        Detail.COUNTS,
        in_blocks=interval.is_quick,
        check=require_room_for_rows,
        description=description,
    )
