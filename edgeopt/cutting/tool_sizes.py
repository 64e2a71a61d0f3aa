"""The sizes that tools are made in. One far outside them was mistyped, or is in the other unit."""

from collections.abc import Iterator, Mapping
from math import inf
from typing import Any, NamedTuple

from edgeopt.cutting.tools import LATHE_TOOLS, ToolType
from edgeopt.inches import in_figures, shown_unit

_NAMES: dict[ToolType, str] = {
    "flat": "an end mill",
    "bull": "an end mill",
    "ball": "an end mill",
    "face": "a face mill",
    "chamfer": "a chamfer mill",
    "drill": "a drill",
    "tap": "a tap",
    "turning": "a turning tool",
    "parting": "a parting blade",
}


class _Span(NamedTuple):
    """Catalogues go from `low` to `high`. Nothing is made under `least` or over `most`."""

    low: float
    high: float
    least: float = 0.0
    most: float = inf


class Doubt(NamedTuple):
    key: str
    words: str
    is_past_belief: bool  # or else only rare


def doubts(kind: ToolType, sizes: Mapping[str, Any]) -> Iterator[Doubt]:
    """`sizes` are the stated keys of [tools.NAME]. The others are measured by the diameter."""
    for key, span in _spans(kind, sizes["diameter_mm"]).items():
        if (size := sizes.get(key)) is None or span.low <= size <= span.high:
            continue
        side, bound = ("under", span.low) if size < span.low else ("over", span.high)
        said, usual = (
            f"{in_figures(each)} {shown_unit(key)}".strip().replace(" °", "°")
            for each in (size, bound)
        )
        such = _NAMES[kind] if key == "diameter_mm" else "such a tool"
        words = f"{key} is {said}, but that of {such} is seldom {side} {usual}"
        if key == "teeth":
            words = f"teeth is {said}, but such a tool seldom has over {usual}"
        yield Doubt(key, words, not span.least <= size <= span.most)
        if key == "diameter_mm" and size > span.most:
            return


def _spans(kind: ToolType, diameter_mm: float) -> dict[str, _Span]:
    """Where it can be, a span is too narrow for a common size and 25.4 times that size."""
    if kind in LATHE_TOOLS:
        return {
            "diameter_mm": _Span(2, 500),  # of the work
            "flute_length_mm": _Span(1, 100),
            "stickout_mm": _Span(5, 500),
            "shank_mm": _Span(3, 63.5),
            "corner_radius_mm": _Span(0.05, 4 if kind == "parting" else 10),
            "width_mm": _Span(0.4, 10),
        }
    spans = {"runout_mm": _Span(0, 0.1), "ae_mm": _Span(0, diameter_mm * 1.001)}
    if kind == "face":
        return {
            "diameter_mm": _Span(10, 320, most=1000),
            "teeth": _Span(1, max(8, diameter_mm // 4)),
            "flute_length_mm": _Span(0.8, 75),
            "stickout_mm": _Span(10, 500),
            "shank_mm": _Span(6, max(diameter_mm, 50.8)),
            "corner_radius_mm": _Span(0.1, 10),
        } | spans
    is_for_holes = kind in ("drill", "tap")
    reach = 35 if is_for_holes else 15  # in diameters. A tiny tool's shank reaches further
    shortest = 0 if kind == "chamfer" else 0.45 if is_for_holes else 0.125  # a spot drill's cone
    return {
        "diameter_mm": _Span(0.79, 63.5 if is_for_holes else 50.8, most=100),  # from 1/32 to 2 in
        "teeth": _Span(1, 4 if kind == "drill" else max(8, diameter_mm // 1.5)),
        "flute_length_mm": _Span(diameter_mm * shortest, min(max(reach * diameter_mm, 25), 300)),
        "stickout_mm": _Span(
            diameter_mm / 2, min(max(reach * diameter_mm, 75), 450), diameter_mm / 2, 2000
        ),
        "shank_mm": _Span(diameter_mm / 8, 50.8),
        "point_angle_deg": _Span(60 * (kind == "drill"), 180),
    } | spans
