"""The shortcuts for long arrays, against plain definitions."""

from collections import Counter

import numpy as np
import polars as pl
import pytest
from scipy.sparse import csr_array

import polars_agrel as agrel
from polars_agrel._arrays import keys
from polars_agrel._arrays.segments import Segments
from polars_agrel._base.results import gather
from polars_agrel._inference.vectors import Entries
from polars_agrel._reduction import gathering
from polars_agrel._reduction.encoding import encode, translate
from polars_agrel._reduction.partition import Partition
from polars_agrel._reduction.rows import Rows
from polars_agrel._reduction.units import Units

LONG = 20_000


@pytest.mark.parametrize("width", [1, 7, 8, 9, 32, 33, 5000])
@pytest.mark.parametrize("run", [1, 50, 3000, LONG])
def test_distinct_pairs(width, run):
    random = np.random.default_rng(width)
    major = random.integers(40, size=LONG).repeat(run)[:LONG] if run < 100 else np.arange(LONG) // run
    minor = np.minimum(random.geometric(0.6, LONG) - 1, width - 1).astype(np.int16)
    minor[-1] = width - 1
    found = keys.distinct_pairs(major.astype(np.int8), minor)
    assert list(zip(*found, strict=True)) == sorted(set(zip(major, minor, strict=True)))


@pytest.mark.parametrize("lengths", [[4] * 1000, [4] * 998 + [3, 5], [1] * 3000, [3000], [2, 1], []])
def test_runs(lengths):
    owner = np.arange(len(lengths)).repeat(lengths)
    starts = keys.run_starts(keys.run_heads(owner))
    assert keys.run_lengths(starts, len(owner)).tolist() == lengths
    if lengths:
        values = np.arange(1, len(owner) + 1)
        assert (keys.sum_runs(values.copy(), starts) == np.bincount(owner, values)).all()


@pytest.mark.parametrize("in_runs", [False, True])
@pytest.mark.parametrize("nulls", [[], [None]])
@pytest.mark.parametrize(
    ("dtype", "choices"),
    [
        (pl.Int8, [-128, 0, 127]),
        (pl.UInt8, [100, 227, 228]),
        (pl.Int16, list(range(-64, 64))),
        (pl.Int64, list(range(128))),
        (pl.Int64, [1022, 1023, 1024]),
        (pl.Int64, [-1, 0, 1]),
        (pl.Int32, [1, 2, 3]),
        (pl.Int16, list(range(0, 256, 2))),
        (pl.Int64, [-(2**63), 2 - 2**63]),
        (pl.Int64, [-(2**63), 2**63 - 1]),
        (pl.UInt64, [2**64 - 300, 2**64 - 1]),
        (pl.Int32, list(range(1000, 41_000, 2))),
    ],
)
def test_integers_are_encoded_in_order(dtype, choices, in_runs, nulls):
    picks = np.random.default_rng(0).integers(len(choices) - 1, size=LONG)
    picks = [*(np.sort(picks) if in_runs else picks), len(choices) - 1]
    values = pl.Series([choices[pick] for pick in picks] + nulls, dtype=dtype)
    (dictionary,), codes = encode([values])
    assert dictionary.equals(values.unique().sort(), check_dtypes=True)
    assert dictionary[codes.astype(np.int64)].equals(values)


@pytest.mark.parametrize("values", [[5, -3], [2**62 + 1, None], ["a", None]])
def test_many_rows_are_gathered_as_polars_does(values):
    series, rows = pl.Series(values), np.arange(30_000) % 3 // 2
    assert gather(series, rows).equals(series[rows], check_dtypes=True)


@pytest.mark.parametrize("table", [[0, 1, 2], [-1, 0, 1], [125, 126, 127], [0, 2, 1]])
def test_translation(table):
    codes, table = np.array([2, 0, 1, 1], np.int16), np.array(table, np.int8)
    assert translate(codes, table).tolist() == table[codes].tolist()


@pytest.mark.parametrize("size", [3, 16, 17, 18, 40])
def test_a_repeat_is_found_among_raters_in_any_order(size):
    raters = np.tile(np.arange(size)[::-1], 3)
    frame = pl.DataFrame({"subject": np.arange(3).repeat(size), "rater": raters, "rating": raters % 2})
    assert agrel.fleiss_kappa(frame).equals(agrel.fleiss_kappa(frame.sort("subject", "rater")))
    frame[2 * size - 1, "rater"] = size - 1
    with pytest.raises(agrel.AgrelError, match=f"1 extra in all.: subject 1 by rater {size - 1}"):
        agrel.fleiss_kappa(frame)


