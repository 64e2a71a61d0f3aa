"""The one setting that is safe for all of an operation, for a person at the knobs."""

from typing import NamedTuple

from edgeopt.cutting.overrides import Overrides
from edgeopt.plan.feed_table import Hardness
from edgeopt.plan.job_plan import Plan, feed_on_ticks
from edgeopt.plan.track import Track

_WORTH_A_TURN = 0.98  # of the feed. The margins on the loads cover so little


class OperationSetting(NamedTuple):
    track: Track
    place: int
    overrides: Overrides
    reason: str
    plan: Plan
    hardness: Hardness

    @property
    def first_line(self) -> int:
        return self.track.operations[self.place].first_line


def setting_of(
    plan: Plan, hardness: Hardness, place: int, last: OperationSetting | None, *, has_begun: bool
) -> OperationSetting:
    """Once the operation has begun, the `last` setting changes only if it is no longer safe."""
    track = plan.track
    assert track
    spindle = plan.spindle_percents[place]
    if last and (last.track is not track or last.place != place):
        last = None
    is_same = last and last.plan is plan and (last.hardness == hardness or has_begun)
    if last and is_same and not _is_harder(hardness, last.hardness):
        return last
    stands = last and has_begun and last.plan.conditions.heard == plan.conditions.heard
    if last and stands and last.overrides.spindle_percent in plan.tables:
        spindle = last.overrides.spindle_percent
    feeds = plan.tables[spindle].top_feeds(track.operations[place].worst, hardness)
    at = feeds.percent.argmin()
    feed = feed_on_ticks(plan.inference.base.machine, float(feeds.percent[at]), 1.0)
    if last and stands and spindle == last.overrides.spindle_percent:
        was = last.overrides.feed_percent
        feed = was if feed >= was * _WORTH_A_TURN else feed
    return OperationSetting(
        track, place, Overrides(spindle, feed), str(feeds.reason[at]), plan, hardness
    )


def _is_harder(now: Hardness, before: Hardness) -> bool:
    factors = before.corrections
    return any(
        new.upper > (factors[name].upper if name in factors else 1.0)
        for name, new in now.corrections.items()
    )
