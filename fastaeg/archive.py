"""Model files: a NumPy .npz archive of float arrays with a JSON header. Nothing in one is ever executed."""

import hashlib
import json
import os
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from fastaeg.arrays import Array
from fastaeg.atomic import replacing
from fastaeg.errors import InputError, ModelFileError

FORMAT_VERSION = 1
MAX_BYTES = 512 << 20
_HEADER = "header.json"


class State(NamedTuple):
    """All that a model, or a part of one, stores."""

    settings: dict[str, Any]
    arrays: dict[str, Array]

    def array(self, name: str, *shape: int | None, positive: bool = False) -> Array:
        """Return a stored array, checked. `None` in `shape` allows any length."""
        values = self.arrays[name]
        fits = values.ndim == len(shape) and all(
            n in (None, m) for n, m in zip(shape, values.shape, strict=True)
        )
        if not fits or not values.size or values.dtype.kind != "f" or not np.isfinite(values).all():
            raise ValueError(f"{name} is not a finite float array of shape {shape}")
        if positive and values.min() <= 0:
            raise ValueError(f"{name} is not positive")
        return np.ascontiguousarray(values, np.float64)

    def part(self, name: str) -> "State":
        prefix = f"{name}."
        arrays = {
            key.removeprefix(prefix): value for key, value in self.arrays.items() if key.startswith(prefix)
        }
        return State(self.settings[name], arrays)

    def with_parts(self, **parts: "State") -> "State":
        arrays = {
            f"{name}.{key}": value for name, part in parts.items() for key, value in part.arrays.items()
        }
        return State(
            self.settings | {name: part.settings for name, part in parts.items()}, self.arrays | arrays
        )

    def fingerprint(self) -> str:
        digest = hashlib.sha256(json.dumps(self.settings, sort_keys=True).encode())
        for name in sorted(self.arrays):
            digest.update(name.encode() + self.arrays[name].astype("<f8").tobytes())
        return digest.hexdigest()[:16]


def _plain(value: object) -> object:
    if not isinstance(value, np.generic | np.ndarray):
        raise InputError(f"a model's card holds text, numbers, lists and dicts, not {type(value).__name__}")
    return value.tolist()


def write(path: str | os.PathLike[str], kind: str, state: State) -> None:
    """Write atomically. The same state always gives the same bytes."""
    header = {"format": "fastaeg", "version": FORMAT_VERSION, "kind": kind, "settings": state.settings}
    with replacing(path) as draft, zipfile.ZipFile(draft, "w") as archive:
        archive.writestr(zipfile.ZipInfo(_HEADER), json.dumps(header, indent=1, default=_plain))
        for name, values in state.arrays.items():
            with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w") as member:
                np.save(member, np.ascontiguousarray(values), allow_pickle=False)


def is_model_file(path: str | os.PathLike[str]) -> bool:
    try:
        with zipfile.ZipFile(path) as archive:
            return _HEADER in archive.namelist()
    except (OSError, zipfile.BadZipFile):
        return False


@contextmanager
def reading(path: str | os.PathLike[str], kind: str) -> Iterator[State]:
    """Yield a file's state. Whatever goes wrong, in the block too, becomes a `ModelFileError`."""
    name = os.fspath(path)
    if not Path(path).is_file():
        raise ModelFileError(f"there is no model file {name}")
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
                raise ValueError(f"it holds more than {MAX_BYTES >> 20} MiB")
            header = json.loads(archive.read(_HEADER))
            if header["version"] > FORMAT_VERSION:
                raise ModelFileError(
                    f"it has format version {header['version']}, and this fastaeg reads up to "
                    f"{FORMAT_VERSION}; upgrade fastaeg"
                )
            if header["kind"] != kind:
                raise ModelFileError(f"it holds a model of kind {header['kind']!r}, not {kind!r}")
            members = [member for member in archive.namelist() if member != _HEADER]
            arrays = {member.removesuffix(".npy"): _read_array(archive, member) for member in members}
        with np.errstate(over="raise", invalid="raise", divide="raise"):
            yield State(header["settings"], arrays)
    except (ModelFileError, PermissionError) as error:
        raise ModelFileError(f"cannot use {name}: {error}") from None
    except Exception as error:  # zipfile, json and NumPy each have many ways to meet damage
        cause = f"{error} is missing" if isinstance(error, KeyError) else error
        raise ModelFileError(f"{name} is damaged, or is not a fastaeg model ({cause})") from error


def _read_array(archive: zipfile.ZipFile, name: str) -> Array:
    with archive.open(name) as member:
        values = np.lib.format.read_array(member, allow_pickle=False)
        if member.read(1):  # reading to the end is also what checks the CRC
            raise ValueError(f"{name} is longer than its header says")
        return values
