"""The command line, over the [mqtt] section of a configuration file."""

import argparse
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from edgeopt.connect.linuxcnc.keys import BROKER_KEYS
from edgeopt.connect.mqtt.broker import Broker, broker_in
from edgeopt.connect.mqtt.topics import Topics
from edgeopt.errors import InputError, suggest
from edgeopt.importers.text import utf8_text


@dataclass(frozen=True)
class Options:
    action: str
    machine: str
    broker: Broker
    topics: Topics
    interval_s: float
    nml_file: Path | None


def parser() -> argparse.ArgumentParser:
    made = argparse.ArgumentParser(
        "edgeopt bridge", description="Connect LinuxCNC to edgeopt.", allow_abbrev=False
    )
    add = made.add_argument
    add("action", choices=("linuxcnc", "resume"), help="Run, or take over from the operator.")
    add("--machine", help="Its name in [machines]. Default: the only one in the file.")
    add("--config", "-c", type=Path, metavar="FILE", help="Take the broker from this file.")
    add("--interval-s", type=float, default=0.2, help="Between telemetry messages. Default: 0.2.")
    add("--nml-file", type=Path, help="Only if the INI file names one with other buffers.")
    for key, (kind, text) in BROKER_KEYS.items():
        how: dict[str, Any] = {"action": "store_true"} if kind is bool else {"type": kind}
        add(f"--{key.replace('_', '-')}", default=None, help=text, **how)
    return made


def read_options(arguments: Sequence[str]) -> Options:
    # Not parse_args: its message would repeat a password that was typed here by mistake.
    given, unknown = parser().parse_known_args(arguments)
    if unknown:
        raise InputError(f"There is no option {unknown[0].partition('=')[0]}. See --help.")
    values, machines = _read_file(given.config) if given.config else ({}, [])
    if given.password_file or given.password_env:
        values |= {"password_file": None, "password_env": None}
    values |= {key: value for key in BROKER_KEYS if (value := getattr(given, key)) is not None}
    machine = given.machine or (machines[0] if len(machines) == 1 else None)
    if machine is None:
        raise InputError("Name the machine with --machine.")
    if machines and machine not in machines:
        raise InputError(f'{given.config} has no machine "{machine}". {suggest(machine, machines)}')
    _check_topic("--machine", machine, "+#/")
    if not 0.02 <= given.interval_s <= 60:
        raise InputError("--interval-s must lie between 0.02 and 60.")
    if given.nml_file and not given.nml_file.is_file():
        raise InputError(f"--nml-file {given.nml_file} is no file.")
    broker, topics = _broker(values), _topics(values)
    return Options(given.action, machine, broker, topics, given.interval_s, given.nml_file)


def _read_file(path: Path) -> tuple[dict[str, Any], list[str]]:
    """The broker's keys and the machines' names. `edgeopt check` judges the rest."""
    try:
        document = tomllib.loads(utf8_text(path.read_bytes()))
    except (OSError, ValueError) as error:
        raise InputError(f"{path}: {getattr(error, 'strerror', error)}.") from None
    section, machines = document.get("mqtt", {}), document.get("machines", {})
    if not (isinstance(section, dict) and isinstance(machines, dict)):
        raise InputError(f"{path}: mqtt and machines must be tables.")
    values = {}
    for key, value in section.items():
        if key in ("client_id", "version"):
            continue  # the service's own
        if key not in BROKER_KEYS:
            raise InputError(f'{path}: [mqtt] has no key "{key}". {suggest(key, BROKER_KEYS)}')
        kind = BROKER_KEYS[key][0]
        if type(value) is not (str if kind is Path else kind):
            wanted = {int: "a whole number", bool: "true or false"}.get(kind, "text")
            raise InputError(f"{path}: [mqtt] {key} must be {wanted}.")
        values[key] = path.parent / str(value) if kind is Path else value
    return values, list(machines)


def _broker(values: dict[str, Any]) -> Broker:
    passwords = [key for key in ("password_file", "password_env") if values.get(key)]
    if len(passwords) > 1:
        raise InputError("Give password_file or password_env, not both.")
    if passwords and not values.get("username"):
        raise InputError("A password needs a username.")
    if values.get("key_file") and not values.get("cert_file"):
        raise InputError("key_file needs cert_file.")
    broker = broker_in(Path(), values.items())
    if not (broker.host and 1 <= broker.port <= 65535):
        raise InputError("The broker needs a host, and a port between 1 and 65535.")
    return broker


def _topics(values: dict[str, Any]) -> Topics:
    prefix, box = values.get("prefix", "edgeopt"), values.get("box")
    _check_topic("prefix", prefix, "+#")
    if box is not None:
        _check_topic("box", box, "+#/")
    return Topics(prefix, box)


def _check_topic(name: str, text: str, forbidden: str) -> None:
    if not text.isprintable() or set(text) & set(forbidden) or "" in text.split("/"):
        raise InputError(f'{name} "{text}" must suit an MQTT topic: none of {forbidden}, no gap.')
