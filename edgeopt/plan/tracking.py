"""Turns a simulated program into the track that a live machine is followed along."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from edgeopt.cutting.batch import Mask, Numbers, Rows
from edgeopt.cutting.objective import TOOL_LIFE
from edgeopt.cutting.shop import Machine
from edgeopt.gcode.moves import Mark, Motion
from edgeopt.gcode.reading import Program
from edgeopt.plan import engagements, tool_cuts
from edgeopt.plan.cut_shapes import load_shares
from edgeopt.plan.doubts import Trust
from edgeopt.plan.engagements import Engagements
from edgeopt.plan.feed_limits import FeedLimits
from edgeopt.plan.operations import clear_times_s, operations_of
from edgeopt.plan.proof import Ceilings, ceilings_of
from edgeopt.plan.room import has_force_limit, room_of
from edgeopt.plan.segments import distinct, starts_of, stretches
from edgeopt.plan.setup import Freedom, Mounted, Setup
from edgeopt.plan.timing import Course
from edgeopt.plan.tool_work import ToolWork
from edgeopt.plan.track import Block, Kind, Room, Track
from edgeopt.plan.workload import SpeedCuts

_MOST_CUTS, _MOST_FEEDS = 600, 64
_RARE_S, _RARE_WIDTHS = 0.5, 4
_FEED_STEP, _DIAMETER_STEP, _FILL_STEP, _SHARE_STEP = 0.01, 0.02, 0.16, 0.03
_ROOM_STEP, _MOST_CHIP = 0.05, 100
_FILL_EXPONENT = 0.88  # a narrower cut has a thinner chip, which takes more work for its volume
_SQUARE = "flat", "bull"
_SIZES = "ap_mm", "ae_mm", "ae_offset_mm"
_N_WORD = re.compile(rb"^[ /]*(?:[1-9] *)?N *(\d{1,9})", re.M)
_BLOCK_NUMBER = re.compile(rb"^[ /]*(\d{1,9})\b", re.M)
_LOCAL_ZERO = rb"G *0*52(?![\d.])|TRANS\b|CYCL DEF 7\b"
_PROGRAM_END = re.compile(rb"M *0*(?:2|17|30|99)(?![\d.])")


def track_of(
    found: Engagements, setup: Setup, *, by_n_words: bool = False, material: str | None = None
) -> Track:
    # A load is compared with the simulated cut, so a stock from the path is no use here.
    found = replace(found, trust=np.where(found.is_stated, found.trust, Trust.WRONG))
    segments, moves = found.segments, found.program.moves
    tool, kind = found.column("tool"), _kinds(found)
    has_shape = _has_shape(found, setup)
    block, blocks = np.zeros(len(kind), np.int32), list[Block]()
    for place in np.unique(tool).tolist():
        rows = np.flatnonzero(tool == place)
        number = found.program.tools[place].number if place >= 0 else ""
        mounted = setup.tools[place] if place >= 0 else None
        key, is_simulated = _on_machine(number, mounted, setup.machine)
        if not is_simulated:
            kind[rows] = np.maximum(kind[rows], Kind.UNKNOWN)
        for some, places, its in _blocks(found, rows, kind, key, mounted, has_shape):
            block[some] = len(blocks) + places
            blocks += its

    f_mm_min = np.array([each.f_mm_min or np.inf for each in blocks])[block]
    until_s = np.cumsum(60 * segments.length_mm / f_mm_min)
    chord = np.where(found.column("motion") == Motion.ARC, segments.until, 0.0)
    shares, areas = np.hsplit(_shares(found, setup, blocks, block, has_shape), [2])
    fills = shares[:, 1] * (_fills(found, setup, blocks, block) / areas[:, 0]) ** _FILL_EXPONENT
    # The way out of a slot is as wide as the slot, but takes far less work.
    fullness = np.nan_to_num(np.minimum(fills // _FILL_STEP, 1 // _FILL_STEP - 1), nan=-1)
    heft = np.log(shares).T // _SHARE_STEP
    course = Course(moves, segments.move, segments.length_mm, setup.drives)
    with np.errstate(all="ignore"):
        programmed = course.run(found.column("f_mm_min"))
        ceilings = ceilings_of(found, setup, programmed.reached_mm_min, has_force_limit)
        known = [place for place, mounted in enumerate(setup.tools) if mounted]
        works = {place: ToolWork(found, ceilings, setup, Freedom(), place) for place in known}
        speeds = _speed_cuts(found, setup, ceilings, works)
        proven = _proven_limits(works.values(), block, len(blocks))
    room = room_of(found, setup, ceilings, shares, programmed.time_s)
    steps = np.log([room.chip.clip(1, _MOST_CHIP), room.shares[:, 0]]) // _ROOM_STEP
    first = starts_of(stretches(segments.move, block, chord, fullness, *heft, *steps))
    last, move = np.append(first[1:], len(block)) - 1, segments.move[first]
    shown = np.ones((len(first), 3), np.float32)
    shown[found.program.words["is_diameter"][move], 0] = 2
    shown[found.kind[first] == engagements.Kind.COMPENSATION] = np.nan
    if found.program.source.has(_LOCAL_ZERO):  # which some controllers show, and others do not
        shown[:] = np.nan
    lines, last_line = moves["line"], found.program.source.line_count
    if by_n_words:
        lines, last_line = _n_words(found.program)
    start, end = (
        shown * points.astype(np.float32) for points in (segments.start[first], segments.end[last])
    )
    line = lines[move].astype(np.int32)
    length_mm = segments.length_mm.clip(1e-9)
    fill = np.add.reduceat(fills * length_mm, first) / np.add.reduceat(length_mm, first)
    pieces = block[first], line, until_s[last], start, end
    highest = (np.maximum.reduceat(each, first) for each in room[2:])
    room = Room(np.minimum.reduceat(room.chip, first), room.reason[first], *highest)
    shares = np.maximum.reduceat(shares, first)
    track = Track(blocks, *pieces, last_line, material, fill, shares, room)
    words = found.program.words[move]
    stretch = stretches(tool[first], words["spindle_serial"], found.column("frame")[first])
    # Another tool may run under the same S word, at a speed of its own.
    numbers = words["speed_line"].astype(np.int64) * (len(setup.tools) + 1) + tool[first] + 1
    operations = operations_of(track, stretch, numbers, speeds)
    took_s = np.add.reduceat(np.nan_to_num(programmed.time_s, posinf=0), first)
    is_clear = np.logical_and.reduceat(_is_clear(found), first)
    clear_s = clear_times_s(took_s, is_clear, stretch, operations)
    return replace(track, operations=operations, clear_s=clear_s, proven=proven)


def _speed_cuts(
    found: Engagements, setup: Setup, ceilings: Ceilings, works: Mapping[int, ToolWork]
) -> dict[int, SpeedCuts]:
    if setup.machine.spindle != "controlled":
        return {}
    every, cuts = FeedLimits(found, ceilings, keep_moves=False), {}
    mills = {place: work for place, work in works.items() if work.mounted.tool.is_mill}
    every.holds_speed |= every.is_per_rev | (found.kind < engagements.Kind.PLUNGE)
    for place, work in mills.items():
        for line, its in work.free_speeds(every).items():
            cuts[line * (len(setup.tools) + 1) + place + 1] = SpeedCuts.of(*its[:2], work.mounted)
    return cuts


def _proven_limits(works: Iterable[ToolWork], block: Any, count: int) -> dict[str, Numbers]:
    """For each block, the strictest of its segments'."""
    proven: dict[str, Numbers] = {}
    for work in works:
        rows, limits = work.proven_limits()
        for name, ends in limits.items():
            strictest = np.fmax if name == TOOL_LIFE else np.fmin
            strictest.at(proven.setdefault(name, np.full(count, np.nan)), block[rows], ends)
    return proven


