"""Any JSON, by a field map. Partial messages are merged, and each field has its own age."""

import math
from collections.abc import Hashable, Iterable
from typing import Any, NamedTuple

from paho.mqtt.client import topic_matches_sub

from edgeopt.connect.messages import RETAINED, Message, parse_json, validate
from edgeopt.connect.sources.base import Snapshot, Source, SourceEvent
from edgeopt.connect.sources.fields import VITAL, Assembler, Unknown, convert, factor_of
from edgeopt.connect.sources.json_paths import ABSENT, Path, look_up, parse_path, records
from edgeopt.connect.sources.json_quality import BAD_QUALITY, is_bad_metric, node_of
from edgeopt.connect.sources.opcua_writers import Order, Writers, is_keep_alive, writer_of
from edgeopt.connect.sources.section import FieldSection, SourceSection
from edgeopt.cutting.hold import Hold
from edgeopt.cutting.quantities import CUT_VALUES
from edgeopt.errors import InputError

MAX_RECORDS = 5000
_LASTING = ("tool", "program", *CUT_VALUES)  # as in our own messages, these stand until replaced
_ONCE = ("ts", "new_edge", "wear_mm")  # repeated, these would pass for new events
_MISSED = Unknown("may have changed in a lost OPC UA message: it must come again", is_fault=True)


class _Rule(NamedTuple):
    name: str
    field: FieldSection
    filters: list[str]
    paths: list[Path]
    factor: float
    max_age_s: float
    lives_with_writer: bool


class _Known(NamedTuple):
    """A value as it was sent. `sender` is its OPC UA writer or Telegraf's node, if it has one."""

    value: Any
    sent_s: float
    stamp_s: float | None
    sender: Hashable


