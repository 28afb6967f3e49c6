"""Inter-rater agreement and reliability for Polars. Importing it adds `.agrel` to frames."""

from polars_agrel import datasets, plot
from polars_agrel._base.errors import AgrelError, TooLargeError
from polars_agrel.categorical.by_category import category_kappa, specific_agreement
from polars_agrel.categorical.coefficients import (
    agreement,
    brennan_prediger,
    cohen_kappa,
    conger_kappa,
    fleiss_kappa,
    gwet_ac,
    krippendorff_alpha,
    summary,
)
from polars_agrel.categorical.diagnostics import kappa_diagnostics
from polars_agrel.categorical.reference import accuracy
from polars_agrel.categorical.tables import agreement_table, contingency_table, kappa_matrix
from polars_agrel.continuous.anova import anova
from polars_agrel.continuous.bland_altman import bland_altman
from polars_agrel.continuous.concordance import concordance
from polars_agrel.continuous.deviations import deviations
from polars_agrel.continuous.icc import icc
from polars_agrel.continuous.limits_of_agreement import limits_of_agreement
from polars_agrel.namespace import register as _register
from polars_agrel.report.interpret import interpret
from polars_agrel.reshape.counts import from_counts
from polars_agrel.reshape.cross_table import from_table
from polars_agrel.reshape.raters import from_wide
from polars_agrel.reshape.wide import to_wide
from polars_agrel.study.comparison import compare
from polars_agrel.study.pairwise import pairwise_kappa
from polars_agrel.study.reports import rater_summary, subject_summary
from polars_agrel.study.sites import heterogeneity

__version__ = "0.1.0"

__all__ = [
    "AgrelError",
    "TooLargeError",
    "accuracy",
    "agreement",
    "agreement_table",
    "anova",
    "bland_altman",
    "brennan_prediger",
    "category_kappa",
    "cohen_kappa",
    "compare",
    "concordance",
    "conger_kappa",
    "contingency_table",
    "datasets",
    "deviations",
    "fleiss_kappa",
    "from_counts",
    "from_table",
    "from_wide",
    "gwet_ac",
    "heterogeneity",
    "icc",
    "interpret",
    "kappa_diagnostics",
    "kappa_matrix",
    "krippendorff_alpha",
    "limits_of_agreement",
    "pairwise_kappa",
    "plot",
    "rater_summary",
    "specific_agreement",
    "subject_summary",
    "summary",
    "to_wide",
]

_register([globals()[name] for name in __all__], [getattr(plot, name) for name in plot.__all__])
