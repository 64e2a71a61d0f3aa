"""A simulated shop with one end mill, a family of parts, and a history that its service keeps."""

import json
import random
import shutil
import subprocess
import sys
from copy import copy
from pathlib import Path
from typing import NamedTuple

import numpy as np
from lookahead_parts import Part, program
from lookahead_shop import EPOCH_S, TICK_S, Cell, Shop, section
from sqlalchemy import select

from edgeopt.cutting.recommendation import timestamp
from edgeopt.history.store import tables
from edgeopt.history.store.database import open_database, reading
from edgeopt.history.store.rows import apply
from edgeopt.search.planner import Planner
from edgeopt.service.config.loader import load_config
from edgeopt.service.fleet import read_stored
from edgeopt.service.programs.tracks import read_track
from edgeopt.sim.mill import Mill
from edgeopt.sim.toolpath import Toolpath
from edgeopt.sim.workpiece import METALS, EndMill, Metal
from edgeopt.stock import StockDevice

MILL, LIMIT_N, NAME = EndMill(12, 4), 2000.0, "em12"
_HEADROOM, _HOUR_S = 1.1, 3600


class Law(NamedTuple):
    """The simulator's linear law, with forces that also go as the speed to the power `-softening`.

    edgeopt's is Kienzle's, in which the speed does not count.
    """

    metal: Metal
    softening: float = 0.0


LAWS = {
    "the simulator's own": Law(METALS["steel"]),
    "a honed edge": Law(Metal(1500, 480, 90, 72)),
    "a keen edge": Law(Metal(2600, 830, 8, 6)),
    "softer at speed": Law(METALS["steel"], 0.3),
}


class Cutting(Toolpath):
    def __init__(self, text: str, part: Part, law: Law) -> None:
        super().__init__(text, part.stock, {1: part.mill}, law.metal)
        self._shares = (self.n_rpm.clip(1) / 3200) ** -law.softening

    def peak_force_n(self, fz_mm, steps=slice(None)):
        return super().peak_force_n(fz_mm, steps) * self._shares[steps]

    def power_kw(self, step, fz_mm, n_rpm):
        return super().power_kw(step, fz_mm, n_rpm) * self._shares[step]

    def as_written(self) -> tuple[float, float]:
        """The seconds, and the highest force over its limit."""
        speeds_mm_s = self.speeds_mm_s()
        peak_n = self.peak_force_n(self.fz_mm(speeds_mm_s)).max()
        return float((self.length_mm / speeds_mm_s).sum()), float(peak_n / LIMIT_N)


def drawn_part(name: str, law: Law, draw: random.Random, length_mm: float = 70) -> Part:
    """Three operations at their own speeds and depths: each a slot, and two passes that widen it.

    All have the one feed per tooth at which the heaviest cut leaves some room under the limit.
    """
    operations = []
    for y_mm, n_rpm in zip((10, 45, 80), draw.sample([2200, 3200, 4600], 3), strict=True):
        depth_mm, widths_mm = draw.uniform(3, 7), [draw.uniform(1.5, 4), draw.uniform(4, 9)]
        rows = y_mm + np.cumsum([0, *draw.sample(widths_mm, 2)])
        passes = [(depth_mm, [(-8, y), (length_mm + 8, y)]) for y in rows]
        operations.append((round(n_rpm * draw.uniform(0.9, 1.1)), passes))

    def with_feed(fz_mm: float) -> Part:
        texts = [program(n_rpm, fz_mm * MILL.teeth * n_rpm, its) for n_rpm, its in operations]
        lines = [line for text in texts for line in text.splitlines()[2:-1]]
        text = "\n".join([*texts[0].splitlines()[:2], *lines, "M30", ""])
        return Part(name, text, (0, 0, -20, length_mm, 120, 0), "steel", MILL)

    path, feeds_mm = Cutting((trial := with_feed(0.1)).text, trial, law), np.arange(6, 33) / 200
    fitting = [fz_mm for fz_mm in feeds_mm if path.peak_force_n(fz_mm).max() < LIMIT_N / _HEADROOM]
    return with_feed(max(fitting, default=feeds_mm[0]))


