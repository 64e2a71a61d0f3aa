"""The answer for one machine, and its published form."""

import math
import random
import time
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any, Literal, NamedTuple

from typing_extensions import TypedDict  # the only one that pydantic makes a schema from

from edgeopt.cutting.hold import Hold, HoldReason
from edgeopt.cutting.motion import Setting
from edgeopt.cutting.overrides import Overrides
from edgeopt.cutting.problem import AlarmKind, EngagementSource, Phase, Problem, ProtectiveOverride
from edgeopt.cutting.quantities import MATERIAL
from edgeopt.cutting.shop import Forecast, Machine, ModelFacts, Recipe

# What an answer names as its device and engine, where no search was needed.
HOST, HOST_ENGINE = "host", "onnxruntime"
_ids = random.Random()  # they must differ, and need not be secret


class Approved(NamedTuple):
    """A setting that the guard has passed, and its row of the batch's forecasts."""

    setting: Setting
    predicted: Sequence[float]
    model: ModelFacts

    @property
    def forecast(self) -> Forecast:
        return self.model.forecast_of(self.predicted)


class Advice(NamedTuple):
    now: Approved
    target: Approved
    binding: Sequence[str]
    target_binding: Sequence[str]
    gain_percent: float | None
    device: str
    engine: str
    phase: Phase = "cut"
    fall_back: Overrides | None = None
    detail: str | None = None


Answer = Advice | Hold


class Planned(NamedTuple):
    """Advice that a plan had ready, and the problem that it answers."""

    problem: Problem
    advice: Advice


class Target(TypedDict):
    n_rpm: float
    f_mm_min: float


class FallBack(TypedDict):
    spindle_override_percent: float
    feed_override_percent: float


class Operation(FallBack):
    first_line: int


class Given(TypedDict):
    value: float | str
    source: Literal["recipe", "context", "telemetry", "estimate", "message"]
    age_s: float | None


class Engagement(TypedDict):
    source: EngagementSource
    ap_mm: float | None
    ae_mm: float | None


class Prediction(TypedDict):
    mean: float
    lower: float
    upper: float


class Overload(TypedDict):
    signal: str
    load: float
    threshold: float
    recover_s: float


class State(TypedDict):
    """A machine's last status, retained for dashboards."""

    machine: str
    tool: str | None
    ts: datetime
    status: Literal["recommend", "hold"]
    reason: HoldReason | None
    detail: str | None
    alarm: AlarmKind | None


class Recommendation(State):
    """What to set now, or why to hold."""

    v: Literal[1]
    id: str
    valid_until: datetime
    apply: bool
    n_rpm: float | None
    f_mm_min: float | None
    vc_m_min: float | None
    fz_mm: float | None
    f_mm_rev: float | None
    material: str | None
    spindle_override_percent: float | None
    feed_override_percent: float | None
    fall_back: FallBack | None
    target: Target | None
    operation: Operation | None
    given: dict[str, Given]
    engagement: Engagement | None
    predicted: dict[str, Prediction] | None
    binding: list[str]
    target_binding: list[str]
    overload: Overload | None
    gain_percent: float | None
    model: str | None
    device: str | None
    engine: Literal["fused", "onnxruntime"] | None
    wear_mm: float | None
    remaining_life_min: float | None
    change_tool_at: datetime | None
    drift_percent: dict[str, float]
    phase: Phase | None


_SPINDLE, _FEED = FallBack.__annotations__
_BOUNDS = tuple(Prediction.__annotations__)
_BLANK: dict[str, Any] = dict.fromkeys(("v", "id", *Recommendation.__annotations__))
_BLANK |= {
    "v": 1,
    "status": "hold",
    "apply": False,
    "binding": [],
    "target_binding": [],
    "given": {},
    "drift_percent": {},
}


