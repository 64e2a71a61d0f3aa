"""Adds views for everyday questions. Each reads a roll-up, or a few rows through an index."""

from alembic import op

revision = "0003"
down_revision = "0002"

_TOMORROW = {
    "sqlite": "strftime('%Y-%m-%dT%H', 'now', '+1 day')",
    "postgresql": """to_char(now() AT TIME ZONE 'UTC' + interval '1 day', 'YYYY-MM-DD"T"HH24')""",
}
_SUMS = ", ".join(
    f"sum({kind}{name}) AS {kind}{name}"
    for kind in ("", "saved_", "could_save_")
    for name in ("cutting_s", "total_s", "cost", "energy_kwh")
)
_VIEWS = {
    # One message stamped far in the future must not stay the latest for ever. With `machine =`,
    # PostgreSQL would walk the index on time, past all rows since a retired machine's last.
    "latest_state": """
        SELECT m.machine, m.box, t.received_at, t.state, t.tool, t.n_rpm, t.f_mm_min,
            r.id AS recommendation_id, r.ts AS recommended_at, r.status, r.reason,
            r.n_rpm AS recommended_n_rpm, r.f_mm_min AS recommended_f_mm_min, r.gain_percent
        FROM machines m
        LEFT JOIN telemetry t ON t.id = (
            SELECT id FROM telemetry WHERE machine = m.machine AND ts < {tomorrow}
            ORDER BY ts DESC LIMIT 1)
        LEFT JOIN recommendations r ON r.id = (
            SELECT id FROM recommendations
            WHERE machine >= m.machine AND (machine, ts) < (m.machine, {tomorrow})
            ORDER BY machine DESC, ts DESC LIMIT 1)""",
    "tool_usage": """
        SELECT machine, tool, sum(cutting_s) / 60 AS cutting_min,
            sum(total_s - cutting_s) / 60 AS tool_change_min,
            sum(cost) AS cost, sum(energy_kwh) AS energy_kwh,
            min(minute) AS first_minute, max(minute) AS last_minute
        FROM cut_minutes GROUP BY machine, tool""",
    "holds_by_reason": """
        SELECT substr(minute, 1, 10) AS day, machine, reason, sum(answers) AS holds
        FROM answer_minutes WHERE reason <> 'recommend' GROUP BY 1, 2, 3""",
    "prediction_error": """
        SELECT substr(minute, 1, 10) AS day, machine, tool, name, sum(comparisons) AS comparisons,
            sum(measured_sum) / sum(comparisons) AS measured,
            sum(predicted_sum) / sum(comparisons) AS predicted,
            sum(error_percent_sum) / sum(comparisons) AS error_percent,
            100 * (sum(measured_sum) / nullif(sum(predicted_sum), 0) - 1) AS bias_percent
        FROM prediction_minutes GROUP BY 1, 2, 3, 4""",
    "savings_by_day": f"""
        SELECT substr(minute, 1, 10) AS day, machine, {_SUMS},
            100 * sum(saved_cutting_s) / nullif(sum(cutting_s + saved_cutting_s), 0)
                AS saved_percent
        FROM cut_minutes GROUP BY 1, 2""",
}


def upgrade() -> None:
    tomorrow = _TOMORROW[op.get_bind().dialect.name]
    for name, query in _VIEWS.items():
        op.execute(f"CREATE VIEW {name} AS {query.format(tomorrow=tomorrow)}")
