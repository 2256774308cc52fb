"""The only module that starts threads.

Work is cut into blocks by its size alone and merged in order, so results never depend on the thread count.
"""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from numbers import Integral
from typing import TypeVar

from fastaeg.errors import InputError

Item = TypeVar("Item")
Result = TypeVar("Result")

# About 100 microseconds of kernel time: less than that does not repay waking a thread.
_BLOCK_WORK = 4_000_000
_ROW_MULTIPLE = 64

_threads: int | None = None
_pool: ThreadPoolExecutor | None = None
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
    worthwhile = max(min(int(rows * work_per_row / _BLOCK_WORK), most), 1)
    count = 1 << (worthwhile.bit_length() - 1)
    size = max(-(-rows // (count * _ROW_MULTIPLE)), 1) * _ROW_MULTIPLE
    return [slice(start, min(start + size, rows)) for start in range(0, max(rows, 1), size)]


def spread(function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """Return `[function(item) for item in items]`, with idle threads helping the caller."""
    helpers = min(_available_threads(), len(items)) - 1
    if helpers <= 0:
        return [function(item) for item in items]
    results: dict[int, Result] = {}
    waiting = deque(enumerate(items))

    def drain() -> None:
        try:
            while True:
                try:
                    index, item = waiting.popleft()
                except IndexError:
                    return
                results[index] = function(item)
        finally:
            waiting.clear()

    futures = [_executor().submit(drain) for _ in range(helpers)]
    drain()
    for future in futures:
        if not future.cancel():
            future.result()
    return [results[index] for index in range(len(items))]


def batch(function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """Yield `function(item)` in order, working a bounded distance ahead. For long jobs such as files."""
    threads = _available_threads()
    if threads == 1:
        yield from map(function, items)
        return
    pending: deque[Future[Result]] = deque()
    try:
        for item in items:
            pending.append(_executor().submit(function, item))
            if len(pending) >= 4 * threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        for future in pending:
            future.cancel()
