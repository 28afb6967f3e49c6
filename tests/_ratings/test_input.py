"""Ratings as people save them: the same answer as clean ones, or an error that names the cause."""

import io
import re

import numpy as np
import polars as pl
import pytest
from helpers import assert_close, assert_same, long

import polars_agrel as agrel

ROWS = ["yyy", "yyy", "yny", "nnn", "nnn", "nny", "yyy", "nyn", "yyn", "nnn"]
CLEAN = long(ROWS, site="north").with_columns(subject=pl.format("s{}", "subject"))
NUMBERS = CLEAN.with_columns(rating=(pl.col("rating") == "y").cast(pl.Int64))


def sometimes(name, value, frame=CLEAN):
    return frame.with_columns(
        pl.when(pl.int_range(pl.len()) % 4 == 0).then(value).otherwise(name).alias(name)
    )


def with_row(frame=CLEAN, **cells):
    row = pl.DataFrame({"subject": "s0", "rater": "D", "rating": frame["rating"][0], "site": "north"} | cells)
    return pl.concat([frame, row], how="vertical_relaxed")


HARMLESS = {
    **{
        f"spaces around {name}": (sometimes(name, pl.format("\u00a0{} \t", name)), {})
        for name in CLEAN.columns
    },
    **{
        f"categorical {name}": (sometimes(name, pl.format("{} ", name)).cast({name: pl.Categorical}), {})
        for name in CLEAN.columns[:3]
    },
    "enum with spaces": (
        sometimes("rating", pl.format("{} ", "rating")).cast({"rating": pl.Enum(["n", "n ", "y", "y ", ""])}),
        {},
    ),
    "accents in two forms": (
        sometimes(
            "rating", pl.col("rating").str.normalize("NFD"), CLEAN.with_columns(pl.col("rating") + "é")
        ),
        {},
    ),
    **{
        f"{mark!r} in {name}": (sometimes(name, pl.col(name).str.replace("^(.)", "${1}" + mark)), {})
        for name in CLEAN.columns
        for mark in ("\0", "\u200b", "\u200d", "\ufeff")
    },
    "1 and 1.0": (sometimes("rating", pl.format("{}.0", "rating"), NUMBERS.cast({"rating": pl.String})), {}),
    "null": (with_row(rating=None), {}),
    "blank": (with_row(rating="  "), {}),
    "NaN": (with_row(NUMBERS, rating=np.nan), {}),
    "empty row": (with_row(subject=None, rater=None, rating=None, site=None), {}),
    "blank row": (with_row(subject="", rater="", rating="", site=""), {}),
    "unrated repeat": (with_row(rater="A", rating=None), {}),
    "text code": (with_row(rating=" na"), {"missing": ["NA"]}),
    "single code": (with_row(rating="NA"), {"missing": "NA"}),
    "number code": (with_row(NUMBERS, rating=9999), {"missing": [9999.0, "NA"]}),
    "number code in text": (with_row(rating="9999.0"), {"missing": [9999]}),
    "Float32 code": (with_row(NUMBERS, rating=99.9).cast({"rating": pl.Float32}), {"missing": [99.9]}),
    "enum level as code": (
        with_row(rating="NA").cast({"rating": pl.Enum(["n", "y", "NA"])}),
        {"missing": ["NA"]},
    ),
    "declared case": (sometimes("rating", pl.col("rating").str.to_uppercase()), {"categories": ["y", "n"]}),
    "declared spelling": (
        sometimes("rating", pl.format("{}.0", "rating"), NUMBERS.cast({"rating": pl.String})),
        {"categories": [0, 1]},
    ),
    "declared NA": (CLEAN.with_columns(pl.col("rating").replace("n", "NA")), {"categories": ["y", "NA"]}),
    "plus and minus": (CLEAN.with_columns(pl.col("rating").replace({"y": "+", "n": "-"})), {}),
    "Boolean": (NUMBERS.cast({"rating": pl.Boolean}), {}),
    "Decimal": (NUMBERS.cast({"rating": pl.Decimal(4, 1)}), {}),
    "enum raters by case": (
        CLEAN.with_columns(pl.col("rater").replace("B", "a").cast(pl.Enum(["A", "a", "C"]))),
        {},
    ),
}


@pytest.mark.parametrize(("frame", "options"), HARMLESS.values(), ids=HARMLESS)
def test_same_as_clean(run, frame, options):
    result = run(frame, "summary", by="site", **options)
    assert_close(result["estimate"][1], 7 / 15)
    assert_same(result, CLEAN.agrel.summary(by="site"))