class JsonSource(Source):
    stamps_tell_age = True

    def __init__(
        self,
        section: SourceSection,
        assembler: Assembler,
        names: Iterable[str],
        stale_after_s: float,
    ) -> None:
        """With no field map, the message must use our `names`."""
        self._assembler, self._stale_after_s = assembler, stale_after_s
        self._where = [(parse_path(path), value) for path, value in section.where.items()]
        self._changes_only = section.changes_only
        self._expected = set(section.fields)
        fields = section.fields or dict.fromkeys(names, FieldSection())
        self._rules = [
            self._rule(name, field, section)
            for name, field in fields.items()
            if field.value is None
        ]
        self.filters = list(dict.fromkeys(f for rule in self._rules for f in rule.filters))
        self._known: dict[tuple[str, int], _Known] = {}  # by field and axis
        self._writers = Writers(stale_after_s)

    def take(
        self, topic: str, payload: bytes, sent_s: float, *, retained: bool
    ) -> list[SourceEvent]:
        if retained:
            raise InputError(RETAINED)
        rules = [r for r in self._rules if any(topic_matches_sub(f, topic) for f in r.filters)]
        paths = [path for rule in rules for path in rule.paths]
        is_bare = not any(path.start or path.picks for path in paths)
        found = records(_parse(payload, is_bare=is_bare), paths)
        if len(found) > MAX_RECORDS:
            raise InputError(f"it has {len(found)} records, over the limit of {MAX_RECORDS}")
        samples: list[SourceEvent] = []
        has_ours = is_understood = False
        for record in found:
            writer = writer_of(topic, record)
            is_ours = all(look_up(record, p, is_wary=False) == v for p, v in self._where)
            if not (is_ours or writer in self._writers):
                continue
            has_ours |= is_ours
            order = self._writers.hear(writer, record, sent_s) if writer else Order.NEXT
            is_understood |= order is Order.LATE or is_keep_alive(record)
            if order is not Order.LATE:
                read = rules if is_ours else []
                sample = self._merge(record, writer or node_of(record), order, read, sent_s)
                samples += [sample] if sample else []
        self._writers.keep({known.sender for known in self._known.values()})
        if has_ours and not (samples or is_understood):
            texts = ", ".join(path.text for path in paths)
            raise InputError(f"it has none of the mapped fields: {texts}")
        return samples

    def reconnect(self) -> None:
        if self._changes_only:
            self._known.clear()

    def _rule(self, name: str, field: FieldSection, section: SourceSection) -> _Rule:
        lasts = field.changes_only or section.changes_only or name in _LASTING
        return _Rule(
            name,
            field,
            [field.topic] if field.topic else section.topic,
            [parse_path(path) for path in field.path or ["" if field.topic else name]],
            factor_of(name, field),
            field.max_age_s or (math.inf if lasts else self._stale_after_s),
            section.changes_only and not (field.max_age_s or field.changes_only),
        )

    def _merge(
        self, record: Any, sender: Hashable, order: Order, rules: list[_Rule], sent_s: float
    ) -> Snapshot | None:
        is_news = self._writers.is_bad(sender) or bool(rules and self._changes_only and self._known)
        if order is Order.GAP or is_bad_metric(record):
            is_news |= self._doubt(sender, _MISSED if order is Order.GAP else BAD_QUALITY)
        values, new = dict[str, Any](), dict[tuple[str, int], Any]()
        for rule in rules:
            read = [look_up(record, path) for path in rule.paths]
            if rule.name not in _ONCE:
                new |= {
                    (rule.name, i): value for i, value in enumerate(read) if value is not ABSENT
                }
            elif not any(value is ABSENT for value in read):
                values[rule.name] = convert(rule.name, rule.field, read, rule.factor)
        if not (new or values.keys() - {"ts"} or (is_news and self._known)):
            return None
        if (stamp_s := _epoch_s(values.pop("ts", None))) is not None:
            values["ts"] = stamp_s
        self._known |= {key: _Known(value, sent_s, stamp_s, sender) for key, value in new.items()}
        return self._sample(values, sent_s, stamp_s)._replace(original=record)

    def _doubt(self, sender: Hashable, why: Unknown) -> bool:
        """Ends all that this sender has said. Returns whether it had said anything."""
        keys = [key for key, known in self._known.items() if sender and known.sender == sender]
        self._known |= {key: self._known[key]._replace(value=why) for key in keys}
        return bool(keys)

    def _sample(self, values: dict[str, Any], sent_s: float, stamp_s: float | None) -> Snapshot:
        lasts_s, oldest = math.inf, ""
        for rule in self._rules:
            axes = [k for i in range(len(rule.paths)) if (k := self._known.get((rule.name, i)))]
            if len(axes) < len(rule.paths):
                continue
            left_s, why = min(self._time_left(rule, known, sent_s, stamp_s) for known in axes)
            is_given = rule.lives_with_writer and rule.name in self._assembler.given
            if (rule.name in VITAL or is_given) and left_s < lasts_s:
                lasts_s, oldest = left_s, f"The source's {rule.name} {why}."
            if left_s >= 0:
                read = [BAD_QUALITY if self._writers.is_bad(k.sender) else k.value for k in axes]
                values[rule.name] = convert(rule.name, rule.field, read, rule.factor)
        fields, lack = self._assembler.assemble(
            values, self._expected, knows_rapids="state" in values
        )
        if lasts_s < 0:
            lack = Hold("stale", oldest)
        return Snapshot(fields, lack, lasts_s if 0 <= lasts_s < math.inf else None)

    def _time_left(
        self, rule: _Rule, known: _Known, sent_s: float, stamp_s: float | None
    ) -> tuple[float, str]:
        """And what to say once it has run out."""
        if rule.lives_with_writer and known.sender in self._writers:
            left_s = self._stale_after_s - self._writers.silent_s(known.sender, sent_s)
            return left_s, "comes from an OPC UA writer that has fallen silent"
        by_stamps_s = stamp_s - known.stamp_s if stamp_s and known.stamp_s else 0.0
        left_s = rule.max_age_s - max(sent_s - known.sent_s, by_stamps_s)
        return left_s, "is older than its max_age_s"


def _parse(payload: bytes, *, is_bare: bool) -> Any:
    try:
        return parse_json(payload, allow_nan=True)[0]
    except InputError:
        if not is_bare:
            raise
    return payload.decode(errors="replace").strip() or None  # a bare word has no quotes


def _epoch_s(stamp: Any) -> float | None:
    if stamp is None or isinstance(stamp, Unknown):
        return None
    while type(stamp) in (int, float) and 1e14 < stamp < 1e20:  # microseconds or nanoseconds
        stamp /= 1000
    moment = validate(Message, {"ts": stamp}).ts
    return moment.timestamp() if moment else None
