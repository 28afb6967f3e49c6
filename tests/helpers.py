"""Building small frames, and comparing results."""

import numpy as np
import polars as pl
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

COEFFICIENTS = [
    "agreement",
    "fleiss_kappa",
    "conger_kappa",
    "gwet_ac",
    "brennan_prediger",
    "krippendorff_alpha",
]
FAMILIES = [None, "linear", "quadratic", "ordinal", "radical", "ratio", "circular", "bipolar"]


def long(rows, **constants):
    """From a row of ratings for each subject, where None is a gap."""
    cells = [(i, "ABCDEFGH"[j], value) for i, row in enumerate(rows) for j, value in enumerate(row)]
    frame = pl.DataFrame(cells, ["subject", "rater", "rating"], orient="row", infer_schema_length=None)
    return frame.with_columns(**{name: pl.lit(value) for name, value in constants.items()})


def streamed(frame):
    """A lazy frame that is read in batches, as a file is. A bare `frame.lazy()` is read whole."""
    return frame.lazy().slice(0, frame.height)


def random_design(seed, n=12, raters=4, scale=(1, 2, 4, 7), gaps=0.25):
    random = np.random.default_rng(seed)
    truth = random.choice(scale, n)[:, None]
    table = np.where(random.random((n, raters)) < 0.6, truth, random.choice(scale, (n, raters)))
    columns = {
        "subject": np.arange(n).repeat(raters),
        "rater": np.tile(np.arange(raters), n),
        "rating": table.ravel(),
    }
    return pl.DataFrame(columns).filter(pl.Series(random.random(n * raters) >= gaps))


def near_misses(seed, n=30, raters=3, scale=(1, 2, 3, 5, 6, 9), gaps=0.0, wrong=0.2):
    """Every error is one category away from the truth."""
    random = np.random.default_rng(seed)
    place = random.integers(len(scale), size=(n, 1)) + (random.random((n, raters)) < wrong)
    full = random_design(seed, n, raters, gaps=0).with_columns(
        rating=np.take(scale, place.ravel(), mode="clip")
    )
    return full.filter(pl.Series(random.random(n * raters) >= gaps))


def random_measurements(seed, n=12, raters=4, gaps=0.0, sds=(2, 1, 1)):
    random = np.random.default_rng(seed)
    table = (
        random.normal(20, sds[0], (n, 1))
        + random.normal(0, sds[1], raters)
        + random.normal(0, sds[2], (n, raters))
    )
    full = random_design(seed, n, raters, gaps=0).with_columns(rating=table.ravel())
    return full.filter(pl.Series(random.random(n * raters) >= gaps))


@st.composite
def designs(draw, raters=(2, 5), scale=(1, 2, 4, 7), gaps=True):
    """Small designs. About one in five is left as drawn, and is often degenerate."""
    width, is_ordinary = draw(st.integers(*raters)), draw(st.integers(0, 4)) < 4
    values = draw(
        st.lists(st.sampled_from(scale), min_size=1 + is_ordinary, max_size=len(scale), unique=True)
    )
    row = st.lists(st.sampled_from(values * 2 + [None] * gaps), min_size=width, max_size=width)
    rows = draw(st.lists(row, min_size=1, max_size=10))
    if is_ordinary:
        rows += [[value] * width for value in values[:2]] + [[values[j % 2] for j in range(width)]]
    return long([[values[0], *rows[0][1:]], *rows[1:]])


def assert_close(got, want, tolerance=1e-9):
    """Null stands for NaN, and must be in the same places."""
    np.testing.assert_allclose(np.array(got, float), np.array(want, float), rtol=tolerance, atol=tolerance)


def assert_same(got, want, tolerance=1e-9, *, but=()):
    got, want = got.drop(but), want.drop(but)
    assert_frame_equal(got, want, rel_tol=tolerance, abs_tol=tolerance / 100)


def assert_no_nan(result):
    assert not any(column.is_nan().any() for column in result if column.dtype.is_float())
