"""What every task on a Dask worker starts with."""

import pickle
from typing import Any, NamedTuple

import fastaeg
from fastaeg.errors import FastaegError
from fastaeg.parallel import stay_serial


class ClusterError(FastaegError, OSError):
    """A cluster cannot be reached, runs another version of fastaeg, or cannot read the files."""


def require_version(found: str | None, wanted: str, where: str) -> None:
    if found != wanted:
        has = "no fastaeg" if found is None else f"fastaeg {found}"
        raise ClusterError(
            f"{where} has {has}, but this is fastaeg {wanted}; "
            f"run pip install 'fastaeg[dask]=={wanted}' there, and restart it"
        )


class Parcel(NamedTuple):
    """A value that Dask does not look into, and that only the same version of fastaeg opens."""

    version: str
    content: bytes

    @classmethod
    def of(cls, value: object) -> "Parcel":
        import cloudpickle

        return cls(fastaeg.__version__, cloudpickle.dumps(value))

    def open(self) -> Any:
        require_version(fastaeg.__version__, self.version, "a worker")
        return pickle.loads(self.content)

    def call(self, *arguments: Any) -> Any:
        """Call the function inside on this thread alone, as Dask has given the other cores to other tasks."""
        with stay_serial():
            return self.open()(*arguments)
