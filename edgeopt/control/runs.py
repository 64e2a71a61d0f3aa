"""Tells one run of a program from the next. A run is taken to be one part."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from edgeopt.control.route import TOP_LINES, Return, Route, Stop, Visit
from edgeopt.cutting.problem import State

_SILENCE_S = 60.0  # a whole part may pass unseen in a longer one
_STORE_EVERY_S = 5.0
_MOST_KEPT, _DEEPEST_CALL = 1000, 4
_WHOLE, _AT_THE_END = 0.9, 0.98  # of the lines that a whole run passed
_SAVINGS = 12  # three `Spent`
_LAST_PARTS = 3


@dataclass(slots=True, eq=False)
class Run:
    """From a program's first reading out of idle to its last stop. Times are epoch seconds.

    `usual_advance` is that of the last whole run, and `unsaved` holds amounts by tool. `life_used`
    is each tool's share of an edge's life, or None if a restart has lost some of that.
    """

    program: str
    started_s: float
    ended_s: float
    is_start_known: bool = True
    is_whole: bool = False
    route: Route = field(default_factory=Route)
    usual_advance: int = 0
    amounts: list[float] = field(default_factory=lambda: [0.0] * _SAVINGS)
    unsaved: dict[str, list[float]] = field(default_factory=dict)
    life_used: dict[str, float] | None = field(default_factory=dict)

    def goes_on(self, program: str, line: int | None) -> bool:
        """From about where it was."""
        ahead = (line or 0) - (self.route.last_line or 0)
        return program == self.program and 0 <= ahead <= TOP_LINES * self.route.line_step

    def has_come(self, share: float) -> bool:
        return 0 < share * self.usual_advance <= self.route.advance


class RunWatch:
    """`ended` collects the runs that are over, until `to_store` takes them."""

    def __init__(self) -> None:
        self.current: Run | None = None
        self.ended: list[Run] = []
        self.stop: Stop | None = None
        self._seen_s: float | None = None
        self._latest: Run | None = None  # even once it has ended
        self._parts: list[Run] = []  # the last whole runs
        self._return: Return | None = None
        self._callers: list[Run] = []  # where the controller names a subprogram as its program
        self._subprograms: set[tuple[str, str]] = set()
        self._advances: dict[str, tuple[int, int]] = {}  # of the last whole run, and of the last
        self._stored: tuple[Run | None, float, bool, bool] = None, 0.0, False, False

    @property
    def part_s(self) -> float | None:
        """When the run began that has called the present program, or else its own."""
        run = self._callers[0] if self._callers else self.current
        return round(run.started_s, 2) if run else None

    def life_by_part(self) -> dict[str, float]:
        """The most that one of this program's last parts took of each tool's life."""
        latest, most = self._callers[0] if self._callers else self._latest, dict[str, float]()
        for run in (*self._parts, latest) if latest else ():
            if run and latest and run.is_whole and run.program == latest.program:
                for tool, share in dict(run.life_used or {}).items():
                    most[tool] = max(most.get(tool, 0.0), share)
        return most

    def may_be_called(self, program: str) -> bool:
        return bool(self._callers) or (self.current is not None and self.current.program != program)

    def restore(self, run: Run, stop: Stop | None) -> None:
        """The last run before the service stopped. It may still be under way."""
        if self._seen_s is None:
            self.current, self._latest, self.stop = run, run, stop
            run.life_used = None
            self._seen_s = stop.since_s + stop.lasted_s if stop else run.ended_s
            self._stored = run, run.ended_s, run.is_whole, stop is None

    def see(
        self,
        program: str | None,
        line: int | None,
        state: State,
        epoch_s: float,
        tool: str | None = None,
    ) -> bool:
        """Returns whether a new part begins. One that is met half way gets a run, but False."""
        run, seen_s, self._seen_s = self.current, self._seen_s, epoch_s
        is_after_silence = seen_s is None or abs(epoch_s - seen_s) > _SILENCE_S
        if run and is_after_silence and not self.stop:
            self._end(run, is_cut_short=not run.has_come(_AT_THE_END))
            run = None
        is_by_hand = line == 0 and run is not None and run.route.last_line is not None
        if state in ("idle", "alarm") or is_by_hand:
            self._stand(program, line, state, epoch_s)
            return False
        visit = Visit(line or None, state, tool, epoch_s)
        begins = self._move(program or (run.program if run else None), visit, is_after_silence)
        self.stop = None
        return begins

    def see_found(self, program: str, visit: Visit, part_age_s: float | None) -> bool:
        """As `see`, where the path has shown the place. A new part comes with its age."""
        run, self._seen_s, is_new = self.current, visit.epoch_s, part_age_s is not None
        if run and run.program == program and not (is_new and run.route.last_line):
            _follow(run, visit)
            self.stop = None
            return False
        if run:
            self._end(run)
        self.stop, first = None, visit._replace(epoch_s=visit.epoch_s - (part_age_s or 0))
        return self._begin(program, [first, visit], is_start_known=is_new)

    def book(self, run: Run, tool: str, amounts: Sequence[float]) -> None:
        """A run's last cuts may be booked after it was stored as ended."""
        run.amounts = _added(run.amounts, amounts)
        run.unsaved[tool] = _added(run.unsaved.get(tool, [0.0] * _SAVINGS), amounts)
        if run is not self.current and run not in self.ended:
            self.ended.append(run)

    def to_store(self, *, is_last_call: bool = False) -> list[Run]:
        """Those that ended, and the current one if it has stopped or moved on for a while."""
        runs, self.ended = self.ended, []
        if run := self.current:
            was, now = self._stored, (run, run.ended_s, run.is_whole, self.stop is None)
            is_due = is_last_call or self.stop or run.ended_s - was[1] >= _STORE_EVERY_S
            if run is not was[0] or now[2:] != was[2:] or (is_due and (now != was or run.unsaved)):
                self._stored = now
                runs.append(run)
        return runs

    def _stand(self, program: str | None, line: int | None, state: State, epoch_s: float) -> None:
        run, stop = self.current, self.stop
        if stop is None:
            stop = self.stop = Stop(epoch_s)
            if run:
                run.ended_s = max(run.ended_s, epoch_s)
        stop.lasted_s = epoch_s - stop.since_s
        stop.has_alarm |= state == "alarm"
        if line is not None:
            stop.lowest_line = line if stop.lowest_line is None else min(line, stop.lowest_line)
        if run is None:
            return
        if run.route.last_line is None:
            stop.is_rewound |= program != run.program
        else:
            stop.is_rewound |= line is not None and line <= 1 < run.route.last_line
        may_be_over = stop.may_change_part or run.has_come(_AT_THE_END)
        run.is_whole = may_be_over and self._seems_whole(run, stop)

    def _move(self, program: str | None, visit: Visit, is_after_silence: bool) -> bool:
        run, stop = self.current, self.stop
        if stop:
            stop.lasted_s = visit.epoch_s - stop.since_s
        if program is None:
            return False
        if run is None or (is_after_silence and not run.goes_on(program, visit.line)):
            return self._meet(program, visit, is_after_silence)
        if program != run.program:
            return self._change_program(run, program, visit)
        line, last_line = visit.line, run.route.last_line
        goes_back = line < last_line if line and last_line else bool(stop and not last_line)
        if goes_back and (self._return is None or (stop and stop.may_change_part)):
            route = replace(run.route, opening=[*run.route.opening])
            is_at_end = run.has_come(_AT_THE_END) and not run.has_come(1 / _AT_THE_END)
            self._return = Return(route, run.ended_s, stop, run.is_start_known, is_at_end)
        if (back := self._return) and (verdict := back.is_new_part(visit)) is not None:
            self._return = None
            if verdict:
                run.route, self.stop = back.route, back.stop
                run.ended_s = back.ended_s if back.stop else back.visits[0].epoch_s
                self._end(run)
                return self._begin(program, back.visits, is_start_known=True)
        _follow(run, visit)
        return False

    def _meet(self, program: str, visit: Visit, is_after_silence: bool) -> bool:
        """What went before is not known, so only the line can tell of a start."""
        run, stop, line = self._latest, self.stop, visit.line
        is_start = visit.state == "rapid" and line is not None and line <= TOP_LINES
        if not is_after_silence:
            stood_at = (stop and stop.lowest_line) or 0
            is_start |= not TOP_LINES < stood_at <= (line or 0)
        elif run and run.program == program and run.is_start_known and line and run.route.opening:
            is_start |= line <= run.route.opens_until()
        if self.current:
            self._end(self.current)
        return self._begin(program, [visit], is_start_known=is_start)

    def _change_program(self, run: Run, program: str, visit: Visit) -> bool:
        may_be_call = not (self.stop and self.stop.may_change_part)
        if may_be_call and (run.program, program) in self._subprograms:
            _follow(run, visit._replace(line=None))
            return False
        calls = [*self._callers[-_DEEPEST_CALL:], run] if may_be_call else []
        self._end(run)
        for depth, caller in enumerate(calls):
            last_line = caller.route.last_line
            if caller.program == program and last_line and (visit.line or 0) > last_line:
                for called in calls[depth + 1 :]:
                    called.is_whole = False
                    if len(self._subprograms) < _MOST_KEPT:
                        self._subprograms.add((program, called.program))
                self.ended += calls[depth + 1 : -1]
                self.current, self._latest, self._callers = caller, caller, calls[:depth]
                self._advances[program] = caller.usual_advance, 0
                _follow(caller, visit)
                return False
        self._begin(program, [visit], is_start_known=True)
        self._callers = calls
        return True

    def _begin(self, program: str, visits: Sequence[Visit], *, is_start_known: bool) -> bool:
        started_s, before = visits[0].epoch_s, self._latest
        if before and -1 < started_s - before.started_s < 0.002:  # its start is a run's key
            started_s = before.started_s + 0.002
        run = self.current = self._latest = Run(program, started_s, started_s, is_start_known)
        run.usual_advance = self._advances.get(program, (0, 0))[0]
        for visit in visits:
            _follow(run, visit)
        return is_start_known

    def _end(self, run: Run, *, is_cut_short: bool = False) -> None:
        run.is_whole = not is_cut_short and self._seems_whole(run, self.stop)
        if run.is_whole:
            self._parts = [*self._parts[1 - _LAST_PARTS :], run]
        advance = run.route.advance
        self._advances.pop(run.program, None)
        self._advances[run.program] = advance if run.is_whole else run.usual_advance, advance
        if len(self._advances) > _MOST_KEPT:
            del self._advances[next(iter(self._advances))]
        self.current, self._return, self._callers = None, None, []
        self.ended = [*self.ended[1 - _MOST_KEPT :], run]

    def _seems_whole(self, run: Run, stop: Stop | None) -> bool:
        if not (run.is_start_known and run.route.has_cut):
            return False
        if stop and stop.has_alarm:
            return run.has_come(_AT_THE_END)
        # Two runs that are short by the same amount show a program that was shortened.
        advance, before = run.route.advance, self._advances.get(run.program, (0, 0))[1]
        is_as_before = abs(advance - before) < (1 - _AT_THE_END) * before
        return not run.usual_advance or run.has_come(_WHOLE) or is_as_before


def _follow(run: Run, visit: Visit) -> None:
    run.ended_s, run.is_whole = max(run.ended_s, visit.epoch_s), False
    run.route.follow(visit)


def _added(ours: Sequence[float], theirs: Sequence[float]) -> list[float]:
    return [a + b for a, b in zip(ours, theirs, strict=True)]
