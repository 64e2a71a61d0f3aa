"""How far the program's own evidence lets each segment's chip grow.

    the smallest stock ─ the load that each operation has proved ─┐
    the largest stock ── the force that a cut may have ───────────┼─ the lowest ─ ceiling
    a finish, a weak part, a lower F, doubt, the machine's cap ───┘

A rewrite and a live machine both keep under it.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from edgeopt.cutting.batch import Mask, Numbers, Rows
from edgeopt.cutting.quantities import MATERIAL
from edgeopt.cutting.tools import Tool
from edgeopt.plan.doubts import Trust
from edgeopt.plan.engagements import Engagements, Kind
from edgeopt.plan.segments import distinct, starts_of, stretches
from edgeopt.plan.setup import Mounted, Setup
from edgeopt.plan.tool_cuts import SizedCuts, sized_cuts
from edgeopt.stock.shapes import Bounds

# A cut may rise to this share of the original's peak. The rest is for the model's error between
# one kind of cut and another.
FORCE_SHARE = 0.92
_PROOF_DIAMETERS, _PROOF_MM = 0.5, 5.0  # a load counts once the tool has borne it this far
_USUAL_CUT_SHARE, _SLOT_SHARE = 0.25, 0.9  # of its way, and of the diameter, with no stated stock
_MAY_PROVE = 0.8  # of that load. With other flutes, a cut that is so heavy may be the heaviest
_MAIN_SHARE = 0.1  # a tool's usual feed is the highest at which it removes so much of its volume
_SET_LOWER = 0.9  # of the usual feed. Between the two, the room fades
_SHALLOW_RAMP = 0.055  # just over 3 degrees, which any end mill bears at its full feed
_SLENDER_TOOLS = "centre drill", "spot drill", "countersink", "boring bar"  # or their tips are
_LONGEST_SPIN_UP_S = 10.0
_HELICES_DEG, _SOFT_HELICES_DEG, MOST_TEETH = (25.0, 45.0), (0.0, 45.0), 4


class Ceilings(NamedTuple):
    """By segment. `chip` is times the programmed one, and `reason` a place in `keys`."""

    chip: Numbers
    reason: Any
    keys: list[str]
    operation: Rows
    is_spinning_up: Mask

    def key(self, name: str) -> int:
        if name not in self.keys:
            self.keys.append(name)
        return self.keys.index(name)

    def lower(self, rows: Any, chip: Any, key: str) -> None:
        """Never under the programmed chip, which is also all that a NaN allows."""
        rows = np.flatnonzero(rows) if rows.dtype == bool else rows
        chip = np.fmax(np.broadcast_to(chip, len(rows)), 1.0)
        is_lower = chip < self.chip[rows]
        self.chip[rows[is_lower]] = chip[is_lower]
        self.reason[rows[is_lower]] = self.key(key)


def ceilings_of(
    found: Engagements,
    setup: Setup,
    reached_mm_min: Numbers,
    may_pass_force: Callable[[Mounted], bool],
) -> Ceilings:
    kind, words, move = found.kind, found.program.words, found.segments.move
    tool = found.column("tool")
    start = stretches(tool, words["spindle_serial"][move], found.column("frame"))
    operation = distinct(start, words["zero"][move], np.nan_to_num(words["feed"][move]))[1]
    is_near, is_cut = kind == Kind.NEAR_STOCK, kind == Kind.CUT
    is_cut |= _may_sink_faster(found, setup, may_pass_force)
    chip = np.where(is_cut | is_near | (kind == Kind.AIR), np.inf, 1.0)
    is_spinning_up = _is_spinning_up(found, start, setup.tolerance_mm)
    keys = [each.name.lower() for each in Kind]
    every = Ceilings(chip, kind.astype(np.int16), keys, operation, is_spinning_up)

    every.lower(np.full(len(kind), found.program.is_stamped), 1, "rewritten")
    every.reason[(found.trust == Trust.WRONG) & (kind > Kind.PLUNGE)] = every.key("stock_in_doubt")
    every.lower(_is_in_doubt(found, operation), 1, "stock_in_doubt")
    every.lower(is_spinning_up, 1, "spin_up")
    every.lower(found.is_fragile, 1, "fragile")
    slender = [at for at, note in enumerate(found.program.tools) if note.named_as in _SLENDER_TOOLS]
    every.lower(np.isin(tool, slender) & is_cut, 1, "fragile")
    every.lower((is_cut | is_near) & (MATERIAL in setup.guessed), 1, "unknown_material")
    most_chip = setup.machine.max_chip_percent / 100
    every.lower(is_cut | is_near, most_chip, "max_chip_percent")
    for place, mounted in enumerate(setup.tools):
        rows = np.flatnonzero((tool == place) & (kind >= Kind.NEAR_STOCK))
        if mounted is None or not len(rows):
            continue
        f_mm_rev = found.column("f_mm_min")[rows] / found.column("n_rpm")[rows]
        share = _share_of_usual(f_mm_rev, found.engagement["volume_mm3"][rows])
        room = ((share - _SET_LOWER) / (1 - _SET_LOWER)).clip(0)
        every.lower(rows, np.where(room < 1, 1 + room * (most_chip - 1), np.inf), "set_lower")
        raised = rows[is_cut[rows] & (chip[rows] > 1)]
        for left, own in found.by_set_up(raised):
            if left.is_guess or not setup.is_stock_alone:
                every.lower(own[_is_leaving(found, own, mounted.tool, left.bounds)], 1, "outside")
        if len(raised) and not may_pass_force(mounted):
            proven = _proven_chips(found, mounted, operation, rows, raised, reached_mm_min)
            every.lower(raised, proven, "original_force")
    return every


def _may_sink_faster(
    found: Engagements, setup: Setup, may_pass_force: Callable[[Mounted], bool]
) -> Mask:
    """No other cut proves a hole or a shallow ramp, so only leave to raise the force frees them."""
    segments, tool, line = found.segments, found.column("tool"), found.column("line")
    free = {place: it for place, it in enumerate(setup.tools) if it and may_pass_force(it)}
    if not free:
        return np.zeros(len(tool), bool)
    drills = [place for place, it in free.items() if it.tool.type == "drill"]
    is_hole = (found.kind == Kind.PLUNGE) & np.isin(tool, drills)
    is_hole &= np.isin(line, line[is_hole & (found.engagement["ap_mm"] > 0)])
    is_shallow = segments.start[:, 2] - segments.end[:, 2] < _SHALLOW_RAMP * segments.length_mm
    return np.asarray(is_hole | ((found.kind == Kind.RAMP) & is_shallow & np.isin(tool, [*free])))


def proven_load(
    values: Numbers, operation: Rows, length_mm: Numbers, tool: Tool, least_mm: Numbers
) -> Numbers:
    """For each operation, the highest of these values that is more than a blip.

    It must have lasted for that operation's `least_mm`, too.
    """
    order = np.lexsort((-values, operation))
    operation, along_mm = operation[order], np.cumsum(length_mm[order])
    firsts = starts_of(operation)
    needed_mm = least_mm[operation[firsts]].clip(
        min(_PROOF_DIAMETERS * tool.diameter_mm, _PROOF_MM)
    )
    enough = along_mm.searchsorted(along_mm[firsts] - length_mm[order[firsts]] + needed_mm)
    has_enough = enough < np.append(firsts[1:], len(order))
    most = np.zeros(len(least_mm))
    most[operation[firsts[has_enough]]] = values[order[enough[has_enough]]]
    return most


def _proven_chips(
    found: Engagements,
    mounted: Mounted,
    operation: Rows,
    rows: Rows,
    raised: Rows,
    reached_mm_min: Numbers,
) -> Numbers:
    """At which each of `raised` bears no more in the largest stock than `rows` did in the least."""
    n_rpm, material = found.column("n_rpm"), mounted.material
    met, count = found.smallest, operation.max() + 1
    is_sure = (found.trust >= Trust.PATH) & (met["ap_mm"] > 0) & ~met["is_end_cutting"]
    # A path shows material between its passes, but a lone one may run along a wall or in a hollow.
    is_sure &= found.is_stated | (met["ae_mm"] < _SLOT_SHARE * mounted.tool.diameter_mm)
    guessed_mm = (found.segments.length_mm * ~found.is_stated)[rows]
    least_mm: Any = _USUAL_CUT_SHARE * np.bincount(operation[rows], guessed_mm, count)
    if not len(sure := rows[is_sure[rows]]):
        return np.ones(len(raised))
    light = sized_cuts(found, met.take(sure), sure, mounted)
    heavy = sized_cuts(found, found.largest.met.take(raised), raised, mounted)
    # What it surely bore: at the feed that it reached, and in the unrounded cut.
    fullness = np.minimum(met["mean_ap_mm"][sure] / light.of("ap_mm"), 1.0)
    f_mm_min = found.column("f_mm_min")
    reached_mm_rev = np.minimum(reached_mm_min, f_mm_min)[sure] / n_rpm[sure]

    def proven_forces_n(tool: Tool, cuts: SizedCuts, some: Rows) -> tuple[Numbers, Numbers]:
        """By each of `some` of the sure segments, and by operation."""
        forces_n = cuts.forces(tool, material).peak_n(reached_mm_rev[some]) * fullness[some]
        length_mm = found.segments.length_mm[sure[some]]
        return forces_n, proven_load(forces_n, operation[sure[some]], length_mm, tool, least_mm)

    # Leaving the lighter cuts out can only prove less.
    forces_n, proven_n = proven_forces_n(mounted.tool, light, np.arange(len(sure)))
    may_prove = forces_n >= _MAY_PROVE * proven_n[operation[sure]]
    if not len(some := np.flatnonzero(may_prove & np.isin(operation[sure], operation[raised]))):
        return np.ones(len(raised))
    light, feeds = light.take(some), []
    for tool in _tools_that_fit(mounted):
        proven_n = proven_forces_n(tool, light, some)[1][operation[raised]]
        feeds.append(heavy.forces(tool, material).f_mm_rev_at(FORCE_SHARE * proven_n))
    return np.asarray(np.min(feeds, axis=0) * n_rpm[raised] / f_mm_min[raised])


def _tools_that_fit(mounted: Mounted) -> Iterator[Tool]:
    """How a deep, narrow cut compares with a wide, shallow one depends on the flutes."""
    tool, assumed = mounted.tool, mounted.tool.assumed
    helices = _SOFT_HELICES_DEG if mounted.material.group in ("wood", "plastic") else _HELICES_DEG
    low, high = helices if "helix_deg" in assumed else (tool.helix_deg,) * 2
    teeth = max(tool.teeth, MOST_TEETH) if tool.is_mill and "teeth" in assumed else tool.teeth
    least_mm = 0.0 if "runout_mm" in assumed else tool.runout_mm
    fitting = (
        (tool.teeth, low, tool.runout_mm),
        (tool.teeth, high, least_mm),
        (teeth, high, least_mm),
    )
    for teeth, helix_deg, runout_mm in dict.fromkeys(fitting):
        yield replace(tool, teeth=teeth, helix_deg=helix_deg, runout_mm=runout_mm)


def is_set_lower(f_mm_rev: Numbers, work: Numbers) -> Mask:
    return _share_of_usual(f_mm_rev, work) < _SET_LOWER


def _share_of_usual(f_mm_rev: Numbers, work: Numbers) -> Numbers:
    """One tool's feeds per revolution, over that of its main work."""
    order = np.argsort(-f_mm_rev, kind="stable")
    done = np.cumsum(work[order], dtype=float)
    usual = f_mm_rev[order[done.searchsorted(_MAIN_SHARE * done[-1])]]
    return np.asarray(f_mm_rev / usual * (1 + 1e-9))


