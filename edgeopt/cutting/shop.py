"""Machines and recipes, as the configuration fixes them."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple

from edgeopt.cutting.cutter import Cutter
from edgeopt.cutting.hold import Hold
from edgeopt.cutting.load_fit import LoadFit
from edgeopt.cutting.motion import Motion
from edgeopt.cutting.objective import TOOL_LIFE, Objective, PerMillimetre
from edgeopt.cutting.overrides import is_same_tool
from edgeopt.cutting.quantities import CUT_VALUES, MATERIAL, Process, Range, needed_for
from edgeopt.cutting.tools import Mode
from edgeopt.errors import InputError

Spindle = Literal["controlled", "manual"]

MAX_BANDS = 16  # of `avoid_rpm`
MAX_CURVE_POINTS = 12

# What a cut leaves behind, as against the loads while it lasts.
RESULTS = ("ra_um", "rz_um", TOOL_LIFE)


class Prediction(NamedTuple):
    mean: float
    lower: float
    upper: float


UNCORRECTED = Prediction(1.0, 1.0, 1.0)  # as factors on a model's output


def label_of(value: object) -> str:
    return f"{value:.12g}" if isinstance(value, float) else str(value).strip()[:200]


class Forecast(NamedTuple):
    """A model's word on one point. `extrapolation` is above 1 where no experiment was made."""

    outputs: Mapping[str, Prediction]
    extrapolation: float = 0.0


@dataclass(frozen=True, eq=False)
class ModelFacts:
    """What a model takes and gives.

    A result row holds the means and, with `has_bounds`, the lower bounds, the upper bounds
    and the extrapolation. A text input is fed as the place of its label in `categories`.
    `usual` says where inputs with no range mostly lie.
    """

    digest: str
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    ranges: Mapping[str, Range]
    has_bounds: bool = False
    categories: Mapping[str, Sequence[str]] = field(default_factory=dict)
    weak_outputs: frozenset[str] = frozenset()
    usual: Mapping[str, Range] = field(default_factory=dict)

    @property
    def width(self) -> int:
        return 3 * len(self.outputs) + 1 if self.has_bounds else len(self.outputs)

    @cached_property
    def columns(self) -> dict[str, tuple[int, int, int]]:
        """Where each output's mean, lower and upper bound stand in a result row."""
        stride = len(self.outputs) if self.has_bounds else 0
        return {name: (i, i + stride, i + 2 * stride) for i, name in enumerate(self.outputs)}

    @cached_property
    def forecast_places(self) -> list[tuple[str, int, int, int]]:
        """Each output, and its mean, lower and upper bound in a row of a batch's forecasts."""
        count = len(self.outputs)
        return [(name, i, i + count, i + 2 * count) for i, name in enumerate(self.outputs)]

    def forecast(self, row: Sequence[float]) -> Forecast:
        outputs = {
            name: Prediction(row[mean], row[lower], row[upper])
            for name, (mean, lower, upper) in self.columns.items()
        }
        return Forecast(outputs, row[-1] if self.has_bounds else 0.0)

    def forecast_of(self, corrected: Sequence[float]) -> Forecast:
        """From a row of a batch's forecasts."""
        outputs = {
            name: Prediction(corrected[mean], corrected[lower], corrected[upper])
            for name, mean, lower, upper in self.forecast_places
        }
        return Forecast(outputs, corrected[-1])

    def given_number(self, name: str, value: object) -> float:
        """A given value as the model takes it. An unknown label is -1, which is out of range."""
        if name in self.categories:
            label = label_of(value).casefold()
            labels = [known.casefold() for known in self.categories[name]]
            return labels.index(label) if label in labels else -1
        try:
            number = math.nan if isinstance(value, bool) else float(value)  # type: ignore[arg-type]
        except (TypeError, ValueError, OverflowError):
            number = math.nan
        if not abs(number) < 1e30:
            raise InputError(f"{name} should be a finite number, not {value!r:.40}")
        return number


