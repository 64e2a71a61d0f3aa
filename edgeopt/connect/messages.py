"""Decodes and checks the JSON that machines send."""

import math
import re
from collections.abc import Mapping, MutableSequence
from contextlib import suppress
from datetime import UTC, datetime
from functools import lru_cache
from operator import itemgetter
from typing import Annotated, Any, Self, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StrictBool,
    TypeAdapter,
    ValidationError,
    WithJsonSchema,
    model_validator,
)
from pydantic_core import from_json, to_json

from edgeopt.connect.links.driver import printable
from edgeopt.control.reading import Readback, Reading
from edgeopt.cutting.hold import Hold
from edgeopt.cutting.measured import FORCE_BOUND
from edgeopt.cutting.motion import Motion
from edgeopt.cutting.problem import State
from edgeopt.cutting.shop import RESULTS, Machine
from edgeopt.errors import InputError
from edgeopt.importers.text import utf8_text
from edgeopt.refusals import refusals

MAX_PAYLOAD_BYTES = 64 * 1024
RETAINED = "it is a retained message, so not the present"
LARGEST = 1e7  # of any amount, speed or coordinate
POSITION = ("x_mm", "y_mm", "z_mm")

_LINE = re.compile(r"\s*[Nn]?\s*([0-9]{1,9})(?:\.0*)?\s*")
_MAY_BE_BOOLEAN = {"new_edge", "applied", "clear", "confirmed", "line"}
_METERS = (*FORCE_BOUND, "load_percent", "spindle_load_percent")
_NUMBER = TypeAdapter(Annotated[float, Field(gt=-1e30, lt=1e30)])


def _tool_name(value: Any) -> Any:
    if isinstance(value, str):
        return value.strip()
    if isinstance(value, (int, float)):
        return str(int(value) if isinstance(value, float) and value.is_integer() else value)
    return value


def _program_name(value: Any) -> str | None:
    """A controller may report its program by number."""
    return None if value is None else str(_tool_name(value))[:1000] or None


def _line_number(value: Any) -> int | str | None:
    """Other text stays as it is, since a shop's model may have an input called "line"."""
    if number := _LINE.fullmatch(str(value)):
        return int(number[1])
    return value if isinstance(value, str) else None


