"""Draw docs/images/overfitting.png: ten noisy points at degree 9, without and with a penalty."""

import numpy as np

import ridgecore as rc

from .figures import ACCENT, INK, OURS, THEIRS, panels, save

SEED = 12
DEGREE = 9
ALPHA = 1e-4


def truth(x):
    return np.sin(2 * np.pi * x)


def main():
    x = np.linspace(0, 1, 10)
    y = truth(x) + np.random.default_rng(SEED).normal(0, 0.2, len(x))
    grid = np.linspace(0, 1, 500)
    figure, axes = panels(2, 3.5)
    for panel, alpha, colour in zip(axes, (0, ALPHA), (ACCENT, OURS), strict=True):
        fit = rc.fit_polynomial(x, y, DEGREE, alpha)
        panel.plot(grid, truth(grid), color=THEIRS, linestyle="--", label="sin(2πx)")
        panel.plot(grid, fit.predict(grid), color=colour, linewidth=2, label="fit")
        panel.plot(x, y, "o", color=INK, markersize=5, label="data")
        call = f"fit_polynomial(x, y, {DEGREE}, alpha={alpha:g})"
        panel.set_title(call, family="monospace", fontsize=11)
        panel.set(xlabel="x", ylim=(-2, 2), yticks=range(-2, 3))
        panel.legend(frameon=False, loc="upper center", ncols=3)
    axes[0].set_ylabel("y")
    save(figure, "overfitting.png")


if __name__ == "__main__":
    main()
