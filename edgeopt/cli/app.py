"""The `edgeopt` command, and its exit statuses."""

import gc
import io
import logging
import os
import sys
from typing import Annotated

import typer

from edgeopt import __version__
from edgeopt.cli import (
    bridge,
    hardware,
    history,
    lobes,
    materials,
    models,
    optimize,
    program,
    records,
    replay,
    serve,
    simulation,
    starting,
    tell,
    tools,
    users,
)
from edgeopt.cli.common import say
from edgeopt.errors import DeviceError, InputError, ModelError

_WRONG_PATHS = FileNotFoundError, FileExistsError, IsADirectoryError, NotADirectoryError

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,  # importing rich would take most of the time of --help
    context_settings={"max_content_width": 100},
)
for command in (
    simulation.demo,
    serve.run,
    serve.check,
    tell.tell,
    starting.init,
    starting.design,
    models.train,
    models.rollback,
    models.predict,
    optimize.optimize,
    program.program,
    lobes.lobes,
    materials.materials,
    history.sql,
    history.report,
    simulation.simulate,
    bridge.bridge,
    replay.replay,
    records.explain,
    records.backup,
    records.schema,
    hardware.devices,
    hardware.bench,
    hardware.build_fpga,
):
    app.command(short_help=(command.__doc__ or "").partition("\n")[0])(command)  # never cut short
app.add_typer(tools.commands, name="tools")
app.add_typer(users.commands, name="users")


@app.callback(invoke_without_command=True)
def _options(version: Annotated[bool, typer.Option("--version")] = False) -> None:
    """The best safe spindle speed and feed for CNC machines."""
    if version:
        print(__version__)
        raise typer.Exit


def main() -> None:
    # Our matrices are small, and idle threads of BLAS spin on the cores that kernels need.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.set_threshold(20_000)  # imports make many objects, and next to no garbage
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # labels may not fit the locale
    logging.basicConfig(format="%(levelname)s %(message)s", level=logging.WARNING)
    try:
        app(prog_name="edgeopt")
    except InputError as error:
        say(str(error))
        sys.exit(2)
    except OSError as error:
        say(f"{error.filename}: {error.strerror}." if error.filename else str(error))
        sys.exit(2 if isinstance(error, _WRONG_PATHS) else 1)
    except (DeviceError, ModelError) as error:
        say(str(error))
        sys.exit(1)
