"""Sample sizes against R's packages and simulation, and what is refused."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import polars_agrel as agrel


def subjects(statistic, **options):
    return agrel.sample_size(statistic, **options)["n_subjects"].item()


@pytest.mark.parametrize(
    ("statistic", "options", "want"),
    [
        # R's kappaSize
        ("kappa", {"expected": 0.6, "width": 0.3, "prevalence": 0.3}, 159),
        ("kappa", {"expected": 0.6, "width": 0.3, "prevalence": [0.7, 0.3]}, 159),
        ("kappa", {"expected": 0.6, "width": 0.3, "prevalence": [0.5, 0.3, 0.2]}, 97),
        ("kappa", {"expected": 0.6, "above": 0.4, "prevalence": 0.3}, 191),
        ("kappa", {"expected": 0.8, "above": 0.6, "prevalence": 0.2, "n_raters": 4}, 97),
        # R's presize and ICC.Sample.Size
        ("icc", {"expected": 0.85, "width": 0.2, "n_raters": 4}, 20),
        ("icc", {"expected": 0.8, "width": 0.2}, 55),
        ("icc", {"expected": 0.9, "above": 0.75, "n_raters": 4, "power": 0.9}, 27),
        ("bland_altman", {"width": 0.5}, 185),
    ],
)
def test_published_sizes(statistic, options, want):
    assert subjects(statistic, **options) == want


@pytest.mark.parametrize(("kappa", "width"), [(0.6, 0.2), (0.9, 0.2), (0.95, 0.2), (0.05, 0.4)])
def test_the_planned_size_gives_the_width_also_near_the_ends_of_the_range(kappa, width):
    n = subjects("kappa", expected=kappa, width=width, prevalence=0.1)
    studies = agrel.datasets.simulate(
        n_sites=300, n_subjects=n, n_raters=2, kappa=kappa, shares=[0.9, 0.1], rng=0
    )
    found = studies.agrel.fleiss_kappa(by="site")
    assert 0.6 * width < (found["ci_upper"] - found["ci_lower"]).median() < 1.1 * width


@settings(max_examples=50)
@given(
    expected=st.floats(0.3, 0.99),
    n_raters=st.sampled_from([2, 3, 7, 1000]),
    prevalence=st.sampled_from([None, 0.02, 0.5, [0.33, 0.33, 0.33]]),
)
def test_asking_for_more_never_takes_fewer_subjects(expected, n_raters, prevalence):
    statistic = "icc" if prevalence is None else "kappa"
    design = {"expected": expected, "n_raters": n_raters, "prevalence": prevalence}
    by_width, by_power = subjects(statistic, width=0.2, **design), subjects(statistic, above=0.2, **design)
    assert subjects(statistic, width=0.1, **design) >= by_width >= 2
    assert subjects(statistic, width=0.2, confidence_level=0.99, **design) >= by_width
    assert subjects(statistic, above=0.25, **design) >= by_power >= 2
    assert subjects(statistic, above=0.2, power=0.95, **design) >= by_power


KAPPA = {"expected": 0.6, "prevalence": 0.3}


@pytest.mark.parametrize(
    ("statistic", "options", "named"),
    [
        ("alpha", {}, "statistic"),
        ("kappa", KAPPA, "width"),
        ("kappa", KAPPA | {"width": 0.2, "above": 0.4}, "above"),
        ("kappa", KAPPA | {"width": 0}, "width"),
        ("kappa", KAPPA | {"width": float("nan")}, "width"),
        ("kappa", KAPPA | {"width": 20}, "width"),
        ("kappa", {"expected": 0.5, "prevalence": 1e-4, "n_raters": 200, "width": 1}, "width"),
        ("kappa", KAPPA | {"above": 0.6}, "above"),
        ("kappa", KAPPA | {"above": 0.4, "power": 80}, "power"),
        ("kappa", KAPPA | {"width": 0.2, "power": 0.9}, "power"),
        ("kappa", KAPPA | {"width": 0.2, "n_raters": 1}, "n_raters"),
        ("kappa", KAPPA | {"width": 0.2, "confidence_level": 95}, "confidence_level"),
        ("kappa", KAPPA | {"above": 0.4, "confidence_level": 0.05}, "confidence_level"),
        *(
            ("kappa", {"expected": 0.6, "width": 0.2, "prevalence": shares}, "prevalence")
            for shares in (None, 0, 30, "0.3", [], [0.3], [0.5, 0.3], [0.5, 0.5, 0])
        ),
        ("icc", {"width": 0.2}, "expected"),
        ("icc", {"expected": 1, "width": 0.2}, "expected"),
        ("icc", KAPPA | {"width": 0.2}, "prevalence"),
        ("bland_altman", {}, "width"),
        ("bland_altman", {"above": 0.5}, "above"),
        ("bland_altman", {"width": 0.5, "expected": 0.5}, "expected"),
        ("bland_altman", {"width": 0.5, "n_raters": 3}, "n_raters"),
    ],
)
def test_an_impossible_request_names_the_argument(statistic, options, named):
    with pytest.raises(agrel.AgrelError, match=f"`{named}`"):
        agrel.sample_size(statistic, **options)
