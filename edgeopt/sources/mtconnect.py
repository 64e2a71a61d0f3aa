"""An MTConnect agent's MQTT documents: every value each heartbeat, and changes between."""

import math
from typing import Any

from edgeopt.config.source import FieldSection, SourceSection
from edgeopt.errors import InputError
from edgeopt.sources.base import Loss, News, Sample, Source
from edgeopt.sources.fields import OVERRIDES, Assembler, Unknown, convert, factor_of
from edgeopt.sources.mtconnect_documents import Document, Observation, read_document

MAX_ITEMS = 10_000
_MEASURED = ("ACTUAL", None, "COMMANDED")
# Where each field is found with no map: types and sub-types, the best first.
_USUAL: dict[str, list[tuple[str, str | None]]] = {
    "n_rpm": [(kind, sub) for sub in _MEASURED for kind in ("RotaryVelocity", "SpindleSpeed")],
    "f_mm_min": [("PathFeedrate", sub) for sub in _MEASURED],
    "f_mm_rev": [("PathFeedratePerRevolution", sub) for sub in _MEASURED],
    "programmed_n_rpm": [("RotaryVelocity", "PROGRAMMED")],
    "programmed_f_mm_min": [("PathFeedrate", "PROGRAMMED")],
    "programmed_f_mm_rev": [("PathFeedratePerRevolution", "PROGRAMMED")],
    "spindle_override_percent": [
        ("RotaryVelocityOverride", None),
        ("RotaryVelocity", "OVERRIDE"),
        ("SpindleSpeed", "OVERRIDE"),
    ],
    "feed_override_percent": [
        ("PathFeedrateOverride", "PROGRAMMED"),
        ("PathFeedrateOverride", None),
        ("PathFeedrate", "OVERRIDE"),
    ],
    "tool": [("ToolNumber", None), ("ToolId", None), ("ToolAssetId", None)],
    "state": [("Execution", None)],
}
_EXECUTION = {"ACTIVE": "cutting", "*": "idle"}


