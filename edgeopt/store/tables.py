"""The current schema. migrations/ builds it, and a test holds the two together."""

from sqlalchemy import Boolean, Column, Float, Index, Integer, MetaData, Table, Text

MAX_REJECTED_PAYLOAD_BYTES = 4096

metadata = MetaData()

telemetry = Table(
    "telemetry",
    metadata,
    Column("id", Integer, primary_key=True),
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
    Column("id", Integer, primary_key=True),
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
)

tool_memories = Table(
    "tool_memories",
    metadata,
    Column("machine", Text, primary_key=True),
    Column("tool", Text, primary_key=True),
    Column("memory", Text, nullable=False),
    Column("ts", Text, nullable=False),
)

observations = Table(
    "observations",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("machine", Text, nullable=False),
    Column("ts", Text, nullable=False),
    Column("tool", Text, nullable=False),
    Column("recipe", Text, nullable=False),
    Column("name", Text, nullable=False),
    Column("inputs", Text, nullable=False),
    Column("measured", Float, nullable=False),
    Column("predicted", Float, nullable=False),
    Index("observations_by_recipe", "recipe"),
)

measurements = Table(
    "measurements",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("machine", Text, nullable=False),
    Column("ts", Text, nullable=False),
    Column("tool", Text),
    Column("name", Text, nullable=False),
    Column("value", Float, nullable=False),
    Column("payload", Text, nullable=False),
    Index("measurements_by_machine", "machine", "ts"),
)

recommendations = Table(
    "recommendations",
    metadata,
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
    Index("recommendations_by_machine", "machine", "ts"),
)

rejected = Table(
    "rejected",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("ts", Text, nullable=False),
    Column("topic", Text, nullable=False),
    Column("reason", Text, nullable=False),
    Column("payload", Text, nullable=False),
)

# In these a new row replaces the one with its key.
LATEST_ONLY = (given_values, tool_memories)
