"""Fit ten million noisy points, and show that the curve behind them comes back."""

import time

import numpy as np

import ridgecore as rc

POINTS = 10_000_000
TRUTH = (1.0, -2.0, 0.5, 3.0)
NOISE = 0.1


def main():
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, POINTS)
    y = np.polynomial.polynomial.polyval(x, TRUTH) + rng.normal(0, NOISE, POINTS)
    print(f"{POINTS:,} points of the cubic with coefficients {TRUTH}, plus noise of {NOISE}\n")

    start = time.perf_counter()
    fit = rc.fit_polynomial(x, y, len(TRUTH) - 1, alpha=1e-3)
    seconds = time.perf_counter() - start

    print(fit.summary())
    print(f"\nThe fit read {(x.nbytes + y.nbytes) / 1e6:.0f} MB in {1e3 * seconds:.0f} ms.")


if __name__ == "__main__":
    main()