class MtconnectSource(Source):
    def __init__(self, section: SourceSection, assembler: Assembler) -> None:
        self._section, self._assembler = section, assembler
        self._fields = {name: FieldSection() for name in _USUAL} | section.fields
        roots = {topic.split("/")[0] for topic in section.topic}
        wills = [f"{root}/Probe/{section.agent or '+'}/Availability" for root in sorted(roots)]
        self.filters = [*section.topic, *wills]
        self._items: dict[str, Observation] = {}
        self._device: str | None = None
        self._instance_id: Any = None
        self._is_complete = False
        self._retained_until: int | None = None
        self._alive_until_s = -math.inf
        self._now: News | None = None

    def take(self, topic: str, payload: bytes, sent_s: float, *, retained: bool) -> list[News]:
        levels = topic.split("/")
        if levels[-1] == "Availability":
            if retained or payload.strip() != b"UNAVAILABLE":
                return []
            self._alive_until_s = -math.inf
            return [Loss("The MTConnect agent has gone.")]
        if "Probe" in levels or "Asset" in levels:
            return []
        if retained and (self._is_complete or "Current" not in levels):
            return []
        document = read_document(payload)
        observations = self._ours(document, levels[-1])
        self._apply(document, observations, is_current="Current" in levels, retained=retained)
        if retained:
            return []
        self._alive_until_s = sent_s + self._section.heartbeat_s
        self._now = news = self._describe()
        if isinstance(news, Sample) and isinstance(document.created, str):
            news = news._replace(fields={"ts": document.created} | news.fields)
        return [news]

    def unchanged(self, now_s: float) -> News | None:
        is_alive = now_s <= self._alive_until_s and isinstance(self._now, Sample)
        return self._now if is_alive else None

    def reconnect(self) -> None:
        self._forget()

    def _forget(self) -> None:
        self._items, self._is_complete, self._retained_until, self._now = {}, False, None, None

    def _ours(self, document: Document, last_level: str) -> list[Observation]:
        devices = document.devices
        if last_level in devices and len(devices) > 1:
            devices = {last_level: devices[last_level]}
        uuids = {*devices, self._device} - {None}
        if len(uuids) > 1:
            raise InputError("the source's topic covers several devices. End it in one's uuid")
        self._device = next(iter(uuids), None)
        return next(iter(devices.values()), [])

    def _apply(
        self, document: Document, new: list[Observation], *, is_current: bool, retained: bool
    ) -> None:
        # A retained document's values stand only if no change has been missed since.
        first = new[0].sequence if new else document.next_sequence or 0
        has_gap = self._retained_until is not None and (is_current or first > self._retained_until)
        if document.instance_id != self._instance_id or has_gap:
            self._instance_id = document.instance_id
            self._forget()
        if len(self._items.keys() | {each.item_id for each in new}) > MAX_ITEMS:
            raise InputError(f"the device has over {MAX_ITEMS} data items")
        self._retained_until = (document.next_sequence or 0) if retained else None
        self._is_complete |= is_current
        for observation in new:
            old = self._items.get(observation.item_id)
            if old is None or observation.sequence >= old.sequence:
                self._items[observation.item_id] = observation

    def _describe(self) -> News:
        by_kind: dict[tuple[str, str | None], list[Observation]] = {}
        for item in self._items.values():
            by_kind.setdefault((item.type, item.sub_type), []).append(item)

        def said(kind: str) -> set[str]:
            return {str(item.value) for item in by_kind.get((kind, None), [])}

        if said("Availability") == {"UNAVAILABLE"}:
            return Loss("The MTConnect agent says that the machine is UNAVAILABLE.")
        values = {
            name: value
            for name, field in self._fields.items()
            if field.value is None and (value := self._read(name, field, by_kind)) is not None
        }
        if "TRIGGERED" in said("EmergencyStop"):
            values["state"] = "alarm"
        elif said("ControllerMode") & {"MANUAL", "EDIT"}:
            values["state"] = "idle"
        self._choose_feed(values)
        # Until a whole document has come, a knob that we have not heard of may be anywhere.
        expected = {*values, *self._section.fields, *(() if self._is_complete else OVERRIDES)}
        return Sample(*self._assembler.assemble(values, expected, knows_rapids=False))

    def _read(
        self,
        name: str,
        field: FieldSection,
        by_kind: dict[tuple[str, str | None], list[Observation]],
    ) -> Any:
        """None if the device has no such item."""
        if field.path:
            named = [self._item(path) for path in field.path]
            items = [item for item in named if item] if all(named) else []
        else:
            items = next((by_kind[key] for key in _USUAL.get(name, []) if key in by_kind), [])
            if len(items) > 1:
                ids = " or ".join(sorted(f'"{item.item_id}"' for item in items))
                return Unknown(f"is ambiguous: set source.fields.{name} to {ids}")
        if not items:
            return None
        if field.map is None and items[0].type == "Execution":
            field = field.model_copy(update={"map": _EXECUTION})
        is_speed = items[0].type in ("PathFeedrate", "AxisFeedrate") and name.endswith("mm_min")
        values = [Unknown("is UNAVAILABLE") if i.value == "UNAVAILABLE" else i.value for i in items]
        return convert(name, field, values, factor_of(name, field, "mm/s" if is_speed else None))

    def _item(self, path: str) -> Observation | None:
        by_name = (item for item in self._items.values() if item.name == path)
        return self._items.get(path) or next(by_name, None)

    def _choose_feed(self, values: dict[str, Any]) -> None:
        """A controller may report both feeds. The programmed one tells G95 from G94."""
        if "f_mm_min" not in values or self._section.feed_mode == "per_rev":
            return
        per_rev, per_min, actual = (
            isinstance(value := values.get(name), float) and value > 0
            for name in ("programmed_f_mm_rev", "programmed_f_mm_min", "f_mm_rev")
        )
        is_g95 = per_rev and actual and not per_min and self._section.feed_mode is None
        values.pop("f_mm_min" if is_g95 else "f_mm_rev", None)