FRACTIONS = long(np.linspace(0, 1, 300).reshape(100, 3).tolist())
IN_THE_DATA = {
    "label case": (sometimes("rating", pl.lit("Y")), {}, ["'Y', 'y'", "categories="]),
    "number spelling": (with_row(NUMBERS.cast({"rating": pl.String}), rating="01"), {}, ["'01', '1'"]),
    "weights on words": (CLEAN, {"weights": "linear"}, ["'n', 'y'", "categories="]),
    "a matrix on words": (CLEAN, {"weights": np.eye(2)}, ["'n', 'y'", "categories="]),
    "float noise": (
        with_row(NUMBERS.with_columns(pl.col("rating") * 0.3), rating=0.1 + 0.2),
        {},
        ["0.30000000000000004"],
    ),
    "full stop": (with_row(rating="y."), {}, ["'y', 'y.'"]),
    "rater case": (with_row(rater="a"), {}, ["'A', 'a'", "Enum"]),
    "group case": (with_row(site="North"), {"by": "site"}, ["'North', 'north'"]),
    **{
        f"text {code}": (with_row(rating=code), {}, [code, "missing=", "categories="])
        for code in ("NA", "N/A", "NaN", "null", "#N/A", ".")
    },
    "stranger": (with_row(rating="maybe"), {"categories": ["y", "n"]}, ["maybe"]),
    "two matches": (with_row(rating="YES"), {"categories": ["y", "n", "yes", "Yes"]}, ["YES"]),
    "thousands": (long([["1", "1,000"]]), {"categories": [1, 1000]}, ["1,000"]),
    "repeat": (
        with_row(subject="s7 ", rater="B"),
        {"by": "site"},
        ["'s7'", "'B'", "'north'", "by=", "subject=", "unique"],
    ),
    "repeat of an integer id": (
        long(ROWS).vstack(long(ROWS)[13]).with_columns(pl.col("subject") + 70),
        {},
        ["subject 74 by rater 'B'"],
    ),
    "no subject": (with_row(subject=None), {}, ["no subject"]),
    "blank subject": (with_row(subject=" "), {}, ["no subject"]),
    "half a subject": (with_row(site=None), {"subject": ["site", "subject"]}, ["no subject"]),
    "no rater": (with_row(rater=""), {}, ["no rater"]),
    "infinite": (with_row(NUMBERS, rating=np.inf), {}, ["inf"]),
    "measurements": (FRACTIONS, {}, ["icc", "interval"]),
    "header again": (with_row(subject="subject", rater="rater", rating="rating"), {}, ["header"]),
    "negative ratio": (long([[-1, 2]]), {"weights": "ratio"}, ["-1"]),
    "matrix size": (NUMBERS, {"weights": np.eye(3)}, ["3 rows", "categories="]),
}


@pytest.mark.parametrize(("frame", "options", "words"), IN_THE_DATA.values(), ids=IN_THE_DATA)
def test_faults_in_the_data_raise_alike_eagerly_and_lazily(frame, options, words):
    query = frame.lazy().agrel.fleiss_kappa(**options)
    with pytest.raises(agrel.AgrelError) as lazily:
        query.collect()
    with pytest.raises(agrel.AgrelError) as eagerly:
        frame.agrel.fleiss_kappa(**options)
    assert str(lazily.value) == str(eagerly.value)
    assert [word for word in words if word not in str(eagerly.value)] == []


IN_THE_CALL = [
    ("fleiss_kappa", {"rating": "score"}, "no column 'score' for `rating`"),
    ("fleiss_kappa", {"rating": "Rating"}, "Pass `rating='rating'`"),
    ("fleiss_kappa", {"rating": "rater"}, "two roles"),
    ("fleiss_kappa", {"by": 3}, "column names"),
    ("fleiss_kappa", {"by": "estimate"}, "'estimate'; rename"),
    ("fleiss_kappa", {"weights": "cubic"}, "'quadratic'"),
    ("fleiss_kappa", {"weights": [[0, 1], [1, 0]]}, "1 on the diagonal"),
    ("fleiss_kappa", {"weights": [[1, 0], [0.5, 1]]}, "symmetric"),
    ("fleiss_kappa", {"weights": [[1, 2], [2, 1]]}, "between 0 and 1"),
    ("fleiss_kappa", {"weights": np.eye(3), "categories": ["y", "n"]}, "3 rows"),
    ("fleiss_kappa", {"categories": "yn"}, "must be a list"),
    ("fleiss_kappa", {"categories": {"y", "n"}}, "not a set"),
    ("fleiss_kappa", {"categories": ["y", "y "]}, "more than once"),
    ("fleiss_kappa", {"categories": ["y", 1]}, "all text"),
    ("fleiss_kappa", {"categories": ["y", "NA"], "missing": ["NA"]}, "both"),
    ("fleiss_kappa", {"ci": "continuity"}, "`ci` must be"),
    ("fleiss_kappa", {"confidence_level": 95}, "such as 0.95"),
    ("fleiss_kappa", {"ci": "bootstrap", "n_resamples": 0}, "n_resamples"),
    ("fleiss_kappa", {"ci": "bootstrap", "rng": "seed"}, "`rng`"),
    ("fleiss_kappa", {"unpaired": True}, "`unpaired`"),
    ("cohen_kappa", {"raters": "AB"}, "two different names"),
    ("conger_kappa", {"rater": None}, "who gave each rating"),
    ("krippendorff_alpha", {"level": "masi"}, "must be a List"),
    ("accuracy", {}, "either `reference=`"),
    ("accuracy", {"reference": ["A", "B"]}, "one rater"),
    ("accuracy", {"truth": "estimate"}, "cast one"),
    ("compare", {"between": "site", "paired": "yes"}, "True or False"),
    ("heterogeneity", {"across": "site", "by": "site"}, "both"),
    ("rater_summary", {"level": "nominal"}, "`level` is for"),
    ("to_wide", {}, "`raters=`"),
]


