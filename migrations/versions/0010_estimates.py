"""Gives each estimate in a tool's memory one mean, where a program's cuts had one of their own."""

import json
from contextlib import suppress
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0010"
down_revision = "0009"

_ENOUGH_READINGS = 4  # fewer were never believed


def upgrade() -> None:
    run = op.get_bind().execute
    update = "UPDATE tool_memories SET memory = :memory WHERE machine = :machine AND tool = :tool"
    for machine, tool, text in run(
        sa.text("SELECT machine, tool, memory FROM tool_memories")
    ).all():
        # One that is unreadable holds only its own machine.
        with suppress(ValueError, TypeError, KeyError, AttributeError):
            memory = json.dumps(_converted(json.loads(text)), separators=(",", ":"))
            run(sa.text(update), {"memory": memory, "machine": machine, "tool": tool})


def _converted(memory: dict[str, Any]) -> dict[str, Any]:
    for each in (*memory["biases"].values(), *memory["materials"].values()):
        known, readings = each.pop("known", 0.0), each.pop("known_readings", 0)
        if readings >= _ENOUGH_READINGS:
            each.update(mean=known, is_known=True, comparisons=each["comparisons"] + readings)
    return memory
