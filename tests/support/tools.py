"""A shop with tools and no models, and a mill's forces by brute force."""

from functools import reduce

import numpy as np

from edgeopt.cutting.cutter import Cutter
from edgeopt.cutting.hold import Hold
from edgeopt.cutting.materials import Materials
from edgeopt.cutting.problem import pose
from edgeopt.cutting.recommendation import recommendation
from edgeopt.cutting.section import MaterialSection
from edgeopt.cutting.tool_section import ToolSection, build_tool
from edgeopt.models.tool_nets import tool_model

SHOP = """
[materials.my-steel]
like = "steel"
kc11_n_mm2 = 2100
mc = 0.25
radial_ratio = 0.33

[tools]
em6 = { type = "flat", diameter_mm = 6, teeth = 4 }
em12 = { type = "flat", diameter_mm = 12, teeth = 4, flute_length_mm = 26, helix_deg = 35 }
ball6 = { type = "ball", diameter_mm = 6 }
face50 = { type = "face", diameter_mm = 50, teeth = 5, entering_angle_deg = 45 }
drill = { type = "drill", diameter_mm = 8.5 }
tap = { type = "tap", diameter_mm = 10, limits.power_kw.max = 1 }
long = { type = "flat", diameter_mm = 10, teeth = 4, stickout_mm = 85 }
short = { type = "flat", diameter_mm = 10, teeth = 4 }
insert = { type = "turning", diameter_mm = 50 }
blade = { type = "parting", diameter_mm = 40 }

[machines.vmc]
n_rpm = [100, 12000]
f_mm_min = [1, 10000]
material = "4140"
spindle_curve = [[0, 0], [1500, 11], [8000, 11], [12000, 7]]
idle_power_kw = 0.4
tools = { 1 = "em6", 2 = "em12", 3 = "ball6", 4 = "face50", 5 = "drill", 6 = "tap", 7 = "long", \
8 = "short" }

[machines.lathe]
n_rpm = [50, 4000]
f_mm_min = [1, 3000]
material = "steel"
spindle_curve = [[1000, 7.5], [4000, 7.5]]
tools = { 1 = "insert", 2 = "blade" }
"""


def advise(planner, machine, tool, motion=None, **given):
    problem = answer = pose(machine, "cutting", str(tool), given, motion)
    if not isinstance(problem, Hold):
        [answer], given = planner.answer([problem]), problem.given
    return recommendation(machine, str(tool), answer, "", "", given)


def means(message):
    return {name: bounds["mean"] for name, bounds in message["predicted"].items()}


def materials(kc11, mc, ratio=0.33):
    own = MaterialSection(like="steel", kc11_n_mm2=kc11, mc=mc, radial_ratio=ratio)
    return Materials({"own": own})


def tool_of(kind, diameter_mm, **sizes):
    return build_tool("t", ToolSection(type=kind, diameter_mm=diameter_mm, **sizes))


def predict(tool, shop, n_rpm, f_mm_rev, **given):
    model = tool_model(tool.type)
    values = Cutter(tool, shop).inputs(given | {"material": "own"})
    values |= {"n_rpm": n_rpm, "f_mm_rev": f_mm_rev}
    [row] = model.predict(np.array([[values[name] for name in model.facts.inputs]]))
    return dict(zip(model.facts.outputs, row, strict=False))


def brute_force(tool, material, ap, ae, fz, offset=0.0, runout=0.0):
    """Mean tangential force, mean torque, peak force and largest chip, from points on the edge.

    The first tooth stands out by `runout`. Each cuts what all those before it have left.
    """
    radius, corner = tool.diameter_mm / 2, tool.corner_radius_mm
    heights = ap * np.linspace(0, 1, 301 if runout else 1201) ** (2 if corner else 1)
    if tool.type == "face":
        radii = radius + heights / np.tan(np.radians(tool.entering_angle_deg))
    elif tool.type == "chamfer":
        radii = tool.tip_diameter_mm / 2 + heights * np.tan(np.radians(tool.point_angle_deg / 2))
    else:
        radii = radius - corner + np.sqrt(corner**2 - np.maximum(corner - heights, 0) ** 2)
    widths = np.hypot(np.diff(heights), np.diff(radii))
    upright, z, r = np.diff(heights) / widths, *((v[1:] + v[:-1]) / 2 for v in (heights, radii))
    turn = np.arange(0.001, 2 * np.pi / (1 if runout else tool.teeth), 0.008)[:, None, None]
    teeth = np.arange(tool.teeth)[:, None] * 2 * np.pi / tool.teeth
    angle = turn + teeth - z * np.tan(np.radians(tool.helix_deg)) / radius
    from_side = r * (1 + np.cos(angle))  # climb milling: the edge leaves at the tool's side
    cuts = (np.sin(angle) > 0) & (from_side >= offset) & (from_side <= offset + ae)
    proud = runout * (np.arange(tool.teeth)[:, None] == 0)
    backs = range(1, tool.teeth + 1) if runout else [1]
    left = (back * fz * np.sin(angle) + proud - np.roll(proud, -back) for back in backs)
    chip = np.where(cuts, reduce(np.minimum, left).clip(0) * upright, 0)
    along = material.kc11_n_mm2 * widths * chip ** (1 - material.mc)
    inward = material.radial_ratio * along * upright
    x = (-along * np.cos(angle) - inward * np.sin(angle)).sum(axis=(1, 2))
    y = (along * np.sin(angle) - inward * np.cos(angle)).sum(axis=(1, 2))
    torque = (along * r).sum(axis=(1, 2)).mean() / 1000
    return along.sum(axis=(1, 2)).mean(), torque, np.hypot(x, y).max(), chip.max()
