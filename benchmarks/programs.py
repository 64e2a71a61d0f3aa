"""`edgeopt program` on real programs, before an independent judge, and on long ones, for speed.

    python benchmarks/programs.py savings FOLDER [NAME ...]
    python benchmarks/programs.py speed [--million]

FOLDER holds the public programs. Hardly any states its stock, its material or all its tools, so
those below are our reading of each program.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import program_judge
import stock as peer

from edgeopt.gcode.reading import read_program

SHOP = """
[tools]
flat3 = { type = "flat", diameter_mm = 3.175, teeth = 2 }
flat4 = { type = "flat", diameter_mm = 4, teeth = 2 }
flat10 = { type = "flat", diameter_mm = 10, teeth = 4, flute_length_mm = 25, stickout_mm = 40 }
face63 = { type = "face", diameter_mm = 63, teeth = 5, flute_length_mm = 8 }
[machines.vmc]
n_rpm = [100, 12000]
f_mm_min = [10, 10000]
spindle_curve = [[0, 0], [1500, 15], [12000, 15]]
acceleration_mm_s2 = 2000
spindle = "controlled"
rapid_mm_min = 24000
tools = { 99 = "flat10" }
[machines.router]
n_rpm = [3000, 24000]
f_mm_min = [10, 5000]
acceleration_mm_s2 = 500
spindle = "controlled"
rapid_mm_min = 5000
tools = { 99 = "flat10" }
"""
_JUDGED_AS = {"6061": "aluminium", "steel": "steel", "wood": "wood"}


class Case(NamedTuple):
    material: str
    stock: tuple[float, ...]
    tool: str | None = None  # for T1


_CONTOUR = Case("6061", (-50, -25, -51, 50, 25, 0))
CASES = {
    "nist_box_op1.nc": Case("6061", (-0.25, -4.25, -3.25, 6.25, 0.25, 0.03)),
    "nist_box_op3.nc": Case("6061", (0, -3, -0.6, 6, 0, 0)),
    "nist_box_op5.nc": Case("6061", (-5.84, -3.84, -2.6, 0.16, 0.16, 0.63)),
    "nist_plate.nc": Case("6061", (-0.1, -3.1, -0.5, 5.1, 0.1, 0.02)),
    "nist_haas_op1.nc": Case("6061", (-0.1, -3.53, -0.643, 4.15, 0.72, 0.125)),
    "nist_haas_op2.nc": Case("6061", (-4.15, -2.75, 0.168, 0.1, 0.1, 0.79)),
    "fusion_grbl_adaptive.nc": Case("wood", (-10, -10, -12.5, 45, 60, 0)),
    "fusion_grbl_pocket.nc": Case("wood", (-10, -10, -12.5, 240, 80, 0)),
    "fusion_grbl_face.nc": Case("wood", (0, 0, -10, 300, 159, 0.5)),
    "fusion_mach3_contour.nc": Case("wood", (-10, -10, -10, 275, 75, 0), "flat4"),
    "easel.nc": Case("wood", (40, 40, -10, 130, 85, 0), "flat3"),
    "jscut_profile.nc": Case("wood", (0, -181, -10, 181, 0, 0), "flat3"),
    "fusion_parallel_ball.nc": Case("wood", (0, 0, -0.75, 1.5, 1.5, 0)),
    "bottle_ball.nc": Case("6061", (-40, -40, -30, 40, 40, 0)),
    "contour_fanuc.nc": _CONTOUR,
    "contour_siemens.mpf": _CONTOUR,
    "contour_heidenhain.klartext": _CONTOUR,
    "hand_contour_r.nc": Case("6061", (-55, -55, -20, 55, 55, 0), "flat10"),
    "nx_floor_g91.nc": Case("steel", (-60, -50, -20, 60, 50, 2), "face63"),
}


def run_program(program, shop, *options):
    """The command's JSON, its time, and its peak memory in MB, children included."""
    command = [sys.executable, "-m", "edgeopt", "program", program, "-c", shop, "--json", *options]
    began = time.perf_counter()
    with tempfile.TemporaryFile() as said, tempfile.TemporaryFile() as printed:
        process = subprocess.Popen(list(map(str, command)), stdout=printed, stderr=said)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode, took_s = status, time.perf_counter() - began
        said.seek(0), printed.seek(0)
        assert not status, said.read().decode()
        return json.load(printed), took_s, usage.ru_maxrss / 1024