@pytest.mark.parametrize("prefix", ["", "patient é", "é"])
@pytest.mark.parametrize("longest", [3, 12])
def test_texts_are_encoded_in_order(prefix, longest):
    random = np.random.default_rng(longest)
    letters = ["\0", "a", "b", "é", "è", "\U0001f600"]
    texts = [
        prefix + "".join(letters[pick] for pick in random.integers(6, size=random.integers(longest + 1)))
        for _ in range(5000)
    ]
    (dictionary,), codes = encode([pl.Series(texts)])
    assert dictionary.to_list() == sorted(set(texts))
    assert dictionary[codes.astype(np.int64)].to_list() == texts


@pytest.mark.parametrize(
    ("size", "replace"), [(LONG, False), (LONG + 99, False), (LONG + 99, True), (9, True)]
)
def test_sort_order_is_stable(size, replace):
    key = np.random.default_rng(0).choice(size, LONG, replace=replace)
    key[:3000].sort()
    for own in (key, key << 46, np.sort(key)):
        order, in_order = keys.sorted_with_order(own)
        assert (order == own.argsort(kind="stable")).all()
        assert (in_order == np.sort(own)).all()


@pytest.mark.parametrize("n_codes", [1, 2, 3, 5, 6, 10, 11, 20, 21, 100])
@pytest.mark.parametrize("shortest", [1, 7])
@pytest.mark.parametrize("n_runs", [14, 3000])
def test_bags_are_alike_if_they_hold_the_same_codes(n_codes, shortest, n_runs):
    random = np.random.default_rng(n_codes)
    lengths, group = random.integers(shortest, 8, n_runs), np.arange(n_runs) * 3 // n_runs
    codes = random.choice([-1, 0, n_codes // 2, n_codes - 1], lengths.sum()).astype(np.int8)
    starts = lengths.cumsum() - lengths
    ids, examples = keys.factorize_bags(group, starts, codes, 7)
    bags = [
        (own, *sorted(run[run >= 0])) for own, run in zip(group, np.split(codes, starts[1:]), strict=True)
    ]
    assert [bags[row] for row in examples[ids]] == bags
    assert len(examples) == len(set(bags))


@pytest.mark.parametrize(
    "lengths", [[150_000], [5] * 30_000, [0, 1, 3, 0, 0, 2] * 2000, [40, 0, 25] * 200, [0, 2], [50] * 200]
)
@pytest.mark.parametrize("layout", ["consecutive", "sorted", "twice", "reversed", "shuffled"])
def test_segments_sum_and_spread_as_their_ids_say(lengths, layout):
    random, ids = np.random.default_rng(0), np.arange(len(lengths)).repeat(lengths)
    ids = {"twice": np.tile(ids, 2), "reversed": ids[::-1], "shuffled": random.permutation(ids)}.get(
        layout, ids
    )
    segments = (
        Segments.of_lengths(np.array(lengths)) if layout == "consecutive" else Segments(ids, len(lengths))
    )
    values, own = random.integers(9, size=len(ids)), random.random(len(lengths))
    assert (segments.sum(values) == np.bincount(ids, values, len(lengths))).all()
    assert (segments.lengths == np.bincount(ids, minlength=len(lengths))).all()
    assert (segments.per_item(own) == own[ids]).all()
    assert (segments.ids == ids).all()
    # Whole numbers, so that every order of adding gives the same.
    first, second = values.astype(float), random.integers(-9, 9, size=len(ids)).astype(float)
    assert (segments.dot(first, second) == np.bincount(ids, first * second, len(lengths))).all()
    assert (segments.less(first, own) == values - own[ids]).all()
    assert (first == values).all()


@pytest.mark.parametrize("n_labels", [3, 5000])
def test_a_label_that_the_sample_missed_gets_its_own_code(n_labels):
    values = pl.Series(np.random.default_rng(0).integers(n_labels, size=LONG)).cast(pl.String)
    values = values.scatter([LONG - 4, LONG - 3], ["rare", None])
    (dictionary,), codes = encode([values], in_order=False)
    assert len(dictionary) == values.n_unique()
    assert dictionary[codes.astype(np.int64)].equals(values)


def test_scattered_ids_fall_in_the_parts_of_sorted_ones():
    ids = np.random.default_rng(0).integers(10**7, size=600_000, dtype=np.int32)
    zeros = np.zeros(len(ids), np.int8)
    rows = Rows(ids, None, zeros, zeros, None, None, [], [])
    partition = Partition.choose([rows])
    assert partition.key == "subject"
    ids[:6] = np.concatenate((partition.edges, partition.edges - 1))
    expected = np.bincount(partition.edges.searchsorted(ids, "right"))
    for part, span in partition.split(rows)[1].items():
        assert (partition.edges.searchsorted(ids[span], "right") == part).sum() == expected[part]


@pytest.mark.parametrize("largest", [1, 1000])
def test_a_missing_code_adds_nothing_to_a_hash(largest):
    codes = np.array([-1, 0, largest, -1, 0])
    assert (keys.scramble_codes(codes, 0) == np.where(codes < 0, 0, keys.scramble(codes, 0))).all()


@pytest.mark.parametrize("step", [1, 10**4, 10**7])
def test_pairs_are_counted_whatever_their_range(step):
    major, minor = np.random.default_rng(0).integers(30, size=(2, 1000)) * step
    want = sorted((*pair, n) for pair, n in Counter(zip(major, minor, strict=True)).items())
    assert list(zip(*keys.count_pairs(major, minor), strict=True)) == want


def test_ids_that_fill_their_bits_stay_apart():
    frame = agrel.datasets.simulate(n_subjects=8, n_raters=6, rng=0).sample(fraction=1, shuffle=True, seed=0)
    spread_out = frame.with_columns(pl.col("subject") * 2**59)
    assert spread_out.agrel.conger_kappa().equals(frame.agrel.conger_kappa())


def test_units_that_hardly_merge_still_come_in_order_of_group():
    group, value = np.array([1, 0, 1, 0, 1]), np.array([0, 1, 2, 3, 0])
    units = Units(group, np.ones(5), np.ones(5, int), np.arange(5), np.zeros(5, int), value)
    merged, row = units.merged_across_clusters(by_rater=False)
    assert merged.group.tolist() == [0, 0, 1, 1]
    assert (merged.value[row] == value).all()
    assert merged.frequency[row].tolist() == [2, 1, 1, 1, 2]


@pytest.mark.parametrize(
    "columns",
    [
        [[0, 1]] * 4,
        [[0, 0], [0, 0], [1, 1], [1, 1]],
        [[0, 0]] * 4,
        [[0, 1], [0, 0]] * 2,
        [[0, 1, 0, 1], [], [0, 1], [0, 1]],
        [[1], [0, 1]] * 2,
    ],
)
@pytest.mark.parametrize("sets", [[[1, 1, 0, 0], [0, 0, 1, 2]], np.eye(4)])
def test_sets_of_sparse_rows_add_up_as_dense_ones(columns, sets):
    def dense(entries):
        table = np.zeros((entries.rows.n, 2))
        np.add.at(table, (entries.rows.ids, entries.columns.ids), entries.value)
        return table

    ids, rows = np.concatenate(columns).astype(int), Segments.of_lengths(np.array(list(map(len, columns))))
    entries = Entries(rows, Segments(ids, 2), 2.0 ** np.arange(len(ids)))
    assert (dense(entries.added_up(csr_array(np.array(sets)))) == sets @ dense(entries)).all()


@pytest.mark.parametrize(("pool", "is_merged"), [(4, True), (12, True), (3000, False)])
def test_only_a_crowd_is_spared_the_search_for_alike_subjects(pool, is_merged, monkeypatch):
    verdicts, judge = [], gathering._seem_all_different
    monkeypatch.setattr(
        gathering, "_seem_all_different", lambda units: verdicts.append(judge(units)) or verdicts[-1]
    )
    frame = agrel.datasets.simulate(n_subjects=LONG, n_raters=4, rater_pool=pool, rng=0)
    found = frame.agrel.conger_kappa(ci=None)["estimate"].item()
    # A bootstrap always merges.
    want = frame.agrel.conger_kappa(ci="bootstrap", n_resamples=2)["estimate"].item()
    assert found == pytest.approx(want, rel=1e-12)
    assert verdicts == [not is_merged]
