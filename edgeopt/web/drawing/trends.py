"""Draws speed, feed, load and wear over time."""

from datetime import tzinfo
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, DateFormatter
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from edgeopt.web.drawing import style
from edgeopt.web.drawing.pictures import Series, Trends

_LOOKS: dict[str, dict[str, Any]] = {
    "measured": {"color": style.BLUE, "linewidth": 1.5, "zorder": 4},
    "recommended": {"color": style.GREEN, "linewidth": 4, "alpha": 0.4},
    "predicted": {"color": style.GREEN, "linewidth": 1.3},
    "programmed": {"color": style.MUTED, "linewidth": 1, "linestyle": "dashed"},
    "limit": {"color": style.RED, "linewidth": 1},
    "threshold": {"color": style.RED, "linewidth": 2, "linestyle": "dashed"},
}
_DAY_S = 86400
_WIDTH, _PANEL_HEIGHT, _ABOVE, _BELOW = 7.2, 1.7, 0.35, 0.55  # inches


def draw_trends(trends: Trends) -> Figure:
    height = _PANEL_HEIGHT * len(trends.panels) + _BELOW
    figure = Figure(figsize=(_WIDTH, height))
    figure.subplots_adjust(0.08, _BELOW / height, 0.965, 1 - _ABOVE / height, hspace=0.36)
    column = figure.subplots(len(trends.panels), sharex=True, squeeze=False)[:, 0]
    for axes, (title, all_series) in zip(column, trends.panels.items(), strict=True):
        axes.set_title(style.legible(title, 30), y=1)
        axes.grid(axis="y")
        axes.margins(y=0.1)
        axes.yaxis.set_major_locator(MaxNLocator(4))
        for series in all_series:
            _plot(axes, series)
        if all_series:
            axes.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=4, borderaxespad=0)
        else:
            axes.set_yticks([])
            axes.text(0.5, 0.5, "no data", color=style.MUTED, ha="center", transform=axes.transAxes)
    times = [t for each in trends.panels.values() for s in each for t in s.epoch_s[[0, -1]]]
    _time_axis(column[-1], times, trends.zone)
    return figure


def _plot(axes: Axes, series: Series) -> None:
    days, look = series.epoch_s / _DAY_S, _LOOKS[series.kind]
    axes.plot(days, series.values, label=series.label, **look)
    is_known = np.pad(np.isfinite(series.values), 1)
    if (is_alone := is_known[1:-1] & ~is_known[:-2] & ~is_known[2:]).any():  # it has no line
        axes.plot(days[is_alone], series.values[is_alone], ".", ms=3, color=look["color"])
    if series.band:
        axes.fill_between(days, *series.band, color=look["color"], alpha=0.18, linewidth=0)


def _time_axis(axes: Axes, epoch_s: list[float], zone: tzinfo) -> None:
    if not epoch_s:
        axes.set_xticks([])
        return
    end_s = max(epoch_s)
    span_s = max(end_s - min(epoch_s), 10)
    spelling = "%H:%M:%S" if span_s < 600 else "%H:%M" if span_s <= _DAY_S else "%d %b %H:%M"
    axes.set(xlim=((end_s - span_s) / _DAY_S, end_s / _DAY_S), xlabel=f"time, {zone}")
    axes.xaxis.set_major_locator(AutoDateLocator(zone, minticks=3, maxticks=7))  # type: ignore[no-untyped-call]
    axes.xaxis.set_major_formatter(DateFormatter(spelling, zone))  # type: ignore[no-untyped-call]
