"""The configuration that `init` writes."""

import re

from edgeopt.models.starter.handbook import Setup

_TEMPLATE = """\
# A start from handbook values. Correct each line marked CHECK before you trust the advice.
[mqtt]
host = "127.0.0.1"

[web]
# listen = "127.0.0.1:8080"  # the page

[tools.{tool}]
type = "{type}"
{sizes}
{aims}

[machines.{machine}]
n_rpm = [10, {n_high}]  # CHECK: the machine's, the chuck's and the tool's limits
f_mm_min = [1, {f_high}]  # CHECK
material = "{material}"
mode = "advise"
# spindle = "controlled"  # CHECK: if it obeys S, a program's S may change. Or "manual"
tools = {{ "1" = "{tool}" }}  # add more as above, or with `edgeopt tools import`

# For a model from your own cuts: `edgeopt design` plans them, and `edgeopt train` replaces this
# one. To use it, write "1" = "{recipe}" above. Its force_n is a mean over a revolution.
[recipes.{recipe}]
process = "{process}"
model = "{model}"
tool = "{tool}"
diameter_mm = {diameter_mm:g}
{recipe_aims}
limits.tool_life_min.min = 10
"""
_AIMS = """\
tool_change_min = 2
limits.power_kw.max = {power_kw:g}  # CHECK: what the spindle gives at the tool
limits.ra_um.max = 3.2  # CHECK: the drawing"""
_CHIP_LIMIT = "limits.chip_percent.max = 120  # the chip against the program's, in any cut"


def machine_name(setup: Setup) -> str:
    return "lathe1" if setup.process == "turning" else "mill1"


def recipe_name(setup: Setup) -> str:
    return re.sub(r"[^a-z0-9]+", "-", setup.material.casefold()).strip("-")


def starter_configuration(setup: Setup, model: str, power_kw: float) -> str:
    tool, is_mill = setup.tool, setup.process == "milling"
    aims = [f"ap_mm = {min(1, setup.ranges['ap_mm'][1]):g}  # CHECK, or send it in telemetry"]
    sizes = [f"diameter_mm = {tool.diameter_mm:g}" + "  # the work's" * (not is_mill)]
    if is_mill:
        aims += f"ae_mm = {tool.diameter_mm / 2:g}  # CHECK, likewise", _CHIP_LIMIT
        sizes += f"teeth = {tool.teeth}", f"flute_length_mm = {tool.flute_length_mm:g}  # CHECK"
        sizes.append(f'substrate = "{tool.substrate}"  # CHECK: or "hss"')
        sizes.append(f"runout_mm = {tool.runout_mm:g}  # CHECK: at the flutes, in the holder")
        sizes.append(f"stickout_mm = {tool.stickout_mm:g}  # CHECK: from the holder to the tip")
    else:
        sizes.append(f"corner_radius_mm = {tool.corner_radius_mm:g}")
    aims.append(_AIMS.format(power_kw=power_kw))
    return _TEMPLATE.format(
        **setup._asdict(),
        tool=tool.name,
        type=tool.type,
        sizes="\n".join(sizes),
        aims="\n".join(aims),
        recipe=recipe_name(setup),
        recipe_aims=re.sub(r"  #.*", "", "\n".join([f"teeth = {tool.teeth}"] * is_mill + aims)),
        model=model,
        machine=machine_name(setup),
        n_high=12_000 if is_mill else 4000,
        f_high=5000 if is_mill else 2000,
    )
