"""Merges a library's tools into a configuration. Nothing that is there is ever replaced."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import count
from math import isclose
from pathlib import Path
from typing import Any, Literal, NamedTuple

from edgeopt.cutting.materials import Materials
from edgeopt.cutting.overrides import is_same_tool
from edgeopt.errors import InputError, suggest
from edgeopt.importers.libraries.drafts import ANY_MATERIAL, Draft, Shop, draft_of, plain
from edgeopt.importers.libraries.entries import Entry, Options, System
from edgeopt.importers.libraries.reading import read_library
from edgeopt.inches import amounts_in_inches, inch_form
from edgeopt.refusals import sentence
from edgeopt.service.config import editing, toml_text
from edgeopt.service.config.reading import config_file_of, read_toml
from edgeopt.service.config.schema import ConfigFile

_ISO_GROUPS = ("P", "M", "K", "N", "S", "H")
_LONGEST_NAME = 32
_STAND_IN = {"n_rpm": [1, 2], "f_mm_min": [1, 2]}
NEW_MACHINE = {"n_rpm": [100, 6000], "f_mm_min": [1, 2500], "mode": "advise"}
TO_CHECK = {
    "n_rpm": "CHECK: the spindle's range",
    "f_mm_min": "CHECK: the feed's range",
    "material": "CHECK: what it cuts",
}


class Request(NamedTuple):
    library: Path
    config: Path
    machine: str | None = None
    material: str | None = None
    units: System | None = None
    work_diameter_mm: float | None = None
    encoding: str | None = None


class Outcome(NamedTuple):
    """`number` is the one that it now has on the machine."""

    name: str
    status: Literal["added", "present"]
    number: str | None
    draft: Draft

    @property
    def assumed(self) -> dict[str, Any]:
        keys = (*self.draft.guesses, *self.draft.tool.assumed) if self.status == "added" else ()
        return {key: getattr(self.draft.tool, key) for key in keys}


@dataclass
class Imported:
    format: str
    units: System
    machine: str | None
    notes: list[str]
    tools: list[Outcome] = field(default_factory=list)
    skipped: list[tuple[str, str]] = field(default_factory=list)
    is_written: bool = False


def import_tools(request: Request) -> Imported:
    result, before, after = planned_import(request)
    if after != before:
        editing.replace_file(request.config, before.encode(), after.encode())
        result.is_written = True
    return result


def planned_import(request: Request) -> tuple[Imported, str, str]:
    """With the configuration's text before and after. Nothing is written."""
    path = request.config
    document = read_toml(path) if path.exists() else {}
    before = path.read_bytes().decode() if path.exists() else ""
    file = _without_missing_parts(path, document)
    materials = Materials(file.materials)
    shop = Shop(materials, _material_key(request.material, materials), request.work_diameter_mm)
    library = read_library(request.library, Options(request.units, file.units, request.encoding))
    result, drafts = Imported(library.format, file.units, None, library.notes), []
    for entry in library.entries:
        try:
            drafts.append(draft_of(entry, shop))
        except InputError as error:
            result.skipped.append((entry.title, str(error).rstrip(".")))
    if not drafts:
        reasons = "".join(f"\n  {title}: {sentence(why)}" for title, why in result.skipped[:20])
        reasons = amounts_in_inches(reasons) if file.units == "inch" else reasons
        raise InputError(f"{request.library} has no tool that can be imported.{reasons}")
    _withdraw_shared_numbers(library.entries)
    result.machine = _machine_of(request, document, drafts, result.notes)
    machine = document.get("machines", {}).get(result.machine, {})
    shelf = _Shelf(file, machine.get("tools", {}) if result.machine else None)
    result.tools = [shelf.take(draft) for draft in drafts]
    if result.machine and not (machine.get("tools") or shelf.new_numbers):  # it needs one
        pairs = zip(result.tools, drafts, strict=True)
        result.tools = [each._replace(number=_called(draft) or each.name) for each, draft in pairs]
        shelf.new_numbers = {str(each.number): each.name for each in result.tools}
    after = _edited(before, document, result, shelf.new_numbers, shop.material)
    if after != before:
        editing.check_addition(path, before, after, document)
    return result, before, after


def _called(draft: Draft) -> str | None:
    """A description such as SCHAFT_D12 is the name by which a control calls the tool."""
    name = draft.entry.description
    return name if re.fullmatch(r"[A-Z][A-Z\d.]*(?:_[A-Z\d.]+)+", name) else None


def _without_missing_parts(path: Path, document: dict[str, Any]) -> ConfigFile:
    """Checks all but what an import can supply: a machine, and a machine's tools."""
    machines = document.get("machines") or {"mill1": _STAND_IN}
    if isinstance(machines, dict):
        machines = {
            name: each | {"tools": each.get("tools") or {"1": "1"}} if type(each) is dict else each
            for name, each in machines.items()
        }
    return config_file_of(path, document | {"machines": machines})


def _material_key(name: str | None, materials: Materials) -> str:
    if name is None or name.casefold() == ANY_MATERIAL:
        return ANY_MATERIAL
    return name.upper() if name.upper() in _ISO_GROUPS else materials.find(name).name


def _withdraw_shared_numbers(entries: list[Entry]) -> None:
    """CAM libraries often give many tools one number, and we cannot tell which is loaded."""
    tools_by_number = defaultdict(set)
    for entry in entries:
        tools_by_number[entry.number].add((entry.kind, entry.description, *entry.sizes.values()))
    for entry in entries:
        if entry.number and len(tools_by_number[entry.number]) > 1:
            entry.notes.append(f"the library gives T{entry.number} to other tools too")
            entry.number = None


