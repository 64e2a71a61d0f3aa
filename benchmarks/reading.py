"""Reading and rewriting a program, beside LinuxCNC's interpreter on the same file.

    python benchmarks/reading.py [BLOCKS]

The rewrite gives half of the moves a new feed, splits a fifth, and reads its result again.
Times are of the processor, so that other work on the machine matters less.
"""

import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from edgeopt.gcode.reading import read_program
from edgeopt.gcode.writing import rewrite, unchanged


def raster(blocks):
    x, y = np.arange(blocks) % 200 * 0.5, np.arange(blocks) // 200 * 0.1
    points = zip(x, y, np.sin(x / 9) * np.cos(y / 13), strict=True)
    moves = b"".join(b"X%.3f Y%.3f Z%.3f\n" % point for point in points)
    return b"G21 G90\nS5000 M3\nG0 X0 Y0 Z5\nG1 Z0 F500\n" + moves + b"M2\n"


def timed(work, *arguments):
    start = time.process_time()
    return work(*arguments), time.process_time() - start


def rs274_seconds(data):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "in.ngc").write_bytes(data)
        Path(folder, "tools.tbl").write_text("T1 P1 D0\n")
        command = ["rs274", "-t", "tools.tbl", "-g", "in.ngc", "/dev/null"]
        home = {"HOME": folder, "PATH": "/usr/bin"}
        subprocess.run(command, cwd=folder, env=home, check=True, capture_output=True)
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def main():
    blocks = int(sys.argv[1]) if sys.argv[1:] else 100_000
    data, random = raster(blocks), np.random.default_rng(0)
    peer_s = rs274_seconds(data)
    program, read_s = timed(read_program, data)
    edits = np.repeat(unchanged(program), 1 + (np.arange(len(program.moves)) % 5 == 4))
    edits["until"][:-1][np.diff(edits["move"]) == 0] = 0.5
    feeds = random.uniform(500, 2000, len(edits))
    edits["f_mm_min"] = np.where(random.random(len(edits)) < 0.5, feeds, np.nan)
    _, write_s = timed(rewrite, program, edits, np.full(len(program.moves), 6000.0))
    peak_mb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(f"{blocks:,} blocks, {peak_mb:.0f} MB at the peak")
    for name, seconds in (("rs274", peer_s), ("read", read_s), ("rewrite", write_s)):
        print(f"{name:8} {seconds:6.2f} s {seconds / peer_s:6.2f} of rs274's")


if __name__ == "__main__":
    main()
