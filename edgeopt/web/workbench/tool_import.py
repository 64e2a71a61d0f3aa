"""Shows what a library would add, and keeps the new text until someone saves it."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from typing import Any

from werkzeug.datastructures import FileStorage

from edgeopt.errors import InputError
from edgeopt.importers.libraries.entries import json_in, read_bytes, table_of, text_of
from edgeopt.service.config.importing import Outcome, Request, planned_import
from edgeopt.web.views.units import Units, units_named
from edgeopt.web.workbench.saving import ConfigText, check
from edgeopt.web.workbench.tool_edits import LABELS
from edgeopt.web.workbench.tool_list import figure
from edgeopt.web.workbench.uploads import Upload
from edgeopt.web.workbench.wording import for_the_page
from edgeopt.web.workbench.worker import Tell

_BIT = ".fctb"


def keep_library(upload: Upload, files: Sequence[FileStorage]) -> Path:
    """One library, or FreeCAD's tool bits with or without theirs."""
    (upload.folder / "Library").mkdir()  # FreeCAD's reader also looks in the folder above
    libraries = []
    for count, file in enumerate(files):
        name = PureWindowsPath(file.filename or "").name
        ending = found[0].lower() if (found := re.search(r"\.[A-Za-z]{1,5}\Z", name)) else ""
        path = upload.keep(f"Library/{upload.id}-{count:04}{ending}", name, file.stream)
        libraries += [path] * (ending != _BIT)
    if len(libraries) > 1 or not files:
        raise InputError("Choose one library. Only FreeCAD's comes with more files, its .fctb.")
    if libraries:
        return libraries[0]
    bits = {"tools": [{"path": name} for name in upload.names.values()]}
    (library := upload.folder / "Library" / "bits.fctl").write_text(json.dumps(bits))
    upload.names[library] = "The choice of tool bits"
    return library


@dataclass(frozen=True)
class Importing:
    request: Request
    names: dict[Path, str]

    def texts(self) -> tuple[ConfigText, ConfigText]:
        """Before and after, once it has run."""
        before, after = (path.read_bytes().decode() for path in self._kept)
        return ConfigText(self.request.config, before), ConfigText(self.request.config, after)

    @property
    def _kept(self) -> tuple[Path, Path]:
        return self.request.library.with_name("before"), self.request.library.with_name("after")

    def __call__(self, tell: Tell) -> dict[str, Any]:
        tell("Reading the library", 0.4)
        self._point_at_bits()
        result, *texts = planned_import(self.request)
        for path, text in zip(self._kept, texts, strict=True):
            path.write_bytes(text.encode())
        tell("Checking the configuration", 0.8)
        check(*self.texts())
        units = units_named(result.units)
        return {
            "format": result.format,
            "machine": result.machine,
            "has_changes": texts[0] != texts[1],
            "tools": [self._about(tool, units) for tool in result.tools],
            "skipped": [self._worded(f"{title}: {why}.") for title, why in result.skipped],
            "notes": [self._worded(note) for note in result.notes],
        }

    def _point_at_bits(self) -> None:
        """A FreeCAD library names its bits, and we have stored them under other names."""
        library = self.request.library
        if library.suffix != ".fctl":
            return
        stored = {name.casefold(): path.name for path, name in self.names.items()}
        document = json_in(read_bytes(library), library)
        listed = document.get("tools")
        for item in map(table_of, listed if isinstance(listed, list) else ()):
            name = PureWindowsPath(text_of(item.get("path"))).name
            item["path"] = stored.get(name.casefold(), name)
        library.write_text(json.dumps(document))

    def _worded(self, text: str) -> str:
        return for_the_page(text, self.names)

    def _about(self, outcome: Outcome, units: Units) -> dict[str, Any]:
        draft, tool = outcome.draft, outcome.draft.tool
        return {
            "name": outcome.name,
            "status": outcome.status,
            "number": outcome.number,
            "description": draft.entry.description,
            "shape": f"{tool.type}, {units.text('diameter_mm', tool.diameter_mm)}",
            "assumed": [_in_words(*pair, units) for pair in outcome.assumed.items()],
            "notes": [self._worded(note) for note in draft.entry.notes],
        }


def _in_words(key: str, value: Any, units: Units) -> str:
    return f"{LABELS[key].lower()} {figure(key, value, units)} {units.unit(key)}".strip().replace(
        " °", "°"
    )
