"""Runs of programs as rows of the history, and back again after a restart."""

import json
from collections.abc import Iterable
from dataclasses import asdict

from sqlalchemy import Connection, select

from edgeopt.connect.messages import to_text
from edgeopt.control.machine_state import MachineState
from edgeopt.control.route import Route, Stop
from edgeopt.control.runs import Run
from edgeopt.cutting.recommendation import timestamp
from edgeopt.history.answers import epoch_s
from edgeopt.history.store import tables
from edgeopt.history.store.rows import Change, Row, Tally

LastRun = tuple[str, Run, Stop | None]  # with its machine


def rows_of_runs(states: Iterable[MachineState], *, is_last_call: bool = False) -> list[Change]:
    """Only a run that may go on has a `progress`."""
    changes: list[Change] = []
    for state in states:
        machine, watch = state.machine.name, state.runs
        for run in watch.to_store(is_last_call=is_last_call):
            started = timestamp(run.started_s)
            row = {
                "machine": machine,
                "started": started,
                "program": run.program,
                "ended": timestamp(run.ended_s),
                "cycle_s": round(run.ended_s - run.started_s, 3),
                "whole": run.is_whole,
                **dict(zip(tables.SAVINGS, run.amounts, strict=True)),
                "progress": _progress(run, watch.stop) if run is watch.current else None,
            }
            changes.append(Row(tables.program_runs, row))
            for tool, amounts in run.unsaved.items():
                changes.append(Tally(tables.run_tools, (machine, started, tool), amounts))
            run.unsaved = {}
    return changes


def read_last_runs(connection: Connection) -> list[LastRun]:
    runs, machines, other = tables.program_runs, tables.machines, tables.program_runs.alias()
    last = select(other.c.started).where(other.c.machine == machines.c.machine)
    newest = last.order_by(other.c.started.desc()).limit(1).correlate(machines).scalar_subquery()
    is_last = (runs.c.machine == machines.c.machine) & (runs.c.started == newest)
    found: list[LastRun] = []
    for row in connection.execute(select(runs).select_from(machines.join(runs, is_last))):
        if row.progress:
            progress = json.loads(row.progress)
            run = Run(row.program, epoch_s(row.started), epoch_s(row.ended), is_whole=row.whole)
            run.route, run.usual_advance = Route(**progress["route"]), progress["usual_advance"]
            run.is_start_known = progress["is_start_known"]
            run.amounts = [getattr(row, name) for name in tables.SAVINGS]
            found.append((row.machine, run, progress["stop"] and Stop(**progress["stop"])))
    return found


def _progress(run: Run, stop: Stop | None) -> str:
    return to_text(
        {
            "route": asdict(run.route),
            "stop": stop and asdict(stop),
            "is_start_known": run.is_start_known,
            "usual_advance": run.usual_advance,
        }
    )
