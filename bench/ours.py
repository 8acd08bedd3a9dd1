"""ridgecore as a contender. Every timed call reads `coef`, so that no lazy work is left out."""

import ridgecore as rc

from .harness import contender
from .peers import PROBE


def fitted(fit, x):
    fit.coef  # noqa: B018
    return lambda: fit.predict(x[:PROBE])


@contender("ridgecore")
def polynomial(x, y, degree, alpha=0.0, **options):
    yield lambda: fitted(rc.fit_polynomial(x, y, degree, alpha, **options), x)


@contender("ridgecore")
def linear(X, y, alpha, **options):
    yield lambda: rc.fit_linear(X, y, alpha, **options).coef


@contender("ridgecore")
def surface(X, y, degree, alpha):
    yield lambda: fitted(rc.fit_surface(X, y, degree, alpha), X)
