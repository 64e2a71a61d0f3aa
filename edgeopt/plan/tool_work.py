"""One tool's share of a program: what its segments are allowed, and the guard's last word."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from edgeopt.cutting.batch import Cuts, Numbers, Rows
from edgeopt.cutting.cutter import STRESS
from edgeopt.cutting.hold import Hold
from edgeopt.cutting.laws import may_chatter_unseen
from edgeopt.cutting.objective import TOOL_LIFE
from edgeopt.cutting.problem import Problem
from edgeopt.cutting.quantities import MATERIAL
from edgeopt.cutting.rules import stress_doubt
from edgeopt.gcode.moves import Mark, Notice
from edgeopt.plan.cautions import by_line, limit_words, objection
from edgeopt.plan.doubts import Trust
from edgeopt.plan.engagements import Engagements, Kind
from edgeopt.plan.facts import real_keys
from edgeopt.plan.feed_limits import FeedLimits
from edgeopt.plan.proof import Ceilings, proven_load
from edgeopt.plan.segments import distinct
from edgeopt.plan.setup import Freedom, Setup
from edgeopt.plan.speeds import Choice, Search, choose_speeds
from edgeopt.plan.tool_cuts import Poser, is_taken_as_slot, judged_cuts
from edgeopt.plan.top_speed import as_it_reaches, is_speed_free, top_speed
from edgeopt.plan.workload import CutSet, Feeds, Workload, for_programs

_MOST_SPEED_WORDS = 100  # of one tool. The shorter ones keep their speed
# The edges of a mill's end take power too, mostly at a chip so thin that they rub. These further
# depths of its slot, in diameters, cover that under a linear law of force with an edge term.
_END_WORK = {Kind.PLUNGE: 1.5, Kind.RAMP: 1.0}
_MOST_AIR_PER_REV = 4.0
_FAR_PAST_HANDBOOK, _A_HAIR = 1.25, 1.001


class ToolWork:
    def __init__(
        self, found: Engagements, ceilings: Ceilings, setup: Setup, freedom: Freedom, place: int
    ) -> None:
        mounted, its = setup.tools[place], np.flatnonzero(found.column("tool") == place)
        assert mounted
        least = Kind.FINISH if mounted.tool.is_mill else Kind.PLUNGE
        is_met = (found.kind[its] >= least) & (found.engagement["ap_mm"][its] > 0)
        self._its, mounted = its, as_it_reaches(found, its[is_met], mounted)
        # Only the mechanics can judge the worst cut that a tool may make.
        is_slot = is_taken_as_slot(found, its, mounted.tool) & bool(mounted.recipe.mechanics)
        rows, self._is_slot = its[is_met | is_slot], np.zeros(len(found.kind), bool)
        self._is_slot[its[is_slot]] = True
        self._found, self._setup, self.mounted = found, setup, mounted
        self._machine, self._learned = for_programs(setup.machine), setup.learned.get(place, {})
        self._predict = setup.models[mounted.recipe.model].predict
        self._real = partial(real_keys, mounted, freedom.keep_to_handbook, setup.guessed)
        self._poser = Poser(found, self._machine, mounted)
        met = judged_cuts(found, found.engagement, rows, mounted.tool)
        cuts, posed = self._poser.posed(met, rows)
        self._loaded = rows, cuts.forces(mounted.tool, mounted.material)
        is_posed = np.array([isinstance(each, Problem) for each in posed], bool)[cuts.cut]
        self._rows, self._held, self._notices = rows[is_posed], rows[~is_posed], list[Notice]()
        if len(self._held):
            hold = posed[cuts.cut[np.where(is_posed, -1, cuts.of("ap_mm")).argmax()]]
            assert isinstance(hold, Hold)
            is_told = found.engagement["is_too_deep"] | ~found.is_stated | self._is_slot
            detail = f"left as it is. {hold.detail.rstrip('.')}"
            self._notices += by_line(found, self._held[~is_told[self._held]], hold.reason, detail)
        self._work = self._workload(ceilings, posed, cuts.cut[is_posed]) if is_posed.any() else None

    def speeds(self, every: FeedLimits, search: Search) -> dict[int, Choice]:
        """By the line of each S word that may change."""
        asked, tool = self.free_speeds(every), self.mounted.tool
        choices = choose_speeds([each[:2] for each in asked.values()], search)
        # The guard holds a long tool to its programmed speed by the limit on that.
        names = {"limits.vc_m_min.max": "long_tool"} if may_chatter_unseen(tool) else {}
        return {
            line: each._replace(binding=names.get(key := each.binding or reason, key))
            for (line, (_, _, reason)), each in zip(asked.items(), choices, strict=True)
        }

    def allow(self, every: FeedLimits) -> None:
        every.is_fixed[held := self._held] = True
        every.binding[held[self._found.trust[held] > Trust.WRONG]] = every.key("out_of_range")
        work, rows, its = self._work, self._rows, self._its
        # Near the axis G96 asks for more than the spindle has, so its feed is not as it seems.
        is_surface = self._found.column("marks")[its] & Mark.SURFACE_SPEED > 0
        every.is_fixed[its[is_surface & (every.n_rpm[its] > self._machine.n_rpm[1])]] = True
        base, free = every.base(), its[~every.is_fixed[its]]
        most = base[free] * every.ceilings.chip[free]
        # A feed per revolution grows with the spindle, so it stays far from the top.
        is_per_rev = every.is_per_rev[free]
        most[is_per_rev] = np.minimum(most, _MOST_AIR_PER_REV * base[free])[is_per_rev]
        top_mm_min = self.mounted.recipe.limits.get("f_mm_min", self._machine.f_mm_min)[1]
        most = most.clip(None, min(top_mm_min, self._machine.f_mm_min[1]))
        every.allowed[free] = np.maximum(most, base[free])
        if work:
            self._feeds = feeds = Feeds(work, every.n_rpm[rows])
            f_mm_min, binding = feeds.top
            is_bound = (binding >= 0) & ~every.is_fixed[rows]
            places = np.array([every.key(key) for key in feeds.stated.keys])
            every.allowed[rows[is_bound]] = f_mm_min[is_bound]
            every.binding[rows[is_bound]] = places[binding[is_bound]]
        np.minimum(every.allowed, base, out=every.allowed, where=every.is_spinning_up)

    def free_speeds(self, every: FeedLimits) -> dict[int, tuple[Workload, float, str]]:
        """By the line of each S word that may change: its cuts, its highest number, and why."""
        every.holds_speed[self._held], asked = True, dict[int, tuple[Workload, float, str]]()
        if not (work := self._work):
            return asked
        is_feed, words = self._found.kind > Kind.POSITIONING, every.speed_line[self._rows]
        lengths_mm = np.bincount(words, work.length_mm)
        for line in np.argsort(-lengths_mm)[: min(np.count_nonzero(lengths_mm), _MOST_SPEED_WORDS)]:
            rows = np.flatnonzero((every.speed_line == line) & is_feed)
            is_judged = self._is_slot[rows] | (self._found.kind[rows] >= Kind.PLUNGE)
            if is_speed_free(every, rows) and is_judged.all():
                its = work.take(np.flatnonzero(words == line))
                asked[int(line)] = its, *top_speed(every, rows, its, self.mounted, self._setup)
        return asked

    def proven_limits(self) -> tuple[Rows, dict[str, Numbers]]:
        """Its cuts' segments, and the thickest chip and shortest life that each may be given."""
        if not (work := self._work):
            return self._rows, {}
        limits: dict[str, list[Numbers]] = {}
        for cuts in (work.stated, work.largest):
            table = cuts.at(work.programmed_rpm, self._predict)
            for name in cuts.relaxed.keys() - {STRESS, "vc_m_min"}:
                ends = table["limits"][cuts.cut, table.columns.limited.index(name)]
                limits.setdefault(name, []).append(ends[:, int(name != TOOL_LIFE)])
        strictest = {name: np.max if name == TOOL_LIFE else np.min for name in limits}
        return self._rows, {name: strictest[name](both, axis=0) for name, both in limits.items()}

    def peak_forces_n(self, f_mm_rev: Numbers, into: Numbers) -> None:
        rows, forces = self._loaded
        is_known = ~self._is_slot[rows] & (MATERIAL not in self._setup.guessed)
        into[rows] = forces.peak_n(f_mm_rev[rows]) * is_known

    def judge(self, every: FeedLimits, f_mm_min: Numbers) -> Iterator[Notice]:
        """Every segment's final feed goes before the guard."""
        yield from self._notices
        if not self._work:
            return
        feeds, rows, (cut, problems, *_) = self._feeds, self._rows, self._work.stated
        keys, (top_mm_min, binding) = feeds.stated.keys, feeds.top
        is_slowed = np.maximum(f_mm_min[rows], top_mm_min) < every.base()[rows] * (1 - 1e-6)
        for key in np.unique(binding[is_slowed & (binding >= 0)]):
            slowed = rows[is_slowed & (binding == key)]
            percent = 100 * (1 - (f_mm_min / every.base())[slowed].min())
            detail = f"the feed is lowered by up to {percent:.0f} %, to keep "
            detail += limit_words(problems[0], keys[key])
            yield from by_line(self._found, slowed, "slowed", detail)
        first, place = distinct(cut, f_mm_min[rows])
        broken = feeds.stated.judged(f_mm_min[rows[first]], cut[first])[0].broken
        is_real = feeds.is_real[cut[first]]
        # A real limit matters most, and a thin chip or a short life least.
        weights = broken * (2 * is_real + [1 + key.endswith(".max") for key in keys[:-1]])
        worst = weights.argmax(axis=1)
        codes = np.where(broken.any(axis=1), 2 * worst + is_real[np.arange(len(first)), worst], -1)
        # What rests on a guess twice over is not worth a warning.
        [is_written] = self._real(keys[:-1], np.ones(1, bool))
        is_guess = ~self._found.is_stated[rows] & ~is_written[worst[place]]
        is_guess |= self._is_slot[rows] | (MATERIAL in self._setup.guessed)
        codes = np.where(is_guess & (codes[place] % 2 == 0), -1, codes[place])
        for code in np.unique(codes[codes >= 0]).tolist():
            is_it = codes == code
            words = objection(problems[cut[is_it][0]], keys[code // 2], is_real=code % 2 > 0)
            yield from by_line(self._found, rows[is_it], *words)

    def _workload(self, ceilings: Ceilings, posed: Sequence[Problem | Hold], cut: Rows) -> Workload:
        found, rows, (tool, recipe, _) = self._found, self._rows, self.mounted
        met = judged_cuts(found, found.largest.met, rows, tool)
        met["diameter_mm"] = found.engagement["diameter_mm"][rows]
        if tool.is_mill:
            met["ap_mm"] += tool.diameter_mm * np.select(
                [found.kind[rows] == each for each in _END_WORK], [*_END_WORK.values()]
            )
        if tool.is_mill or tool.type == "turning":  # no cut is deeper than the edge is long
            met["ap_mm"] = met["ap_mm"].clip(0, tool.flute_length_mm)
        cuts, bounding = self._poser.posed(met, rows)
        is_beyond = np.array([isinstance(each, Hold) for each in bounding])[cuts.cut]
        ceilings.lower(rows[is_beyond], 1, "coverage")
        largest_cut = np.where(is_beyond, cut, len(posed) + cuts.cut)
        sets = self._cut_sets([*posed, *bounding], cut, largest_cut)
        if recipe.is_tool:
            sets = self._relaxed(sets, ceilings.operation[rows])
        n_rpm = found.column("n_rpm")[rows]
        f_mm_rev, length_mm = found.column("f_mm_min")[rows] / n_rpm, found.segments.length_mm[rows]
        words, move = found.program.words, found.segments.move[rows]
        speed, unclamped_rpm, clamp_rpm = (
            words[it][move] for it in ("speed", "unclamped_rpm", "top_rpm")
        )
        columns = length_mm, n_rpm, speed, unclamped_rpm / speed, clamp_rpm, f_mm_rev
        return Workload(sets[0], sets[1], *columns, ceilings.chip[rows], self._predict, self._real)

    def _cut_sets(self, posed: Sequence[Any], *cuts: Rows) -> list[CutSet]:
        """Most cuts are the same in both stocks, and are made into a row of a batch only once."""
        used = np.flatnonzero(np.bincount(np.concatenate(cuts))).tolist()
        once, sets = {id(posed[at]): posed[at] for at in used}, []
        for problem in once.values():
            problem.corrections = self._learned
        batch = Cuts.of([*once.values()], self._predict)
        row_of = {key: row for row, key in enumerate(once)}
        for cut in cuts:
            kept, first, cut = np.unique(cut, return_index=True, return_inverse=True)
            problems = [posed[at] for at in kept]
            some = self._rows[first]
            is_sure = (self._found.trust[some] == Trust.FULL) & ~self._is_slot[some]
            its = batch.take(np.array([row_of[id(each)] for each in problems]))
            sets.append(CutSet(cut, problems, {}, is_sure, its))
        return sets

    def _relaxed(self, sets: Sequence[CutSet], operation: Rows) -> list[CutSet]:
        """The program is believed over the handbook.

        Any cut of an operation may have the chip and the wear that one has had, but only its own
        speed. The tool's strength slows it only if the likeliest stress is too high.
        """
        tool, recipe, _ = self.mounted
        feed = "fz_mm" if tool.is_mill else "f_mm_rev"
        keys = f"limits.{feed}.max", "limits.vc_m_min.max", f"limits.{TOOL_LIFE}.min"
        [is_real] = self._real(keys, np.ones(1, bool))
        names = [key.split(".")[1] for key, real in zip(keys, is_real, strict=True) if not real]
        ratios = [_over_limits(each.batch, names) for each in sets]
        length_mm = self._found.segments.length_mm[self._rows]
        least_mm = np.zeros(operation.max() + 1)
        is_told = self._found.is_stated[self._rows] & (MATERIAL not in self._setup.guessed)
        for name, own in ratios[0].items():
            programmed = own[sets[0].cut] * ~self._is_slot[self._rows]
            proven = proven_load(programmed, operation, length_mm, tool, least_mm)[operation]
            if name != TOOL_LIFE and (most := (proven * is_told).max()) > _FAR_PAST_HANDBOOK:
                detail = (
                    f"the program runs {recipe.place} at up to {most:.1f} times the handbook's "
                    f"{'chip' if name == feed else 'speed'}, and is believed. If it is unproven, "
                    "use --keep-to-handbook"
                )
                first = self._rows[proven * is_told > _FAR_PAST_HANDBOOK][:1]
                self._notices += by_line(self._found, first, "past_handbook", detail)
            for each, its in zip(sets, ratios, strict=True):
                shared = np.full(len(each.problems), np.inf)
                np.minimum.at(shared, each.cut, proven * (name != "vc_m_min"))
                each.relaxed[name] = (np.maximum(its[name], shared) * _A_HAIR).clip(1)
        if recipe.cutter and STRESS not in recipe.limits:
            doubts = np.array([stress_doubt(recipe.cutter, each) for each in sets[0].problems])
            sets[0].relaxed[STRESS] = doubts
        return list(sets)


def _over_limits(cuts: Cuts, names: Sequence[str]) -> dict[str, Numbers]:
    """How many times each cut passes these limits, as programmed."""
    settings = cuts.running(cuts["current"])
    lower, upper = cuts.limited(settings, cuts.forecast(settings))
    low, high = cuts["limits"].transpose(2, 0, 1)
    return {
        name: (low / lower if name == TOOL_LIFE else upper / high)[
            :, cuts.columns.limited.index(name)
        ]
        for name in names
    }
