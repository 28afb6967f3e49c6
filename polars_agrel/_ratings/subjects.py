"""Subject keys that hold across batches, in the fewest bytes that the ids allow."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from polars_agrel._arrays.keys import run_heads
from polars_agrel._arrays.segments import Array
from polars_agrel._ratings.batches import NARROW_SPAN, RUNS_PAY_BELOW, Batch


@dataclass(frozen=True)
class SubjectKeys:
    offset: int | None = None
    """Set where integer ids span so little that four bytes hold each, less this."""
    run_numbers: list[Array] | None = None
    """Set where hashed ids each come in a single run: for each batch, the numbers of its runs."""
    run_hashes: Array | None = None

    @classmethod
    def choose(cls, batches: list[Batch]) -> SubjectKeys:
        filled = [batch for batch in batches if batch.height and batch.subject]
        if filled and all(batch.subject[0].dtype == np.int32 for batch in filled):
            offsets = [batch.subject_offset for batch in filled]
            return cls(offset=min(offsets)) if max(offsets) - min(offsets) < NARROW_SPAN else cls()
        n_runs = sum(len(batch.subject[0]) for batch in filled)
        if n_runs >= RUNS_PAY_BELOW * sum(batch.height for batch in filled):
            return cls()
        first, second = (np.concatenate([batch.subject[word] for batch in batches]) for word in (0, 1))
        # A run may go on in the next batch.
        heads = run_heads(first) | run_heads(second)
        hashes = first[heads]
        if not run_heads(np.sort(hashes)).all():
            return cls()
        ends = np.cumsum([len(batch.subject[0]) for batch in batches])
        numbers = heads.cumsum(dtype=np.int32 if n_runs < NARROW_SPAN else np.int64)
        return cls(run_numbers=np.split(numbers, ends[:-1]), run_hashes=hashes)

    def of_rows(self, batch: Batch, number: int) -> list[Array]:
        """One word for each row, or two if it is a hash."""
        if self.run_numbers is not None:
            words = [self.run_numbers[number]]
        elif self.offset is not None:
            words = [batch.subject[0].astype(np.int32, copy=False)]
            words[0] += batch.subject_offset - self.offset if batch.height else 0
        else:
            first, *rest = batch.subject
            first = first.astype(np.int64, copy=False)
            words = [first + batch.subject_offset if batch.subject_offset else first, *rest]
        return words if batch.runs is None else [word.repeat(batch.runs) for word in words]

    def first_words(self, keys: Array) -> Array:
        """Back from keys to the integer id, or to the first word of the hash."""
        if self.run_hashes is not None:
            return self.run_hashes[keys - 1]
        return keys.astype(np.int64) + (self.offset or 0)
