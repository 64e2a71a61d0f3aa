"""Adding, changing and removing a tool, and numbering a machine's, as edits of the file's text."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from edgeopt.cutting.overrides import is_same_tool
from edgeopt.errors import InputError, suggest
from edgeopt.importers.libraries.cells import amount_in, metric, tool_number
from edgeopt.importers.libraries.drafts import plain
from edgeopt.inches import forms_of, inch_form
from edgeopt.service.config.toml_text import with_value
from edgeopt.web.workbench.saving import ConfigText

# Each key that the page may set, with its label. None of them names a file.
LABELS = {
    "type": "Type",
    "description": "Description",
    "diameter_mm": "Diameter",
    "teeth": "Teeth",
    "flute_length_mm": "Flute length",
    "stickout_mm": "Stickout",
    "substrate": "Substrate",
    "corner_radius_mm": "Corner radius",
    "helix_deg": "Helix",
    "point_angle_deg": "Point angle",
    "tip_diameter_mm": "Tip diameter",
    "entering_angle_deg": "Entering angle",
    "width_mm": "Blade width",
    "shank_mm": "Shank",
    "runout_mm": "Runout",
    "direction": "Direction",
    "ap_mm": "Usual depth of cut",
    "ae_mm": "Usual width of cut",
}
WORDS = ("type", "description", "substrate", "direction")
_INCH_FORMS = forms_of(LABELS)
_LONGEST_NAME = 200

Typed = str | float | None


def metric_key(key: str) -> str:
    return _INCH_FORMS[key].metric if key in _INCH_FORMS else key


def with_tool(
    config: ConfigText, name: str, typed: Mapping[str, Typed], *, is_new: bool
) -> ConfigText:
    """Keys that are not in `typed` stay, and an empty one is taken out."""
    tools, text = config.document().get("tools", {}), config.text
    if is_new:
        _check_label(name, "A tool's name")
        if twin := next((each for each in tools if each.casefold() == name.casefold()), None):
            raise InputError(f'There is a tool "{twin}" already. Edit it, or take another name.')
    else:
        _require_among(name, tools, "tool")
    written = {metric_key(key): key for key in tools.get(name, {})}
    if len(set(map(metric_key, typed))) < len(typed):
        raise InputError(f"[tools.{name}] has a size both in mm and in inches. Keep one.")
    values = {key: _value_of(name, key, entry) for key, entry in typed.items()}
    for key in ("type", "diameter_mm"):  # or a table could be left with no key, and vanish
        given = [value for each, value in values.items() if metric_key(each) == key]
        if None in given or not (given or key in written):
            shown = next((each for each in values if metric_key(each) == key), key)
            raise InputError(f"[tools.{name}] {shown} is required.")
    for key, value in values.items():
        text = with_value(
            text, ("tools", name, key), value, instead_of=written.get(metric_key(key))
        )
    return replace(config, text=text)


def without_tool(config: ConfigText, name: str) -> ConfigText:
    document = config.document()
    _require_among(name, document.get("tools", {}), "tool")
    users = [
        f"tool {number} of {machine}"
        for machine, section in document["machines"].items()
        for number, its_name in section.get("tools", {}).items()
        if its_name == name
    ]
    recipes = document.get("recipes", {}).items()
    users += [f"the tool of [recipes.{each}]" for each, keys in recipes if keys.get("tool") == name]
    if users:
        raise InputError(f'"{name}" is still {", and ".join(users[:5])}. Take it off there first.')
    return replace(config, text=with_value(config.text, ("tools", name), None))


def with_numbers(config: ConfigText, machine: str, pairs: Sequence[tuple[str, str]]) -> ConfigText:
    """`pairs` are all of the machine's numbers, each with the name of a tool or a recipe."""
    machines, text = config.document()["machines"], config.text
    _require_among(machine, machines, "machine")
    old, new = machines[machine].get("tools", {}), dict[str, str]()
    for typed, name in pairs:
        number = typed if typed in old else _number_of(typed.strip())
        _check_label(number, f"The number of {name}")
        if any(is_same_tool(number, other) for other in new):
            raise InputError(f'[machines.{machine}] tools."{number}" is given twice.')
        new[number] = name
    for number in {**new, **old}:
        if old.get(number) != new.get(number):
            text = with_value(text, ("machines", machine, "tools", number), new.get(number))
    return replace(config, text=text)


def _number_of(typed: str) -> str:
    """T5 is 5. A controller may also call its tools by name."""
    return typed if typed.isdecimal() else tool_number(typed) or typed


def _value_of(name: str, key: str, entry: Typed) -> Any:
    if (ours := metric_key(key)) not in LABELS:
        hint = suggest(key, LABELS)
        raise InputError(f'[tools.{name}] "{key:.60}" cannot be set on the page. {hint}')
    if entry is None or not (text := str(entry).strip()):
        return None
    if key in WORDS:
        return text
    try:
        if (amount := amount_in(text, key)) is None:
            raise InputError(f'its {key} is "{text:.40}", which is not a number')
        number = amount.number
        if (form := inch_form(ours)) and amount.unit:
            number = metric(ours, amount, "") / (1 if key == ours else form.size)
        elif amount.unit not in ("", "°", "deg"):
            raise InputError(f'its {key} is "{text:.40}", which is not a plain number')
    except InputError as error:
        raise InputError(f"[tools.{name}]: {error}.") from error
    return plain(number, 8)


def _check_label(text: str, what: str) -> None:
    if not (0 < len(text) <= _LONGEST_NAME and text.isprintable() and text == text.strip()):
        raise InputError(
            f"{what} needs 1 to {_LONGEST_NAME} printable characters, with no space at an end."
        )


def _require_among(name: str, known: Mapping[str, Any], what: str) -> None:
    if name not in known:
        raise InputError(f'There is no {what} "{name}". {suggest(name, known)}')
