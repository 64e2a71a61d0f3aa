"""The fleet, and one machine, as they are now."""

import re
import time
import zlib
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

from sqlalchemy import Connection, text

from edgeopt.control.journal import MOST_ENTRIES
from edgeopt.cutting.recommendation import timestamp
from edgeopt.history import answers
from edgeopt.history.answers import Present, Stored
from edgeopt.web.asking import present_of
from edgeopt.web.documents import status
from edgeopt.web.documents.ahead import ahead_of
from edgeopt.web.figures import number, percent
from edgeopt.web.site import Site
from edgeopt.web.views import wording

CONDITIONS = {"alarm": "alarm", "hold": "hold", "good": "advised", "silent": "idle"}  # by look
PER_PAGE = 48

_LISTED, _EVER = 6, "9999"


class Roll(NamedTuple):
    """Every machine with its condition, in the order of the cards."""

    ts: str
    machines: Sequence[tuple[Present, str]]


def read_roll(site: Site) -> Roll:
    with site.connect() as connection:
        ts, fleet = timestamp(time.time()), answers.read_fleet(connection)
    machines = [(each, _condition(each)) for each in fleet]
    # Only an alarm moves a card, since holds come and go under the finger.
    machines.sort(key=lambda pair: (pair[1] != "alarm", _in_counting_order(pair[0].machine)))
    return Roll(ts, machines)


def fleet_of(site: Site, roll: Roll, find: str, condition: str, page: int) -> dict[str, Any]:
    found = [
        present
        for present, its in roll.machines
        if find.casefold() in present.machine.casefold() and condition in ("", its)
    ]
    pages = max(1, -(-len(found) // PER_PAGE))
    page, counts = min(page, pages), Counter(its for _, its in roll.machines)
    return {
        "ts": roll.ts,
        "troubles": list(site.vitals().troubles.values()),
        "counts": {name: counts[name] for name in CONDITIONS.values()},
        "page": page,
        "pages": pages,
        "machines": [_summary(site, each) for each in found[(page - 1) * PER_PAGE :][:PER_PAGE]],
    }


def machine_of(site: Site, name: str) -> dict[str, Any]:
    with site.connect() as connection:
        ts, present = timestamp(time.time()), present_of(connection, name)
        recent, cut = [], present.answer
        if last := present.answer:
            said = last.message["ts"]
            recent = [last, *answers.answers_before(connection, name, said, _LISTED - 1)]
            if "given" not in last.inputs:  # between cuts, the last cut is what matters
                cut = next((each for each in recent if "given" in each.inputs), None)
                cut = cut or answers.last_advice(connection, name, said)
        alarms = answers.alarms_until(connection, name, _EVER, _LISTED)
        commands, measured = _commands(site, connection, name), _measured(site, connection, name)
    message, state = status.standing(present), site.service and site.service.fleet.states.get(name)
    is_present = cut is present.answer and present.is_live
    return _summary(site, present) | {
        "ts": ts,
        "troubles": list(site.vitals().troubles.values()),
        "recommendation": message,
        "is_paused": bool(state and state.orders.paused),
        "in_spindle": state.tool if state else None,
        "tools": [{"tool": key, "name": r.name} for key, r in state.machine.tools.items()]
        if state
        else [],
        "cut": cut and _cut(site, cut, is_present=is_present),
        "ahead": ahead_of(site, name, message) if present.is_live else None,
        "answers": [_answer(site, each) for each in recent],
        "alarms": [_alarm(site, alarm) for alarm in alarms],
        "commands": commands,
        "measurements": measured,
    }


def version_of(cut: Stored) -> str:
    """The same for two answers whose process windows look the same."""
    facts = [cut.inputs.get(key) for key in ("given", "corrections", "phase")]
    rough = re.sub(r"\d+\.\d+", lambda found: f"{float(found[0]):.2g}", repr(facts))
    points = [*(cut.motion or ()), cut.message["n_rpm"] or 0, cut.message["f_mm_min"] or 0]
    said = cut.setup, cut.message["binding"], rough, [f"{value:.3g}" for value in points]
    return f"{zlib.crc32(repr(said).encode()):08x}"


def _condition(present: Present) -> str:
    return CONDITIONS[status.badge_of(status.standing(present))["look"]]


def _in_counting_order(name: str) -> str:
    """mill2 comes before mill10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(12), name.casefold())


def _summary(site: Site, present: Present) -> dict[str, Any]:
    running, message = status.running_of(present), status.standing(present) or {}
    return {
        "machine": present.machine,
        "condition": _condition(present),
        "heard_at": present.received_at,
        "running": running and {"n_rpm": running.n_rpm, "f_mm_min": running.f_mm_min},
        **{key: message.get(key) for key in ("tool", "reason", "alarm", "gain_percent")},
        "words": status.present_in_words(present, site.units()),
    }


def _cut(site: Site, cut: Stored, *, is_present: bool) -> dict[str, Any]:
    age = "" if is_present else f"of the last cut, {status.age_of(cut.message['ts'])} ago"
    return {"id": cut.message["id"], "setup": cut.setup, "version": version_of(cut), "words": age}


def _answer(site: Site, answer: Stored) -> dict[str, Any]:
    message, units = answer.message, site.units()
    if message["reason"]:
        words = wording.HOLDS[message["reason"]]
    else:
        feed = f"{number(units.value('f_mm_min', message['f_mm_min']))} {units.unit('f_mm_min')}"
        words = f"{number(message['n_rpm'])} rpm, {feed}"
        if message["gain_percent"] is not None:
            words += f", gain {percent(message['gain_percent'])}"
    return _dated(site, message) | {"id": message["id"], "tool": message["tool"], "words": words}


def _alarm(site: Site, alarm: dict[str, Any]) -> dict[str, Any]:
    what, detail = wording.ALARMS[alarm["alarm"]], site.units().detail(alarm["detail"])
    words = f"{what}. {detail}" if alarm["active"] else f"Cleared. {what}."
    return alarm | _dated(site, alarm) | {"words": words}


def _commands(site: Site, connection: Connection, name: str) -> list[dict[str, Any]]:
    newest = answers.seek(connection, "<=", ":ts")
    query = f"SELECT ts, tool, command, who, via, outcome FROM commands {newest} LIMIT {_LISTED}"
    rows = map(dict, connection.execute(text(query), {"machine": name, "ts": _EVER}).mappings())
    return [
        row | _dated(site, row) | {"words": site.units().detail(row["outcome"])} for row in rows
    ]


def _measured(site: Site, connection: Connection, name: str) -> list[dict[str, Any]]:
    newest, units = answers.seek(connection, "<=", ":ts"), site.units()
    query = f"SELECT ts, tool, name, value, entry, withdrawn FROM measurements {newest}"
    found = connection.execute(
        text(f"{query} LIMIT {MOST_ENTRIES}"), {"machine": name, "ts": _EVER}
    )
    listed = []
    for row in map(dict, found.mappings()):
        words = f"{wording.word_for(row['name'])} {units.text(row['name'], row['value'])}"
        words += ", withdrawn" if row["withdrawn"] else ""
        may_withdraw = bool(row["entry"] and not row["withdrawn"])
        listed.append(row | _dated(site, row) | {"words": words, "may_withdraw": may_withdraw})
    return listed


def _dated(site: Site, message: dict[str, Any]) -> dict[str, Any]:
    today = site.clock(timestamp(time.time()))[:11]
    return {"ts": message["ts"], "time": site.clock(message["ts"]).removeprefix(today)}
