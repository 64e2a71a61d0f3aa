"""A program's report: one HTML file that needs no other."""

import base64
from importlib.resources import files

import numpy as np

from edgeopt.cli.programs.reading import printable
from edgeopt.plan.engagements import Kind
from edgeopt.plan.optimise import Outcome
from edgeopt.service.rewriting import Rewritten
from edgeopt.web.drawing.toolpath import Toolpath, draw_toolpath
from edgeopt.web.sheet import sheet_values
from edgeopt.web.standalone import standalone_page
from edgeopt.web.views.units import Units
from edgeopt.web.views.wording import minutes

_MOST_PICTURES, _MOST_LINES = 8, 30_000


def render_report(name: str, result: Rewritten, units: Units) -> str:
    def worded(text: str) -> str:
        return printable(units.detail(text))

    values = sheet_values(result, result.notices, units)
    longest = sorted(values["totals"], key=lambda total: -total.time_before_s)[:_MOST_PICTURES]
    paths = {total.place: toolpath(result.outcome, total.place, units) for total in longest}
    pictures = {
        place: base64.b64encode(draw_toolpath(path)).decode()
        for place, path in paths.items()
        if path
    }
    return standalone_page(
        "program.html",
        {"minutes": minutes, "printable": printable, "worded": worded},
        name=name,
        pictures=pictures,
        sheet_style=files("edgeopt.web").joinpath("static/sheet.css").read_text("utf-8"),
        **values,
    )


def toolpath(outcome: Outcome, place: int, units: Units) -> Toolpath | None:
    """None for a tool that only plunges, or whose cuts are not known."""
    found, states = outcome.found, (outcome.before, outcome.after)
    is_its = found.column("tool") == place
    rows = np.flatnonzero(is_its & (found.kind > Kind.PLUNGE))
    if not outcome.before.peak_force_n[rows].any():
        return None
    # Of a long program, each line that is drawn stands for the heaviest of a few segments.
    is_first = np.arange(len(rows)) % -(-len(rows) // _MOST_LINES) == 0
    firsts = np.flatnonzero(is_first | (np.diff(rows, prepend=-2) > 1))
    lasts = np.append(firsts[1:], len(rows)) - 1
    plane = [2, 0] if found.program.is_lathe else [0, 1]
    ends = found.segments.start[rows[firsts]], found.segments.end[rows[lasts]]
    feeds = [units.value("f_mm_min", np.minimum.reduceat(s.f_mm_min[rows], firsts)) for s in states]
    forces = [units.value("peak_force_n", state.peak_force_n) for state in states]
    drawn = [np.maximum.reduceat(each[rows], firsts) for each in forces]
    names = ("Z", "radius") if found.program.is_lathe else ("X", "Y")
    every = np.concatenate([state.f_mm_min[rows] for state in states])
    return Toolpath(
        units.value("x_mm", np.stack(ends, axis=1)[..., plane]),
        units.value("f_mm_min", (float(every[every > 0].min()), float(np.nanmax(every)))),
        (feeds[0], feeds[1]),
        (drawn[0], drawn[1]),
        [(s.time_s[is_its].cumsum() / 60, f[is_its]) for s, f in zip(states, forces, strict=True)],
        (f"{names[0]}, {units.unit('x_mm')}", f"{names[1]}, {units.unit('x_mm')}"),
        units.unit("f_mm_min"),
        units.unit("peak_force_n"),
    )
