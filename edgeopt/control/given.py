"""The values that messages give for each tool: where each came from, and when it ends."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, Literal, NamedTuple

from edgeopt.control.changes import differs
from edgeopt.cutting.quantities import MATERIAL
from edgeopt.cutting.shop import Recipe, label_of

Source = Literal["context", "telemetry", "estimate"]

# Wear belongs to the tool and not to the cut, and forgetting it would make the advice bolder.
_WEAR = "wear_mm"


@dataclass(slots=True)
class Origin:
    """`program` and `recipe_value` are as they were then. None is not known yet."""

    source: Source | None
    epoch_s: float
    program: str | None = None
    recipe_value: str | None = None


class GivenValue(NamedTuple):
    """A `value` of None has ended."""

    tool: str
    name: str
    value: float | str | None
    origin: Origin


class GivenValues:
    def __init__(self) -> None:
        self.by_tool: dict[str, dict[str, float | str]] = defaultdict(dict)
        self.program: str | None = None
        self._origins: dict[tuple[str, str], Origin] = {}
        self._unsaved: dict[tuple[str, str], None] = {}

    def take(
        self,
        tool: str,
        recipe: Recipe,
        values: Mapping[str, Any],
        source: Source,
        epoch_s: float,
    ) -> tuple[bool, bool]:
        """Keeps what the recipe uses: all of it or, on an error, none.

        Returns whether anything but the wear changed, and whether anything did by enough to need
        an answer at once.
        """
        known, model = self.by_tool[tool], recipe.model
        origins, is_telemetry = self._origins, source == "telemetry"
        sent: dict[str, float | str] = {}
        for name in recipe.accepted:
            if (value := values.get(name)) is None:
                continue
            # A label stays text: another model may number it differently.
            if name in recipe.labels:
                sent[name] = label_of(value)
            elif type(value) is float and -1e30 < value < 1e30:
                sent[name] = value
            else:
                sent[name] = model.given_number(name, value)
        has_changed = is_urgent = False
        program = values.get("program") or self.program
        for name, value in sent.items():
            old, origin = known.get(name), origins.get((tool, name))
            is_repeated = value == old and is_telemetry and origin and origin.source == source
            if is_repeated and origin and origin.program == program:
                origin.epoch_s = epoch_s
                continue
            has_changed |= value != old and name != _WEAR
            is_urgent |= differs(name, old, value)
            known[name], self._unsaved[tool, name] = value, None
            self._origins[tool, name] = Origin(source, epoch_s, program, _own(recipe, name))
        return has_changed, is_urgent

    def take_material(
        self,
        recipes: Mapping[str, Recipe],
        values: Mapping[str, Any],
        source: Source,
        epoch_s: float,
    ) -> bool:
        """The work is the same for every tool. Returns whether it is another than before."""
        sent = {key: values.get(key) for key in (MATERIAL, "program")}
        tools = [(tool, recipe) for tool, recipe in recipes.items() if recipe.takes_material]
        changes = [self.take(*each, sent, source, epoch_s)[0] for each in tools]
        return any(changes)

    def origins_of(self, tool: str, values: Mapping[str, object]) -> list[Origin]:
        """Of the tool's values that this message has."""
        return [self._origins[tool, n] for n in self.by_tool[tool] if values.get(n) is not None]

    def estimate_wear(self, tool: str, wear_mm: float, epoch_s: float) -> None:
        if self.by_tool[tool].get(_WEAR) != wear_mm:
            self.by_tool[tool][_WEAR] = wear_mm
            self._origins[tool, _WEAR] = Origin("estimate", epoch_s)

    def restore(self, stored: GivenValue) -> None:
        if stored.value is not None:
            self.by_tool[stored.tool][stored.name] = stored.value
            self._origins[stored.tool, stored.name] = stored.origin

    def end(self, keys: Iterable[tuple[str, str]]) -> bool:
        """Takes pairs of a tool and a name. Returns whether any of them stood."""
        ended = [(tool, name) for tool, name in keys if name in self.by_tool[tool]]
        for tool, name in ended:
            del self.by_tool[tool][name]
            self._unsaved[tool, name] = None
        return bool(ended)

    def clear(self) -> bool:
        return self.end(key for key in self._origins if key[1] != _WEAR)

    def follow_program(self, program: str) -> bool:
        """Ends what was given for another program. Returns whether anything did end."""
        self.program = program
        for key, origin in self._origins.items():
            if origin.program is None:
                origin.program, self._unsaved[key] = program, None
        origins = self._origins.items()
        return self.end(key for key, o in origins if o.program != program and key[1] != _WEAR)

    def follow_recipes(self, recipes: Mapping[str, Recipe]) -> None:
        """An edit of the recipe is newer than a message from before it."""
        for (tool, name), origin in self._origins.items():
            if recipe := recipes.get(tool):
                own = _own(recipe, name)
                if origin.recipe_value is None:
                    origin.recipe_value, self._unsaved[tool, name] = own, None
                elif origin.recipe_value != own:
                    self.end([(tool, name)])
        tools = [tool for tool, recipe in recipes.items() if recipe.takes_material]
        if told := next((tool for tool in tools if MATERIAL in self.by_tool[tool]), None):
            for tool in tools:  # one that is new cuts the same work
                if MATERIAL not in self.by_tool[tool]:
                    self.by_tool[tool][MATERIAL] = self.by_tool[told][MATERIAL]
                    self._origins[tool, MATERIAL] = replace(self._origins[told, MATERIAL])
                    self._unsaved[tool, MATERIAL] = None

    def stored(self, tool: str, name: str) -> GivenValue:
        return GivenValue(tool, name, self.by_tool[tool].get(name), self._origins[tool, name])

    @property
    def has_unsaved(self) -> bool:
        return bool(self._unsaved)

    def unsaved(self) -> list[GivenValue]:
        if not self._unsaved:
            return []
        keys, self._unsaved = self._unsaved, {}
        return [self.stored(*key) for key in keys]

    def report(self, tool: str, recipe: Recipe, epoch_s: float) -> dict[str, dict[str, Any]]:
        """The field `given` of an answer. Its entries are shared, so only read them."""
        report, dated_s, age_s = dict(_report_of(recipe)), None, 0.0
        for name, value in self.by_tool[tool].items():
            origin = self._origins[tool, name]
            if origin.epoch_s != dated_s:
                dated_s = origin.epoch_s
                age_s = round(epoch_s - dated_s, 1) if epoch_s > dated_s else 0.0
            report[name] = {"value": value, "source": origin.source or "message", "age_s": age_s}
        return report


@lru_cache(maxsize=1024)
def _report_of(recipe: Recipe) -> dict[str, dict[str, Any]]:
    return {
        name: {"value": _shown(recipe, name), "source": "recipe", "age_s": None}
        for name in recipe.given
    }


def _shown(recipe: Recipe, name: str) -> float | str:
    labels = recipe.model.categories.get(name)
    return labels[int(recipe.given[name])] if labels else recipe.given[name]


def _own(recipe: Recipe, name: str) -> str:
    return label_of(_shown(recipe, name)) if name in recipe.given else ""
