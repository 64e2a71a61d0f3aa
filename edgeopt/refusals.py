"""Words each value that a check refused: its key as written, the value, and the rule it broke.

Every figure carries its unit, so `web/views/labels.py` can put the sentence in a shop's units.
"""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from edgeopt.inches import InchForm, as_written, in_figures, inch_form, shown_unit

_LONGEST = 60
# By the start of the name of pydantic's error. The first that fits counts.
_RULES = {
    "greater_than_equal": "be at least {ge}",
    "greater_than": "be above {gt}",
    "less_than_equal": "be at most {le}",
    "less_than": "be under {lt}",
    "literal": "be {expected}",
    "int": "be a whole number",
    "float": "be a number",
    "finite": "be a number",
    "bool": "be true or false",
    "string_too_short": "not be empty",
    "string_too_long": "have at most {max_length} characters",
    "string_pattern": "be a plain name",
    "string": "be text",
    "path": "be the name of a file",
    "too_short": "have at least {min_length} of them",
    "too_long": "have at most {max_length} of them",
    "list": "be a list",
    "tuple": "be a list",
    "dict": "be a table of keys and values",
    "model": "be a table of keys and values",
    "datetime": "be a time, as in 2025-01-31T06:00:00Z",
    "time": "be a time of day, as in 06:00",
    "ip": "be an IP address",
}


class Refusal(NamedTuple):
    """`words` go on from the last of the `keys`, and have no full stop."""

    keys: tuple[str, ...]
    words: str

    def __str__(self) -> str:
        return f"{'.'.join(self.keys) or 'it':.200} {self.words}"


def refusals(error: ValidationError, values: Any) -> list[Refusal]:
    """`values` are what was checked. A value that may take several forms is refused once."""
    found: dict[tuple[str, ...], Refusal] = {}
    for details in error.errors(include_url=False)[:100]:
        refusal = _refusal(details, values)
        found.setdefault(refusal.keys, refusal)
    return list(found.values())


def sentence(text: object) -> str:
    return f"{text}" if str(text).endswith("?") else f"{text}."


def _refusal(details: ErrorDetails, values: Any) -> Refusal:
    keys, value, form = _as_written(details, values)
    kind, context = details["type"], details.get("ctx", {})
    name = form.metric if form else "".join(keys[-1:])
    is_curve = name == "spindle_curve"  # its pairs have two units
    if kind == "missing":
        is_item = isinstance(details["loc"][-1], int)
        return Refusal(keys, "must be [low, high]" if is_item else "is required")
    if kind == "extra_forbidden":
        return Refusal(keys[:-1], f'has no key "{keys[-1]:.{_LONGEST}}"')
    if kind == "value_error":
        reason = str(context["error"]).removesuffix(".")
        if form is None:
            return Refusal(keys, as_written(reason, value if isinstance(value, dict) else ()))
        if is_curve:
            return Refusal(keys, reason.replace("kW", form.unit))
        figure = r"\d+(\.\d+)?(e[-+]\d+)?"
        return Refusal(keys, re.sub(figure, lambda n: in_figures(float(n[0]) / form.size), reason))
    unit = "" if is_curve else form.unit if form else shown_unit(name)
    bounds = {
        side: _shown(float(in_figures(bound / form.size)) if form else bound, unit)
        for side in ("gt", "ge", "lt", "le")
        if (bound := context.get(side)) is not None
    }
    if bounds and isinstance(value, str):  # a number from a form or an option
        value = float(value)
    rule = next((words for start, words in _RULES.items() if kind.startswith(start)), None)
    rule = rule.format_map({**context, **bounds}).replace("'", '"') if rule else "be something else"
    return Refusal(keys, f"is {_shown(value, unit)}, but must {rule}")


def _as_written(details: ErrorDetails, value: Any) -> tuple[tuple[str, ...], Any, InchForm | None]:
    """Follows the error's place through the values. The names of a union's members drop out."""
    keys, form, place = list[str](), None, details["loc"]
    if place[-1:] == ("[key]",):
        return tuple(str(part) for part in place[:-1]), details["input"], None
    for count, part in enumerate(place, 1):
        if isinstance(value, list | tuple) and isinstance(part, int):
            with suppress(IndexError):
                value = value[part]
        elif isinstance(value, Mapping) and isinstance(part, str):
            its = None if part in value else inch_form(part)
            if written := [name for name in (its.names if its else (part,)) if name in value]:
                keys, value, form = [*keys, written[0]], value[written[0]], its or form
            elif count == len(place) and details["input"] is not value and part.isidentifier():
                keys, value = [*keys, part], details["input"]
            elif count == len(place) and details["type"] == "missing":
                keys.append(part)
    return tuple(keys), value, form


def _shown(value: Any, unit: str) -> str:
    if isinstance(value, int | float) and not isinstance(value, bool):
        if not abs(value) < 1e300:
            return "nan" if value != value else "infinite"
        return f"{in_figures(value, 10)} {unit}".strip().replace(" °", "°")
    text = json.dumps(value, default=str, ensure_ascii=False).encode(errors="replace").decode()
    closing = '"' * isinstance(value, str)
    return text if len(text) <= _LONGEST else f"{text[:_LONGEST]}…{closing}"