@lru_cache(maxsize=16)  # a cycle's answers share a few
def timestamp(epoch_s: float) -> str:
    """UTC text that SQLite's date functions read, and that sorts by time."""
    second, milliseconds = divmod(round(epoch_s * 1e6) // 1000, 1000)
    return f"{_whole_second(second)}.{milliseconds:03}Z"


@lru_cache(maxsize=64)  # thousands of messages share one
def _whole_second(epoch_s: int) -> str:
    return datetime.fromtimestamp(epoch_s, UTC).isoformat()[:19]


def _new_id() -> str:
    """Ids that rise with time keep the table's index quick to write, however large it is."""
    return f"{time.time_ns() // 10**6:012x}{_ids.getrandbits(80):020x}"


def recommendation(
    machine: Machine,
    tool: str | None,
    answer: Answer | ProtectiveOverride,
    ts: str,
    valid_until: str,
    given: Mapping[str, Any] | None = None,
) -> dict[str, Any]:
    """The fields are those of `Recommendation`. The service fills in what it alone knows."""
    recipe = machine.tools.get(machine.tool_key(tool or ""))
    message = _BLANK.copy()
    message["id"], message["machine"], message["tool"] = _new_id(), machine.name, tool
    message["ts"], message["valid_until"], message["detail"] = ts, valid_until, answer.detail
    message["model"] = recipe.model.digest if recipe else None
    if rest := answer.fall_back:
        message["fall_back"] = {_SPINDLE: rest[0], _FEED: rest[1]}
    given = given or (recipe.given if recipe else {})
    if recipe and recipe.takes_material:
        message[MATERIAL] = given.get(MATERIAL)
    if isinstance(answer, Hold):
        message["reason"] = answer.reason
        return message
    if isinstance(answer, ProtectiveOverride):
        now = target = answer.setting
        message["binding"] = message["target_binding"] = [answer.key]
        message["predicted"] = {}
        message["overload"] = answer.overload and answer.overload._asdict()
    else:
        (now, values, model), target = answer.now, answer.target.setting
        message["predicted"] = {
            name: {"mean": values[mean], "lower": values[lower], "upper": values[upper]}
            for name, mean, lower, upper in (model.forecast_places if values else ())
        }
        message["binding"], message["target_binding"] = answer.binding, answer.target_binding
        message["gain_percent"] = answer.gain_percent
        message["device"], message["engine"] = answer.device, answer.engine
    message["status"], message["apply"], message["phase"] = (
        "recommend",
        machine.applies,
        answer.phase,
    )
    message["n_rpm"], message["f_mm_min"], message[_SPINDLE], message[_FEED] = now
    message["target"] = {"n_rpm": target[0], "f_mm_min": target[1]}
    if recipe:
        sizes = {name: given.get(name) for name in ("ap_mm", "ae_mm")}
        message["engagement"] = {"source": "given", **sizes}
        _add_shop_terms(message, recipe, recipe.inputs(given), now)
        cutter = recipe.cutter
        if isinstance(answer, Advice) and cutter and given.keys() >= {*cutter.required}:
            f_mm_rev = now.f_mm_min / now.n_rpm
            sentences = answer.detail, *cutter.remarks(given, f_mm_rev)
            message["detail"] = " ".join(filter(None, sentences)) or None
            if cutter.tool.modes:
                ap_mm = cutter.stable_ap_mm(given, now.n_rpm, f_mm_rev, machine.n_rpm)
                message["predicted"]["stable_ap_mm"] = dict.fromkeys(_BOUNDS, ap_mm)
    return message


def _add_shop_terms(
    message: dict[str, Any], recipe: Recipe, given: Mapping[str, Any], setting: Setting
) -> None:
    n_rpm, f_mm_rev = setting.n_rpm, setting.f_mm_min / setting.n_rpm
    message["f_mm_rev"] = round(f_mm_rev, 7)
    if diameter_mm := given.get("diameter_mm"):
        message["vc_m_min"] = round(math.pi * diameter_mm * n_rpm / 1000, 3)
    if recipe.is_mill and (teeth := given.get("teeth")):
        message["fz_mm"] = round(f_mm_rev / teeth, 7)
