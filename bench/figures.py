"""The look that the README's pictures share, and the picture of speed."""

from matplotlib.figure import Figure

from . import report

OURS, THEIRS, ACCENT, INK = "#1665b3", "#a9b0b8", "#d1552b", "#24292f"


def panels(count, height):
    figure = Figure(figsize=(10, height), layout="constrained")
    axes = figure.subplots(1, count, sharey=True)
    for panel in axes:
        panel.spines[["top", "right"]].set_visible(False)
    return figure, axes


def save(figure, name):
    path = report.DOCS / "images" / name
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=150, facecolor="white")


def draw_speed(profiles, title, note):
    """Bars of each contender's time, memory and digits. The first profile is ours."""
    profiles = [profiles[0], *sorted(profiles[1:], key=lambda profile: profile.seconds)]
    columns = [
        ("Time", [p.seconds for p in profiles], report.seconds),
        ("Extra memory", [p.bytes for p in profiles], report.megabytes),
        ("Correct digits, hardest x", [min(p.digits.values()) for p in profiles], "{:.0f}".format),
    ]
    names = [profile.name for profile in profiles]
    colours = [OURS] + [THEIRS] * (len(profiles) - 1)
    figure, axes = panels(len(columns), 3.2)
    for panel, (heading, values, label) in zip(axes, columns, strict=True):
        bars = panel.barh(names, values, height=0.65, color=colours)
        texts = panel.bar_label(bars, [label(value) for value in values], padding=4, color=INK)
        texts[0].set(color=OURS, weight="bold")
        panel.set_title(heading, loc="left", fontsize=11)
        panel.set_xticks([])
        panel.margins(x=0.45)
        panel.tick_params(length=0)
        panel.spines["bottom"].set_visible(False)
        panel.spines["left"].set_color(THEIRS)
    axes[0].invert_yaxis()
    axes[0].get_yticklabels()[0].set(color=OURS, weight="bold")
    figure.suptitle(title, x=0.01, ha="left", weight="bold", color=INK)
    figure.supxlabel(f"{note} {report.processor()}.", x=0.99, ha="right", fontsize=8, color="gray")
    save(figure, "speed.png")
