"""Most readings only confirm what the last one said. Those are counted, and not examined whole.

Such a reading has the same settings, speed and feed. Its load is still held against every
threshold, and still learned from. Along a program, the tool must be in an even cut that it cannot
have left yet. Any news, new advice, or a second's time ends the course.
"""

from collections.abc import Mapping
from typing import Any

from edgeopt.control.ahead.stretch import even_stretch
from edgeopt.control.clocks import Moment
from edgeopt.control.machine_state import MachineState, Update
from edgeopt.cutting.motion import Motion

_LONGEST_S = 1.0
_ACTUALS, _WOBBLE = ("n_rpm", "f_mm_min", "f_mm_rev"), 0.005


class Course:
    """Make it once the state has examined a reading with these `settings`."""

    def __init__(
        self,
        state: MachineState,
        values: Mapping[str, Any],
        settings: object,
        now_s: float,
        sent_s: float,
    ) -> None:
        self._ends_at_s = now_s + _LONGEST_S  # a frozen source's own time stands still
        self._state, self._values, self.settings, self._sent_s = state, values, settings, sent_s
        self._facts, self._first_s = _facts_of(state), sent_s
        self._answers = -1  # it is plotted only if the next reading has these settings too

    def confirm(
        self, values: Mapping[str, Any], now: Moment, age_s: float, sent_s: float
    ) -> Update | None:
        """None if the reading must be examined."""
        state, last, now_s = self._state, self._values, now.steady_s
        reading, reactions = state.reading, state.reactions
        if self._facts != _facts_of(state) or now_s > self._ends_at_s:
            return None
        if self._answers != state.answers:
            self._plot()
        if not self._sent_s <= sent_s < self._until_s or not reading or reading.values is not last:
            return None
        for name in _ACTUALS:
            was, new = last[name], values[name]
            if was != new and not (was and new and abs(new - was) <= was * _WOBBLE):
                return None
        line, was = values["line"], last["line"]
        if line != was and not (type(line) is type(was) is int and was < line <= self._last_line):
            return None
        measured_at_s = now_s - age_s if age_s > 0 else now_s
        if not (state.goes_on_at(measured_at_s, now_s) and state.cut_log.is_open):
            return None
        recipe, ahead = state.machine.tools.get(state.tool or ""), state.lookahead
        motion, is_news = reading.motion, False
        if recipe and reading.state == "cutting" and isinstance(motion, Motion):
            if not reactions.overload.is_at_rest(recipe, values):
                return None
            if ahead.source:
                told = state.given.by_tool[state.tool or ""]
                load_kw = ahead.load_kw(state.machine, recipe, values, motion, told)
                if not ahead.check.confirms(state.machine, load_kw, sent_s, sent_s - self._sent_s):
                    return None
                is_news = ahead.check.level is not ahead.answered_level
            elif state.is_fresh(now_s):
                is_news = reactions.see_peak(recipe, motion, state.steady, values, measured_at_s)
        self._sent_s = sent_s
        for origin in self._origins:
            origin.epoch_s = now.epoch_s
        state.go_on(values, measured_at_s, now_s, sent_s)
        if is_news:
            ahead.delay.ask()
            state.revision += 1
            self._facts = _facts_of(state)
        return Update(state.tool, is_news)

    def _plot(self) -> None:
        state, values = self._state, self._values
        ahead, recipe = state.lookahead, state.machine.tools.get(state.tool or "")
        lasts_s, self._last_line = min(_LONGEST_S, state.machine.stale_after_s / 4), -1
        # Air, entry and a drop of the load need every reading, and so does a part that is taught.
        if not state.is_calm or (recipe and recipe.adaptive) or ahead.lesson is not None:
            lasts_s = 0.0
        elif ahead.source:
            even_s, self._last_line = even_stretch(ahead)
            lasts_s = min(lasts_s, even_s)
        self._until_s, self._answers = self._first_s + lasts_s, state.answers
        self._origins = state.given.origins_of(state.tool or "", values) if lasts_s > 0 else []


def _facts_of(state: MachineState) -> object:
    return state.revision, state.reactions.pair.asked, state.lookahead.track_changes
