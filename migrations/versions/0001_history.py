"""Creates the history: messages in, recommendations out, and what is known of each tool."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def _required(*names: str) -> list[sa.Column[Any]]:
    return [sa.Column(name, sa.Text, nullable=False) for name in names]


def _optional(kind: Any, *names: str) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind) for name in names]


def _create_log(name: str, *columns: sa.Column[Any], key: Any = sa.Integer) -> None:
    op.create_table(name, sa.Column("id", key, primary_key=True), *columns, *_required("payload"))


def upgrade() -> None:
    _create_log(
        "telemetry",
        *_required("machine", "ts", "received_at", "state"),
        *_optional(sa.Text, "tool"),
        *_optional(sa.Float, "n_rpm", "f_mm_min"),
    )
    _create_log("contexts", *_required("machine", "ts"), *_optional(sa.Text, "tool"))
    _create_log(
        "measurements",
        *_required("machine", "ts"),
        *_optional(sa.Text, "tool"),
        *_required("name"),
        sa.Column("value", sa.Float, nullable=False),
    )
    _create_log(
        "recommendations",
        *_required("machine", "ts"),
        *_optional(sa.Text, "tool"),
        *_required("status"),
        *_optional(sa.Text, "reason"),
        *_optional(sa.Float, "n_rpm", "f_mm_min", "gain_percent"),
        *_optional(sa.Text, "model"),
        *_optional(sa.Boolean, "applied"),
        key=sa.Text,
    )
    _create_log("rejected", *_required("ts", "topic", "reason"))
    op.create_table(
        "given_values",
        *_required("machine", "tool", "name"),
        *_optional(sa.Float, "value"),
        *_optional(sa.Text, "label"),
        *_required("ts"),
        sa.PrimaryKeyConstraint("machine", "tool", "name"),
    )
    op.create_table(
        "tool_memories",
        *_required("machine", "tool", "memory", "ts"),
        sa.PrimaryKeyConstraint("machine", "tool"),
    )
    op.create_table(
        "observations",
        sa.Column("id", sa.Integer, primary_key=True),
        *_required("machine", "ts", "tool", "recipe", "name", "inputs"),
        *(sa.Column(name, sa.Float, nullable=False) for name in ("measured", "predicted")),
    )
    op.create_index("observations_by_recipe", "observations", ["recipe"])
    for table in ("telemetry", "measurements", "recommendations"):
        op.create_index(f"{table}_by_machine", table, ["machine", "ts"])
