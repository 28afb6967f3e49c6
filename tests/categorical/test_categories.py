"""Specific agreement, the labelled tables, diagnostics and accuracy."""

from itertools import combinations

import numpy as np
import oracle
import polars as pl
import pytest
from helpers import assert_close, assert_no_nan, assert_same, designs, long, random_design
from hypothesis import assume, given
from scipy import stats
from sklearn.metrics import confusion_matrix
from statsmodels.stats.contingency_tables import SquareTable

import polars_agrel as agrel

SCALE = [1, 2, 4, 7]


def test_roberts_and_mcnamee(run, diagnoses):
    matrix = run(diagnoses, "kappa_matrix")
    for name, want in {"Other": 0.566, "Depression": 0.245, "Personality Disorder": 0.245}.items():
        assert matrix.sel(category_a=name, category_b=name).item() == pytest.approx(want, abs=5e-4)
    above = matrix.sel(category_a="Neurosis", category_b="Schizophrenia")
    below = matrix.sel(category_a="Schizophrenia", category_b="Neurosis")
    assert [above.item(), below.interclass.item()] == pytest.approx([0.935] * 2, abs=5e-4)
    assert (above.kind.item(), below.kind.item()) == ("interclass", "correlation")
    assert above.correlation.item() == below.item()


def test_specific_agreement_exposes_the_paradox(run):
    frame = long([["neg", "neg"]] * 8 + [["pos", "neg"], ["neg", "pos"]])
    assert_close(run(frame, "specific_agreement")["estimate"], [8 / 9, 0])


def test_both_poolings(run):
    frame = long(["ppp", "pq", "qqqq", "qqp", "pp"])
    assert_close(run(frame, "specific_agreement", pool="pairs")["estimate"], [8 / 11, 14 / 17])
    assert_close(run(frame, "specific_agreement")["estimate"][0], 12 / 17)


@given(designs())
def test_each_category_against_the_rest(frame):
    subjects = oracle.paired(oracle.subjects_of(frame))
    specific, kappas = (
        frame.agrel.specific_agreement(categories=SCALE),
        frame.agrel.category_kappa(categories=SCALE),
    )
    assert specific["category"].to_list() == SCALE
    for row, category in enumerate(SCALE):
        binary = [{rater: int(value != category) for rater, value in subject.items()} for subject in subjects]

        def statistic(some):
            return oracle.coefficient("specific_agreement", some, [0, 1], np.eye(2))

        assert_close(
            specific.select("estimate", "se").row(row),
            [statistic(binary), oracle.jackknife(statistic, binary)],
        )
        collapsed = frame.with_columns(pl.col("rating") == category).agrel.fleiss_kappa()
        columns = ["estimate", "ci_lower", "ci_upper", "se", "p_value"]
        assert_close(kappas.select(columns).row(row), collapsed.select(columns).row(0))
    assert specific.filter(pl.col("estimate").is_null())["note"].null_count() == 0


@given(designs())
def test_kappa_matrix_and_its_jackknife(frame):
    subjects = oracle.paired(oracle.subjects_of(frame))
    assume(len(subjects) > 1)
    matrix = frame.agrel.kappa_matrix(categories=SCALE, ci="jackknife")
    left_out = np.array(
        [oracle.kappa_matrix(subjects[:i] + subjects[i + 1 :], SCALE) for i in range(len(subjects))]
    )
    assert_close(matrix, oracle.kappa_matrix(subjects, SCALE))
    assert_close(matrix.se, np.sqrt((len(subjects) - 1) * left_out.var(axis=0)))


@given(designs(gaps=False))
def test_the_diagonal_averages_to_fleiss_and_lambdas_keep_their_bounds(frame):
    assume(frame["rating"].n_unique() > 1)
    matrix = frame.agrel.kappa_matrix()
    shares = frame["rating"].value_counts(normalize=True).sort("rating")["proportion"].to_numpy()
    assert_close(
        frame.agrel.fleiss_kappa()["estimate"], [np.average(np.diag(matrix), weights=shares * (1 - shares))]
    )
    off = ~np.eye(len(shares), dtype=bool)
    least, value, greatest = (
        matrix[name].values[off] for name in ("lambda_min", "correlation", "lambda_max")
    )
    assert ((least - 1e-12 <= value) & (value <= greatest + 1e-12) & (greatest <= 1 + 1e-12)).all()


def test_kappa_matrix_bootstrap_is_close_to_its_jackknife():
    frame = agrel.datasets.simulate(n_sites=2, n_subjects=400, rng=0)
    resampled, deleted = (
        frame.agrel.kappa_matrix(by="site", ci=ci, rng=0) for ci in ("bootstrap", "jackknife")
    )
    np.testing.assert_allclose(resampled.se, deleted.se, rtol=0.08)
    cell = resampled.sel(site=1, category_a=0, category_b=2)
    assert cell.ci_lower.item() < cell.item() < cell.ci_upper.item()


@given(designs())
def test_summed_table_adds_all_pairs(frame):
    want = np.zeros((4, 4))
    for subject in oracle.subjects_of(frame):
        for a, b in combinations(subject.values(), 2):
            want[SCALE.index(a), SCALE.index(b)] += 1
    assert_close(frame.agrel.agreement_table(categories=SCALE), (want + want.T) / 2)


