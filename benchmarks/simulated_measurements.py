"""The parts of simulations.py that concern measurements."""

from itertools import product

import numpy as np
import polars as pl
from harness import header, row
from simulated import LEAST_COVERAGE, coverage, long_frame, measurements, percent

import polars_agrel  # noqa: F401


def icc():
    """20 to 200 subjects, 2 to 8 raters, ICC 0.3 to 0.9, raters' variance 0 to 2 times the residual."""
    header("Form", "Design", "Mean", "Worst")
    found = {}
    designs = product((20, 50, 200), (2, 3, 8), (0.3, 0.6, 0.9), (0, 0.3, 2))
    kinds = {"30% missing": (0.3, "classic"), "complete": (0, "classic"), 'complete, `ci="mls"`': (0, "mls")}
    for (seed, (n, raters, subject, ratio)), (kind, (missing, ci)) in product(
        enumerate(designs), kinds.items()
    ):
        residual = (1 - subject) / (1 + ratio)
        result = measurements(n, raters, (subject, ratio * residual, residual), missing, seed).agrel.icc(
            by="site", ci=ci
        )
        # The one-way model is true only where raters have no effect.
        truths = {"2": subject, "3": subject / (subject + residual)} | ({} if ratio else {"1": subject})
        for (model, truth), size in product(truths.items(), "1k"):
            form = result.filter(form=f"ICC({model},{size})").drop_nulls("estimate")
            k = form["k"] if size == "k" else 1
            found.setdefault((kind, size, model), []).append(
                coverage(form, k * truth / (1 + (k - 1) * truth))
            )
    for (kind, size, model), covered in sorted(found.items()):
        row(f"ICC({model},{size})", kind, percent(np.mean(covered)), percent(min(covered)))
    return all(min(covered) >= LEAST_COVERAGE for key, covered in found.items() if key[0] != "complete")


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
