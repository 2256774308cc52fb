"""The only module that starts threads or processes.

Work is cut into blocks by its size alone and merged in order, so results never depend on the thread count.
"""

import math
import os
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Executor, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from itertools import pairwise
from numbers import Integral
from typing import Any, Protocol, TypeVar, cast

from fastaeg.errors import InputError

Item = TypeVar("Item")
Result = TypeVar("Result")
Result_co = TypeVar("Result_co", covariant=True)

# n blocks need n**2 times this much work, about 50 microseconds, to repay their overhead and waking threads.
_BLOCK_WORK = 2_000_000
_ROW_MULTIPLE = 32

_threads: int | None = None
_pool: ThreadPoolExecutor | None = None
_may_fork = False
_local = threading.local()


def set_num_threads(n: int | None) -> None:
    """Set how many threads fastaeg uses.

    `None` restores the default: FASTAEG_NUM_THREADS, else OMP_NUM_THREADS (which joblib sets in its
    workers), else every core that the process may use.
    """
    global _threads, _pool
    if n is not None and (not isinstance(n, Integral) or n < 1):
        raise InputError(f"The number of threads must be a whole number, 1 or more; got {n!r}.")
    _threads, _pool = n, None


def get_num_threads() -> int:
    """Return how many threads fastaeg uses."""
    global _threads
    if _threads is None:
        _threads = _default_threads()
    return _threads


def _default_threads() -> int:
    if setting := os.environ.get("FASTAEG_NUM_THREADS"):
        if not setting.isdecimal() or int(setting) < 1:
            raise InputError(f"FASTAEG_NUM_THREADS must be a whole number, 1 or more; got {setting!r}.")
        return int(setting)
    if (setting := os.environ.get("OMP_NUM_THREADS", "")).isdecimal():
        return max(int(setting), 1)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _mark_worker() -> None:
    _local.is_worker = True


@contextmanager
def _on_this_thread(name: str, value: object) -> Iterator[None]:
    before = getattr(_local, name, None)
    setattr(_local, name, value)
    try:
        yield
    finally:
        setattr(_local, name, before)


def stay_serial() -> AbstractContextManager[None]:
    """Within this block, this thread hands no work to others."""
    return _on_this_thread("is_worker", True)


def batches_on(
    remote: Callable[[Callable[[Any], Any], Iterable[Any]], Iterator[Any]],
) -> AbstractContextManager[None]:
    """Within this block, this thread's batches without side effects go to `remote`, which acts as `map`."""
    return _on_this_thread("remote", remote)


def _available_threads() -> int:
    # Workers stay serial: the cores are taken, and waiting on their own pool could deadlock.
    return 1 if getattr(_local, "is_worker", False) else get_num_threads()


def _executor() -> ThreadPoolExecutor:
    global _pool
    pool = _pool or ThreadPoolExecutor(get_num_threads(), "fastaeg", initializer=_mark_worker)
    _pool = pool
    return pool


def _forget_pool() -> None:
    global _pool
    _pool = None


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_pool)


def row_blocks(rows: int, work_per_row: float, *, most: int = 32) -> list[slice]:
    """Cut `rows` into at most `most` blocks. Work is counted in vectorised multiply-adds."""
    if rows * work_per_row < 4 * _BLOCK_WORK:
        return [slice(0, rows)]
    worthwhile = max(min(math.isqrt(int(rows * work_per_row / _BLOCK_WORK)), most), 1)
    count = 1 << (worthwhile.bit_length() - 1)
    edges = [rows * i // (count * _ROW_MULTIPLE) * _ROW_MULTIPLE for i in range(count)]
    return [slice(start, stop) for start, stop in pairwise([*edges, rows]) if start < stop]


def spread(function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """Return `[function(item) for item in items]`, with idle threads helping the caller."""
    if len(items) < 2 or (helpers := min(_available_threads(), len(items)) - 1) == 0:
        return list(map(function, items))
    # A cancelled helper stays in a busy pool's queue, so it may reach the work only through these two.
    results: dict[int, Result] = {}
    waiting = deque((index, function, item) for index, item in enumerate(items))

    def drain() -> None:
        try:
            while True:
                try:
                    index, job, item = waiting.popleft()
                except IndexError:
                    return
                results[index] = job(item)
        finally:
            waiting.clear()

    futures = [_executor().submit(drain) for _ in range(helpers)]
    drain()
    for future in futures:
        if not future.cancel():
            future.result()
    return [results.pop(index) for index in range(len(items))]


def allow_forking() -> None:
    """Let `batch` use processes. That is a program's choice, so only the command calls this."""
    global _may_fork
    _may_fork = sys.platform == "linux"


def batch(
    function: Callable[[Item], Result], items: Iterable[Item], *, warm_up: Callable[[], object] | None = None
) -> Iterator[Result]:
    """Yield `function(item)` in order, working a bounded distance ahead. For long jobs such as files.

    Decoding takes the GIL for every packet, which holds threads back. Giving `warm_up` says that `function`
    has no side effects and its results can be pickled, so it may run in forked processes, after `warm_up()`
    here, or on a cluster.
    """
    workers = _available_threads()
    if warm_up is not None and (remote := getattr(_local, "remote", None)):
        yield from remote(function, items)
    elif workers > 1 and warm_up is not None and _may_fork and len(items := (listed := list(items))) > 1:
        warm_up()
        with _forked(partial(_nth, function, listed), min(workers, len(listed))) as processes:
            try:
                yield from in_order(lambda i: processes.submit(_run_job, i), range(len(listed)), 4 * workers)
            except BrokenExecutor as error:
                raise ChildProcessError(
                    "a worker process was killed, perhaps for lack of memory; with -j 1 the file at fault shows"
                ) from error
    elif workers > 1:
        threads = _executor()
        yield from in_order(lambda item: threads.submit(function, item), items, 4 * workers)
    else:
        yield from map(function, items)


class Pending(Protocol[Result_co]):
    def result(self) -> Result_co: ...

    def cancel(self) -> object: ...


def in_order(
    submit: Callable[[Item], Pending[Result]], items: Iterable[Item], ahead: int
) -> Iterator[Result]:
    """Yield the items' results in order, with at most `ahead` submitted and not yet yielded."""
    pending: deque[Pending[Result]] = deque()
    try:
        for item in items:
            pending.append(submit(item))
            if len(pending) >= ahead:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        for future in pending:
            future.cancel()


def _nth(function: Callable[[Item], Result], items: Sequence[Item], index: int) -> Result:
    return function(items[index])


def _forked(job: Callable[[int], object], count: int) -> Executor:
    import multiprocessing
    from concurrent.futures import ProcessPoolExecutor

    sys.stdout.flush()  # or each child would print what is buffered again
    return ProcessPoolExecutor(count, multiprocessing.get_context("fork"), _start_process, (job,))


def _start_process(job: Callable[[int], object]) -> None:
    import multiprocessing

    def follow_parent() -> None:
        cast(Any, multiprocessing.parent_process()).join()
        os._exit(1)

    _mark_worker()
    _local.job = job
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Ctrl-C ends a child at once, and without a traceback
    threading.Thread(target=follow_parent, daemon=True).start()


def _run_job(index: int) -> Any:
    return _local.job(index)
