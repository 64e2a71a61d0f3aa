"""The database of each release opens whole, under the same names."""

import json
import re
import shutil
import sqlite3
import tempfile
from contextlib import closing
from itertools import chain
from pathlib import Path
from unittest.mock import Mock

import psycopg
import pytest
from alembic import command
from alembic.config import Config
from sqlalchemy import MetaData, create_engine, insert, inspect, select, text
from support.history import write
from support.shop import edgeopt, edgeopt_json, write_shop
from support.stores import scalar, telemetry

from edgeopt.control.estimate import Estimate
from edgeopt.control.journal import Journal
from edgeopt.control.tool_memory import ToolMemory
from edgeopt.cutting.shop import Prediction
from edgeopt.errors import InputError
from edgeopt.history.store import disk, tables
from edgeopt.history.store.database import open_database, reading, reading_as_stored
from edgeopt.service.cases import load_case
from edgeopt.service.fleet import STORED_TABLES, read_stored

ROOT = Path(__file__).parents[2]
RELEASED = sorted((ROOT / "tests" / "released").glob("*.sql"))
# The first release had no PostgreSQL.
CASES = [(d, "sqlite") for d in RELEASED] + [(d, "postgres") for d in RELEASED if d.stem > "0001"]
OWN_VIEW = "CREATE VIEW own AS SELECT id, payload FROM telemetry"


def restored(dump, path):
    with closing(sqlite3.connect(path)) as old:
        old.executescript(dump.read_text())
    return path


def copy_to_postgres(path, url, revision):
    """The released migrations build the schema, and the rows are those of the dump."""
    engine = create_engine(url.replace("postgresql:", "postgresql+psycopg:"))
    with engine.begin() as target, reading_as_stored(path) as source:
        config = Config(attributes={"connection": target})
        config.set_main_option("script_location", str(ROOT / "migrations"))
        command.upgrade(config, revision)
        (schema := MetaData()).reflect(target)
        for table in (t for t in schema.sorted_tables if t.name != "alembic_version"):
            if rows := source.execute(select(table)).mappings().all():
                target.execute(insert(table), rows)
            if table.autoincrement_column is not None:
                target.execute(text(f"SELECT setval('{table.name}_id_seq', {len(rows) + 1})"))
    engine.dispose()
    return url


def columns_of(store):
    with reading_as_stored(store) as connection:
        schema = inspect(connection)
        names = {*schema.get_table_names(), *schema.get_view_names()} - {"alembic_version"}
        return {name: [c["name"] for c in schema.get_columns(name)] for name in names}


def filled(parts):
    return {key: part for key, part in parts.items() if part}


def rows_of(store, columns):
    """A tool's memory is given by its parts that are not empty."""
    with reading_as_stored(store) as connection:
        rows = {
            name: sorted(connection.execute(text(f"SELECT {','.join(its)} FROM {name}")), key=repr)
            for name, its in columns.items()
        }
    rows["tool_memories"] = [
        (machine, tool, json.loads(memory, object_hook=filled), ts)
        for machine, tool, memory, ts in rows["tool_memories"]
    ]
    return rows


def released(dump, kind, tmp_path, request):
    path = restored(dump, tmp_path / "edgeopt.db")
    if kind == "sqlite":
        return path
    return copy_to_postgres(path, request.getfixturevalue("postgres"), dump.stem)


def assert_memories_are_whole(store):
    parts = ToolMemory("", None).stored().keys()
    with reading(store) as connection:
        memories = read_stored(connection).memories
    assert memories and all(json.loads(memory).keys() == parts for *_, memory in memories)


@pytest.mark.parametrize(("dump", "kind"), CASES, ids=lambda each: getattr(each, "stem", each))
def test_a_released_database_opens_whole_and_is_backed_up_first(
    tmp_path, monkeypatch, request, dump, kind
):
    monkeypatch.chdir(tmp_path)  # where the backup of PostgreSQL goes
    store = released(dump, kind, tmp_path, request)
    before = rows_of(store, columns := columns_of(store))
    open_database(store).dispose()
    assert rows_of(store, columns) == before and before["telemetry"]
    for name, its in columns_of(store).items():
        assert its[: len(columns.get(name, ()))] == columns.get(name, [])
    assert_memories_are_whole(store)
    minutes = tables.telemetry_minutes.c.messages
    assert scalar(store, text(f"SELECT sum({minutes}) FROM {minutes.table}")) == len(
        before["telemetry"]
    )
    assert 2 < scalar(store, text("SELECT sum(cutting_s) FROM cut_minutes")) < 10
    with reading(store) as connection:
        for id_, *_ in before["recommendations"]:
            case = load_case(connection, id_)
            is_searched = case.message["status"] != "hold" and case.message["engine"]
            assert case.problem or dump.stem == "0001" or not is_searched
    [copy] = tmp_path.glob(f"*.schema-{dump.stem}*")
    if kind == "sqlite":
        assert rows_of(copy, columns) == before
    write(store, [*telemetry(0, '{"a":1}'), *telemetry(0, '{"a":2}')])
    assert scalar(store, text("SELECT payload FROM telemetry ORDER BY id DESC")) == '{"a":2}'


