"""The current schema. migrations/ builds it, and a test holds the two together."""

from typing import Any, NamedTuple

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Float,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    text,
)

MAX_REJECTED_PAYLOAD_BYTES = 4096

_COUNTER = BigInteger().with_variant(Integer, "sqlite")
_HAS_ENTRY = text("entry IS NOT NULL")

metadata, views = MetaData(), MetaData()


class Packed(NamedTuple):
    """The table behind a view, and the columns whose JSON it holds as a shape and numbers."""

    table: Table
    texts: tuple[str, ...]


PACKED: dict[Table, Packed] = {}


def _packed(name: str, stored_as: str, texts: tuple[str, ...], *parts: Any) -> Table:
    """Returns the view. It is what is read, and what a new row names."""
    view = Table(name, views, *(Column(c.name, c.type) for c in parts if isinstance(c, Column)))
    kinds = {"shape": BigInteger, "numbers": LargeBinary}
    more: list[Column[Any]] = [Column(f"{t}_{end}", kinds[end]) for t in texts for end in kinds]
    PACKED[view] = Packed(Table(stored_as, metadata, *parts, *more), texts)
    return view


def stored(table: Table) -> Table:
    """Where its rows are written and deleted."""
    return PACKED[table].table if table in PACKED else table


shapes = Table(
    "shapes",
    metadata,
    Column("id", _COUNTER, primary_key=True, autoincrement=False),
    *(Column(name, Text, nullable=False) for name in ("kind", "machine", "day", "ts", "parts")),
)

telemetry = _packed(
    "telemetry",
    "telemetry_rows",
    ("payload",),
    Column("id", _COUNTER, primary_key=True),
    Column("machine", Text, nullable=False),
    Column("ts", Text, nullable=False),
    Column("received_at", Text, nullable=False),
    Column("state", Text, nullable=False),
    Column("tool", Text),
    Column("n_rpm", Float),
    Column("f_mm_min", Float),
    Column("payload", Text, nullable=False),
    Index("telemetry_by_machine", "machine", "ts"),
)

contexts = Table(
    "contexts",
    metadata,
    Column("id", _COUNTER, primary_key=True),
    Column("machine", Text, nullable=False),
    Column("ts", Text, nullable=False),
    Column("tool", Text),
    Column("payload", Text, nullable=False),
)

given_values = Table(
    "given_values",
    metadata,
    Column("machine", Text, primary_key=True),
    Column("tool", Text, primary_key=True),
    Column("name", Text, primary_key=True),
    Column("value", Float),
    Column("label", Text),
    Column("ts", Text, nullable=False),
    Column("source", Text),
    Column("program", Text),
    Column("recipe_value", Text),
)

tool_memories = Table(
    "tool_memories",
    metadata,
    Column("machine", Text, primary_key=True),
    Column("tool", Text, primary_key=True),
    Column("memory", Text, nullable=False),
    Column("ts", Text, nullable=False),
)

profiles = Table(
    "profiles",
    metadata,
    Column("machine", Text, primary_key=True),
    Column("program", Text, primary_key=True),
    Column("ts", Text, nullable=False),
    Column("samples", Text),  # null once it is forgotten
)

machine_memories = Table(
    "machine_memories",
    metadata,
    Column("machine", Text, primary_key=True),
    Column("name", Text, primary_key=True),
    Column("ts", Text, nullable=False),
    Column("value", Text),
)

commands = Table(
    "commands",
    metadata,
    Column("id", Text, primary_key=True),
    Column("ts", Text, nullable=False),
    Column("machine", Text, nullable=False),
    Column("tool", Text),
    Column("command", Text, nullable=False),
    *(Column(name, Text) for name in ("who", "via", "payload", "outcome")),
    Index("commands_by_machine", "machine", "ts"),
)

observations = _packed(
    "observations",
    "observation_rows",
    ("inputs",),
    Column("id", _COUNTER, primary_key=True),
    Column("machine", Text, nullable=False),
    Column("ts", Text, nullable=False),
    Column("tool", Text, nullable=False),
    Column("recipe", Text, nullable=False),
    Column("name", Text, nullable=False),
    Column("inputs", Text, nullable=False),
    Column("measured", Float, nullable=False),
    Column("predicted", Float, nullable=False),
    Column("entry", Text),  # of the measurement, if it was one
    Index("observations_by_recipe", "recipe"),
    Index("observations_by_entry", "entry", sqlite_where=_HAS_ENTRY, postgresql_where=_HAS_ENTRY),
)

measurements = Table(
    "measurements",
    metadata,
    Column("id", _COUNTER, primary_key=True),
    Column("machine", Text, nullable=False),
    Column("ts", Text, nullable=False),
    Column("tool", Text),
    Column("name", Text, nullable=False),
    Column("value", Float, nullable=False),
    Column("payload", Text, nullable=False),
    Column("entry", Text),  # shared by the values of one message or command
    Column("withdrawn", Text),
    Index("measurements_by_machine", "machine", "ts"),
)

recommendations = _packed(
    "recommendations",
    "recommendation_rows",
    ("payload", "inputs"),
    Column("id", Text, primary_key=True),
    Column("machine", Text, nullable=False),
    Column("ts", Text, nullable=False),
    Column("tool", Text),
    Column("status", Text, nullable=False),
    Column("reason", Text),
    Column("n_rpm", Float),
    Column("f_mm_min", Float),
    Column("gain_percent", Float),
    Column("model", Text),
    Column("applied", Boolean),
    Column("payload", Text, nullable=False),
    Column("setup", Text),
    Column("inputs", Text),
    Index("recommendations_by_machine", "machine", "ts"),
    Index("recommendations_by_time", "ts"),
)

