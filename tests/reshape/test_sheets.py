"""Sheets and counts as people keep them: stray columns, rows of totals, and misread files."""

import io
import pickle
import re
from ast import literal_eval

import numpy as np
import polars as pl
import pytest
import studies
import xlsxwriter
from helpers import assert_close, assert_same

import polars_agrel as agrel

RATERS = ["r0", "r1", "r2"]


def draw(level="ordinal", n_raters=3, n_subjects=60, agreement="good", gaps=0, seed=2):
    rng = np.random.default_rng(seed)
    while True:
        ratings = studies.draw_ratings(rng, level, agreement, n_raters, n_subjects, gaps, False, False)
        if len(np.unique(ratings)) > 4:
            return ratings


def with_strays(ratings, *names, in_words=False):
    rng = np.random.default_rng(0)
    strays = {name: (studies.STRAYS | studies.FORMULAS)[name](rng, ratings) for name in names}
    return studies.as_sheet(ratings, in_words).hstack(pl.DataFrame(strays))


def refusal(frame, name="from_wide", **options):
    """The message, which must be the same for an eager and a lazy frame."""
    with pytest.raises(agrel.AgrelError) as eager:
        getattr(frame.agrel, name)(**options)
    with pytest.raises(agrel.AgrelError) as lazy:
        getattr(frame.lazy().agrel, name)(**options).collect()
    assert str(eager.value) in str(lazy.value)
    return str(eager.value)


def offered(message):
    return literal_eval(re.search(r"pass `\w+=(\[.*?\])`", message)[1])


def csv(text):
    return pl.read_csv(io.StringIO(text))


@pytest.mark.parametrize("stray", [*studies.STRAYS, *studies.FORMULAS])
@pytest.mark.parametrize(("n_raters", "gaps"), [(2, 0), (3, 0), (5, 0.1)])
def test_a_stray_column_is_named(stray, n_raters, gaps):
    sheet = with_strays(draw(n_raters=n_raters, gaps=gaps), stray)
    raters = sheet.columns[1:-1]
    assert offered(refusal(sheet)) == raters
    assert offered(refusal(sheet.select("subject", stray, *raters))) == raters
    assert sheet.agrel.from_wide(raters=raters).columns == ["subject", stray, "rater", "rating"]


@pytest.mark.parametrize("level", studies.LEVELS)
@pytest.mark.parametrize("n_raters", [2, 4])
def test_all_strays_at_once(level, n_raters):
    ratings = draw(level, n_raters)
    names = [name for name in studies.STRAYS if name != "age" or level != "continuous"]
    formulas = [] if level == "nominal" else ["sum", "mean"]
    sheet = with_strays(ratings, *names, *formulas, in_words=level == "nominal")
    raters = sheet.columns[1 : n_raters + 1]
    assert offered(refusal(sheet.select("subject", *names, *raters, *formulas))) == raters


@pytest.mark.parametrize("stray", ["age", "sex", "sum", "mean", "one remark"])
@pytest.mark.parametrize("code", ["9999", "-99", "NA"])
def test_missing_codes_neither_hide_a_stray_nor_make_one(stray, code):
    sheet = with_strays(draw(gaps=0.15), stray).with_columns(pl.col(RATERS).cast(pl.String).fill_null(code))
    assert offered(refusal(sheet)) == RATERS
    assert sheet.drop(stray).with_columns(r3=pl.lit(code)).agrel.from_wide().height == 240


