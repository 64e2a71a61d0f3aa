"""One tool's path, coloured by feed and by load, before and after."""

import io
import math
from typing import Any, NamedTuple

import matplotlib
import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.colors import LogNorm, Normalize
from matplotlib.figure import Figure

from edgeopt.web.drawing.style import GREEN, MUTED, RED, RULE, SETTINGS
from edgeopt.web.views import wording

_TREND_POINTS, _MARGIN, _MOST_FEED_TICKS = 900, 1.02, 5


class Toolpath(NamedTuple):
    """In the units shown. `lines` are pairs of points. Other pairs are before and after."""

    lines: Any
    feed_range: tuple[float, float]
    feeds: tuple[Any, Any]
    forces: tuple[Any, Any]
    trends: list[tuple[Any, Any]]  # minutes and force, of every segment
    axes: tuple[str, str]
    feed_label: str
    force_label: str


def draw_toolpath(path: Toolpath) -> bytes:
    image = io.BytesIO()
    with matplotlib.rc_context(SETTINGS):
        width, height = np.ptp(path.lines.reshape(-1, 2), axis=0) + 1e-6
        row_in = float(np.clip(4.2 * height / width, 1.2, 3.6)) + 0.5
        figure = Figure(figsize=(10, 2 * row_in + 2), layout="constrained")
        grid = figure.add_gridspec(3, 2, height_ratios=[row_in, row_in, 1.6])
        low, high = path.feed_range
        by_ratio = LogNorm(low / _MARGIN, high * _MARGIN)  # or air would flatten the cuts
        top_n = max(each.max() for each in path.forces)
        rows = (
            ("Feed", path.feeds, by_ratio, "viridis", path.feed_label),
            ("Peak force", path.forces, Normalize(0, top_n or 1), "YlOrRd", path.force_label),
        )
        for row, (title, values, norm, colours, label) in enumerate(rows):
            pair = [figure.add_subplot(grid[row, column]) for column in (0, 1)]
            for axes, when, each in zip(pair, ("as programmed", "after"), values, strict=True):
                order = np.argsort(path.forces[0], kind="stable")  # the heaviest level lies on top
                lines = LineCollection(path.lines[order], cmap=colours, norm=norm, capstyle="round")
                lines.set(array=each[order], linewidth=np.clip(150 / len(order) ** 0.5, 0.6, 2.6))
                axes.add_collection(lines)
                axes.autoscale()
                axes.set(title=f"{title}, {when}", facecolor=RULE)
                axes.set_aspect("equal", "datalim")
                axes.set(xlabel=path.axes[0] if row else None, ylabel=path.axes[1])
            bar = figure.colorbar(lines, ax=pair, label=label, pad=0.02, aspect=14)
            if not row:
                count = min(math.ceil(math.log(high / low, 1.1)) + 1, _MOST_FEED_TICKS)
                ticks = np.geomspace(low, high, count).tolist()
                bar.set_ticks(ticks, labels=[wording.figure(each) for each in ticks])
                bar.minorticks_off()
        _draw_trends(figure.add_subplot(grid[2, :]), path)
        figure.savefig(image, format="png", dpi=110)
    return image.getvalue()


def _draw_trends(axes: Any, path: Toolpath) -> None:
    looks = ("as programmed", MUTED), ("after", GREEN)
    for (minutes, force), (label, colour) in zip(path.trends, looks, strict=True):
        firsts = np.unique(np.searchsorted(minutes, np.linspace(0, minutes[-1], _TREND_POINTS)))
        highest = np.maximum.reduceat(force, firsts)
        begins = np.append(0, minutes)[np.append(firsts, len(minutes))]
        axes.stairs(highest, begins, color=colour, label=label, linewidth=1)
    axes.axhline(path.trends[0][1].max(), color=RED, linewidth=0.8, linestyle="--")
    axes.set(xlabel="minutes with this tool", ylabel=path.force_label, xlim=(0, None))
    axes.set_title("Peak force over time")
    axes.legend(loc="lower right", bbox_to_anchor=(1, 0.98), ncols=2, borderpad=0)
