"""How often a search chooses badly: `python -m bench.trust [seed]` prints docs/choosing.md's table.

A trial fails if its test error is over 10 times that of the best candidate. The test error is the
mean squared error on new noisy points inside the range of the trial's x.
"""

import itertools
import sys
import warnings

import numpy as np
from scipy import stats

import ridgecore as rc

TRIALS = 300
FAILURE = 10
TEST_POINTS = 300
ROWS = (10, 20, 50, 200)
DEGREES = (6, 9, 12)
NOISES = (0.5, 0.2, 0.05)
SCORES = (None, "gcv")
LAWS = {
    "evenly spaced": stats.uniform(),
    "uniform": stats.uniform(),
    "normal": stats.norm(),
    "lognormal": stats.lognorm(1),
}
# Of the position in the range of x, from 0 to 1.
CURVES = {
    "wave": lambda u: np.sin(2 * np.pi * u),
    "peak": lambda u: 1 / (1 + 25 * (2 * u - 1) ** 2),
    "growth": np.exp,
}


class Curves:
    """Trials of one kind, each a column. New points follow the law of x."""

    def __init__(self, rng, law, rows, curve, noise, trials=TRIALS):
        self.x = LAWS[law].rvs((rows, trials), random_state=rng)
        if law == "evenly spaced":
            self.x = np.tile(np.linspace(0, 1, rows)[:, None], trials)
        low, high = self.x.min(axis=0), self.x.max(axis=0)
        shares = (np.arange(TEST_POINTS)[:, None] + rng.random(trials)) / TEST_POINTS
        first, last = LAWS[law].cdf([low, high])
        self.new_x = LAWS[law].ppf(first + shares * (last - first))
        self.y = CURVES[curve]((self.x - low) / (high - low)) + rng.normal(0, noise, self.x.shape)
        self.truth = CURVES[curve]((self.new_x - low) / (high - low))
        self.noise = noise

    def errors(self, degree, alpha):
        predicted = rc.fit_polynomial(self.x, self.y, degree, alpha).predict(self.new_x)
        return np.mean((predicted - self.truth) ** 2, axis=0) + self.noise**2

    def auto_failures(self, degree, cv=None):
        fit = rc.fit_polynomial(self.x, self.y, degree, "auto", cv=cv)
        best = np.min([self.errors(degree, alpha) for alpha in fit.selection.alphas.T], axis=0)
        return np.mean(self.errors(degree, fit.alpha) > FAILURE * best)

    def degree_failures(self, cv=None):
        degrees = range(min(max(DEGREES) + 1, len(self.x)))
        errors = np.array([self.errors(degree, 0.0) for degree in degrees])
        pairs = zip(self.x.T, self.y.T, strict=True)
        chosen = [rc.fit_polynomial(x, y, rc.Grid(degrees), cv=cv).degree for x, y in pairs]
        return np.mean(errors[chosen, np.arange(len(chosen))] > FAILURE * errors.min(axis=0))


def linear_failures(rng, noise, cv=None, trials=TRIALS):
    """For 20 rows of 18 columns. Those and the true slopes are standard normal."""
    failures = 0
    for _ in range(trials):
        X, slopes = rng.normal(size=(20, 18)), rng.normal(size=18)
        fit = rc.fit_linear(X, X @ slopes + rng.normal(0, noise, 20), "auto", cv=cv)
        coefs = np.vstack([fit.coef, fit.selection.coefs])
        errors = np.sum((coefs - [0, *slopes]) ** 2, axis=1) + noise**2
        failures += errors[0] > FAILURE * errors.min()
    return failures / trials


def show(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def mean_and_worst(shares):
    return f"{np.mean(shares):.1%} ({np.max(shares):.0%})"


def main(seed):
    warnings.simplefilter("ignore", rc.GridEdgeWarning)
    warnings.simplefilter("ignore", rc.RankWarning)
    rng = np.random.default_rng(seed)
    show("x", "Noise", '`"auto"`', "By GCV", "Degree search", "By GCV")
    show(*["---"] * 6)
    for law, noise in itertools.product(LAWS, NOISES):
        kinds = [Curves(rng, law, *each, noise) for each in itertools.product(ROWS, CURVES)]
        auto = [[each.auto_failures(d, cv) for each in kinds for d in DEGREES] for cv in SCORES]
        by_degree = [[each.degree_failures(cv) for each in kinds] for cv in SCORES]
        show(law, noise, *map(mean_and_worst, auto + by_degree))
    for noise in (4, 1, 0.5, 0.1):
        shares = [f"{linear_failures(rng, noise, cv):.1%}" for cv in SCORES]
        show("linear, 20 × 18", noise, *shares, "", "")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 0)
