"""Draw the pictures of docs/choosing.md."""

import numpy as np

import ridgecore as rc

from .figures import ACCENT, INK, OURS, THEIRS, panels, save
from .overfitting import truth

SEED = 3


def draw_curve(panel, fit, x, y, title, colour):
    grid = np.linspace(0, 1, 500)
    panel.plot(grid, truth(grid), color=THEIRS, linestyle="--", label="sin(2πx)")
    panel.plot(grid, fit.predict(grid), color=colour, linewidth=2, label="fit")
    panel.plot(x, y, "o", color=INK, markersize=4, label="data")
    panel.set(title=title, xlabel="x", ylim=(-2, 2), yticks=range(-2, 3))


def draw_strengths(x, y):
    figure, axes = panels(3, 3.2)
    for panel, alpha in zip(axes, (0, "auto", 10), strict=True):
        colour = OURS if alpha == "auto" else ACCENT
        draw_curve(panel, rc.fit_polynomial(x, y, 12, alpha), x, y, f"alpha={alpha!r}", colour)
    axes[0].set_ylabel("y")
    axes[2].legend(frameon=False)
    save(figure, "choosing-alpha.png")


def draw_scores(x, y):
    figure, axes = panels(2, 3.5)
    rc.fit_polynomial(x, y, 12, "auto").selection.plot(axes[0])
    rc.fit_polynomial(x, y, rc.Grid(range(13))).selection.plot(axes[1])
    axes[0].set_title("degree=12, alpha='auto'")
    axes[1].set(title="degree=Grid(range(13)), alpha=0", ylabel="")
    save(figure, "choosing-scores.png")


def draw_paths(rng):
    X = rng.normal(size=(100, 12))
    y = X[:, :3] @ [3, -2, 1] + rng.normal(size=100)
    figure, axes = panels(2, 3.5)
    for panel, penalty in zip(axes, ("ridge", "lasso"), strict=True):
        fit = rc.fit_linear(X, y, "auto", penalty=penalty)
        alphas, coefs = fit.selection.alphas, fit.selection.coefs
        panel.semilogx(alphas, coefs[:, 4:], color=THEIRS, linewidth=1)[0].set_label("noise")
        panel.semilogx(alphas, coefs[:, 1:4], color=OURS)[0].set_label("columns that matter")
        panel.axvline(fit.alpha, color=ACCENT, linestyle="--", label="chosen alpha")
        panel.set(title=penalty, xlabel="alpha")
    axes[0].set_ylabel("coefficient")
    axes[0].legend(frameon=False)
    save(figure, "choosing-paths.png")


def main():
    rng = np.random.default_rng(SEED)
    x = np.linspace(0, 1, 15)
    y = truth(x) + rng.normal(0, 0.2, len(x))
    draw_strengths(x, y)
    draw_scores(x, y)
    draw_paths(rng)


if __name__ == "__main__":
    main()