class Rates(NamedTuple):
    tool_change_min: float = 0.0
    machine_rate_per_h: float = 0.0
    edge_price: float = 0.0
    idle_power_kw: float = 0.0

    def as_objective(self) -> PerMillimetre:
        """An edge costs its price, and the time that the machine waits for it."""
        per_minute = self.machine_rate_per_h / 60
        return PerMillimetre(per_minute, per_minute * self.tool_change_min + self.edge_price)


@dataclass(frozen=True, eq=False)
class Adaptive:
    """Reactions to the measured load `signal`. One whose threshold is None is off."""

    signal: str
    air_below: float | None
    air_after_s: float
    air_feed_percent: float
    air_limits: Mapping[str, Range]
    entry_feed_percent: float
    entry_s: float
    overload_above: float | None
    overload_feed_percent: float
    recover_s: float
    drop_percent: float | None
    target: float | None = None
    corner_percent: float | None = None


@dataclass(frozen=True, eq=False)
class Recipe:
    """A tool, its model and its aims. An open side of a limit is infinite.

    One from [tools] has the mechanics for a model. One from [recipes] has the shop's own, and no
    `cutter` unless it names a tool. The methods answer for all three, so callers need not ask.
    """

    name: str
    process: Process
    model: ModelFacts
    given: Mapping[str, Any]
    objective: Objective
    limits: Mapping[str, Range]
    wear_limit_mm: float = 0.3
    corrects_bias: bool = True
    rates: Rates = Rates()  # noqa: RUF009 - immutable
    adaptive: Adaptive | None = None
    cutter: Cutter | None = None
    stated: Mapping[str, Any] = field(default_factory=dict)  # its objective and rates, if written

    @cached_property
    def mechanics(self) -> Cutter | None:
        """The cutter, if its mechanics are the model."""
        return self.cutter if self.cutter and self.cutter.is_model else None

    @cached_property
    def is_tool(self) -> bool:
        return self.mechanics is not None

    @cached_property
    def tool_type(self) -> str | None:
        return self.cutter.tool.type if self.cutter else None

    @cached_property
    def is_tap(self) -> bool:
        return self.tool_type == "tap"

    @cached_property
    def is_mill(self) -> bool:
        """A drill's process is milling too."""
        return self.cutter.tool.is_mill if self.cutter else self.process == "milling"

    @cached_property
    def modes(self) -> Sequence[Mode]:
        return self.cutter.tool.modes if self.cutter else ()

    @cached_property
    def fits(self) -> Sequence[LoadFit]:
        return self.cutter.fits if self.cutter else ()

    @cached_property
    def takes_material(self) -> bool:
        """Whether the work's material counts, by its name among the shop's materials."""
        return self.cutter is not None

    @cached_property
    def labels(self) -> frozenset[str]:
        """The given values that are text."""
        return frozenset((*self.model.categories, *[MATERIAL] * self.takes_material))

    @cached_property
    def largest_cut(self) -> Mapping[str, float]:
        """The depth and the width that both the model and the tool can take, where known."""
        tool = self.cutter and self.cutter.tool
        most = {"ap_mm": tool.flute_length_mm, "ae_mm": tool.diameter_mm} if tool else {}
        for name in self.model.ranges.keys() & {"ap_mm", "ae_mm"}:
            most[name] = min(self.model.ranges[name][1], most.get(name, math.inf))
        return most

    @cached_property
    def infers_cut(self) -> bool:
        """Whether a measured load stands in for the depth and width that are not given."""
        lacks_cut = self.is_tool and not self.given.keys() >= {*self.required} - {MATERIAL}
        return lacks_cut or bool(self.adaptive and self.adaptive.target)

    @property
    def place(self) -> str:
        return f"[{'tools' if self.is_tool else 'recipes'}.{self.name}]"

    @cached_property
    def limited(self) -> frozenset[str]:
        return frozenset((*self.limits, *(self.cutter.limited if self.cutter else ())))

    def has_max(self, names: Iterable[str]) -> bool:
        """Whether the user wrote an upper limit on any of these."""
        return any(self.limits.get(name, (0, math.inf))[1] < math.inf for name in names)

    def inputs(self, given: Mapping[str, Any]) -> Mapping[str, Any]:
        """The given values, with those that the model needs beside them."""
        return self.cutter.inputs(given) if self.cutter else given

    def objection(self, given: Mapping[str, Any]) -> Hold | None:
        """Why the tool cannot make this cut."""
        return self.cutter.objection(given) if self.cutter else None

    def fit_for(self, given: Mapping[str, Any]) -> LoadFit | None:
        return self.cutter.fit_for(given) if self.cutter else None

    def learned_pace(self, given: Mapping[str, Any], motion: Motion) -> float:
        return self.cutter.learned_pace(given, motion) if self.cutter else 1.0

    @cached_property
    def required(self) -> tuple[str, ...]:
        """The given values that a recommendation cannot do without."""
        own = self.cutter.required if self.cutter else ()
        if self.is_tool:
            return own
        judged = [n for n in (*self.limits, *self.objective.names) if n not in self.model.outputs]
        names = (*self.model.inputs, *self.model.ranges, *judged, *own)
        return tuple({need: None for name in names for need in needed_for(name, self.process)})

    @cached_property
    def accepted(self) -> frozenset[str]:
        """The given values that a message may set."""
        own = self.cutter.accepted if self.cutter else frozenset()
        return own if self.is_tool else own.union(self.required, CUT_VALUES)

    @cached_property
    def thresholds(self) -> list[tuple[str, float, str]]:
        """Each telemetry field that can show an overload, its threshold, and that one's key."""
        found = [
            (name, high, f"limits.{name}.max")
            for name, (_, high) in self.limits.items()
            if name in self.model.columns and name not in RESULTS and 0 < high < math.inf
        ]
        if (rules := self.adaptive) and rules.overload_above:
            found.append((rules.signal, rules.overload_above, "adaptive.overload_above"))
        return found


