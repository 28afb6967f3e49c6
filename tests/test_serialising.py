"""A lazy result is a plan like any other: it can be saved, and collected elsewhere."""

import io
import pickle
import subprocess
import sys
from functools import partial

import polars as pl
import pytest
from helpers import assert_same, streamed
from test_contract import CALLS, STUDY

import polars_agrel as agrel

LAZY = CALLS | {"to_wide": partial(agrel.to_wide, raters=["A", "B"])}
FRAME = STUDY.with_columns(subject=pl.format("s{}", "subject"))


@pytest.mark.parametrize("call", LAZY.values(), ids=LAZY)
@pytest.mark.parametrize("lazy", [pl.DataFrame.lazy, streamed])
def test_a_plan_survives_pickle_and_serialize(call, lazy):
    query, want = call(lazy(FRAME), by="site"), call(FRAME, by="site")
    assert_same(pickle.loads(pickle.dumps(query)).collect(), want)
    assert_same(pl.LazyFrame.deserialize(io.BytesIO(query.serialize())).collect(), want)


def test_a_plan_is_collected_in_a_new_process():
    queries = [call(streamed(FRAME), by="site") for call in LAZY.values()]
    program = "import pickle, sys; plans = pickle.load(sys.stdin.buffer)\n"
    program += "pickle.dump([plan.collect() for plan in plans], sys.stdout.buffer)"
    done = subprocess.run([sys.executable, "-c", program], input=pickle.dumps(queries), capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    for got, query in zip(pickle.loads(done.stdout), queries, strict=True):
        assert_same(got, query.collect())
