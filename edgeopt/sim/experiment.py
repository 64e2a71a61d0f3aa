"""A simulated cutting experiment, written as the table that a lab would hand over."""

import csv
from pathlib import Path

import numpy as np

from edgeopt.sim.physics import NOISE, Cut, Plant

_LEVELS, _CONDITIONS = 9, 72


def write_experiment(plant: Plant, path: Path, seed: int) -> None:
    """Every level of every input occurs equally often, in random combinations."""
    random = np.random.default_rng(seed)
    columns = {
        name: random.permutation(np.resize(np.linspace(*span, _LEVELS), _CONDITIONS))
        for name, span in plant.experiment_ranges.items()
    }
    with path.open("w", newline="", encoding="utf-8") as file:
        table = csv.writer(file)
        table.writerow([*columns, *NOISE])
        for row in zip(*columns.values(), strict=True):
            at = dict(zip(columns, row, strict=True))
            f_mm_min = at.get("f_mm_min") or at["f_mm_rev"] * at["n_rpm"]
            cut = Cut(at["n_rpm"], f_mm_min, at["ap_mm"], at.get("ae_mm", 0), at["wear_mm"])
            true = plant.results(cut)
            measured = [true[name] * random.lognormal(0, NOISE[name]) for name in NOISE]
            table.writerow(f"{value:.5g}" for value in (*row, *measured))
