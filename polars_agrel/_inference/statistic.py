"""What a statistic must offer so that every kind of interval works for it."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, TypeAlias

from polars_agrel._arrays.segments import Array, Segments
from polars_agrel._base.caching import cached_property

if TYPE_CHECKING:
    from scipy.sparse import csr_array

Amount: TypeAlias = float | complex | Array


class Statistic(ABC):
    """One value for each group, from rows that each stand for `frequency` alike subjects."""

    groups: Segments
    """The group of each row."""
    frequency: Array
    estimate: Array
    n_subjects: Array
    """In each group, those that were rated twice or more."""
    strata: Array | None = None
    """0 or 1 for each row, where a group's subjects are two independent samples."""
    is_biased = False
    """Whether the bias in small samples can be as large as the standard error, as it is with ranks."""

    @property
    @abstractmethod
    def lowest(self) -> Array:
        """The bottom of each group's range."""

    @property
    def df(self) -> Array:
        """For a linearised error, which counts every subject that enters the estimate."""
        return self.groups.sum(self.frequency) - 1

    @property
    def highest(self) -> Array | float:
        return 1.0

    @property
    def floor(self) -> Array:
        """The least value that each group's design allows, which may be above `lowest`."""
        return self.lowest

    @abstractmethod
    def without(self, amount: Amount) -> Array:
        """For each row, its group's value once `amount` subjects of that row are deleted."""

    @abstractmethod
    def features(self) -> list[csr_array]:
        """Matrices with a column for each row, whose frequency-weighted sums decide the statistic."""

    @abstractmethod
    def from_sums(self, *sums: Array) -> Array:
        """Each group's value for each column of sums."""

    @abstractmethod
    def subset(self, groups: slice) -> Statistic:
        """The statistic for a run of groups."""

    @abstractmethod
    def fingerprints(self) -> Array:
        """A number for each row that depends on nothing but the row's content and its own group."""

    def padded(self) -> Statistic:
        """The statistic with a unanimous and a split pseudo-subject in each group."""
        raise NotImplementedError

    @property
    def step(self) -> Amount:
        """How much of each row the jackknife deletes."""
        return 1.0

    @cached_property
    def changes(self) -> Array:
        """For each row, the change for each subject deleted."""
        return (self.without(self.step) - self.estimate[self.groups.ids]) / self.step

    def slopes(self) -> Array:
        """The derivative of `without` at zero. An imaginary step gives it to full precision."""
        tiny = 1e-30
        return self.without(tiny * 1j).imag / tiny
