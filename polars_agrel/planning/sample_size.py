"""The number of subjects that a reliability study needs."""

import math
import numbers
from collections.abc import Sequence
from typing import Any, Literal, get_args

import numpy as np
import polars as pl

from polars_agrel._base.errors import AgrelError, require_choice
from polars_agrel._base.vocabulary import Array, documented
from polars_agrel._base.wording import describe
from polars_agrel._inference.distributions import z_critical
from polars_agrel._inference.intervals import require_confidence, require_count
from polars_agrel.planning import _formulas

StatisticName = Literal["kappa", "icc", "bland_altman"]

_USUAL_POWER = 0.8
_MOST_RATERS = 1_000
# Nearer than this, a target takes many millions of subjects, and the formulas lose their digits.
_FINEST = 1e-4


@documented(
    statistic='`"kappa"` without weights, `"icc"` of a single rating, or `"bland_altman"`.',
    expected="The kappa or ICC that you expect.",
    width="The full width of the interval. For a limit of agreement, in SDs of the differences.",
    above="In place of `width`: the value that the interval's lower bound should clear.",
    n_raters="Ratings of each subject.",
    prevalence="For kappa: the share of one of two categories, or a list of every category's share.",
    power="With `above`: the chance of clearing it.",
)
def sample_size(
    statistic: StatisticName,
    *,
    expected: float | None = None,
    width: float | None = None,
    above: float | None = None,
    n_raters: int = 2,
    prevalence: float | Sequence[float] | None = None,
    power: float = _USUAL_POWER,
    confidence_level: float = 0.95,
) -> pl.DataFrame:
    """How many subjects give an interval of a given width, or a lower bound above a given value.

    The formulas are the published ones. They take subjects as independent and rated by every rater, and
    raters as alike. So the size for an ICC suits ICC(1,1) and ICC(3,1); ICC(2,1) also needs enough raters.
    A width is that of a typical study, and tests are two-sided.

    Returns
    -------
    DataFrame
        One row: `n_subjects`, rounded up, and `description`, which gives the assumptions and the source.

    References
    ----------
    Rotondi and Donner (2012), Journal of Clinical Epidemiology 65, 778-784.
    Bonett (2002), Statistics in Medicine 21, 1331-1335.
    Walter, Eliasziw and Donner (1998), Statistics in Medicine 17, 101-110.
    Bland and Altman (1986), Lancet 327, 307-310.

    Examples
    --------
    How many patients show a kappa of about 0.6 to within 0.15, if 30% have the finding?

    >>> sample_size("kappa", expected=0.6, width=0.3, prevalence=0.3)["n_subjects"].item()
    159
    >>> sample_size("icc", expected=0.9, above=0.75, n_raters=4, power=0.9)["n_subjects"].item()
    27
    """
    require_choice("statistic", statistic, get_args(StatisticName))
    confidence = require_confidence(confidence_level)
    k = require_count("n_raters", n_raters, 2, _MOST_RATERS)
    if statistic != "kappa" and prevalence is not None:
        raise AgrelError(f'`prevalence` is for "kappa"; leave it out for "{statistic}"')
    if above is None and power != _USUAL_POWER:
        raise AgrelError("`power` is the chance of clearing `above`; with `width`, leave it out")

    if statistic == "bland_altman":
        n, clauses = _for_limits(expected, width, above, k, confidence)
    elif (width is None) == (above is None):
        raise AgrelError("give either `width`, such as 0.2, or `above`, the value to clear, but not both")
    else:
        expected = _require_number("expected", expected, 0, 1 - _FINEST, "0.7")
        shares = _shares(prevalence) if statistic == "kappa" else None
        n, aim = (
            _by_width(expected, width, shares, k, confidence)
            if above is None
            else _by_power(expected, above, shares, k, confidence, power)
        )
        clauses = [*_assumptions(expected, shares, k), *aim]
    return pl.DataFrame({"n_subjects": [max(math.ceil(n), 2)], "description": [describe(*clauses)]})


