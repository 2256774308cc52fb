"""Time every contender of every case with pytest-benchmark. Run it through `python -m benchmarks`."""

import time
import warnings
from functools import lru_cache

import pytest
from threadpoolctl import threadpool_limits

import fastaeg
from benchmarks.case import Case, Run
from benchmarks.cases import CASES

_SECONDS_EACH = 1.0


@lru_cache(maxsize=1)
def built(case: Case):
    return case.build(*case.arguments)


@pytest.mark.parametrize(
    ("case", "contender"),
    [
        pytest.param(case, who, id=f"{case.table}:{case.name}:{who}")
        for case in CASES
        for who in case.contenders
    ],
)
def test_speed(benchmark, case, contender):
    warnings.simplefilter("ignore")
    fastaeg.set_num_threads(case.threads)
    run = built(case)[contender]
    call, count = run if isinstance(run, Run) else Run(run)
    with threadpool_limits(case.threads):
        time.sleep(0.2)  # the last contender's threads spin for a while
        start = time.perf_counter()
        call()
        rounds = int(_SECONDS_EACH / (time.perf_counter() - start))
        benchmark.extra_info.update(
            table=case.table, case=case.name, contender=contender, count=count, flops=case.flops
        )
        benchmark.pedantic(call, rounds=min(max(rounds, 3), 2000))
