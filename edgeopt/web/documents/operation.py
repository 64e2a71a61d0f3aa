"""What an operator sees first: the setting, the next operation, and the life of each edge."""

import math
import re
from typing import Any

import numpy as np

from edgeopt.control.machine_state import MachineState
from edgeopt.cutting.batch import Numbers
from edgeopt.cutting.overrides import SAME_PERCENT, Overrides
from edgeopt.plan.track import Block, Kind, Track
from edgeopt.web.documents.ahead import Followed, version_of
from edgeopt.web.documents.status import Message
from edgeopt.web.figures import NONE, duration, number
from edgeopt.web.site import Site
from edgeopt.web.views import foreseen
from edgeopt.web.views.tool_life import ToolLife
from edgeopt.web.views.units import Units

_OVERRIDES = "spindle_override_percent", "feed_override_percent"
_NO_SETTING = dict.fromkeys((*_OVERRIDES, "n_rpm", "f_mm_min", "f_mm_rev"))
_ORDER = re.compile(r"Set the \w+ override first")  # it belongs beside the figures
_PARTS_FROM = {"parts": "the last parts", "plan": "the plan"}


def setting_of(
    state: MachineState | None, followed: Followed | None, message: Message | None, units: Units
) -> dict[str, Any]:
    """The operation's, unless the answer asks for less. With no operation, it is the answer's."""
    message = message or {}
    tool, title, note = message.get("tool"), "No setting just now", ""
    setting, source, first_line = _NO_SETTING, None, None
    if (operation := message.get("operation")) and not _asks_for_less(message):
        source, first_line, block = "operation", operation["first_line"], None
        if state and followed and (place := _place_of(followed, first_line)) is not None:
            block = foreseen.main_block(followed.track, place)
            tool = foreseen.tool_of(state, block)
        overrides = Overrides(*(operation[key] for key in _OVERRIDES))
        setting, title = _meant(overrides, block), "This operation"
        applies = state.machine.applies if state else message["apply"]
        note = "As planned for its heaviest cut." if applies else f"It begins at line {first_line}."
    elif message.get("status") == "recommend":
        source, setting = "answer", {key: message.get(key) for key in _NO_SETTING}
        title = "Sent to the controller" if message["apply"] else "Set now"
        note = "In place of the operation's setting." if operation else ""
    if order := _ORDER.search(message.get("detail") or ""):
        note = f"{order[0]}."
    named = f"{title}, tool {tool}" if tool and source else title
    words = {"title": named, "note": note, "figures": _figures(setting, source, units)}
    return {"source": source, "tool": tool, "first_line": first_line, **setting, "words": words}


def next_operation_of(site: Site, state: MachineState, followed: Followed) -> dict[str, Any] | None:
    """None where the present operation is not known. After the last, `tool` is None."""
    track, places = followed.track, _places(followed)
    if len(places) != 1 or (place := places.pop()) >= len(track.operations):
        return None
    key, left_s = (state.machine.name, version_of(track), place), _left_s(followed, place)
    slowness = site.detail((key, "slowness"), lambda: _slowness(state, track, place, left_s))
    in_s = round(float(left_s.sum()) * slowness, 1)
    time_left, stands = duration(max(round(in_s), 1)), state.activity[1] in ("idle", "alarm")
    when = f"after {time_left} of cutting" if stands else f"in about {time_left}"
    if (place := place + 1) == len(track.operations):
        words = {"title": f"Next: the end of the program, {when}", "setting": ""}
        return {"tool": None, "first_line": None, "in_s": in_s, **_NO_SETTING, "words": words}
    block, line = foreseen.main_block(track, place), track.operations[place].first_line
    tool, setting = foreseen.tool_of(state, block), _NO_SETTING
    if not (recipe := state.machine.tools.get(tool)):
        how = "This tool is not configured, so it gets no advice."
    elif recipe.is_tap or block.kind == Kind.SYNCHRONIZED:
        how = "Its speed and feed are left alone."
    elif planned := site.detail(key, lambda: foreseen.foreseen_setting(state, track, place)):
        setting = _meant(planned.overrides, block)
        how = "\n".join(
            f"{each['label']} {each['value']}\N{NO-BREAK SPACE}%, {each['means']}".rstrip(", ")
            for each in _figures(setting, "operation", site.units())
        )
    else:
        how = "Its setting is not known yet."
    words = {"title": f"Next: tool {tool}, {when}, at line\N{NO-BREAK SPACE}{line}", "setting": how}
    return {"tool": tool, "first_line": line, "in_s": in_s, **setting, "words": words}


