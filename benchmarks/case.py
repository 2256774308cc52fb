"""What a row of the table of speed cases holds."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple


class Run(NamedTuple):
    """Something to time. One call does the case's work `count` times."""

    call: Callable[[], Any]
    count: float = 1
    is_warm: bool = False  # long work that needs no untimed first call


@dataclass(frozen=True)
class Case:
    """`build(*arguments)` checks the answers, and returns what to time by name, "fastaeg" first.

    `contenders` lists those names, so that cases can be collected without being built.
    """

    table: str
    name: str
    build: Callable[..., dict[str, Run | Callable[[], Any]]]
    arguments: tuple[Any, ...] = ()
    contenders: tuple[str, ...] = field(default=("fastaeg", "scikit-learn"))
    threads: int = 2
    flops: float = 0
