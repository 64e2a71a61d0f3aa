"""What edgeopt can do with what a controller was seen to send, and how to get the rest."""

from collections.abc import Container
from typing import NamedTuple

from edgeopt.connect.probe.watching import Seen
from edgeopt.cutting.measured import LOADS

_AHEAD_PER_S = 4.0
_USEFUL = ("tool", "program", "line")
_NO_LOAD = "No load came. Read the spindle's drive over Modbus, as docs/links.md shows."


class Ability(NamedTuple):
    """`missing` is what stands in its way, in whole sentences, or None."""

    name: str
    title: str
    missing: str | None


def abilities_of(
    seen: Seen, *, can_write: bool, has_drive: bool, has_curve: bool, is_manual: bool
) -> list[Ability]:
    sent = seen.values.keys()
    no_position = _needs(sent, "x_mm", "z_mm")
    no_line = _needs(sent, "program", "line")
    # With a position, the program's file tells the tool, and the speed of a manual spindle.
    no_tool = no_position and _needs(sent, "tool")
    no_speed = None if is_manual and not no_position else _needs(sent, "n_rpm")
    no_feed = None if "f_mm_rev" in sent else _needs(sent, "f_mm_min")
    no_advice = seen.lack or no_speed or no_feed
    no_knobs = _needs(sent, "spindle_override_percent", "feed_override_percent")
    no_writes = no_knobs if can_write else "This link only reads, so an operator turns the knobs."
    no_load = None if has_drive or not sent.isdisjoint(LOADS) else _NO_LOAD
    if no_load and "spindle_load_percent" in sent:
        no_load = None if has_curve else "Its load is a percent, so write a spindle_curve."
    no_place = no_line and no_position and "It needs a line or a position."
    rows = [
        ("advice", "advise a speed and a feed", no_tool),
        ("operations", "give one setting for each operation of a program", no_place),
        ("overrides", 'set the overrides, with mode = "auto"', no_writes),
        ("ahead_by_line", "look ahead in a program's file by the line", no_line),
        ("ahead_by_position", "look ahead in a program's file by the position", no_position),
        ("taught_parts", "learn a part that has no file", no_line or no_load),
        ("load", "watch the load, and weigh the material by it", no_load),
        ("savings", "report the time saved", no_tool or no_knobs),
        ("wear", "estimate each tool's wear", no_tool),
    ]
    blocked = no_advice and "It rests on the advice."
    return [
        Ability(name, title, (no_advice if name == "advice" else blocked) or missing)
        for name, title, missing in rows
    ]


def cautions_on(seen: Seen, *, has_fields: bool) -> list[str]:
    """A section that `has_fields` can be told where the control keeps a value."""
    cautions = []
    if has_fields and (absent := [name for name in _USEFUL if name not in seen.values]):
        cautions.append(
            f"If the control has {' or '.join(absent)}, say where under connect.fields."
        )
    if not seen.was_running:
        cautions.append(
            "The machine stood still. A running one may show more, such as its line, its load and "
            "its true rate, so probe it again during a program."
        )
    elif (seen.rate_per_s or 0) < _AHEAD_PER_S and seen.changing:
        cautions.append(
            f"Under {_AHEAD_PER_S:g} readings a second are enough for one setting for each "
            "operation, but show an overload late, and leave little to gain between two heavy cuts."
        )
    return cautions


def _needs(sent: Container[str], *names: str) -> str | None:
    missing = [name for name in names if name not in sent]
    return f"No {' and no '.join(missing)} came." if missing else None
