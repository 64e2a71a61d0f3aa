"""Why an answer is as it is, for the page, `explain` and `optimize` alike.

It only words what the plan or the search wrote into the answer, and runs no model.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from edgeopt.cutting.objective import Extreme
from edgeopt.cutting.problem import Problem
from edgeopt.cutting.rules import limits_of
from edgeopt.web.views.units import METRIC, Units
from edgeopt.web.views.wording import HOLDS, PHASES, label_for, with_unit, word_for

Message = Mapping[str, Any]

# Work that keeps its programmed chip: what it is, and why.
_NOT_SPED_UP = {
    "finish": ("Finishing", "the chip stays as programmed, and so does the surface"),
    "plunge": ("A plunge", "no other cut of the program proves a thicker chip in it"),
    "ramp": ("A ramp or helix", "the tool's end is cutting, so the chip stays as programmed"),
    "fenced": ("This span", "the program has it under EDGEOPT OFF"),
    "fragile": ("This cut", "a thin wall or floor, a tab, or a slender shaft or tool could give"),
    "spin_up": ("The way to the first cut", "the spindle needs that time to start"),
    "empty_pass": ("This pass", "it meets nothing, so the stock may not be as it was stated"),
    "outside": ("This move", "it runs just outside the stock, which may be larger, or clamped"),
    "stock_in_doubt": ("This cut", "the stock here is not known well enough"),
    "no_stock": ("This tool", "it does not meet the stock as that was stated"),
    "unknown_material": ("This cut", "its material is only a guess"),
    "unknown_tool": ("This tool", "its size is not known"),
    "unknown": ("This block", "its path cannot be followed"),
    "as_programmed": ("This block", "its cut is not known well enough"),
    "compensation": ("This cut", "under cutter compensation its true path is not known"),
    "simultaneous": ("This move", "a rotary axis takes part in it"),
    "synchronized": ("Tapping, threading or probing", "its feed must stay as programmed"),
    "positioning": ("This move", "its feed stands for a rapid"),
    "spindle_off": ("This move", "the program gives it no spindle speed"),
    "odd_feed": ("This block", "its F may be scaled"),
    "odd_speed": ("This block", "its S may not be a speed"),
    "rewritten": ("This program", "edgeopt has rewritten it already"),
    "teaching": ("This part", "its loads are being taught, for the parts after it"),
    "mismatch": ("This cut", "the machine may not be running the program that is followed"),
    "no_load": ("This cut", "no load is reported, so a harder part would pass unseen"),
    "program_end": ("The program's last move", "the next part may follow at once"),
}
_PLUNGES = {"drill": "Drilling", "parting": "Parting"}
# The feed waits for something.
_WAITS = {
    "link_delay": "The feed rises no further until the link to the controller has been timed.",
    "spindle_run_up": "The feed waits until the spindle has reached its faster speed.",
    "between_cuts": "The feed is not raised until the tool cuts again.",
    "between_operations": "Nothing is raised until it is sure which operation the tool is in.",
    "unforeseen_load": "The feed stays down, as the load is above what the program foresees.",
    "feed_trial": "The feed is lowered a little, to see that its override works.",
    "manual_spindle": "The spindle is turned down by hand, so the feed goes down with it.",
}
# These say where the limit lies, and go before it.
_PLACES = {
    "air": "The tool is in air.",
    "look_ahead": "The feed already suits what the tool reaches next.",
    "operation": "One setting must suit all of this operation.",
}
_CAUSES = {
    "original_force": "the heaviest force that this operation bears as programmed",
    "max_chip_percent": "the most that a chip may grow over the program's",
    "set_lower": "the program's F, which is lower here than in this tool's main work",
    "objective": "the objective, by which a faster feed would cost more than it saves",
    "avoid_rpm": "a chatter band",
    "chatter": "chatter, which would begin at this depth of cut",
    "spindle_curve": "the power that the spindle has at this speed",
    "measured_load": "the measured load, which was too high at a faster feed",
    "spindle_clamp_rpm": "the program's spindle clamp",
    "coverage": "the edge of the experiments behind the model",
    "adaptive.target": "the target for the load",
    "adaptive.corner_percent": "the heaviest cut, which could come unannounced",
}
_NEAR = 0.005  # of the target, which wear moves a little with each answer
_ON_THE_WAY = "max_step_percent", "passage"
_ONE_AT_A_TIME = "We get there with one override at a time, as either may land late."


def why(message: Message, problem: Problem | None = None, units: Units = METRIC) -> str:
    """Of any answer. The `problem` that it answered adds only figures and the tool's type."""
    detail = units.detail(message["detail"])
    if reason := message["reason"]:
        return f"{HOLDS[reason]}. {detail}".strip()
    if message.get("overload"):
        return _overload(message, units)
    if message["engine"] is None:  # a protective override
        return detail
    if (phase := message.get("phase")) in PHASES:
        return f"{PHASES[phase]}."
    keys = limiting_keys(message)
    sentences = [_PLACES[key] for key in keys if key in _PLACES]
    sentences += [_WAITS[key] for key in keys if key in _WAITS]
    sentences += [_not_sped_up(key, message, problem) for key in keys if key in _NOT_SPED_UP]
    if causes := [cause_of(key, message, problem, units) for key in keys if is_limit(key)]:
        sentences.append(f"What stops us going faster is {_listed(causes)}.")
    if "passage" in message["binding"] and not _has_arrived(message):
        return " ".join([*sentences, _ONE_AT_A_TIME])
    if "max_step_percent" in message["binding"] and not _has_arrived(message):
        return " ".join([*sentences, _in_steps(message, problem)])
    return " ".join(sentences) or _nothing_in_the_way(problem)


