"""Taught parts as rows of the table `profiles`. Only those in use are kept in memory."""

from sqlalchemy import Engine, select

from edgeopt.control.ahead import teaching
from edgeopt.control.machine_state import MachineState
from edgeopt.history.store import tables
from edgeopt.history.store.rows import Row
from edgeopt.service.isolation import contained


def profile_rows(state: MachineState, ts: str) -> list[Row]:
    ahead, rows = state.lookahead, []
    while ahead.unsaved:
        key = {"machine": state.machine.name, "program": (program := ahead.unsaved.pop())}
        samples = teaching.to_text(readings) if (readings := ahead.profiles.get(program)) else None
        rows.append(Row(tables.profiles, key | {"ts": ts, "samples": samples}))
    return rows


def read_taught(database: Engine, machine: str, program: str) -> list[teaching.Taught] | None:
    """None if it must be taught anew."""
    known = tables.profiles.c
    query = select(known.samples).where(known.machine == machine, known.program == program)
    with database.connect() as connection:
        samples = connection.scalar(query)
    with contained(machine):
        return teaching.from_text(samples) if samples else None
    return None
