"""Lets a measurement be withdrawn, with all that was observed in it."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    op.add_column("measurements", sa.Column("entry", sa.Text))
    op.add_column("measurements", sa.Column("withdrawn", sa.Text))
    op.add_column("observations", sa.Column("entry", sa.Text))
    has_one = sa.text("entry IS NOT NULL")
    op.create_index(
        "observations_by_entry",
        "observations",
        ["entry"],
        sqlite_where=has_one,
        postgresql_where=has_one,
    )
