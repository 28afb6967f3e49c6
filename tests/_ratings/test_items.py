"""Expressions and selectors as arguments, and several rating columns in one call."""

import pickle

import polars as pl
import polars.selectors as cs
import pytest
from helpers import assert_same, streamed
from test_contract import STUDY, every_call

import polars_agrel as agrel
from polars_agrel._ratings.calls import exported
from polars_agrel._reduction import batches, gathering, partition

ROW = pl.int_range(pl.len())
IS_ANCHOR = pl.col("subject") >= 1000
ITEMS = STUDY.with_columns(
    q2=pl.when((ROW % 7 > 0) | IS_ANCHOR).then("rating"),
    **{"^q.*$": pl.when((ROW % 5 > 0) | IS_ANCHOR).then("rating").otherwise(1).cast(pl.Float64)},
    q1="rating",
).drop("rating")
NAMES = ["^q.*$", "q1", "q2"]


def one_by_one(call, frame, names, **options):
    results = [call(frame, rating=name, **options).with_columns(item=pl.lit(name)) for name in names]
    stacked = pl.concat(results, how="vertical_relaxed").sort("site", "item", maintain_order=True)
    return stacked.select("site", "item", pl.exclude("site", "item"))


@every_call
def test_items_are_the_separate_calls(call, monkeypatch):
    want = one_by_one(call, ITEMS, NAMES, by="site")
    assert_same(call(ITEMS, rating=NAMES[::-1], by="site"), want)
    for module, name in (
        (batches, "LEAST_BATCH"),
        (partition, "ROWS_PER_PART"),
        (gathering, "ROWS_PER_PART"),
    ):
        monkeypatch.setattr(module, name, 50)
    query = call(
        ITEMS.sample(fraction=1, shuffle=True, seed=0).pipe(streamed), rating=cs.contains("q"), by="site"
    )
    assert query.collect_schema() == want.schema
    assert_same(pickle.loads(pickle.dumps(query)).collect(), want, 1e-7)


@every_call
def test_every_role_takes_an_expression(call):
    options = getattr(call, "keywords", {})
    roles = {"subject": "subject", "rater": "rater", "rating": "rating", "by": "site"}
    roles |= {
        role: options[role]
        for role in ("across", "between", "truth", "replicate", "cluster")
        if role in options
    }
    packed = STUDY.select(all=pl.struct(pl.all()))
    fields = {role: pl.col("all").struct.field(name) for role, name in roles.items()}
    assert_same(call(packed, **fields), call(STUDY, by="site"))


@pytest.mark.parametrize("ids", ["{}", "Sample s{}", "name"])
def test_items_read_the_source_no_more_often_than_one_does(ids):
    names = pl.col("subject").cast(pl.String).str.replace_many(list("0123456789"), list("abcdefghij"))
    frame = ITEMS.with_columns(subject=names if ids == "name" else pl.format(ids, "subject"))
    reads = []
    source = frame.lazy().map_batches(lambda rows: reads.append(1) or rows, projection_pushdown=False)
    source.agrel.fleiss_kappa(rating="q2", by="site").collect()
    alone = len(reads)
    source.agrel.fleiss_kappa(rating=NAMES, by="site").collect()
    assert len(reads) == 2 * alone == (2 if ids == "{}" else 4)


@pytest.mark.parametrize("rating", [["q1"], cs.by_name("q1"), pl.col("^q1$"), cs.ends_with("1") + 0])
def test_the_form_of_the_argument_decides_whether_there_is_an_item_key(rating):
    assert ITEMS.agrel.fleiss_kappa(rating=rating, by="site").columns[:2] == ["site", "item"]
    assert "item" not in ITEMS.agrel.fleiss_kappa(rating=pl.col("q1"), by="site").columns


MIXED = pl.DataFrame(
    {
        "subject": [1, 1, 2, 2, 3, 3],
        "rater": list("ababab"),
        "grade": ["low", "mid", "high", "high", "NA", "low"],
        "size": [1.0, 2.5, 2.5, 2.5, 1.0, 1.0],
        "seen": [True, True, False, True, False, False],
    }
)
BY_ITEM = {"categories": {"grade": ["low", "mid", "high"]}, "missing": {"grade": ["NA"]}}


def test_each_item_has_its_own_options():
    got = MIXED.agrel.cohen_kappa(rating=["seen", "grade"], weights={"grade": "linear"}, **BY_ITEM)
    grade = MIXED.agrel.cohen_kappa(
        rating="grade", weights="linear", categories=["low", "mid", "high"], missing=["NA"]
    )
    assert_same(got.drop("item"), pl.concat([grade, MIXED.agrel.cohen_kappa(rating="seen")]))
    alphas = MIXED.agrel.krippendorff_alpha(rating=["seen", "size"], level={"size": "interval"})
    assert alphas["description"].str.contains("interval").to_list()[1]
    assert (
        alphas["estimate"][1]
        == MIXED.agrel.krippendorff_alpha(rating="size", level="interval")["estimate"][0]
    )


def test_categories_of_different_dtypes_become_text(run):
    got = run(MIXED, "category_kappa", rating=["size", "seen", "grade"], **BY_ITEM)
    assert got["category"].to_list() == ["low", "mid", "high", "false", "true", "1", "2.5"]


