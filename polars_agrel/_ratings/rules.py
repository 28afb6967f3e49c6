"""The input rules that need the ratings gathered by subject, in the order in which they are tried."""

from dataclasses import replace

from polars_agrel._base.vocabulary import AnyFrame
from polars_agrel._ratings.batches import Batch
from polars_agrel._ratings.columns import Columns, is_free_text
from polars_agrel._ratings.id_style import may_hold_twins
from polars_agrel._ratings.id_twins import has_gaps, reject_twin_clusters, reject_twins
from polars_agrel._ratings.missing_codes import reject_missing_codes
from polars_agrel._ratings.model import Ratings
from polars_agrel._ratings.repeated_header import reject_renamed_header
from polars_agrel._ratings.scale import NOT_RATED, Scale
from polars_agrel._ratings.scores import reject_scores
from polars_agrel._ratings.summary_subjects import could_be_sheets, reject_summary_subjects


def check_subjects(
    frame: AnyFrame, columns: Columns, scale: Scale, batches: list[Batch], ratings: Ratings
) -> None:
    texts = [name for name in columns.subject if is_free_text(columns.schema[name])]
    styles = zip(texts, zip(*(batch.id_styles for batch in batches), strict=True), strict=True)
    doubtful = {name for name, of_batches in styles if may_hold_twins(of_batches)}
    if doubtful and has_gaps(ratings):
        reject_twins(frame, columns, scale)
    if doubtful & set(columns.cluster):
        reject_twin_clusters(frame, columns)
    has_words = any(style.has_words for batch in batches for style in batch.id_styles[-1:])
    if has_words and scale.declared is None and could_be_sheets(ratings, scale):
        reject_summary_subjects(frame, columns, scale)


def check_values(scale: Scale, ratings: Ratings) -> None:
    if scale.kind == "sets":
        return
    units, labels = ratings.units, ratings.labels
    if not scale.codes_are_real:
        reject_missing_codes(scale, units, labels, ratings.n_groups)
    if scale.kind == "labels" and scale.declared is None:
        reject_renamed_header(scale.column, ratings)
        reject_scores(scale.column, units, labels)


def check_truth(scale: Scale, ratings: Ratings) -> None:
    """True labels are on the ratings' scale, and may hold the same codes."""
    units = ratings.units
    assert units.truth is not None
    truths = replace(units, value=units.truth).where(units.truth != NOT_RATED)
    if not scale.codes_are_real:
        reject_missing_codes(scale, truths, ratings.labels, ratings.n_groups)
