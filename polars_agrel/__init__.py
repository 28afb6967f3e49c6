"""Inter-rater agreement and reliability for Polars. Importing it adds `.agrel` to frames."""

from polars_agrel import datasets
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
from polars_agrel.errors import AgrelError, TooLargeError
from polars_agrel.namespace import register as _register

__version__ = "0.1.0"

__all__ = [
    "AgrelError",
    "TooLargeError",
    "datasets",
    "agreement",
    "brennan_prediger",
    "cohen_kappa",
    "conger_kappa",
    "fleiss_kappa",
    "gwet_ac",
    "krippendorff_alpha",
    "summary",
]

_register([globals()[name] for name in __all__], [])