def _is_clear(found: Engagements) -> Mask:
    its = engagements.Kind
    is_known = (found.kind >= its.PLUNGE) & (found.trust >= Trust.LIGHTER)
    meets_nothing = is_known & (found.engagement["ap_mm"] == 0) & (found.kind != its.FINISH)
    return np.asarray((found.kind == its.RAPID) | meets_nothing)


def _has_shape(found: Engagements, setup: Setup) -> Mask:
    """Only the mechanics can use it, and only of a square end's side in a stock that is known."""
    corners_mm = [
        its.tool.corner_radius_mm
        if its and its.recipe.is_tool and its.tool.type in _SQUARE
        else np.inf
        for its in (*setup.tools, None)
    ]
    met, is_side = (
        found.engagement,
        np.isin(found.kind, (engagements.Kind.CUT, engagements.Kind.FINISH)),
    )
    is_side &= (found.trust >= Trust.LIGHTER) & ~met["is_end_cutting"]
    has_shape: Mask = is_side & (met["ap_mm"] > 2 * np.array(corners_mm)[found.column("tool")])
    return has_shape


def _shares(
    found: Engagements, setup: Setup, blocks: list[Block], block: Any, has_shape: Mask
) -> Any:
    shares, cuts = np.ones((len(block), 3), np.float32), [dict(each.cut) for each in blocks]
    sizes = np.array([[cut.get(name, np.nan) for name in _SIZES] for cut in cuts])[block]
    tools = np.where(has_shape & (sizes[:, 1] > 0), found.column("tool"), -1)
    for place, its in enumerate(setup.tools):
        if its and len(rows := np.flatnonzero(tools == place)):
            met = found.engagement[rows]
            shares[rows] = load_shares(its.tool, its.material.mc, met, sizes[rows])
    return shares


