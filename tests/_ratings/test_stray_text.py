"""Notes among numeric grades are refused, and scales that mix numbers with text are not."""

import re

import polars as pl
import pytest

import polars_agrel as agrel


def graded(others, n=40, n_grades=4):
    ratings = [*others, *(str(number // 2 % n_grades) for number in range(len(others), n))]
    return pl.DataFrame(
        {"subject": [row // 2 for row in range(n)], "rater": ["a", "b"] * (n // 2), "rating": ratings}
    )


@pytest.mark.parametrize(
    "cell", ["about 1", "3?", "~2", "1 or 2", "2 (blurred)", "1-2", "2*", "l", "see note"]
)
@pytest.mark.parametrize(("n", "n_grades"), [(8, 4), (400, 4), (400, 50)])
def test_one_note_is_refused_and_the_fixes_work(run, cell, n, n_grades):
    frame = graded([cell], n, n_grades)
    with pytest.raises(agrel.AgrelError, match=re.escape(f"missing={[cell]!r}")):
        run(frame, "fleiss_kappa")
    assert run(frame, "fleiss_kappa", missing=[cell])["n_ratings"][0] == n - 1
    scale = [*map(str, range(n_grades)), cell]
    assert run(frame, "fleiss_kappa", categories=scale)["n_ratings"][0] == n


@pytest.mark.parametrize("cell", ["about 1", "3?", "~2", "1 or 2", "2*"])
def test_a_hedge_is_refused_however_often_it_is_used(cell):
    with pytest.raises(agrel.AgrelError, match=re.escape(repr(cell))):
        graded([cell] * 10).agrel.krippendorff_alpha(level="nominal")


@pytest.mark.parametrize(
    "others", [["4a", "4b"] * 3, ["2+"] * 3, ["unreadable"] * 3 + ["other"], [">3"] * 4, ["4 or more"] * 4]
)
def test_text_in_regular_use_is_a_category(others):
    assert graded(others).agrel.fleiss_kappa()["n_ratings"][0] == 40


def test_a_long_list_of_codes_may_have_rare_text():
    assert graded(["V27", "E880"], 400, 50).agrel.fleiss_kappa()["n_categories"][0] == 52
