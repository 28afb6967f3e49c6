"""The definitions, written out plainly on dense tables. Nothing here imports the package."""

from itertools import combinations, permutations, product

import numpy as np
from scipy import stats


def subjects_of(frame):
    """Each subject's ratings, as a dict from rater to category."""
    subjects = {}
    for subject, rater, rating in frame.select("subject", "rater", "rating").drop_nulls().iter_rows():
        subjects.setdefault(subject, {})[rater] = rating
    return list(subjects.values())


def paired(subjects):
    return [subject for subject in subjects if len(subject) > 1]


def weight_matrix(family, scale):
    low, high = min(scale), max(scale)

    def distance(a, b):
        if a == b:
            return 0.0
        apart = abs(scale.index(a) - scale.index(b))
        return {
            None: lambda: 1,
            "linear": lambda: abs(a - b),
            "quadratic": lambda: (a - b) ** 2,
            "radical": lambda: abs(a - b) ** 0.5,
            "ratio": lambda: ((a - b) / (a + b)) ** 2,
            "circular": lambda: np.sin(np.pi * (a - b) / (high - low + 1)) ** 2,
            "bipolar": lambda: (a - b) ** 2 / ((a + b - 2 * low) * (2 * high - a - b)),
            "ordinal": lambda: apart * (apart + 1) / 2,
        }[family]()

    distances = np.array([[distance(a, b) for b in scale] for a in scale], float)
    return 1 - distances / (distances.max() or 1)


def counts_of(subjects, scale):
    rows = [[list(subject.values()).count(category) for category in scale] for subject in subjects]
    return np.array(rows, float).reshape(len(subjects), len(scale))


def corrected(observed, expected):
    return np.nan if expected > 1 - 1e-12 else (observed - expected) / (1 - expected)


def rank_distances(totals):
    d = np.zeros((len(totals), len(totals)))
    for a, b in combinations(range(len(totals)), 2):
        d[a, b] = d[b, a] = (totals[a : b + 1].sum() - (totals[a] + totals[b]) / 2) ** 2
    return d


def from_counts(name, counts, frequency, w, severity=1.0):
    """A coefficient from counts by category, for rows that may be fractional.

    `severity` multiplies each row's observed disagreement.
    """
    m, q, severity = counts.sum(axis=1), len(w), np.broadcast_to(severity, len(counts))
    twice = (m > 1) & (frequency > 0)
    if not twice.any():
        return np.nan
    if name in ("krippendorff_alpha", "ordinal_alpha"):
        rows = zip(counts[twice], (frequency * severity)[twice], strict=True)
        coincidences = sum(f * np.outer(n, n) / (n.sum() - 1) for n, f in rows)
        totals = frequency[twice] @ counts[twice]
        d = rank_distances(totals) if name == "ordinal_alpha" else 1 - w
        expected = totals @ d @ totals / (totals.sum() - 1)
        return 1 - (coincidences * d).sum() / expected if expected > 1e-12 else np.nan
    n, size, f = counts[twice], m[twice], frequency[twice]
    if name == "specific_agreement":
        share = np.average(n[:, 0] / size, weights=f)
        return (
            np.average(n[:, 0] * (n[:, 0] - 1) / (size * (size - 1)), weights=f) / share if share else np.nan
        )
    agreeing = (n * (n @ w - 1)).sum(axis=1) / (size * (size - 1))
    observed = 1 - np.average(severity[twice] * (1 - agreeing), weights=f)
    shares = np.average(counts / m[:, None], axis=0, weights=frequency)
    if name == "gwet_ac":
        return (
            corrected(observed, w.sum() * (shares * (1 - shares)).sum() / (q * (q - 1))) if q > 1 else np.nan
        )
    expected = {"agreement": 0, "fleiss_kappa": shares @ w @ shares, "brennan_prediger": w.sum() / q**2}
    return corrected(observed, expected[name])


def coefficient(name, subjects, scale, w):
    counts, ones = counts_of(subjects, scale), np.ones(len(subjects))
    if name not in ("conger_kappa", "cohen_kappa"):
        return from_counts(name, counts, ones, w)
    if not paired(subjects):
        return np.nan
    given = {}
    for subject in subjects:
        for rater, category in subject.items():
            given.setdefault(rater, []).append(category)
    shares = [np.array([own.count(category) / len(own) for category in scale]) for own in given.values()]
    expected = np.mean([a @ w @ b for a, b in permutations(shares, 2)])
    return corrected(from_counts("agreement", counts, ones, w), expected)


