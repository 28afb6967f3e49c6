"""Simulations of the coefficients with clusters, rounds, sampled raters and finite populations."""

from functools import partial
from itertools import product

import numpy as np
import polars as pl
from harness import header, row
from simulated import (
    LEAST_COVERAGE,
    MOST_FALSE_ALARMS,
    SAMPLES,
    coverage,
    long_frame,
    percent,
    relative_width,
)

import polars_agrel as agrel

_SCALES = {None: (0.8, 0.2), "quadratic": (0.1, 0.2, 0.4, 0.2, 0.1)}
_STUDIES = SAMPLES // 2


def _clustered():
    for n_clusters, size, correlation in [*product((15, 40), (3, 20), (0, 0.8)), (15, 8, 0.4)]:
        design = {"n_subjects": n_clusters * size, "cluster_size": size, "cluster_correlation": correlation}
        yield design | {"n_raters": 2 if size > 3 else 3}, {"cluster": "cluster"}


def _uneven(frame):
    """Cluster sizes then fall off from 20 subjects to one, and their order says nothing."""
    share = (pl.col("cluster").hash(1) % 1000 / 1000) ** 3
    return frame.filter(pl.col("subject") % 20 <= 20 * share)


def _replicated():
    for n, raters, readings, correlation in product((20, 60), (2, 4), (2, 3), (0, 0.8)):
        design = {"n_subjects": n, "n_raters": raters, "n_replicates": readings}
        yield design | {"replicate_correlation": correlation}, {"replicate": "replicate"}


def _sampled_raters():
    for n, raters, spread in product((20, 200), (5, 8), (0, 0.05, 0.15)):
        yield {"n_subjects": n, "n_raters": raters, "rater_spread": spread}, {"random_raters": True}


def _judged(designs, prepare=lambda frame: frame):
    """For each design, the coverage with and without the option, and the width as in `ordered`."""
    for seed, ((design, options), kappa, (weights, shares)) in enumerate(
        product(designs, (0.4, 0.9), _SCALES.items())
    ):
        frame = prepare(
            agrel.datasets.simulate(n_sites=_STUDIES, kappa=kappa, shares=shares, rng=seed, **design)
        )
        call = (agrel.fleiss_kappa, agrel.conger_kappa, agrel.krippendorff_alpha)[seed % 3]
        shared = {"by": "site", "missing": []} | (
            {"weights": weights} if call is not agrel.krippendorff_alpha else {}
        )
        result = call(frame, **shared, **options).drop_nulls("estimate")
        ignored = call(frame, subject=["subject", *{"replicate"} & set(options)], **shared)
        yield (coverage(result, kappa), coverage(ignored, kappa), relative_width(result))


def _finite():
    for seed, (size, share, kappa) in enumerate(product((40, 300), (0.5, 0.8), (0.4, 0.8))):
        population = agrel.datasets.simulate(n_subjects=size, kappa=kappa, shares=(0.7, 0.3), rng=seed)
        truth, table = (
            population.agrel.fleiss_kappa()["estimate"].item(),
            population["rating"].to_numpy().reshape(size, -1),
        )
        drawn = np.random.default_rng(seed).random((SAMPLES, size)).argsort()[:, : int(size * share)]
        result, ignored = (
            long_frame(table[drawn]).agrel.fleiss_kappa(by="site", population=n) for n in (size, None)
        )
        yield (coverage(result, truth), coverage(ignored, truth), relative_width(result))


def _compared():
    """Two independent arms, then eight sites, all with the same truth."""
    clusters = {"n_subjects": 90, "cluster_size": 6, "cluster_correlation": 0.7}
    pool = {"n_subjects": 100, "n_raters": 5, "rater_spread": 0.1}
    header("Equal groups", "False alarms, worst", "Without the option")
    most = 0
    for name, design, options, n_groups in (
        ("`compare`, 15 clusters each", clusters, {"cluster": "cluster"}, 2),
        ("`compare`, 5 sampled raters each", pool, {"random_raters": True}, 2),
        ("`heterogeneity`, 8 sites of 15 clusters", clusters, {"cluster": "cluster"}, 8),
    ):
        alarms = []
        for seed, kappa in enumerate((0.4, 0.8)):
            frame = agrel.datasets.simulate(
                n_sites=_STUDIES * n_groups, kappa=kappa, rng=seed, **design
            ).with_columns(
                study=pl.col("site") // n_groups,
                arm=pl.col("site") % n_groups,
                rater=pl.col("rater") + 10 * pl.col("site"),
            )
            call = (
                partial(agrel.compare, between="arm", paired=False)
                if n_groups == 2
                else partial(agrel.heterogeneity, across="arm")
            )
            alarms.append(
                [(call(frame, by="study", **own)["p_value"] < 0.05).mean() for own in (options, {})]
            )
        row(name, *map(percent, np.max(alarms, axis=0)))
        most = max(most, np.max(alarms, axis=0)[0])
    return most <= MOST_FALSE_ALARMS


def designs():
    """Kappa 0.4 or 0.9, on two categories or five with weights. Width is as in `ordered`."""
    kinds = {
        "Clusters": _judged(_clustered()),
        "Clusters of uneven size": _judged(
            [case for case in _clustered() if case[0]["cluster_size"] == 20], _uneven
        ),
        "Rounds": _judged(_replicated()),
        "Sampled raters": _judged(_sampled_raters()),
        "A finite population": _finite(),
    }
    header(
        "Design",
        "Coverage, mean",
        "Worst",
        "Worst without the option",
        "Width, median",
        "Worst",
    )
    least = 1
    for kind, judged in kinds.items():
        covered, ignored, width = (np.array(values) for values in zip(*judged, strict=True))
        figures = map(percent, (covered.mean(), covered.min(), ignored.min()))
        row(kind, *figures, f"{np.median(width):.2f}", f"{width.max():.2f}")
        least = min(least, covered.min())
    print()
    return _compared() and least >= LEAST_COVERAGE
