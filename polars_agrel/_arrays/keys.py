"""Sorting and numbering rows by non-negative integer keys."""

import numpy as np

from polars_agrel._arrays.segments import Array

_FEW_KEYS = 128
_HEAD = 2048


def bound(key: Array) -> int:
    """One more than the greatest key."""
    return int(key.max(initial=0)) + 1


def pack(*keys: Array) -> Array:
    """One key that sorts as the given keys do together."""
    packed = keys[0]
    for key in keys[1:]:
        size, packed_size = bound(key), bound(packed)
        if packed_size * size >= 2**63:
            packed, key = factorize(packed)[0], factorize(key)[0]
            size = bound(key)
        if packed_size == 1:
            packed = key
        else:
            packed = np.multiply(packed, size, dtype=np.int64)
            packed += key
    return packed.astype(np.int64, copy=False)


def is_sorted(*keys: Array) -> bool:
    """Whether the rows are in order of the first key, then the second, and so on."""
    falls = keys[-1][1:] < keys[-1][:-1]
    for key in reversed(keys[:-1]):
        falls &= key[1:] == key[:-1]
        falls |= key[1:] < key[:-1]
    return not falls.any()


def sort_order(key: Array) -> Array:
    """A stable argsort. Sorting each key with its index in the low bits is several times faster."""
    if is_sorted(key):
        return np.arange(len(key))
    index_bits = len(key).bit_length()
    dropped_bits = max(0, int(key.max()).bit_length() + index_bits - 63)
    order = (key >> dropped_bits).astype(np.int64, copy=False)
    order <<= index_bits
    order |= np.arange(len(key))
    order.sort()
    order &= (1 << index_bits) - 1
    if dropped_bits:
        nearly_sorted = key[order]
        if not is_sorted(nearly_sorted):
            return order[nearly_sorted.argsort(kind="stable")]
    return order


def run_heads(key: Array) -> Array:
    """True where a key differs from the one before it."""
    heads = np.ones(len(key), bool)
    np.not_equal(key[1:], key[:-1], out=heads[1:])
    return heads


def run_lengths(starts: Array, total: int) -> Array:
    return np.concatenate((starts[1:], [total]))[: len(starts)] - starts


def sum_runs(values: Array, starts: Array) -> Array:
    """Overwrites `values`. Integers wrap around, so differences of a running total stay exact."""
    totals = np.cumsum(values, out=values).take(np.concatenate((starts[1:] - 1, [len(values) - 1])))
    totals[1:] -= totals[:-1].copy()
    return totals


def is_compact(key: Array, size: int) -> bool:
    """Whether a table with a place for each possible key is cheaper than sorting."""
    return size <= 4 * len(key) + 1024


def factorize(key: Array) -> tuple[Array, Array]:
    """Number the distinct keys in order. Returns each row's number, and one row for each number."""
    size = bound(key)
    if size <= _FEW_KEYS and len(key) > 4 * _HEAD:
        # A few keys usually all turn up at once, and are then their own numbers.
        examples = factorize(key[:_HEAD])[1]
        if len(examples) == size:
            return key.astype(np.int64, copy=False), examples
    if is_compact(key, size):
        key = key.astype(np.int64, copy=False)
        row_of_key = np.full(size, -1)
        row_of_key[key] = np.arange(len(key))
        present = row_of_key >= 0
        examples = row_of_key[present]
        return key if len(examples) == size else (present.cumsum() - 1)[key], examples
    order = sort_order(key)
    heads = run_heads(key[order])
    ids = np.empty(len(key), np.int64)
    ids[order] = heads.cumsum() - 1
    return ids, order[heads]


def factorize_hashes(first: Array, second: Array) -> tuple[Array, Array]:
    """Like `factorize`, in no useful order, for a hash whose second word splits what the first confuses."""
    ids, examples = factorize(first)
    confused = np.flatnonzero(second[examples][ids] != second)
    if not len(confused):
        return ids, examples
    new_ids, new_examples = factorize(pack(ids[confused], factorize(second[confused])[0]))
    ids = ids.copy()
    ids[confused] = len(examples) + new_ids
    return ids, np.concatenate((examples, confused[new_examples]))


def count_pairs(major: Array, minor: Array, weights: Array | None = None) -> tuple[Array, Array, Array]:
    """The distinct (major, minor) pairs in order, with the count or total weight of each."""
    width = bound(minor)
    key = np.multiply(major, width, dtype=np.int64)
    key += minor
    if weights is not None:
        ids, examples = factorize(key)
        distinct, totals = key[examples], np.bincount(ids, weights, len(examples))
    elif is_compact(key, bound(key)):
        counts = np.bincount(key)
        distinct = np.flatnonzero(counts > 0)
        totals = counts[distinct]
    else:
        key.sort()
        starts = np.flatnonzero(run_heads(key))
        distinct, totals = key[starts], run_lengths(starts, len(key))
    distinct_major = distinct // width
    return distinct_major, distinct - distinct_major * width, totals


def distinct_pairs(major: Array, minor: Array) -> tuple[Array, Array]:
    width = bound(minor)
    if not is_compact(minor, size := bound(major) * width):
        return count_pairs(major, minor)[:2]
    if size <= _FEW_KEYS and len(minor) > 4 * _HEAD:
        early = distinct_pairs(major[:_HEAD], minor[:_HEAD])
        if len(early[0]) == size:
            return early
    present = np.zeros(size, bool)
    present[np.multiply(major, width, dtype=np.int64) + minor if size > width else minor.astype(np.int64)] = (
        True
    )
    return np.divmod(np.flatnonzero(present), width)


def scramble(key: Array, salt: int) -> Array:
    """Well-spread 64-bit values for small integers: the finaliser of SplitMix64."""
    mixed = (key.astype(np.uint64) * 2 + (salt + 1)) * np.uint64(0x9E3779B97F4A7C15)
    mixed = (mixed ^ (mixed >> 30)) * np.uint64(0xBF58476D1CE4E5B9)
    mixed = (mixed ^ (mixed >> 27)) * np.uint64(0x94D049BB133111EB)
    return mixed ^ (mixed >> 31)


def factorize_bags(group: Array, starts: Array, codes: Array, most_repeats: int) -> tuple[Array, Array]:
    """Like `factorize` for runs of codes: alike if in one group and the same but for order."""
    n_codes, base = bound(codes), most_repeats + 1
    if n_codes < 63 and base**n_codes < 2**62:
        counts_as_digits = sum_runs((base ** np.arange(n_codes)).take(codes), starts)
        return factorize(pack(group, factorize(counts_as_digits)[0]))
    bags, _ = factorize_hashes(*(sum_runs(scramble(codes, salt), starts) for salt in (0, 1)))
    return factorize(pack(group, bags))
