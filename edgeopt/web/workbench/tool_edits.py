"""Adding, changing and removing a tool, and numbering a machine's, as edits of the file's text."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from edgeopt.cutting.tool_numbers import odd_numbers, plain_number, why_no_number
from edgeopt.cutting.tool_sizes import doubts
from edgeopt.errors import InputError, suggest
from edgeopt.importers.libraries.cells import amount_in
from edgeopt.importers.libraries.drafts import plain
from edgeopt.inches import forms_of, inch_form
from edgeopt.service.config.reading import config_file_of
from edgeopt.service.config.toml_text import with_value
from edgeopt.units import Amount
from edgeopt.web.views.labels import OF_A_TOOL
from edgeopt.web.workbench.saving import ConfigText

WORDS = ("type", "description", "substrate", "direction")
_INCH_FORMS = forms_of(OF_A_TOOL)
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
        if name in tools and with_tool(config, name, typed, is_new=False) == config:
            return config  # it was saved, and the answer was lost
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


def question_about(config: ConfigText, name: str, typed: Mapping[str, Typed]) -> str | None:
    """Of the sizes that were typed, or of all if they are now those of another shape."""
    section = config_file_of(config.path, config.document()).tools[name]
    changed = set(map(metric_key, typed))
    is_other = not changed.isdisjoint({"type", "diameter_mm"})
    found = [d.words for d in doubts(section.type, dict(section)) if is_other or d.key in changed]
    hint = 'Is that right? A size may carry its own unit, as in "12 mm" or "1/2 in".'
    return ".\n".join([*found, hint]) if found else None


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
    old = machines[machine].get("tools", {})
    numbers = [typed if typed in old else plain_number(typed.strip()) for typed, _ in pairs]
    odd = {
        number: why
        for number, why in odd_numbers(sorted(numbers, key=lambda each: each not in old))
        if number not in old or numbers.count(number) > 1  # the file's may suit its control
    }
    new = {number: name for number, (_, name) in zip(numbers, pairs, strict=True)}
    for number, name in new.items():
        if why := why_no_number(number) or odd.get(number):
            raise InputError(f'The number "{number:.40}" of "{name}" {why}.')
        _check_label(number, f'The number of "{name}"')
    for number in {**new, **old}:
        if old.get(number) != new.get(number):
            text = with_value(text, ("machines", machine, "tools", number), new.get(number))
    return replace(config, text=text)


def _value_of(name: str, key: str, entry: Typed) -> Any:
    if (ours := metric_key(key)) not in OF_A_TOOL:
        hint = suggest(key, OF_A_TOOL)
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
            number = _length_mm(key, text, amount) / (1 if key == ours else form.size)
        elif amount.unit not in ("", "°", "deg"):
            raise InputError(f'its {key} is "{text:.40}", which is not a plain number')
    except InputError as error:
        raise InputError(f"[tools.{name}]: {error}.") from error
    return plain(number, 8)


def _length_mm(key: str, text: str, amount: Amount) -> float:
    try:
        return amount.in_unit_of(metric_key(key))
    except InputError as error:
        raise InputError(f'its {key} is "{text:.40}", which is not a length') from error


def _check_label(text: str, what: str) -> None:
    if not (0 < len(text) <= _LONGEST_NAME and text.isprintable() and text == text.strip()):
        raise InputError(
            f"{what} needs 1 to {_LONGEST_NAME} printable characters, with no space at an end."
        )


def _require_among(name: str, known: Mapping[str, Any], what: str) -> None:
    if name not in known:
        raise InputError(f'There is no {what} "{name}". {suggest(name, known)}')
