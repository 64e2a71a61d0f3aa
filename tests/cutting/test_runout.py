"""The peak force of unequal teeth, against a measured slot and against brute force."""

import random

import numpy as np
import pytest
from support.tools import brute_force, materials, predict, tool_of

from edgeopt.cutting.flutes import Engagement
from edgeopt.cutting.laws import tool_cut
from edgeopt.cutting.materials import Materials
from edgeopt.cutting.mechanics import PEAK_LOADS, peak_share
from edgeopt.cutting.tool_section import ToolSection, build_tool

STEEL = materials(2000, 0.25)


def cut_of(tool, ap_mm, ae_mm, material=None):
    return tool_cut(tool, material or STEEL.find("own"), Engagement(ap_mm, ae_mm), 0)


@pytest.mark.parametrize(("fz_mm", "measured_n"), [(0.025, 224), (0.075, 378)])
def test_the_upper_bound_covers_a_measured_slot(fz_mm, measured_n):
    """From the signals in Jianhui Li's ForceCalculation. The alloy is our guess."""
    slot = cut_of(tool_of("flat", 25, teeth=2), 3, 25, Materials({}).find("7075"))
    assert measured_n < slot.upper("peak_force_n", 2 * fz_mm, 0) < 1.5 * measured_n


@pytest.mark.parametrize("kind", ["flat", "bull", "ball", "face", "chamfer"])
def test_the_peak_covers_a_sum_over_unequal_teeth(kind):
    dice, ratios = random.Random(kind), []
    for _ in range(16):
        diameter = dice.choice([40, 63] if kind == "face" else [2, 6, 12, 20])
        sizes = {"teeth": dice.randint(2, 5), "runout_mm": dice.choice([0.005, 0.01, 0.03])}
        if kind not in ("face", "chamfer"):
            sizes["helix_deg"] = dice.choice([0, 30, 50])
        tool, fz = tool_of(kind, diameter, **sizes), dice.choice([0.005, 0.025, 0.05, 0.15])
        ap = tool.flute_length_mm * dice.choice([0.02, 0.2, 0.5, 1])
        ae = diameter * dice.choice([0.02, 0.1, 0.3, 0.5, 0.8, 1])
        ours = predict(tool, STEEL, 3000, fz * tool.teeth, ap_mm=ap, ae_mm=ae)["peak_force_n"]
        theirs = brute_force(tool, STEEL.find("own"), ap, ae, fz, runout=tool.runout_mm)[2]
        ratios.append(ours / theirs)
    # It errs high in deep cuts, where the next flute gives back what the first takes.
    assert min(ratios) > 0.97 and np.median(ratios) < 1.05 and max(ratios) < 2


def test_only_the_peak_and_what_follows_from_it_rise():
    true, out = (
        predict(tool_of("flat", 10, runout_mm=each), STEEL, 3000, 0.05, ap_mm=0.1, ae_mm=10)
        for each in (0, 0.01)
    )
    for name in true:
        ratio = (0.035 / 0.025) ** 0.75 if name in PEAK_LOADS else 1
        assert out[name] == pytest.approx(ratio * true[name], rel=1e-4), name


@pytest.mark.parametrize("teeth", [1, 2, 5])
def test_a_tooth_takes_at_most_the_whole_feed(teeth):
    loads = cut_of(tool_of("flat", 10, teeth=teeth, runout_mm=0.05), 1, 10).loads
    alone = cut_of(tool_of("flat", 10, teeth=teeth, runout_mm=0), 1, 10).loads
    share = peak_share(0.01, loads.runout_mm_rev, 0.25, loads.sharing_teeth)
    assert loads.peak_force_n * share == pytest.approx(alone.peak_force_n * (0.01 * teeth) ** 0.75)


@pytest.mark.parametrize("f_mm_rev", [0.002, 0.02, 0.3])
def test_the_net_the_bound_and_its_inverse_agree(f_mm_rev):
    tool = tool_of("flat", 12, teeth=4)
    cut, net = (
        cut_of(tool, 6, 2),
        predict(tool, STEEL, 3000, f_mm_rev, ap_mm=6, ae_mm=2, wear_mm=0.1),
    )
    for name in (*PEAK_LOADS, "force_n", "torque_nm"):
        upper = cut.upper(name, f_mm_rev, 0.1)
        assert upper == pytest.approx(1.25 * net[name], rel=1e-4)
        assert cut.feed_for(name, upper, 0.1) == pytest.approx(f_mm_rev)


def test_the_share_takes_arrays():
    feeds, runouts = np.array([0, 0.1, 0.1]), np.array([0.04, 0, 0.04])
    assert peak_share(feeds, runouts, 0.25, 4) == pytest.approx([0, 0.1**0.75, 0.14**0.75])


def test_what_is_assumed_and_what_may_be_written():
    tools = [("flat", 12), ("ball", 0.4), ("face", 63), ("drill", 8), ("turning", 50)]
    assert [tool_of(*each).runout_mm for each in tools] == [0.01, 0.004, 0.03, 0, 0]
    assert "runout_mm" in tool_of("flat", 6).assumed
    assert "runout_mm" not in tool_of("flat", 6, teeth=1).assumed
    inch = ToolSection.model_validate({"type": "flat", "diameter_in": 0.5, "runout_in": 0.001})
    assert build_tool("t", inch).runout_mm == 0.0254
    for wrong_mm in (-0.01, 10):
        with pytest.raises(ValueError, match="runout_mm"):
            tool_of("flat", 12, runout_mm=wrong_mm)
