"""Any JSON, by a field map. Partial messages are merged, and each field has its own age."""

import math
from collections.abc import Iterable
from typing import Any, NamedTuple

from paho.mqtt.client import topic_matches_sub

from edgeopt.config.source import FieldSection, SourceSection
from edgeopt.domain.problem import Hold
from edgeopt.domain.quantities import CUT_VALUES
from edgeopt.errors import InputError
from edgeopt.mqtt.messages import RETAINED, Message, parse_json, validate
from edgeopt.sources.base import News, Sample, Source
from edgeopt.sources.fields import VITAL, Assembler, Unknown, convert, factor_of
from edgeopt.sources.json_paths import ABSENT, dotted, look_up, records

MAX_RECORDS = 5000
_LASTING = ("tool", *CUT_VALUES)  # as in our own messages, these stand until replaced
_ONCE = ("ts", "new_edge", "wear_mm")  # repeated, these would pass for new events


class _Rule(NamedTuple):
    name: str
    field: FieldSection
    filters: list[str]
    paths: list[str]
    factor: float
    max_age_s: float


class _Known(NamedTuple):
    value: Any
    sent_s: float
    stamp_s: float | None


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
        self._where = [(dotted(path), value) for path, value in section.where.items()]
        self._changes_only = section.changes_only
        self._expected = set(section.fields)
        fields = section.fields or dict.fromkeys(names, FieldSection())
        self._rules = [
            self._rule(name, field, section)
            for name, field in fields.items()
            if field.value is None
        ]
        self.filters = list(dict.fromkeys(f for rule in self._rules for f in rule.filters))
        self._known: dict[str, _Known] = {}

    def take(self, topic: str, payload: bytes, sent_s: float, *, retained: bool) -> list[News]:
        if retained:
            raise InputError(RETAINED)
        rules = [r for r in self._rules if any(topic_matches_sub(f, topic) for f in r.filters)]
        paths = [path for rule in rules for path in rule.paths]
        found = records(_parse(payload, is_bare=not any(paths)), paths)
        if len(found) > MAX_RECORDS:
            raise InputError(f"it has {len(found)} records, over the limit of {MAX_RECORDS}")
        ours = [r for r in found if all(look_up(r, path) == wanted for path, wanted in self._where)]
        samples: list[News] = [s for r in ours if (s := self._merge(r, rules, sent_s))]
        if ours and not samples and not any(map(_is_keep_alive, ours)):
            raise InputError(f"it has none of the mapped fields: {', '.join(paths)}")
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
            [dotted(path) for path in field.path] or ["" if field.topic else name],
            factor_of(name, field),
            field.max_age_s or (math.inf if lasts else self._stale_after_s),
        )

    def _merge(self, record: Any, rules: list[_Rule], sent_s: float) -> Sample | None:
        new = {}
        for rule in rules:
            values = [look_up(record, path) for path in rule.paths]
            if not any(value is ABSENT for value in values):
                new[rule.name] = convert(rule.name, rule.field, values, rule.factor)
        if not (new.keys() - {"ts"} or (self._changes_only and self._known)):
            return None
        if (stamp_s := _epoch_s(new.pop("ts", None))) is not None:
            new["ts"] = stamp_s
        for name in new.keys() - _ONCE:
            self._known[name] = _Known(new[name], sent_s, stamp_s)
        lasts_s, oldest = math.inf, ""
        for rule in self._rules:
            if known := self._known.get(rule.name):
                by_stamps_s = stamp_s - known.stamp_s if stamp_s and known.stamp_s else 0.0
                left_s = rule.max_age_s - max(sent_s - known.sent_s, by_stamps_s)
                if rule.name in VITAL and left_s < lasts_s:
                    lasts_s, oldest = left_s, rule.name
                if left_s >= 0:
                    new[rule.name] = known.value
        fields, lack = self._assembler.assemble(new, self._expected, knows_rapids="state" in new)
        if lasts_s < 0:
            lack = Hold("stale", f"The source's {oldest} is older than its max_age_s.")
        return Sample(fields, lack, lasts_s if 0 <= lasts_s < math.inf else None, record)


def _parse(payload: bytes, *, is_bare: bool) -> Any:
    try:
        return parse_json(payload, allow_nan=True)[0]
    except InputError:
        if not is_bare:
            raise
    return payload.decode(errors="replace").strip() or None  # a bare word has no quotes


def _is_keep_alive(record: Any) -> bool:
    return isinstance(record, dict) and record.get("MessageType") == "ua-keepalive"


def _epoch_s(stamp: Any) -> float | None:
    if stamp is None or isinstance(stamp, Unknown):
        return None
    while type(stamp) in (int, float) and 1e14 < stamp < 1e20:  # microseconds or nanoseconds
        stamp /= 1000
    moment = validate(Message, {"ts": stamp}).ts
    return moment.timestamp() if moment else None