@pytest.mark.parametrize(
    "stray",
    [pl.row_index() // 12 + 1, 60 - pl.row_index(), (pl.sum_horizontal(RATERS) / 0.15).round(), pl.lit(b"x")],
)
def test_blocks_countdowns_and_percentages(stray):
    assert offered(refusal(studies.as_sheet(draw()).with_columns(r3=stray))) == RATERS


def test_a_consensus_in_words():
    sheet = with_strays(draw("nominal", 4, 100), "majority")
    words = sheet.with_columns(pl.exclude("subject").replace_strict(dict(enumerate("abcdefgh"))))
    assert "'majority' is the majority" in refusal(words)


def test_a_heading_that_breaks_a_series_tips_a_doubt():
    ratings = draw(n_subjects=12)
    for doubtful in (np.median(ratings, axis=1), np.roll(ratings[:, 0], 3)):
        sheet = studies.as_sheet(ratings).with_columns(r3=doubtful)
        assert sheet.agrel.from_wide().height == 48
        assert offered(refusal(sheet.rename({"r3": "最終"}))) == RATERS


def test_a_rater_of_other_subjects_is_not_asked_to_track():
    sheet = studies.as_sheet(draw())
    assert (
        pl.concat([sheet, sheet.select(pl.col("subject") + 60, own="r0")], how="diagonal")
        .agrel.from_wide()
        .height
        == 480
    )


def test_named_columns_are_never_second_guessed():
    sheet = with_strays(draw(), "age", "sum").rename({"r1": ""})
    assert "no heading" in refusal(sheet)
    assert sheet.agrel.from_wide(raters=sheet.columns[1:]).height == 300


def test_one_remark_in_a_long_sheet():
    sheet = studies.as_sheet(draw(n_subjects=50_000))
    assert offered(refusal(sheet.with_columns(x=pl.when(subject=31_234).then(pl.lit("?!"))))) == RATERS


def test_odd_but_real_raters():
    truth = np.random.default_rng(0).normal(50, 10, 30)
    for columns in (
        [truth, truth + 1, truth + 2],
        [truth, truth + 1e6, truth / 10],
        [truth, truth, truth],
        1e-9 * draw("continuous").T,
        1.7e9 + draw("continuous").T,
        [np.arange(1, 11), [2, 1, 3, 5, 4, 7, 6, 10, 8, 9], [9, 3, 1, 10, 2, 7, 8, 4, 6, 5]],
    ):
        assert studies.as_sheet(np.array(columns, float).T).agrel.from_wide()["rater"].n_unique() == 3


FOOTERS = {
    "sums": lambda ratings: np.nansum(ratings, axis=0),
    "means": lambda ratings: np.nanmean(ratings, axis=0).round(2),
}


def with_rows(ratings, labels, *footers):
    sheet = studies.as_sheet(np.vstack((ratings, *footers)))
    ids = [f"p{at}" for at in range(len(ratings))] + labels
    return sheet.with_columns(subject=pl.Series(ids))


@pytest.mark.parametrize("kind", FOOTERS)
@pytest.mark.parametrize("label", ["Gesamt", "合計", None, "p999"])
@pytest.mark.parametrize(("level", "gaps"), [("ordinal", 0), ("ordinal", 0.2), ("continuous", 0)])
def test_a_summary_row_is_named(kind, label, level, gaps):
    ratings = draw(level, gaps=gaps, n_subjects=14)
    sheet = with_rows(ratings, [label], FOOTERS[kind](ratings))
    for options in ({}, {"raters": RATERS}):
        message = refusal(sheet, **options)
        assert f"index 14{f', {label!r},' if label else ''} holds the {kind}" in message
    assert "`.filter(pl.row_index() != 14)`" in message
    assert sheet.filter(pl.row_index() != 14).agrel.from_wide().height == 42
    assert "index 0" in refusal(sheet.reverse())
    assert "index 14" in refusal(sheet.drop("subject"), subject=None)


def test_other_footers():
    ratings = draw(n_subjects=14)
    sums, means, sd = ratings.sum(axis=0), ratings.mean(axis=0), ratings.std(axis=0, ddof=1)
    assert "'Ø'" in refusal(with_rows(ratings, ["Ø"], means.round()))
    assert "'Sum'" in refusal(with_rows(ratings, ["Sum", "Mean", "SD"], sums, means, sd))
    assert "'stale'" in refusal(with_rows(ratings, ["stale"], sums - [0, 1, 3]))
    assert "'Total'" in refusal(with_rows(ratings, ["Total"], sums).sample(fraction=1, shuffle=True, seed=1))
    assert "'Site A'" in refusal(
        with_rows(ratings, ["Site A", *(f"q{at}" for at in range(14))], sums, ratings)
    )
    assert "'Yeses'" in refusal(csv("subject,a,b\n1,y,y\n2,n,y\n3,n,n\nYeses,1,2\n"))
    assert "'All'" in refusal(csv("subject,no,yes\n1,4,0\n2,1,3\nAll,5,3\n"), "from_counts")


def test_a_subject_may_sit_at_the_mean():
    ratings = np.array([[1, 1, 2], [2, 2, 1], [4, 4, 5], [5, 5, 4], [3, 3, 3]], float)
    assert studies.as_sheet(ratings).agrel.from_wide().height == 15


@pytest.mark.parametrize(
    ("text", "subject", "words"),
    [
        ("subject,a,b\n1,1,2\nsubject,a,b\n2,2,2\n", "subject", "index 1 repeats the header"),
        ("subject,1,2\n1,1,2\n\ufeffsubject,1,2\n2,2,2\n", "subject", "repeats the header"),
        ("a,b\ny,n\na,b\nn,n\n", None, "repeats the header"),
        ("a,b\n1,2\n2,2\n", "subject", "subject=None"),
        ("a;b\n1;2\n", None, "separator=';'"),
        ("subject;a;b\n1;1;2\n", "subject", "separator=';'"),
        ("Study,,\nsubject,a,b\n1,1,2\n", "subject", "skip_rows"),
        ("Study,,\na,b,c\n1,1,2\n", None, "skip_rows"),
        ("p1,4,5\np2,3,3\n", "subject", "has_header=False"),
        ("4,4\n3,3\n5,4\n", None, "has_header=False"),
        ("4.5,4.1\n3.2,3.3\n5.0,4.9\n", None, "has_header=False"),
        ("yes,no\nno,no\nyes,yes\n", None, "has_header=False"),
    ],
)
def test_misread_files(text, subject, words):
    assert words in refusal(csv(text), subject=subject)


@pytest.mark.parametrize("text", ["1,2,3\n1,2,3\n2,2,2\n3,1,3\n", "A,B\nA,B\nA,A\nB,B\n"])
def test_raters_may_be_named_like_grades(text):
    assert csv(text).agrel.from_wide(subject=None)["subject"].n_unique() == 3


@pytest.mark.parametrize("stray", [*studies.STRAYS, "sum", "mean", "max"])
@pytest.mark.parametrize("gaps", [0, 0.1])
def test_a_stray_among_counts(stray, gaps):
    counts = studies.as_counts(draw("nominal", 6, gaps=gaps))
    values = (studies.STRAYS | studies.FORMULAS)[stray](np.random.default_rng(0), counts[:, 1:].to_numpy())
    sheet = counts.with_columns(pl.Series(stray, values))
    message = refusal(sheet, "from_counts")
    assert f"column {stray!r}" in message
    assert "column 'c" not in message.replace("'constant", "")
    named = sheet.agrel.from_counts(categories=counts.columns[1:])
    assert_same(named.drop(stray), counts.agrel.from_counts())


def test_headings_of_counts():
    assert csv("subject,10,2,1\n1,1,0,2\n").agrel.from_counts().schema["rating"] == pl.Enum(["1", "2", "10"])
    assert offered(refusal(csv("subject,y,n,null\n1,1,0,2\n"), "from_counts")) == ["y", "n"]
    assert "has_header" in refusal(csv("4,0,2\n3,3,0\n1,1,4\n"), "from_counts", subject=None)


def test_the_limit_is_on_the_whole_size():
    part = pl.DataFrame({"a": [4_000] * 1_000, "b": 4_000})
    for frame in (pl.concat([part] * 100), pl.concat([part.lazy()] * 100)):
        with pytest.raises(agrel.TooLargeError, match="800,000,000"):
            frame.agrel.from_counts(subject=None).lazy().collect(engine="streaming")
    with pytest.raises(agrel.TooLargeError, match="800,000,000"):
        agrel.from_table([[10**8] * 2] * 2)


@pytest.mark.parametrize(
    ("name", "shape"), [("from_wide", studies.as_sheet), ("from_counts", studies.as_counts)]
)
def test_lazy_plans_can_be_saved(name, shape):
    frame = shape(draw())
    plan, want = getattr(frame.lazy().agrel, name)(), getattr(frame.agrel, name)()
    for copy in (pickle.loads(pickle.dumps(plan)), pl.LazyFrame.deserialize(io.BytesIO(plan.serialize()))):
        assert_same(copy.collect().sort(pl.all()), want.sort(pl.all()))


def workbook(rows):
    file = io.BytesIO()
    with xlsxwriter.Workbook(file) as book:
        page = book.add_worksheet()
        for at, row in enumerate(rows):
            page.write_row(at, 0, row)
    return pl.read_excel(file)


@pytest.mark.parametrize(
    ("reshape", "frame"),
    [
        (agrel.from_wide, studies.as_sheet(draw())),
        (agrel.from_counts, studies.as_counts(draw())),
        (agrel.from_table, studies.as_table(draw("nominal"), in_words=True)[0]),
    ],
)
def test_workbooks(reshape, frame):
    rows = [frame.columns, *frame.rows()]
    want = reshape(frame).agrel.fleiss_kappa()["estimate"]
    as_text = [list(map(str, row)) for row in rows]
    with_index = [[at - 1 if at else None, *row] for at, row in enumerate(rows)]
    for saved in (rows, as_text, with_index, [*rows, [], ["Source: the trial"]]):
        assert_close(reshape(workbook(saved)).agrel.fleiss_kappa()["estimate"], want)
    with pytest.raises(agrel.AgrelError, match="'Gesamt'"):
        reshape(workbook([*rows, ["Gesamt", *frame[:, 1:].sum().row(0)]]))
    with pytest.raises(agrel.AgrelError, match="header_row"):
        reshape(workbook([["Study"], *rows]))


def test_clean_studies_are_not_refused():
    rates = studies.refusal_rates(500)
    assert max(rates.values()) < 0.01, rates
