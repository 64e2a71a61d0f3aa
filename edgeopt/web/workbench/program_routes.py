"""The routes by which a program is uploaded, optimised, downloaded and handed over."""

import json
import logging
from dataclasses import replace
from functools import partial
from io import BytesIO
from pathlib import PureWindowsPath
from typing import Any, Literal

from flask import Response, abort, render_template, request, send_file

from edgeopt.cutting.shop import Spindle
from edgeopt.errors import InputError, suggest
from edgeopt.plan.setup import Freedom
from edgeopt.service.config.reading import read_toml
from edgeopt.service.config.schema import ConfigFile
from edgeopt.service.jobs import Job, checked_job
from edgeopt.settings import Name
from edgeopt.stock.tolerance import USUAL_TOLERANCE_MM
from edgeopt.units import INCH_MM
from edgeopt.web.access import MOST_UPLOAD_BYTES
from edgeopt.web.site import Site
from edgeopt.web.views.labels import in_words
from edgeopt.web.workbench import handover
from edgeopt.web.workbench.optimising import Optimising
from edgeopt.web.workbench.prefill import ProgramOnMachine, measure_model, prefill
from edgeopt.web.workbench.requests import Body, body, config_of, who
from edgeopt.web.workbench.saving import why_read_only
from edgeopt.web.workbench.uploads import Upload, Uploads, plain_name
from edgeopt.web.workbench.wording import for_the_page

log = logging.getLogger(__name__)

_PROGRAM, _STOCK = "program", "stock.stl"


class _Reading(Body):
    machine: Name
    units: Literal["mm", "inch"] | None = None


class _RequestedFeeds(_Reading):
    stock: tuple[float, ...] | None = None
    bar: tuple[float, ...] | None = None
    stl: bool = False
    material: Name | None = None
    tools: dict[Name, Name | dict[str, Any]] = {}  # noqa: RUF012
    stock_tolerance_mm: float | None = None
    stock_alone: bool = False
    turn_over: str | None = None
    shift: tuple[float, ...] | None = None
    same_part: list[str] = []  # noqa: RUF012
    set_ups: dict[str, dict[str, Any]] = {}  # noqa: RUF012
    harmless_codes: list[str] = []  # noqa: RUF012
    spindle: Spindle | None = None
    spindle_rpm: float | None = None
    machine_rate_per_h: float | None = None
    edge_price: float | None = None
    tool_change_min: float | None = None
    tool_change_s: float | None = None
    learned: bool = False
    keep_speed: bool = False
    keep_moves: bool = False
    allow_more_force: bool = False
    keep_to_handbook: bool = False


class _Handing(Body):
    run: int
    name: str
    replace: bool = False