def _fills(found: Engagements, setup: Setup, blocks: list[Block], block: Any) -> Any:
    """The volume that each segment removes, over that of its block's cut."""
    met, length_mm = found.engagement, found.segments.length_mm.clip(1e-9)
    cuts = [dict(each.cut) for each in blocks]
    judged = np.array([c.get("ap_mm", np.nan) * c.get("ae_mm", 1.0) for c in cuts])[block]
    is_square = [bool(t and t.tool.type in ("flat", "bull", "face")) for t in (*setup.tools, None)]
    widths = np.where(np.array(["ae_mm" in cut for cut in cuts])[block], met["ae_mm"], 1.0)
    by_sizes = met["ap_mm"] * widths * length_mm
    removed = np.where(np.array(is_square)[found.column("tool")], met["volume_mm3"], by_sizes)
    is_empty = (found.kind == engagements.Kind.RAPID) | (
        (found.kind > engagements.Kind.PLUNGE) & (met["ap_mm"] == 0)
    )
    fills = np.where(is_empty, 0.0, removed / judged / length_mm)
    # The model is of a cut by the tool's side, and would make a ramp's material seem soft.
    is_sinking = np.isin(found.kind, (engagements.Kind.PLUNGE, engagements.Kind.RAMP))
    fills[(found.trust != Trust.FULL) | is_sinking] = np.nan
    return fills


def _kinds(found: Engagements) -> Any:
    kind, its = found.kind, engagements.Kind
    is_believed = found.trust >= Trust.LIGHTER
    # Another file reports lines that would pass for this one's.
    may_rise = {"missing_call", "called_file"}.isdisjoint(n.kind for n in found.program.notices)
    reasons = {
        Kind.RAPID: kind == its.RAPID,
        Kind.SYNCHRONIZED: (kind == its.SYNCHRONIZED)
        | (found.column("marks") & Mark.SYNCHRONIZED > 0),
        Kind.UNKNOWN: kind < its.PLUNGE,
        Kind.KEEP: np.full(len(kind), not may_rise),
        Kind.AIR: (kind == its.AIR) & is_believed,
        # What only grazes the stock, away from any final wall, counts as the lightest of cuts.
        Kind.CUT: ((kind == its.CUT) & (found.trust > Trust.WRONG))
        | ((kind == its.NEAR_STOCK) & is_believed),
    }
    return np.select(list(reasons.values()), list(reasons), Kind.KEEP).astype(np.uint8)


