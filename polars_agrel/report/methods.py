"""A result as a paragraph for a methods section."""

from __future__ import annotations

import sys
from collections import defaultdict
from itertools import groupby
from typing import NamedTuple

import polars as pl

from polars_agrel._base.errors import AgrelError
from polars_agrel._base.vocabulary import RESULT, AnyFrame, documented
from polars_agrel.report._analyses import Analysis, analyses_of, capitalised, joined, qualified
from polars_agrel.report._citations import Bibliography
from polars_agrel.report._columns import Result, statistic_named
from polars_agrel.report._sentences import (
    SENTENCES,
    Role,
    in_prose,
    parts_of,
    sentences_for,
    statistic_phrase,
)

# Each count with its words for one and for several.
_COUNTED = {
    "n_groups": ("site", "sites"),
    "n_subjects": ("subject", "subjects"),
    "n_clusters": ("cluster", "clusters"),
    "n_raters": ("rater", "raters"),
    "n_ratings": ("rating", "ratings"),
}
_SET_APART = {
    "n_unpaired": ("further subject rated only once", "further subjects rated only once"),
    "n_unanswered": ("subject left unanswered", "subjects left unanswered"),
}
_KEY_WORDS = dict.fromkeys(("rater_a", "rater_b"), "pair of raters") | dict.fromkeys(
    ("group_a", "group_b"), "comparison"
)
_MOST_NOTES = 5


class _Statement(NamedTuple):
    text: str
    analyses: list[Analysis]
    """Those of which it is true."""
    role: Role = Role.FACT


@documented(frame=RESULT)
def methods(frame: AnyFrame) -> str:
    """A paragraph that says what was computed: statistics, options, intervals, design, counts and software.

    It is built from the `description` and counts of the rows that the frame holds, so filter the result
    as you do for its table.

    Returns
    -------
    str
        The paragraph, a blank line, and then "References" with a line for each source cited.

    Examples
    --------
    >>> from polars_agrel import datasets
    >>> print(datasets.load("diagnoses").agrel.fleiss_kappa(ci="jackknife").agrel.methods())
    We calculated Fleiss' kappa (Fleiss, 1971). All disagreements counted alike, without weights. ...
    The data behind the estimate comprised 30 subjects, 6 raters and 180 ratings. ...
    References
    Fleiss (1971), Psychological Bulletin 76, 378-382.
    Fleiss and Davies (1982), American Journal of Epidemiology 115, 841-845.
    """
    result = Result.read(frame, "methods")
    if undescribed := result.frame["description"].null_count():
        raise AgrelError(
            f"`methods` reads what was computed from the column `description`, which {undescribed:,} of the "
            f"{result.frame.height:,} rows lack; keep that column, and leave out rows that are no estimates"
        )
    known = analyses_of(result.frame["description"].unique(maintain_order=True))
    analyses, sources = list(known.values()), Bibliography()
    parts = {known[key[0]]: rows for key, rows in result.frame.group_by("description", maintain_order=True)}
    statements = [*_options(analyses, sources), *_amounts(parts, result)]
    sentences = [
        _opening(analyses, sources),
        *_scoped(statements, analyses),
        *_notes(result.frame),
        _software(),
    ]
    paragraph = " ".join(f"{capitalised(sentence)}." for sentence in sentences)
    return "\n".join([paragraph, "", "References", *sources.cited]) if sources.cited else paragraph


def _opening(analyses: list[Analysis], sources: Bibliography) -> str:
    phrases = {analysis.title: statistic_phrase(analysis.title) for analysis in analyses}
    return "we calculated " + joined(
        sources.cite(own) if own else in_prose(title) for title, own in phrases.items()
    )


def _options(analyses: list[Analysis], sources: Bibliography) -> list[_Statement]:
    statements: dict[str, _Statement] = {}
    places: dict[str, int] = {}
    for analysis in analyses:
        for clause in parts_of(analysis):
            said = [
                (place, SENTENCES[place].role, sources.cite(text))
                for place, text in sentences_for(clause, analysis)
            ]
            for place, role, text in said or [
                (len(SENTENCES), Role.FACT, f"a further setting was: {clause}")
            ]:
                statements.setdefault(text, _Statement(text, [], role)).analyses.append(analysis)
                places.setdefault(text, place)
    return sorted(statements.values(), key=lambda statement: places[statement.text])


