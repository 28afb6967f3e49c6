"""The quality gate passes only what has been shown."""

import pickle

import polars as pl
import pytest

import polars_agrel as agrel

RESULT = pl.DataFrame({"site": ["a", "b"], "estimate": [0.9, 0.7], "ci_lower": [0.8, 0.6], "note": None})


def test_a_result_that_reaches_the_bound_passes_unchanged(run):
    assert run(RESULT, "require", at_least=0.6).sort("site").equals(RESULT)


def test_the_failing_rows_are_named(run):
    with pytest.raises(
        agrel.AgreementTooLowError, match=r"0\.7, but 1 of 2 rows fall short:\n  site 'b': 0\.600"
    ):
        run(RESULT, "require", at_least=0.7)


@pytest.mark.parametrize("lower", [None, float("nan")])
def test_no_interval_fails_with_its_reason(run, lower):
    result = RESULT.with_columns(ci_lower=pl.lit(lower, pl.Float64), note=pl.lit("why"))
    with pytest.raises(agrel.AgreementTooLowError, match=r"site 'a': no interval \(why\)"):
        run(result, "require", at_least=-1)


@pytest.mark.parametrize("by", [None, "site"])
@pytest.mark.parametrize("engine", ["in-memory", "streaming"])
def test_no_ratings_fail(sclerosis, by, engine):
    query = sclerosis.lazy().filter(site="nowhere").agrel.cohen_kappa(by=by).agrel.require(at_least=0)
    with pytest.raises(agrel.AgreementTooLowError):
        query.collect(engine=engine)


@pytest.mark.parametrize(
    "then",
    [
        lambda query: query.filter(site="a"),
        lambda query: query.head(1),
        lambda query: query.select("site"),
        lambda query: query.select(pl.len()),
        lambda query: pickle.loads(pickle.dumps(query)),
    ],
)
def test_the_rest_of_a_query_cannot_skip_the_gate(then):
    query = then(RESULT.lazy().agrel.require(at_least=0.7))
    with pytest.raises(agrel.AgreementTooLowError, match="site 'b'"):
        query.collect()


def test_a_narrow_miss_is_not_rounded_up_and_a_long_list_is_cut():
    with pytest.raises(agrel.AgreementTooLowError, match=r"row 9: 0\.59999\n  and 2 more"):
        agrel.require(pl.DataFrame({"ci_lower": [0.59999] * 12}), at_least=0.6)


@pytest.mark.parametrize("at_least", [None, "0.6", float("nan"), True])
def test_the_bound_is_a_number(at_least):
    with pytest.raises(agrel.AgrelError, match="must be a number"):
        RESULT.lazy().agrel.require(at_least=at_least)


def test_the_structs_of_expressions_are_judged_and_passed_on(run, sclerosis):
    grade = pl.col("rating").to_physical()
    result = (
        sclerosis.group_by("site").agg(kappa=grade.agrel.cohen_kappa(), icc=grade.agrel.icc()).sort("site")
    )
    assert run(result, "require", at_least=0).sort("site").equals(result)
    with pytest.raises(
        agrel.AgreementTooLowError, match=r"5 of 14 .*\n  site 'Winnipeg', result 'kappa': 0.109"
    ):
        run(result, "require", at_least=0.12)


def test_ratings_are_no_result(sclerosis):
    with pytest.raises(agrel.AgrelError, match="Call it on a statistic's result"):
        sclerosis.agrel.require(at_least=0.6)
