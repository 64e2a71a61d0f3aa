"""A rewrite and a live plan give the same cut the same speed and feed, under the same terms."""

import numpy as np
import pytest
from support.optimising import END, EXACT, SHOP, SLOT_AND_SIDES

from edgeopt.cutting.problem import Problem
from edgeopt.plan.feed_table import Hardness
from edgeopt.plan.job_plan import Conditions, make_plan
from edgeopt.plan.speeds import genetic_search
from edgeopt.plan.tracking import track_of

# The knobs reach all that a rewrite may write.
KNOBS = "spindle_override_percent = [50, 200]\nfeed_override_percent = [10, 400]\n"
RUNG = 1.04  # a rewrite's feeds stand this far apart, and a live one is a whole percent
TRUE_SHAPE = 1.12  # live, a peak force is that of the cut, and not of the rectangle round it


@pytest.mark.parametrize(
    ("limits", "spindle", "binding"),
    [
        ("limits = { fz_mm = { max = 0.08 } }", "manual", "limits.fz_mm.max"),
        ("limits = { fz_mm = { max = 0.04 } }", "manual", "limits.fz_mm.max"),
        ("limits = { fz_mm = { max = 0.08 } }", "controlled", "limits.fz_mm.max"),
        ("limits = { ra_um = { max = 0.9 } }", "controlled", "limits.ra_um.max"),
        ("limits = { power_kw = { max = 0.8 } }", "manual", "limits.power_kw.max"),
        ("limits = { peak_force_n = { max = 450 } }", "controlled", "limits.peak_force_n.max"),
    ],
)
def test_a_cut_gets_the_same_speed_and_feed(optimise, choice, limits, spindle, binding):
    rewrite = optimise(SLOT_AND_SIDES + END, limits, job=EXACT, shop=SHOP + KNOBS, spindle=spindle)
    setup, track = rewrite.setup, track_of(rewrite.outcome.found, rewrite.setup)
    recipe = setup.tools[0].recipe
    base = Problem(setup.machine, recipe, dict(recipe.given), None)
    with genetic_search(setup, choice) as search:
        predict = setup.models[recipe.model].predict
        plan = make_plan(track, Conditions.of("1", base, {}), base, predict, search)
    [percent], reasons = plan.spindle_percents, set()
    assert (percent > 100) == (spindle == "controlled")
    for line in (6, 8, 10):
        [piece] = np.flatnonzero(
            (track.line == line) & ((track.start[:, 0] <= 51) == (track.end[:, 0] > 51))
        )
        feeds = plan.tables[percent].top_feeds(track.pieces(slice(piece, piece + 1)), Hardness({}))
        assert 80 * percent == pytest.approx(rewrite.at(line, 51, "n_rpm"), abs=80)
        ratio = 10 * feeds.percent[0] / rewrite.at(line, 51)
        assert 0.99 < ratio < (TRUE_SHAPE if "force" in binding else RUNG)
        assert feeds.reason[0] == rewrite.at(line, 51, "binding")
        reasons.add(feeds.reason[0])
    assert binding in reasons