def _machine_of(
    request: Request, document: dict[str, Any], drafts: list[Draft], notes: list[str]
) -> str | None:
    if not (machines := list(document.get("machines", ()))):
        return request.machine or ("lathe1" if drafts[0].tool.is_on_lathe else "mill1")
    if request.machine and request.machine not in machines:
        raise InputError(
            f'{request.config} has no machine "{request.machine}". '
            f"{suggest(request.machine, machines)}"
        )
    if request.machine or len(machines) == 1:
        return request.machine or machines[0]
    notes.append("There are several machines, so none was given the numbers. Add --machine.")
    return None


class _Shelf:
    """The configuration's tools and one machine's numbers, as the import goes on."""

    def __init__(self, file: ConfigFile, numbers: dict[str, str] | None) -> None:
        self._tools = {
            name: tool.model_dump(exclude_unset=True) for name, tool in file.tools.items()
        }
        self._recipes = file.recipes
        self._numbers = numbers
        self.new_numbers: dict[str, str] = {}

    def take(self, draft: Draft) -> Outcome:
        notes, ours = draft.entry.notes, draft.keys
        number = draft.entry.number if self._numbers is not None else None
        holder = self._holder(number) if number else None
        name = holder if holder and self._is_same(holder, ours, loosely=True) else None
        name = name or next(
            each
            for each in _names(draft)
            if each not in self._recipes
            and (each not in self._tools or self._is_same(each, ours, loosely=False))
        )
        is_new = name not in self._tools
        theirs = self._tools.setdefault(name, ours)
        if differing := [key for key in ours if not _is_in(theirs.get(key), ours[key])]:
            notes.append(f"the library differs in {', '.join(differing)}, which was not changed")
        if holder and holder != name:
            notes.append(f'T{number} is "{holder}" already, and stays so. This tool has no number')
            number = None
        elif number and not holder:
            self.new_numbers[number] = name
        return Outcome(name, "added" if is_new else "present", number, draft)

    def _holder(self, number: str) -> str | None:
        fitting = (name for key, name in (self._numbers or {}).items() if is_same_tool(key, number))
        return self.new_numbers.get(number) or next(fitting, None)

    def _is_same(self, name: str, ours: dict[str, Any], *, loosely: bool) -> bool:
        """Under its own number, a tool stays the same when the user corrects its details."""
        if (theirs := self._tools.get(name)) is None:
            return False
        keys = ("type", "diameter_mm") if loosely else ours
        return all(_is_in(theirs.get(key), ours[key]) for key in keys)


def _is_in(theirs: Any, ours: Any) -> bool:
    """Their table may have more keys, and their number may have been rounded in inches."""
    if isinstance(theirs, dict) and isinstance(ours, dict):
        return all(_is_in(theirs.get(key), value) for key, value in ours.items())
    if isinstance(theirs, float | int) and isinstance(ours, float | int):
        return isclose(theirs, ours, rel_tol=1e-4)
    return bool(theirs == ours)


def _names(draft: Draft) -> Iterator[str]:
    text = unicodedata.normalize("NFKD", draft.entry.description).encode("ascii", "ignore").decode()
    text = (
        text if re.search("[A-Za-z]", text) else f"{draft.tool.type} {draft.tool.diameter_mm:g}mm"
    )
    words = re.sub(r"(?<=\d)[.,/](?=\d)", "_", text.lower().replace('"', "in"))
    stem = "-".join(re.findall(r"\w+", words))
    if len(stem) > _LONGEST_NAME:
        stem = stem[: _LONGEST_NAME + 1].rpartition("-")[0] or stem[:_LONGEST_NAME]
    yield stem
    yield from (f"{stem}-{suffix}" for suffix in count(2))


def _edited(
    text: str, document: dict[str, Any], result: Imported, numbers: dict[str, str], material: str
) -> str:
    """Makes the same additions to `text`, which it returns, and to `document`."""
    more, name = "", result.machine
    if name and name not in document.setdefault("machines", {}):
        is_grade = material not in (ANY_MATERIAL, *_ISO_GROUPS)
        keys = NEW_MACHINE | {"material": material if is_grade else "steel"}
        more += toml_text.section_text(("machines", name), keys, TO_CHECK)
        document["machines"][name] = keys
        result.notes.append(f"[machines.{name}] is new. Correct its lines marked CHECK.")
    if name and numbers:
        if "tools" in document["machines"][name]:
            text = toml_text.with_added(text, ("machines", name, "tools"), numbers)
        else:
            more += toml_text.section_text(("machines", name, "tools"), numbers)
        document["machines"][name].setdefault("tools", {}).update(numbers)
    for tool in result.tools:
        if tool.status == "added":
            is_inch = result.units == "inch" and tool.draft.entry.is_inch
            keys = _in_inches(tool.draft.keys) if is_inch else tool.draft.keys
            guesses = _in_inches(tool.draft.guesses) if is_inch else tool.draft.guesses
            comments = {key: f"{toml_text.ASSUMED}: {why}" for key, why in guesses.items()}
            more += toml_text.section_text(("tools", tool.name), keys, comments)
            document.setdefault("tools", {})[tool.name] = keys
    return toml_text.appended(text, more) if text else more.lstrip()


def _in_inches(keys: dict[str, Any]) -> dict[str, Any]:
    written: dict[str, Any] = {}
    for key, value in keys.items():
        if isinstance(value, dict):
            written[key] = _in_inches(value)
        elif form := inch_form(key):
            is_text = isinstance(value, str)
            written[form.names[0]] = value if is_text else plain(value / form.size, 6)
        else:
            written[key] = value
    return written
