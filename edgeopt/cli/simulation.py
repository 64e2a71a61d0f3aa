"""`demo` and `simulate`."""

import math
import shlex
import tempfile
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from edgeopt.cli.common import JsonOption, print_json, say
from edgeopt.errors import InputError, suggest
from edgeopt.resources import DEFAULT_CONFIG
from edgeopt.service.config.outputs import check_output

if TYPE_CHECKING:
    from edgeopt.sim.session import Controllers

_DEMO_S, _WATCHED_DEMO_S = 20, 60


def demo(
    seconds: Annotated[
        float | None,
        typer.Option(min=1, help="How long the machines cut. Default: 20, or 60 with a browser."),
    ] = None,
    folder: Annotated[
        Path | None, typer.Option("--dir", help="Default: a new temporary one.")
    ] = None,
    listen: Annotated[
        str, typer.Option(metavar="HOST:PORT", help="The page's address. Port 0 takes a free one.")
    ] = "127.0.0.1:0",
    browser: Annotated[bool, typer.Option(help="Open the page, where there is a display.")] = True,
    as_json: JsonOption = False,
) -> None:
    """Run a broker, three simulated machines, the real service and its page."""
    from edgeopt.cli.demo.browser import has_display, open_page
    from edgeopt.cli.demo.run import run_demo
    from edgeopt.service.config.schema import WebSection

    try:
        WebSection(listen=listen)
    except ValueError:
        raise InputError(f'--listen "{listen}" must be HOST:PORT, as in 127.0.0.1:8080.') from None
    opens = browser and not as_json and has_display()
    lasts_s = seconds or (_WATCHED_DEMO_S if opens else _DEMO_S)

    def show(page: str) -> None:
        say(f"The page is at {page} for {lasts_s:g} s. Ctrl-C ends the demo sooner.")
        if opens:
            open_page(page)

    folder = folder or Path(tempfile.mkdtemp(prefix="edgeopt-demo-"))
    folder.mkdir(parents=True, exist_ok=True)
    _check_demo_files(folder)
    summary = run_demo(folder, listen, say, show, partial(_watch, seconds=lasts_s))
    if as_json:
        print_json(summary)
        return
    savings = summary["time_saved_percent_by_machine"].items()
    each = ", ".join(f"{name} {percent} %" for name, percent in savings)
    print(
        "\nBy the simulator's own physics, which the optimiser never sees:\n"
        "  Time saved:     {time_saved_percent} %, tool changes included\n"
        "                  {each}\n"
        "  Limits broken:  {limit_violations}\n"
        "  Chatter:        {chatter_minutes:g} min\n"
        "  Tools broken:   {tools_broken}\n"
        "Stored {telemetry_rows} telemetry rows and {recommendations} recommendations. Try:\n"
        '  edgeopt sql -c {file} "SELECT * FROM tool_usage"\n'
        "  edgeopt report -c {file} -o report.html\n"
        "  edgeopt run -c {file}\n"
        "The last serves this history at {page} until Ctrl-C. It will miss the broker.".format(
            each=each, file=shlex.quote(summary["config"]), **summary
        )
    )


def _check_demo_files(folder: Path) -> None:
    """A demo may replace an earlier demo's files, unless a shop has come to use them."""
    for path in folder.glob("demo-*"):
        check_output(path, folder / DEFAULT_CONFIG, is_model=".onnx" in path.suffixes)
    config = folder / "demo.toml"
    if config.is_file() and not config.read_bytes().startswith(b"# Written by `edgeopt demo`"):
        check_output(config)


def simulate(
    config: Annotated[
        Path | None, typer.Option("--config", "-c", help="Take the broker from this file.")
    ] = None,
    machines: Annotated[
        list[str] | None,
        typer.Option(
            "--machine",
            help="mill1, lathe1 or the pocket mill mill2, or NAME=mill1. Default: the first two.",
        ),
    ] = None,
    host: Annotated[str | None, typer.Option(help="Default: 127.0.0.1.")] = None,
    port: Annotated[int | None, typer.Option(min=1, max=65535, help="Default: 1883.")] = None,
    seconds: Annotated[float | None, typer.Option(min=0, help="Default: until Ctrl-C.")] = None,
    speed: Annotated[
        float, typer.Option(min=0.01, max=100, help="Machine time over real time.")
    ] = 1,
    wear_sensor: Annotated[bool, typer.Option(help="Report wear_mm.")] = True,
    hardness: Annotated[float, typer.Option(min=0.5, max=2, help="Scales the loads.")] = 1,
    follow_advice: Annotated[
        bool, typer.Option(help="Apply advice too, like an operator.")
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """Run a simulated milling machine and lathe against a broker."""
    from edgeopt.cli.demo.setup import POCKET_MILL, pocket_program
    from edgeopt.connect.mqtt.broker import broker_of
    from edgeopt.connect.mqtt.section import MqttSection
    from edgeopt.service.config.reading import read_config_file
    from edgeopt.sim import session
    from edgeopt.sim.controller import Controller
    from edgeopt.sim.passes import PassMachine
    from edgeopt.sim.physics import PLANTS
    from edgeopt.sim.pocket import PocketMill

    mqtt = read_config_file(config).mqtt if config else MqttSection()
    broker, known = broker_of(mqtt, config or Path()), [*PLANTS, POCKET_MILL]
    controllers: dict[str, Controller] = {}
    for seed, entry in enumerate(machines or PLANTS):
        name, _, plant = entry.partition("=")
        if (plant := plant or name) not in known or not name or set(name) & set("/+#"):
            raise InputError(
                f'--machine "{entry}" is no simulated machine. {suggest(plant, known)}'
            )
        machine = (
            PocketMill(pocket_program().read_text("ascii"), seed, hardness)
            if plant == POCKET_MILL
            else PassMachine(PLANTS[plant], seed, hardness, wear_sensor)
        )
        controllers[name] = Controller(machine, follow_advice)
    ticks = session.simulate(
        controllers, host or mqtt.host, port or mqtt.port, mqtt.prefix, speed, broker.client()
    )
    with closing(ticks):
        _watch(controllers, ticks, math.inf if seconds is None else seconds)
    tallies = {
        name: asdict(c.machine.tally)
        | {"time_saved_percent": round(c.machine.tally.time_saved_percent, 1)}
        for name, c in controllers.items()
    }
    if as_json:
        print_json(tallies)
        return
    for name, tally in tallies.items():
        print(
            f"{name}: {tally['time_saved_percent']} % saved, "
            f"{tally['limit_violations']} limits broken, "
            f"{tally['chatter_minutes']:.2g} min of chatter, {tally['tools_broken']} tools broken"
        )


def _watch(controllers: "Controllers", ticks: Iterator[float], seconds: float) -> None:
    """Redraws in place on a terminal, and prints every two seconds to a log."""
    from rich.console import Console
    from rich.live import Live
    from rich.text import Text

    console, printed_at = Console(stderr=True), 0.0
    with Live(console=console, redirect_stdout=False) as live, suppress(KeyboardInterrupt):
        for elapsed in ticks:
            lines = "\n".join(
                f"{elapsed:3.0f} s  {name:6}  {c.machine.status}  "
                f"saved {c.machine.tally.time_saved_percent:4.1f} %  {c.note}"
                for name, c in controllers.items()
            )
            if console.is_terminal:
                live.update(Text(lines))
            elif elapsed >= printed_at + 2:
                printed_at += 2
                say(lines)
            if elapsed >= seconds:
                break