def test_items_on_rows_of_their_own_are_no_repeats():
    apart = pl.concat([MIXED.select("subject", "rater", name) for name in ("seen", "size")], how="diagonal")
    for frame in (apart, apart.reverse()):
        assert_same(*(rows.agrel.fleiss_kappa(rating=["seen", "size"]) for rows in (frame, MIXED)))


def test_a_rater_counts_only_for_the_items_that_they_rated():
    frame = MIXED.with_columns(rater=pl.Series(list("ababac")), size=pl.when(ROW < 4).then("size"))
    assert frame.agrel.fleiss_kappa(rating=["seen", "size"])["n_raters"].to_list() == [3, 2]


def test_true_labels_serve_every_item(monkeypatch):
    frame = ITEMS.with_columns(truth=pl.col("subject") % 2 + 1, subject=pl.format("{}{}", "site", "subject"))
    frame = frame.sample(fraction=1, shuffle=True, seed=0)
    want = one_by_one(agrel.accuracy, frame, NAMES, by="site", truth="truth")
    monkeypatch.setattr(partition, "ROWS_PER_PART", 20)
    monkeypatch.setattr(gathering, "ROWS_PER_PART", 20)
    monkeypatch.setattr(gathering, "FEW_UNITS", 0)
    assert_same(frame.agrel.accuracy(rating=NAMES, by="site", truth="truth"), want)


def test_a_statistic_with_steps_of_its_own():
    def rounded(frame, *, rating="rating", by=None) -> "Frame":  # noqa: F821
        return agrel.fleiss_kappa(frame, rating=rating, by=by).select(by, pl.col("estimate").round(1))

    want = one_by_one(rounded, ITEMS, NAMES, by="site")
    assert_same(exported(rounded, __name__)(ITEMS, rating=NAMES, by="site"), want)


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("fleiss_kappa", {"rating": ["seen", "grade"]}, "item 'grade': .*'NA'"),
        ("icc", {"rating": ["size", "seen"]}, "item 'seen': .*a number"),
        ("fleiss_kappa", {"rating": ["seen"], "missing": {"sene": [9]}}, "entry for 'sene'"),
        ("fleiss_kappa", {"rating": cs.starts_with("q")}, "`rating` must name a column"),
        ("fleiss_kappa", {"rating": cs.numeric()}, "'subject' was given two roles"),
        ("fleiss_kappa", {"rating": cs.numeric() + 1}, "computes 'subject'"),
        ("fleiss_kappa", {"rating": ["seen"], "by": pl.lit(1).alias("item")}, "its own column 'item'"),
        ("fleiss_kappa", {"rating": "seen", "rater": cs.string()}, "`rater` takes one column"),
        ("fleiss_kappa", {"rating": pl.col("Seen") > 0}, "no column 'Seen' for `rating`"),
        ("kappa_matrix", {"rating": ["seen", "size"]}, "a call for each item"),
        ("to_wide", {"rating": ["seen", "size"]}, "a call for each item"),
    ],
)
def test_refusals(run, name, options, message):
    with pytest.raises(agrel.AgrelError, match=message):
        run(MIXED, name, **options)


def test_an_expression_never_replaces_a_column_that_another_role_uses():
    odd = pl.col("subject") % 2
    got = MIXED.agrel.fleiss_kappa(rating="seen", by=odd)
    assert_same(got, MIXED.with_columns(subject_by=odd).agrel.fleiss_kappa(rating="seen", by="subject_by"))
    files = MIXED.select("seen", file=pl.format("{}{}", "subject", "rater"))
    parts = {"subject": pl.col("file").str.head(1), "rater": pl.col("file").str.tail(1)}
    assert_same(files.agrel.cohen_kappa(rating="seen", **parts), MIXED.agrel.cohen_kappa(rating="seen"))


def test_plots_take_expressions_and_one_item():
    figure = agrel.plot.bland_altman(MIXED, rating=pl.col("size") * 10, rater=cs.by_name("rater"))
    assert {17.5, 25, 10} <= {x for dots in figure.axes[0].collections for x, _ in dots.get_offsets()}
    with pytest.raises(agrel.AgrelError, match="a call for each item"):
        MIXED.agrel.plot.bland_altman(rating=["size", "seen"])


def test_a_statistic_can_be_pickled():
    assert pickle.loads(pickle.dumps(agrel.fleiss_kappa)) is agrel.fleiss_kappa


def test_a_fix_for_one_item_says_how_to_spare_the_others():
    frame = pl.DataFrame(
        {"subject": [1, 1, 2, 2, 3, 3], "rater": [1, 2] * 3, "grade": [1, 2, 5, 4, 3, 99]}
    ).with_columns(size=pl.Series([97, 99, 90, 92, 104, 101]))
    with pytest.raises(agrel.AgrelError, match=r"missing=\[99\].*alone, pass `missing=\{'grade': \.\.\.\}`$"):
        frame.agrel.icc(rating=["grade", "size"])
    result = frame.agrel.icc(rating=["grade", "size"], form="ICC(1,1)", missing={"grade": [99]})
    assert result["n_ratings"].to_list() == [5, 6]


def test_one_rating_column_takes_its_entry_of_a_dict():
    frame = agrel.datasets.simulate(rng=0)
    by_item = {"categories": {"rating": [0, 1, 2, 3], "other": ["a"]}, "weights": {"rating": "linear"}}
    assert frame.agrel.gwet_ac(**by_item).equals(
        frame.agrel.gwet_ac(categories=[0, 1, 2, 3], weights="linear")
    )