@dataclass(frozen=True, eq=False)
class Machine:
    name: str
    n_rpm: Range
    f_mm_min: Range
    tools: Mapping[str, Recipe]
    avoid_rpm: Sequence[Range] = ()
    spindle_override_percent: Range = (50, 120)
    feed_override_percent: Range = (50, 150)
    override_step_percent: float = 0.01
    max_step_percent: float = 10
    stale_after_s: float = 5
    applies: bool = False
    settle_s: float = 1.0
    spindle_curve: Sequence[tuple[float, float]] = ()  # rpm and kW, from 0 rpm
    idle_power_kw: float = 0.0
    acceleration_mm_s2: float | None = None
    rapid_mm_min: float | None = None
    lines_ahead: int = 0
    spindle: Spindle | None = None  # whether it obeys S, if that is stated
    max_chip_percent: float = 200
    planned_step_percent: float = math.inf  # a plan has judged what is ahead, so needs no steps
    machine_rate_per_h: float | None = None
    edge_price: float | None = None
    tool_change_min: float | None = None  # to renew a worn edge
    tool_change_s: float | None = None  # the changer's, from chip to chip

    @cached_property
    def likeness(self) -> str:
        """The same for machines that can share a plan."""
        return repr(replace(self, name="", tools={}))

    def tool_key(self, name: str) -> str:
        """The tool as `tools` spells it, if just one entry fits."""
        if name in self.tools:
            return name
        fitting = [key for key in self.tools if is_same_tool(key, name)]
        return fitting[0] if len(fitting) == 1 else name

    def can_run(self, n_rpm: float, f_mm_min: float) -> bool:
        return (
            self.n_rpm[0] <= n_rpm <= self.n_rpm[1]
            and self.f_mm_min[0] <= f_mm_min <= self.f_mm_min[1]
            and not any(low <= n_rpm <= high for low, high in self.avoid_rpm)
        )
