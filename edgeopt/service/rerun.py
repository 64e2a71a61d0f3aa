"""Runs a stored case again, with the model and the settings that it had."""

from dataclasses import replace
from typing import Any

from edgeopt.cutting.motion import Setting
from edgeopt.cutting.recommendation import HOST, recommendation
from edgeopt.errors import NoSuchDevice
from edgeopt.search.planner import Planner
from edgeopt.service.cases import Case

_COMPARED = ("status", "reason", *Setting._fields, "target")


def rerun(case: Case) -> dict[str, Any] | None:
    """On its own device where that is present. None if no search led to this answer."""
    message, _, config, problem = case
    if config is None or problem is None:
        return None
    [machine], choice = config.machines.values(), config.device_choice

    def answer_on(*selectors: str) -> dict[str, Any]:
        with Planner([machine], config.models, replace(choice, selectors=selectors)) as planner:
            [answer] = planner.answer([problem])
        again = recommendation(
            machine, message["tool"], answer, message["ts"], message["valid_until"], problem.given
        )
        return again | {"id": message["id"]}

    device = message["device"]
    try:
        return answer_on(*(choice.selectors if device in (None, "", HOST) else [device]))
    except NoSuchDevice:
        return answer_on("auto")


def differences(stored: dict[str, Any], again: dict[str, Any]) -> list[str]:
    return [key for key in _COMPARED if stored[key] != again[key]]
