"""Thirty cuts: the advice with no experiment, beside the ranges in makers' catalogues.

Usage: python benchmarks/catalogue.py

The catalogues of Iscar, Kyocera, Mitsubishi, Sumitomo and Tungaloy were read as text at
docs.steelcam.org, and the page numbers are that site's. Inch figures are converted. Where makers
disagree, we keep to the lower figures. We found no range for carbide drills or chamfer mills.

T1, T2  Tungaloy, general catalogue 2020/2021, pages 1084 and 1091: solid end mills in slots,
        shoulders and finishing cuts
T3      Tungaloy, brochure of new products, page 131: shoulder milling with exchangeable heads
I1      Iscar, solid end mills 2022, page 92: starting values, which name no depth or width
I2      Iscar, milling inserts 2022, page 226: speeds for indexable cutters, over all the coated
        grades listed
M       Mitsubishi Materials, general catalogue 2020/2021, page 1327: feeds for indexable cutters
        at 50 to 75 % of their width. We take the entering angle as 90°
J       Jet, manual of the J-2221VS drill press, page 12: speeds and feeds for HSS drills
S       Sumitomo, general catalogue 2019/2020, pages 13 and 16: medium turning of steel with
        AC8025P, and grey iron with AC4015K
K1      Kyocera, general catalogue 2016/2017, page 214 for roughing stainless steel, and page 461
        for grooving, which stands in for parting
K2      Kyocera, general catalogue 2021/2022, page 301: turning small parts
A       AST Tooling, chip loads for solid carbide router bits, one diameter deep (asttooling.com)
P       Speeds and feeds for carbide end mills, at protocutter.com: the speed for plastics
"""

import math
import tempfile
from pathlib import Path
from typing import NamedTuple

from edgeopt.cutting.mechanics import strength_mpa
from edgeopt.cutting.problem import pose
from edgeopt.cutting.recommendation import recommendation
from edgeopt.search.planner import Planner
from edgeopt.service.config.loader import load_config

Span = tuple[float, float]


class Cut(NamedTuple):
    tool: dict
    material: str
    ap_mm: float | None
    ae_mm: float | None
    vc_m_min: Span | None
    feed_mm: Span  # for each tooth of a mill, and each revolution of the rest
    source: str


def sfm(low, high):
    return low * 0.3048, high * 0.3048


def inch(low, high):
    return low * 25.4, high * 25.4


def mill(kind, diameter_mm, teeth, **more):
    """Held short, as catalogues assume."""
    lengths = {"flute_length_mm": 2.2 * diameter_mm, "stickout_mm": 3 * diameter_mm}
    return {"type": kind, "diameter_mm": diameter_mm, "teeth": teeth} | lengths | more


def face(diameter_mm, teeth):
    return {"type": "face", "diameter_mm": diameter_mm, "teeth": teeth, "entering_angle_deg": 90}


def drill(diameter_mm):
    return {"type": "drill", "diameter_mm": diameter_mm, "substrate": "hss"}


def insert(nose_mm, work_mm=60):
    return {"type": "turning", "diameter_mm": work_mm, "corner_radius_mm": nose_mm}


BLADE = {"type": "parting", "diameter_mm": 40, "width_mm": 3}
CUTS = [
    Cut(mill("flat", 6, 4), "4140", 6, 6, (70, 150), (0.025, 0.04), "T1"),
    Cut(mill("flat", 12, 4), "1045", 12, 12, (140, 180), (0.035, 0.055), "T1"),
    Cut(mill("flat", 10, 4), "304", 10, 10, (60, 100), (0.035, 0.05), "T1"),
    Cut(mill("flat", 16, 4), "GJL-250", 16, 16, (80, 180), (0.05, 0.075), "T1"),
    Cut(mill("flat", 10, 3), "6061", 10, 10, (300, 750), (0.045, 0.08), "T2"),
    Cut(mill("flat", 8, 4), "Ti-6Al-4V", 8, 8, (20, 50), (0.025, 0.04), "T1"),
    Cut(mill("flat", 12, 4), "H13-hardened", 6, 12, (20, 30), (0.02, 0.04), "T1"),
    Cut(mill("flat", 20, 4), "4340", 10, 20, (70, 150), (0.06, 0.0825), "T2"),
    Cut(mill("flat", 3, 4), "304", 1.5, 3, (60, 110), (0.006, 0.021), "I1"),
    Cut(mill("flat", 6, 4), "1018", 3.6, 1.5, (80, 180), (0.03, 0.07), "T3"),
    Cut(mill("flat", 10, 4), "Inconel-718", 5, 3, (20, 35), (0.02, 0.04), "I1"),
    Cut(mill("flat", 12, 4), "4140", 18, 3, (70, 160), (0.05, 0.09), "T1"),
    Cut(mill("bull", 16, 4, corner_radius_mm=1), "316", 16, 4, (80, 130), (0.06, 0.075), "T2"),
    Cut(mill("flat", 12, 3), "7075", 18, 3, (350, 850), (0.09, 0.12), "T2"),
    Cut(
        mill("bull", 10, 4, corner_radius_mm=1), "Ti-6Al-4V", 10, 2.5, (40, 60), (0.04, 0.065), "T1"
    ),
    Cut(mill("flat", 12, 4), "4140", 24, 1.2, (110, 220), (0.085, 0.1), "T1"),
    Cut(mill("flat", 8, 4), "1045", 16, 0.4, (170, 280), (0.06, 0.09), "T1"),
    Cut(mill("ball", 10, 2), "304", 5, 2, (60, 110), (0.02, 0.07), "I1"),
    Cut(face(50, 5), "1045", 3, 35, (120, 280), inch(0.004, 0.008), "I2, M"),
    Cut(face(63, 6), "304", 2, 44, (70, 160), inch(0.003, 0.005), "I2, M"),
    Cut(drill(5), "1018", None, None, sfm(80, 110), inch(0.002, 0.004), "J"),
    Cut(drill(10), "304", None, None, sfm(30, 40), inch(0.004, 0.007), "J"),
    Cut(drill(8.5), "6061", None, None, sfm(200, 300), inch(0.004, 0.007), "J"),
    Cut(insert(0.8), "1045", 2.5, None, (150, 230), (0.2, 0.5), "S"),
    Cut(insert(0.8), "304", 2, None, (100, 180), (0.2, 0.4), "K1"),
    Cut(insert(1.2), "GJL-250", 2, None, (180, 450), (0.1, 0.5), "S"),
    Cut(insert(0.4, work_mm=15), "Ti-6Al-4V", 0.5, None, (30, 70), (0.03, 0.2), "K2"),
    Cut(BLADE, "1045", None, None, (80, 200), (0.05, 0.15), "K1"),
    Cut(mill("flat", 6.35, 2), "hardwood", 6.35, 6.35, None, inch(0.005, 0.007), "A"),
    Cut(mill("flat", 6.35, 2), "acrylic", 6.35, 6.35, sfm(500, 1500), inch(0.005, 0.008), "P, A"),
]


