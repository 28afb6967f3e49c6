"""The adjusted, Wald and bootstrap intervals."""

import io
import sys
from functools import partial

import numpy as np
import oracle
import polars as pl
import pytest
from helpers import (
    COEFFICIENTS,
    assert_close,
    assert_same,
    designs,
    long,
    near_misses,
    random_design,
    random_measurements,
)
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import polars_agrel as agrel
from polars_agrel._base import progress
from polars_agrel._inference import bootstrap
from polars_agrel._reduction import gathering, group_blocks, partition

LIMITS = ("estimate", "ci_lower", "ci_upper")


@pytest.mark.parametrize(
    ("name", "counts", "want"),
    [
        ("fleiss_kappa", (10, 0, 10), (1, 0.639241, 1)),
        ("fleiss_kappa", (40, 5, 5), (0.607843, 0.208288, 0.853651)),
        ("gwet_ac", (40, 5, 5), (0.865772, 0.681672, 0.948631)),
        ("agreement", (20, 0, 0), (1, 0.820010, 1)),
        ("specific_agreement", (5, 5, 40), (0.666667, 0.344743, 0.895609)),
    ],
)
def test_adjusted_worked_examples(run, name, counts, want):
    frame = long(["aa"] * counts[0] + ["ab"] * counts[1] + ["bb"] * counts[2])
    assert_close(run(frame, name).select(LIMITS).row(0), want, 1e-6)


CONFIDENCES = pytest.mark.parametrize("confidence", [0.95, 0.8])
DESIGNS = {
    "gross errors": (lambda **options: random_design(5, n=14, **options), [1, 2, 4, 7]),
    "near misses": (lambda **options: near_misses(1, **options), [1, 2, 3, 5, 6, 9, 12]),
    "few near misses": (lambda **options: near_misses(2, n=14, scale=range(1, 5), **options), [1, 2, 3, 4]),
}
every_design = pytest.mark.parametrize(("make", "scale"), DESIGNS.values(), ids=DESIGNS)


@CONFIDENCES
@every_design
@pytest.mark.parametrize(
    "name", [name for name in COEFFICIENTS if name != "conger_kappa"] + ["ordinal_alpha"]
)
@pytest.mark.parametrize("family", [None, "quadratic", "radical"])
def test_adjusted_follows_its_recipe(name, family, make, scale, confidence):
    assert_follows_recipe(make(gaps=0.2), name, family, scale, confidence)


@pytest.mark.parametrize("name", ["fleiss_kappa", "gwet_ac", "ordinal_alpha"])
def test_a_long_ordered_scale_takes_a_few_pairs_in_its_own_order(name):
    frame = near_misses(3, scale=range(17), gaps=0.2)
    assert frame["rating"].n_unique() > 12
    assert_follows_recipe(frame, name, "quadratic", list(range(17)), 0.95)


