"""Draws the process window."""

from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from edgeopt.web.drawing import style
from edgeopt.web.drawing.pictures import PointKind, Values, Window

_UNCOVERED = "#e6e9ec"
_BOUNDS: dict[str, tuple[str, Any]] = {
    "machine": (style.INK, "solid"),
    "override": (style.INK, "dashed"),
    "coverage": (style.MUTED, "dotted"),
}
_MARKS: dict[PointKind, dict[str, Any]] = {
    "programmed": {"marker": "s", "ms": 9, "mfc": "white", "mec": style.INK, "mew": 1.6},
    "current": {"marker": "o", "ms": 16, "mfc": "none", "mec": style.BLUE, "mew": 2.2},
    "target": {"marker": "*", "ms": 15, "mfc": "white", "mec": style.GREEN, "mew": 1.3},
    "recommended": {"marker": "o", "ms": 9, "mfc": style.GREEN, "mec": "white", "mew": 1},
}
_BANDS: dict[str, dict[str, Any]] = {
    "near chatter, or beyond it": {"fc": style.PALE_RED},
    "can chatter at this depth": {"fc": style.LIGHT_RED},
    "chatter band": {"fc": style.PALE_RED, "ec": "#dd9484", "hatch": "////"},
}
# In inches. Margins are fixed, because measuring the text would double the time to draw.
_WIDTH, _PLANE_HEIGHT, _ABOVE, _BELOW, _KEY_ROW = 7.2, 4.3, 0.35, 0.62, 0.235


def draw_window(window: Window) -> Figure:
    figure = Figure()
    axes = figure.add_subplot()
    keys = [*_points(axes, window), *_areas(axes, window), *_edges(axes, window)]
    keys += _contours(axes, window)
    axes.set(xlabel="spindle speed n, rpm", ylabel=f"feed f, {window.feed_unit}")
    axes.set(xlim=window.n_rpm[[0, -1]], ylim=window.f_mm_min[[0, -1]])
    axes.set_title(style.legible(window.title, 80))

    key_height = _KEY_ROW * -(-len(keys) // 2) + 0.1
    height = _ABOVE + _PLANE_HEIGHT + _BELOW + key_height
    figure.set_size_inches(_WIDTH, height)
    figure.subplots_adjust(0.1, (_BELOW + key_height) / height, 0.975, 1 - _ABOVE / height)
    labels = [str(key.get_label()) for key in keys]
    figure.legend(keys, labels, loc="lower center", ncols=2, labelspacing=0.7, borderaxespad=0.2)
    return figure


def _points(axes: Axes, window: Window) -> list[Artist]:
    keys: list[Artist] = []
    for kind, mark in _MARKS.items():
        if point := window.points.get(kind):
            axes.plot(*point, linestyle="none", zorder=5, clip_on=False, **mark)
            label = f"{kind}: {point[0]:.0f} rpm, {float(f'{point[1]:.4g}'):g} {window.feed_unit}"
            small: dict[str, Any] = mark | {"ms": min(mark["ms"], 11)}
            keys.append(Line2D([], [], linestyle="none", label=label, **small))
    return keys


def _areas(axes: Axes, window: Window) -> list[Artist]:
    keys: list[Artist] = []

    def shade(where_negative: Values, colour: str, label: str) -> None:
        if (least := where_negative.min()) < 0:
            axes.contourf(window.n_rpm, window.f_mm_min, where_negative, [least, 0], colors=colour)
            keys.append(Patch(color=colour, label=label))

    shade(np.max([edge.excess for edge in window.edges], axis=0), style.PALE_GREEN, "allowed")
    for edge in window.edges:
        if edge.kind == "coverage":
            shade(-edge.excess, _UNCOVERED, "not covered by the model")
    kinds = window.chatter_margin_rpm, window.chatter_rpm, window.avoid_rpm
    for bands, (label, look) in zip(kinds, _BANDS.items(), strict=True):
        shown = [b for b in bands if b[1] >= window.n_rpm[0] and b[0] <= window.n_rpm[-1]]
        for low, high in shown:
            axes.axvspan(low, high, zorder=1.5, linewidth=0, **look)
        if shown:
            keys.append(Patch(label=label, linewidth=0, **look))
    return keys


def _edges(axes: Axes, window: Window) -> list[Artist]:
    keys: list[Artist] = []
    colours = cycle(style.LIMIT_COLOURS)
    for label, kind, excess, is_binding in window.edges:
        dashes: Any
        colour, dashes = _BOUNDS.get(kind) or (next(colours), "solid")
        width = 3 if is_binding else 1.6 if kind == "limit" else 1.1
        label = style.legible(label)
        if excess.min() < 0 < excess.max():
            look: dict[str, Any] = {"colors": colour, "linestyles": dashes, "linewidths": width}
            axes.contour(window.n_rpm, window.f_mm_min, excess, [0], zorder=3, **look)
        elif excess.min() > 0:
            label, dashes = f"{label}: broken everywhere", "none"
        elif kind == "limit":
            label, dashes = f"{label}: kept everywhere", "none"
        else:
            continue
        keys.append(Line2D([], [], color=colour, linestyle=dashes, linewidth=width, label=label))
    return keys


def _contours(axes: Axes, window: Window) -> list[Artist]:
    known = window.objective[np.isfinite(window.objective)]
    if not known.size:
        return []
    low, high = np.percentile(known, [12, 100])  # the slow corner would take most of the lines
    levels = [v for v in MaxNLocator(8).tick_values(low, high) if known.min() < v < high]
    if not levels:
        return []
    objective = np.ma.masked_invalid(window.objective)
    lines = axes.contour(
        window.n_rpm, window.f_mm_min, objective, levels, colors=style.MUTED, linewidths=0.6
    )
    axes.clabel(lines, fmt=window.objective_format.format, fontsize=8.5, zorder=4)
    label = style.legible(window.objective_label, 48)
    return [Line2D([], [], color=style.MUTED, linewidth=0.6, label=label)]