class _RecordedShop(Shop):
    """It starts from what the history holds, at its own hour, and keeps the rows that it makes."""

    def __init__(self, config, cell: Cell, planner, stored, hour: int) -> None:
        super().__init__(config, {NAME: cell}, planner)
        self.fleet.restore(stored)
        self.ticks, self.changes = round(hour * _HOUR_S / TICK_S), []

    def commit(self, changes) -> None:
        self.changes += changes

    def run(self) -> None:
        super().run()
        self.changes += self.gate.cycle.books.close(self.moment())


class Workshop:
    """One machine with a plain tool, in `folder`. Unless it `obeys`, it takes no override."""

    def __init__(self, folder: Path, law: Law, optimizer: str = "", *, obeys: bool = True) -> None:
        self.folder, self.law, self.config = folder, law, folder / "edgeopt.toml"
        self._obeys = obeys
        tool = f"limits.peak_force_n.max = {LIMIT_N}\nlimits.fz_mm.max = 0.3\n"
        machine = "spindle_override_percent = [100, 100]\nmax_step_percent = 50\n"
        text = section(NAME, Part("", "", (), "steel", MILL), tool, machine)
        text = text if obeys else text.replace('"auto"', '"advise"')
        self.config.write_text(f"[optimizer]\n{optimizer}\n{text}")

    def copied(self, folder: Path, limit_share: float = 1.0) -> "Workshop":
        """With its history and its nets, and this share of the force limit written down."""
        shutil.copytree(self.folder, folder)
        (other := copy(self)).folder, other.config = folder, folder / self.config.name
        limits = (f"peak_force_n.max = {LIMIT_N * share}" for share in (1, limit_share))
        other.config.write_text(self.config.read_text().replace(*limits))
        return other

    def cut(self, parts, first_hour: int = 0) -> list[tuple[float, float]]:
        """Each is a part and its hardness. Returns their seconds, and force over the limit."""
        config, results = load_config(self.config), []
        engine = open_database(config.store)
        with (
            StockDevice(config.file.optimizer.device[0]) as device,
            Planner(config.machines.values(), config.models, config.device_choice) as planner,
        ):
            for hour, (part, hardness) in enumerate(parts, first_hour):
                cell = Cell(Mill(Cutting(part.text, part, self.law), part.name, hour, hardness))
                cell.track = read_track(config, NAME, part.write(self.folder), device)
                if not self._obeys:
                    cell.turn = lambda *_: None
                with engine.begin() as connection:
                    shop = _RecordedShop(config, cell, planner, read_stored(connection), hour)
                    shop.run()
                    apply(connection, shop.changes)
                seconds, forces_n, _ = cell.results[0]
                results.append((float(seconds.sum()), float(forces_n.max() / LIMIT_N)))
        engine.dispose()
        return results

    def rewritten(self, part: Part, hardness: float = 1.0) -> tuple[float, float]:
        """By `program --learned`, and then cut with no override."""
        options = "--learned", "--keep-speed", "--allow-more-force", "-o", "faster.nc"
        self.edgeopt("program", part.write(self.folder).name, *options)
        text = (self.folder / "faster.nc").read_text()
        seconds, peak = Cutting(text, part, self.law).as_written()
        return seconds, peak * hardness

    def errors_percent(self, hour: int) -> tuple[float, float]:
        """Of the loads that the service foresaw in that hour's part: as they stand, and scaled."""
        seen, since = tables.observations.c, timestamp(EPOCH_S + hour * _HOUR_S)
        with reading(load_config(self.config).store) as connection:
            query = select(seen.predicted / seen.measured, seen.inputs).where(seen.ts >= since)
            rows = connection.execute(query).all()
        shares = np.array([share * json.loads(inputs)["fill"] for share, inputs in rows])
        plain, scaled = (100 * np.mean(abs(shares / by - 1)) for by in (1, np.median(shares)))
        return float(plain), float(scaled)

    def edgeopt(self, *arguments: str):
        command = [sys.executable, "-m", "edgeopt", *arguments, "--json"]
        done = subprocess.run(command, cwd=self.folder, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)
