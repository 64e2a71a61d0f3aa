"""The routes by which tools are listed, edited, numbered and imported."""

import logging
from collections.abc import Callable
from contextlib import suppress
from functools import partial, wraps
from typing import Annotated, Any, Literal

from flask import abort, render_template, request
from pydantic import Field, StrictFloat, StrictStr

from edgeopt.errors import InputError
from edgeopt.importers.libraries.cells import amount_in, metric
from edgeopt.importers.libraries.entries import MAX_LIBRARY_BYTES
from edgeopt.service.config.importing import Request
from edgeopt.settings import Name
from edgeopt.web.site import Site
from edgeopt.web.views.labels import in_words
from edgeopt.web.workbench import saving, tool_edits
from edgeopt.web.workbench.requests import Body, body, config_of, who
from edgeopt.web.workbench.saving import ConfigText
from edgeopt.web.workbench.tool_import import Importing, keep_library
from edgeopt.web.workbench.tool_list import tool_list
from edgeopt.web.workbench.tool_uses import loss_without
from edgeopt.web.workbench.uploads import Uploads

log = logging.getLogger(__name__)

_STIFFNESS_KEYS = {"diameter_mm", "stickout_mm", "shank_mm", "flute_length_mm", "substrate"}


class _Naming(Body):
    """A name may hold any character, so it travels in the body and not in the address."""

    version: str
    name: Name
    anyway: bool = False


class _Editing(_Naming):
    keys: dict[str, StrictStr | StrictFloat | None]


class _Numbering(Body):
    version: str
    machine: Name
    numbers: Annotated[list[tuple[str, Name]], Field(max_length=1000)]


class _Hints(Body):
    machine: Name | None = None
    material: Name | None = None
    units: Literal["mm", "inch"] | None = None
    work_diameter: Name | None = None
    encoding: Annotated[str, Field(pattern=r"^[\w -]{1,40}$")] | None = None


def _saves(route: Callable[..., dict[str, Any]]) -> Callable[..., dict[str, Any]]:
    """It is carried out once, and is refused in the form's own words."""

    @wraps(route)
    def saving_route(self: "ToolRoutes", **arguments: str) -> dict[str, Any]:
        asked = who(), request.method, request.path, request.get_data()
        try:
            return saving.once(config_of(self._site).path, asked, partial(route, self, **arguments))
        except InputError as error:
            raise InputError(in_words(str(error), self._site.units())) from error

    return saving_route


class ToolRoutes:
    def __init__(self, site: Site, uploads: Uploads) -> None:
        self._site, self._uploads = site, uploads

    def tools(self) -> str:
        config = config_of(self._site)
        read_only = saving.why_read_only(config.path)
        return render_template(
            "workbench/tools.html", shop=config, read_only=read_only, most_bytes=MAX_LIBRARY_BYTES
        )

    def list_tools(self) -> dict[str, Any]:
        path = config_of(self._site).path
        return tool_list(ConfigText.read(path)) | {"read_only": saving.why_read_only(path)}

    @_saves
    def edit_tool(self) -> dict[str, Any]:
        asked, is_new = body(_Editing), request.method == "POST"
        before = self._as_seen(asked.version)
        after = tool_edits.with_tool(before, asked.name, asked.keys, is_new=is_new)
        if after != before and not asked.anyway:
            self._ask_about(before, after, asked)
        did = f"{'added' if is_new else 'edited'} the tool {asked.name!r}: {asked.keys!r}"
        saved = self._save(before, after, did)
        is_measured = {"modes", "tap_test"} & set(after.document()["tools"][asked.name])
        if is_measured and _STIFFNESS_KEYS & set(map(tool_edits.metric_key, asked.keys)):
            saved["cautions"].append(
                f"The modes of {asked.name} are still those measured before. If the tool itself "
                "has changed, tap it again: its stable speeds have moved."
            )
        return saved

    @_saves
    def remove_tool(self) -> dict[str, Any]:
        asked = body(_Naming)
        before = self._as_seen(asked.version)
        after = tool_edits.without_tool(before, asked.name)
        if not asked.anyway and (loss := loss_without(config_of(self._site), asked.name)):
            abort(428, loss)
        return self._save(before, after, f"removed the tool {asked.name!r}")

    @_saves
    def number_tools(self) -> dict[str, Any]:
        asked = body(_Numbering)
        before = self._as_seen(asked.version)
        after = tool_edits.with_numbers(before, asked.machine, asked.numbers)
        return self._save(before, after, f"gave {asked.machine} the tools {dict(asked.numbers)!r}")

    def upload_library(self) -> dict[str, Any]:
        hints, config = body(_Hints), config_of(self._site)
        work_mm = self._work_diameter_mm(hints.work_diameter) if hints.work_diameter else None
        upload = self._uploads.new("library", who())
        try:
            library = keep_library(upload, request.files.getlist("files"))
        except InputError:
            self._uploads.remove(upload)
            raise
        told = hints.machine, hints.material, hints.units, work_mm, hints.encoding
        importing = Importing(
            Request(library, config.path, *told), upload.names, self._site.units()
        )
        return self._uploads.begin(upload, importing)

    @_saves
    def save_library(self, id: str) -> dict[str, Any]:
        upload = self._uploads.find(id, who(), "library")
        task = upload.task
        if not (task and task.state == "done" and isinstance(task.work, Importing)):
            raise InputError("This library has not been read, so there is nothing to save.")
        name = upload.names[task.work.request.library]
        saved = self._save(*task.work.texts(), f"imported the tools of {name!r}")
        self._uploads.remove(upload)
        return saved

    def _work_diameter_mm(self, text: str) -> float:
        unit = self._site.units().unit("diameter_mm")
        with suppress(InputError):
            if (amount := amount_in(text, "work diameter")) and amount.number:
                return metric("diameter_mm", amount, unit)
        raise InputError(f'Work diameter is "{text:.40}", but must be a length above 0 {unit}.')

    def _ask_about(self, before: ConfigText, after: ConfigText, asked: _Editing) -> None:
        try:
            question = tool_edits.question_about(after, asked.name, asked.keys)
        except InputError:
            return  # saving refuses it
        if question:
            saving.check(before, after)  # no question about what would be refused anyway
            abort(428, in_words(question, self._site.units()))

    def _as_seen(self, version: str) -> ConfigText:
        now = ConfigText.read(config_of(self._site).path)
        if now.version != version:
            abort(409, saving.CHANGED_MEANWHILE)
        tool_list(now)  # a file that is no configuration is not edited
        return now

    def _save(self, before: ConfigText, after: ConfigText, did: str) -> dict[str, Any]:
        if after == before:
            return {"version": before.version, "backup": None, "cautions": []}
        backup, cautions = saving.save(before, after)
        log.info("%s %s. The old configuration is %s", who(), did, backup)
        if self._site.service:
            self._site.service.reload()
        cautions = list(map(self._site.units().detail, cautions))
        return {"version": after.version, "backup": backup.name, "cautions": cautions}
