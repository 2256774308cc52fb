"""Analyse files on a Dask cluster whose workers see them at the same paths."""

import os
import stat
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from copy import copy
from functools import partial
from importlib import import_module
from typing import Any

import fastaeg
from fastaeg.audio.source import AudioSource
from fastaeg.errors import AudioError, MissingExtraError
from fastaeg.parallel import batches_on, in_order
from fastaeg.workers import ClusterError, Parcel, require_version

__all__ = ["ClusterError", "on_cluster"]

CONNECT_SECONDS = 5.0
# Long enough for a killed worker to restart, or for an adaptive cluster to start one.
NO_WORKER_SECONDS = 60.0
_LEAST_AHEAD = 32
# The coarsest clock of a file system in use, FAT's.
_MTIME_SECONDS = 2.0

Stamp = tuple[int, float]


@contextmanager
def on_cluster(address: str | None) -> Iterator[None]:
    """Within this block, scans and training analyse files through the Dask scheduler at `address`, if any.

    Example:
        with on_cluster("tcp://scheduler.example:8786"):
            fastaeg.Library().scan("/mnt/music")
    """
    if address is None:
        yield
        return
    with _connect(address) as client:
        _check_versions(client)
        with batches_on(partial(_map, client)):
            yield


@contextmanager
def _connect(address: str) -> Iterator[Any]:
    try:
        distributed = import_module("distributed")
    except ImportError as error:
        raise MissingExtraError("A cluster", "dask") from error
    # Made in two steps so that it can be closed if it fails to connect. Left to the garbage collector,
    # that can deadlock with the start of another client.
    client = distributed.Client.__new__(distributed.Client)
    try:
        try:
            client.__init__(address, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError, TypeError) as error:
            raise ClusterError(f"cannot reach a Dask scheduler at {address!r}: {error}") from error
        yield client
    finally:
        if client.status != "newly-created":
            client.close()
            client._loop_runner.stop()  # one that closed itself has left its thread running


def _check_versions(client: Any) -> None:
    def version() -> str | None:  # nested, so that it travels whole to a machine without fastaeg
        try:
            return str(import_module("fastaeg").__version__)
        except ImportError:
            return None

    require_version(client.run_on_scheduler(version), fastaeg.__version__, "the scheduler")
    for worker, found in client.run(version, on_error="ignore").items():
        require_version(found, fastaeg.__version__, f"the worker {worker}")


def _map(client: Any, function: Callable[[Any], Any], items: Iterable[Any]) -> Iterator[Any]:
    # One task holds the function and its model, so they are uploaded once, and outlive any worker.
    shared = client.submit(Parcel._make, tuple(Parcel.of(partial(_work, function))), pure=False)
    ahead = max(4 * sum(client.nthreads().values()), _LEAST_AHEAD)
    yield from in_order(partial(_Job, client, shared, function), items, ahead)


class _Job:
    """One item's result. This machine has the last word on what is wrong with a file."""

    def __init__(self, client: Any, shared: Any, function: Callable[[Any], Any], item: Any) -> None:
        self._client, self._here = client, partial(function, item)
        self._path, portable = _locate(item)
        self._stamp = None if self._path is None else _stamp(self._path)
        self._future = None
        if self._stamp is not None:
            task = Parcel.of((self._path, self._stamp, portable))
            self._future = client.submit(_run, shared, task, pure=False)

    def cancel(self) -> None:
        self._future = None  # Dask drops a task that nobody holds

    def result(self) -> Any:
        if self._future is None or self._path is None:
            return self._here()
        seen, result = self._wait(self._future).open()
        if not seen and _stamp(self._path) == self._stamp:
            raise ClusterError(
                f"a worker cannot read {self._path}, or finds another file there; "
                "every worker must see the same files at the same paths"
            )
        return result if seen and not _is_failure(result) else self._here()

    def _wait(self, future: Any) -> Any:
        from distributed import KilledWorker

        staffed = time.monotonic()
        try:
            while time.monotonic() - staffed < NO_WORKER_SECONDS:
                try:
                    return future.result(timeout=1)
                except TimeoutError:
                    if self._client.nthreads():
                        staffed = time.monotonic()
        except ClusterError:
            raise
        except KilledWorker as error:
            raise ClusterError(f"one worker after another died while analysing {self._path}") from error
        except (CancelledError, OSError) as error:
            raise ClusterError("the connection to the Dask scheduler was lost") from error
        raise ClusterError(f"the cluster has had no worker for {NO_WORKER_SECONDS:g} s")


def _locate(item: Any) -> tuple[str | None, Any]:
    """Return the file that an item reads, if any, and the item as it must be in another working folder."""
    if isinstance(item, str | os.PathLike):
        path = os.path.join(os.getcwd(), item)  # noqa: PTH109, PTH118
        return path, path
    if isinstance(item, AudioSource) and isinstance(item._audio, str):
        item = copy(item)
        item._audio = _locate(item._audio)[1]
        return item._audio, item
    return None, item


def _stamp(path: str) -> Stamp | None:
    """Size and time of change, if `path` is a file that may be read."""
    try:
        status = os.stat(path)  # noqa: PTH116
    except (OSError, ValueError):
        return None
    readable = stat.S_ISREG(status.st_mode) and os.access(path, os.R_OK)
    return (status.st_size, status.st_mtime) if readable else None


def _is_failure(result: Any) -> bool:
    """A worker's failure to read may be that of its network drive, and not the file's."""
    parts = result if isinstance(result, tuple) else (result,)
    return any(isinstance(part, AudioError) and part.status == "error" for part in parts)


def _run(shared: Parcel, task: Parcel) -> Parcel:
    return Parcel.of(shared.call(*task.open()))


def _work(function: Callable[[Any], Any], path: str, stamp: Stamp, item: Any) -> tuple[bool, Any]:
    """Return whether this worker sees the file that was meant, and if so the result."""
    found = _stamp(path)
    if found is None or found[0] != stamp[0] or abs(found[1] - stamp[1]) > _MTIME_SECONDS:
        return False, None
    return True, function(item)