def life_in_words(life: ToolLife) -> dict[str, Any]:
    if life.name is None:
        left, note = "not known", "It is not among this machine's tools."
    elif not life.has_model:
        left, note = "not known", "No life is predicted for this tool."
    elif life.left_percent is None:
        left, note = "age unknown", "Report a new edge, or enter its wear."
    elif not life.left_percent:
        left, note = "used up", "Change the edge."
    elif life.parts_from:
        counts = {0: "under 1 part", 1: "1 part"}
        left = counts.get(life.parts_left or 0, f"{number(life.parts_left)} parts")
        note = f"{_percent_left(life)} left. Counted by {_PARTS_FROM[life.parts_from]}."
    elif life.remaining_life_min is not None:
        left = f"{duration(round(60 * life.remaining_life_min))} of cutting"
        note = f"{_percent_left(life)} left. No part has been counted."
    else:
        left, note = f"{_percent_left(life)} left", "No part has been counted."
    if life.is_upper_bound and life.left_percent:
        left = left if life.parts_left == 0 else f"at most {left}"
        note = "The depth of its cuts is not known, so it may last much less."
    facts = {"is_nearly_used_up": life.is_nearly_used_up, "words": {"left": left, "note": note}}
    return life._asdict() | facts


def _percent_left(life: ToolLife) -> str:
    return f"{math.floor(life.left_percent or 0)}\N{NO-BREAK SPACE}%"


def _asks_for_less(message: Message) -> bool:
    """A protective override does, and so may advice to a person, as after an overload."""
    if message["reason"]:
        return False
    feeds = [each["feed_override_percent"] or 0 for each in (message, message["operation"])]
    return message["engine"] is None or (
        not message["apply"] and feeds[0] < feeds[1] - SAME_PERCENT
    )


def _places(followed: Followed) -> set[int]:
    """Of the operations that the tool may be in, or on its way to."""
    track, spans = followed.track, followed.spans
    pieces = (max(int(track.until_s.searchsorted(span.low_s)), span.first) for span in spans)
    return set(map(track.operation_at, pieces))


def _place_of(followed: Followed, first_line: int) -> int | None:
    """The answer is a moment old, and a line may begin several operations."""
    here, operations = min(_places(followed), default=0), followed.track.operations
    places = (place for place, each in enumerate(operations) if each.first_line == first_line)
    return min(places, key=lambda place: abs(place - here), default=None)


def _left_s(followed: Followed, place: int) -> Numbers:
    """Of each of the operation's pieces, as programmed."""
    track = followed.track
    span, pieces = followed.spans[0], track.operations[place].pieces
    from_s = np.maximum(track.from_s[pieces], (span.low_s + span.high_s) / 2)
    left_s: Numbers = np.maximum(track.until_s[pieces] - from_s, 0)
    return left_s


def _slowness(state: MachineState, track: Track, place: int, left_s: Numbers) -> float:
    """Over the programmed time: at the plan's feeds if we set them, or else at the knobs'."""
    samples = track.operations[place].pieces.start + foreseen.sampled(left_s)
    if state.machine.applies and not state.orders.paused:
        overrides = foreseen.foreseen_overrides(state, track, samples)
    else:
        spindle, feed = reading.readback[:2] if (reading := state.reading) else (None, None)
        overrides = [Overrides(100 * (spindle or 1), 100 * (feed or 1))] * len(samples)
    blocks = [track.blocks[number] for number in track.block[samples].tolist()]
    return float(np.mean(1 / np.array([*map(foreseen.pace_of, blocks, overrides)])))


def _meant(overrides: Overrides, block: Block | None) -> dict[str, Any]:
    """Under G96 the speed follows the diameter, and with it the feed by the minute."""
    setting = _NO_SETTING | dict(zip(_OVERRIDES, overrides, strict=True))
    if block and block.n_rpm and block.f_mm_min:
        motion = block.motion_at(*overrides)
        if not block.is_surface_speed:
            setting["n_rpm"] = round(motion.n_rpm, 1)
        if not (block.is_surface_speed and block.per_rev):
            setting["f_mm_min"] = round(motion.f_mm_min, 2)
        if block.per_rev:
            setting["f_mm_rev"] = round(motion.f_mm_min / motion.n_rpm, 5)
    return setting


def _figures(setting: Message, source: str | None, units: Units) -> list[dict[str, str]]:
    """A knob takes whole percents, and the feed is rounded down."""
    feed = "f_mm_rev" if source == "operation" and setting["f_mm_rev"] else "f_mm_min"
    figures = []
    for label, override, name in zip(("Spindle", "Feed"), _OVERRIDES, ("n_rpm", feed), strict=True):
        percent, value, unit = setting[override], units.value(name, setting[name]), units.unit(name)
        figure = {"label": label, "value": NONE, "unit": "", "means": ""}
        if percent:
            whole = round(percent) if name == "n_rpm" else math.floor(percent + 1e-6)
            means = f"{number(value)}\N{NO-BREAK SPACE}{unit}" if value else ""
            means = means or "under G96" * bool(
                name == "n_rpm" and source == "operation" and setting[feed]
            )
            figure |= {"value": str(whole), "unit": "%", "means": means}
        elif value:
            figure |= {"value": number(value), "means": unit}
        figures.append(figure)
    return figures
