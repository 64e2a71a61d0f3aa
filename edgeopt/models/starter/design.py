"""Plans an experiment whose model will cover the whole box of its inputs."""

import csv
import itertools
import os
import random
from collections.abc import Mapping, Sequence
from pathlib import Path

from edgeopt.cutting.quantities import Range
from edgeopt.errors import InputError
from edgeopt.files import replacing

_MAX_INPUTS, _CENTRE_RUNS = 6, 3


def plan_runs(ranges: Mapping[str, Range], seed: int) -> list[list[float]]:
    """Three levels of up to three inputs, or else a face-centred composite; in random order."""
    count = len(ranges)
    if count > _MAX_INPUTS:
        raise InputError(f"A design takes at most {_MAX_INPUTS} inputs. Hold the others fixed.")
    levels = [0, 0.25, 0.5, 0.75, 1] if count == 1 else [0, 0.5, 1]
    points = [
        point
        for point in itertools.product(levels, repeat=count)
        if count <= 3 or point.count(0.5) in (0, count - 1)
    ]
    points += [(0.5,) * count] * _CENTRE_RUNS
    random.Random(seed).shuffle(points)  # so that wear and warm-up do not pass for an effect
    return [
        [
            low + share * (high - low)
            for share, (low, high) in zip(point, ranges.values(), strict=True)
        ]
        for point in points
    ]


def write_sheet(path: Path, ranges: Mapping[str, Range], outputs: Sequence[str], seed: int) -> int:
    """Returns the number of runs."""
    for name in (*ranges, *outputs):
        if not name.isidentifier():  # a spreadsheet would run a name like =1+1
            raise InputError(f'"{name}" should be letters, digits and _, as in ra_um.')
    runs = plan_runs(ranges, seed)
    if os.path.lexists(path):  # it may hold results by now
        raise InputError(f"{path} exists already. Move it, or choose another place with -o.")
    with replacing(path) as draft, draft.open("w", newline="", encoding="utf-8") as file:
        sheet = csv.writer(file)
        sheet.writerow(["run", *ranges, *outputs])
        for number, run in enumerate(runs, 1):
            sheet.writerow(
                [
                    number,
                    *(f"{value:.4g}" if value < 1000 else f"{value:.0f}" for value in run),
                    *[""] * len(outputs),
                ]
            )
    return len(runs)
