"""`rater_accuracy`, against scikit-learn and SciPy."""

import numpy as np
import polars as pl
import pytest
from helpers import assert_close, long
from scipy import stats
from sklearn import metrics


@pytest.mark.parametrize("seed", range(3))
def test_against_peers(run, seed):
    random = np.random.default_rng(seed)
    truth = random.choice(["x", "y", "z", None], 60)
    guesses = random.choice(["w", "x", "y", "NA", None], (60, 3))
    frame = long(np.where(random.random((60, 3)) < 0.6, truth[:, None], guesses).tolist())
    frame = frame.with_columns(truth=pl.Series(truth.repeat(3).tolist())).sample(fraction=0.9, seed=seed)
    gold = pl.DataFrame({"subject": range(60), "rater": "gold", "rating": truth.tolist()})
    options = {"missing": ["NA"], "confidence_level": 0.9}
    for result in (
        run(frame, "rater_accuracy", truth="truth", **options),
        run(pl.concat([frame.drop("truth"), gold]), "rater_accuracy", reference="gold", **options),
    ):
        assert result["rater"].to_list() == ["A", "B", "C"]
        for row in result.iter_rows(named=True):
            own = frame.filter(rater=row["rater"]).drop_nulls("truth")
            true, given = own["truth"].to_list(), own["rating"].fill_null("NA").to_list()
            bounds = stats.binomtest(own.filter(rating=pl.col("truth")).height, own.height)
            want = {
                "estimate": metrics.accuracy_score(true, given),
                "ci_lower": bounds.proportion_ci(0.9, "wilson").low,
                "ci_upper": bounds.proportion_ci(0.9, "wilson").high,
                "macro_f1": metrics.f1_score(
                    true, given, labels=sorted({*true, *given} - {"NA"}), average="macro"
                ),
                "kappa": metrics.cohen_kappa_score(true, given),
                "n_subjects": own.height,
                "n_unanswered": given.count("NA"),
            }
            assert_close([row[name] for name in want], list(want.values()))


def test_what_is_undefined_has_a_note(run):
    frame = pl.DataFrame(
        {"subject": [1, 1, 2], "rater": list("abc"), "rating": ["x", None, "x"], "truth": ["x", None, None]}
    )
    result = run(frame, "rater_accuracy", truth="truth")
    assert result.select("estimate", "macro_f1", "kappa", "n_unanswered").rows() == [
        (1, 1, None, 0),
        (0, 0, 0, 1),
        (None, None, None, 0),
    ]
    assert result["note"].is_null().to_list() == [False, True, False]