@pytest.mark.parametrize("level", ["nominal", "ordinal", "masi"])
def test_with_many_categories_the_subjects_order_does_not_count(level):
    frame = agrel.datasets.simulate(n_subjects=80, n_raters=6, missing_rate=0.2, shares=[1 / 90] * 90, rng=2)
    frame = frame.drop_nulls("rating")
    if level == "masi":
        frame = frame.with_columns(rating=pl.concat_list(pl.col("rating") % 9, pl.col("rating") // 9 + 9))
    first, *others = (
        frame.agrel.krippendorff_alpha(subject=pl.col("subject") * step % 83, level=level)
        for step in (1, 7, 82)
    )
    for other in others:
        assert_close(other.select("ci_lower", "ci_upper"), first.select("ci_lower", "ci_upper"), 1e-12)


def assert_follows_recipe(frame, name, family, scale, confidence):
    counts, w = (
        oracle.counts_of(oracle.paired(oracle.subjects_of(frame)), scale),
        oracle.weight_matrix(family, scale),
    )
    sizes, (pairs, shares) = counts.sum(axis=1), oracle.pseudo_pairs(np.flatnonzero(counts.sum(axis=0)))
    pseudo = [sizes.mean() / 2 * np.eye(len(scale))[list(pair)].sum(axis=0) for pair in pairs]
    floors = {"agreement": 0, "gwet_ac": 1 - 1 / (1 - w.mean()), "brennan_prediger": 1 - 1 / (1 - w.mean())}
    floor = floors.get(name, -1 / (sizes.min() - 1))
    distances = oracle.rank_distances(counts.sum(axis=0)) if name == "ordinal_alpha" else 1 - w
    severity = [1] * len(counts) + [oracle.split_severity(counts, distances, name in floors)] * len(pairs)
    want = oracle.adjusted_limits(
        lambda frequency: oracle.from_counts(name, np.vstack([counts, *pseudo]), frequency, w, severity),
        np.r_[np.ones(len(counts)), shares],
        len(counts),
        0 if name == "agreement" else min(floor, -1),
        floor,
        confidence,
        less_bias=name == "ordinal_alpha",
    )
    options = {"categories": scale, "confidence_level": confidence}
    if name == "ordinal_alpha":
        result = frame.agrel.krippendorff_alpha(level="ordinal", **options)
    else:
        result = frame.agrel.summary(weights=family, **options).filter(coefficient=name)
    assert_close(result.select("ci_lower", "ci_upper").row(0), want)


@CONFIDENCES
@every_design
@pytest.mark.parametrize("family", [None, "quadratic"])
def test_adjusted_cohen_gives_each_rater_one_side(family, make, scale, confidence):
    frame = make(raters=2, gaps=0)
    counts, w = oracle.counts_of(oracle.subjects_of(frame), scale), oracle.weight_matrix(family, scale)
    n, (pairs, shares) = len(counts), oracle.pseudo_pairs(np.flatnonzero(counts.sum(axis=0)))
    first, second = np.vstack([np.searchsorted(scale, frame["rating"]).reshape(n, 2), pairs]).T
    errors = (1 - w[first, second]) * ([1] * n + [oracle.split_severity(counts, 1 - w)] * len(pairs))

    def kappa(frequency):
        share = frequency / frequency.sum()
        return 1 - share @ errors / (share @ (1 - w[first][:, second]) @ share)

    want = oracle.adjusted_limits(kappa, np.r_[np.ones(n), shares], n, -1, -1, confidence)
    result = frame.agrel.cohen_kappa(weights=family, categories=scale, confidence_level=confidence)
    assert_close(result.select("ci_lower", "ci_upper").row(0), want)


def test_precise_measurements_get_a_tight_interval():
    """Exact F limits for ICC(1,1) are the yardstick: both estimate the same thing."""
    frame = random_measurements(0, n=15, raters=3, sds=(10, 0, 1))
    alpha, exact = frame.agrel.krippendorff_alpha(level="interval"), frame.agrel.icc().head(1)
    assert alpha["estimate"].item() > 0.98
    assert 1 - alpha["ci_lower"].item() < 3 * (1 - exact["ci_lower"].item())


def test_weights_with_full_credit_for_neighbours_keep_a_width():
    within_one = np.abs(np.arange(4) - np.arange(4)[:, None]) <= 1
    result = long([[1, 1], [2, 2], [3, 3], [4, 4]] * 5).agrel.fleiss_kappa(weights=within_one)
    assert result["ci_lower"].item() < 0.8


@pytest.mark.parametrize("name", COEFFICIENTS[1:])
@given(designs(), st.sampled_from([None, "quadratic"]))
def test_the_default_p_value_is_where_the_interval_reaches_zero(name, frame, weights):
    def result(confidence):
        return frame.agrel.summary(weights=weights, confidence_level=confidence).filter(coefficient=name)

    p = result(0.95)["p_value"].item()
    assert (p is None) == (result(0.95)["ci_lower"].item() is None)
    for alarm in (0.05, 0.4, *((p * 0.999, p * 1.001) if p and 1e-9 < p < 0.99 else ())):
        lower, upper = result(1 - alarm).select("ci_lower", "ci_upper").row(0)
        assert p is None or (p < alarm) == (lower > 1e-13 or upper < -1e-13)


def test_a_rare_category_raises_few_false_alarms():
    assert agrel.from_table([[0, 3], [3, 44]]).agrel.krippendorff_alpha()["p_value"].item() > 0.5
    frame = agrel.datasets.simulate(
        n_sites=2000, n_subjects=50, n_raters=2, kappa=0, shares=[0.9, 0.1], rng=0
    )
    for call in (agrel.krippendorff_alpha, agrel.fleiss_kappa, agrel.cohen_kappa):
        assert (call(frame, by="site")["p_value"] < 0.05).mean() < 0.07


@CONFIDENCES
@pytest.mark.parametrize("name", [*COEFFICIENTS, "cohen_kappa", "category_kappa", "specific_agreement"])
def test_published_intervals_are_the_estimate_and_a_multiple_of_the_error(name, confidence):
    frame = random_design(4, n=120, raters=2 if name == "cohen_kappa" else 3)
    for ci in ("jackknife", "wald"):
        result = getattr(frame.agrel, name)(ci=ci, confidence_level=confidence)
        estimate, se, n = result.select("estimate", "se", "n_subjects").to_numpy().T
        reach = se * (stats.norm if ci == "jackknife" else stats.t(n - 1)).ppf((1 + confidence) / 2)
        assert_close(result.select("ci_lower", "ci_upper"), np.c_[estimate - reach, estimate + reach])


@given(designs(), st.sampled_from([None, "quadratic", "bipolar"]), st.sampled_from(["drop", "keep"]))
def test_adjusted_always_has_width_and_holds_the_estimate(frame, weights, unpaired):
    result = frame.agrel.summary(weights=weights, unpaired=unpaired)
    for estimate, lower, upper in (
        result.filter(pl.col("n_subjects") > 1).select(LIMITS).drop_nulls("estimate").rows()
    ):
        assert lower - 1e-12 <= estimate <= upper <= 1
        assert upper > lower


@pytest.mark.parametrize("q", [4, 30])
def test_unused_and_renamed_labels_do_not_move_a_kappas_interval(q):
    frame = random_design(7, n=60, scale=range(q))
    plain = frame.agrel.fleiss_kappa().select(LIMITS)
    assert_same(frame.agrel.fleiss_kappa(categories=range(-3, 50)).select(LIMITS), plain)
    assert_same(frame.with_columns(pl.col("rating") * 7 % 31).agrel.fleiss_kappa().select(LIMITS), plain)


def test_default_interval_covers_a_small_site():
    frame = agrel.datasets.simulate(
        n_sites=1500, n_subjects=20, n_raters=3, kappa=0.8, shares=[0.85, 0.15], rng=0
    )
    for call in (agrel.fleiss_kappa, agrel.conger_kappa, agrel.krippendorff_alpha, agrel.category_kappa):
        covered = call(frame, by="site").select(pl.lit(0.8).is_between("ci_lower", "ci_upper").mean())
        assert covered.item() > 0.93


def test_wald_is_gwets_linearisation():
    """The standard errors that irrCAC 0.4.4 gives for these designs."""
    frame = random_design(10, n=15, raters=3, gaps=0.35)
    result = frame.agrel.summary(ci="wald", unpaired="keep", weights="linear")
    assert result["n_unpaired"].min() > 0
    assert_close(result["se"][1:4], [0.305980142352, 0.289299211677, 0.326319322048])
    complete = random_design(4, n=15, gaps=0).agrel.summary(ci="wald", weights="linear")
    assert_close(complete["se"][5], 0.130830830702)
    row = result.row(1, named=True)
    n = row["n_subjects"] + row["n_unpaired"]
    assert_close(row["estimate"] - row["ci_lower"], stats.t.ppf(0.975, n - 1) * row["se"])


def test_de_vets_intervals_widen_both_sides():
    """R's prop.test gives the same score interval for 36 of 50."""
    frame = long(["aa"] * 17 + ["ab"] * 14 + ["bb"] * 19)
    reach = stats.norm.ppf(0.975) * np.sqrt(0.72 * 0.28 / 50) + 0.01
    assert_close(
        frame.agrel.agreement(ci="continuity").select(LIMITS).row(0), [0.72, 0.72 - reach, 0.72 + reach]
    )
    score = stats.binomtest(36, 50).proportion_ci(method="wilsoncc")
    assert_close(frame.agrel.agreement(ci="fleiss").select(LIMITS).row(0), [0.72, *score])
    score = stats.binomtest(17, 24).proportion_ci(method="wilsoncc")
    assert_close(frame.agrel.specific_agreement(ci="fleiss").select(LIMITS).row(0), [17 / 24, *score])
    assert_close(long(["aa", "bb"] * 25).agrel.agreement(ci="continuity").select(LIMITS).row(0), [1, 0.99, 1])


@pytest.mark.parametrize("name", [*COEFFICIENTS, "ordinal_alpha"])
def test_bootstrap_matches_plain_resampling(name):
    frame, scale = random_design(8, n=30, raters=3), [1, 2, 4, 7]
    subjects, w = oracle.paired(oracle.subjects_of(frame)), oracle.weight_matrix("linear", scale)
    picks = np.random.default_rng(0).integers(len(subjects), size=(800, len(subjects)))
    plain = [oracle.coefficient(name, [subjects[i] for i in pick], scale, w) for pick in picks]
    if name == "ordinal_alpha":
        result = frame.agrel.krippendorff_alpha(level="ordinal", ci="bootstrap", rng=0)
    else:
        result = frame.agrel.summary(weights="linear", ci="bootstrap", rng=0).filter(coefficient=name)
    se = result["se"].item()
    assert se == pytest.approx(np.std(plain), rel=0.1)
    assert result.select("ci_lower", "ci_upper").row(0) == pytest.approx(
        np.quantile(plain, [0.025, 0.975]), abs=0.4 * se
    )


@CONFIDENCES
def test_bootstrap_of_a_proportion_is_binomial(confidence):
    frame = long(["aa"] * 300 + ["ab"] * 100)
    result = frame.agrel.agreement(ci="bootstrap", rng=0, n_resamples=20_000, confidence_level=confidence)
    want = np.array(stats.binom.interval(confidence, 400, 0.75)) / 400
    assert result.select("ci_lower", "ci_upper").row(0) == pytest.approx(want, abs=1.01 / 400)


@CONFIDENCES
def test_de_vets_trials_grow_with_the_root_of_the_other_raters(confidence):
    """Twenty subjects by five raters are 40 trials, and half of all ratings are of each category."""
    frame = long(["aaaaa", "bbbbb"] * 5 + ["aaaab", "bbbba"] * 5)
    for name, n in (("agreement", 40), ("specific_agreement", 20)):
        call = partial(getattr(frame.agrel, name), confidence_level=confidence)
        score = stats.binomtest(n * 4 // 5, n).proportion_ci(confidence, method="wilsoncc")
        assert_close(call(ci="fleiss").select(LIMITS).row(0), [0.8, *score])
        reach = stats.norm.ppf((1 + confidence) / 2) * np.sqrt(0.16 / n) + 0.5 / n
        assert_close(call(ci="continuity").select(LIMITS).row(0), [0.8, 0.8 - reach, min(0.8 + reach, 1)])


@pytest.mark.parametrize("name", ["summary", "category_kappa", "pairwise_kappa"])
def test_a_groups_draws_are_its_own(name):
    """So many sites that they are resampled in several blocks."""
    frame = agrel.datasets.simulate(n_sites=45, n_subjects=12, rng=0).filter(
        pl.col("rating") + pl.col("site") > 0
    )
    options = {
        "by": "site",
        "categories": [0, 1, 2],
        "ci": "bootstrap",
        "rng": 3,
        "n_resamples": 50 if name != "summary" else 3000,
    }
    if name == "summary":
        frame = pl.concat(
            [frame, agrel.datasets.simulate(n_sites=700, n_subjects=2, rng=0).filter(pl.col("site") > 44)]
        )
        name, options["n_resamples"] = "conger_kappa", 3000
    everything = getattr(frame.agrel, name)(**options)
    for site in (0, frame["site"].max()):
        alone = getattr(frame.filter(site=site).reverse().lazy().agrel, name)(**options).collect()
        assert_same(alone, everything.filter(site=site))


@pytest.mark.parametrize("ci", ["bootstrap", "adjusted"])
@pytest.mark.parametrize(("n_subjects", "pool"), [(70, None), (3000, 40)])
def test_a_few_subjects_or_a_crowd_give_one_answer_however_they_are_read(n_subjects, pool, ci, monkeypatch):
    """Merging these subjects saves no time, but the bootstrap's draws depend on it."""
    frame = agrel.datasets.simulate(
        n_sites=2, n_subjects=n_subjects, n_raters=4 if pool else 2, rater_pool=pool, rng=0
    )
    twins = frame.head(40).with_columns(pl.col("subject") + 8 * n_subjects)
    frame = pl.concat([frame, twins]).with_columns(site=pl.col("subject") % 8 == 0)
    call = partial(agrel.conger_kappa, by="site", ci=ci, n_resamples=20, rng=0)
    with monkeypatch.context() as patch:
        patch.setattr(gathering, "FEW_UNITS", 0)
        want = call(frame)
    for module in (gathering, partition):
        monkeypatch.setattr(module, "ROWS_PER_PART", 2000)
    monkeypatch.setattr(group_blocks, "RATINGS_PER_BLOCK", 2000)
    monkeypatch.setattr(partition, "_SAMPLE_EVERY", 1)
    assert_same(call(frame), want)


def test_groups_that_are_resampled_apart_keep_their_own_scales():
    frame = pl.concat(random_design(n, scale=range(n)).with_columns(site=n) for n in (2, 3, 5))
    call = partial(agrel.brennan_prediger, by="site", categories="per_group", ci="bootstrap", rng=0)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(bootstrap, "_ROWS_PER_BLOCK", 1)
        apart = call(frame)
    assert_same(apart, call(frame))


@pytest.mark.parametrize("n_categories", [12, 13, 14])
def test_a_groups_pseudo_subjects_do_not_depend_on_another_groups_categories(n_categories):
    frame = pl.concat(
        random_design(0, n=150, scale=range(n)).with_columns(site=n) for n in (n_categories, 20)
    )
    call = partial(agrel.fleiss_kappa, by="site", categories=range(20))
    assert_same(call(frame.filter(site=n_categories)), call(frame).head(1))


def test_an_unseeded_query_repeats_itself_and_seeds_differ(diagnoses):
    query = diagnoses.lazy().agrel.fleiss_kappa(ci="bootstrap", n_resamples=50)
    assert query.collect().equals(query.collect())
    assert (
        len(
            {
                diagnoses.agrel.fleiss_kappa(ci="bootstrap", n_resamples=50, rng=seed)["se"].item()
                for seed in range(3)
            }
        )
        == 3
    )


def test_undefined_resamples_are_counted():
    note = long(["aa"] * 9 + ["bb"]).agrel.fleiss_kappa(ci="bootstrap", rng=0)["note"].item()
    assert int(note.split()[2]) == pytest.approx(2000 * 0.9**10, abs=80)


@pytest.mark.parametrize(("is_terminal", "is_notebook"), [(True, False), (False, True), (False, False)])
def test_progress_shows_only_to_a_person(monkeypatch, diagnoses, is_terminal, is_notebook):
    stream = io.StringIO()
    stream.isatty = lambda: is_terminal
    monkeypatch.setattr(sys, "stderr", stream)
    if is_notebook:
        monkeypatch.setitem(sys.modules, "ipykernel", object())
    diagnoses.agrel.fleiss_kappa(ci="bootstrap", n_resamples=8)
    assert stream.getvalue() == ""
    monkeypatch.setattr(progress, "DELAY_SECONDS", 0)
    diagnoses.agrel.fleiss_kappa(ci="bootstrap", n_resamples=8)
    assert ("bootstrap" in stream.getvalue()) == (is_terminal or is_notebook)