def _for_limits(expected: Any, width: Any, above: Any, k: int, confidence: float) -> tuple[float, list[str]]:
    for name, is_given in {
        "expected": expected is not None,
        "above": above is not None,
        "n_raters": k != 2,
    }.items():
        if is_given:
            raise AgrelError(
                f'"bland_altman" compares two raters and is planned by `width`; leave out `{name}`'
            )
    width = _require_number("width", width, _FINEST, 4, "0.5, in SDs of the differences")
    clauses = [
        "Limits of agreement",
        "normal differences",
        f"{_percent(confidence)} interval {width:g} SD wide",
    ]
    return _formulas.limit_by_width(width, z_critical(confidence)), [*clauses, "Bland and Altman (1986)"]


def _by_width(
    expected: float, width: Any, shares: Array | None, k: int, confidence: float
) -> tuple[float, list[str]]:
    width, z = _require_number("width", width, _FINEST, 1, "0.2"), z_critical(confidence)
    aim = f"{_percent(confidence)} interval {width:g} wide"
    if shares is None:
        return _formulas.icc_by_width(expected, width, k, z), [aim, "Bonett (2002)"]
    return _formulas.kappa_by_width(expected, width, shares, k, z), [aim, "Rotondi and Donner (2012)"]


def _by_power(
    expected: float, above: Any, shares: Array | None, k: int, confidence: float, power: Any
) -> tuple[float, list[str]]:
    above, z = _require_number("above", above, 0, 1, "0.4"), z_critical(confidence)
    if above > expected - _FINEST:
        raise AgrelError(f"`above` must be below `expected`, which is {expected:g}; got {above:g}")
    power = _require_number("power", power, 0.5, 1 - _FINEST, "0.8")
    if power <= 1 - confidence:
        raise AgrelError(f"`confidence_level` is the interval's coverage, such as 0.95; got {confidence:g}")
    aim = f"{_percent(power)} power for the {_percent(confidence)} interval to lie above {above:g}"
    if shares is None:
        return _formulas.icc_by_power(expected, above, k, z, power), [
            aim,
            "Walter, Eliasziw and Donner (1998)",
        ]
    return _formulas.kappa_by_power(expected, above, shares, k, z, power), [aim, "Rotondi and Donner (2012)"]


def _assumptions(expected: float, shares: Array | None, k: int) -> list[str]:
    if shares is None:
        return [f"ICC(1,1) or ICC(3,1) of {expected:g}", f"{k} raters"]
    return [
        f"Kappa of {expected:g}",
        f"{k} raters",
        "category shares " + ", ".join(f"{s:.3g}" for s in shares),
    ]


def _shares(prevalence: Any) -> Array:
    if not isinstance(prevalence, list | tuple | np.ndarray | pl.Series):
        share = _require_number("prevalence", prevalence, _FINEST, 1 - _FINEST, "0.3 or [0.5, 0.3, 0.2]")
        return np.array([share, 1 - share])
    shares = np.array(
        [_require_number("prevalence", s, _FINEST, 1 - _FINEST, "[0.7, 0.3]") for s in prevalence]
    )
    # Shares are often typed to two decimals.
    if len(shares) < 2 or abs(shares.sum() - 1) > 0.005 * len(shares):
        raise AgrelError(f"the shares in `prevalence` must add up to 1; got {shares.tolist()}")
    return shares / shares.sum()


def _require_number(name: str, value: Any, least: float, most: float, example: str) -> float:
    if isinstance(value, bool) or not isinstance(value, numbers.Real) or not least <= float(value) <= most:
        raise AgrelError(f"`{name}` must be from {least:g} to {most:g}, such as {example}; got {value!r}")
    return float(value)


def _percent(share: float) -> str:
    return f"{share * 100:.10g}%"