@pytest.mark.parametrize(("dump", "kind"), CASES, ids=lambda each: getattr(each, "stem", each))
def test_commands_read_a_released_database_as_if_it_were_migrated_and_leave_it_alone(
    tmp_path, monkeypatch, request, dump, kind
):
    monkeypatch.chdir(tmp_path)
    store, config = released(dump, kind, tmp_path, request), write_shop(tmp_path)
    if kind == "postgres":
        config.write_text(f'{config.read_text()}[store]\nurl = "{store}"\n')
    before = rows_of(store, columns := columns_of(store))

    def read():
        report = edgeopt_json("report", "-c", config, "-o", tmp_path / "r.html")
        cut = "--machine", "lathe2", "--tool", "1"
        hints = re.sub(r"\d+ \w+ old", "", edgeopt("optimize", "-c", config, *cut).stderr)
        with reading(store, STORED_TABLES) as connection:
            stored = read_stored(connection)
        with reading(store) as connection:
            answers = [load_case(connection, id_).message for id_, *_ in before["recommendations"]]
        return report, hints, sorted(map(repr, chain(*stored[:3], stored.orders))), answers

    unmigrated = read()
    assert_memories_are_whole(store)
    assert rows_of(store, columns) == before and columns_of(store) == columns
    assert not list(tmp_path.glob("*.schema-*"))
    open_database(store).dispose()
    assert read() == unmigrated and unmigrated[0]["days"]


def test_the_copy_for_reading_never_fills_the_disk(tmp_path, monkeypatch):
    path = restored(RELEASED[-1], tmp_path / "a.db")
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    monkeypatch.setattr(shutil, "disk_usage", lambda _: Mock(free=path.stat().st_size * 3 // 2))
    with pytest.raises(InputError, match="scratch has no room"), reading(path):
        pass
    assert not list(scratch.iterdir())


@pytest.mark.parametrize("dump", RELEASED[1:], ids=lambda dump: dump.stem)
def test_what_a_damaged_released_database_knew_of_its_tools_is_rescued(tmp_path, dump):
    path = restored(dump, tmp_path / "a.db")
    known = {
        n: its for n, its in columns_of(path).items() if n in ("given_values", "tool_memories")
    }
    before = rows_of(path, known)
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript("CREATE TABLE own AS SELECT zeroblob(200000)")
    path.write_bytes(path.read_bytes()[:-100_000])
    open_database(path).dispose()
    assert list(tmp_path.glob("*.damaged-*")) and rows_of(path, known) == before
    assert_memories_are_whole(path)


def test_a_hardness_that_a_program_has_shown_and_a_measurement_last_through_the_upgrade(tmp_path):
    path, ra = restored(RELEASED[-1], tmp_path / "a.db"), Prediction(1.0, 0.8, 1.2)
    bias = {"mean": 0.1, "lower": 0.0, "upper": 0.2, "comparisons": 3}
    said = {"entry": "e", "name": "ra_um", "material": None, "measured": 1.3, "predicted": ra}
    said |= {"epoch_s": 0, "before": [0.05, 0.0, 0.1, 2]}
    old = ToolMemory("", None).stored() | {
        "biases": {"ra_um": bias | {"known": 0.0, "known_readings": 0}},
        "materials": {"steel": bias | {"known": -0.3, "known_readings": 90}},
        "journal": {"entries": ["e"], "comparisons": [said], "reports": []},
    }
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.execute("UPDATE tool_memories SET memory = ?", [json.dumps(old)])
    open_database(path).dispose()
    with reading(path) as connection:
        new = json.loads(read_stored(connection).memories[0][2])
    steel, roughness = Estimate(**new["materials"]["steel"]), Estimate(**new["biases"]["ra_um"])
    assert steel.is_known and (steel.mean, steel.upper) == (-0.3, 0.2) and not roughness.is_known
    Journal.restored(new["journal"]).undo_comparisons("e", lambda *_: roughness)
    assert (roughness.mean, roughness.upper, roughness.comparisons) == (0.05, 0.1, 2)


def test_the_last_dump_has_rows_in_every_table(tmp_path):
    path = restored(RELEASED[-1], tmp_path / "a.db")
    assert [name for name, rows in rows_of(path, columns_of(path)).items() if not rows] == []


def test_a_users_own_view_and_rights_stay_with_the_name(tmp_path, monkeypatch, postgres):
    monkeypatch.chdir(tmp_path)
    copy_to_postgres(path := restored(RELEASED[-1], tmp_path / "a.db"), postgres, RELEASED[-1].stem)
    with closing(sqlite3.connect(path)) as connection:
        connection.execute(OWN_VIEW)
    with psycopg.connect(postgres) as connection:
        connection.execute(f"{OWN_VIEW}; CREATE ROLE board; GRANT SELECT ON telemetry TO board")
    for store in (path, postgres):
        write(store, [*telemetry(0, '{"a":1}'), *telemetry(0, '{"a":2}')])
        assert scalar(store, text("SELECT payload FROM own ORDER BY id DESC")) == '{"a":2}'
    with psycopg.connect(postgres) as connection:
        connection.execute("SET ROLE board")
        newest = connection.execute("SELECT payload FROM telemetry ORDER BY id DESC").fetchone()
    assert newest == ('{"a":2}',)


def test_a_box_that_its_history_has_filled_can_be_upgraded(tmp_path, monkeypatch, caplog):
    path = restored(RELEASED[-1], tmp_path / "a.db")
    before, size = rows_of(path, columns := columns_of(path)), path.stat().st_size
    monkeypatch.setattr(disk.shutil, "disk_usage", lambda _: (2 * size, size, size // 2))
    open_database(path).dispose()
    assert rows_of(path, columns) == before
    assert "no backup" in caplog.text and not list(tmp_path.glob("*.schema-*"))
