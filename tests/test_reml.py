"""REML's search: hard designs, its report of failure, and the pauses at which it can be stopped."""

import numpy as np
import oracle
import polars as pl
import pytest
from helpers import assert_close, assert_same, long, random_measurements
from scipy import linalg, optimize

from polars_agrel._arrays import cholesky
from polars_agrel.continuous import _newton as newton

TWO_PEAKS = [
    [[-1.4, -1.6, None], [None, None, -5.0], [-0.2, 0.3, 2.2]],
    [[-13.5, 27.9, None], [-13.2, None, -5.7], [-13.6, 27.6, None], [None, None, -5.1]],
    [[-3.0, None, None], [-0.9, 2.3, None], [None, 0.2, None], [None, -9.7, None], [-9.0, -9.5, -0.3]],
]


def dense_best(frame, free):
    starts = np.array([[0.1, 0.1, 1], [1, 1, 0.02], [1, 0.1, 0.5], [0.1, 1, 0.5]]) * frame["rating"].std()
    return min(
        optimize.minimize(
            lambda sd: oracle.reml_deviance(frame, sd**2 * free), start, method="Nelder-Mead"
        ).fun
        for start in starts
    )


@pytest.mark.parametrize("rows", TWO_PEAKS)
def test_the_higher_of_two_peaks_is_found(rows, monkeypatch):
    frame = long(rows).drop_nulls()

    def deviance():
        return oracle.reml_deviance(frame, frame.agrel.anova()["variance"].to_numpy())

    best = dense_best(frame, 1)
    assert deviance() < best + 1e-6
    monkeypatch.setattr(newton, "_FEW_DEGREES", 0)
    assert deviance() > best + 0.01


def test_a_ridge_is_not_taken_for_a_minimum():
    start = newton.to_search_scale(np.ones((1, 1)))
    found = newton.minimise(lambda x: ((x - start) ** 2 - 1)[:, 0] ** 2, np.ones((1, 1)), np.array([1000]))
    assert_close(np.abs(found.point - start), [[1]], 1e-5)


@pytest.mark.parametrize("offset", [1e4, 1e6, 1e9])
@pytest.mark.parametrize(("n", "raters"), [(40, 4), (6, 15)])
@pytest.mark.parametrize(("shifted", "other"), [("rater", "subject"), ("subject", "rater")])
def test_huge_offsets_act_as_fixed_effects(offset, n, raters, shifted, other):
    frame = random_measurements(1, n, raters, gaps=0.2)
    y, ids = frame["rating"].to_numpy(), frame[other].to_numpy()
    contrasts = linalg.null_space(frame[shifted].to_dummies().to_numpy().T.astype(float))

    def deviance(sd):
        covariance = (
            contrasts.T @ (sd[0] ** 2 * (ids == ids[:, None]) + sd[1] ** 2 * np.eye(len(y))) @ contrasts
        )
        return np.linalg.slogdet(covariance)[1] + y @ contrasts @ np.linalg.solve(covariance, y @ contrasts)

    want = optimize.minimize(deviance, [1, 1], method="Nelder-Mead", options={"xatol": 1e-7}).x ** 2
    result = frame.with_columns(pl.col("rating") + offset * pl.col(shifted)).agrel.anova()
    assert_close(result.filter(pl.col("source") != shifted)["variance"], want, 1e-4)
    assert_close(result.filter(source=shifted)["variance"], [offset**2 * frame[shifted].unique().var()], 1e-3)
    assert result["note"].null_count() == 3


def test_a_search_that_is_cut_short_says_so(monkeypatch):
    sites = [random_measurements(1, gaps=gaps).with_columns(site=gaps > 0) for gaps in (0, 0.3)]
    monkeypatch.setattr(newton, "_MOST_ITERATIONS", 1)
    for name in ("icc", "anova"):
        result = getattr(pl.concat(sites).agrel, name)(by="site")
        assert result["note"].str.contains("did not converge").fill_null(False).equals(result["site"])


def test_factorising_by_panels_changes_nothing(monkeypatch):
    frame = random_measurements(1, 30, 11, gaps=0.5)
    want = frame.agrel.anova()
    monkeypatch.setattr(cholesky, "_MOST_AT_ONCE", 5)
    monkeypatch.setattr(cholesky, "_PANEL", 4)
    assert_same(frame.agrel.anova(), want, 1e-6)
