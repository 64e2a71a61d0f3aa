"""The names that benchmarks use, from this tree or from a checkout of 85b77d0 on PYTHONPATH."""

import os
import subprocess
import sys
from importlib import import_module
from importlib.util import find_spec

IS_RELEASED = find_spec("edgeopt.domain") is not None

# Where each name is now, and where it was then.
_PLACES = {
    "build_config": ("service.config.loader", "config.loader"),
    "ConfigFile": ("service.config.schema", "config.schema"),
    "Planner": ("search.planner", "decision.planner"),
    "DeviceChoice": ("search.pool", "devices.pool"),
    "Moment": ("control.clocks", "domain.clocks"),
    "Follower": ("connect.follower", "domain.follower"),
    "Overrides": ("cutting.overrides", "domain.follower"),
    "Hold": ("cutting.problem", "domain.problem"),
    "Decoder": ("service.ingest.decoder", "ingest.dispatch"),
    "Fleet": ("service.fleet", "ingest.fleet"),
    "GraphBuilder": ("models.builder", "model.builder"),
    "Description": ("models.loading", "model.loading"),
    "describe_model": ("models.loading", "model.loading"),
    "Delivery": ("connect.mqtt.connection", "mqtt.connection"),
    "Topics": ("connect.mqtt.topics", "mqtt.topics"),
    "Cycle": ("service.cycle", "service.cycle"),
    "Cut": ("sim.physics", "simulator.physics"),
    "turning": ("sim.physics", "simulator.physics"),
}


def __getattr__(name):
    if name not in _PLACES:
        raise AttributeError(name)
    module = import_module(f"edgeopt.{_PLACES[name][IS_RELEASED]}")
    return getattr(module, "Dispatch" if IS_RELEASED and name == "Decoder" else name)


def run_in(checkout, *arguments):
    """Runs this same benchmark on another checkout, and returns what it prints."""
    command = [sys.executable, sys.argv[0], *map(str, arguments)]
    return subprocess.check_output(
        command, env=os.environ | {"PYTHONPATH": str(checkout)}, text=True
    )
