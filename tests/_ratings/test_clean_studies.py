"""The input rules must let clean studies through. Run with `-s` to see the rates."""

import numpy as np
import polars as pl

import polars_agrel as agrel

STUDIES_OF_EACH_KIND = 100


def classes(count, first=0):
    def draw(random, shape, agreement):
        shares = random.dirichlet(np.full(count, random.choice([0.5, 5])))
        truth, guess = (random.choice(count, size, p=shares) for size in ((shape[0], 1), shape))
        return first + np.where(random.random(shape) < agreement**0.5, truth, guess)

    return draw


def latent(random, shape, agreement):
    return agreement**0.5 * random.normal(size=(shape[0], 1)) + (1 - agreement) ** 0.5 * random.normal(
        size=shape
    )


def bounded(least, greatest):
    def draw(random, shape, agreement):
        centre, spread = random.uniform(0.2, 0.8), random.uniform(0.15, 0.35)
        shares = (centre + spread * latent(random, shape, agreement)).clip(0, 1)
        return np.rint(least + (greatest - least) * shares).astype(int)

    return draw


def skewed(median, decimals):
    def draw(random, shape, agreement):
        return (median * np.exp(random.uniform(0.4, 1.2) * latent(random, shape, agreement))).round(decimals)

    return draw


def normal(mean, sd):
    return lambda random, shape, agreement: np.rint(mean + sd * latent(random, shape, agreement))


NOMINAL, WEIGHTED, ICC = (
    (agrel.fleiss_kappa, {}),
    (agrel.fleiss_kappa, {"weights": "quadratic"}),
    (agrel.anova, {}),
)
KINDS = {
    "2 classes": (classes(2), NOMINAL),
    "classes 1 to 9": (classes(9, 1), NOMINAL),
    "classes 0 to 99": (classes(100), NOMINAL),
    "grades -1 to 1": (bounded(-1, 1), WEIGHTED),
    "grades -3 to 3": (bounded(-3, 3), WEIGHTED),
    "grades 1 to 5": (bounded(1, 5), NOMINAL),
    "grades 1 to 9": (bounded(1, 9), WEIGHTED),
    "grades 0 to 10": (bounded(0, 10), NOMINAL),
    "scores 0 to 99": (bounded(0, 99), ICC),
    "small counts": (skewed(2, 0), ICC),
    "whole lab values": (skewed(25, 0), ICC),
    "lab values": (skewed(3, 1), ICC),
    "angles near zero": (normal(15, 8), ICC),
}


def study(random, draw):
    n, m = random.choice([10, 20, 50, 300]), random.choice([2, 3, 6])
    table = draw(random, (n, m), random.choice([0.1, 0.5, 0.9, 1]))
    ids = random.choice(["{}", "P{:03}", "Case {}", "scan_{}_S{:02}", "words"])
    spelt = str.maketrans("0123456789", "abcdefghij")
    names = [str(i).translate(spelt) if ids == "words" else ids.format(i, i % 7) for i in range(n)]
    subjects = np.repeat(names, m)
    frame = pl.DataFrame({"subject": subjects, "rater": np.tile(np.arange(m), n), "rating": table.ravel()})
    return frame.filter(random.random(n * m) >= random.choice([0, 0.25]))


def test_under_one_in_a_hundred_clean_studies_is_refused():
    random, refused = np.random.default_rng(0), {kind: [] for kind in KINDS}
    for kind, (draw, (statistic, options)) in KINDS.items():
        for _ in range(STUDIES_OF_EACH_KIND):
            try:
                statistic(study(random, draw), **options)
            except agrel.AgrelError as error:
                refused[kind].append(str(error))
    counts = {kind: len(errors) for kind, errors in refused.items()}
    print(f"refused of {STUDIES_OF_EACH_KIND} each: {counts}")
    assert sum(counts.values()) < 0.01 * len(KINDS) * STUDIES_OF_EACH_KIND, refused
    assert max(counts.values()) <= 0.03 * STUDIES_OF_EACH_KIND, refused