class ProgramRoutes:
    def __init__(self, site: Site, uploads: Uploads) -> None:
        self._site, self._uploads = site, uploads

    def programs(self) -> str:
        config = config_of(self._site)
        folders = {name: each.programs for name, each in config.file.machines.items()}
        troubles = {
            folder: why_read_only(config.resolve(folder), is_folder=True)
            for folder in filter(None, set(folders.values()))
        }
        machines = {
            name: troubles[folder] if folder else f"[machines.{name}] names no folder of programs."
            for name, folder in folders.items()
        }
        return render_template(
            "workbench/programs.html",
            shop=config,
            machines=machines,
            most_bytes=MOST_UPLOAD_BYTES,
            unit_mm=INCH_MM if self._site.units().is_inch else 1,
            usual_tolerance_mm=USUAL_TOLERANCE_MM,
        )

    def upload(self) -> dict[str, Any]:
        upload = self._uploads.new("program", who())
        upload.keep(_PROGRAM, _file_name(), request.stream)
        return upload.status() | {"name": _name_of(upload)}

    def upload_stock(self, id: str) -> dict[str, Any]:
        upload = self._uploads.find(id, who(), "program")
        with self._uploads.lock:  # the last result was for another stock
            self._uploads.stop(upload)
            upload.task = None
        path = upload.keep(_STOCK, _file_name(), request.stream)
        return self._uploads.begin(upload, partial(measure_model, path))

    def upload_job(self, id: str) -> dict[str, Any]:
        """Its keys only fill the form. A file that it names is never opened."""
        upload = self._uploads.find(id, who(), "program")
        path = upload.keep("job.toml", _file_name(), request.stream)
        try:
            return checked_job(read_toml(path), f"{path}: ").model_dump(mode="json")
        except InputError as error:
            raise InputError(for_the_page(str(error), upload.names)) from error

    def read(self, id: str) -> dict[str, Any]:
        upload, asked = self._uploads.find(id, who(), "program"), body(_Reading)
        given, job = self._on(upload, asked.machine), Job(units=asked.units)
        return self._uploads.begin(upload, partial(prefill, given, job=job))

    def optimise(self, id: str) -> dict[str, Any]:
        upload, requested = self._uploads.find(id, who(), "program"), body(_RequestedFeeds)
        given = self._on(upload, requested.machine)
        keys = requested.model_dump(include=Job.model_fields.keys() - {"machine"})
        if self._job(keys).stock_files:
            raise InputError(
                "This page takes an STL file only for the first set-up. Use the command line."
            )
        if requested.stl:
            if requested.stock or not (upload.folder / _STOCK).exists():
                raise InputError("For a stock from an STL file, choose that file, and no box.")
            keys["stock"] = upload.folder / _STOCK
        job = self._job(keys)
        freedom = Freedom(**requested.model_dump(include=set(Freedom._fields)))
        return self._uploads.begin(upload, Optimising(given, job, freedom, requested.learned))

    def lines(self, id: str) -> dict[str, Any]:
        upload = self._uploads.find(id, who(), "program")
        with self._uploads.lock:
            work = _done(upload, request.args.get("run", type=int))
            try:
                return work.comparison.around(request.args.get("line", 0, type=int))
            except InputError as error:
                abort(400, str(error))

    def download(self, id: str) -> Response:
        upload = self._uploads.find(id, who(), "program")
        work = _optimised(upload, request.args.get("run", type=int))
        return _attachment(work.output, request.args.get("name") or _name_of(upload))

    def download_job(self, id: str) -> Response:
        upload = self._uploads.find(id, who(), "program")
        work = _optimised(upload, request.args.get("run", type=int))
        name = request.args.get("name") or _name_of(upload)
        return _attachment(BytesIO(handover.job_text(work.job, name).encode()), f"{name}.toml")

    def hand_over(self, id: str) -> dict[str, Any]:
        upload = self._uploads.find(id, who(), "program")
        asked, config = body(_Handing), config_of(self._site)
        with self._uploads.lock:
            work = _optimised(upload, asked.run)
            assert upload.task  # or there would be no work
            numbers = json.loads(upload.task.result)["tool_numbers"]
            machine = work.given.machine
            if _basis(work.given.file, machine) != _basis(config.file, machine):
                raise InputError("The tools or the machine have changed since. Optimise it again.")
            if not (named := config.file.machines[machine].programs):
                raise InputError(f"[machines.{machine}] names no folder of programs.")
            if why := why_read_only(folder := config.resolve(named), is_folder=True):
                abort(403, f"Nothing was handed over. {why}")
            written, is_new = handover.hand_over(
                work.output, work.job, folder, asked.name, config.path, replace=asked.replace
            )
        how = ", with leave to replace" * asked.replace
        if is_new:
            log.info("%s handed %r to the folder of %s%s", who(), asked.name, machine, how)
        listed = config.file.machines[machine].tools
        cautions = [
            *handover.missing_tools(numbers, work.job, listed),
            *handover.other_tools(work.job, listed),
            *handover.rivals(folder, asked.name),
        ]
        return {"written": written, "cautions": cautions}

    def _job(self, keys: dict[str, Any]) -> Job:
        try:
            return checked_job(keys, "")
        except InputError as error:
            raise InputError(in_words(str(error), self._site.units())) from error

    def _on(self, upload: Upload, machine: str) -> ProgramOnMachine:
        config = config_of(self._site)
        if machine not in config.machines:
            hint = suggest(machine, config.machines)
            raise InputError(f'There is no machine "{machine}". {hint}')
        return ProgramOnMachine(upload.folder / _PROGRAM, config.path, config.file, machine)


def _done(upload: Upload, run: int | None) -> Optimising:
    """`run` makes sure that it is the result that the user has seen."""
    task, is_seen = upload.task, run in (None, upload.run)
    if not (task and task.state == "done" and isinstance(task.work, Optimising) and is_seen):
        abort(404, "There is no such result, or no longer. Optimise the program again.")
    return task.work


def _optimised(upload: Upload, run: int | None) -> Optimising:
    """Its job names the material, so that it stays true when the machine goes on to another."""
    work = _done(upload, run)
    assert upload.task  # or there would be no work
    material = work.job.material or json.loads(upload.task.result)["material"]
    return replace(work, job=work.job.model_copy(update={"material": material}))


def _file_name() -> str:
    return PureWindowsPath(request.args.get("name", "")).name


def _name_of(upload: Upload) -> str:
    return upload.names[upload.folder / _PROGRAM]


def _attachment(content: Any, name: str) -> Response:
    name = plain_name(name)
    return send_file(content, "application/octet-stream", True, name, conditional=False, etag=False)


def _basis(file: ConfigFile, machine: str) -> dict[str, Any]:
    """All of the configuration that a result rests on."""
    shared = file.model_dump(include={"units", "materials", "tools", "recipes"})
    return shared | {"machine": file.model_dump(include={"machines": {machine}})}