def mills_of(program, case):
    named = {"flat10": (10, 4), "flat3": (3.175, 2), "flat4": (4, 2), "face63": (63, 5, 0.8, 10)}
    mills = {}
    for place, note in enumerate(program.tools):
        kind, diameter_mm = note.sizes.get("type", "flat"), note.sizes.get("diameter_mm")
        if case.tool and place == 0:
            mills[place] = program_judge.Mill(*named[case.tool])
        elif diameter_mm and kind in ("flat", "bull", "ball", "face"):
            corner_mm = diameter_mm / 2 if kind == "ball" else note.sizes.get("corner_radius_mm", 0)
            teeth = note.sizes.get("teeth", 4 if kind == "face" else 2)
            mills[place] = program_judge.Mill(diameter_mm, teeth, corner_mm)
    return mills


def savings(folder, names, scratch):
    figures = "saved | of its roughing | peak force"
    print(f"| program | material | before, s | {figures} | with S kept: {figures} |")
    for name in names or CASES:
        case, results, rewrites = CASES[name], [], []
        options = ["--machine", "router" if case.material == "wood" else "vmc"]
        options += ["--material", case.material, "--stock", ",".join(map(str, case.stock))]
        options += ["--tool", f"1={case.tool}"] if case.tool else []
        for more in ([], ["--keep-speed"]):
            new = scratch / "new.nc"
            results.append(
                run_program(folder / name, scratch / "shop.toml", *options, *more, "-o", new)[0]
            )
            rewrites.append(read_program(new.read_bytes()).moves)
        original = read_program((folder / name).read_bytes())
        box = [each * (25.4 if original.is_inch else 1) for each in case.stock]
        metal = program_judge.METALS[_JUDGED_AS[case.material]]
        peaks = program_judge.peak_forces(
            original.moves, rewrites, box, mills_of(original, case), metal
        )
        cells = [f"`{name}`", case.material, f"{results[0]['time_before_s']:.0f}"]
        for place, result in enumerate(results, 1):
            # The tool whose force rose most or, if none rose, the one that bears most.
            worst = max(peaks.values(), key=lambda n: (round(max(n[place] / n[0], 1), 3), n[0]))
            for part in ("time", "roughing"):
                before_s, after_s = (result[f"{part}_{when}_s"] for when in ("before", "after"))
                cells.append(f"{100 * (1 - after_s / before_s):.0f} %" if before_s else "none")
            cells.append(f"{worst[0]:.0f} to {worst[place]:.0f} N" if worst[0] > 0 else "no S")
        print(f"| {' | '.join(cells)} |", flush=True)


def write_spirals(path, count):
    points = peer.spirals(count, 1.0)
    with path.open("w") as file:
        file.write("G21 G90 G17\nT1 M6\nS8000 M3\n")
        file.write("G0 X{:.3f} Y{:.3f} Z5.\nG1 Z{:.3f} F300.\nF1200.\n".format(*points[0]))
        for (x, y, z), z_before in zip(points[1:].tolist(), points[:-1, 2].tolist(), strict=True):
            file.write(f"X{x:.3f} Y{y:.3f}{f' Z{z:.3f}' if z != z_before else ''}\n")
        file.write("G0 Z5.\nM30\n")
    return points


def speed(with_million, scratch):
    stock = f"0,0,{-peer.HEIGHT_MM},{peer.SIDE_MM},{peer.SIDE_MM},0"
    options = "--machine", "vmc", "--material", "6061", "--tool", "1=flat10", "--stock", stock
    long = scratch / "long.nc"

    def timed(repeats):
        arguments = long, scratch / "shop.toml", *options, "-o", scratch / "new.nc"
        runs = sorted((run_program(*arguments) for _ in range(repeats)), key=lambda run: run[1])
        result, took_s, peak_mb = runs[repeats // 2]
        print(f"  {took_s:.2f} s from file to file, {peak_mb:.0f} MB, {result['timing_s']}")
        return took_s

    points = write_spirals(long, 100_000)
    print("100,000 blocks")
    ours_s, began = timed(3), time.perf_counter()
    peer.numpy_height_map(points, peer.FLAT)
    peer_s = time.perf_counter() - began
    print(f"  NumPy takes {peer_s:.2f} s for the stock alone. Ratio: {ours_s / peer_s:.2f}")
    if with_million:
        write_spirals(long, 1_000_000)
        print("1,000,000 blocks")
        print(f"  {timed(1) / ours_s:.1f} times as long")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["savings", "speed"])
    parser.add_argument("folder", type=Path, nargs="?")
    parser.add_argument("names", nargs="*")
    parser.add_argument("--million", action="store_true")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        (Path(name) / "shop.toml").write_text(SHOP)
        if options.what == "speed":
            speed(options.million, Path(name))
        else:
            savings(options.folder, options.names, Path(name))


if __name__ == "__main__":
    main()
