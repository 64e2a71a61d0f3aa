"""A seed's case: a true shop, its program, and the rough truth that edgeopt is told."""

import random

from program_judge import METALS
from shop_milling import Milling
from shop_posts import POSTS
from shop_truth import INCH_MM, Case
from shop_turning import Turning

_DIALECTS = ("fanuc", "fanuc", "fanuc", "linuxcnc", "grbl", "siemens", "heidenhain", "lathe")
_GRADES = {"aluminium": ("6061", "7075"), "steel": ("1018", "4140"), "wood": ("plywood", "wood")}
# Habits that go with any other, and how common each is.
_SIDE_HABITS = {"stock off": 0.75, "N words": 0.25, "written limit": 0.12}
_MILL_HABITS = {"G1 links": 0.2, "tight margin": 0.2, "tools from comments": 0.2}


def make_case(seed):
    dice = random.Random(seed)
    case = Case(seed, dice.choice(_DIALECTS), dice.choice(("aluminium", "steel")))
    if case.dialect in ("grbl", "linuxcnc") and dice.random() < 0.5:
        case.metal = "wood"
    kind, post = Turning if case.is_lathe else Milling, POSTS[case.dialect](case, dice)
    habit = dice.choice([each for each in kind.HABITS if post.INDEX or each != "indexed_part"])
    shares = _SIDE_HABITS | ({} if case.is_lathe else _MILL_HABITS)
    case.habits = {name for name, share in shares.items() if dice.random() < share}
    case.habits.add(habit.replace("_", " "))
    if case.dialect not in ("siemens", "heidenhain") and dice.random() < 0.3:
        case.unit_mm = INCH_MM
        case.habits.add("no G20" if dice.random() < 0.2 else "inch")
    case.frees_speed = dice.random() < 1 / 3
    work = kind(case, dice)
    work.call(work.cutters[0])
    getattr(work, habit)()
    described = "tools from comments" in case.habits or (not case.is_lathe and dice.random() < 0.5)
    called = {step.details[0] for step in case.steps if step[0] == "tool"}
    cutters = [each for each in work.cutters if described and each.number in called]
    case.text = post.text(cutters, work.stated)
    case.configuration, case.job = _configuration(case, dice, work), _job(case, dice, work.stated)
    return case


def _job(case, dice, stated):
    job = {"material": dice.choice(_GRADES[case.metal])}
    if case.is_lathe:
        sizes_mm = 2 * stated.x1, stated.z0, stated.z1
        job["bar"] = [round(each / case.unit_mm, 4) for each in sizes_mm]
    elif case.dialect != "heidenhain" or dice.random() < 0.5:  # or else its BLK FORM says
        job["stock"] = [round(each / case.unit_mm, 4) for each in stated]
    return job


def _tool_keys(cutter, work):
    if not (mill := cutter.mill):
        return [f"diameter_mm = {2 * work.stated.x1}", "corner_radius_mm = 0.8"]
    keys = [f"diameter_mm = {mill.diameter_mm:g}", f"teeth = {mill.teeth}"]
    keys.append(f"flute_length_mm = {cutter.flute_length_mm}")
    if cutter.kind != "face":
        keys.append(f"stickout_mm = {cutter.flute_length_mm + 4}")
    return keys + [f"corner_radius_mm = {mill.corner_radius_mm}"] * (cutter.kind == "bull")


def _written_limit(case, dice):
    """Near what the first operation needs, so that it binds in some cases and not in others."""
    cutter, feed, speed, _ = case.feed_moves[0].operation
    share, pressure = dice.uniform(0.5, 1.3), METALS[case.metal].tangential
    if case.is_lathe:
        return dice.choice((("f_mm_rev", share * feed), ("kw", share * pressure * feed / 100)))
    fz_mm, size_mm = feed / speed / cutter.mill.teeth, min(cutter.mill.diameter_mm, 12)
    limits = {
        "fz_mm": fz_mm,
        "peak_force_n": 1.3 * pressure * fz_mm * size_mm,
        "kw": pressure * feed * size_mm**2 / 6e7,
    }
    name = "kw" if "tools from comments" in case.habits else dice.choice(list(limits))
    return name, share * limits[name]


def _configuration(case, dice, work):
    """The machine's section is the last, so that a key can be added to it."""
    name, limit = _written_limit(case, dice) if "written limit" in case.habits else (None, 0)
    lines = ['units = "inch"'] if case.unit_mm > 1 and dice.random() < 0.6 else []
    cutters = [] if "tools from comments" in case.habits else work.cutters
    for cutter in cutters:
        lines += [f"[tools.t{cutter.number}]", f'type = "{cutter.kind}"', *_tool_keys(cutter, work)]
        if name not in (None, "kw") and cutter == case.feed_moves[0].operation.cutter:
            lines.append(f"limits.{name}.max = {limit:.4g}")
    kw = round(limit, 3) if name == "kw" else 2.2 if case.metal == "wood" else 15
    tools = ", ".join(f'{cutter.number} = "t{cutter.number}"' for cutter in cutters)
    lines += [
        "[machines.shop]",
        f"n_rpm = [50, {work.top_rpm}]",
        f"f_mm_min = [1, {dice.choice((6000, 10000, 15000))}]",
        f"spindle_curve = [[0, 0], [500, {kw}], [{work.top_rpm}, {kw}]]",
        f"acceleration_mm_s2 = {dice.choice((500, 1500, 3000))}",
        "rapid_mm_min = 20000",
        f"tools = {{ {tools} }}",
    ]
    return "\n".join(lines) + "\n"
