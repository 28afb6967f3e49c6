"""The parts of simulations.py that concern measurements."""

from itertools import product

import numpy as np
import polars as pl
from harness import header, row
from simulated import coverage, long_frame, measurements, percent

import polars_agrel  # noqa: F401

LEAST_ICC_COVERAGE = 0.93
# The share of ratings missing, and the interval.
ICC_KINDS = {"complete": (0, "mls"), "30% missing": (0.3, "mls"), 'complete, `ci="classic"`': (0, "classic")}


def icc():
    """20 to 200 subjects, 2 to 8 raters, ICC 0.3 to 0.9, raters' variance 0 to 2 times the residual."""
    found = []
    designs = product((20, 50, 200), (2, 3, 8), (0.3, 0.6, 0.9), (0, 0.3, 2))
    for (seed, (n, raters, subject, ratio)), (kind, (missing, ci)) in product(
        enumerate(designs), ICC_KINDS.items()
    ):
        residual = (1 - subject) / (1 + ratio)
        frame = measurements(n, raters, (subject, ratio * residual, residual), missing, seed)
        result = frame.agrel.icc(by="site", ci=ci)
        truths = {2: subject}
        if ci == "mls":
            # The one-way model is true only where raters have no effect.
            truths |= {3: subject / (subject + residual)} | ({} if ratio else {1: subject})
        for (model, truth), size in product(truths.items(), "1k"):
            form = result.filter(form=f"ICC({model},{size})").drop_nulls("estimate")
            k = form["k"] if size == "k" else 1
            covered = coverage(form, k * truth / (1 + (k - 1) * truth))
            found.append(
                (form["form"][0], kind, raters, covered, (form["ci_upper"] - form["ci_lower"]).median())
            )

    table = pl.DataFrame(found, ["form", "kind", "raters", "covered", "width"], orient="row")
    header("Form", "Design", "Mean", "Worst", "Width, 2 raters", "3 raters", "8 raters")
    for key, own in table.sort(pl.col("form").str.contains("k"), "form", maintain_order=True).group_by(
        "form", "kind", maintain_order=True
    ):
        widths = (f"{own.filter(raters=raters)['width'].mean():.2f}" for raters in (2, 3, 8))
        row(*key, percent(own["covered"].mean()), percent(own["covered"].min()), *widths)
    return table.filter(~pl.col("kind").str.contains("classic"))["covered"].min() >= LEAST_ICC_COVERAGE


def loess():
    """200 studies of 300 subjects; the share of differences within the limits, by third of magnitude."""
    errors = {
        "Constant": lambda x: 3 + 0 * x,
        "Proportional": lambda x: 0.06 * x,
        "Curved": lambda x: 0.5 + (x / 40) ** 2,
    }
    header("Error", "Magnitudes", "Raters", "Low", "Middle", "High")
    is_met, random = True, np.random.default_rng(0)
    for (name, sd), spread, raters in product(errors.items(), ("uniform", "lognormal"), (3, 10)):
        truth = (
            random.uniform(10, 100, (200, 300, 1))
            if spread == "uniform"
            else random.lognormal(3.5, 0.5, (200, 300, 1))
        )
        points = long_frame(truth + sd(truth) * random.normal(size=(200, 300, raters))).agrel.deviations(
            by="site", method="loess"
        )
        third = (3 * (pl.col("mean").rank() - 1) / pl.len()).over("site").floor().alias("third")
        held = (
            points.group_by(third)
            .agg((pl.col("difference").abs() <= pl.col("upper_limit")).mean())
            .sort("third")["difference"]
        )
        row(name, spread, raters, *map(percent, held))
        is_met &= held.is_between(0.93, 0.97).all()
    return is_met
