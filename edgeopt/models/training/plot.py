"""Draws held-out predictions against what was measured."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from edgeopt.files import replacing
from edgeopt.models.training.table import Table
from edgeopt.models.training.train import Trained


def plot_fit(table: Table, trained: Trained, path: Path) -> None:
    count = len(trained.scores)
    columns = min(count, 3)
    rows = -(-count // columns)
    figure = Figure(figsize=(4.2 * columns, 4.2 * rows), layout="constrained")
    for place, (name, score) in enumerate(trained.scores.items(), 1):
        i = table.output_names.index(name)
        axes, measured = figure.add_subplot(rows, columns, place), table.outputs[:, i]
        axes.axline((float(np.nanmin(measured)),) * 2, slope=1, color="0.6", linewidth=1)
        axes.scatter(measured, trained.held_out[:, i], s=14, alpha=0.5, linewidths=0)
        title = f"{name}: R² {score.r2:.2f}, error {score.mape_percent:.1f} %"
        axes.set_title(title, parse_math=False)
        axes.set(xlabel="measured", ylabel="predicted, with its condition held out")
    with replacing(path) as draft:
        figure.savefig(draft, format=path.suffix.lower()[1:] or "png", dpi=120)
