"""Metric or inch, for what people read. Every name and value that comes in is metric."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TypeVar

from edgeopt.inches import InchForm, amounts_in_inches, in_inches, inch_form, shown_unit

Value = TypeVar("Value")

_STILL_METRIC = " (These figures are metric, in the unit that ends each name.)"


@dataclass(frozen=True)
class Units:
    is_inch: bool = False

    def name(self, name: str) -> str:
        """ap_in for ap_mm. In a path such as limits.power_kw.max, each part is renamed."""
        forms = ((part, self._form(part)) for part in name.split("."))
        return ".".join(form.names[0] if form else part for part, form in forms)

    def names(self, names: Iterable[str]) -> str:
        return ", ".join(map(self.name, names))

    def unit(self, name: str) -> str:
        """Empty for a name that carries none."""
        return form.unit if (form := self._form(name)) else shown_unit(name)

    def value(self, name: str, value: Value) -> Value:
        """Of a number, an array or a tuple. None and labels stay as they are."""
        if (form := self._form(name)) is None or value is None or isinstance(value, str):
            return value
        if isinstance(value, tuple):
            return tuple(self.value(name, each) for each in value)  # type: ignore[return-value]
        return value / form.size  # type: ignore[operator, return-value]

    def text(self, name: str, value: float, digits: int = 4) -> str:
        """With its unit, as in "0.25 in"."""
        shown = float(f"{self.value(name, value):.{digits}g}")
        return f"{shown:.12g} {self.unit(name)}".strip()

    def detail(self, text: str | None) -> str:
        """An answer's `detail`. It is converted whole or not at all, and never left in doubt."""
        if not (self.is_inch and text):
            return text or ""
        is_metric = any(map(inch_form, re.findall(r"\w+", text)))
        return in_inches(text) or (text + _STILL_METRIC if is_metric else amounts_in_inches(text))

    def _form(self, name: str) -> InchForm | None:
        return inch_form(name) if self.is_inch else None


METRIC, INCH = Units(), Units(is_inch=True)


def units_named(setting: str) -> Units:
    """`setting` is the configuration's `units`."""
    return INCH if setting == "inch" else METRIC
