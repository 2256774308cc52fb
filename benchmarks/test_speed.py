"""Time every contender of every case with pytest-benchmark. Run it through `python -m benchmarks`."""

import os
import time
import warnings
from functools import lru_cache

import pytest
from threadpoolctl import threadpool_limits

import fastaeg
from benchmarks.case import Case, Run
from benchmarks.cases import CASES

_SECONDS_EACH = 0.2
# Contenders take turns, so that a slow spell of the machine does not fall on one of them alone.
_TURNS = 6

os.environ["RAYON_NUM_THREADS"] = "1"  # sonara, which is only ever timed on one thread
_slow = set()


@lru_cache(maxsize=1)
def built(case: Case):
    return case.build(*case.arguments)


@pytest.mark.parametrize(
    ("case", "contender"),
    [
        pytest.param(case, who, id=f"{case.table}:{case.name}:{who}:{turn}")
        for case in CASES
        for turn in range(_TURNS)
        for who in case.contenders
    ],
)
def test_speed(benchmark, case, contender):
    if (case, contender) in _slow:
        pytest.skip("one run is long enough")
    warnings.simplefilter("ignore")
    fastaeg.set_num_threads(case.threads)
    run = built(case)[contender]
    call, count, is_warm = run if isinstance(run, Run) else Run(run)
    benchmark.extra_info.update(
        table=case.table, case=case.name, contender=contender, count=count, flops=case.flops
    )
    with threadpool_limits(case.threads):
        time.sleep(0.15)  # the last contender's threads spin for a while
        start = time.perf_counter()
        if not is_warm:
            call()
        rounds = 1 if is_warm else int(_SECONDS_EACH / (time.perf_counter() - start))
        benchmark.pedantic(call, rounds=min(max(rounds, 1), 1000))
    if benchmark.stats["min"] > 3:
        _slow.add((case, contender))