def jackknife(statistic, subjects):
    n = len(subjects)
    if len(paired(subjects)) < 2:
        return np.nan
    left_out = np.array([statistic(subjects[:i] + subjects[i + 1 :]) for i in range(n)])
    return np.sqrt((n - 1) * left_out.var())


def adjusted_limits(statistic, frequency, n_real, lowest, floor, confidence=0.95, less_bias=False):
    """`statistic` takes the frequencies of the real rows followed by those of the pseudo rows."""
    estimate = statistic(frequency * (np.arange(len(frequency)) < n_real))
    centre, changes = statistic(frequency), []
    for row, step in enumerate(np.minimum(frequency, 1)):
        changes.append((statistic(frequency - step * (np.arange(len(frequency)) == row)) - centre) / step)
    total, mean_change = frequency.sum(), np.average(changes, weights=frequency)
    spread = np.sqrt((total - 1) / total * frequency @ (changes - mean_change) ** 2)
    centre -= less_bias * (total - 1) * mean_change
    middle, radius = (1 + lowest) / 2, (1 - lowest) / 2
    angle = np.arcsin((centre - middle) / radius)
    reach = stats.t.ppf((1 + confidence) / 2, n_real - 1) * spread / (radius * np.cos(angle))
    lower, upper = middle + radius * np.sin(np.clip([angle - reach, angle + reach], -np.pi / 2, np.pi / 2))
    return min(max(lower, floor), estimate), max(upper, estimate)


def split_severity(counts, d, whole_scale=False):
    """The manual's rule for the size of the split pseudo-subject's error."""
    used = np.flatnonzero(counts.sum(axis=0))
    seen = [
        np.mean([d[a, b] for a, b in permutations(np.repeat(range(len(n)), n.astype(int)), 2) if a != b] or 0)
        for n in counts
    ]
    totals = counts.sum(axis=0)[used]
    step = np.average(d[used[:-1], used[1:]], weights=totals[:-1] + totals[1:])
    split = sum(share * d[pair] for pair, share in zip(*pseudo_pairs(used), strict=True))
    anywhere = np.mean([d[pair] for pair in permutations(range(len(d)), 2)])
    error = max(*seen, step) ** 0.6 * (max(split, anywhere) if whole_scale else split) ** 0.4
    sizes = counts.sum(axis=1)
    misses = np.mean([n @ d @ n for n in counts] / (sizes * (sizes - 1))) / step
    steps = min(len(sizes) ** 0.5 * sizes.mean() ** 0.25 / 2.7, 2.8) + min(6 * misses, 1) * min(
        90 / sizes.sum(), 1
    )
    error = max(error, min(steps * step, 0.75 * split))
    return error / split if whole_scale else min(error / split, 1)


def pseudo_pairs(used):
    """Of an ordered scale, with up to 64 categories in use."""
    q = len(used)
    if q > 12:
        split = [(used[k], used[(k + eighths * q // 8) % q]) for k in range(q) for eighths in (1, 3, 5, 7)]
        return [*zip(used, used, strict=True), *split], [1 / q] * q + [1 / (4 * q)] * (4 * q)
    pairs = list(product(used, repeat=2))
    return pairs, [1 / q if a == b else 1 / (q * (q - 1)) for a, b in pairs]


def kappa_matrix(subjects, scale):
    counts = counts_of(paired(subjects), scale)
    together = np.mean([(np.outer(n, n) - np.diag(n)) / (n.sum() * (n.sum() - 1)) for n in counts], axis=0)
    p = (counts / counts.sum(axis=1, keepdims=True)).mean(axis=0)
    matrix = np.full(together.shape, np.nan)
    for j, k in product(range(len(scale)), repeat=2):
        if 0 < p[j] < 1 and 0 < p[k] < 1:
            spread = np.sqrt(p[j] * (1 - p[j]) * p[k] * (1 - p[k]))
            matrix[j, k] = (
                1 - together[j, k] / (p[j] * p[k]) if j < k else (together[j, k] - p[j] * p[k]) / spread
            )
    return matrix


def reml_deviance(frame, variances):
    """Minus twice the restricted log likelihood, from the dense covariance of all ratings."""
    subject, rater, y = (frame[name].to_numpy() for name in ("subject", "rater", "rating"))
    covariance = variances[0] * (subject == subject[:, None]) + variances[1] * (rater == rater[:, None])
    covariance = covariance + variances[2] * np.eye(len(y))
    inverse = np.linalg.inv(covariance)
    residual = y - inverse.sum(axis=0) @ y / inverse.sum()
    return np.linalg.slogdet(covariance)[1] + np.log(inverse.sum()) + residual @ inverse @ residual
