"""A batch of cuts as columns: machines, a sweep's variants or the pixels of a process window.

Points are arrays with a row for each cut. A *setting* is n, f and the two overrides, which are NaN
where nothing is programmed. A *forecast* is the outputs' means, their lower and their upper
bounds, and the extrapolation. What a cut lacks is NaN.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from edgeopt.cutting.objective import NO_COLUMN, POWER, CostKind
from edgeopt.cutting.problem import Problem
from edgeopt.cutting.quantities import (
    CHIP,
    OPEN,
    Basis,
    Process,
    Range,
    basis_of,
    needed_for,
    quantities,
)
from edgeopt.cutting.rules import rules_of
from edgeopt.cutting.shop import MAX_BANDS, MAX_CURVE_POINTS, Machine, ModelFacts, Recipe

Numbers = NDArray[np.float64]
Mask = NDArray[np.bool_]
Rows = NDArray[np.intp]
Predictor = Callable[[Any], Any]

BASES = list(Basis)

_NAN, _NAN_PAIR, _NO_MOTION = math.nan, (math.nan,) * 2, (math.nan,) * 4 + (0.0,)
_NOTHING_AHEAD = (math.nan,) * 3


class Columns:
    """What the cuts of one batch share: a model, a process, and the names of their limits."""

    def __init__(
        self, model: ModelFacts, process: Process, limited: frozenset[str], has_curve: bool = False
    ) -> None:
        self.model, self.process = model, process
        self.has_curve = has_curve and POWER in model.outputs
        self.limited_outputs = [name for name in model.outputs if name in limited]
        self.limited_quantities = sorted(limited.difference(model.outputs))
        self.limited = [*self.limited_outputs, *self.limited_quantities]
        self.quantities = [*model.inputs, *model.ranges, *self.limited_quantities]
        self.given = list({n: 0 for name in self.quantities for n in needed_for(name, process)})
        self.bases = np.array([BASES.index(basis_of(name)) for name in self.quantities])
        self.ranges = np.reshape(list(model.ranges.values()), (-1, 2))
        # Places among the quantities, and then in a forecast.
        self.inputs = slice(len(model.inputs))
        self.ranged = slice(self.inputs.stop, self.inputs.stop + len(model.ranges))
        self.judged = slice(self.ranged.stop, None)
        count = len(model.outputs)
        self.lowers = np.array([count + model.outputs.index(n) for n in self.limited_outputs], int)
        self.uppers = self.lowers + count
        self.from_result = np.append(np.transpose(list(model.columns.values())), -1)
        shapes = {
            **dict.fromkeys(("n_rpm", "f_mm_min", "spindle_percent", "feed_percent"), (2,)),
            **dict.fromkeys(("tick_percent", "step_percent", "applies", "band_count"), ()),
            "bands": (MAX_BANDS, 2),
            "curve": (MAX_CURVE_POINTS * self.has_curve, 2),
            "cost": (6,),
            "limits": (len(self.limited), 2),
            # From here on, they change with each message.
            **dict.fromkeys(("current", "programmed"), (2,)),
            "per_rev": (),
            **dict.fromkeys(("last_target", "last_advice", "aim", "ceiling"), (2,)),
            **dict.fromkeys(("clamp_rpm", "is_half_way", "is_unchanged"), ()),
            "ahead": (3,),
            "given": (len(self.given),),
            # And these follow from the above.
            "corrections": (3 * count + 1,),
            "factors": (len(self.quantities),),
            "problem": (),
        }
        self.dtype = np.dtype([(name, float, shape) for name, shape in shapes.items()])


_columns = lru_cache(maxsize=1024)(Columns)


@lru_cache(maxsize=2**15)
def _fixed_part(machine: Machine, recipe: Recipe, columns: Columns) -> bytes:
    bands = [edge for band in sorted(machine.avoid_rpm) for edge in band]
    curve = [value for point in machine.spindle_curve for value in point]
    return np.array(
        [
            *machine.n_rpm,
            *machine.f_mm_min,
            *machine.spindle_override_percent,
            *machine.feed_override_percent,
            machine.override_step_percent,
            machine.max_step_percent,
            machine.applies,
            len(machine.avoid_rpm),
            *bands,
            *[_NAN] * (2 * MAX_BANDS - len(bands)),
            *(curve + [_NAN] * (2 * MAX_CURVE_POINTS - len(curve))) * columns.has_curve,
            *recipe.objective.as_cost(recipe.model.outputs),
            *(edge for name in columns.limited for edge in recipe.limits.get(name, OPEN)),
        ],
        float,
    ).tobytes()


def _changing_part(problems: Sequence[Problem], names: Sequence[str]) -> Numbers:
    flat: list[Any] = []
    for problem in problems:
        target, advice = problem.last_target, problem.last_advice
        given = problem.recipe.inputs(problem.given)
        flat += problem.motion or _NO_MOTION
        flat += target[:2] if target else _NAN_PAIR
        flat += advice[2:] if advice else _NAN_PAIR
        flat += problem.aim or _NAN_PAIR
        flat += problem.ceiling or _NAN_PAIR
        flat += problem.clamp_rpm or _NAN, problem.is_half_way, problem.is_unchanged
        flat += problem.ahead or _NOTHING_AHEAD
        flat += [given.get(name, _NAN) for name in names]
    return np.array(flat, float).reshape(len(problems), -1)


def _corrections(problems: Sequence[Problem], outputs: Sequence[str]) -> Numbers:
    flat: list[float] = []
    for problem in problems:
        for name in outputs:
            flat += problem.corrections.get(name) or (1.0, 1.0, 1.0)
    factors = np.array(flat).reshape(len(problems), -1, 3).transpose(0, 2, 1)
    return factors.reshape(len(problems), -1)


def _add_tools_rules(table: Any, problems: Sequence[Problem], limited: Sequence[str]) -> None:
    limits, bands, counts = table["limits"], table["bands"], table["band_count"]
    for row, problem in enumerate(problems):
        if problem.recipe.cutter or problem.heard:
            rules = rules_of(problem)
            if limited:
                limits[row] = [rules.limits.get(name, OPEN) for name in limited]
            if rules.unstable_rpm:
                merged = fewest_bands([*problem.machine.avoid_rpm, *rules.unstable_rpm])
                bands[row], counts[row] = _NAN, len(merged)
                bands[row, : len(merged)] = merged


def _pin_speeds(table: Any, rows: Rows) -> None:
    """A spindle that is set by hand stays where it is."""
    tick = table["tick_percent"][rows]
    percents = 100 * table["current"][rows, 0] / table["programmed"][rows, 0]
    table["spindle_percent"][rows] = (np.round(percents / tick) * tick)[:, None]


def fewest_bands(bands: Sequence[Range]) -> Numbers:
    """At most `MAX_BANDS` that cover these: the narrowest gaps between them are given up."""
    lows, highs = np.transpose(sorted(bands))
    highs = np.maximum.accumulate(highs)
    gaps = lows[1:] - highs[:-1]
    kept = np.sort(np.argsort(-gaps, kind="stable")[: min(MAX_BANDS - 1, (gaps > 0).sum())])
    return np.column_stack([lows[np.append(0, kept + 1)], highs[np.append(kept, -1)]])


def grouped(problems: Sequence[Problem]) -> list[list[int]]:
    """The places of the problems that can share a batch."""
    groups: dict[object, list[int]] = {}
    for index, problem in enumerate(problems):
        kind = problem.recipe.model, problem.recipe.process, problem.motion is None
        groups.setdefault(kind, []).append(index)
    return list(groups.values())


class Cuts:
    """`cuts["name"]` is a column of `Columns.dtype`. `predict` runs the model in onnxruntime."""

    __slots__ = ("_predict", "_problems", "columns", "table")

    def __init__(
        self, columns: Columns, table: Any, problems: Sequence[Problem], predict: Predictor
    ) -> None:
        self.columns, self.table, self._problems, self._predict = columns, table, problems, predict

    @classmethod
    def of(cls, problems: Sequence[Problem], predict: Predictor) -> Self:
        recipes = {problem.recipe for problem in problems}
        model, process = problems[0].recipe.model, problems[0].recipe.process
        limited = frozenset(name for recipe in recipes for name in recipe.limited)
        has_curve = any(problem.machine.spindle_curve for problem in problems)
        columns = _columns(model, process, limited, has_curve)
        count = len(problems)
        fixed = b"".join([_fixed_part(each.machine, each.recipe, columns) for each in problems])
        parts = (
            np.frombuffer(fixed).reshape(count, -1),
            _changing_part(problems, columns.given),
            _corrections(problems, model.outputs),
            np.ones((count, 1 + len(columns.quantities))),
            np.arange(count)[:, None],
        )
        table = np.concatenate(parts, axis=1).view(columns.dtype).ravel()
        if any(recipe.cutter for recipe in recipes) or any(each.heard for each in problems):
            _add_tools_rules(table, problems, columns.limited)
        if any(is_manual := [problem.machine.spindle == "manual" for problem in problems]):
            _pin_speeds(table, np.flatnonzero(is_manual))
        self = cls(columns, table, problems, predict)
        given = dict(zip(columns.given, table["given"].T, strict=True))
        factors = quantities(process, given, 1.0, 1.0)
        if CHIP in columns.limited_quantities:  # with nothing programmed, it is not limited
            factors[CHIP] = np.nan_to_num(100 / self.programmed_f_mm_rev, nan=1)
            table["limits"][~self.is_moving, columns.limited.index(CHIP)] = OPEN
        for place, name in enumerate(columns.quantities):
            table["factors"][:, place] = factors[name]
        # A quantity may be unknown to a cut that does not limit it.
        is_open = np.isinf(table["limits"][:, len(columns.limited_outputs) :]).all(axis=2)
        table["factors"][:, columns.judged][is_open] = 1.0
        return self

    def __len__(self) -> int:
        return len(self.table)

    def __getitem__(self, name: str) -> Numbers:
        return self.table[name]  # type: ignore[no-any-return]

    def take(self, rows: Rows | Mask) -> "Cuts":
        # Indexing would copy field by field.
        table = self.table.compress(rows) if rows.dtype == bool else self.table.take(rows)
        return Cuts(self.columns, table, self._problems, self._predict)

    @property
    def problems(self) -> Iterable[Problem]:
        return map(self._problems.__getitem__, self["problem"].astype(int).tolist())

    @property
    def is_moving(self) -> Mask:
        return ~np.isnan(self["current"][:, 0])

    @property
    def per_rev(self) -> Mask:
        return self["per_rev"] > 0

    @property
    def programmed_f_mm_rev(self) -> Numbers:
        n_rpm, feed = self["programmed"].T
        per_rev: Numbers = np.where(self.per_rev, feed, feed / n_rpm)
        return per_rev

    def overridden(self, percents: Numbers) -> Numbers:
        """The settings that the controllers run with these overrides."""
        settings = np.empty((len(self), 4))
        settings[:, :2], settings[:, 2:] = self["programmed"] * percents / 100, percents
        settings[:, 1] *= np.where(self.per_rev, settings[:, 0], 1.0)
        return settings

    def running(self, points: Numbers) -> Numbers:
        """The settings that have these n and f."""
        settings = np.concatenate([points, points / self["programmed"] * 100], axis=1)
        settings[:, 3] /= np.where(self.per_rev, points[:, 0], 1.0)
        return settings

    def quantities(self, settings: Numbers) -> Numbers:
        bases = on_bases(settings[:, 0], settings[:, 1])
        values: Numbers = self["factors"] * bases[:, self.columns.bases]
        return values

    def forecast(self, settings: Numbers) -> Numbers:
        """With each cut's corrections."""
        columns = self.columns
        results = self._predict(self.quantities(settings)[:, columns.inputs])
        forecasts: Numbers = results[:, columns.from_result] * self["corrections"]
        if not columns.model.has_bounds:
            forecasts[:, -1] = 0.0
        return forecasts

    def limited(self, settings: Numbers, forecasts: Numbers) -> tuple[Numbers, Numbers]:
        """The lower and the upper bound of all that `limits` holds."""
        columns = self.columns
        values = self.quantities(settings)[:, columns.judged]
        lower = np.concatenate([forecasts[:, columns.lowers], values], axis=1)
        return lower, np.concatenate([forecasts[:, columns.uppers], values], axis=1)

    def curve_share(self, settings: Numbers, forecasts: Numbers) -> Numbers:
        """The upper bound of the power, over what the spindle gives at that speed. Or 0."""
        if not self.columns.has_curve:
            return np.zeros(len(self))
        curve, outputs, every = self["curve"], self.columns.model.outputs, np.arange(len(self))
        points = (~np.isnan(curve[..., 0])).sum(axis=1)
        after = np.clip((curve[..., 0] <= settings[:, :1]).sum(axis=1), 1, points - 1)
        (n_0, kw_0), (n_1, kw_1) = curve[every, after - 1].T, curve[every, after].T
        given_kw = kw_0 + (kw_1 - kw_0) * (np.minimum(settings[:, 0], n_1) - n_0) / (n_1 - n_0)
        needed_kw = forecasts[:, 2 * len(outputs) + outputs.index(POWER)]
        return np.where(points > 0, needed_kw / given_kw, 0.0)

    def cost(self, settings: Numbers, forecasts: Numbers) -> Numbers:
        kind, a, b, c, first_at, second_at = self["cost"].T
        every = np.arange(len(self))
        first = np.where(first_at == NO_COLUMN, 1.0, forecasts[every, first_at.astype(int)])
        second = np.where(second_at == NO_COLUMN, 0.0, forecasts[every, second_at.astype(int)])
        n_rpm, f_mm_min = settings[:, 0], settings[:, 1]
        per_mm = (a + np.where(first > 0, b / first, np.inf) + c * second) / f_mm_min
        quantity = a * n_rpm + b * f_mm_min + c * f_mm_min / n_rpm
        other = np.where(kind == CostKind.OUTPUT, a * first, quantity)
        costs: Numbers = np.where(kind == CostKind.PER_MM, per_mm, other)
        return costs


def on_bases(n_rpm: Any, f_mm_min: Any) -> Numbers:
    """1, n, f and f/n, along a last axis. Each quantity is a factor times one of them."""
    bases = np.ones((*np.shape(n_rpm), len(BASES)))
    bases[..., 1], bases[..., 2], bases[..., 3] = n_rpm, f_mm_min, f_mm_min / n_rpm
    return bases


def words_for(keys: Sequence[str], flags: Mask) -> list[list[str]]:
    """For each row, the keys that it flags. Rows that are alike share one list."""
    packed = np.ascontiguousarray(np.packbits(flags, axis=1))
    patterns = packed.view(f"V{packed.shape[1]}").ravel().tolist()
    rows = {pattern: row for row, pattern in enumerate(patterns)}
    words = {
        pattern: list({keys[place]: 0 for place in np.flatnonzero(flags[row]).tolist()})
        for pattern, row in rows.items()
    }
    return [words[pattern] for pattern in patterns]
