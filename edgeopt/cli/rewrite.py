"""The run of `program`: plan, ask, plan again, and write."""

import sys
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

from edgeopt.cli import questions
from edgeopt.cli.common import print_json, say
from edgeopt.cli.program_file import text_of
from edgeopt.cli.programs import summary
from edgeopt.compute.process import Listing
from edgeopt.errors import InputError, about
from edgeopt.files import write_whole
from edgeopt.gcode.reading import Beside, Program
from edgeopt.plan.setup import Freedom
from edgeopt.resources import DEFAULT_CONFIG
from edgeopt.service.config.outputs import check_output, is_same_file
from edgeopt.service.jobs import Job, job_file_of, read_job
from edgeopt.service.preparing import prepared, read
from edgeopt.service.presets import Shop, shop_of
from edgeopt.service.rewriting import Read, Rewritten, rewritten, timed
from edgeopt.stock import StockDevice, save_stl
from edgeopt.stock.shapes import Solid
from edgeopt.units import INCH_MM
from edgeopt.web.views.units import Units, units_named


class Request(NamedTuple):
    file: Path
    config: Path | None
    options: Job
    freedom: Freedom
    block_skip: bool | None
    learned: bool
    may_ask: bool


class Outputs(NamedTuple):
    program: Path | None
    blocks: Path | None
    report: Path | None
    stock: Path | None

    @property
    def named(self) -> list[Path]:
        return [path for path in self if path]


def rewrite(
    request: Request, outputs: Outputs, as_json: bool, children: Listing[Any] | None
) -> None:
    job = read_job(request.file).under(request.options)
    _check_outputs(outputs, request, job)
    shop = shop_of(request.config, job, request.options.spindle)
    reader = _reader(request, outputs)
    result = _planned(request, reader, job, shop, children)
    if request.may_ask and result.questions:
        result = _after_asking(request, outputs, reader, job, shop, result)
    outcome, setup, notices, open_questions, timing_s = result
    is_inch = outcome.found.program.is_inch
    units = units_named(shop.file.units if shop.file else "inch" if is_inch else "mm")
    with timed(timing_s, "write"):
        _write(outputs, request.file, result, units)
    if as_json:
        more = {"questions": questions.documents(open_questions), "timing_s": timing_s}
        print_json(summary.document(outcome, setup, notices) | more)
        return
    summary.print_notes(notices, units)
    summary.print_outcome(outcome, setup, notices, units)
    questions.print_questions(open_questions, float(outcome.before.time_s.sum()))
    summary.print_grave(notices, units)
    names = ", ".join(map(str, outputs.named))
    say(f"Wrote {names}." if names else "Nothing is written without -o.")


def _reader(request: Request, outputs: Outputs) -> Read:
    """The files are opened once, so that every plan is of the same text."""
    data, beside = text_of(request.file), Beside(request.file)

    def reader(job: Job, shop: Shop) -> Program:
        with about(request.file):
            program = read(data, job, shop, request.block_skip, beside)
        if beside.files:
            _check_outputs(outputs, request, job, beside.files)
        return program

    return reader


def _planned(
    request: Request, reader: Read, job: Job, shop: Shop, children: Listing[Any] | None = None
) -> Rewritten:
    with closing(StockDevice(shop.config.file.optimizer.device[0], shared=children)) as device:
        device.prepare()
        tell = _Progress()
        return rewritten(reader, job, shop, request.freedom, device, tell, learned=request.learned)


def _after_asking(
    request: Request, outputs: Outputs, reader: Read, job: Job, shop: Shop, result: Rewritten
) -> Rewritten:
    from edgeopt.cli.asking import Interview

    def check(job: Job) -> None:
        _check_outputs(outputs, request, job)
        for notice in prepared(result.outcome.found.program, job, shop.under(job)).notices:
            is_new = notice.kind == "wrong_tool" and notice not in result.notices
            if is_new and (cause := notice.detail.partition(", so its blocks"))[1]:
                raise InputError(f"{cause[0].capitalize()}.")

    with closing(Interview(request.file, job, shop.names, check)) as interview:
        while interview.ask(result.questions, float(result.outcome.before.time_s.sum())):
            while True:
                try:
                    result = _planned(request, reader, interview.job, shop.under(interview.job))
                    break
                except InputError as error:
                    if not interview.correct(error):
                        raise
    return result


def _write(outputs: Outputs, file: Path, result: Rewritten, units: Units) -> None:
    outcome, left = result.outcome, result.outcome.found.left
    if outputs.named:
        say("Writing ...")
    if outputs.stock and (left is None or left.is_guess):
        raise InputError("--save-stock needs --stock, as a guess must not pass for a fact.")
    if outputs.stock and isinstance(left, Solid):
        raise InputError(f"Nothing was cut, so {outputs.stock} is not written.")
    if outputs.program:
        write_whole(outputs.program, outcome.written())
    if outputs.blocks:
        from edgeopt.cli.programs.table import write_blocks

        write_blocks(outcome, outputs.blocks)
    if outputs.report:
        from edgeopt.cli.programs.report import render_report

        write_whole(outputs.report, render_report(file.name, result, units))
    if outputs.stock and left and not isinstance(left, Solid):
        save_stl(left, outputs.stock, INCH_MM if outcome.found.program.is_inch else 1.0)


def _check_outputs(
    outputs: Outputs, request: Request, job: Job, called: Iterable[Path] = ()
) -> None:
    inputs = [request.file, job_file_of(request.file), *job.stock_files, *called]
    for place, path in enumerate(outputs.named):
        check_output(path, request.config or DEFAULT_CONFIG, inputs)
        if any(is_same_file(path, other) for other in outputs.named[:place]):
            raise InputError(f"{path} is named for two outputs. Give each a file of its own.")
        if path.is_dir() or not path.parent.is_dir():
            raise InputError(
                f"{path} cannot be written: it must be a file in a folder that exists."
            )


class _Progress:
    """Names each stage once. At a terminal, it also shows how far the work has come."""

    def __init__(self) -> None:
        self._words = ""

    def __call__(self, words: str, share: float) -> None:
        if words != self._words:
            say(f"{words} ...")
        elif sys.stderr.isatty():
            print(f"{share:4.0%}", end="\r", file=sys.stderr, flush=True)
        self._words = words
