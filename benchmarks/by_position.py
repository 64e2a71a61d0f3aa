"""CPU time to follow by position, over that by line: `python benchmarks/by_position.py`.

Simulated mills cut the generated parts in the closed loop. The folder holds a hundred programs.
Only the service's own work is timed, in the second part, when the plans have been made.
"""

import argparse
import logging
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
from lookahead import Job, section_of, tracks_for
from lookahead_parts import generated
from lookahead_shop import UNSENT, Cell, Shop, configured

from edgeopt.search.planner import Planner

FILES = 100


class TimedShop(Shop):
    def __init__(self, *arguments) -> None:
        super().__init__(*arguments)
        self.cpu_s, self.readings = 0.0, 0
        self._decoder.take = self._timed(self._decoder.take, is_reading=True)
        self.decide = self._timed(self.decide)

    def _timed(self, work, is_reading=False):
        def timed(*arguments):
            started_s, result = time.thread_time(), work(*arguments)
            if all(cell.results for cell in self.cells.values()):
                self.cpu_s += time.thread_time() - started_s
                self.readings += is_reading
            return result

        return timed


def folder_of(tracks) -> dict:
    """Filled up with the same programs at other places."""
    folder, each = {part.name: track for part, track in tracks.items()}, list(tracks.values())
    for number in range(len(folder), FILES):
        track, shift_mm = each[number % len(each)], np.float32([number, number / 3, 0])
        folder[f"{number}.nc"] = replace(
            track, start=track.start + shift_mm, end=track.end + shift_mm
        )
    return folder


def cost_us(job: Job, source: str, tracks, folder: Path) -> float:
    """For one reading, with its share of the answers."""
    config = configured(folder, [section_of("mill", source, 0, job)])
    cell = Cell(job.mill(), 2, UNSENT.get(source, ()))
    cell.track, cell.folder = tracks[job.part], folder_of(tracks) if source == "position" else None
    for track in (cell.folder or {}).values():
        _ = track.shown_from_s, track.boxes, track.likeness  # as the simulation's process does
    with Planner(config.machines.values(), config.models, config.device_choice) as planner:
        (shop := TimedShop(config, {"mill": cell}, planner)).run()
    return 1e6 * shop.cpu_s / shop.readings


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", type=int, help="only the first so many")
    count = parser.parse_args().parts
    logging.disable(logging.WARNING)
    jobs = [Job(part, 1.0, 1.25) for part in generated()[:count]]
    with tempfile.TemporaryDirectory() as name:
        tracks = tracks_for(jobs, folder := Path(name))
        print("| part | by line, µs | by position, µs | ratio |\n|---|--:|--:|--:|")
        for job in jobs:
            line, position = (cost_us(job, by, tracks, folder) for by in ("program", "position"))
            print(f"| {job.part.name} | {line:.0f} | {position:.0f} | {position / line:.2f} |")


if __name__ == "__main__":
    main()
