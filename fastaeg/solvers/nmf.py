"""Itakura-Saito NMF by multiplicative updates: x is approximated by w @ h."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from fastaeg.arrays import Array
from fastaeg.kernels import nmf
from fastaeg.parallel import row_blocks, spread

# Data and model are raised to this share of the data's mean. Its inverse square still fits in float32.
FLOOR = 2.0**-48
_TINY = {4: float(np.finfo(np.float32).tiny), 8: float(np.finfo(np.float64).tiny)}
# One extrapolation multiplies an entry by no less and no more. Shrinking too far is what the loss punishes.
_MOMENTUM_RANGE = 0.6, 2.7
_CHECK_EVERY = 10


class Penalty(NamedTuple):
    """Adds l1 * sum(factor) + l2 * sum(factor**2) / 2 to the divergence."""

    l1: float = 0.0
    l2: float = 0.0

    def cost(self, factor: Array) -> float:
        return float((factor * (self.l1 + self.l2 / 2 * factor)).sum(dtype=np.float64)) if any(self) else 0.0

    def rescaled(self, power: int) -> "Penalty":
        """The same penalty, on a factor that was multiplied by 2**power."""
        return Penalty(math.ldexp(self.l1, -power), math.ldexp(self.l2, -2 * power))


_NO_PENALTY = Penalty()


class Update(NamedTuple):
    factor: Array  # the new value of `free`
    step: Array  # what it was multiplied by; empty unless asked for
    divergence: float  # before the update; 0 unless asked for


class Factorisation(NamedTuple):
    w: Array
    h: Array
    iterations: int
    divergence: float


def update(
    x: Array,
    held: Array,
    free: Array,
    floor: float,
    *,
    exponent: float = 1.0,
    unit: float = 1.0,
    rest: Array | None = None,
    bounds: Array | None = None,
    penalty: Penalty = _NO_PENALTY,
    divergence: bool = False,
    step: bool = False,
) -> Update:
    """Update `free` once in `unit * x ~ held.T @ free + rest`. No argument is changed.

    Arrays share one dtype; `x` and `rest` share C or Fortran order. `unit * x` should have a mean near 1, and
    `floor` be about `FLOOR` times that.
    """
    rule = nmf.Rule(floor, unit, exponent, *penalty, _TINY[x.itemsize])
    held, free = np.ascontiguousarray(held), np.ascontiguousarray(free)
    out = np.empty_like(free), np.empty(free.shape if step else (0, 0), free.dtype)

    def visit(at: slice) -> float:
        return nmf.update(x, held, free, rule, at, out, rest=rest, bounds=bounds, divergence=divergence)

    return Update(*out, sum(spread(visit, row_blocks(x.shape[1], len(x) * (3 * len(free) + 24)))))


def safe_power(mean: float) -> int:
    """Return an even power of two that brings an extreme mean near 1, or 0 for an ordinary one."""
    ordinary = mean == 0 or 2.0**-23 < mean < 2.0**42
    return 0 if ordinary else -2 * round(math.log2(mean) / 2)


@dataclass
class _Problem:
    """The factors are w.T and h, both with a row per component, scaled so that the model's mean is near 1."""

    x: Array
    unit: float
    floor: float
    bounds: Array | None  # (rows, 1)
    penalties: tuple[Penalty, Penalty]
    update_h: bool
    keeps_steps: bool

    def next_w(self, factors: list[Array], exponent: float, *, divergence: bool) -> Update:
        bounds = None if self.bounds is None else self.bounds.T
        return self._next(
            self.x.T,
            factors[1],
            factors[0],
            exponent=exponent,
            bounds=bounds,
            penalty=self.penalties[0],
            divergence=divergence,
        )

    def next_h(self, w: Array, h: Array, exponent: float) -> Update:
        return self._next(self.x, w, h, exponent=exponent, bounds=self.bounds, penalty=self.penalties[1])

    def objective(self, factors: list[Array], divergence: float) -> float:
        return divergence + sum(map(Penalty.cost, self.penalties, factors))

    def _next(self, x: Array, held: Array, free: Array, **options: Any) -> Update:
        return update(x, held, free, self.floor, unit=self.unit, step=self.keeps_steps, **options)


# The factors after 0, 1, 2... iterations, each with its divergence if that was wanted.
_Iterates = Iterator[tuple[list[Array], float]]


def _majorised(problem: _Problem, factors: list[Array], wanted: Callable[[int], bool]) -> _Iterates:
    """scikit-learn's iteration. The divergence comes with the next update of w."""
    iteration = 0
    while True:
        w = problem.next_w(factors, 0.5, divergence=wanted(iteration))
        yield factors, w.divergence
        h = problem.next_h(w.factor, factors[1], 0.5).factor if problem.update_h else factors[1]
        factors, iteration = [w.factor, h], iteration + 1


