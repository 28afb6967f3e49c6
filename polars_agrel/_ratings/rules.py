"""The input rules that need the ratings gathered by subject, in the order in which they are tried."""

from dataclasses import replace

from polars_agrel._base.vocabulary import AnyFrame
from polars_agrel._ratings.columns import Columns
from polars_agrel._ratings.id_style import IdStyle, may_hold_twins
from polars_agrel._ratings.id_twins import has_gaps, reject_twin_clusters, reject_twins
from polars_agrel._ratings.missing_codes import reject_missing_codes
from polars_agrel._ratings.model import Ratings
from polars_agrel._ratings.repeated_header import reject_renamed_header
from polars_agrel._ratings.scale import NOT_RATED, Scale
from polars_agrel._ratings.scores import reject_scores
from polars_agrel._ratings.summary_subjects import could_be_sheets, reject_summary_subjects
from polars_agrel._reduction.detail import Detail


def check_ratings(
    frame: AnyFrame,
    columns: Columns,
    scale: Scale,
    styles: list[dict[str, IdStyle]],
    ratings: Ratings,
    detail: Detail,
) -> None:
    """`styles` says how each batch writes its ids."""
    units, rated = ratings.units, ratings
    if detail is Detail.UNRATED_ROWS:
        rated = ratings.with_units(units.where(units.value != NOT_RATED))
    _check_subjects(
        frame, columns, scale, {name: [batch[name] for batch in styles] for name in styles[0]}, rated
    )
    _check_values(scale, rated)
    if units.truth is not None and not scale.codes_are_real:
        # True labels are on the ratings' scale, and may hold the same codes.
        truths = replace(units, value=units.truth).where(units.truth != NOT_RATED)
        reject_missing_codes(
            replace(scale, column=str(columns.truth)), truths, ratings.labels, ratings.n_groups
        )


def _check_subjects(
    frame: AnyFrame, columns: Columns, scale: Scale, styles: dict[str, list[IdStyle]], ratings: Ratings
) -> None:
    doubtful = {name for name in styles if may_hold_twins(styles[name])}
    if doubtful and has_gaps(ratings):
        reject_twins(frame, columns, scale)
    if doubtful & set(columns.cluster):
        reject_twin_clusters(frame, columns)
    has_words = any(style.has_words for name in list(styles)[-1:] for style in styles[name])
    if has_words and scale.declared is None and could_be_sheets(ratings, scale):
        reject_summary_subjects(frame, columns, scale)


def _check_values(scale: Scale, ratings: Ratings) -> None:
    if scale.kind == "sets":
        return
    units, labels = ratings.units, ratings.labels
    if not scale.codes_are_real:
        reject_missing_codes(scale, units, labels, ratings.n_groups)
    if scale.kind == "labels" and scale.declared is None:
        reject_renamed_header(scale.column, ratings)
        reject_scores(scale.column, units, labels)
