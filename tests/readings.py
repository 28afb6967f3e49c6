"""Simulated repeated readings."""

import numpy as np
import polars as pl


def readings(n, raters, rounds, variances=(9, 1, 1, 1), *, missing=0, seed=0, sites=None):
    """By subject, rater and round. `variances` are those of subjects, raters, the interaction and error."""
    random, lead = np.random.default_rng(seed), () if sites is None else (sites,)
    shapes = ((n, 1, 1), (1, raters, 1), (n, raters, 1), (n, raters, rounds))
    table = 50 + sum(
        random.normal(0, np.sqrt(variance), lead + shape)
        for variance, shape in zip(variances, shapes, strict=True)
    )
    return np.where(random.random(table.shape) < missing, np.nan, table)


def long_readings(table):
    names = ["site", "subject", "rater", "replicate"][-table.ndim :]
    keys = dict(zip(names, np.indices(table.shape).reshape(table.ndim, -1), strict=True))
    return pl.DataFrame(keys | {"rating": table.ravel()})
