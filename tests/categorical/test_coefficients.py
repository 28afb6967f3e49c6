"""Estimates and tests, against published values, peers and the plain definitions."""

from fractions import Fraction
from itertools import permutations, product
from statistics import mean

import krippendorff
import numpy as np
import oracle
import polars as pl
import pytest
import xarray as xr
from helpers import (
    COEFFICIENTS,
    FAMILIES,
    assert_close,
    assert_no_nan,
    assert_same,
    designs,
    long,
    random_design,
)
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.metrics import cohen_kappa_score
from statsmodels.stats import inter_rater

import polars_agrel as agrel
from polars_agrel._base import size_limits


def test_fleiss_1971(run, diagnoses):
    row = run(diagnoses, "fleiss_kappa").row(0, named=True)
    assert row["estimate"] == pytest.approx(0.430, abs=5e-4)
    assert row["observed"] == pytest.approx(5 / 9)
    counts = [
        row[name] for name in ("n_categories", "n_ratings", "n_raters", "n_unpaired", "n_subjects", "note")
    ]
    assert counts == [5, 180, 6, 0, 30, None]


def test_sites_of_westlund_and_kurland(run, sclerosis):
    """The values of R's vcd."""
    assert_close(run(sclerosis, "cohen_kappa", by="site")["estimate"], [0.296516567544605, 0.207942464040025])
    linear = run(sclerosis, "cohen_kappa", by="site", weights="linear")
    assert_close(linear["estimate"], [0.477272727272727, 0.379730547986679])


def test_vision_is_stuarts_table():
    table = [[1520, 266, 124, 66], [234, 1512, 432, 78], [117, 362, 1772, 205], [36, 82, 179, 492]]
    assert (
        agrel.datasets.load("vision")
        .agrel.contingency_table(raters=["right_eye", "left_eye"])
        .values.tolist()
        == table
    )


@given(designs(), st.sampled_from(FAMILIES), st.sampled_from(["drop", "keep"]))
def test_estimate_and_jackknife_follow_the_definitions(frame, family, unpaired):
    scale = sorted(frame["rating"].drop_nulls().unique())
    everyone, w = oracle.subjects_of(frame), oracle.weight_matrix(family, scale)
    result = frame.agrel.summary(weights=family, unpaired=unpaired, ci="jackknife")
    assert_no_nan(result)
    assert result["coefficient"].to_list() == COEFFICIENTS
    for name, estimate, se, note in result.select("coefficient", "estimate", "se", "note").iter_rows():
        keeps = unpaired == "keep" and name in ("fleiss_kappa", "conger_kappa", "gwet_ac")
        subjects = everyone if keeps else oracle.paired(everyone)

        def statistic(some, name=name):
            return oracle.coefficient(name, some, scale, w)

        assert_close([estimate, se], [statistic(subjects), oracle.jackknife(statistic, subjects)])
        assert (note is None) == (estimate is not None and se is not None)


@given(designs(scale=(1, 2, 3, 4, 5, 6, 7, 8, 9)))
def test_ordinal_alpha_reranks_in_the_jackknife(frame):
    scale, subjects = list(range(1, 10)), oracle.paired(oracle.subjects_of(frame))

    def statistic(some):
        return oracle.coefficient("ordinal_alpha", some, scale, np.eye(9))

    result = frame.agrel.krippendorff_alpha(level="ordinal")
    assert_close(
        result.select("estimate", "se").row(0), [statistic(subjects), oracle.jackknife(statistic, subjects)]
    )


