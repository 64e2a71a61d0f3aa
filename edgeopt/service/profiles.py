"""Taught parts as rows of the table `profiles`. Only those in use are kept in memory."""

import logging

from sqlalchemy import Engine, select
from sqlalchemy.exc import DBAPIError

from edgeopt.control.ahead import teaching
from edgeopt.control.machine_state import MachineState
from edgeopt.history.store import tables
from edgeopt.history.store.rows import Row
from edgeopt.service.fleet import Fleet
from edgeopt.service.isolation import contained

log = logging.getLogger(__name__)


def profile_rows(state: MachineState, ts: str) -> list[Row]:
    ahead, rows = state.lookahead, []
    while ahead.unsaved:
        key = {"machine": state.machine.name, "program": (program := ahead.unsaved.pop())}
        samples = teaching.to_text(readings) if (readings := ahead.profiles.get(program)) else None
        rows.append(Row(tables.profiles, key | {"ts": ts, "samples": samples}))
    return rows


def load_wanted(fleet: Fleet, database: Engine) -> None:
    """For the decision loop, while all of its rows are stored. It takes one part at a time."""
    with fleet.lock:
        if not fleet.untaught:
            return
        state = fleet.states.get(name := fleet.untaught.pop())
        if not (state and (program := state.lookahead.unloaded)):
            return
    known, readings = tables.profiles.c, None
    query = select(known.samples).where(known.machine == name, known.program == program)
    try:
        with database.connect() as connection:
            samples = connection.scalar(query)
    except DBAPIError as error:
        log.debug("%s: its taught part cannot be read yet: %s", name, error)
        return
    with contained(name):
        readings = teaching.from_text(samples) if samples else None
    with fleet.lock:
        state.lookahead.take_profile(program, readings)
        fleet.hurry(name)
