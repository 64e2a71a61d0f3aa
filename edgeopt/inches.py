"""The inch form of each metric name: `ap_in` for `ap_mm`, and `vc_sfm` for `vc_m_min`."""

import re
from collections.abc import Callable, Iterable
from decimal import Decimal
from functools import lru_cache
from typing import Any, NamedTuple

from edgeopt.units import unit_ending

# These endings also stand for an exponent, a count or nanometres.
_ONLY_IN = {"_n": re.compile(r"force|thrust|load|^f[a-z]?_n$"), "_nm": re.compile("torque|moment")}
_CURVE = "spindle_curve"


class InchForm(NamedTuple):
    """`names` are its spellings, the usual one first. `size` is one `unit`, in the metric unit."""

    metric: str
    names: tuple[str, ...]
    unit: str
    size: float

    def to_metric(self, value: Any) -> Any:
        """Of a number, a list or a table of them. Anything else is left for its own check."""
        if isinstance(value, dict):
            return {key: self.to_metric(each) for key, each in value.items()}
        if isinstance(value, list | tuple):
            if self.metric == _CURVE and not any(isinstance(v, list | tuple) for v in value):
                return [*value[:1], *map(self.to_metric, value[1:])]  # rpm, then power
            return [self.to_metric(each) for each in value]
        if isinstance(value, bool) or not isinstance(value, int | float):
            return value
        return float(f"{value * self.size:.12g}")  # so that 0.375 in is 9.525 mm to the last bit


@lru_cache(maxsize=1024)
def inch_form(name: str) -> InchForm | None:
    ending, unit = unit_ending("power_kw" if name == _CURVE else name)
    if not unit.inch_endings or (ending in _ONLY_IN and not _ONLY_IN[ending].search(name)):
        return None
    names = tuple(name.removesuffix(ending) + other for other in unit.inch_endings)
    return InchForm(name, names, unit.inch_shown, unit.inch_size)


def shown_unit(name: str) -> str:
    """The metric one. It is empty for a name that carries none."""
    ending, unit = unit_ending("power_kw" if name == _CURVE else name)
    return "" if ending in _ONLY_IN and not inch_form(name) else unit.shown


def forms_of(names: Iterable[str]) -> dict[str, InchForm]:
    """By inch spelling. A name that is itself among `names`, as a model's may be, is left out."""
    own = list(names)
    forms = filter(None, map(inch_form, own))
    return {name: form for form in forms for name in form.names if name not in own}


def in_metric(
    values: dict[str, Any],
    known: Iterable[str],
    convert: Callable[[InchForm, Any], Any] = InchForm.to_metric,
) -> dict[str, Any]:
    """With each inch form of a `known` name turned into that name. Raises ValueError."""
    forms, converted, written = forms_of(known), {}, dict[str, str]()
    for key, value in values.items():
        form = forms.get(key)
        name = form.metric if form else key
        if (other := written.setdefault(name, key)) != key:
            raise ValueError(f"has both {other} and {key}. Keep one")
        converted[name] = convert(form, value) if form else value
    return converted


