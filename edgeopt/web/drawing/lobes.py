"""Draws the stability lobes."""

import numpy as np
from matplotlib.figure import Figure

from edgeopt.web.drawing import style
from edgeopt.web.drawing.pictures import LobeDiagram


def draw_lobes(diagram: LobeDiagram) -> Figure:
    figure = Figure((7.2, 4.8), layout="constrained")
    axes = figure.add_subplot()
    n_rpm, limit, depth = diagram.n_rpm, diagram.limit, diagram.depth
    # One tall pocket must not flatten the rest.
    shown = min(limit.max(), 6 * np.median(limit), 1.5 * diagram.flute_length)
    top = 1.1 * max(shown, depth or 0)
    axes.fill_between(n_rpm, limit.clip(max=top), top, color=style.PALE_RED, linewidth=0)
    axes.plot(n_rpm, limit, color=style.RED, linewidth=1.4, label="chatter begins")
    label = "open to advice: any direction, with margins"
    axes.fill_between(n_rpm, 0, diagram.advised, color=style.PALE_GREEN, linewidth=0, label=label)
    if diagram.flute_length < top:
        axes.axhline(diagram.flute_length, color=style.MUTED, linestyle=":", label="flute length")
    if depth:
        axes.axhline(depth, color=style.BLUE, label=f"this cut: {depth:.4g} {diagram.unit}")
    axes.set(xlabel="spindle speed n, rpm", ylabel=f"depth of cut ap, {diagram.unit}")
    axes.set(xlim=(n_rpm[0], max(n_rpm[-1], n_rpm[0] + 1)), ylim=(0, top))
    axes.set_title(style.legible(diagram.title, 80))
    figure.legend(loc="outside lower center", ncols=2)
    return figure