def test_contingency_table_by_site(run, sclerosis):
    winnipeg = [[38, 5, 0, 1], [33, 11, 3, 0], [10, 14, 5, 6], [3, 7, 3, 10]]
    table = run(sclerosis, "contingency_table", by="site")
    assert table.dims == ("site", "category_a", "category_b")
    assert table.sel(site="Winnipeg").values.tolist() == winnipeg
    flipped = run(sclerosis, "contingency_table", by="site", raters=[table.rater_b, table.rater_a])
    assert flipped.sel(site="Winnipeg").values.T.tolist() == winnipeg


def test_a_dimension_for_each_by_column(run):
    frame = pl.concat([long(["ab"], site="x", round=1), long(["bb", "cc"], site="y", round=2)])
    frame = frame.with_columns(pl.col("site").replace("x", None))
    table = run(frame, "contingency_table", by=["site", "round"])
    assert table.site.isnull().values.tolist() == [True, False]
    assert table.sum(["category_a", "category_b"]).values.tolist() == [[1, 0], [0, 2]]
    assert np.isnan(run(frame, "kappa_matrix", by=["site", "round"]).sel(site="y", round=1)).all()


def test_dense_results_are_refused_with_their_size():
    many = pl.DataFrame({"subject": np.arange(6000), "rater": 0, "rating": np.arange(6000)})
    with pytest.raises(agrel.TooLargeError, match=r"36,000,000 cells.*specific_agreement"):
        many.agrel.agreement_table()
    with pytest.raises(agrel.TooLargeError, match="1,000 × 1,000 categories for 6,000"):
        many.agrel.contingency_table(
            by="subject", categories=range(6000)[:1000], missing=list(range(1000, 6000))
        )


def test_binary_diagnostics(run):
    row = run(agrel.from_table([[17, 9], [5, 19]]), "kappa_diagnostics").row(0)
    chance = 0.52 * 0.44 + 0.48 * 0.56
    kappa, best = ((agreement - chance) / (1 - chance) for agreement in (0.72, 0.92))
    assert_close(row[:-1], [kappa, best, 0.44, 0.04, 0.08, 0.08, 0.2, 16 / 14, stats.chi2.sf(16 / 14, 1), 50])


def test_stuart_maxwell(sclerosis):
    result = sclerosis.agrel.kappa_diagnostics(by="site")
    tests = [
        SquareTable(table, shift_zeros=False).homogeneity()
        for table in sclerosis.agrel.contingency_table(by="site").values
    ]
    assert_close(result["homogeneity_statistic"], [test.statistic for test in tests])
    assert_close(result["homogeneity_p_value"], [test.pvalue for test in tests])
    assert result["bias_index"].null_count() == 2


def test_a_category_that_is_never_confused_costs_a_degree_of_freedom():
    result = agrel.from_table([[17, 9, 0], [5, 19, 0], [0, 0, 8]]).agrel.kappa_diagnostics()
    assert_close(result["homogeneity_p_value"], [stats.chi2.sf(16 / 14, 1)])


@pytest.mark.parametrize("seed", range(3))
def test_accuracy_matches_scikit_learn(run, seed):
    frame = random_design(seed, n=40)
    result = run(frame, "accuracy", reference=0)
    assert_no_nan(result)
    truth = frame.filter(rater=0).select("subject", truth="rating")
    with_truth = frame.filter(pl.col("rater") > 0).join(truth, on="subject", how="left")
    assert_same(run(with_truth, "accuracy", truth="truth"), result)
    for rater, category, measure, *found in result.drop("n_unanswered", "note", "description").iter_rows():
        own = with_truth.filter(rater=rater).drop_nulls()
        tn, fp, fn, tp = (
            confusion_matrix(own["truth"] == category, own["rating"] == category).ravel().tolist()
        )
        right, wrong = {"sensitivity": (tp, fn), "specificity": (tn, fp), "ppv": (tp, fp), "npv": (tn, fn)}[
            measure
        ]
        limits = stats.binomtest(right, right + wrong).proportion_ci(method="wilson")
        assert_close(found, [right / (right + wrong), *limits, right + wrong])


def test_true_labels_follow_the_rules_for_ratings(run):
    frame = long(["yy", "ny", "nn"]).with_columns(truth=pl.Series(["y ", None, "x", "x", "NA", "NA"]))
    result = run(frame, "accuracy", truth="truth", missing=["NA"]).filter(rater="A", measure="sensitivity")
    assert result.select("category", "estimate").rows() == [("n", None), ("x", 0), ("y", 1)]
    with pytest.raises(agrel.AgrelError, match="two true labels"):
        run(frame.with_columns(truth="rating"), "accuracy", truth="truth")


@pytest.mark.parametrize(
    ("rating", "truth"),
    [
        (pl.Int64, pl.Int8),
        (pl.UInt8, pl.Float32),
        (pl.Enum(["0", "1"]), pl.String),
        (pl.String, pl.Categorical),
    ],
)
def test_true_labels_may_have_another_dtype(run, rating, truth):
    frame = long(["01", "11", "00"]).with_columns(truth=pl.Series(list("111100")))
    result = run(frame.cast({"rating": rating, "truth": truth}), "accuracy", truth="truth")
    assert result.filter(measure="sensitivity")["estimate"].to_list() == [1, 0.5, 1, 1]


@pytest.mark.parametrize("known", ["a", "b"])
def test_a_missing_true_label_is_not_a_category(known):
    frame = long(["ab", "ab"]).with_columns(truth=pl.Series([known, known, None, None]))
    result = frame.agrel.accuracy(truth="truth").filter(category=known, measure="sensitivity")
    assert result["n_subjects"].to_list() == [1, 1]