def limiting_keys(message: Message) -> list[str]:
    """While the advice is on its way, they are the target's."""
    keys = message["binding"]
    if any(key in _ON_THE_WAY for key in keys):
        keys = message.get("target_binding", ())
    return [key for key in keys if key not in _ON_THE_WAY]


def is_limit(key: str) -> bool:
    """And not a kind of work, a wait or a place."""
    return not (key in _NOT_SPED_UP or key in _WAITS or key in _PLACES)


def cause_of(key: str, message: Message, problem: Problem | None, units: Units) -> str:
    if key == "chatter" and problem and problem.heard:
        return "chatter, which has been reported for this tool"
    if key in _CAUSES:
        return _CAUSES[key]
    if key.endswith("_override_percent"):
        ends = problem and " ({:g} to {:g} %)".format(*getattr(problem.machine, key))
        return f"the end of the {word_for(key)}'s range{ends or ''}"
    path, _, side = key.rpartition(".")
    group, _, name = path.partition(".")
    index, extreme = (1, "highest") if side == "max" else (0, "lowest")
    label = label_for(name := name or group, units)
    if group == "limits":
        return _limit(name, side, message, problem, units)
    if group == "ranges":
        words = f"the {extreme} {label} that the model covers"
        ends_at = problem and problem.recipe.model.ranges.get(name)
    elif group in ("n_rpm", "f_mm_min"):
        words = f"the machine's {extreme} {label}"
        ends_at = problem and getattr(problem.machine, group)
    else:
        return units.name(key)
    return f"{words} ({_amount(name, ends_at[index], units)})" if ends_at else words


def _limit(name: str, side: str, message: Message, problem: Problem | None, units: Units) -> str:
    label, is_least, index = label_for(name, units), side == "min", int(side == "max")
    if problem is None:
        return f"the {'lower ' * is_least}limit on the {label}"
    written = problem.recipe.limits.get(name, (math.inf, math.inf))[index]
    # In a plan each block has the tool's own limits anew, so the answer's cut does not tell them.
    limits = problem.recipe.limits if _source_of(message) != "given" else limits_of(problem)
    value = limits.get(name, (math.inf, math.inf))[index]
    if value == written and math.isfinite(value):
        return f"the {label} limit of {'at least ' * is_least}{with_unit(name, value, units)}"
    amount = f" ({units.text(name, value, 3)})" if math.isfinite(value) else ""
    if name == "stress_mpa":
        return f"the tool's strength in bending{amount}"
    if name == "tool_life_min":
        return f"the usual tool life{amount}"
    return f"the {'lowest' if is_least else 'highest'} {label} for this tool and cut{amount}"


def _not_sped_up(key: str, message: Message, problem: Problem | None) -> str:
    work, because = _NOT_SPED_UP[key]
    if key == "plunge":
        is_own = "look_ahead" not in message["binding"]  # or it may be the next tool's
        cutter = problem.recipe.cutter if problem and is_own else None
        work = _PLUNGES.get(cutter.tool.type, work) if cutter else "Drilling or plunging"
    is_faster = (message["feed_override_percent"] or 0) > 100
    return f"{work} is not sped up{' beyond what the faster spindle gives' * is_faster}: {because}."


def _in_steps(message: Message, problem: Problem | None) -> str:
    if problem is None:
        return "We get there in steps."
    machine, has_track = problem.machine, _source_of(message) in ("program", "taught")
    step = machine.planned_step_percent if has_track else machine.max_step_percent
    return f"We get there in steps of at most {step:g} %."


def _nothing_in_the_way(problem: Problem | None) -> str:
    if problem is None:
        return "No limit is in the way: this setting is the best for the objective."
    if isinstance(objective := problem.recipe.objective, Extreme):
        best = "least" if objective.sign > 0 else "most"
        return f"No limit is in the way: the target gives the {best} {word_for(objective.name)}."
    price = "power and tool wear" if objective.per_kw_minute else "tool wear"
    return f"No limit is in the way, but going faster costs more in {price} than it saves."


def _overload(message: Message, units: Units) -> str:
    over = message["overload"]
    load, threshold = (_amount(over["signal"], over[key], units) for key in ("load", "threshold"))
    done = "is held at" if message["apply"] else "should be turned down to"
    return (
        f"Overload: the {label_for(over['signal'], units)} reached {load}, over its threshold of "
        f"{threshold}. The feed {done} {message['feed_override_percent']:.0f} % until the load has "
        f"been under that for {over['recover_s']:g} s."
    )


def _has_arrived(message: Message) -> bool:
    return all(abs(message[name] / aim - 1) <= _NEAR for name, aim in message["target"].items())


def _source_of(message: Message) -> str:
    return str((message.get("engagement") or {}).get("source", "given"))


def _amount(name: str, value: float, units: Units) -> str:
    return with_unit(name, float(f"{value:.5g}"), units)


def _listed(causes: Sequence[str]) -> str:
    *others, last = dict.fromkeys(causes)
    return " and ".join(filter(None, (", ".join(others), last)))
