"""The real planner's advice for random tools, judged by a simulation in the time domain."""

import os

import numpy as np
import pytest
from support.vibrating_cut import CHATTER, Trial, regeneration

from edgeopt.cutting.hold import Hold
from edgeopt.cutting.lobes import safe_lobes
from edgeopt.cutting.motion import Motion
from edgeopt.cutting.problem import Problem
from edgeopt.search.planner import Planner
from edgeopt.service.config.loader import load_config

SEED = int(os.environ.get("EDGEOPT_CHATTER_SEED", 0))
KINDS = (
    ("flat", "x"),
    ("flat", "xy"),
    ("flat", "y"),
    ("bull", "xy"),
    ("ball", "xy"),
    ("turning", "x"),
)
MATERIALS = "4140", "6061"


def random_tool(random, name, kind, axes):
    hz = random.uniform(150, 300) if kind == "turning" else random.uniform(600, 2200)
    modes = ", ".join(
        f'{{ axis = "{axis}", frequency_hz = {hz * random.uniform(0.85, 1.15)}, '
        f"damping = {random.uniform(0.015, 0.05)}, stiffness_n_m = {random.uniform(4e6, 2e7)} }}"
        for axis in axes
    )
    lines = [f"[tools.{name}]", f'type = "{kind}"', f"modes = [{modes}]"]
    if kind == "turning":
        return [*lines, "diameter_mm = 30"]
    return [
        *lines,
        f"diameter_mm = {random.choice([8, 10, 12])}",
        f"teeth = {random.integers(2, 5)}",
        f"helix_deg = {random.choice([0, 30, 45])}",
        f'direction = "{random.choice(["climb", "conventional"])}"',
    ]


def trial_of(problem, n_rpm, f_mm_min, random):
    cutter, given = problem.recipe.cutter, problem.given
    tool, material = cutter.tool, cutter.materials.find(given["material"])
    return Trial(
        *(tool.modes, tool.teeth, tool.diameter_mm, n_rpm, f_mm_min / n_rpm / tool.teeth),
        *(given["ap_mm"], given.get("ae_mm"), material.kc11_n_mm2, material.mc),
        *(material.radial_ratio, tool.helix_deg, tool.corner_radius_mm, tool.direction == "climb"),
        random.uniform(0, 360) * (len(tool.modes) > 1),
    )


def random_cuts(random, config):
    """From a third of the depth where a typical speed chatters, to twice it."""
    machine = config.machines["m"]
    for recipe in machine.tools.values():
        tool = recipe.cutter.tool
        for name in MATERIALS:
            material = config.materials.find(name)
            ae_mm = tool.diameter_mm * random.choice([0.05, 0.2, 0.5, 1])
            kt_n_mm2 = 1.7 * material.kc11_n_mm2
            found = safe_lobes(tool, kt_n_mm2, material.radial_ratio, ae_mm, machine.n_rpm)
            for share in np.geomspace(0.33, 2, 6):
                ap_mm = min(
                    share * np.median(found.ap_mm[found.n_rpm > 3000]), tool.flute_length_mm
                )
                given = {"material": name, "ap_mm": ap_mm, "ae_mm": ae_mm if tool.is_mill else None}
                yield Problem(
                    machine, recipe, {**recipe.given, **{k: v for k, v in given.items() if v}}, None
                )


@pytest.fixture(scope="module")
def advised(tmp_path_factory, choice):
    """Pairs of a problem and its setting: with no current point, and then from one nearby."""
    random = np.random.default_rng(SEED)
    lines = [line for i, kind in enumerate(KINDS) for line in random_tool(random, f"t{i}", *kind)]
    lines += ["[machines.m]", "n_rpm = [1200, 24000]", "f_mm_min = [10, 20000]"]
    lines += [f'tools."{i}" = "t{i}"' for i in range(len(KINDS))]
    (path := tmp_path_factory.mktemp("chatter") / "shop.toml").write_text("\n".join(lines))
    config = load_config(path)
    with Planner(config.machines.values(), config.models, choice) as planner:

        def settings(problems):
            answers = zip(problems, planner.answer(problems), strict=True)
            return [
                (p, answer.now.setting) for p, answer in answers if not isinstance(answer, Hold)
            ]

        free = settings(list(random_cuts(random, config)))
        moving = []
        for problem, (n_rpm, f_mm_min, *_) in free:
            speed, chip = random.uniform(0.8, 1.1), random.uniform(0.6, 1)
            point = n_rpm * speed, f_mm_min * speed * chip
            motion = Motion(*point, *point, False)
            moving.append(Problem(problem.machine, problem.recipe, problem.given, motion))
        return free, settings(moving)


def chatters(cases, together=1):
    """So many cases in a row share one direction of feed."""
    trials = [trial_of(*case, np.random.default_rng(i // together)) for i, case in enumerate(cases)]
    return regeneration(trials) > CHATTER


def test_no_advised_point_chatters(advised):
    cases = [(problem, *setting[:2]) for each in advised for problem, setting in each]
    assert len(cases) > 50
    assert not np.flatnonzero(chatters(cases)).tolist()


def test_nor_does_the_way_there_from_a_quiet_cut(advised):
    """Either override may land first, so each speed on the way is tried at both feeds."""
    ways = [
        [
            (problem, n_rpm, f_mm_min)
            for n_rpm in np.linspace(problem.motion.n_rpm, setting.n_rpm, 4)
            for f_mm_min in (problem.motion.f_mm_min, setting.f_mm_min)
        ]
        for problem, setting in advised[1]
    ]
    found = chatters([case for way in ways for case in way], len(ways[0])).reshape(len(ways), -1)
    from_quiet = found[~found[:, 0]]
    assert len(from_quiet) > 15 and not from_quiet.any()


def test_the_simulation_finds_chatter_above_the_lobes(advised):
    cases = []
    for problem, (n_rpm, f_mm_min, *_) in advised[0]:
        cutter, given = problem.recipe.cutter, problem.given
        stable_mm = cutter.stable_ap_mm(given, n_rpm, f_mm_min / n_rpm, problem.machine.n_rpm)
        deeper = Problem(problem.machine, problem.recipe, given | {"ap_mm": 3 * stable_mm}, None)
        cases.append((deeper, n_rpm, f_mm_min))
    assert chatters(cases).mean() > 0.7
