"""Gives each tool's memory every part that a memory now has."""

import json
from contextlib import suppress

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"

_EMPTY: dict[str, object] = {"wiring": None, "materials": {}, "last_cut": None, "journal": None}


def upgrade() -> None:
    run = op.get_bind().execute
    update = "UPDATE tool_memories SET memory = :memory WHERE machine = :machine AND tool = :tool"
    for machine, tool, text in run(
        sa.text("SELECT machine, tool, memory FROM tool_memories")
    ).all():
        with suppress(ValueError, TypeError):  # one that is unreadable holds only its own machine
            memory = json.dumps(_EMPTY | json.loads(text), separators=(",", ":"))
            run(sa.text(update), {"memory": memory, "machine": machine, "tool": tool})
