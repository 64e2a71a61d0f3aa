"""The fleet, and one machine, as they are now."""

import re
import time
import zlib
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, NamedTuple

from sqlalchemy import Connection, text

from edgeopt.control.journal import MOST_ENTRIES
from edgeopt.cutting.recommendation import timestamp
from edgeopt.history import answers
from edgeopt.history.accounts import in_number_order
from edgeopt.history.answers import Present, Stored
from edgeopt.web.asking import paged, present_of
from edgeopt.web.documents import operation, status
from edgeopt.web.documents.ahead import ahead_of, followed_by
from edgeopt.web.documents.status import CONDITIONS, Message, Status
from edgeopt.web.figures import number, percent
from edgeopt.web.site import Site
from edgeopt.web.views import wording
from edgeopt.web.views.labels import in_words
from edgeopt.web.views.tool_life import lives_of, worn_edges

_LISTED, _EVER = 6, "9999"
_in_order = lru_cache(maxsize=4096)(in_number_order)


class Roll(NamedTuple):
    """Every machine with its status, in the order of the cards."""

    ts: str
    machines: Sequence[tuple[Present, Status]]


def read_roll(site: Site) -> Roll:
    known = _sent(site, site.config.machines if site.config else ())
    with site.connect() as connection:
        ts, fleet = timestamp(time.time()), answers.read_fleet(connection, known=known)
    machines = [_judged(site, each) for each in fleet]
    # Only an alarm moves a card, since holds come and go under the finger.
    machines.sort(key=lambda m: (m[1].condition != "alarm", _in_order(m[0].machine)))
    return Roll(ts, machines)


def fleet_of(site: Site, roll: Roll, find: str, condition: str, page: int) -> dict[str, Any]:
    chosen, find = {condition} if condition else CONDITIONS.keys() - {"removed"}, find.casefold()
    named = [pair for pair in roll.machines if find in pair[0].machine.casefold()]
    found = [pair for pair in named if pair[1].condition in chosen]
    shown, paging = paged(found, page)
    counts = Counter(its.condition for _, its in named)
    cards = [_card(site, *each) for each in shown]
    worn = site.live(_worn_edges, [card["machine"] for card in cards])
    return {
        "ts": roll.ts,
        "troubles": site.live(_troubles),
        "counts": {name: counts[name] for name in CONDITIONS},
        **paging,
        "machines": [card | {"worn_edge": worn.get(card["machine"])} for card in cards],
    }


def machine_of(site: Site, name: str) -> dict[str, Any]:
    with site.connect() as connection:
        ts, present = timestamp(time.time()), present_of(connection, name, _sent(site, [name]))
        present, its = _judged(site, present)
        cut, why, units = present.answer, None, site.units()
        last_cut, lists = site.detail(name, lambda: _past(site, connection, present))
        if last := present.answer:
            why = site.setups.why(connection, last, units) if present.is_answered else None
            cut = last if "given" in last.inputs else last_cut
    message = status.standing(present)
    is_present = cut is present.answer and present.is_live
    words = status.present_in_words(present, its, units, why)
    words["notices"] = list(status.notices_of(message, units)) if message else []
    return _summary(present, its) | {
        "words": words,
        **site.live(_in_memory, name, message, present.is_live),
        "ts": ts,
        "recommendation": message,
        "cut": cut and _cut(site, cut, is_present=is_present),
        **lists,
    }


def version_of(cut: Stored) -> str:
    """The same for two answers whose process windows look the same."""
    facts = [cut.inputs.get(key) for key in ("given", "corrections", "phase")]
    rough = re.sub(r"\d+\.\d+", lambda found: f"{float(found[0]):.2g}", repr(facts))
    points = [*(cut.motion or ()), cut.message["n_rpm"] or 0, cut.message["f_mm_min"] or 0]
    said = cut.setup, cut.message["binding"], rough, [f"{value:.3g}" for value in points]
    return f"{zlib.crc32(repr(said).encode()):08x}"


