"""Further limits on a block of which only the load is known."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from edgeopt.cutting.cutter import STRESS
from edgeopt.cutting.measured import FORCE_BOUND
from edgeopt.cutting.mechanics import strength_mpa
from edgeopt.cutting.spindle_load import feed_share_for, signal_kw
from edgeopt.plan.feed_table import FeedTable, Hardness
from edgeopt.plan.inference import Inference, is_judged, within_ranges
from edgeopt.plan.track import Block, Pieces

ALONE = Pieces(np.zeros(1, np.int32))
UNWARNED_MARGIN = 1.16  # on a load that alone stands for its cut, before a feed may rise
_FORCES = {"force_n", "peak_force_n", "torque_nm", "deflection_mm"}
_CORNER_PERCENT = 150.0  # of a limit that is only the handbook's
_BOLD_FEED = 1.5  # times the handbook's, which few programs pass


def cap_by_load(table: FeedTable, blocks: Sequence[Block]) -> FeedTable:
    """Keeps each under the recipe's target."""
    machine, recipe = table.inference.base.machine, table.inference.base.recipe
    if (rules := recipe.adaptive) and rules.target:
        for number, block in enumerate(blocks):
            if block.load_kw and table.cuts[number]:
                target_kw = signal_kw(machine, recipe, rules.signal, rules.target, block.n_rpm)
                percent = 100 * feed_share_for(max(target_kw, 1e-6) / block.load_kw)
                table.cap(number, percent, "adaptive.target")
    return table


@lru_cache(maxsize=2048)
def unwarned_table(inference: Inference, block: Block, spindle_percent: float) -> FeedTable:
    """With nothing foreseen, a raised feed must suit the heaviest cut too."""
    table = cap_by_load(FeedTable(inference, block.tool, [block], spindle_percent), [block])
    corner = block._replace(cut=inference.heaviest, load_kw=None)
    most = max(_corner_percent(inference, corner, spindle_percent), 100.0)
    table.cap(0, most, "adaptive.corner_percent")
    return table


@lru_cache(maxsize=1024)
def _corner_percent(inference: Inference, corner: Block, spindle_percent: float) -> float:
    """A load tells nothing of the material, so the handbook's whole margin stays."""
    base, table = inference.base, FeedTable(inference, corner.tool, [corner], spindle_percent)
    recipe, heaviest = base.recipe, table.top_feeds(ALONE, Hardness({}))
    if not heaviest.is_sound[0]:
        return 100.0
    stated = recipe.adaptive.corner_percent if recipe.adaptive else None
    allowed_percent = stated or (100.0 if recipe.has_max(FORCE_BOUND) else _CORNER_PERCENT)
    most = float(heaviest.percent[0]) * feed_share_for(allowed_percent / 100)
    given = within_ranges(recipe, {**base.given, **dict(inference.heaviest)})
    if (cutter := recipe.cutter) and is_judged(recipe, given):
        cut, wear_mm = cutter.cut(given), given.get("wear_mm", 0.0)
        f_mm_rev = corner.f_mm_min / corner.n_rpm
        most = min(most, 100 * cut.feed_for(STRESS, strength_mpa(cutter.tool), wear_mm) / f_mm_rev)
        # After a slow way in, a block with the tool's usual feed comes unannounced too.
        for name in () if stated else recipe.limits.keys() & _FORCES:
            bearable = cut.feed_for(name, recipe.limits[name][1], wear_mm)
            most = min(most, 100 * bearable / max(f_mm_rev, _BOLD_FEED * cut.f_mm_rev))
    return most
