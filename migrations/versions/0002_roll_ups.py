"""Adds roll-ups, alarms, receipts against redelivery, and what it takes to rerun an answer."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

_SPENT = ("cutting_s", "total_s", "cost", "energy_kwh")
_SAVINGS = [kind + name for kind in ("", "saved_", "could_save_") for name in _SPENT]
_ROLL_UPS = {
    "telemetry_minutes": (
        ["tool"],
        ["messages", "cutting_messages"],
        ["n_rpm_sum", "f_mm_min_sum"],
    ),
    "answer_minutes": (["reason"], ["answers"], []),
    "cut_minutes": (["tool"], [], _SAVINGS),
    "prediction_minutes": (
        ["tool", "name"],
        ["comparisons"],
        ["measured_sum", "predicted_sum", "error_percent_sum"],
    ),
}
# Whether an override was ours cannot be told from these rows, so their savings stay 0.
_BACKFILL = f"""
INSERT INTO machines SELECT DISTINCT machine, NULL FROM recommendations;
INSERT INTO telemetry_minutes
    SELECT substr(received_at, 1, 16), machine, coalesce(tool, ''), count(*),
        sum(state = 'cutting'), total(iif(state = 'cutting', n_rpm, 0)),
        total(iif(state = 'cutting', f_mm_min, 0))
    FROM telemetry GROUP BY 1, 2, 3;
INSERT INTO answer_minutes
    SELECT substr(ts, 1, 16), machine, coalesce(reason, status), count(*)
    FROM recommendations GROUP BY 1, 2, 3;
INSERT INTO prediction_minutes
    SELECT substr(ts, 1, 16), machine, tool, name, count(*), total(measured), total(predicted),
        total(min(100 * abs(predicted / measured - 1), 1e6))
    FROM observations GROUP BY 1, 2, 3, 4;
INSERT INTO cut_minutes
    SELECT substr(received_at, 1, 16), machine, tool, total(gap_s), total(gap_s){", 0" * 10}
    FROM (
        SELECT received_at, machine, tool, state, min(5, 86400 * (
            julianday(lead(ts) OVER (PARTITION BY machine ORDER BY ts)) - julianday(ts))) AS gap_s
        FROM telemetry)
    WHERE state = 'cutting' AND tool IS NOT NULL GROUP BY 1, 2, 3
"""


def _text(name: str, *, is_key: bool = False) -> sa.Column[str]:
    return sa.Column(name, sa.Text, primary_key=is_key, nullable=False)


def upgrade() -> None:
    op.add_column("recommendations", sa.Column("setup", sa.Text))
    op.add_column("recommendations", sa.Column("inputs", sa.Text))
    op.create_index("recommendations_by_time", "recommendations", ["ts"])
    op.create_table(
        "alarms",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
        _text("machine"),
        _text("ts"),
        sa.Column("tool", sa.Text),
        _text("alarm"),
        sa.Column("active", sa.Boolean, nullable=False),
        _text("payload"),
    )
    op.create_index("alarms_by_machine", "alarms", ["machine", "ts"])
    op.create_table("machines", _text("machine", is_key=True), sa.Column("box", sa.Text))
    op.create_table("setups", _text("id", is_key=True), _text("model"), _text("settings"))
    op.create_table(
        "models", _text("id", is_key=True), sa.Column("graph", sa.LargeBinary, nullable=False)
    )
    op.create_table(
        "receipts",
        _text("client_id", is_key=True),
        sa.Column("number", sa.BigInteger, primary_key=True, autoincrement=False),
        sa.Column("entries", sa.LargeBinary, nullable=False),
        sqlite_with_rowid=False,
    )
    for name, (keys, counts, sums) in _ROLL_UPS.items():
        op.create_table(
            name,
            *(_text(key, is_key=True) for key in ("minute", "machine", *keys)),
            *(sa.Column(count, sa.Integer, nullable=False) for count in counts),
            *(sa.Column(total, sa.Float, nullable=False) for total in sums),
            sqlite_with_rowid=False,
        )
    if op.get_bind().dialect.name == "sqlite":
        for statement in _BACKFILL.split(";"):
            op.execute(statement)
        return
    # No PostgreSQL database has rows yet. Its 32-bit ids would last a busy plant five days.
    for name in ("telemetry", "contexts", "measurements", "observations", "rejected"):
        op.alter_column(name, "id", type_=sa.BigInteger)
        op.execute(f"ALTER SEQUENCE {name}_id_seq AS bigint")
