"""Where a machine's tool is on its program, and the feed and the load to come."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from flask import abort

from edgeopt.control.ahead.place import Span
from edgeopt.control.ahead.window import Window
from edgeopt.plan.track import Block, Kind, Track
from edgeopt.web.documents.charts import shown_as
from edgeopt.web.site import Site
from edgeopt.web.views.toolpath import listed, toolpath_of

NOT_FOLLOWED = "This machine is not being followed along a program just now."

_LONGEST_S, _MOST_STEPS = 10.0, 200


class Followed(NamedTuple):
    program: str | None
    source: str
    track: Track
    spans: list[Span]
    window: Window
    is_lathe: bool


def followed_by(site: Site, name: str) -> Followed | None:
    if not (state := site.fleet and site.fleet.states.get(name)):
        return None
    ahead, recipes = state.lookahead, state.machine.tools.values()
    place, source = ahead.place, ahead.source  # read once, as the loop goes on meanwhile
    if not (place and source and source != "load"):
        return None
    known = ahead.wanted, source, place.track, place.spans, ahead.window
    return Followed(*known, any(recipe.process == "turning" for recipe in recipes))


def version_of(track: Track) -> str:
    return f"{hash((id(track), len(track.line), float(track.until_s[-1]))) & 0xFFFFFFFF:08x}"


def version_followed(site: Site, name: str) -> str | None:
    return version_of(followed.track) if (followed := followed_by(site, name)) else None


def path_of(site: Site, name: str) -> dict[str, Any]:
    followed = followed_by(site, name) or abort(404, NOT_FOLLOWED)
    track = followed.track
    kinds = np.array([block.kind for block in track.blocks])[track.block]
    cuts = [dict(block.cut) for block in track.blocks]
    sizes = {
        name: np.array([cut.get(name, math.nan) for cut in cuts])[track.block]
        for name in ("ap_mm", "ae_mm")
    }
    path = toolpath_of(track.start, track.end, ~np.isin(kinds, (Kind.AIR, Kind.RAPID)), sizes)
    shown = {name: shown_as(name, site.units()) for name in sizes}
    about = {"program": followed.program, "version": version_of(track), "shown": shown}
    return about | {"is_lathe": followed.is_lathe} | path


def ahead_of(site: Site, name: str, message: Mapping[str, Any] | None) -> dict[str, Any] | None:
    """With several places that the tool may be at, it tells of the first."""
    if not (followed := followed_by(site, name)):
        return None
    track, spans = followed.track, followed.spans
    ahead: dict[str, Any] = {
        "program": followed.program,
        "source": followed.source,
        "toolpath": None if np.isnan(track.end[:, 0]).all() else version_of(track),
        "shown": {name: shown_as(name, site.units()) for name in ("f_mm_min", "power_kw")},
        "place": None,
        "steps": [],
    }
    if not spans:
        return ahead
    at_s = (spans[0].low_s + spans[0].high_s) / 2
    piece = min(max(int(track.until_s.searchsorted(at_s)), spans[0].first), len(track.line) - 1)
    from_s, until_s = track.from_s[piece], track.until_s[piece]
    share = np.clip((at_s - from_s) / (until_s - from_s or 1), 0, 1)
    point = track.start[piece] + share * (track.end[piece] - track.start[piece])
    ahead["place"] = {
        "piece": piece,
        "line": int(track.line[piece]),
        **dict(zip(("x_mm", "y_mm", "z_mm"), listed(point.astype(float)), strict=True)),
        "done_percent": round(100 * at_s / (float(track.until_s[-1]) or 1), 1),
        "is_certain": len(spans) == 1,
    }
    if message and not message["reason"]:
        ahead["steps"] = _steps(followed, piece, at_s, message["spindle_override_percent"] or 100)
    return ahead


def _steps(followed: Followed, first: int, at_s: float, spindle_percent: float) -> list[Any]:
    """As far as the service has judged. Seconds are at the allowed feeds."""
    track, window, steps, in_s = followed.track, followed.window, list[Any](), 0.0
    if not window.lowest_percent(track, [slice(first, first + 1)]):
        return steps
    stop = int(track.until_s.searchsorted(at_s + 4 * _LONGEST_S)) + 1
    blocks, percents = track.block[first:stop], window.percents[first:stop]
    is_last = (np.diff(blocks, append=-1) != 0) | (np.diff(percents, append=-1) != 0)
    for last in (first + np.flatnonzero(is_last)).tolist():
        block, until_s = track.blocks[track.block[last]], float(track.until_s[last])
        pieces, first = slice(first, last + 1), last + 1
        if until_s <= at_s:
            continue
        allowed = window.lowest_percent(track, [pieces])
        if not allowed or in_s >= _LONGEST_S or len(steps) == _MOST_STEPS:
            break
        percent = _feed_percent(block, allowed, spindle_percent)
        ends_s = min(in_s + (until_s - at_s) * 100 / percent, _LONGEST_S)
        _, power_kw = window.foreseen_kw(track, [pieces])
        steps.append(
            {
                "from_s": round(in_s, 3),
                "until_s": round(ends_s, 3),
                "programmed_f_mm_min": round(block.f_mm_min, 2),
                "f_mm_min": round(block.f_mm_min * percent / 100, 2),
                "power_kw": round(power_kw, 4) if math.isfinite(power_kw) else None,
            }
        )
        in_s, at_s = ends_s, until_s
    return steps


def _feed_percent(block: Block, feed_percent: float, spindle_percent: float) -> float:
    return max(feed_percent * (spindle_percent / 100 if block.per_rev else 1), 1.0)
