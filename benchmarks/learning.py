"""What a net that is learned from five simulated parts does for a sixth, under other force laws.

    python benchmarks/learning.py [--seeds N ...] [--laws WORD ...] [--no-override]

Five different parts are cut in a closed loop, each of a batch up to 10 % harder or softer. The shop
is then copied, and one copy runs `train --from-history`. Both rewrite a sixth part, of the fifth's
batch, with `program --learned`, and both cut it live.
"""

import argparse
import logging
import random
import shutil
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
from learning_shop import LAWS, Cutting, Law, Workshop, drawn_part


class Sixth(NamedTuple):
    """Errors are in percent, and forces over their limit."""

    error: float
    scaled_error: float
    live_s: float
    live_peak: float
    rewritten_s: float
    rewritten_peak: float


class Trial(NamedTuple):
    programmed_s: float
    mechanics: Sixth
    net: Sixth
    lesson: dict


def trial(folder: Path, law: Law, seed: int, optimizer="", *, obeys=True, length_mm=70) -> Trial:
    draw = random.Random(seed)
    *parts, sixth = (drawn_part(f"part{at}.nc", law, draw, length_mm) for at in range(6))
    batches = [draw.uniform(0.9, 1.1) for _ in parts]
    (plain := folder / "mechanics").mkdir()
    Workshop(plain, law, optimizer, obeys=obeys).cut(zip(parts, batches, strict=True))
    shutil.copytree(plain, taught := folder / "net")
    shops = [Workshop(each, law, optimizer, obeys=obeys) for each in (plain, taught)]
    [lesson] = shops[1].edgeopt("train", "--from-history")["tools"]
    results = []
    for shop in shops:
        rewritten = shop.rewritten(sixth, batches[-1])
        [live] = shop.cut([(sixth, batches[-1])], len(parts))
        results.append(Sixth(*shop.errors_percent(len(parts)), *live, *rewritten))
    return Trial(Cutting(sixth.text, sixth, law).as_written()[0], *results, lesson)


def print_row(title: str, trials: list[Trial]) -> None:
    """Each cell has the mechanics, and then the net."""
    programmed_s, cells = sum(each.programmed_s for each in trials), []
    for sixths in ([each.mechanics for each in trials], [each.net for each in trials]):
        column = Sixth(*np.transpose(sixths))
        cells.append(
            [
                f"{column.error.mean():.1f}",
                f"{column.scaled_error.mean():.1f}",
                f"{100 * (1 - column.live_s.sum() / programmed_s):.1f}",
                f"{column.live_peak.max():.2f}",
                f"{100 * (1 - column.rewritten_s.sum() / programmed_s):.1f}",
                f"{column.rewritten_peak.max():.2f}",
            ]
        )
    taken = sum(each.lesson["verdict"] == "taken_up" for each in trials)
    pairs = map(" → ".join, zip(*cells, strict=True))
    print(f"| {title} | {taken} of {len(trials)} | {' | '.join(pairs)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=range(11, 16))
    parser.add_argument("--laws", nargs="+", default=[""], metavar="WORD", help="of their names")
    parser.add_argument("--no-override", action="store_true", help="the control takes none")
    parser.add_argument("--each", action="store_true", help="print a row for each seed too")
    options = parser.parse_args()
    logging.disable(logging.WARNING)
    print(
        "| true law | taken up | error, % | once told the hardness | saved live, % | worst force "
        "| saved by `--learned`, % | worst force |\n|---|" + "--:|" * 7
    )
    for name, law in LAWS.items():
        trials = []
        for seed in options.seeds if any(word in name for word in options.laws) else ():
            with tempfile.TemporaryDirectory() as folder:
                trials.append(trial(Path(folder), law, seed, obeys=not options.no_override))
            if options.each:
                print_row(f"seed {seed}", trials[-1:])
        if trials:
            print_row(name, trials)


if __name__ == "__main__":
    main()
