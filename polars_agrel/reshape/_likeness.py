"""Which columns of a sheet neither track the raters nor use their scale.

Failing to track is not enough, for agreement may be poor and a rater careless. Being off the scale is
not enough either, for a rater may be biased. The thresholds were set by the simulations in the tests.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import fdtri, gammaln, stdtrit

from polars_agrel._arrays.segments import Array
from polars_agrel._ratings.summary_lines import rounding_step
from polars_agrel.reshape._cells import EMPTY, Cells

# The pair that shows the scale is sought among so many of the fullest columns.
_CONTENDERS = 16
_LEAST_OVERLAP = 4
_TRACKS = 0.5
_AGREES = 0.3
_MANY_VALUES = 12
# How rarely luck may set a real rater so far apart, over all the columns of a sheet.
_BY_LUCK = 4e-3


class _Panel(NamedTuple):
    """The columns that are most surely raters."""

    members: list[int]
    tracking: float
    """Of its best pair, or 0 if luck could explain that."""


def unlike_raters(cells: Cells) -> list[int]:
    filled = np.count_nonzero(cells.labels != EMPTY, axis=0)
    used = [place for place in np.argsort(-filled, kind="stable").tolist() if filled[place]]
    if len(used) < 2:
        return []
    panel = _find_panel(cells, used[:_CONTENDERS])
    raters = cells.columns(panel.members)
    luck = _BY_LUCK / len(used)
    scale = _Scale(raters)
    is_rated = (raters.labels != EMPTY).any(axis=1)
    strays = []
    for place in sorted(set(used) - set(panel.members)):
        column = cells.columns([place])
        n_shared = int(np.count_nonzero((column.labels[:, 0] != EMPTY) & is_rated))
        if scale.is_of_another_kind(column):
            strays.append(place)
        elif (needed := _tracking_needed(column, n_shared, scale, panel, luck)) is not None:
            strays += [place] * bool(_tracking(column, raters) < needed)
    return strays


def _tracking_needed(
    column: Cells, n_shared: int, scale: "_Scale", panel: _Panel, luck: float
) -> float | None:
    """How well the column must track the panel to pass for a rater; None if it passes anyway."""
    if scale.is_far_from(column, luck):
        return max(_TRACKS, 0.7 * panel.tracking)
    if not panel.tracking or n_shared < _LEAST_OVERLAP:
        return None
    if scale.differs_from(column, luck) or _comes_in_blocks(column, luck):
        return _TRACKS * panel.tracking
    # A careless rater's heading would be like the other raters'.
    if panel.tracking > 0.6 and column.is_set_apart[0] and n_shared >= 2 * _LEAST_OVERLAP:
        return 0.4 * panel.tracking
    # A noisy rater overruns the scale too, but tracks a little.
    if panel.tracking > 0.7 and scale.is_overrun_by(column, luck):
        return 0.4 - 1.3 / n_shared**0.5
    return None


def _comes_in_blocks(column: Cells, luck: float) -> bool:
    """Whether equal values stand together, as those of a site or a batch do."""
    labels = column.labels[column.labels != EMPTY]
    sizes = np.unique(labels, return_counts=True)[1]
    log_chance = gammaln(len(sizes) + 1) + gammaln(sizes + 1).sum() - gammaln(len(labels) + 1)
    return bool(np.count_nonzero(np.diff(labels)) == len(sizes) - 1 and log_chance < np.log(luck))


def _find_panel(cells: Cells, contenders: list[int]) -> _Panel:
    tracking, similarity, overlap = _compare(cells.columns(contenders))
    np.fill_diagonal(overlap, 0)
    assured = np.maximum(tracking - 1 / np.sqrt(np.maximum(overlap, 1)), 0)
    score = np.where(np.eye(len(contenders)), -1, 2 * assured + similarity)
    pair = np.unravel_index(score.argmax(), score.shape)
    has_numbers = np.count_nonzero(~np.isnan(cells.numbers[:, contenders]), axis=0) > 0
    seed = max(pair, key=lambda place: (similarity[place].sum().round(6), has_numbers[place]))
    best = float(tracking[pair])
    fishers_z = np.arctanh(np.clip(best, 0, 0.999)) * np.sqrt(max(overlap[pair] - 3, 0))
    agrees = best >= _AGREES and fishers_z > 1 + np.sqrt(4 * np.log(len(contenders)))
    is_member = similarity[seed] >= 0.5
    if agrees:
        is_member &= tracking[list(pair)].mean(axis=0) >= 0.7 * best
    is_member[seed] = True
    return _Panel([contenders[place] for place in np.flatnonzero(is_member)], best if agrees else 0.0)


def _compare(cells: Cells) -> tuple[Array, Array, Array]:
    """For each two columns: kappa or correlation, likeness of their distributions, and rows in common."""
    labels = cells.labels.T
    is_filled = labels != EMPTY
    overlap = is_filled.astype(float) @ is_filled.T
    matches = np.array([np.count_nonzero((labels == one) & (one != EMPTY), axis=1) for one in labels])
    _, codes = np.unique(labels[is_filled], return_inverse=True)
    each = np.split(codes, is_filled.sum(axis=1).cumsum()[:-1])
    shares = np.array([np.bincount(one, minlength=codes.max() + 1) / len(one) for one in each])
    chance = shares @ shares.T
    kappa = _ratio(_ratio(matches, overlap) - chance, 1 - chance)
    shared = np.array([np.minimum(shares, one).sum(axis=1) for one in shares])

    is_number = ~np.isnan(cells.numbers)
    n_numbers = is_number.sum(axis=0)
    mean = _ratio(np.nansum(cells.numbers, axis=0), n_numbers)
    centred = np.nan_to_num(cells.numbers - mean)
    squares = (centred**2).T @ is_number
    correlation = _ratio(centred.T @ centred, np.sqrt(squares * squares.T))
    sd = np.sqrt(_ratio(np.diag(squares), n_numbers))
    # Lin's accuracy: 1 for equal means and spreads.
    accuracy = _ratio(2 * np.outer(sd, sd), np.add.outer(sd**2, sd**2) + np.subtract.outer(mean, mean) ** 2)
    tracking = np.where(overlap >= _LEAST_OVERLAP, np.maximum(kappa, correlation), 0)
    return tracking, np.maximum(shared, accuracy), overlap


def _ratio(above: Array, below: Array) -> Array:
    return np.divide(above, below, out=np.zeros(np.shape(above)), where=below > 0)


def _tracking(column: Cells, raters: Cells) -> float:
    """With the first rating in each row, or with the mean rating."""
    is_filled = raters.labels != EMPTY
    first = raters.labels[np.arange(len(is_filled)), is_filled.argmax(axis=1)]
    n_numbers = np.count_nonzero(~np.isnan(raters.numbers), axis=1)
    mean = np.where(n_numbers > 0, _ratio(np.nansum(raters.numbers, axis=1), n_numbers), np.nan)
    pair = column._replace(
        numbers=np.column_stack((column.numbers, mean)), labels=np.column_stack((column.labels, first))
    )
    return float(_compare(pair)[0][0, 1])


class _Scale:
    """The values that the panel uses."""

    def __init__(self, raters: Cells) -> None:
        self.labels, self.uses = np.unique(raters.labels[raters.labels != EMPTY], return_counts=True)
        self.numbers = np.sort(_numbers(raters))
        self.size = int(self.uses.sum())
        self.is_numeric = 2 * len(self.numbers) > self.size
        self.step = rounding_step(self.numbers)
        each = [values for column in raters.numbers.T if len(values := column[~np.isnan(column)])]
        self.means, self.spreads = [values.mean() for values in each], [values.std() for values in each]
        self.per_rater = self.size / raters.labels.shape[1]

    def is_of_another_kind(self, column: Cells) -> bool:
        """Words among numbers, numbers among words, or words that no rater uses."""
        labels = column.labels[column.labels != EMPTY]
        is_foreign = ~np.isin(labels, self.labels)
        if self.is_numeric:
            is_word = np.isnan(column.numbers[column.labels != EMPTY])
            return bool(np.mean(is_word & is_foreign) > 0.8)
        if is_foreign.mean() < 0.8:
            return False
        # Good and Turing's chance that a rating is a label not seen so far.
        novelty = (np.count_nonzero(self.uses == 1) + 1) / (self.size + 2)
        is_remark = novelty < 0.15 and len(labels) <= self.per_rater / 4
        is_numeric = len(_numbers(column)) == len(labels) and not len(self.numbers)
        return bool(is_numeric or is_remark or (2 * novelty) ** is_foreign.sum() < _BY_LUCK / 10)

    def is_far_from(self, column: Cells, luck: float) -> bool:
        """Further than bias would take a rater, even if the others do not agree either."""
        if not self.is_numeric:
            return self._leaves_out(column, 0.6, luck, constant_only=True)
        values = _numbers(column)
        if not len(values):
            return False
        for widened, share, bar in ((True, 0.4, 10 * luck), (False, 0.8, luck / 1000)):
            beyond = int(self._is_outside(values, self.numbers, widened).sum())
            if beyond >= share * len(values) and _luck_of_a_run(beyond, len(values), len(self.numbers)) < bar:
                return True
        is_much_narrower = self._is_outside(self.numbers, values, widened=True).mean() >= 0.6
        is_narrow = is_much_narrower or np.ptp(values) == 0
        return bool(is_narrow) and self._leaves_out(column, 0.6, luck)

    def differs_from(self, column: Cells, luck: float) -> bool:
        """Unlike a careless rater, who picks from the scale evenly or as often as the others do."""
        values = _numbers(column)
        if not self.is_numeric or len(values) < 2 * _LEAST_OVERLAP:
            return self._leaves_out(column, 0.2, luck)
        if abs(np.mean(values % 1 == 0) - np.mean(self.numbers % 1 == 0)) > 0.7:
            return True
        if len(self.labels) <= _MANY_VALUES:
            return self._leaves_out(column, 0.2, luck)
        middle = (self.numbers[0] + self.numbers[-1]) / 2
        shift = min(abs(values.mean() - centre) for centre in (*self.means, middle))
        error = values.std(ddof=1) / np.sqrt(len(values))
        is_shifted = shift > max(0.8 * self.numbers.std(), -stdtrit(len(values) - 1, luck) * error)
        least_ratio = min(0.4, fdtri(len(values) - 1, 4 * len(values), luck))
        return bool(is_shifted or values.var() < least_ratio * min(self.spreads) ** 2)

    def is_overrun_by(self, column: Cells, luck: float) -> bool:
        """Whether many of the column's values lie past the ends of a scale that is well sampled."""
        values = _numbers(column)
        if not self.is_numeric or len(values) < 5 * _LEAST_OVERLAP:
            return False
        beyond = int(self._is_outside(values, self.numbers).sum())
        is_significant = _luck_of_a_run(beyond, len(values), len(self.numbers)) < luck
        return is_significant and beyond >= (0.15 if len(self.labels) > _MANY_VALUES else 0.3) * len(values)

    def _leaves_out(self, column: Cells, share: float, luck: float, constant_only: bool = False) -> bool:
        """Whether the column avoids a part of the scale that holds at least `share` of the ratings."""
        if self.is_numeric:
            values = _numbers(column)
            if not len(values):
                return False
            inside = self.numbers[~self._is_outside(self.numbers, values)]
            n_inside, size = len(inside), len(self.numbers)
            low, high = max(values.min(), self.numbers[0]), min(values.max(), self.numbers[-1])
            covered = max(high - low + self.step, 0) / (np.ptp(self.numbers) + self.step)
        else:
            values = column.labels[column.labels != EMPTY]
            if constant_only and np.ptp(values):
                return False
            is_used = np.isin(self.labels, values)
            n_inside, size, covered = self.uses[is_used].sum(), self.size, is_used.mean()
        as_the_others = _luck_of_a_run(size - n_inside, size, len(values))
        return bool(n_inside <= (1 - share) * size and max(as_the_others, covered ** len(values)) < luck)

    def _is_outside(self, values: Array, others: Array, widened: bool = False) -> Array:
        margin = max(np.ptp(others), 2 * self.step) if widened else 0
        return (values < others.min() - margin) | (values > others.max() + margin)


def _numbers(cells: Cells) -> Array:
    return cells.numbers[~np.isnan(cells.numbers)]


def _luck_of_a_run(run: int, own: int, others: int) -> float:
    """The chance that `run` given places in a shuffle of `own` and `others` values all go to the former."""
    total = own + others
    return float(
        np.exp(gammaln(own + 1) - gammaln(own - run + 1) - gammaln(total + 1) + gammaln(total - run + 1))
    )
