import multiprocessing
import os
import sys
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import fastaeg
from fastaeg import parallel
from fastaeg.errors import InputError


@pytest.fixture(autouse=True)
def three_threads():
    parallel.set_num_threads(3)
    yield
    parallel.set_num_threads(None)


@pytest.mark.parametrize("rows", [0, 1, 64, 65, 100_001])
@pytest.mark.parametrize("work", [1, 1e4, 1e9])
def test_blocks_cover_every_row_once(rows, work):
    blocks = parallel.row_blocks(rows, work)
    assert [row for block in blocks for row in range(rows)[block]] == list(range(rows))
    assert len(blocks) <= 32


def test_results_keep_their_order_when_calls_nest():
    def inner(n):
        return sum(parallel.spread(abs, range(n)))

    expected = [n * (n - 1) // 2 for n in range(50)]
    assert parallel.spread(inner, range(50)) == list(parallel.batch(inner, range(50))) == expected


def test_threads_really_run_together():
    barrier = threading.Barrier(3, timeout=30)
    assert sorted(parallel.spread(lambda _: barrier.wait(), range(3))) == [0, 1, 2]


def test_a_busy_pool_keeps_nothing_of_finished_work():
    free, data = threading.Event(), np.zeros(4)
    for _ in range(3):
        parallel._executor().submit(free.wait)
    references = [weakref.ref(one) for one in (data, *parallel.spread(data.repeat, [1, 2]))]
    del data
    alive = [reference() is not None for reference in references]
    free.set()
    assert alive == [False] * 3


def test_an_error_in_any_block_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        parallel.spread(lambda n: 1 / (n - 17), range(40))


def test_a_wrong_thread_count_is_refused(monkeypatch):
    with pytest.raises(InputError, match="got 0"):
        parallel.set_num_threads(0)
    parallel.set_num_threads(None)
    monkeypatch.setenv("FASTAEG_NUM_THREADS", "many")
    with pytest.raises(InputError, match="FASTAEG_NUM_THREADS"):
        parallel.get_num_threads()


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_predictions_are_the_same_from_any_thread_or_forked_child(examples):
    path = examples / "happy.ogg"
    expected = fastaeg.predict(path).valence
    with multiprocessing.get_context("fork").Pool(2) as children:
        found = children.map_async(fastaeg.predict, [path] * 2).get(timeout=120)
    with ThreadPoolExecutor(4) as threads:
        found += threads.map(fastaeg.predict, [path] * 4)
    parallel.set_num_threads(1)
    assert {emotion.valence for emotion in [*found, fastaeg.predict(path)]} == {expected}


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks workers")
def test_forked_batches_keep_their_order_and_report_a_killed_worker(monkeypatch):
    monkeypatch.setattr(parallel, "_may_fork", True)
    found = list(parallel.batch(lambda n: (n, os.getpid()), range(20), warm_up=list))
    assert [n for n, pid in found if pid != os.getpid()] == list(range(20))
    with pytest.raises(ChildProcessError, match="was killed"):
        list(parallel.batch(os._exit, range(3), warm_up=list))
