"""What a statistic asks of the reduction."""

from enum import Enum, auto


class Detail(Enum):
    """How much a statistic needs to know; the less, the more the ratings compress."""

    COUNTS = auto()
    RATERS = auto()
    UNRATED_ROWS = auto()
    """As `RATERS`, and a subject's rows with no rating stay, each before any rating by its rater."""
    SUBJECTS = auto()
    SUBJECT_IDS = auto()