def _on_machine(number: str, mounted: Mounted | None, machine: Machine) -> tuple[str, bool]:
    """The tool's key, and whether live advice would be for the tool that was simulated."""
    key = number and machine.tool_key(number)
    same = [k for k, its in machine.tools.items() if mounted and its.name == mounted.recipe.name]
    if key:
        return key, key in same or key not in machine.tools
    if len(same) == 1 and len(machine.tools) > 1:  # the job file has said which it is
        return same[0], True
    return "", len(same) == len(machine.tools)


def _blocks(
    found: Engagements, rows: Rows, kind: Any, key: str, mounted: Mounted | None, has_shape: Mask
) -> Iterator[tuple[Rows, Rows, list[Block]]]:
    """One tool's segments with no cut and then those with one: their places, and their blocks."""
    has_cut = np.zeros(len(rows), bool)
    if mounted:
        # The mechanics know a drill's plunge, and not a mill's.
        least = engagements.Kind.FINISH if mounted.tool.is_mill else engagements.Kind.PLUNGE
        has_cut = (found.kind[rows] >= least) & (found.engagement["ap_mm"][rows] > 0)
        has_cut &= found.trust[rows] > Trust.WRONG  # a guess slows nothing
        has_cut = (has_cut & (kind[rows] == Kind.KEEP)) | (kind[rows] == Kind.CUT)
    for some, cutter in ((rows[~has_cut], None), (rows[has_cut], mounted)):
        if not len(some):
            continue
        marks = found.program.moves["marks"][found.segments.move[some]]
        per_rev, is_g96 = marks & Mark.PER_REV > 0, marks & Mark.SURFACE_SPEED > 0
        n_rpm, f_mm_min, diameter_mm = _programmed(found, some, per_rev, is_g96)
        is_sure = (found.trust[some] == Trust.FULL) & (
            found.kind[some] != engagements.Kind.NEAR_STOCK
        )
        settings = kind[some], n_rpm, f_mm_min, per_rev, is_g96, is_sure
        for coarseness in (1, 2, 4):
            sizes = rounded_sizes(found, some, cutter, coarseness, diameter_mm) if cutter else {}
            first, places = distinct(*settings, *sizes.values())
            if cutter and "ae_mm" in sizes:
                times_s = np.bincount(
                    places, 60 * found.segments.length_mm[some] / f_mm_min.clip(1)
                )
                _widen(
                    sizes, has_shape[some] & (times_s[places] < _RARE_S), cutter.tool.diameter_mm
                )
                first, places = distinct(*settings, *sizes.values())
            if len(first) <= _MOST_CUTS:
                break
        ranges, blocks = cutter.recipe.model.ranges if cutter else {}, []
        columns = (column[first].tolist() for column in (*settings, *sizes.values()))
        for its_kind, n, f, is_per_rev, is_even, sure, *values in zip(*columns, strict=True):
            cut = tuple(tool_cuts.covered(dict(zip(sizes, values, strict=True)), ranges).items())
            blocks.append(Block(key, Kind(its_kind), n, f, is_per_rev, cut, None, is_even, sure))
        yield some, places, blocks


def _widen(sizes: dict[str, Numbers], is_rare: Mask, diameter_mm: float) -> None:
    """The way into a cut has many widths, and each block takes time to judge.

    So rare ones share a wider block. Their loads stay their own, by their shares.
    """
    step_mm = diameter_mm / _RARE_WIDTHS
    reach_mm = (sizes["ae_mm"] + sizes["ae_offset_mm"])[is_rare]
    sizes["ae_mm"][is_rare] = (np.ceil(reach_mm / step_mm - 1e-6) * step_mm).clip(0, diameter_mm)
    sizes["ae_offset_mm"][is_rare] = 0.0


