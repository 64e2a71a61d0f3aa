"""Shows what a library would add, and keeps the new text until someone saves it."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from typing import Any

from werkzeug.datastructures import FileStorage

from edgeopt.errors import InputError
from edgeopt.importers.libraries.entries import json_in, read_bytes, require_few, table_of, text_of
from edgeopt.refusals import sentence
from edgeopt.service.config.importing import Imported, Outcome, Request, planned_import
from edgeopt.web.views.labels import OF_A_TOOL, labelled
from edgeopt.web.views.units import Units
from edgeopt.web.workbench.saving import ConfigText, check
from edgeopt.web.workbench.tool_list import figure
from edgeopt.web.workbench.uploads import Upload
from edgeopt.web.workbench.wording import for_the_page
from edgeopt.web.workbench.worker import Tell

_BIT = ".fctb"
_NOT_CHOSEN = "is not in ../Bit"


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
    units: Units

    def texts(self) -> tuple[ConfigText, ConfigText]:
        """Before and after, once it has run."""
        before, after = (path.read_bytes().decode() for path in self._kept)
        return ConfigText(self.request.config, before), ConfigText(self.request.config, after)

    @property
    def _kept(self) -> tuple[Path, Path]:
        return self.request.library.with_name("before"), self.request.library.with_name("after")

    def __call__(self, tell: Tell) -> dict[str, Any]:
        try:
            return self._preview(tell)
        except InputError as error:
            raise InputError(self._worded(str(error))) from error

    def _preview(self, tell: Tell) -> dict[str, Any]:
        tell("Reading the library", 0.4)
        is_chosen = self._point_at_bits()
        missing = [name for name, is_there in is_chosen.items() if not is_there]
        if missing and len(missing) == len(is_chosen):
            unchanged = ConfigText.read(self.request.config).text
            result, texts = Imported("FreeCAD", "mm", None, []), [unchanged, unchanged]
        else:
            result, *texts = planned_import(self.request)
        for path, text in zip(self._kept, texts, strict=True):
            path.write_bytes(text.encode())
        tell("Checking the configuration", 0.8)
        check(*self.texts())
        skipped = [sentence(f"{title}: {why}") for title, why in result.skipped]
        return {
            "format": result.format,
            "machine": result.machine,
            "has_changes": texts[0] != texts[1],
            "tools": list(map(self._about, result.tools)),
            "missing": missing,
            "skipped": [self._worded(each) for each in skipped if _NOT_CHOSEN not in each],
            "notes": list(map(self._worded, result.notes)),
        }

    def _point_at_bits(self) -> dict[str, bool]:
        """A FreeCAD library names its bits, and we have stored them under other names.

        Returns whether each was chosen.
        """
        library, is_chosen = self.request.library, {}
        if library.suffix != ".fctl":
            return {}
        stored = {name.casefold(): path.name for path, name in self.names.items()}
        document = json_in(read_bytes(library), library)
        listed = document.get("tools")
        require_few(len(listed := listed if isinstance(listed, list) else []), library)
        for item in map(table_of, listed):
            name = PureWindowsPath(text_of(item.get("path"))).name
            item["path"] = stored.get(name.casefold(), name)
            is_chosen[name or "one with no name"] = name.casefold() in stored
        library.write_text(json.dumps(document))
        return is_chosen

    def _worded(self, text: str) -> str:
        return for_the_page(labelled(text, self.units), self.names)

    def _about(self, outcome: Outcome) -> dict[str, Any]:
        draft, tool = outcome.draft, outcome.draft.tool
        return {
            "name": outcome.name,
            "status": outcome.status,
            "number": outcome.number,
            "description": draft.entry.description,
            "shape": f"{tool.type}, {self.units.text('diameter_mm', tool.diameter_mm)}",
            "assumed": [self._assumed(*pair) for pair in outcome.assumed.items()],
            "notes": list(map(self._worded, draft.entry.notes)),
        }

    def _assumed(self, key: str, value: Any) -> str:
        words = f"{OF_A_TOOL[key].lower()} {figure(key, value, self.units)} {self.units.unit(key)}"
        return words.strip().replace(" °", "°")
