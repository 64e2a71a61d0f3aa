"""`tell`: a command for a machine of the running service."""

import getpass
import socket
import time
import uuid
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from edgeopt.cli.common import (
    ConfigOption,
    JsonOption,
    SetOption,
    parse_values,
    print_json,
    require_machine,
    say,
)
from edgeopt.errors import InputError
from edgeopt.resources import DEFAULT_CONFIG

if TYPE_CHECKING:
    from edgeopt.connect.mqtt.broker import Broker

_BROKER_WITHIN_S, _SERVICE_WITHIN_S = 10.0, 3.0
_WORDS = "chatter, undo_chatter, new_edge, measure, withdraw, pause, resume, teach or clear."


def tell(
    machine: Annotated[str, typer.Argument(help="A name under [machines].")],
    command: Annotated[str, typer.Argument(help=_WORDS)],
    tool: Annotated[str | None, typer.Option(help="Default: the one in the spindle.")] = None,
    values: SetOption = None,
    confirmed: Annotated[
        bool, typer.Option("--confirmed", help="Take a measurement that is far from the expected.")
    ] = False,
    entry: Annotated[
        str | None, typer.Option(help="The measurement to withdraw. Default: the tool's last.")
    ] = None,
    config: ConfigOption = DEFAULT_CONFIG,
    as_json: JsonOption = False,
) -> None:
    """Give a command to a machine of the running service. --set takes its values."""
    from edgeopt.connect.commands import REFUSED, UNCONFIRMED, Command
    from edgeopt.connect.messages import validate
    from edgeopt.connect.mqtt.broker import broker_of
    from edgeopt.connect.mqtt.topics import Topics
    from edgeopt.refusals import sentence
    from edgeopt.service.config.loader import store_of
    from edgeopt.service.config.reading import read_config_file
    from edgeopt.web.views.labels import in_words
    from edgeopt.web.views.units import units_named

    file = read_config_file(config)
    require_machine(config, machine, file.machines)
    who = f"{getpass.getuser()}@{socket.gethostname()}"
    sender: dict[str, object] = {"tool": tool, "who": who, "via": "cli", "id": uuid.uuid4().hex}
    sender |= {"confirmed": confirmed or None, "entry": entry}
    fields, units = parse_values(values, Command.model_fields), units_named(file.units)
    try:
        message = validate(Command, {**fields, "command": command, **sender})
    except InputError as error:
        raise InputError(in_words(sentence(error), units)) from error
    text = message.model_dump_json(exclude_none=True)
    _publish(broker_of(file.mqtt, config), Topics(file.mqtt.prefix).of(machine, "command"), text)
    outcome = _outcome(store_of(config, file), machine, text)
    if outcome and outcome.startswith(REFUSED):
        asks = outcome.startswith(UNCONFIRMED)
        raise InputError(in_words(outcome, units) + " If it is right, add --confirmed." * asks)
    if outcome is None:
        say("The broker has the command, but the service has not recorded it yet. Is it running?")
    if as_json:
        print_json({"machine": machine, "command": message.command, "outcome": outcome})
    elif outcome:
        print(in_words(outcome, units))


def _publish(broker: "Broker", topic: str, text: str) -> None:
    client, place = broker.client(), f"{broker.host}:{broker.port}"
    try:
        client.connect(broker.host, broker.port)
    except OSError as error:
        raise OSError(f"No MQTT broker answers at {place}: {error}.") from error
    sent, until_s = client.publish(topic, text, qos=1), time.monotonic() + _BROKER_WITHIN_S
    while not client.loop(0.1) and not sent.is_published() and time.monotonic() < until_s:
        pass
    is_taken = sent.is_published()
    client.disconnect()
    if not is_taken:
        raise OSError(f"The broker at {place} did not take the command. Check [mqtt]'s login.")


def _outcome(store: Path | str, machine: str, text: str) -> str | None:
    from sqlalchemy import select

    from edgeopt.history.store import tables
    from edgeopt.history.store.database import reading

    known, until_s = tables.commands.c, time.monotonic() + _SERVICE_WITHIN_S
    query = select(known.outcome).where(known.machine == machine, known.payload == text)
    while time.monotonic() < until_s:
        try:
            with reading(store, [tables.commands]) as connection:
                if outcome := connection.scalar(query):
                    return str(outcome)
        except InputError:  # the history is on another box, or not ours to read
            return None
        time.sleep(0.05)
    return None