@pytest.mark.parametrize(("name", "options", "words"), IN_THE_CALL)
def test_faults_in_the_call_raise_before_any_data_is_read(name, options, words):
    with pytest.raises(agrel.AgrelError, match=re.escape(words)):
        getattr(CLEAN.with_columns(estimate=1).lazy().agrel, name)(**options)


def test_choosing_two_raters(run):
    with pytest.raises(agrel.AgrelError, match=r"there are 3 in group 'north'.*raters="):
        run(CLEAN, "cohen_kappa", by="site")
    with pytest.raises(agrel.AgrelError, match="'Zed'"):
        run(CLEAN, "cohen_kappa", raters=["A", "Zed"])
    own = CLEAN.filter(pl.col("rater") != "C")
    # Rater names are local to a site, so their case may differ between sites.
    sites = pl.concat([own, own.with_columns(pl.col("rater").str.to_lowercase(), site=pl.lit("south"))])
    assert_close(run(sites, "cohen_kappa", by="site")["estimate"], [0.6, 0.6])


def test_the_scale_is_declared_or_each_groups_own(run):
    frame = pl.concat([long(["xx", "yz"], site=1), long(["xx", "xy"], site=2)])
    assert_close(run(frame, "brennan_prediger", by="site", categories="per_group")["estimate"], [1 / 4, 0])
    assert_close(
        run(frame, "brennan_prediger", by="site", categories=list("wxyz"))["estimate"], [1 / 3, 1 / 3]
    )


def test_numbers_are_weighted_by_value(run):
    assert_close(
        run(long([[1, 1], [1, 2], [2, 2], [2, 5], [5, 5], [5, 2]]), "cohen_kappa", weights="quadratic")[
            "estimate"
        ],
        [40 / 97],
    )


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("subject;rater;rating\n1;A;y\n", "separator=';'"),
        ("subject\trater\trating\n1\tA\ty\n", "separator='\\t'"),
        ("sep=;\nsubject;rater;rating\n", "skip_rows=1"),
        ("My study,,\nsubject,rater,rating\n1,A,y\n", "skip_rows"),
        ("My study,__UNNAMED__1,__UNNAMED__2\nsubject,rater,rating\n", "header_row"),
        ("subject, rater, rating\n1,A,y\n", "rater=' rater'"),
        ("subject,rater,rating\r1,A,y\r1,B,n\r", "eol_char"),
        ("subject,ann,bob\n1,y,n\n", "from_wide"),
    ],
)
def test_a_misread_file_is_explained(text, words):
    with pytest.raises(agrel.AgrelError, match=re.escape(words)):
        pl.read_csv(io.StringIO(text)).agrel.fleiss_kappa()


def test_jobs_past_a_limit_are_refused():
    distinct = pl.DataFrame(
        {"subject": np.arange(40_000) // 2, "rater": np.arange(40_000) % 2, "rating": np.arange(40_000)}
    )
    with pytest.raises(agrel.TooLargeError, match="1,600,000,000 distances"):
        distinct.agrel.krippendorff_alpha(level="ratio")
    with pytest.raises(agrel.TooLargeError, match="pairs"):
        distinct.with_columns(subject=0, rater="rating").agrel.pairwise_kappa()
    with pytest.raises(agrel.TooLargeError, match="rater=None"):
        distinct.with_columns(rater="rating").agrel.icc()
