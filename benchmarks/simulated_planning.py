"""The part of simulations.py that asks what a planned sample size achieves."""

from itertools import product

import numpy as np
import polars as pl
from harness import header, row
from simulated import SAMPLES, measurements, percent

import polars_agrel as agrel

WIDTH, MARGIN = 0.2, 0.2


def planning():
    """Default intervals at the size from `sample_size`. They are reported, not required."""
    header("Statistic", "Raters", "Width ÷ planned, mean", "Worst", "Power, mean", "Worst")
    for name, shares in (
        ("Kappa, 2 categories", (0.1, 0.3, 0.5)),
        ("Kappa, 3 categories", ([0.5, 0.3, 0.2],)),
    ):
        for raters in (2, 3, 6):
            designs = product((0.4, 0.6, 0.8), shares)
            _report(name, raters, [_achieved(_kappa, "kappa", k, raters, prevalence=p) for k, p in designs])
    for form, raters in product(("ICC(3,1)", "ICC(2,1)"), (2, 3, 6)):
        _report(form, raters, [_achieved(_icc(form), "icc", icc, raters) for icc in (0.5, 0.7, 0.85)])
    ratios = [_limit_width(width) / width for width in (0.4, 0.7, 1.0)]
    row("A limit of agreement", 2, f"{np.mean(ratios):.2f}", f"{max(ratios):.2f}", "", "")
    return True


def _achieved(study, statistic, expected, raters, **design):
    """The median width as a multiple of the planned one, and the power where 80% was planned."""

    def at_planned_size(**aim):
        plan = agrel.sample_size(statistic, expected=expected, n_raters=raters, **design, **aim)
        return study(plan["n_subjects"].item(), raters, expected, **design)

    above = expected - MARGIN
    power = (at_planned_size(above=above)["ci_lower"] > above).fill_null(False).mean()
    return _median_width(at_planned_size(width=WIDTH)) / WIDTH, power


def _kappa(n, raters, kappa, prevalence):
    shares = prevalence if isinstance(prevalence, list) else (1 - prevalence, prevalence)
    frame = agrel.datasets.simulate(
        n_sites=SAMPLES, n_subjects=n, n_raters=raters, kappa=kappa, shares=shares, rng=n
    )
    return frame.agrel.fleiss_kappa(by="site")


def _icc(form):
    def study(n, raters, icc):
        return measurements(n, raters, (icc, 0, 1 - icc), 0, n).agrel.icc(by="site", form=form)

    return study


def _limit_width(width):
    n = agrel.sample_size("bland_altman", width=width)["n_subjects"].item()
    # Two errors of variance 1/2 give differences whose SD is 1.
    limits = measurements(n, 2, (1, 0, 0.5), 0, n).agrel.bland_altman(by="site")
    return _median_width(limits.filter(pl.col("quantity") == "upper_limit"))


def _median_width(result):
    return (result["ci_upper"] - result["ci_lower"]).median()


def _report(name, raters, found):
    ratios, powers = np.transpose(found)
    row(
        name,
        raters,
        f"{ratios.mean():.2f}",
        f"{ratios.max():.2f}",
        percent(powers.mean()),
        percent(powers.min()),
    )