class Result(NamedTuple):
    cut: Cut
    vc_m_min: float
    feed_mm: float
    stress_mpa: float  # its upper bound
    strength_mpa: float

    @property
    def misses(self):
        pairs = (
            ("speed", self.vc_m_min, self.cut.vc_m_min),
            ("feed", self.feed_mm, self.cut.feed_mm),
        )
        return [
            f"{name} {'low' if ours < span[0] else 'high'}"
            for name, ours, span in pairs
            if span and not span[0] <= ours <= span[1]
        ]


def configuration():
    """A machine that never binds, with no limit or objective written."""
    lines = ["[machines.any]", "n_rpm = [20, 24000]", "f_mm_min = [1, 20000]"]
    lines += [f'tools.{number} = "t{number}"' for number in range(1, len(CUTS) + 1)]
    for number, cut in enumerate(CUTS, 1):
        lines += [f"[tools.t{number}]", *(f"{key} = {value!r}" for key, value in cut.tool.items())]
    return "\n".join(lines)


def results(choice=None):
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder) / "edgeopt.toml").write_text(configuration())
        config = load_config(path)
    machine, problems = config.machines["any"], []
    for number, cut in enumerate(CUTS, 1):
        given = {"material": cut.material, "ap_mm": cut.ap_mm, "ae_mm": cut.ae_mm}
        given = {name: value for name, value in given.items() if value}
        problems.append(pose(machine, "cutting", str(number), given, None))
    with Planner([machine], config.models, choice or config.device_choice) as planner:
        answers = planner.answer(problems)
    found = []
    for cut, problem, answer in zip(CUTS, problems, answers, strict=True):
        advice = recommendation(machine, "", answer, "", "", problem.given)
        assert advice["status"] == "recommend", (cut, advice["detail"])
        tool, n_rpm = problem.recipe.cutter.tool, advice["n_rpm"]
        vc_m_min = math.pi * tool.diameter_mm * n_rpm / 1000
        feed_mm = advice["f_mm_min"] / n_rpm / (tool.teeth if tool.is_mill else 1)
        stress_mpa = advice["predicted"]["stress_mpa"]["upper"]
        found.append(Result(cut, vc_m_min, feed_mm, stress_mpa, strength_mpa(tool)))
    return found


def tool_words(tool):
    match tool["type"]:
        case "turning":
            return f"insert, nose {tool['corner_radius_mm']}"
        case "parting":
            return f"parting, {tool['width_mm']} wide"
        case "drill":
            return f"HSS drill {tool['diameter_mm']}"
    return f"{tool['type']} {tool['diameter_mm']}, {tool['teeth']} teeth"


def row(result):
    cut = result.cut
    cells = [
        tool_words(cut.tool),
        cut.material,
        " by ".join(f"{size:g}" for size in (cut.ap_mm, cut.ae_mm) if size),
        f"{result.vc_m_min:.0f}",
        "{:.0f} to {:.0f}".format(*cut.vc_m_min) if cut.vc_m_min else "none given",
        f"{result.feed_mm:.3f}",
        "{:.3g} to {:.3g}".format(*cut.feed_mm),
        cut.source,
        f"{100 * result.stress_mpa / result.strength_mpa:.0f} %",
        ", ".join(result.misses) or "yes",
    ]
    return f"| {' | '.join(cells)} |"


if __name__ == "__main__":
    table = results()
    print("| tool | material | ap by ae | vc | range | feed | range | source | stress | within |")
    print("|---" * 10 + "|", *map(row, table), sep="\n")
    print(f"\n{sum(not result.misses for result in table)} of {len(table)} are within both ranges.")