rejected = Table(
    "rejected",
    metadata,
    Column("id", _COUNTER, primary_key=True),
    Column("ts", Text, nullable=False),
    Column("topic", Text, nullable=False),
    Column("reason", Text, nullable=False),
    Column("payload", Text, nullable=False),
)

alarms = Table(
    "alarms",
    metadata,
    Column("id", _COUNTER, primary_key=True),
    Column("machine", Text, nullable=False),
    Column("ts", Text, nullable=False),
    Column("tool", Text),
    Column("alarm", Text, nullable=False),
    Column("active", Boolean, nullable=False),
    Column("payload", Text, nullable=False),
    Index("alarms_by_machine", "machine", "ts"),
)

machines = Table(
    "machines",
    metadata,
    Column("machine", Text, primary_key=True),
    Column("box", Text),
)

# A recommendation names its setup, and a setup its model: together they can rerun it.
setups = Table(
    "setups",
    metadata,
    Column("id", Text, primary_key=True),
    Column("model", Text, nullable=False),
    Column("settings", Text, nullable=False),
)

models = Table(
    "models",
    metadata,
    Column("id", Text, primary_key=True),
    Column("graph", LargeBinary, nullable=False),
)

receipts = Table(
    "receipts",
    metadata,
    Column("client_id", Text, primary_key=True),
    Column("number", BigInteger, primary_key=True, autoincrement=False),
    Column("entries", LargeBinary, nullable=False),
    sqlite_with_rowid=False,
)


def _roll_up(name: str, keys: list[str], counts: list[str], sums: list[str]) -> Table:
    """A row for each minute. It is written with the raw rows, and outlives them."""
    return Table(
        name,
        metadata,
        *(Column(key, Text, primary_key=True) for key in ("minute", "machine", *keys)),
        *(Column(count, Integer, nullable=False) for count in counts),
        *(Column(total, Float, nullable=False) for total in sums),
        sqlite_with_rowid=False,
    )


SPENT = ("cutting_s", "total_s", "cost", "energy_kwh")
SAVINGS = [kind + name for kind in ("", "saved_", "could_save_") for name in SPENT]

telemetry_minutes = _roll_up(
    "telemetry_minutes", ["tool"], ["messages", "cutting_messages"], ["n_rpm_sum", "f_mm_min_sum"]
)
answer_minutes = _roll_up("answer_minutes", ["reason"], ["answers"], [])
cut_minutes = _roll_up("cut_minutes", ["tool"], [], SAVINGS)
prediction_minutes = _roll_up(
    "prediction_minutes",
    ["tool", "name"],
    ["comparisons"],
    ["measured_sum", "predicted_sum", "error_percent_sum"],
)

# "signal" stands for the load that a recipe watches, whatever its name.
CURVES = (
    *("n_rpm", "f_mm_min", "feed_override_percent", "wear_mm", "power_kw", "force_n"),
    *("torque_nm", "spindle_load_percent", "load_percent", "signal"),
)

telemetry_peaks = Table(
    "telemetry_peaks",
    metadata,
    Column("machine", Text, primary_key=True),
    Column("minutes", Integer, primary_key=True, autoincrement=False),
    Column("minute", Text, primary_key=True),
    *(Column(f"{end}_{name}", Float) for end in ("min", "max") for name in CURVES),
    sqlite_with_rowid=False,
)

STATE_TIMES = ("cutting_s", "rapid_s", "idle_s", "alarm_s")

state_times = Table(
    "state_times",
    metadata,
    Column("machine", Text, primary_key=True),
    Column("minutes", Integer, primary_key=True, autoincrement=False),
    Column("minute", Text, primary_key=True),
    *(Column(name, Float, nullable=False) for name in STATE_TIMES),
    sqlite_with_rowid=False,
)

program_runs = Table(
    "program_runs",
    metadata,
    Column("machine", Text, primary_key=True),
    Column("started", Text, primary_key=True),
    Column("program", Text, nullable=False),
    Column("ended", Text, nullable=False),
    Column("cycle_s", Float, nullable=False),
    Column("whole", Boolean, nullable=False),
    *(Column(name, Float, nullable=False) for name in SAVINGS),
    Column("progress", Text),
    Index("program_runs_by_time", "started"),
)

run_tools = Table(
    "run_tools",
    metadata,
    *(Column(key, Text, primary_key=True) for key in ("machine", "started", "tool")),
    *(Column(name, Float, nullable=False) for name in SAVINGS),
    sqlite_with_rowid=False,
)

run_loads = Table(
    "run_loads",
    metadata,
    *(Column(key, Text, primary_key=True) for key in ("machine", "started", "name")),
    Column("readings", Integer, nullable=False),
    *(Column(name, Float, nullable=False) for name in ("load_sum", "max_load")),
    sqlite_with_rowid=False,
)

# What becomes of a new row whose key is taken.
REPLACED = (
    given_values,
    tool_memories,
    machines,
    profiles,
    machine_memories,
    commands,
    program_runs,
    shapes,
)
KEPT = (setups, models)
# A column whose name begins with min_ or max_ keeps the least or the most. Any other is a sum.
ADDED_UP = (
    *(telemetry_minutes, answer_minutes, cut_minutes, prediction_minutes, telemetry_peaks),
    *(state_times, run_tools, run_loads),
)
# These are rescued from a damaged file.
REMEMBERED = (given_values, tool_memories, profiles, machine_memories)
