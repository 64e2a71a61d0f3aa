"""Every configuration key, with its type, its bounds and its default."""

import re
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import (
    AfterValidator,
    Field,
    StrictBool,
    StrictInt,
    model_validator,
)

from edgeopt.config.source import SourceSection
from edgeopt.config.values import (
    ONE_OR_MORE,
    MachineRange,
    Name,
    NotNegative,
    Number,
    PercentRange,
    Positive,
    Range,
    Seconds,
    Section,
    Share,
    TopicLevel,
    TopicLevels,
)
from edgeopt.domain.quantities import Process
from edgeopt.engine.job import MAX_BANDS
from edgeopt.engine.options import MAX_POPULATION


def _postgres_url(text: str) -> str:
    if not re.match(r"postgres(ql)?(\+psycopg2?)?://", text):
        raise ValueError('must begin with "postgresql://". For SQLite, use path')
    return text


def _listen_address(text: str) -> str:
    if not (found := re.fullmatch(r"(?:\S*:)?(\d{1,5})", text)) or int(found[1]) > 65535:
        raise ValueError('must be HOST:PORT, as in "127.0.0.1:8080"')
    return text


class MqttSection(Section):
    host: Name = "127.0.0.1"
    port: Annotated[StrictInt, Field(ge=1, le=65535)] = 1883
    prefix: TopicLevels = "edgeopt"
    client_id: Name | None = None
    version: Literal["3.1.1", "5"] | None = None
    box: TopicLevel | None = None
    username: Name | None = None
    password_file: Path | None = None
    password_env: Name | None = None
    tls: StrictBool = False
    ca_file: Path | None = None
    cert_file: Path | None = None
    key_file: Path | None = None

    @model_validator(mode="after")
    def _check_login(self) -> Self:
        if self.password_file and self.password_env:
            raise ValueError("takes password_file or password_env, not both")
        if (self.password_file or self.password_env) and not self.username:
            raise ValueError("needs a username to go with the password")
        if self.key_file and not self.cert_file:
            raise ValueError("needs a cert_file to go with key_file")
        return self


class SparkplugSection(Section):
    publish: StrictBool | None = None
    group: TopicLevel | None = None
    node: TopicLevel | None = None


class StoreSection(Section):
    path: Path = Path("edgeopt.db")
    url: Annotated[str, AfterValidator(_postgres_url)] | None = Field(default=None, repr=False)
    keep_days: Positive | None = None
    max_size_mb: Positive | None = None

    @model_validator(mode="after")
    def _check_place(self) -> Self:
        if self.url and "path" in self.model_fields_set:
            raise ValueError("takes path or url, not both")
        if self.url and self.max_size_mb:
            raise ValueError("max_size_mb is for SQLite alone. With url, use keep_days")
        return self


class WebSection(Section):
    listen: Annotated[Name, AfterValidator(_listen_address)] | None = None


class OptimizerSection(Section):
    device: Annotated[list[Name], Field(min_length=1), ONE_OR_MORE] = ["auto"]
    interval_s: Annotated[float, Field(strict=True, ge=0.01, le=3600)] = 1.0
    population: Annotated[StrictInt, Field(ge=8, le=MAX_POPULATION)] = 256
    generations: Annotated[StrictInt, Field(ge=1, le=10_000)] = 50
    crossover: Share = 0.8
    mutation: Share = 0.05
    seed: Annotated[StrictInt, Field(ge=0, lt=2**32)] = 1
    stop_early: StrictBool = True
    warm_start: StrictBool = True
    aocx: Annotated[list[Path], ONE_OR_MORE] = []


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


class AdaptiveSection(Section):
    signal: Name = "power_kw"
    air_below: Positive | None = None
    air_after_s: Seconds = 0.5
    air_feed_percent: Positive = 150
    air_limits: dict[Name, LimitSection] | None = None
    entry_feed_percent: Positive = 100
    entry_s: Seconds = 1
    overload_above: Positive | None = None
    overload_feed_percent: Positive = 50
    recover_s: Seconds = 2
    drop_percent: Annotated[float, Field(strict=True, gt=0, lt=100)] | None = None

    @model_validator(mode="after")
    def _check_order(self) -> Self:
        if self.air_below and self.overload_above and self.air_below >= self.overload_above:
            raise ValueError("needs air_below to be less than overload_above")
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
    adaptive: AdaptiveSection | None = None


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
    settle_s: Seconds = 1
    max_rate_per_s: Positive = 1000
    mode: Literal["advise", "auto"] = "advise"
    source: SourceSection | None = None


class ConfigFile(Section):
    mqtt: MqttSection = MqttSection()
    sparkplug: SparkplugSection = SparkplugSection()
    store: StoreSection = StoreSection()
    web: WebSection = WebSection()
    optimizer: OptimizerSection = OptimizerSection()
    recipes: Annotated[dict[Name, RecipeSection], Field(min_length=1)]
    machines: Annotated[dict[TopicLevel, MachineSection], Field(min_length=1)]
