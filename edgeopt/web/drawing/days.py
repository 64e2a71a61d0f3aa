"""Draws the cutting time saved on each day."""

import numpy as np
from matplotlib.figure import Figure

from edgeopt.web.drawing import style
from edgeopt.web.drawing.pictures import DailySavings
from edgeopt.web.figures import time_unit

_MOST_LABELS = 7


def draw_days(savings: DailySavings) -> Figure:
    figure = Figure(figsize=(10, 2.8), layout="constrained")
    axes = figure.add_subplot()
    seconds = np.array([savings.saved_s, savings.could_save_s])
    unit, size_s = time_unit(np.abs(seconds).max())
    days = np.array(savings.days, "datetime64[D]").astype(int)
    saved, could_save = seconds / size_s
    axes.bar(days - 0.2, saved, 0.4, color=style.GREEN, label="saved")
    axes.bar(days + 0.2, could_save, 0.4, color="#aab4be", label="could have saved")
    shown = np.arange(days[0], days[-1] + 1, (days[-1] - days[0]) // _MOST_LABELS + 1)
    axes.set_xticks(shown, shown.astype("datetime64[D]").astype(str).tolist())
    axes.set(ylabel=f"cutting time, {unit}", axisbelow=True)
    axes.grid(axis="y")
    axes.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=2, borderaxespad=0)
    return figure