def _is_in_doubt(found: Engagements, operation: Rows) -> Mask:
    """A pass through space that is long cleared shows that our stock is wrong for its operation."""
    rows = np.flatnonzero((found.kind == Kind.EMPTY_PASS) & found.largest.met["is_clear"])
    first = np.full(operation.max() + 1, len(operation))
    np.minimum.at(first, operation[rows], rows)
    is_after = np.arange(len(operation)) > first[operation]
    is_unbounded = (found.kind == Kind.CUT) & ~found.largest.is_bounded
    is_guess = (found.trust < Trust.PATH) & ~found.is_stated & (found.kind != Kind.AIR)
    return np.asarray((found.trust < Trust.LIGHTER) | is_after | is_unbounded | is_guess)


def _is_leaving(found: Engagements, rows: Rows, tool: Tool, box: Bounds) -> Mask:
    """Whether the tool's front reaches past the stock's side, where a taller part may stand."""
    if tool.is_on_lathe:
        return np.zeros(len(rows), bool)
    end = found.segments.end[rows, :2] @ [1, 1j]
    heading = end - found.segments.start[rows, :2] @ [1, 1j]
    radius_mm = tool.diameter_mm / 2
    left_mm = found.engagement["band_mm"][rows].mean(axis=1).clip(-radius_mm, radius_mm)
    ahead = np.sqrt(radius_mm**2 - left_mm.astype(float) ** 2 + 1e-3) + 1j * left_mm
    front = end + heading / np.maximum(abs(heading), 1e-9) * ahead
    is_in = (box.x0 <= front.real) & (front.real <= box.x1)
    return ~np.asarray(is_in & (box.y0 <= front.imag) & (front.imag <= box.y1))


def _is_spinning_up(found: Engagements, start: Rows, tolerance_mm: float) -> Mask:
    """Not every control waits for its spindle, so the way to the first cut keeps its time."""
    length_mm, firsts = found.segments.length_mm, starts_of(start)
    along_mm = np.cumsum(length_mm)
    is_touch = (found.engagement["ap_mm"] > 0) & (found.kind != Kind.RAPID)
    touch_mm = np.minimum.reduceat(np.where(is_touch, along_mm - length_mm, np.inf), firsts)
    spent_s = np.nan_to_num(60 * length_mm / found.column("f_mm_min"), posinf=0)
    begun_s = np.cumsum(spent_s) - spent_s
    is_early = begun_s - begun_s[firsts][start] < _LONGEST_SPIN_UP_S
    is_before = is_early & (along_mm <= touch_mm[start] - tolerance_mm)
    move, is_plunge = found.segments.move, found.kind == Kind.PLUNGE
    return np.asarray(is_before | (is_plunge & np.isin(move, move[is_before & is_plunge])))