@pytest.mark.parametrize("weights", [None, "linear"])
@pytest.mark.parametrize(
    ("n", "pool", "n_categories"),
    [(14_000, 4, 40), (300, 20, 30), (5000, 40, 3), (150, 150, 20)],
    ids=["a panel's raters", "a crowd's raters", "dense shares", "sparse shares"],
)
def test_congers_jackknife_however_it_is_multiplied_out(weights, n, pool, n_categories, monkeypatch):
    monkeypatch.setattr(size_limits, "BLOCK", size_limits.BLOCK if pool == 4 else 8000)
    scale, random = list(range(n_categories)), np.random.default_rng(0)
    frame = random_design(1, n=n, raters=4, scale=scale).with_columns(
        pl.col("subject", "rater").rank("dense") - 1
    )
    panels = random.permuted(np.tile(np.arange(pool), (n, 1)), axis=1)
    frame = frame.with_columns(rater=panels[frame["subject"], frame["rater"]])
    w, table = oracle.weight_matrix(weights, scale), frame.agrel.to_wide().drop("subject").to_numpy()
    table = table[(~np.isnan(table)).sum(axis=1) > 1]
    votes = (table[:, :, None] == scale).astype(float)
    counts = votes.sum(axis=1)
    size = counts.sum(axis=1)
    agreeing = (counts * (counts @ w - 1)).sum(axis=1) / (size * (size - 1))
    left = votes.sum(axis=0) - votes
    n_left = left.sum(axis=2, keepdims=True)
    shares, n_raters = left / np.maximum(n_left, 1), (n_left > 0).sum(axis=(1, 2))
    by_pair = shares @ w @ shares.swapaxes(1, 2)
    expected = by_pair.sum(axis=(1, 2), where=~np.eye(table.shape[1], dtype=bool)) / (
        n_raters * (n_raters - 1)
    )
    kappas = ((agreeing.sum() - agreeing) / (len(table) - 1) - expected) / (1 - expected)
    assert_close(frame.agrel.conger_kappa(weights=weights)["se"], [np.sqrt((len(table) - 1) * kappas.var())])


@pytest.mark.parametrize("seed", range(5))
def test_peers_agree(seed):
    full = random_design(seed, n=40, scale=(1, 2, 3, 4), gaps=0)
    table = full["rating"].to_numpy().reshape(40, 4)
    assert_close(
        full.agrel.fleiss_kappa()["estimate"],
        [inter_rater.fleiss_kappa(inter_rater.aggregate_raters(table)[0])],
    )
    for weights in (None, "linear", "quadratic"):
        ours = full.agrel.cohen_kappa(raters=[2, 0], weights=weights, ci="wald")
        theirs = inter_rater.cohens_kappa(inter_rater.to_table(table[:, [2, 0]] - 1)[0], wt=weights)
        assert_close(ours["estimate"], [cohen_kappa_score(table[:, 2], table[:, 0], weights=weights)])
        assert_close(ours["se"], [theirs.std_kappa * np.sqrt(40 / 39)])
        assert ours["p_value"].item() == pytest.approx(theirs.pvalue_two_sided, rel=1e-8, abs=0)
    gaps = random_design(seed, n=40)
    wide = gaps.agrel.to_wide().drop("subject").to_numpy().T
    for level in ("nominal", "ordinal", "interval", "ratio"):
        assert_close(
            gaps.agrel.krippendorff_alpha(level=level)["estimate"],
            [krippendorff.alpha(wide, level_of_measurement=level)],
        )


@pytest.mark.parametrize("family", FAMILIES)
def test_fleiss_p_value_uses_the_null_variance(family):
    frame, scale = random_design(3), [1, 2, 4, 7]
    counts, w = (
        oracle.counts_of(oracle.paired(oracle.subjects_of(frame)), scale),
        oracle.weight_matrix(family, scale),
    )
    m = counts.sum(axis=1)
    p = (counts / m[:, None]).mean(axis=0)
    expected = p @ w @ p
    v = p @ (w - w @ p - (w @ p)[:, None] + expected) ** 2 @ p
    error = np.sqrt(v * (2 / (m * (m - 1))).sum()) / (len(m) * (1 - expected))
    estimate, p_value = (
        frame.agrel.fleiss_kappa(weights=family, ci="wald").select("estimate", "p_value").row(0)
    )
    assert p_value == pytest.approx(2 * stats.norm.sf(abs(estimate) / error), rel=1e-9, abs=0)


def test_other_p_values_are_on_t_and_null_without_an_error():
    row = random_design(3, gaps=0).agrel.gwet_ac(ci="jackknife").row(0, named=True)
    assert row["p_value"] == pytest.approx(2 * stats.t.sf(row["estimate"] / row["se"], 11), rel=1e-9, abs=0)
    for rows in (["aa", "bb", "aa"], ["aab", "bbc", "cca"]):
        assert long(rows).agrel.gwet_ac(ci="jackknife").select("se", "p_value").row(0) == (0, None)
    assert long(["aa", "ab", "bb"]).agrel.agreement()["p_value"].item() is None