def _momentum(before: Array | float, step: Array) -> Array:
    """Add a step to each entry's velocity, in the log domain, and halve the velocity where they disagree."""
    velocity = before * step
    halved = np.sqrt(velocity)
    velocity = halved + ((velocity > 1) == (step > 1)) * (velocity - halved)
    return np.asarray(velocity.clip(*_MOMENTUM_RANGE, out=velocity))


def _extrapolated(problem: _Problem, factors: list[Array]) -> _Iterates:
    """Full steps with momentum. A trial that raises the objective is dropped, and a shorter step follows."""
    # A penalty steepens the update, so that the full step would overshoot.
    exponent = full = 0.5 if any(map(any, problem.penalties)) else 1.0
    velocities: list[Array | float] = [1.0, 1.0]
    w = problem.next_w(factors, exponent, divergence=True)
    # With h held, the first step corrects a flat start, which says nothing of the way ahead.
    objective, gathering = problem.objective(factors, w.divergence), problem.update_h
    while True:
        yield factors, w.divergence
        updates = [w, problem.next_h(w.factor, factors[1], exponent)] if problem.update_h else [w]
        # Both factors move on only now: if h saw the extrapolated w, each would amplify the other's error.
        trial = list(factors)
        for side, (factor, step, _) in enumerate(updates):
            if gathering:
                velocities[side] = _momentum(velocities[side], step)
            trial[side] = factor * velocities[side]
        after = problem.next_w(trial, full, divergence=True)
        if (reached := problem.objective(trial, after.divergence)) <= objective:
            factors, w, objective, exponent, gathering = trial, after, reached, full, True
        else:
            velocities, exponent, gathering = [1.0, 1.0], exponent / 2, False
            w = problem.next_w(factors, exponent, divergence=True)


def factorise(
    x: Array,
    w: Array,
    h: Array,
    *,
    max_iter: int,
    tol: float = 0.0,
    penalties: tuple[Penalty, Penalty] = (_NO_PENALTY, _NO_PENALTY),
    update_h: bool = True,
    accelerate: bool = False,
    report: Callable[[int, float], None] | None = None,
) -> Factorisation:
    """Improve copies of `w` and `h`. All three arrays are finite, non-negative and of one float dtype.

    If `tol` is positive, every tenth iteration tests scikit-learn's stopping rule and calls
    `report(iteration, sqrt(2 * divergence))`.
    """
    mean = float(x.mean(dtype=np.float64)) or 1.0
    power = -round(math.log2(mean))
    prescale = safe_power(mean)
    x = np.ldexp(x, prescale) if prescale else x
    x = x if x.flags.f_contiguous else np.ascontiguousarray(x)
    w_power = (power + math.frexp(h.max())[1] - math.frexp(w.max())[1]) // 2
    h_power = power - w_power
    factors = [np.ldexp(w.T, w_power, order="C"), np.ldexp(h, h_power, order="C")]
    bounds = None
    if x.min() == 0:
        # Exact zeros fit a silent row or column best, and keep it from pulling on the other factor.
        rows, columns = x.max(axis=1) > 0, x.max(axis=0) > 0
        factors[0] *= rows
        if update_h:
            factors[1] *= columns
        if np.count_nonzero(x) < rows.sum() * (columns.sum() if update_h else len(columns)):
            # The loss would chase the other zeros for ever, at any cost elsewhere.
            bounds = x.min(axis=1, keepdims=True, where=x > 0, initial=x.max())
    scaled = penalties[0].rescaled(w_power), penalties[1].rescaled(h_power) if update_h else _NO_PENALTY
    problem = _Problem(
        x, 2.0 ** (power - prescale), FLOOR * math.ldexp(mean, power), bounds, scaled, update_h, accelerate
    )

    def is_check(iteration: int) -> bool:
        return tol > 0 and iteration % _CHECK_EVERY == 0

    if accelerate:
        iterates = _extrapolated(problem, factors)
    else:
        iterates = _majorised(
            problem, factors, lambda iteration: is_check(iteration) or iteration == max_iter
        )
    iteration, errors = 0, []
    while True:
        factors, divergence = next(iterates)
        divergence = max(divergence, 0.0)
        if is_check(iteration):
            errors.append(math.sqrt(2 * divergence))
            if iteration and report:
                report(iteration, errors[-1])
            if iteration and (errors[-2] - errors[-1] < tol * errors[0] or not errors[0]):
                break
        if iteration == max_iter:
            break
        iteration += 1
    h = np.ldexp(factors[1], -h_power) if update_h else h
    return Factorisation(np.ldexp(factors[0].T, -w_power, order="C"), h, iteration, divergence)
