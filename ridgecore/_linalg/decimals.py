"""The last resort for a polynomial's ridge problem: as many digits as it takes.

An outlier of 1e6 at degree 20 puts terms 120 digits apart. Under a penalty heavy enough to reach
across that, or with fewer rows than terms, double-double cannot tell what cancels.
"""

import decimal
from collections.abc import Sequence
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Wide = tuple[float, float, int]  # (high + low) * 2**(256 * scale)
Decimals = NDArray[Any]

_AGREEMENT = Decimal("1e-18")
_MOST_DIGITS = 2_000_000  # In a row of the system; beyond that it would take minutes.


class Polynomial(NamedTuple):
    node: Sequence[float]
    scale: Sequence[float]
    chebyshev: bool
    factor: Sequence[Sequence[float]]  # The columns of R.
    sides: Sequence[Sequence[Wide]]  # Per target: Qᵀy with its shift.
    weights: Sequence[Wide]
    tiers: Sequence[int]  # 0 for a penalised term. Each step is infinitely heavier.


def _from_wide(value: Wide) -> Decimal:
    high, low, scale = value
    return (Decimal(high) + Decimal(low)) * Decimal(2) ** (256 * scale) if high else Decimal(0)


def _to_wide(value: Decimal) -> Wide:
    scale = round(value.adjusted() / 77.06) if value else 0  # 2**256 has that many digits.
    return float(value / Decimal(2) ** (256 * scale)), 0.0, scale


def _monomials(problem: Polynomial) -> Decimals:
    size = len(problem.node)
    m = np.full((size, size), Decimal(0))
    m[0, 0] = Decimal(1)
    for k in range(size - 1):
        raised = np.roll(m[:, k], 1) - m[:, k] * Decimal(problem.node[k])
        m[:, k + 1] = raised * Decimal(problem.scale[k])
        if problem.chebyshev and k:
            m[:, k + 1] -= m[:, k - 1]
    return m


def _eliminate(system: Decimals) -> Decimals:
    """Solve a positive definite system whose right-hand sides follow its columns."""
    size = len(system)
    for k in range(size):
        system[k, k:] = system[k, k:] * (1 / system[k, k])
        system[k + 1 :, k:] -= np.outer(system[k + 1 :, k], system[k, k:])
    for k in range(size - 1, 0, -1):
        system[:k, size:] -= np.outer(system[:k, k], system[k, size:])
    return system[:, size:]


def _tier_count(problem: Polynomial) -> int:
    return max(0, *problem.tiers) - min(0, *problem.tiers) + 1


def _solve(problem: Polynomial, gap: int) -> tuple[Decimals, Decimals, Decimals]:
    """z, c and the misfit, with tiers `gap` digits apart and that many to spare."""
    digits = gap * _tier_count(problem)
    with decimal.localcontext(decimal.Context(digits, Emin=-(10**8), Emax=10**8)):
        r = np.array([list(map(Decimal, column)) for column in problem.factor]).T
        d = np.array([list(map(_from_wide, side)) for side in problem.sides]).T
        m = _monomials(problem)
        squares = np.array(
            [
                (_from_wide(weight) ** 2).scaleb(tier * gap)
                for weight, tier in zip(problem.weights, problem.tiers, strict=True)
            ]
        )
        z = _eliminate(np.hstack([r.T @ r + m.T @ (squares[:, None] * m), r.T @ d]))
        return z, m @ z, d - r @ z


def _span(problem: Polynomial) -> int:
    """The digits between the largest and the smallest entry of [R; WM]."""
    weighted = _monomials(problem) * np.array(list(map(_from_wide, problem.weights)))[:, None]
    entries = [*weighted.flat, *(Decimal(value) for column in problem.factor for value in column)]
    sizes = [entry.adjusted() for entry in entries if entry]
    return int(max(sizes) - min(sizes))


def solve(problem: Polynomial) -> list[tuple[list[float], list[Wide], float]] | None:
    """Each target's z, c and norm of the misfit; None if they do not settle in reasonable time."""
    with decimal.localcontext(decimal.Context(30, Emin=-(10**8), Emax=10**8)):
        gap, before = 2 * _span(problem) + 50, None
        while gap * _tier_count(problem) * len(problem.node) <= _MOST_DIGITS:
            z, c, misfit = _solve(problem, gap)
            size = max(abs(_from_wide(value)) for side in problem.sides for value in side)
            if before is not None and np.abs(misfit - before).max() <= _AGREEMENT * size:
                return [
                    (
                        list(map(float, z[:, j])),
                        list(map(_to_wide, c[:, j])),
                        float((misfit[:, j] @ misfit[:, j]).sqrt()),
                    )
                    for j in range(z.shape[1])
                ]
            gap, before = gap * 3 // 2, misfit
    return None