def _in_utc(moment: datetime) -> datetime:
    if not 1970 <= moment.year < 9000:
        raise ValueError("should lie between the years 1970 and 9000")
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def _lower(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


Amount = Annotated[float, Field(ge=0, le=LARGEST)]
# A spindle in reverse (M4) has a negative speed.
Speed = Annotated[float, Field(ge=-LARGEST, le=LARGEST), AfterValidator(abs)]
Size = Annotated[float, Field(gt=0, le=LARGEST)]
Tool = Annotated[
    Annotated[str, Field(max_length=200)] | None,
    BeforeValidator(_tool_name, json_schema_input_type=str | float | None),
]
Program = Annotated[
    str | None, BeforeValidator(_program_name, json_schema_input_type=str | float | None)
]
# A line never costs a message. Its usual form is taken without a call into Python.
Line = Annotated[
    Annotated[int, Field(strict=True, ge=0, lt=10**9)]
    | Annotated[int | str | None, BeforeValidator(_line_number)],
    Field(union_mode="left_to_right"),
    WithJsonSchema({"type": ["number", "string", "null"]}),
]
Coordinate = Annotated[float, Field(ge=-LARGEST, le=LARGEST)] | None
Time = Annotated[datetime, AfterValidator(_in_utc), WithJsonSchema({"type": ["string", "number"]})]

_TIME = TypeAdapter(Time)


def time_of(stamp: Any) -> datetime | None:
    """None if it is no time."""
    with suppress(ValidationError):
        return None if isinstance(stamp, bool) else _TIME.validate_python(stamp)
    return None


class Message(BaseModel):
    model_config = ConfigDict(extra="allow", allow_inf_nan=False)

    ts: Time | None = None
    tool: Tool = None


class CutValues(Message):
    program: Program = None
    ap_mm: Amount | None = None
    ae_mm: Amount | None = None
    wear_mm: Amount | None = None
    diameter_mm: Size | None = None
    teeth: Size | None = None
    new_edge: bool | None = None

    def values(self) -> dict[str, Any]:
        values = self.__dict__ | (self.__pydantic_extra__ or {})
        if values["new_edge"] and values["wear_mm"] is None:
            values["wear_mm"] = 0.0
        return values


class Context(CutValues):
    clear: bool | None = None

    def ended(self) -> list[str]:
        """The values that were sent as null."""
        sent = self.model_fields_set
        return [name for name, value in self.values().items() if value is None and name in sent]


class Telemetry(CutValues):
    state: Annotated[State, BeforeValidator(_lower)] | None = None
    n_rpm: Speed | None = None
    f_mm_min: Amount | None = None
    f_mm_rev: Amount | None = None
    spindle_override_percent: Amount | None = None
    feed_override_percent: Amount | None = None
    programmed_n_rpm: Speed | None = None
    programmed_f_mm_min: Amount | None = None
    programmed_f_mm_rev: Amount | None = None
    programmed_vc_m_min: Size | None = None
    spindle_clamp_rpm: Amount | None = None
    line: Line = None
    x_mm: Coordinate = None
    y_mm: Coordinate = None
    z_mm: Coordinate = None
    missing_input: Annotated[str, Field(max_length=1000)] | None = None

    @property
    def feed_mm_min(self) -> float | None:
        return feed_mm_min_of(self.__dict__)

    def reading(self) -> Reading:
        return reading_of(self.values())


def feed_mm_min_of(values: Mapping[str, Any]) -> float | None:
    f_mm_min: float | None = values["f_mm_min"]
    if f_mm_min is None and values["f_mm_rev"] is not None and values["n_rpm"] is not None:
        f_mm_min = values["f_mm_rev"] * values["n_rpm"]
    return f_mm_min


def reading_of(values: Mapping[str, Any]) -> Reading:
    """From `Telemetry.values()`, as a dict is far quicker to read than a model's attributes."""
    f_mm_min, diameter_mm = feed_mm_min_of(values), None
    motion, readback = _motion_and_readback(f_mm_min, values["f_mm_min"] is None, *_DRIVES(values))
    state: State = values["state"] or ("cutting" if values["n_rpm"] and f_mm_min else "idle")
    if why := values["missing_input"]:
        state, motion = values["state"] or "cutting", Hold("missing_input", why)
    vc_m_min = values["programmed_vc_m_min"]
    if vc_m_min and values["diameter_mm"] is None and isinstance(motion, Motion):
        diameter_mm = 1000 * vc_m_min / motion.programmed_n_rpm / math.pi
    clamp_rpm = values["spindle_clamp_rpm"] or None
    return Reading(state, values["tool"], motion, values, readback, diameter_mm, clamp_rpm)


_DRIVES = itemgetter(
    "n_rpm",
    "spindle_override_percent",
    "feed_override_percent",
    "programmed_n_rpm",
    "programmed_f_mm_min",
    "programmed_f_mm_rev",
)
_NO_MOTION = Hold("missing_input", "Telemetry needs n_rpm, and f_mm_min or f_mm_rev.")
_STANDING = Hold("not_cutting", "The spindle, the feed or an override is at 0.")
_NOT_PROGRAMMED = Hold("not_cutting", "The programmed speed or feed is 0.")


@lru_cache(maxsize=4096)  # a steady machine repeats itself
def _motion_and_readback(
    f_mm_min: float | None,
    per_rev: bool,
    n_rpm: float | None,
    spindle_percent: float | None,
    feed_percent: float | None,
    programmed_n_rpm: float | None,
    programmed_f_mm_min: float | None,
    programmed_f_mm_rev: float | None,
) -> tuple[Motion | Hold, Readback]:
    spindle, feed = spindle_percent and spindle_percent / 100, feed_percent and feed_percent / 100
    tells_feed = bool(programmed_f_mm_min or (per_rev and programmed_f_mm_rev))
    readback = Readback(spindle, feed, bool(programmed_n_rpm), tells_feed)
    if n_rpm is None or f_mm_min is None:
        return _NO_MOTION, readback
    spindle, feed = 1.0 if spindle is None else spindle, 1.0 if feed is None else feed
    if min(n_rpm, f_mm_min, spindle, feed) < 1e-3:
        return _STANDING, readback
    programmed_n = programmed_n_rpm or n_rpm / spindle
    if not per_rev:
        programmed_feed = programmed_f_mm_min or f_mm_min / feed
    elif programmed_f_mm_min and not programmed_f_mm_rev:
        programmed_feed = programmed_f_mm_min / programmed_n
    else:
        programmed_feed = programmed_f_mm_rev or f_mm_min / n_rpm / feed
    if programmed_n < 1e-6 or programmed_feed < 1e-6:
        return _NOT_PROGRAMMED, readback
    return Motion(n_rpm, f_mm_min, programmed_n, programmed_feed, per_rev), readback


class Measurement(Message):
    def results(self) -> dict[str, float]:
        """The numbers. Other fields, such as a part's name, are kept in the payload alone."""
        extra = self.model_extra or {}
        return {k: float(v) for k, v in extra.items() if type(v) in (int, float) and abs(v) < 1e30}

    @model_validator(mode="after")
    def _require_a_result(self) -> Self:
        if not 1 <= len(self.results()) <= 100:
            raise ValueError("should hold 1 to 100 measured numbers")
        return self


class Ack(Message):
    id: Annotated[str, Field(max_length=200)]
    applied: StrictBool


Trouble = Annotated[str, Field(min_length=1), AfterValidator(printable)]


class LinkTrouble(Message):
    """Why there is no telemetry, and what to do."""

    trouble: Trouble


class Load(Message):
    """The spindle's power from a sensor of its own, or why there is none."""

    power_kw: Amount | None = None
    trouble: Trouble | None = None


M = TypeVar("M", bound=Message)


Signals = Mapping[str, bool]  # the measured numbers by name, and whether each is a load
Unread = MutableSequence[str] | None
_USUAL_SIGNALS = dict.fromkeys(RESULTS, False) | dict.fromkeys(_METERS, True)


@lru_cache(maxsize=4096)
def signals_of(machine: Machine) -> Signals:
    recipes = machine.tools.values()
    outputs = {name: False for recipe in recipes for name in recipe.model.outputs}
    return outputs | _USUAL_SIGNALS | {r.adaptive.signal: True for r in recipes if r.adaptive}


def parse_object(payload: bytes) -> tuple[dict[str, Any], str]:
    require_size(payload, MAX_PAYLOAD_BYTES)
    fields, text = parse_json(payload)
    if not isinstance(fields, dict):
        raise InputError("it is not a JSON object")
    return fields, text


def require_size(payload: bytes, limit_bytes: int) -> None:
    if len(payload) > limit_bytes:
        raise InputError(f"it is over the limit of {limit_bytes} bytes")


def parse_json(payload: bytes, *, allow_nan: bool = False) -> tuple[Any, str]:
    try:
        text = utf8_text(payload)
        return from_json(text, allow_inf_nan=allow_nan), text
    except ValueError as error:
        raise InputError(f"it is not JSON in UTF-8: {error}") from error


def to_text(fields: Any) -> str:
    return to_json(fields, inf_nan_mode="null").decode()


def _measured(name: str, value: Any, *, is_load: bool) -> float:
    """A load has the sign of the spindle's direction, or of its sensor's."""
    try:
        number: float = _NUMBER.validate_python(None if isinstance(value, bool) else value)
    except ValidationError as error:
        raise InputError(f"{name} should be a finite number, not {value!r:.40}") from error
    return abs(number) if is_load else number


def _with_numbers(fields: dict[str, Any], signals: Signals, unread: Unread) -> dict[str, Any]:
    """A bad coordinate is left out, as the rest of its message may show an overload."""
    for name in signals.keys() & fields.keys():
        value = fields[name]
        if not (value is None or (type(value) in (float, int) and 0 <= value < 1e30)):
            fields = fields | {name: _measured(name, value, is_load=signals[name])}
    for name in POSITION:
        value = fields.get(name)
        if not (value is None or (type(value) in (float, int) and -LARGEST <= value <= LARGEST)):
            fields = fields | {name: _coordinate(value)}
            if fields[name] is None and unread is not None:
                unread.append(f"{name} is no position, so {value!r:.40} was left out")
    return fields


def _coordinate(value: Any) -> float | None:
    with suppress(InputError):
        if abs(number := _measured("", value, is_load=False)) <= LARGEST:
            return number
    return None


def validate(
    kind: type[M], fields: dict[str, Any], signals: Signals = _USUAL_SIGNALS, unread: Unread = None
) -> M:
    """`unread` gets a sentence for each value that was left out."""
    if kind in (Telemetry, Measurement):
        fields = _with_numbers(fields, signals, unread)
    if bool in map(type, fields.values()):  # pydantic would take it for 0 or 1
        for name in fields.keys() & kind.model_fields.keys() - _MAY_BE_BOOLEAN:
            if isinstance(fields[name], bool):
                raise InputError(f"{name} should not be true or false")
    try:
        message: M = kind.__pydantic_validator__.validate_python(fields)
    except ValidationError as error:
        raise InputError("; ".join(map(str, refusals(error, fields)))) from error
    return message
