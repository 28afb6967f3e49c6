"""Simulations of ordered scales, where an interval is judged by its width too, and of the default test."""

from functools import partial
from itertools import product

import numpy as np
import polars as pl
from harness import header, row
from scipy import optimize, stats
from simulated import LEAST_COVERAGE, SAMPLES, coverage, long_frame, measurements, percent, relative_width

import polars_agrel as agrel

_POPULATION = (1, 100_000, 2)


def _graded(shape, grades, skew, correlation, gross, seed):
    """A normal score with noise, cut into grades that get rarer by `skew`. A gross error is any grade."""
    random = np.random.default_rng(seed)
    score = np.sqrt(correlation) * random.normal(size=(*shape[:2], 1))
    score = score + np.sqrt(1 - correlation) * random.normal(size=shape)
    if grades is None:
        return long_frame(score)
    shares = skew ** np.linspace(0, 1, grades)
    table = np.digitize(score, stats.norm.ppf(np.cumsum(shares)[:-1] / shares.sum()))
    return long_frame(np.where(random.random(shape) < gross, random.integers(grades, size=shape), table))


def _correlation_for(alpha, grades, skew):
    def excess(correlation):
        frame = _graded(_POPULATION, grades, skew, correlation, 0, 0)
        return frame.agrel.krippendorff_alpha(level="interval", ci=None)["estimate"].item() - alpha

    return optimize.brentq(excess, 0.01, 1, xtol=1e-4)


def _statistics(grades):
    alphas = {
        f"{level} alpha": partial(agrel.krippendorff_alpha, level=level) for level in ("interval", "ordinal")
    }
    if grades is None:
        return alphas
    return alphas | {
        f"{weights} {name}": partial(call, weights=weights, categories=range(grades))
        for weights, name, call in (
            ("quadratic", "Fleiss", agrel.fleiss_kappa),
            ("linear", "Conger", agrel.conger_kappa),
            ("quadratic", "AC2", agrel.gwet_ac),
        )
    }


def _judged(scales, alphas, gross_rates, sizes):
    for seed, ((grades, skew), alpha, gross) in enumerate(product(scales, alphas, gross_rates)):
        make = partial(
            _graded, grades=grades, skew=skew, correlation=_correlation_for(alpha, grades, skew), gross=gross
        )
        population = make(_POPULATION, seed=seed)
        truths = {
            name: call(population, ci=None)["estimate"].item() for name, call in _statistics(grades).items()
        }
        for n, raters in sizes:
            frame = make((SAMPLES // 2, n, raters), seed=[seed, n, raters])
            for name, call in _statistics(grades).items():
                result = call(frame, by="site").drop_nulls("estimate")
                if truths[name] < 0.985:
                    yield name, coverage(result, truths[name]), relative_width(result)


def ordered():
    """Width is the median width over the central 95% range of the estimates. Two or four raters."""
    five, usual = list(product([5], (1, 0.1))), list(product((20, 40, 80), (2, 4)))
    every_scale = [*product((5, 7, 11, 21), (1, 0.1)), (None, 1)]
    kinds = {
        "Near misses": _judged(every_scale, (0.9, 0.95, 0.98), [0], usual),
        "Gross errors, 0.9 to 0.95 without": _judged(five, (0.9, 0.95), (0.02, 0.05), usual),
        "Gross errors, 0.98 without": _judged(five, [0.98], (0.02, 0.05), usual),
        "Gross errors on 7 to 21 points": _judged(every_scale[2:-1], (0.9, 0.95, 0.98), (0.02, 0.05), usual),
        "Ten subjects, 0.1 to 0.5": _judged(every_scale[:4], (0.1, 0.5), [0], [(10, 2), (10, 4)]),
    }
    header("Designs", "Statistic", "Coverage, mean", "Worst", "Width, median", "Worst")
    found = {}
    for kind, judged in kinds.items():
        found[kind] = pl.DataFrame(judged, ["name", "coverage", "width"], orient="row")
        for name, own in [
            *sorted(found[kind].partition_by("name", as_dict=True).items()),
            (("all",), found[kind]),
        ]:
            covered, width = own["coverage"], own["width"]
            row(
                kind,
                *name,
                percent(covered.mean()),
                percent(covered.min()),
                f"{width.median():.2f}",
                f"{width.max():.2f}",
            )
    near, gross, *_ = found.values()
    is_tight = near["width"].median() <= 1.5 and near["width"].max() <= 3
    return is_tight and near["coverage"].min() >= LEAST_COVERAGE and gross["coverage"].min() >= 0.91


def tests():
    """The default p-value at 5% with no true agreement: 10 to 200 subjects, 2 or 5 raters."""
    scales = {
        (0.9, 0.1): None,
        (0.5, 0.5): None,
        (0.7, 0.2, 0.1): None,
        (0.5, 0.2, 0.15, 0.1, 0.05): "quadratic",
    }
    alarms = {}
    for seed, (n, raters, (shares, weights)) in enumerate(product((10, 20, 50, 200), (2, 5), scales.items())):
        frame = agrel.datasets.simulate(
            n_sites=SAMPLES, n_subjects=n, n_raters=raters, kappa=0, shares=shares, rng=seed
        )
        result = frame.agrel.summary(by="site", weights=weights, categories=range(len(shares)))
        # Guessing is Gwet's and Brennan and Prediger's hypothesis only where the shares are equal.
        names = ["fleiss_kappa", "conger_kappa", "krippendorff_alpha"]
        for name in names + ["gwet_ac", "brennan_prediger"] * (len(set(shares)) == 1):
            alarms.setdefault(name, []).append((result.filter(coefficient=name)["p_value"] < 0.05).mean())
    header("Statistic", "Most false alarms")
    for name, found in alarms.items():
        row(name, percent(max(found)))
    arms = [
        measurements(50, 2, (alpha, 0, 1 - alpha), 0, arm).with_columns(arm=arm)
        for arm, alpha in enumerate((0.9, 0.99))
    ]
    result = pl.concat(arms).agrel.compare(
        between="arm", paired=False, by="site", coefficient="krippendorff_alpha", level="interval"
    )
    power = percent((result["p_value"] < 0.05).mean())
    print(f"\nPower of `compare` for alpha 0.90 against 0.99, with 50 subjects: {power}")
    return max(map(max, alarms.values())) < 0.07
