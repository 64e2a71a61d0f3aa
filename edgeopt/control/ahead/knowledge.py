"""What has been worked out for one tool in one material, and what of it a machine has in sight."""

from collections.abc import Mapping, Sequence

import numpy as np

from edgeopt.control.ahead.allowance import Allowances, Allowed, Level, with_cut
from edgeopt.control.ahead.inference import Inference, is_judged
from edgeopt.control.ahead.lookahead import Lookahead
from edgeopt.control.ahead.place import Place
from edgeopt.control.ahead.spindle import best_spindle_percent
from edgeopt.control.ahead.spindle_load import feed_share_for, signal_kw
from edgeopt.cutting.cutter import STRESS
from edgeopt.cutting.measured import FORCE_BOUND
from edgeopt.cutting.mechanics import strength_mpa
from edgeopt.plan.track import Block, Kind, Track

_IN_SIGHT_S = 1.5  # as far as the next answer; when more is needed, three times that is filled
_BATCH, _BATCH_WITHIN_S = 24, 60.0  # one block takes nearly as long to judge as many
_HARDNESS_RANGE = 0.7, 1.5
_CORNER_PERCENT = 150.0
_MOST_KEPT, _MOST_BLOCKS = 4, 5000


class Knowledge:
    def __init__(self, inference: Inference) -> None:
        self.inference = inference
        self._spindles: dict[tuple[Track, float], float] = {}
        self._hardnesses: dict[Track, float | None] = {}
        self._judged: dict[object, Allowances] = {}

    def spindle_percent(self, place: Place | None, tool: str) -> float:
        own = next((b for b in place.here if b.n_rpm and b.is_of(tool)), None) if place else None
        if place is None or own is None or own.is_surface_speed:
            return 100.0
        if (key := (place.track, own.n_rpm)) not in self._spindles:
            self._spindles = {k: each for k, each in self._spindles.items() if k[0] is place.track}
            self._spindles[key] = best_spindle_percent(place.track, tool, own.n_rpm, self.inference)
        return self._spindles[key]

    def hardness(self, track: Track, tool: str, written: Mapping[str, object]) -> float | None:
        """Where the heaviest cut is written down, a taught part's heaviest load is taken for it."""
        inference = self.inference
        if track not in self._hardnesses:
            self._hardnesses = {track: None}
            blocks = [
                b for b in track.blocks if b.kind == Kind.CUT and b.load_kw and b.tool == tool
            ]
            if blocks and all(name in written for name, _ in inference.heaviest):
                powers_kw = inference.powers_kw([inference.heaviest] * len(blocks), blocks)
                share = float(np.max(np.array([block.load_kw for block in blocks]) / powers_kw))
                low, high = _HARDNESS_RANGE
                # The lighter the load, the likelier that the cut was overstated.
                if share > low**2:
                    self._hardnesses[track] = min(max(share, low**2 / share), high)
        return self._hardnesses[track]

    def show(self, ahead: Lookahead, tool: str, spindle_percent: float) -> None:
        """Brings the machine's sight up to date."""
        sight, place, base = ahead.sight, ahead.place, self.inference.base
        allowances = self._for_now(ahead, tool, spindle_percent)
        level = Level(
            base.corrections, ahead.check.scale.chip_mm if ahead.source == "program" else None
        )
        is_same = allowances is sight.allowances and level == sight.level
        sight.allowances, sight.judged, sight.level = allowances, allowances.judged, level
        if ahead.source == "load" or place is None:
            sight.by_load = sight.by_load if is_same else {}
            if (block := ahead.held.block) and block not in sight.by_load:
                self._judge(ahead, allowances, tool, [block])
                [sight.by_load[block]] = allowances.allowed([block], level)
            return
        top, delay = base.machine.feed_override_percent[1] / 100, ahead.delay
        reach_s = (delay.landing_s(delay.age_s) + 3 * delay.period_s + _IN_SIGHT_S) * top
        pieces = sight.filled
        if not sight.lowest_percent(place.track, place.reach(0.0, reach_s)):
            pieces = place.reach(1.0, reach_s + 2 * _IN_SIGHT_S * top)
        elif is_same:
            return
        if new := _unjudged(place.track, pieces, allowances):
            coming = _unjudged(place.track, place.reach(0.0, _BATCH_WITHIN_S)[:1], allowances)
            self._judge(ahead, allowances, tool, list(dict.fromkeys(new + coming[:_BATCH])))
        sight.fill(place.track, pieces)

    def _for_now(self, ahead: Lookahead, tool: str, spindle_percent: float) -> Allowances:
        inference, given = self.inference, self.inference.base.given
        diameter_mm = None if ahead.source == "program" else given.get("diameter_mm")
        others = tuple(p for p in inference.base.corrections.items() if p[0] not in FORCE_BOUND)
        facts = spindle_percent, others, given.get("wear_mm"), inference.hardness, diameter_mm
        kept = self._judged.pop(key := (ahead.source, tool, facts), None)
        if kept is None or len(kept.judged) > _MOST_BLOCKS:
            kept = Allowances(inference, spindle_percent)
            self._judged = dict([*self._judged.items()][1 - _MOST_KEPT :])
        return self._judged.setdefault(key, kept)

    def _judge(
        self, ahead: Lookahead, allowances: Allowances, tool: str, blocks: Sequence[Block]
    ) -> None:
        own = [block for block in blocks if block.is_of(tool) and block not in allowances.judged]
        for block in blocks:
            if not block.is_of(tool):  # another tool starts from 100 %
                allowances.keep(block)
        allowances.judge(own)
        for block in own:
            if block.load_kw is not None:
                allowances.cap(block, _for_load(allowances, block, ahead.source == "load"))


def _unjudged(track: Track, pieces: Sequence[slice], allowances: Allowances) -> list[Block]:
    numbers = {number: 0 for part in pieces for number in track.block[part].tolist()}
    return [b for b in map(track.blocks.__getitem__, numbers) if b not in allowances.judged]


def _for_load(allowances: Allowances, block: Block, is_unwarned: bool) -> float:
    """Under the target, and with nothing foreseen, under what the heaviest cut can bear."""
    inference, percent = allowances.inference, float("inf")
    base = inference.base
    machine, recipe, rules = base.machine, base.recipe, base.recipe.adaptive
    if rules and rules.target and block.load_kw:
        target_kw = signal_kw(machine, recipe, rules.signal, rules.target, block.n_rpm)
        percent = 100 * feed_share_for(max(target_kw, 1e-6) / block.load_kw)
    if is_unwarned and percent > 100:
        corner = block._replace(cut=inference.heaviest, load_kw=None)
        [heaviest] = allowances.allowed([corner], Level(base.corrections, None))
        share = (rules.corner_percent if rules else _CORNER_PERCENT) / 100
        most = heaviest.feed_percent * feed_share_for(share) if heaviest.is_sound else 100.0
        given, _ = with_cut(base, Allowed(most, inference.heaviest))
        if (cutter := recipe.cutter) and is_judged(recipe, given):
            strength = strength_mpa(cutter.tool)
            f_mm_rev = cutter.cut(given).feed_for(STRESS, strength, given.get("wear_mm", 0.0))
            most = min(most, 100 * f_mm_rev * block.n_rpm / block.f_mm_min)
        percent = min(percent, max(most, 100.0))
    return percent
