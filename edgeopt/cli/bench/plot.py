"""Draws the benchmark: one panel for each number of jobs."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from edgeopt.files import replacing


def plot_results(results: Sequence[dict[str, Any]], path: Path) -> None:
    counts = sorted({row["jobs"] for row in results})
    panels = [
        sorted((r for r in results if r["jobs"] == n), key=lambda r: -r["ms"]) for n in counts
    ]
    figure = Figure(figsize=(9, 0.3 * len(results) + 0.9 * len(counts)), layout="constrained")
    grid = figure.subplots(len(counts), squeeze=False, height_ratios=[len(rows) for rows in panels])
    for axes, rows, count in zip(grid[:, 0], panels, counts, strict=True):
        names = [
            f"{r['name']}, {r['device']}".replace("Portable Computing Language", "PoCL")
            for r in rows
        ]
        colours = ["#1f6fb2" if row["name"] == "edgeopt" else "0.7" for row in rows]
        bars = axes.barh(range(len(rows)), [row["ms"] for row in rows], color=colours, log=True)
        axes.bar_label(bars, [f"{row['ms']:.4g} ms" for row in rows], padding=3)
        axes.set_yticks(range(len(rows)), names)
        axes.set(title=f"{count:,} job{'s' * (count > 1)}, host to host")
        axes.set_xlim(rows[-1]["ms"] / 3, rows[0]["ms"] * 6)
        axes.spines[["top", "right"]].set_visible(False)
    with replacing(path) as draft:
        figure.savefig(draft, format=path.suffix.lower()[1:] or "png", dpi=110)