def _programmed(
    found: Engagements, rows: Rows, per_rev: Any, is_g96: Any
) -> tuple[Numbers, Numbers, Numbers]:
    """Speed and feed at each segment, and under G96 the diameter that gives them, or else NaN."""
    segments, move = found.segments, found.segments.move[rows]
    moves, words = found.program.moves, found.program.words
    n_rpm, f_mm_min = (np.nan_to_num(moves[name][move], posinf=0) for name in ("n_rpm", "f_mm_min"))
    diameter_mm = np.full(len(rows), np.nan)
    if is_g96.any():
        middle_mm = abs(moves["start"][move, 0] + moves["end"][move, 0])
        here_mm = abs(segments.start[rows, 0] + segments.end[rows, 0]).clip(0.1)
        diameter_mm[is_g96] = tool_cuts.rounded_up(here_mm[is_g96], _DIAMETER_STEP)
        here_rpm = words["unclamped_rpm"][move] * middle_mm / diameter_mm
        here_rpm = np.minimum(here_rpm, words["top_rpm"][move]).round(1)
        varies = (here_rpm > 0) & (here_rpm < np.inf) & (n_rpm > 0)
        follows = varies & per_rev
        f_mm_min[follows] = (f_mm_min[follows] / n_rpm[follows] * here_rpm[follows]).round(4)
        n_rpm[varies] = here_rpm[varies]
    elif len(np.unique(f_mm_min)) > _MOST_FEEDS:
        # Upwards, so that an override gives no more than was judged.
        f_mm_min[f_mm_min > 0] = tool_cuts.rounded_up(f_mm_min[f_mm_min > 0], _FEED_STEP)
    return n_rpm, f_mm_min, diameter_mm


def rounded_sizes(
    found: Engagements, rows: Rows, mounted: Mounted, coarseness: int, g96_mm: Numbers
) -> dict[str, Numbers]:
    sizes = tool_cuts.rounded_sizes(found, found.engagement[rows], rows, mounted, coarseness)
    if mounted.tool.is_on_lathe:
        tip_mm = abs(found.segments.start[rows, 0] + found.segments.end[rows, 0]).clip(0.1)
        is_met = found.engagement["ap_mm"][rows] > 0
        met_mm = np.where(is_met, sizes["diameter_mm"], tool_cuts.rounded_up(tip_mm, 0.01))
        sizes["diameter_mm"] = np.where(np.isnan(g96_mm), met_mm, g96_mm)
    return sizes or {"diameter_mm": np.full(len(rows), mounted.tool.diameter_mm)}


def _n_words(program: Program) -> tuple[Any, int]:
    """The N word that the controller has last passed at each move, and the highest of all."""
    source, line = program.source, program.moves["line"]

    def lines_of(matches: list[re.Match[bytes]]) -> Any:
        return source.starts.searchsorted([each.start() for each in matches], "right")

    pattern = _BLOCK_NUMBER if program.dialect == "heidenhain" else _N_WORD
    words = list(pattern.finditer(source.code))
    numbers, at = np.array([0, *(int(each[1]) for each in words)]), np.append(0, lines_of(words))
    word = at.searchsorted(line, "right") - 1
    # A move with no N word of its own keeps the number of the move that ran before it, which in
    # a loop or a subprogram is not the one above it.
    stops = np.union1d(line, np.append(0, lines_of(list(_PROGRAM_END.finditer(source.code)))))
    is_passed = at[word] > stops[stops.searchsorted(line) - 1]
    latest = np.maximum.accumulate(np.where(is_passed, np.arange(len(line)), 0))
    return numbers[word[latest]], int(numbers.max())
