"""What a net that is learned from five simulated parts does for a sixth, under other force laws.

    python benchmarks/learning.py [--seeds N ...] [--laws WORD ...] [--no-override]

Five different parts are cut in a closed loop, each of a batch up to 10 % harder or softer. The shop
is then copied, and one copy runs `train --from-history`. Both rewrite a sixth part, of the fifth's
batch, with `program --learned`, and both cut it live. Where the true force passes its limit, the
part is planned again with the written limit lower by that much.
"""

import argparse
import logging
import random
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
from learning_shop import LAWS, Cutting, Law, Workshop, drawn_part


class Plan(NamedTuple):
    """`peak` is the true force over its limit. `kept_s` is with the limit lowered to make it 1."""

    seconds: float
    peak: float
    kept_s: float


class Sixth(NamedTuple):
    """The errors are in percent."""

    error: float
    scaled_error: float
    live: Plan
    rewritten: Plan


class Trial(NamedTuple):
    programmed_s: float
    mechanics: Sixth
    net: Sixth
    lesson: dict


def trial(folder: Path, law: Law, seed: int, optimizer="", *, obeys=True, length_mm=70) -> Trial:
    draw = random.Random(seed)
    *parts, part = (drawn_part(f"part{at}.nc", law, draw, length_mm) for at in range(6))
    batches = [draw.uniform(0.9, 1.1) for _ in parts]
    (folder / "mechanics").mkdir()
    plain = Workshop(folder / "mechanics", law, optimizer, obeys=obeys)
    plain.cut(zip(parts, batches, strict=True))
    taught = plain.copied(folder / "net")
    [lesson] = taught.edgeopt("train", "--from-history")["tools"]

    def sixth(shop: Workshop) -> Sixth:
        def plan(first: Workshop, make) -> Plan:
            seconds, peak = make(first)
            if peak <= 1:
                return Plan(seconds, peak, seconds)
            again = shop.copied(Path(tempfile.mkdtemp(dir=folder), "again"), 1 / peak)
            return Plan(seconds, peak, make(again)[0])

        running = shop.copied(Path(f"{shop.folder}-live"))
        live = plan(running, lambda it: it.cut([(part, batches[-1])], len(parts))[0])
        rewritten = plan(shop, lambda it: it.rewritten(part, batches[-1]))
        return Sixth(*running.errors_percent(len(parts)), live, rewritten)

    return Trial(Cutting(part.text, part, law).as_written()[0], sixth(plain), sixth(taught), lesson)


def print_row(title: str, trials: list[Trial]) -> None:
    """Each cell has the mechanics, and then the net."""
    programmed_s, sides = sum(each.programmed_s for each in trials), []
    for sixths in ([each.mechanics for each in trials], [each.net for each in trials]):
        errors, scaled_errors, *plans = map(np.array, zip(*sixths, strict=True))
        sides.append(cells := [f"{errors.mean():.1f}", f"{scaled_errors.mean():.1f}"])
        for seconds, peaks, kept_s in map(np.transpose, plans):
            saved, kept = (100 * (1 - each.sum() / programmed_s) for each in (seconds, kept_s))
            cells += f"{saved:.1f}", f"{peaks.max():.2f}", f"{kept:.1f}"
    taken = sum(each.lesson["verdict"] == "taken_up" for each in trials)
    pairs = map(" → ".join, zip(*sides, strict=True))
    print(f"| {title} | {taken} of {len(trials)} | {' | '.join(pairs)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=range(21, 25))
    parser.add_argument("--laws", nargs="+", default=[""], metavar="WORD", help="of their names")
    parser.add_argument("--no-override", action="store_true", help="the control takes none")
    parser.add_argument("--each", action="store_true", help="print a row for each seed too")
    options = parser.parse_args()
    logging.disable(logging.WARNING)
    titles = ["true law", "taken up", "error, %", "once told the hardness"]
    for plan in ("live", "by `--learned`"):
        titles += f"saved {plan}, %", "worst force", "with the limit kept"
    print(f"| {' | '.join(titles)} |\n|---|{'--:|' * (len(titles) - 1)}")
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