@given(designs(raters=(2, 2)), st.sampled_from(FAMILIES), st.sampled_from(["adjusted", "wald"]))
def test_cohen_is_conger_for_two_raters(frame, weights, ci):
    cohen, conger = (
        call(frame, weights=weights, ci=ci).drop("p_value", "description")
        for call in (agrel.cohen_kappa, agrel.conger_kappa)
    )
    assert_same(cohen, conger)


@pytest.mark.parametrize("ci", ["adjusted", "wald", "bootstrap", None])
def test_summary_is_the_single_calls(ci):
    frame = random_design(2)
    singles = pl.concat(getattr(frame.agrel, name)(ci=ci, rng=1, n_resamples=50) for name in COEFFICIENTS)
    assert_same(frame.agrel.summary(ci=ci, rng=1, n_resamples=50).drop("coefficient"), singles)


def test_anonymous_summary_has_no_conger(diagnoses):
    result = diagnoses.drop("rater").agrel.summary(rater=None)
    assert result["estimate"].is_null().to_list() == [name == "conger_kappa" for name in COEFFICIENTS]
    assert result["note"].drop_nulls().to_list() == ["the raters are anonymous"]
    assert result["n_raters"].null_count() == 6


def test_custom_weights_by_position_and_by_label(run):
    frame = long(
        [
            ["cold", "cold", "warm"],
            ["warm", "hot", "warm"],
            ["hot"] * 3,
            ["hot", "warm", "hot"],
            ["cold", "warm", "cold"],
        ]
    )
    order, matrix = ["cold", "warm", "hot"], [[1, 0.5, 0], [0.5, 1, 0.5], [0, 0.5, 1]]
    labelled = xr.DataArray(matrix, {"a": order, "b": order}).isel(a=[2, 0, 1], b=[1, 2, 0])
    named = run(frame, "fleiss_kappa", categories=order, weights="linear")
    assert_close(named["estimate"], [19 / 49])
    assert_same(run(frame, "fleiss_kappa", categories=order, weights=matrix), named, but="description")
    assert_same(run(frame, "fleiss_kappa", weights=labelled), named, but="description")


def test_pooling_by_pairs(run):
    frame = long([["p", "p", "p", "p"], ["p", "q"]])
    assert_close(
        [run(frame, "agreement", pool=pool)["estimate"].item() for pool in ("subjects", "pairs")],
        [1 / 2, 6 / 7],
    )


def test_single_reads_do_not_move_kappa(run):
    frame = long(["yy"] * 4 + ["yn"] * 2 + ["nn"] * 4 + ["n"] * 40)
    assert_close(
        run(frame, "fleiss_kappa").select("estimate", "n_subjects", "n_unpaired").row(0), [0.6, 10, 40]
    )
    kept = run(frame, "fleiss_kappa", unpaired="keep")
    assert_close(kept["estimate"], [1 - 0.2 / 0.18])


def test_an_undefined_site_does_not_sink_the_others(run):
    sites = {"fine": ["yy", "yn", "nn", "nn"], "same": ["nn", "nn"], "solo": ["y", "n"], "unrated": [" "]}
    result = run(pl.concat(long(rows, site=name) for name, rows in sites.items()), "cohen_kappa", by="site")
    assert result["site"].to_list() == list(sites)
    assert_close(result["estimate"], [0.5, None, None, None])
    assert result["note"].str.extract("(one category|twice)").to_list() == [
        None,
        "one category",
        "twice",
        "twice",
    ]


@pytest.mark.parametrize(("level", "want"), [("masi", 87 / 185), ("jaccard", 57 / 106)])
def test_sets_ignore_order_repeats_and_spaces(run, level, want):
    rows = [
        [["red", "blue"], ["blue", "red", "red"]],
        [["red "], ["red", "blue"]],
        [["green"], ["green"]],
        [["blue", "green"], ["red", "green"]],
    ]
    assert_close(run(long(rows), "krippendorff_alpha", level=level)["estimate"], [want])