_NUMBER = r"(?<![\w.])(?<!\w-)-?\d+(?:\.\d+)?(?:e[-+]?\d+)?(?!-?\w|\.\d)"
_WITH_UNIT = {
    "mm/min": "f_mm_min",
    "m/min": "vc_m_min",
    "mm/rev": "f_mm_rev",
    "mm/tooth": "fz_mm",
    "mm/s²": "acceleration_mm_s2",
    "cm³/min": "mrr_cm3_min",
    "mm³": "volume_mm3",
    "mm": "ap_mm",
    "µm": "ra_um",
    "kW": "power_kw",
    "MPa": "stress_mpa",
    "Nm": "torque_nm",
    "N/m": "stiffness_n_m",
    "N": "force_n",
}
# Words after which another figure of the same quantity follows.
_BETWEEN_FIGURES = (
    *(" to ", r" \(at best ", ", but [^;]*? covers only ", " where it should be "),
    *(r", over [\w.]+ = ", r" with an override of \S+ % gives "),
)
_STATEMENT = re.compile(
    rf"\b(?P<path>limits\.|ranges\.)?(?P<name>[a-z]\w*_\w+)(?P<side>\.min|\.max)?"
    r"(?P<whose> of (?:\[[^\]]*\]|[^,;:]{1,200}?)(?= is ))?"
    rf"(?P<figures>(?: is(?: assumed to be)?| =| of|, so|,| fell from)? \(?{_NUMBER}"
    rf"(?:(?:{'|'.join(_BETWEEN_FIGURES)}){_NUMBER})*"
    rf"(?: (?:{'|'.join(_WITH_UNIT)})(?!\w))?)?"
)
_AMOUNT = re.compile(
    rf"(?P<amounts>(?:{_NUMBER} (?:to|x|\u00d7|by) )*{_NUMBER}) "
    rf"(?P<unit>{'|'.join(_WITH_UNIT)})(?![\w/²³])"
)
_LABEL = r'"[^"]*"|\[[a-z][^\]]*\]'
_SAME_IN_BOTH = re.compile(
    rf"{_LABEL}|(?:{_NUMBER} to )?{_NUMBER} ?"
    r"(?:%|°|(?:rpm|s|min|Hz|times|diameters|teeth|flutes|HB)\b)"
    r"|(?i:tool|line) \d+"
)


def in_inches(text: str, spelling: Callable[[InchForm], str] = lambda f: f.names[0]) -> str | None:
    """A sentence such as "ap_mm is 7" in inches, or None if it has a figure of unknown unit.

    `spelling` may return the metric name, to leave that name and its figures as they are.
    """
    rest = _AMOUNT.sub("", _STATEMENT.sub("", text))
    if re.search(_NUMBER, _SAME_IN_BOTH.sub("", rest)):
        return None

    def statement(found: re.Match[str]) -> str:
        form, figures = inch_form(found["name"]), found["figures"] or ""
        if form is None or spelling(form) == form.metric:
            return found[0]
        if not (figures or found["side"] or found["path"]):
            return found[0]  # it may be a field of telemetry, which is metric
        figures = re.sub(rf" (?:{'|'.join(_WITH_UNIT)})$", f" {form.unit}", figures)
        key = f"{found['path'] or ''}{spelling(form)}{found['side'] or ''}"
        figures += f" {form.unit}" * (", over " in figures)  # that key's name has no unit
        return key + (found["whose"] or "") + _divided(figures, form)

    return amounts_in_inches(_STATEMENT.sub(statement, text))


def amounts_in_inches(text: str) -> str:
    """Each figure that has its metric unit beside it. What is quoted is the user's, and stays."""

    def amount(found: re.Match[str]) -> str:
        if not (form := found["unit"] and inch_form(_WITH_UNIT[found["unit"]])):
            return found[0]
        return f"{_divided(found['amounts'], form)} {form.unit}"

    return re.sub(rf"{_LABEL}|{_AMOUNT.pattern}", amount, text)


def _divided(figures: str, form: InchForm) -> str:
    return re.sub(rf"({_LABEL}|\S+ %)|{_NUMBER}", lambda n: n[1] or _short(n[0], form), figures)


def as_written(text: str, keys: Iterable[str]) -> str:
    """An error that names metric keys, for someone who wrote these `keys`, some in inch form."""
    written = set(keys)

    def spelling(form: InchForm) -> str:
        return next((name for name in (form.metric, *form.names) if name in written), form.metric)

    def renamed(found: re.Match[str]) -> str:
        return spelling(form) if (form := inch_form(found[0])) else found[0]

    forms = filter(None, map(inch_form, dict.fromkeys(re.findall(r"\w+", text))))
    if not (pairs := [f"{f.metric} for {spelling(f)}" for f in forms if spelling(f) != f.metric]):
        return text
    if converted := in_inches(text, spelling):
        return re.sub(r"\w+", renamed, converted)
    return f"{text} (This has {', '.join(pairs)}, in metric units.)"


def _short(figure: str, form: InchForm) -> str:
    return in_figures(float(figure) / form.size)


def in_figures(number: float, digits: int = 4) -> str:
    """Rounded, and with an exponent only where no shop would write it out."""
    rounded = Decimal(f"{number:.{digits}g}")
    return f"{rounded:f}" if 1e-9 < abs(number) < 1e12 else f"{number:.{digits}g}"
