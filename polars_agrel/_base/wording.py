"""What was computed, in words. A result's `description` is clauses from here, joined by semicolons."""

INTERVALS = {
    "adjusted": "adjusted jackknife interval",
    "jackknife": "jackknife interval",
    "wald": "Wald interval",
    "bootstrap": "percentile bootstrap interval",
    "continuity": "normal interval with continuity correction",
    "fleiss": "Wilson interval with continuity correction",
    "wilson": "Wilson interval",
    "mover": "MOVER interval",
    "hartung_knapp": "Hartung-Knapp interval",
    "f": "F interval",
    "satterthwaite": "Satterthwaite interval",
    "mls": "modified large-sample interval",
    "t": "t interval",
    "fisher": "Fisher z interval",
    "chi_square": "chi-square interval",
    "graybill_wang": "Graybill-Wang interval",
}
INDEPENDENT_SUBJECTS = "independent subjects"
CLUSTERED_SUBJECTS = "subjects nested in clusters"
ROUNDS = "raters compared within each round"
POPULATION = "a population of {} subjects"
FIXED_RATERS = "fixed raters"
RANDOM_RATERS = "raters sampled from a pool"


def interval_clause(method: str | None, confidence: float) -> str:
    return "no interval" if method is None else f"{confidence * 100:.10g}% {INTERVALS[method]}"


def describe(*clauses: str | None) -> str:
    """The statistic comes first, then its options, the interval and the design."""
    return "; ".join(clause for clause in clauses if clause)
