"""A pair of overrides, and the tool that it is for. The bridge runs this with no libraries."""

from collections.abc import Mapping
from typing import Any, NamedTuple

SAME_PERCENT = 1.0  # a controller may keep its overrides in whole percents


class Overrides(NamedTuple):
    spindle_percent: float
    feed_percent: float


def is_same_tool(a: str | None, b: str | None) -> bool:
    """Controllers pad their numbers: "02" is tool 2."""
    if not (a and b):
        return False
    return a == b or (a.isdecimal() and b.isdecimal() and a.lstrip("0") == b.lstrip("0"))


def overrides_of(message: Mapping[str, Any]) -> Overrides | None:
    """A recommendation's pair, or None unless both are numbers above 0."""
    pair = [message.get(f"{knob}_override_percent", 0) for knob in ("spindle", "feed")]
    if all(type(percent) in (int, float) and 0 < percent < 1e6 for percent in pair):
        return Overrides(*map(float, pair))
    return None
