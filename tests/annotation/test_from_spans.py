"""`from_spans`, against painting each position in turn."""

import pickle

import polars as pl
import pytest
from helpers import assert_same
from hypothesis import given, settings
from hypothesis import strategies as st

import polars_agrel as agrel

SCHEMA = {"document": pl.String, "length": pl.Int64, "rater": pl.String}
SCHEMA |= {"start": pl.Int64, "end": pl.Int64, "label": pl.String}
LENGTHS = {"a": 6, "b": 9, "c": 0}


def export(*rows):
    return pl.DataFrame(list(rows), SCHEMA, orient="row")


SPANS = export(("a", 3, "ann", 0, 2, "PER"), ("a", 3, "bob", None, None, None), ("b", 2, "ann", 1, 2, "LOC"))


@st.composite
def rows(draw):
    document, rater = draw(st.sampled_from("aabbc")), draw(st.sampled_from(["ann", "bob", "cy"]))
    if not LENGTHS[document] or draw(st.integers(0, 4)) == 4:
        return document, LENGTHS[document], rater, None, None, None
    start = draw(st.integers(0, LENGTHS[document] - 1))
    end = draw(st.integers(start + 1, LENGTHS[document]))
    return document, LENGTHS[document], rater, start, end, draw(st.sampled_from("XXXY"))


@settings(max_examples=150)
@given(st.lists(rows(), max_size=9))
def test_against_painting(spans):
    painted = {(document, at, rater): set() for document, n, rater, *_ in spans for at in range(n)}
    for document, _, rater, start, end, label in spans:
        for at in range(start or 0, end or 0):
            painted[document, at, rater].add(label)
    if any(len(labels) > 1 for labels in painted.values()):
        with pytest.raises(agrel.AgrelError, match="conflict"):
            export(*spans).agrel.from_spans()
    else:
        want = [(*key, min(labels, default="O")) for key, labels in sorted(painted.items())]
        assert export(*spans).agrel.from_spans().rows() == want


def test_seeing_nothing_is_not_never_seeing(run):
    result = run(SPANS, "from_spans")
    assert result.filter(rater="bob").rows() == [("a", at, "bob", "O") for at in range(3)]
    kappa = result.agrel.agreement(cluster="document")
    assert kappa.select("estimate", "n_unpaired").row(0) == (pytest.approx(1 / 3), 2)


@pytest.mark.parametrize(
    "change",
    [
        pl.col("start", "end", "length").cast(pl.Float64).fill_null(float("nan")),
        pl.all().cast(pl.String).fill_null(" "),
        pl.format(" {} ", "start").alias("start"),
        pl.when(rater="ann").then("length"),
        pl.col("label").cast(pl.Categorical),
    ],
)
def test_exports_as_they_are_saved(run, change):
    with_empty_rows = pl.concat([SPANS, export([None] * 6, ("unread", 5, *[None] * 4))])
    assert_same(run(with_empty_rows.with_columns(change), "from_spans"), SPANS.agrel.from_spans())


def test_groups_expressions_odd_names_and_pickle():
    frame = pl.concat(SPANS.with_columns(layer=pl.lit(layer, pl.String)) for layer in ("outer", None))
    frame = frame.with_columns(pl.col("end") - 1, text=pl.lit("x").repeat_by("length").list.join(""))
    frame = frame.cast({"label": pl.Enum(["PER", "LOC"]), "rater": pl.Categorical}).drop("length")
    options = {"by": "layer", "document": "^d$", "end": pl.col("end") + 1, "outside": "none"}
    named = frame.rename({"document": "^d$"}).lazy()
    query = named.agrel.from_spans(length=pl.col("text").str.len_chars(), **options)
    result = pickle.loads(pickle.dumps(query)).collect()
    assert result.schema == query.collect_schema()
    assert result.schema["rating"] == pl.Enum(["none", "PER", "LOC"])
    plain = SPANS.agrel.from_spans(outside="none").rows()
    assert result.rows() == [(layer, *row) for layer in (None, "outer") for row in plain]
    assert query.filter(subject=1).head(2).collect().rows() == result.filter(subject=1).head(2).rows()


@pytest.mark.parametrize(
    ("row", "message"),
    [
        (("a", 3, "cy", 2, 1, "PER"), "reversed.*document 'a'.*start 2, end 1.*rater 'cy'"),
        (("a", 3, "cy", 2, 2, "PER"), r"empty.*end=pl.col\('end'\) \+ 1"),
        (("a", 3, "cy", 2, 4, "PER"), "out of range.*end 4"),
        (("a", 3, "cy", -1, 1, "PER"), "out of range.*start -1"),
        (("a", 3, "ann", 1, 3, "LOC"), "conflict.*'PER'.*'ann'.*'LOC'"),
        (("a", 3, "cy", 0, None, "PER"), "lacks"),
        (("a", 3, "cy", 0, 1, " "), "lacks"),
        (("a", 3, "cy", None, None, "PER"), "lacks"),
        (("a", 4, "cy", 0, 1, "PER"), "two lengths"),
        (("z", None, "cy", 0, 1, "PER"), "no length.*document 'z'"),
        ((None, 3, "cy", 0, 1, "PER"), "no document"),
        (("a", 3, None, 0, 1, "PER"), "no rater"),
        (("a", 3, "cy", 0, 1, "O"), "outside='O'"),
        (("z", 2**40, "cy", 0, 1, "PER"), "whole numbers below"),
    ],
)
def test_refusals_name_the_row(run, row, message):
    with pytest.raises(agrel.AgrelError, match=message):
        run(pl.concat([SPANS, export(row)]), "from_spans")


def test_a_label_that_is_also_the_name_for_outside():
    frame = export(("a", 2, "ann", 0, 1, "O"))
    assert frame.agrel.from_spans(outside="O")["rating"].to_list() == ["O", "O"]
    assert frame.agrel.from_spans(outside="none")["rating"].to_list() == ["O", "none"]


def test_bad_columns():
    for options, message in (
        ({"start": pl.col("start") + 0.5}, "whole numbers"),
        ({"start": pl.concat_list("start")}, "`explode`"),
        ({"start": pl.col("start").cast(pl.Date)}, "counts positions"),
        ({"start": "end"}, "two roles"),
        ({"outside": " "}, "`outside` must be text"),
    ):
        with pytest.raises(agrel.AgrelError, match=message):
            SPANS.agrel.from_spans(**options)


def test_it_refuses_before_it_expands(run):
    with pytest.raises(agrel.TooLargeError, match="4,000,000,000 ratings"):
        run(export(*(("a", 2 * 10**9, rater, 0, 10**9, "X") for rater in "xy")), "from_spans")