def _amounts(parts: dict[Analysis, pl.DataFrame], result: Result) -> list[_Statement]:
    """Counts are given as ranges and never added up, because rows may share their subjects."""
    groupings, sizes = defaultdict(list), defaultdict(list)
    which = "the" if result.frame.height == 1 else "each"
    for analysis, rows in parts.items():
        if groups := _groups(rows, result.keys):
            groupings[f"estimates were made separately for each {joined(groups)}"].append(analysis)
        counts = {name: rows[name].drop_nulls() for name in result.counts if rows[name].count()}
        if amounts := [_amount(counts[name], *words) for name, words in _COUNTED.items() if name in counts]:
            apart = [
                _amount(counts[name], *words)
                for name, words in _SET_APART.items()
                if sum(counts.get(name, []))
            ]
            text = f"the data behind {which} estimate comprised {joined(amounts)}"
            sizes[f"{text}, with {joined(apart)}" if apart else text].append(analysis)
    return [_Statement(text, own) for text, own in (groupings | sizes).items()]


def _groups(rows: pl.DataFrame, keys: list[str]) -> list[str]:
    varying = [
        key
        for key in keys
        if rows[key].drop_nulls().n_unique() > 1 and not statistic_named(key, rows[key][0])
    ]
    return [_KEY_WORDS.get(key, key) for key in varying]


def _amount(counts: pl.Series, one: str, several: str) -> str:
    least, most = (int(count) for count in counts.sort()[[0, -1]])
    return f"{least:,} to {most:,} {several}" if least < most else f"{most:,} {one if most == 1 else several}"


def _scoped(statements: list[_Statement], analyses: list[Analysis]) -> list[str]:
    """Each statement names the analyses that it is true of, unless that is all of them."""
    sentences = []
    for (own, role), run in groupby(statements, lambda statement: (statement.analyses, statement.role)):
        texts = [statement.text for statement in run]
        if role is not Role.EXPLANATION and len(own) < len(analyses):
            sentences.append(f"for {joined(_names(own, analyses))}, {'; '.join(texts)}")
        else:
            sentences += ["; ".join(texts)] if role is Role.ASSUMPTION else texts
    return sentences


def _names(own: list[Analysis], analyses: list[Analysis]) -> list[str]:
    def name(analysis: Analysis) -> str:
        title = in_prose(analysis.title)
        if all(other in own for other in analyses if other.title == analysis.title):
            return title
        if analysis.is_difference or analysis.is_pooled:
            title = f"the {'difference in' if analysis.is_difference else 'mean of'} {title}"
        if all(other in own for other in analyses if other.name == analysis.name):
            return title if analysis.name != analysis.title else f"{title} itself"
        return qualified(title, analysis.qualifiers(analyses))

    return [name(analysis) for analysis in own]


def _notes(rows: pl.DataFrame) -> list[str]:
    """What was undefined or left out."""
    noted = (
        rows.drop_nulls("note")
        .group_by("note", is_null=pl.col("estimate").is_null(), maintain_order=True)
        .len()
    )
    sentences = []
    for note, is_null, n in noted.head(_MOST_NOTES).iter_rows():
        which = "the estimate" if rows.height == 1 else f"{n:,} of the {rows.height:,} estimates"
        verb = ("was undefined", "were undefined") if is_null else ("carries the note", "carry the note")
        sentences.append(f"{which} {verb[n > 1]}: {note}")
    if others := noted["len"][_MOST_NOTES:].sum():
        sentences.append(f"other notes apply to {others:,} more")
    return sentences


def _software() -> str:
    # The version is kept in the package's own module, which imports this one.
    return f"computations used polars-agrel {sys.modules['polars_agrel'].__version__}"
