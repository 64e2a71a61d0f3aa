"""Lets the bulky tables hold their JSON packed, behind views with the names that they had.

No row is rewritten, so it takes no time and next to no room.
"""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"

_PACKED = {
    "telemetry": ("telemetry_rows", ["payload"]),
    "recommendations": ("recommendation_rows", ["payload", "inputs"]),
    "observations": ("observation_rows", ["inputs"]),
}
# edgeopt/history/store/packing.py explains the form. Any client of the database can run these.
_UNPACKED = {
    "sqlite": """(
        SELECT group_concat(json_extract(shapes.parts, '$[' || run.key || ']') || run.value, '')
        FROM shapes CROSS JOIN json_each('["' || replace(replace(replace(
            hex(stored.{0}_numbers), 'A', '.'), 'B', '-'), 'C', '","') || '"]') AS run
        WHERE shapes.id = stored.{0}_shape)""",
    "postgresql": """(
        SELECT format(shapes.parts, VARIADIC string_to_array(
            translate(encode(stored.{0}_numbers, 'hex'), 'ab', '.-'), 'c'))
        FROM shapes WHERE shapes.id = stored.{0}_shape)""",
}
_VIEWS_ON_THEM = """
    SELECT DISTINCT CAST(CAST(v.oid AS regclass) AS text), pg_get_viewdef(v.oid)
    FROM pg_depend d JOIN pg_rewrite r ON r.oid = d.objid JOIN pg_class v ON v.oid = r.ev_class
    WHERE d.refobjid IN ('telemetry'::regclass, 'recommendations'::regclass,
        'observations'::regclass) AND v.relkind = 'v' AND pg_has_role(v.relowner, 'USAGE')"""
_GRANTS = """
    SELECT 'GRANT ' || privilege_type || ' ON ' || target || ' TO ' ||
        CASE grantee WHEN 0 THEN 'PUBLIC' ELSE CAST(CAST(grantee AS regrole) AS text) END
    FROM pg_class, aclexplode(relacl), unnest(ARRAY[CAST(relname AS text), 'shapes']) AS target
    WHERE oid IN ('telemetry'::regclass, 'recommendations'::regclass, 'observations'::regclass)"""


def upgrade() -> None:
    op.create_table(
        "shapes",
        sa.Column(
            "id",
            sa.BigInteger().with_variant(sa.Integer, "sqlite"),
            primary_key=True,
            autoincrement=False,
        ),
        *(sa.Column(n, sa.Text, nullable=False) for n in ("kind", "machine", "day", "ts", "parts")),
    )
    # A user's own views and rights must stay with the names, and not follow the packed tables.
    run = op.get_bind().exec_driver_sql
    if op.get_bind().dialect.name == "sqlite":
        run("PRAGMA legacy_alter_table = ON")
        afterwards = ["PRAGMA legacy_alter_table = OFF"]
    else:
        afterwards = [f"CREATE OR REPLACE VIEW {n} AS {query}" for n, query in run(_VIEWS_ON_THEM)]
        afterwards += run(_GRANTS).scalars()
    for view, (table, texts) in _PACKED.items():
        _put_behind(view, table, texts)
    for statement in afterwards:
        run(statement, execution_options={"no_parameters": True})


def _put_behind(view: str, table: str, texts: list[str]) -> None:
    connection = op.get_bind()
    dialect, run = connection.dialect.name, connection.exec_driver_sql
    quoted = connection.dialect.identifier_preparer.quote
    names = [quoted(column["name"]) for column in sa.inspect(connection).get_columns(view)]
    op.rename_table(view, table)
    shown = {name: name for name in names}
    for name in texts:
        op.add_column(table, sa.Column(f"{name}_shape", sa.BigInteger))
        op.add_column(table, sa.Column(f"{name}_numbers", sa.LargeBinary))
        whole = _UNPACKED[dialect].format(name)
        if view == "recommendations":
            whole = f"replace({whole}, {'char' if dialect == 'sqlite' else 'chr'}(1), stored.id)"
        shown[name] = f"CASE WHEN {name}_shape IS NULL THEN {name} ELSE {whole} END AS {name}"
    run(f"CREATE VIEW {view} AS SELECT {', '.join(shown.values())} FROM {table} AS stored")

    # Rows can be changed by hand, as in a table. PostgreSQL updates and deletes through by itself.
    values = ", ".join(f"NEW.{name}" for name in names)
    insert = f"INSERT INTO {table} ({', '.join(names)}) VALUES ({values})"
    if dialect == "sqlite":
        delete = f"DELETE FROM {table} WHERE id = OLD.id"
        news = [f"{name} = NEW.{name}" for name in names]
        news += [f"{name}_{part} = NULL" for name in texts for part in ("shape", "numbers")]
        update = f"UPDATE {table} SET {', '.join(news)} WHERE id = OLD.id"
        for verb, action in (("insert", insert), ("update", update), ("delete", delete)):
            run(f"CREATE TRIGGER {view}_{verb} INSTEAD OF {verb} ON {view} BEGIN {action}; END")
        return
    if view != "recommendations":
        run(f"ALTER VIEW {view} ALTER id SET DEFAULT nextval('{view}_id_seq')")
    run(f"CREATE RULE {view}_insert AS ON INSERT TO {view} DO INSTEAD {insert}")
