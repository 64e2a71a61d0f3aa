"""The rows and roll-ups that a cycle leaves in the history."""

from collections.abc import Iterable, Mapping, Sequence
from operator import itemgetter
from typing import Any

from edgeopt.connect.messages import to_text
from edgeopt.control.learner import Learned
from edgeopt.control.ledger import Entry
from edgeopt.control.machine_state import MachineState
from edgeopt.cutting.recommendation import Recommendation, timestamp
from edgeopt.history.store import tables
from edgeopt.history.store.rows import Change, Row, Tally, Withdrawn, minute_of
from edgeopt.service.fleet import Fleet
from edgeopt.service.given_rows import row_of
from edgeopt.service.isolation import contained
from edgeopt.service.run_rows import rows_of_runs

_ANSWER_KEYS = [
    c.name for c in tables.recommendations.c if c.name in Recommendation.__annotations__
]
_of_answer = itemgetter(*_ANSWER_KEYS)
_ALARM_KEYS = ("machine", "ts", "tool", "alarm", "active")


def of_answer(
    message: Mapping[str, Any], text: str, setup: str | None, inputs: Mapping[str, Any]
) -> list[Change]:
    row = dict(zip(_ANSWER_KEYS, _of_answer(message), strict=True))
    row["payload"], row["setup"], row["inputs"] = text, setup, to_text(inputs)
    key = minute_of(message["ts"]), message["machine"], message["reason"] or message["status"]
    return [Row(tables.recommendations, row), Tally(tables.answer_minutes, key, (1,))]


def of_memories(state: MachineState, ts: str) -> list[Row]:
    return [
        Row(
            tables.machine_memories,
            {"machine": state.machine.name, "name": name, "ts": ts, "value": value},
        )
        for name, value in state.unsaved_memories().items()
    ]


def of_alarm(alarm: Mapping[str, Any]) -> Row:
    return Row(
        tables.alarms, {key: alarm[key] for key in _ALARM_KEYS} | {"payload": to_text(alarm)}
    )


def of_ledger(entries: Iterable[Entry], ts: str) -> list[Tally]:
    return [
        Tally(tables.cut_minutes, (minute_of(ts), machine, tool), amounts)
        for machine, tool, _, amounts in entries
    ]


def of_runs(states: Sequence[MachineState], entries: Iterable[Entry]) -> list[Change]:
    watches = {state.machine.name: state.runs for state in states}
    for machine, tool, run, amounts in entries:
        if run:
            watches[machine].book(run, tool, amounts)
    changes = list[Change]()
    for state in states:
        with contained(state.machine.name):
            changes += rows_of_runs([state])
    return changes


def of_learning(fleet: Fleet, learned: Learned, ts: str) -> list[Change]:
    changes: list[Change] = []
    for seen in learned.observations:
        changes += (
            Row(tables.observations, seen._asdict() | {"ts": ts, "inputs": to_text(seen.inputs)}),
            _compared(ts, (seen.machine, seen.tool, seen.name), seen.measured, seen.predicted),
        )
    for (machine, tool), entry, comparisons in learned.withdrawn:
        minutes = [minute_of(timestamp(each.epoch_s)) for each in comparisons]
        changes.append(Withdrawn(machine, entry, ts, minutes))
        changes += (
            _compared(timestamp(c.epoch_s), (machine, tool, c.name), c.measured, c.predicted[0], -1)
            for c in comparisons
        )
    for machine, tool in learned.changed:
        if (state := fleet.states.get(machine)) and tool in state.machine.tools:
            with contained(machine):
                memory, given = fleet.learner.memories[machine, tool], state.given
                key = {"machine": machine, "tool": tool, "ts": ts}
                changes.append(
                    Row(tables.tool_memories, key | {"memory": to_text(memory.stored())})
                )
                changes += (row_of(machine, each) for each in given.unsaved())
                if memory.wear:
                    changes.append(row_of(machine, given.stored(tool, "wear_mm")))
    return changes


def _compared(
    ts: str, key: tuple[str, str, str], measured: float, predicted: float, count: int = 1
) -> Tally:
    error_percent = min(100 * abs(predicted / measured - 1), 1e6)
    amounts = [count * each for each in (1, measured, predicted, error_percent)]
    return Tally(tables.prediction_minutes, (minute_of(ts), *key), amounts)


def of_entry(
    machine: str, tool: str | None, entry: str, values: Mapping[str, float], ts: str, text: str
) -> list[Change]:
    row = {"machine": machine, "ts": ts, "tool": tool, "payload": text, "entry": entry}
    return [Row(tables.measurements, row | {"name": n, "value": v}) for n, v in values.items()]
