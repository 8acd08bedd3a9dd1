"""The look that the manual's pictures share, and the pictures of speed."""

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
        ("Correct digits, hardest x", [min(p.digits) for p in profiles], "{:.0f}".format),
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
    caption(figure, title, note)
    save(figure, "speed.png")


def draw_races(sections):
    """A panel for each section, in which each work has a bar for us and one for the peer."""
    figure, axes = panels(len(sections), 4.4)
    for panel, (heading, races) in zip(axes, sections.items(), strict=True):
        for row, (work, race) in enumerate(races.items()):
            panel.text(0, row, work, color=INK, fontsize=9, va="center")
            longest = max(timing.seconds for timing in race.timings)
            for offset, timing, colour, ink in zip(
                (0.25, 0.5), race.timings, (OURS, THEIRS), (OURS, "dimgray"), strict=True
            ):
                bar = panel.barh(row + offset, timing.seconds / longest, 0.21, color=colour)
                name = timing.name.replace("`", "").partition(" (")[0]
                label = f"{report.seconds(timing.seconds)}  {name}"
                panel.bar_label(bar, [label], padding=3, color=ink, fontsize=8)
        panel.set_title(heading, loc="left", fontsize=11, weight="bold", color=INK)
        panel.set_xlim(0, 3)
        panel.set_axis_off()
    axes[0].set_ylim(max(map(len, sections.values())) - 0.3, -0.2)
    caption(figure, "Time beside the fastest peer", "Each pair of bars has its own scale.")
    save(figure, "peers.png")


def caption(figure, title, note):
    figure.suptitle(title, x=0.004, ha="left", weight="bold", color=INK)
    figure.supxlabel(f"{note} {report.processor()}.", x=0.99, ha="right", fontsize=8, color="gray")
