"""Groups that used different labels of an undeclared scale."""

import numpy as np
import polars as pl
import pytest
from helpers import assert_close, assert_same, long

import polars_agrel as agrel

SCALE = [1, 2, 3, 5]
EAST = long([[1, 1], [2, 2], [3, 3], [5, 5], [1, 2], [3, 5], [1, 3]] * 2, site="east")
WEST = long([[1, 1], [3, 3], [3, 3], [1, 1], [1, 3], [3, 1], [1, 3]] * 2, site="west")
SITES = pl.concat([EAST, WEST])


@pytest.mark.parametrize(
    ("name", "weights"),
    [
        *((name, None) for name in ("gwet_ac", "brennan_prediger", "summary", "kappa_diagnostics")),
        *((name, "linear") for name in ("agreement", "subject_summary", "rater_summary")),
        *((name, "ordinal") for name in ("fleiss_kappa", "cohen_kappa", "conger_kappa", "pairwise_kappa")),
        ("fleiss_kappa", "circular"),
        ("fleiss_kappa", "bipolar"),
    ],
)
def test_what_the_scale_moves_is_refused_and_both_fixes_work(run, name, weights):
    options = {"by": "site"} | ({"weights": weights} if weights else {})
    with pytest.raises(
        agrel.AgrelError, match=r"'west' never used 2, 5.*categories=\[1, 2, 3, 5\].*per_group"
    ):
        run(SITES, name, **options)
    for categories, alone in ((SCALE, SCALE), ("per_group", None)):
        result = run(SITES, name, categories=categories, **options)
        assert_same(result.filter(site="west"), run(WEST, name, categories=alone, **options))


@pytest.mark.parametrize("name", ["fleiss_kappa", "cohen_kappa"])
@pytest.mark.parametrize("weights", [None, "linear", "quadratic", "radical", "ratio"])
def test_what_it_cannot_move_runs(name, weights):
    found, declared = (
        getattr(SITES.agrel, name)(by="site", weights=weights, categories=categories)
        for categories in (None, SCALE)
    )
    assert_same(
        *(result.select("estimate", "ci_lower", "ci_upper", "p_value") for result in (found, declared))
    )


def test_a_site_with_no_rating_used_no_other_labels():
    frame = pl.concat([EAST, WEST.with_columns(rating=None)], how="vertical_relaxed")
    assert frame.agrel.gwet_ac(by="site")["estimate"].is_null().to_list() == [False, True]


@pytest.mark.parametrize("categories", [None, "per_group"])
def test_groups_that_are_compared_share_one_scale(run, categories):
    options = {"coefficient": "gwet_ac", "weights": "linear"}
    want = SITES.agrel.gwet_ac(by="site", weights="linear", categories=SCALE)["estimate"]
    # A third site's labels have nothing to do with a comparison of the other two.
    three = pl.concat([SITES, long([[7, 7]], site="far")])
    options["categories"] = categories
    result = run(three, "compare", between="site", groups=["east", "west"], paired=False, **options)
    assert_close(result.select("estimate_a", "estimate_b").row(0), want)
    pooled = run(SITES, "heterogeneity", across="site", **options)
    assert_same(pooled, run(SITES, "heterogeneity", across="site", **options | {"categories": SCALE}))
    drawn = SITES.agrel.plot.forest(by="site", **options).axes[0].collections[1].get_offsets()
    assert_close(drawn[:, 0], want)


def test_rows_are_limited_for_all_groups_together():
    frame = pl.DataFrame(
        {"site": np.arange(400_000) // 2, "rater": np.arange(400_000) % 2, "subject": 0, "rating": 0}
    )
    with pytest.raises(agrel.TooLargeError, match="100,000,000 rows"):
        frame.agrel.specific_agreement(by="site", categories=range(500))
