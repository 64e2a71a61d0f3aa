"""A program's outcome in a few lines, as JSON, and in words."""

from collections.abc import Iterator, Sequence
from typing import Any

from edgeopt.programs.blocks import ToolTotal, binds, tool_totals
from edgeopt.programs.moves import Notice
from edgeopt.programs.optimise import Outcome
from edgeopt.programs.setup import Setup
from edgeopt.programs.survey import Kind
from edgeopt.ui.cli.common import print_table
from edgeopt.ui.programs import reading
from edgeopt.ui.programs.reading import minutes, printable
from edgeopt.ui.views.units import Units
from edgeopt.ui.views.wording import word_for

BINDINGS = {
    "rapid": "rapid moves",
    "unknown": "blocks that cannot be followed",
    "synchronized": "tapping, threading or probing",
    "unknown_tool": "a tool of unknown size",
    "work_offset": "a set-up whose stock is not known",
    "compensation": "cutter compensation",
    "spindle_off": "no spindle speed",
    "no_stock": "a tool that does not meet the stock",
    "fenced": "blocks under EDGEOPT OFF",
    "odd_feed": "an F that may be scaled",
    "odd_speed": "an S that may be no speed",
    "plunge": "plunges and drilling",
    "empty_pass": "passes that meet nothing",
    "outside": "moves beside the stock, where anything may stand",
    "air": "links, at the machine's top feed",
    "near_stock": "moves that may graze the stock",
    "finish": "finishing passes",
    "ramp": "ramps and helices",
    "fixed_feed": "an F that cannot be rewritten",
    "out_of_range": "cuts that the model does not cover",
    "original_force": "the operation's own peak force",
    "max_chip_percent": "the most that a chip may grow",
    "fragile": "a thin wall or floor, a tab or a slender shaft",
    "set_lower": "a feed that was set lower",
    "spin_up": "the spindle's time to start",
    "rewritten": "a program that is rewritten already",
    "stock_in_doubt": "doubt about the stock",
    "neighbour": "a slower cut close by",
    "objective": "the objective: faster would cost more",
    "f_mm_min": "the machine's top feed",
    "n_rpm": "the machine's range of speeds",
    "avoid_rpm": "chatter",
    "chatter": "chatter",
    "spindle_curve": "the spindle's power",
    "coverage": "the edge of the model's experiments",
}


def binding_words(key: str) -> str:
    group, _, name = key.removesuffix(".max").removesuffix(".min").partition(".")
    whose = "model's range" if group == "ranges" else "limit"
    return BINDINGS.get(key) or f"the {whose} of {word_for(name or group)}"


def document(outcome: Outcome, setup: Setup, notices: Sequence[Notice]) -> dict[str, Any]:
    totals, kind = tool_totals(outcome), outcome.found.kind
    is_roughing = (kind > Kind.PLUNGE) & (kind != Kind.FINISH)
    return reading.document(outcome.found.program, notices) | {
        "material": setup.workpiece and setup.workpiece.material,
        "material_source": setup.workpiece and setup.workpiece.source,
        "time_if_controlled_s": outcome.controlled_s,
        "volume_mm3": sum(total.volume_mm3 for total in totals),
        "time_before_s": float(outcome.before.time_s.sum()),
        "time_after_s": float(outcome.after.time_s.sum()),
        "roughing_before_s": float(outcome.before.time_s[is_roughing].sum()),
        "roughing_after_s": float(outcome.after.time_s[is_roughing].sum()),
        "tools": [dict(list(total._asdict().items())[1:]) for total in totals],
        "binding_s": {bind.key: bind.time_s for bind in binds(outcome)},
    }


def print_outcome(outcome: Outcome, setup: Setup, units: Units) -> None:
    header = ["tool", "before", "after", f"peak force, {units.unit('peak_force_n')}", "S"]
    rows = [
        [
            printable(tool_label(total, setup)),
            minutes(total.time_before_s),
            minutes(total.time_after_s),
            forces(total, units),
            speeds(total),
            binding_words(binds(outcome, total.place)[0].key),
        ]
        for total in tool_totals(outcome)
    ]
    print_table([*header, "most time goes to"], rows)
    print(verdict(outcome), *map(printable, grounds(outcome, setup)), sep="\n")


def verdict(outcome: Outcome) -> str:
    before_s, after_s = outcome.before.time_s.sum(), outcome.after.time_s.sum()
    change = 100 * (after_s / before_s - 1) if before_s else 0.0
    how = f"{abs(change):.0f} % {'more' if change >= 0.5 else 'less'}"
    if abs(change) < 0.5:
        return f"The cycle stays at {minutes(after_s)}."
    return f"The cycle goes from {minutes(before_s)} to {minutes(after_s)}: {how}."


def grounds(outcome: Outcome, setup: Setup) -> Iterator[str]:
    """What the result rests on, and what another fact would gain."""
    if workpiece := setup.workpiece:
        yield f"The material is {workpiece.material}, from {workpiece.source}."
    if outcome.controlled_s is not None:
        gain = minutes(outcome.after.time_s.sum() - outcome.controlled_s)
        yield (
            f"S stays, as the spindle is not known to obey it. If it does, {gain} more can be "
            f'saved: set spindle = "controlled" in [machines.{setup.machine.name}].'
        )


def tool_label(total: ToolTotal, setup: Setup) -> str:
    mounted = setup.tools[total.place] if total.place >= 0 else None
    number, name = f"T{total.tool}" if total.tool else "", mounted.recipe.name if mounted else ""
    return " ".join(dict.fromkeys(filter(None, (number, name)))) or "no tool"


def forces(total: ToolTotal, units: Units) -> str:
    both = units.value("peak_force_n", (total.peak_force_before_n, total.peak_force_after_n))
    digits = 0 if both[0] >= 10 else 1
    return " to ".join(f"{force:.{digits}f}" for force in both) if both[0] else ""


def speeds(total: ToolTotal) -> str:
    changes = [f"{before:g} to {after:g}" for before, after in total.speeds_rpm]
    return ", ".join(changes[:2] + ["..."] * (len(changes) > 2)) or "kept"
