"""A coefficient without each rater in turn, by updating its sums instead of starting again.

The scale stays as it is with all raters, so that a change is due to the rater's ratings alone.
"""

from dataclasses import replace

import numpy as np

from polars_agrel._arrays.keys import count_pairs, factorize, factorize_bags, pack
from polars_agrel._arrays.segments import Array, Segments, blocks, sparse
from polars_agrel._base import size_limits
from polars_agrel._ratings.model import Ratings
from polars_agrel._ratings.units import Units
from polars_agrel.categorical.chance import Agreement
from polars_agrel.categorical.conger import Conger
from polars_agrel.categorical.measure import Measure
from polars_agrel.categorical.rater_shares import Removal


def without_each_rater(ratings: Ratings, measure: Measure, member: Array) -> Array:
    """A value for each entry of the roster. `member` is the entry for each paired rating."""
    if not len(member):
        return np.full(len(ratings.roster[0]), np.nan)
    if not measure.by_rater:
        return _from_updated_sums(ratings, measure, member)
    conger = measure.statistic(ratings)
    assert isinstance(conger, Conger)
    disagreement = 1 - _from_updated_sums(ratings, replace(measure, model=Agreement), member)
    group = ratings.roster[0]
    chance = conger.chance[group]
    chance[np.unique(member)] = _conger_chance(conger)
    return conger.combine(disagreement, np.ones(len(group)), disagreement > 0, chance, conger.chance[group])


def _from_updated_sums(ratings: Ratings, measure: Measure, member: Array) -> Array:
    """Each of a rater's subjects moves from its own profile to that profile less one rating."""
    units = ratings.units.paired
    whole, examples = factorize_bags(units.group, units.starts, units.value, int(units.size.max()))
    profiles = replace(units.take(examples), frequency=np.bincount(whole, units.frequency))
    whole = whole[units.rows.ids]

    stays_paired = np.flatnonzero(units.size[units.rows.ids] > 2)
    lesser, examples = factorize(pack(whole[stays_paired], units.value[stays_paired]))
    removed = stays_paired[examples]
    owner = units.rows.ids[removed]
    size_limits.PAIRS.check(
        units.size[owner].sum(), "`rater_summary`", "leave out the subjects with the most ratings"
    )
    reduced = units.take(owner)
    keep = np.ones(len(reduced.value), bool)
    keep[reduced.starts + removed - units.starts[owner]] = False
    reduced = replace(reduced.where(keep), frequency=np.zeros(len(owner)))

    both = Units.concatenate([profiles, reduced])
    statistic = measure.statistic(replace(ratings, units=both, inherited_scales=ratings.scales))
    roster = Segments(ratings.roster[0], ratings.n_groups)
    place = roster.positions[member]
    moves = sparse(
        np.concatenate((-units.row_frequency, units.row_frequency[stays_paired])),
        np.concatenate((place, place[stays_paired])),
        np.concatenate((whole, len(profiles.size) + lesser)),
        (int(roster.lengths.max()), len(both.size)),
    )
    features = statistic.features()
    sums, transposed = (
        [matrix @ both.frequency for matrix in features],
        [matrix.T.tocsr() for matrix in features],
    )
    values = np.empty(len(roster.ids))
    # A column for each place in the roster serves that place's rater in every group at once.
    for places in blocks(np.full(moves.shape[0], sum(map(len, sums)))):
        changes = [(moves[places] @ matrix).T.toarray(order="C") for matrix in transposed]
        found = statistic.from_sums(
            *(total[:, None] + change for total, change in zip(sums, changes, strict=True))
        )
        chosen = np.flatnonzero((roster.positions >= places.start) & (roster.positions < places.stop))
        values[chosen] = found[roster.ids[chosen], roster.positions[chosen] - places.start]
    return values


def _conger_chance(conger: Conger) -> Array:
    """Without a rater, their ratings go, and so does the other rating of each subject that had two."""
    shares, votes = conger.shares, conger.shares.votes
    of_two = np.flatnonzero(conger.profiles.size[votes.profiles.ids] == 2)
    partner = of_two + 1 - 2 * votes.profiles.positions[of_two]
    rater, tally, amount = count_pairs(
        np.concatenate((shares.tallies.ids, votes.rater[of_two])),
        np.concatenate((np.arange(len(shares.count)), shares.tally_of_vote[partner])),
        np.concatenate((shares.count, conger.frequency[votes.profiles.ids[of_two]])),
    )
    return Removal(shares, shares.raters.ids, Segments(rater, shares.tallies.n), tally, amount).mean_distance