@given(designs(scale=range(8)), st.sampled_from(["jaccard", "masi"]))
def test_set_distances_follow_the_definitions(frame, level):
    sets = [{bit for bit in range(3) if code >> bit & 1} for code in range(8)]

    def similarity(a, b):
        if a == b:
            return 1
        return len(a & b) / len(a | b) * (1 if level == "jaccard" else 2 / 3 if a < b or b < a else 1 / 3)

    w, subjects = (
        np.array([[similarity(a, b) for b in sets] for a in sets]),
        oracle.paired(oracle.subjects_of(frame)),
    )

    def statistic(some):
        return oracle.coefficient("krippendorff_alpha", some, list(range(8)), w)

    lists = pl.Series(
        [None if code is None else list(sets[code]) for code in frame["rating"]], dtype=pl.List(pl.Int8)
    )
    result = frame.with_columns(rating=lists).agrel.krippendorff_alpha(level=level)
    assert_close(
        result.select("estimate", "se").row(0), [statistic(subjects), oracle.jackknife(statistic, subjects)]
    )


def test_alpha_says_when_control_items_decide_it(run):
    crowd = agrel.datasets.simulate(n_subjects=200, rng=0)
    controls = agrel.datasets.simulate(n_subjects=3, n_raters=300, rng=0).with_columns(
        pl.col("subject") + 200
    )
    both = pl.concat([crowd, controls])
    assert run(both, "krippendorff_alpha")["note"].item().startswith("3 subject(s) hold 60% of the ratings")
    assert run(both, "fleiss_kappa")["note"].item() is None
    assert (
        run(pl.concat([crowd, controls.filter(pl.col("rater") < 30)]), "krippendorff_alpha")["note"].item()
        is None
    )


def test_ordinal_agreements_are_shares_of_the_greatest_distance():
    """The mid-ranks are 1.5, 4 and 5.5. Of six coincidences two are 2.5 apart and two 1.5."""
    result = long([[1, 1], [1, 2], [2, 3]]).agrel.krippendorff_alpha(level="ordinal")
    by_chance = 2 * (6 * 2.5**2 + 3 * 4**2 + 2 * 1.5**2) / 30
    assert_close(result.select("observed", "expected").row(0), [1 - 17 / 6 / 16, 1 - by_chance / 16])


@pytest.mark.parametrize(
    ("name", "options", "want"),
    [
        ("gwet_ac", {"weights": "linear"}, "Gwet's AC2; linear weights; 95% adjusted jackknife interval"),
        ("krippendorff_alpha", {"ci": None}, "Krippendorff's alpha; nominal level; no interval"),
        (
            "fleiss_kappa",
            {"ci": "bootstrap", "n_resamples": 10, "confidence_level": 0.9},
            "Fleiss' kappa; unweighted; 90% percentile bootstrap interval from 10 resamples",
        ),
    ],
)
def test_description_says_what_was_computed(run, name, options, want):
    assert (
        run(random_design(1), name, **options)["description"].item()
        == f"{want}; independent subjects, fixed raters"
    )


@pytest.mark.parametrize("far", [10**9, -(10**9)])
@pytest.mark.parametrize("name", ["krippendorff_alpha", "fleiss_kappa", "cohen_kappa"])
def test_the_jackknife_keeps_its_digits_beside_a_distant_subject(name, far):
    """The reference is exact arithmetic on every subset."""
    rows = [[1, 2], [2, 2], [3, 5], [4, 3], [5, 5], [far, far + 1]]

    def exact(some):
        first, second = zip(*some, strict=True)
        pairs = {
            "cohen_kappa": product(first, second),
            "fleiss_kappa": product(first + second, repeat=2),
            "krippendorff_alpha": permutations(first + second, 2),
        }[name]
        observed, chance = (mean(Fraction((a - b) ** 2) for a, b in found) for found in (some, pairs))
        return float(1 - observed / chance)

    left_out = [exact(rows[:i] + rows[i + 1 :]) for i in range(6)]
    options = {"level": "interval"} if name == "krippendorff_alpha" else {"weights": "quadratic"}
    result = getattr(long(rows).agrel, name)(missing=[], **options)
    assert result["se"].item() == pytest.approx(np.sqrt(5 * np.var(left_out)), rel=1e-9)


def test_simulated_truth_is_recovered():
    frame = agrel.datasets.simulate(
        n_subjects=30_000, kappa=[0.3, 0.8], rater_pool=50, missing_rate=0.2, rng=0
    )
    for call in (agrel.fleiss_kappa, agrel.conger_kappa):
        result = call(frame, by="site", weights="quadratic", confidence_level=0.999)
        assert pl.Series([0.3, 0.8]).is_between(result["ci_lower"], result["ci_upper"]).all()
        assert result["se"].max() < 0.006