def _sent(site: Site, names: Iterable[str]) -> dict[str, Stored]:
    """This box's own answers come from memory, as unpacking them costs twenty times as much."""
    states = site.fleet.states if site.fleet else {}
    said = ((name, state.last_answer) for name in names if (state := states.get(name)))
    return {name: Stored(*answer, None) for name, answer in said if answer}


def _judged(site: Site, present: Present) -> tuple[Present, Status]:
    """A file is one box's own. In a shared database, only that box knows what it has removed."""
    config = site.config
    is_removed = config is not None and present.machine not in config.machines
    if config and is_removed and not isinstance(config.store, Path):
        is_removed = present.box == config.file.mqtt.box
    if is_removed:
        present = present._replace(is_answered=False, is_live=False)
    answer = present.answer if present.is_answered else None
    return present, status.status_of(answer, is_live=present.is_live, is_removed=is_removed)


def _past(
    site: Site, connection: Connection, present: Present
) -> tuple[Stored | None, dict[str, Any]]:
    """The last cut, which is what matters between cuts, and the lists of what has happened."""
    name, recent, cut = present.machine, [], None
    if last := present.answer:
        said = last.message["ts"]
        recent = [last, *answers.answers_before(connection, name, said, _LISTED - 1)]
        cut = next((each for each in recent if "given" in each.inputs), None)
        cut = cut or answers.last_advice(connection, name, said)
    alarms = answers.alarms_until(connection, name, _EVER, _LISTED)
    return cut, {
        "answers": [_answer(site, each) for each in recent],
        "alarms": [_alarm(site, alarm) for alarm in alarms],
        "commands": _commands(site, connection, name),
        "measurements": _measured(site, connection, name),
    }


def _summary(present: Present, its: Status) -> dict[str, Any]:
    running, message = status.running_of(present), status.standing(present) or {}
    return {
        "machine": present.machine,
        "condition": its.condition,
        "heard_at": present.received_at,
        "running": running and {"n_rpm": running.n_rpm, "f_mm_min": running.f_mm_min},
        **{key: message.get(key) for key in ("tool", "reason", "alarm", "gain_percent")},
    }


def _card(site: Site, present: Present, its: Status) -> dict[str, Any]:
    words = status.present_in_words(present, its, site.units())
    words["tiles"] = [tile | {"notes": []} for tile in words["tiles"][:3]]
    return _summary(present, its) | {"words": words}


def _troubles(site: Site) -> list[str]:
    return list(site.vitals().troubles.values())


def _worn_edges(site: Site, names: Iterable[str]) -> dict[str, dict[str, Any]]:
    """The shortest of each machine that has one."""
    fleet, worn = site.fleet, {}
    for name in names:
        if (
            fleet
            and (state := fleet.states.get(name))
            and (edges := worn_edges(fleet.learner, state))
        ):
            worn[name] = operation.life_in_words(edges[0])
    return worn


def _in_memory(site: Site, name: str, message: Message | None, is_live: bool) -> dict[str, Any]:
    """Wear does not go stale while a machine is silent, and its place on a program does."""
    fleet, followed, lives, coming = site.fleet, followed_by(site, name), [], None
    state = fleet.states.get(name) if fleet else None
    if fleet and state:
        find = partial(lives_of, fleet.learner, state, followed and followed.track)
        lives = site.detail((name, "lives"), find)
        if followed and is_live:
            coming = operation.next_operation_of(site, state, followed)
    tools = state.machine.tools if state else {}
    return {
        "setting": operation.setting_of(state, followed, message, site.units()),
        "next_operation": coming,
        "tool_lives": list(map(operation.life_in_words, lives)),
        "troubles": _troubles(site),
        "is_paused": bool(state and state.orders.paused),
        "in_spindle": state.tool if state else None,
        "tools": [{"tool": key, "name": recipe.name} for key, recipe in tools.items()],
        "ahead": ahead_of(site, name, message) if is_live else None,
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
    query = (
        f"SELECT id, ts, tool, command, who, via, outcome FROM commands {newest} LIMIT {_LISTED}"
    )
    rows = map(dict, connection.execute(text(query), {"machine": name, "ts": _EVER}).mappings())
    return [
        row | _dated(site, row) | {"words": in_words(row["outcome"], site.units())} for row in rows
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
