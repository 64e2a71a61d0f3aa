"""Every configuration key, with its type, its bounds and its default."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StrictBool,
    StrictInt,
    model_validator,
)

from edgeopt.domain.quantities import Process
from edgeopt.engine.job import MAX_BANDS
from edgeopt.engine.options import MAX_POPULATION
from edgeopt.errors import suggest


def _ascending(pair: tuple[float, float]) -> tuple[float, float]:
    if pair[0] > pair[1]:
        raise ValueError(f"must be [low, high], but {pair[0]:g} is above {pair[1]:g}")
    return pair


def _as_list(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


def _topic_levels(text: str) -> str:
    if not text.isprintable() or set(text) & set("+#") or "" in text.split("/") or text[0] == "$":
        raise ValueError("must suit an MQTT topic: no +, #, leading $, empty level or control code")
    return text


def _topic_level(text: str) -> str:
    if "/" in text:
        raise ValueError("must be one level of an MQTT topic, with no /")
    return _topic_levels(text)


Number = Annotated[float, Field(strict=True, ge=-1e30, le=1e30)]
Positive = Annotated[float, Field(strict=True, gt=0, le=1e7)]
NotNegative = Annotated[float, Field(strict=True, ge=0, le=1e7)]
Share = Annotated[float, Field(strict=True, ge=0, le=1)]
Percent = Annotated[float, Field(strict=True, ge=0, le=1000)]
Range = Annotated[tuple[Number, Number], AfterValidator(_ascending)]
MachineRange = Annotated[tuple[NotNegative, Positive], AfterValidator(_ascending)]
PercentRange = Annotated[tuple[Percent, Percent], AfterValidator(_ascending)]
Name = Annotated[str, Field(min_length=1, max_length=200)]


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, values: Any) -> Any:
        for key in values if isinstance(values, dict) else ():
            if key not in cls.model_fields:
                raise ValueError(f'has no key "{key}". {suggest(key, cls.model_fields)}')
        return values


class MqttSection(Section):
    host: Name = "127.0.0.1"
    port: Annotated[StrictInt, Field(ge=1, le=65535)] = 1883
    prefix: Annotated[Name, AfterValidator(_topic_levels)] = "edgeopt"
    client_id: Name | None = None


class StoreSection(Section):
    path: Path = Path("edgeopt.db")


class WebSection(Section):
    listen: Name | None = None


class OptimizerSection(Section):
    device: Annotated[list[Name], Field(min_length=1), BeforeValidator(_as_list)] = ["auto"]
    interval_s: Annotated[float, Field(strict=True, ge=0.01, le=3600)] = 1.0
    population: Annotated[StrictInt, Field(ge=8, le=MAX_POPULATION)] = 256
    generations: Annotated[StrictInt, Field(ge=1, le=10_000)] = 50
    crossover: Share = 0.8
    mutation: Share = 0.05
    seed: Annotated[StrictInt, Field(ge=0, lt=2**32)] = 1
    stop_early: StrictBool = True
    warm_start: StrictBool = True
    aocx: Annotated[list[Path], BeforeValidator(_as_list)] = []


class LimitSection(Section):
    min: Number | None = None
    max: Number | None = None

    @model_validator(mode="after")
    def _check_sides(self) -> Self:
        if self.min is None and self.max is None:
            raise ValueError("needs min, max or both")
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError(f"has min {self.min:g} above max {self.max:g}")
        return self


class RecipeSection(Section):
    process: Process
    model: Path
    inputs: Annotated[tuple[Name, ...], Field(max_length=64)] = ()
    outputs: Annotated[tuple[Name, ...], Field(max_length=64)] = ()
    ranges: dict[Name, Range] = {}
    normalize: StrictBool = False
    diameter_mm: Positive | None = None
    teeth: Annotated[StrictInt, Field(ge=1, le=1000)] | None = None
    ap_mm: NotNegative | None = None
    ae_mm: NotNegative | None = None
    wear_mm: NotNegative | None = None
    given: dict[Name, Number | Name] = {}
    objective: Name = "time"
    allow_weak_objective: StrictBool = False
    limits: dict[Name, LimitSection] = {}
    correct_bias: StrictBool = True
    wear_limit_mm: Positive = 0.3
    tool_change_min: NotNegative | None = None
    machine_rate_per_h: Positive | None = None
    edge_price: NotNegative | None = None
    idle_power_kw: NotNegative | None = None


class MachineSection(Section):
    n_rpm: MachineRange
    f_mm_min: MachineRange
    tools: Annotated[dict[Name, Name], Field(min_length=1)]
    avoid_rpm: Annotated[list[MachineRange], Field(max_length=MAX_BANDS)] = []
    spindle_override_percent: PercentRange = (50, 120)
    feed_override_percent: PercentRange = (50, 150)
    override_step_percent: Annotated[float, Field(strict=True, ge=0.001, le=25)] = 0.01
    max_step_percent: Annotated[float, Field(strict=True, gt=0, le=1000)] = 10
    stale_after_s: Annotated[float, Field(strict=True, gt=0, le=86400)] = 5
    mode: Literal["advise", "auto"] = "advise"


class ConfigFile(Section):
    mqtt: MqttSection = MqttSection()
    store: StoreSection = StoreSection()
    web: WebSection = WebSection()
    optimizer: OptimizerSection = OptimizerSection()
    recipes: Annotated[dict[Name, RecipeSection], Field(min_length=1)]
    machines: Annotated[
        dict[Annotated[Name, AfterValidator(_topic_level)], MachineSection], Field(min_length=1)
    ]
